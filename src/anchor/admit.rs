//! What admission asks of Anchors: one to reference, and to note an orphaning delete.

use std::{collections::BTreeSet, time::Duration};

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use kube::{
    Api,
    api::{ListParams, PostParams},
};

use super::{
    Anchor, AnchorSpec, AnchorStatus, Controller, State, api, api_resource,
    index::{Hint, Known},
    resource::owner_label,
    state::Sight,
};
use crate::{
    cluster::cause,
    decide::{Facts, Presence},
    values::OwnerId,
};

/// Each try lost a race to another writer, or found the Anchor terminating.
const TRIES: u32 = 8;
const PAUSE: Duration = Duration::from_millis(40);
/// A watch lags by milliseconds. Only beside a much longer delay is that worth a call less.
const SHORTEST_DELAY_ON_A_WATCH: u32 = 10;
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
    /// The UID of an Anchor with this spec that is safe to reference. A dry run writes nothing.
    pub async fn ensure(
        &self,
        namespace: Option<&str>,
        spec: &AnchorSpec,
        dry_run: bool,
    ) -> Result<String, String> {
        persist(|| self.try_ensure(namespace, spec, dry_run)).await
    }

    async fn try_ensure(
        &self,
        namespace: Option<&str>,
        spec: &AnchorSpec,
        dry_run: bool,
    ) -> Result<String, Failure> {
        // Always read live: a stale UID would delete the dependent at once.
        let name = spec.name();
        let Some(anchor) = self.read(namespace, &name).await? else {
            return self.create(namespace, spec, dry_run).await;
        };
        let known = Known::from(anchor).ok_or(Failure::Raced)?;
        if known.spec.name() != name {
            return Err(Failure::Final(format!(
                "Anchor {name} was not made by ownerstamp; delete it with --cascade=orphan"
            )));
        }
        let hint = self.index().hint(&known.spec.owners);
        let holds = |owners| Sight { owners, installation: None, now: Timestamp::now() }.holds(spec);
        let trusts_watch =
            known.status.state == State::Bound && spec.delay_seconds >= SHORTEST_DELAY_ON_A_WATCH;
        if trusts_watch && matches!(&hint, Hint::Seen(owners) if holds(owners)) {
            return Ok(known.uid);
        }
        let next = self.admitted(&known.spec, &known.status).await?;
        if dry_run {
            return Ok(known.uid);
        }
        if next != known.status {
            self.write(&known, &next).await?;
        } else if next.state == State::Waiting {
            // A controller may be about to bind it to an owner that has gone since.
            self.touch_waiting(&known).await.map_err(|error| match error {
                kube::Error::Api(status) if status.code == 422 => Failure::Raced,
                error => error.into(),
            })?;
        }
        Ok(known.uid)
    }

    async fn create(
        &self,
        namespace: Option<&str>,
        spec: &AnchorSpec,
        dry_run: bool,
    ) -> Result<String, Failure> {
        let most = self.cluster.settings.max_anchors;
        if self.index().count_in(namespace) >= most {
            return Err(Failure::Final(format!(
                "the limit of {most} Anchors here is reached; ownerstamp scan lists unused ones"
            )));
        }
        let status = self.admitted(spec, &AnchorStatus::new(spec, Timestamp::now())).await?;
        if dry_run {
            return Ok(Facts::NO_UID.into());
        }
        let created = api(&self.cluster.client, namespace)
            .create(&PostParams::default(), &spec.to_anchor(namespace, status))
            .await?;
        created.metadata.uid.ok_or(Failure::Raced)
    }

    async fn admitted(&self, spec: &AnchorSpec, status: &AnchorStatus) -> Result<AnchorStatus, Failure> {
        let owners = self.read_owners(spec).await;
        if let Some(Presence::Unknown(cause)) =
            owners.iter().find(|owner| matches!(owner, Presence::Unknown(_)))
        {
            return Err(Failure::Final(cause.clone()));
        }
        let installation = self.installation.borrow().clone();
        Ok(status.admit(
            spec,
            &Sight { owners: &owners, installation: installation.as_deref(), now: Timestamp::now() },
        ))
    }

    /// Sends the owner's Anchors back to Waiting, and returns how many there are.
    pub async fn record_orphaning(&self, owner: &OwnerId, uid: &str) -> Result<usize, String> {
        // Listed live: this replica's index may lack an Anchor that another has just made.
        let list = |namespaced| async move {
            let api = Api::<Anchor>::all_with(self.cluster.client.clone(), &api_resource(namespaced));
            match api.list_metadata(&ListParams::default().labels(&owner_label(owner))).await {
                Ok(list) => Ok(list.items),
                Err(kube::Error::Api(status)) if status.code == 404 => Ok(Vec::new()),
                Err(error) => Err(cause(&error)),
            }
        };
        let (near, far) = tokio::try_join!(list(true), list(false))?;
        let listed = near
            .into_iter()
            .chain(far)
            .map(|anchor| (anchor.metadata.namespace, anchor.metadata.name.unwrap_or_default()));
        // The index covers an Anchor whose labels someone took off.
        let indexed = self.index().anchors_of(owner);
        let anchors: BTreeSet<_> = listed
            .chain(indexed.iter().map(|key| (key.namespace().map(Into::into), key.name().into())))
            .collect();

        let count = anchors.len();
        let record = |(namespace, name): (Option<String>, String)| async move {
            persist(|| self.try_orphan(namespace.as_deref(), &name, uid)).await
        };
        stream::iter(anchors).map(Ok).try_for_each_concurrent(PARALLEL_WRITES, record).await?;
        Ok(count)
    }

    async fn try_orphan(&self, namespace: Option<&str>, name: &str, uid: &str) -> Result<(), Failure> {
        let known = match self.read(namespace, name).await {
            Err(kube::Error::Api(status)) if status.code == 404 => None,
            found => found?.and_then(Known::from),
        };
        let Some(known) = known else { return Ok(()) };
        let mut next = known.status.clone();
        // An earlier delete of this UID may have been refused, and another owner bound the Anchor since.
        next.orphaned.retain(|recorded| recorded != uid);
        next.orphan(uid, Timestamp::now());
        Ok(self.write(&known, &next).await?)
    }
}
