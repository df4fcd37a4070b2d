//! What admission asks of Anchors: one to reference, and to note an orphaning delete or a rollback.

use std::{collections::BTreeSet, time::Duration};

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use kube::{
    Api,
    api::{ListParams, PostParams},
};

use super::{
    Controller,
    index::{CachedAnchor, Key},
};
use crate::{
    anchor::{Anchor, AnchorSpec, AnchorStatus, Observation, Role, State, owner_label},
    cluster::cause,
    decide::Facts,
    object::OwnerReference,
    values::{OwnerId, Presence},
};

/// Each try lost a race to another writer, or found the Anchor terminating.
const TRIES: u32 = 8;
const PAUSE: Duration = Duration::from_millis(40);
const PARALLEL_WRITES: usize = 16;

enum Failure {
    Raced,
    Final(String),
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        match &error {
            kube::Error::Api(status) if status.code == 409 => Self::Raced,
            kube::Error::Api(status)
                if status.code == 404
                    && status.details.as_ref().is_some_and(|details| details.kind.ends_with("anchors")) =>
            {
                Self::Raced
            }
            kube::Error::Api(status) if status.code == 404 => Self::Final(
                "Anchors cannot be written here (404); check that the chart's CRDs are installed".into(),
            ),
            _ => Self::Final(format!("its Anchor cannot be written: {}", cause(&error))),
        }
    }
}

async fn persist<T, F: Future<Output = Result<T, Failure>>>(attempt: impl Fn() -> F) -> Result<T, String> {
    for tried in 0..TRIES {
        match attempt().await {
            Ok(done) => return Ok(done),
            Err(Failure::Final(cause)) => return Err(cause),
            Err(Failure::Raced) => tokio::time::sleep(PAUSE * tried).await,
        }
    }
    Err("its Anchor is being deleted or keeps changing".into())
}

impl Controller {
    /// The UID of an Anchor with this spec that is safe to reference. `earlier` are the references that its
    /// dependent had. A dry run writes nothing.
    pub async fn ensure(
        &self,
        namespace: Option<&str>,
        spec: &AnchorSpec,
        earlier: &[OwnerReference],
        dry_run: bool,
    ) -> Result<String, String> {
        let key = Key::new(Role::Anchor, namespace, &spec.name());
        let was_used = earlier.iter().any(|reference| self.has_seen_in_use(namespace, reference, spec));
        persist(|| self.try_ensure(&key, spec, was_used, dry_run)).await
    }

    /// Whether the Anchor of this reference, or its tombstone, has seen the object of `spec` in use.
    fn has_seen_in_use(
        &self,
        namespace: Option<&str>,
        reference: &OwnerReference,
        spec: &AnchorSpec,
    ) -> bool {
        let keys = [
            Key::new(Role::Anchor, namespace, &reference.name),
            Key::new(Role::Tombstone, namespace, &reference.uid),
        ];
        let target = spec.expiry.as_ref().and_then(|expiry| expiry.target(&expiry.start(Timestamp::now())));
        keys.iter().filter_map(|key| self.index().get(key)).any(|anchor| {
            anchor.followed().is_some_and(|(expiry, status)| {
                expiry.target(status) == target && (status.used_by.is_some() || status.last_used.is_some())
            })
        })
    }

    async fn try_ensure(
        &self,
        key: &Key,
        spec: &AnchorSpec,
        was_used: bool,
        dry_run: bool,
    ) -> Result<String, Failure> {
        // Both are read live: a cache may lack the delete of an owner, or of the Anchor.
        let (stored, owners) = tokio::join!(self.read(key), self.read_owners(spec));
        let Some(stored) = stored? else {
            return self.create(key, spec, &owners, was_used, dry_run).await;
        };
        let anchor = CachedAnchor::new(key.clone(), stored).ok_or(Failure::Raced)?;
        if anchor.spec.name() != key.name() {
            return Err(Failure::Final(format!(
                "Anchor {} was not made by ownerstamp; delete it with --cascade=orphan",
                key.name()
            )));
        }
        let next = self.admitted(spec, &anchor.status, &owners, was_used)?;
        if dry_run {
            return Ok(anchor.uid);
        }
        if next != anchor.status {
            self.write(&anchor, &next).await?;
        } else if next.state == State::Waiting {
            // A controller may be about to bind it to an owner that has gone since.
            self.touch_waiting(&anchor).await.map_err(|error| match error {
                kube::Error::Api(status) if status.code == 422 => Failure::Raced,
                error => error.into(),
            })?;
        }
        Ok(anchor.uid)
    }

    async fn create(
        &self,
        key: &Key,
        spec: &AnchorSpec,
        owners: &[Presence],
        was_used: bool,
        dry_run: bool,
    ) -> Result<String, Failure> {
        let most = self.cluster.settings.max_anchors;
        if self.index().count_in(key.namespace()) >= most {
            return Err(Failure::Final(format!(
                "the limit of {most} Anchors here is reached; ownerstamp scan lists unused ones"
            )));
        }
        let status = self.admitted(spec, &AnchorStatus::new(spec, Timestamp::now()), owners, was_used)?;
        if dry_run {
            return Ok(Facts::NO_UID.into());
        }
        let anchor = spec.to_anchor(key.namespace(), status);
        self.api(key).create(&PostParams::default(), &anchor).await?.metadata.uid.ok_or(Failure::Raced)
    }

    fn admitted(
        &self,
        spec: &AnchorSpec,
        status: &AnchorStatus,
        owners: &[Presence],
        was_used: bool,
    ) -> Result<AnchorStatus, Failure> {
        if let Some(Presence::Unknown(cause)) =
            owners.iter().find(|owner| matches!(owner, Presence::Unknown(_)))
        {
            return Err(Failure::Final(cause.clone()));
        }
        let epoch = self.epoch.borrow();
        let now = Timestamp::now();
        let next = status.admit(spec, &Observation { owners, epoch: epoch.as_ref(), now });
        Ok(match spec.expiry.as_deref().zip(next.expiry.as_deref()).filter(|_| was_used) {
            Some((expiry, status)) => next.with_expiry(expiry.used_until(status, now)),
            None => next,
        })
    }

    /// Sends the owner's Anchors back to Waiting, and returns how many there are.
    pub async fn record_orphaning(&self, owner: &OwnerId, uid: &str) -> Result<usize, String> {
        self.amend_anchors_of(owner, |_, status| {
            // An earlier delete of this UID may have been refused, and another owner bound the Anchor since.
            status.orphaned.retain(|recorded| recorded != uid);
            status.orphan(uid, Timestamp::now());
        })
        .await
    }

    /// Calls off what the owner's `prune-below` has yet to delete, and returns how many Anchors that saves.
    pub async fn record_rollback(&self, owner: &OwnerId, prune_below: i64) -> Result<usize, String> {
        self.amend_anchors_of(owner, |spec, status| status.roll_back(spec, prune_below)).await
    }

    /// Returns how many Anchors and tombstones `amend` changed.
    async fn amend_anchors_of(
        &self,
        owner: &OwnerId,
        amend: impl Fn(&AnchorSpec, &mut AnchorStatus) + Sync,
    ) -> Result<usize, String> {
        let amend = |anchor: &CachedAnchor| {
            let mut next = anchor.status.clone();
            amend(&anchor.spec, &mut next);
            next
        };
        // In this order: an Anchor that is deleted before it is amended has left its tombstone by then.
        let mut changed = 0;
        for role in [Role::Anchor, Role::Tombstone] {
            changed += self.amend(self.keys_of(owner, role).await?, amend).await?;
        }
        Ok(changed)
    }

    async fn keys_of(&self, owner: &OwnerId, role: Role) -> Result<BTreeSet<Key>, String> {
        // Listed live: this replica's index may lack one that another has just made.
        let list = |namespaced| async move {
            let api = Api::<Anchor>::all_with(self.cluster.client.clone(), &role.api_resource(namespaced));
            match api.list_metadata(&ListParams::default().labels(&owner_label(owner))).await {
                Ok(list) => Ok(list.items),
                Err(kube::Error::Api(status)) if status.code == 404 => Ok(Vec::new()),
                Err(error) => Err(cause(&error)),
            }
        };
        let (near, far) = tokio::try_join!(list(true), list(false))?;
        let listed = near.into_iter().chain(far).map(|anchor| {
            let name = anchor.metadata.name.unwrap_or_default();
            Key::new(role, anchor.metadata.namespace.as_deref(), &name)
        });
        // The index adds any whose labels someone took off.
        let indexed = self.index().anchors_of(owner).into_iter().filter(|key| key.role() == role);
        Ok(listed.chain(indexed).collect())
    }

    /// Gives each of these the status that `amend` makes of a live read. Returns how many that changed.
    pub(super) async fn amend(
        &self,
        keys: impl IntoIterator<Item = Key>,
        amend: impl Fn(&CachedAnchor) -> AnchorStatus + Sync,
    ) -> Result<usize, String> {
        let amend = &amend;
        let amend_one = |key: Key| async move { persist(|| self.try_amend(&key, amend)).await };
        let changes = stream::iter(keys).map(amend_one).buffer_unordered(PARALLEL_WRITES);
        changes.try_fold(0, async |count, is_changed| Ok(count + usize::from(is_changed))).await
    }

    async fn try_amend(
        &self,
        key: &Key,
        amend: impl Fn(&CachedAnchor) -> AnchorStatus,
    ) -> Result<bool, Failure> {
        let anchor = match self.read(key).await {
            Err(kube::Error::Api(status)) if status.code == 404 => None,
            found => found?.and_then(|stored| CachedAnchor::new(key.clone(), stored)),
        };
        let Some(anchor) = anchor else { return Ok(false) };
        let next = amend(&anchor);
        if next != anchor.status {
            self.write(&anchor, &next).await?;
        }
        Ok(next != anchor.status)
    }
}
