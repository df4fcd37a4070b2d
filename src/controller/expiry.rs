//! Gives notice of an Anchor's deadline and deletes it then, and takes in the writes that renew it.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    Controller, events,
    index::{CachedAnchor, Key},
    reconcile::{RETRY, Requeue},
};
use crate::{
    anchor::{Ending, Expiry, ExpiryStatus, Renewal, Role, expiry_hold},
    object::{LastChange, Map, OwnerReference},
    usage::UsedKind,
};

/// The request that gave an Anchor up may still be waiting for other webhooks.
const WITHDRAWN_GRACE: Duration = Duration::from_secs(30);
/// Volumes are not watched.
const STORAGE_RETRY: Duration = Duration::from_secs(600);

pub(super) enum Progress {
    /// The Anchor was written or deleted, which its watch will show.
    Changed,
    Unchanged(Requeue),
}

impl Controller {
    pub(super) async fn reconcile_expiry(&self, anchor: &CachedAnchor) -> kube::Result<Progress> {
        let Some(expiry) = anchor.spec.expiry.as_deref() else { return Ok(Progress::Unchanged(None)) };
        let Some(status) = anchor.status.expiry.as_deref() else {
            // A backup tool restores an Anchor without its status.
            return self.write_expiry(anchor, expiry.start(Timestamp::now())).await;
        };
        let sighting = self.index().followed.sighting(&anchor.key);
        if let Some(user) = sighting {
            if status.used_by.is_none() {
                self.write_expiry(anchor, expiry.used(status, Some(user), Timestamp::now())).await?;
            }
            self.index().followed.forget_sighting(&anchor.key);
            return Ok(Progress::Unchanged(Some(RETRY)));
        }
        let is_tombstone = anchor.key.role() == Role::Tombstone;
        // When a tombstone's time is up, it is the garbage collector that acts.
        if is_tombstone && (status.noticed_at.is_some() || status.withdrawn_at.is_some()) {
            return Ok(Progress::Unchanged(None));
        }
        if let Some(since) = &status.withdrawn_at {
            let withdrawn_for = Timestamp::now().duration_since(since.0).try_into().unwrap_or_default();
            return match WITHDRAWN_GRACE.checked_sub(withdrawn_for) {
                Some(left) => Ok(Progress::Unchanged(Some(left))),
                None => self.delete_orphaning(anchor).await.map(|()| Progress::Changed),
            };
        }
        if expiry.ending(status).is_none() {
            return Ok(Progress::Unchanged(None));
        }
        let wait = self.expiry_left(anchor).unwrap_or_else(|| expiry.next_step_in(status, Timestamp::now()));
        if !wait.is_zero() {
            return Ok(Progress::Unchanged(Some(wait)));
        }

        let cached_labels = anchor.key.namespace().and_then(|name| self.cluster.cached_namespace(name));
        if let Some(why) = self.expiry_hold(anchor, &cached_labels.unwrap_or_default()) {
            return self.hold_expiry(anchor, expiry.held(status, why)).await;
        }
        if expiry.object.is_namespace() && expiry.after_seconds.is_some() {
            let Ok(at) = self.cluster.last_deployed(expiry.name(Some(status))).await else {
                let unreadable = expiry.held(status, "the workloads in it cannot be read");
                return self.hold_expiry(anchor, unreadable).await.map(|_| Progress::Unchanged(Some(RETRY)));
            };
            if let Some(at) =
                expiry.missed_renewal(status, &LastChange { at, fields: None }, Timestamp::now())
            {
                return self.write_expiry(anchor, expiry.renewed(status, at, Timestamp::now())).await;
            }
        }
        if expiry.ending(status) == Some(Ending::Unused) {
            match self.prove_unused(anchor, expiry, status).await {
                Ok(None) => {}
                Ok(Some(in_use)) => return self.write_expiry(anchor, in_use).await,
                Err((why, retry)) => {
                    return self
                        .hold_expiry(anchor, expiry.held(status, &why))
                        .await
                        .map(|_| Progress::Unchanged(Some(retry)));
                }
            }
        }
        if status.noticed_at.is_none() {
            let noticed = expiry.noticed(status, Timestamp::now());
            // The Event goes first: a notice that is recorded has been given. An object that was only spared
            // has had its notice, and may have other reasons to stay.
            if status.uid.as_deref() != Some(anchor.key.name()) {
                events::expiring(&self.cluster, anchor, expiry, &noticed).await;
            }
            return self.write_expiry(anchor, noticed).await;
        }
        self.expire(anchor, expiry, status).await
    }

    /// The new status if its object turns out to have a user. An error says what holds it, and when to ask again.
    async fn prove_unused(
        &self,
        anchor: &CachedAnchor,
        expiry: &Expiry,
        status: &ExpiryStatus,
    ) -> Result<Option<ExpiryStatus>, (String, Duration)> {
        let unreadable = |cause| (cause, RETRY);
        if self.index().followed.watched_since.is_none() {
            return Err(unreadable("the kinds that could use it cannot all be watched".into()));
        }
        if let Some(secret) = expiry.target(status).filter(|target| target.kind == UsedKind::Secret)
            && let Some(user) = self.cluster.storage_usage().await.map_err(unreadable)?.user_of(&secret)
        {
            return Err((format!("{user} names it"), STORAGE_RETRY));
        }
        // The watches are enough for a first notice.
        let Some(namespace) =
            anchor.key.namespace().filter(|_| status.noticed_at.is_some() || status.held.is_some())
        else {
            return Ok(None);
        };
        Ok(anchor.under(&*self.cluster.usage(namespace).await.map_err(unreadable)?, &self.cluster))
    }

    async fn expire(
        &self,
        anchor: &CachedAnchor,
        expiry: &Expiry,
        status: &ExpiryStatus,
    ) -> kube::Result<Progress> {
        let labels = match self.live_labels(anchor).await {
            Ok(labels) => labels,
            Err(requeue) => return Ok(Progress::Unchanged(requeue)),
        };
        if let Some(why) = self.expiry_hold(anchor, &labels) {
            return self.hold_expiry(anchor, expiry.held(status, why)).await;
        }
        if self.epoch.borrow().is_none() || self.index().followed.sighting(&anchor.key).is_some() {
            return Ok(Progress::Unchanged(None));
        }
        let why = format!("{} has expired: {}", status.object, expiry.describe(status));
        self.delete_as_due(anchor, &why, status.noticed_at.as_ref().map(|at| at.0)).await?;
        Ok(Progress::Changed)
    }

    /// How long until an Anchor or tombstone that has had its notice is due. This replica itself has to see the
    /// notice run, by a clock that cannot jump, unless that is what left the tombstone.
    pub(super) fn expiry_left(&self, anchor: &CachedAnchor) -> Option<Duration> {
        let (expiry, status) = anchor.spec.expiry.as_deref().zip(anchor.status.expiry.as_deref())?;
        let noticed_at = status.noticed_at.as_ref()?;
        let ends_unused = anchor.followed().is_some() && expiry.ending(status) == Some(Ending::Unused);
        if ends_unused && self.index().followed.sighting(&anchor.key).is_some() {
            return Some(RETRY);
        }
        let by_status = expiry.next_step_in(status, Timestamp::now());
        if anchor.expired_by.as_ref() == Some(&noticed_at.0) {
            return Some(by_status);
        }
        let mut seen =
            self.index().noticed_for(&anchor.key, noticed_at).min(self.registered_at.borrow().elapsed());
        if ends_unused {
            seen =
                seen.min(self.index().followed.watched_since.map_or(Duration::ZERO, |since| since.elapsed()));
        }
        Some(by_status.max(expiry.notice(status).unsigned_abs().saturating_sub(seen)))
    }

    fn expiry_hold(&self, anchor: &CachedAnchor, namespace_labels: &Map) -> Option<&'static str> {
        let is_excluded = |name| self.cluster.scope.settings().excludes(name);
        match anchor.spec.expiry.as_ref()?.object.home() {
            Some(name) if is_excluded(name) => Some("the namespace is excluded"),
            _ => expiry_hold(&anchor.spec, anchor.key.namespace(), namespace_labels, &self.policy.borrow()),
        }
    }

    async fn hold_expiry(&self, anchor: &CachedAnchor, held: ExpiryStatus) -> kube::Result<Progress> {
        let next = anchor.status.with_expiry(held);
        if next == anchor.status {
            return Ok(Progress::Unchanged(None));
        }
        Ok(self
            .write_rate_limited(anchor, &next)
            .await?
            .map_or(Progress::Changed, |it| Progress::Unchanged(Some(it))))
    }

    async fn write_expiry(&self, anchor: &CachedAnchor, status: ExpiryStatus) -> kube::Result<Progress> {
        self.write(anchor, &anchor.status.with_expiry(status)).await.map(|()| Progress::Changed)
    }

    /// Takes in a write to the object that references this Anchor.
    pub async fn renew(
        &self,
        namespace: Option<&str>,
        anchor: &OwnerReference,
        write: &Renewal,
    ) -> Result<(), String> {
        self.amend_referenced(namespace, anchor, |expiry, status| {
            expiry.after_write(status, write, Timestamp::now())
        })
        .await
    }

    /// Notes that its object no longer references this Anchor, which then must give no notice.
    pub async fn withdraw(
        &self,
        namespace: Option<&str>,
        anchor: &OwnerReference,
        name: &str,
    ) -> Result<(), String> {
        self.amend_referenced(namespace, anchor, |expiry, status| {
            if expiry.is_for(status, name) {
                expiry.withdrawn(status, Timestamp::now())
            } else {
                status.clone()
            }
        })
        .await
    }

    pub async fn renew_namespace(&self, name: &str) -> Result<(), String> {
        let (keys, now) = (self.index().deadlines_of(name), Timestamp::now());
        self.amend_expiries(keys, None, |expiry, status| match status.withdrawn_at {
            None => expiry.renewed(status, now, now),
            Some(_) => status.clone(),
        })
        .await
    }

    async fn amend_referenced(
        &self,
        namespace: Option<&str>,
        reference: &OwnerReference,
        amend: impl Fn(&Expiry, &ExpiryStatus) -> ExpiryStatus + Sync,
    ) -> Result<(), String> {
        let mut keys = vec![Key::new(Role::Anchor, namespace, &reference.name)];
        if !self.has_cached(namespace, reference) {
            keys.push(Key::new(Role::Tombstone, namespace, &reference.uid));
        }
        self.amend_expiries(keys, Some(&reference.uid), amend).await
    }

    /// `uid` is that of the Anchor that is meant, since a later one can have its name.
    pub(super) async fn amend_expiries(
        &self,
        keys: Vec<Key>,
        uid: Option<&str>,
        amend: impl Fn(&Expiry, &ExpiryStatus) -> ExpiryStatus + Sync,
    ) -> Result<(), String> {
        let amend = |anchor: &CachedAnchor| {
            let is_meant = uid.is_none_or(|uid| anchor.uid == uid || anchor.key.name() == uid);
            match anchor.spec.expiry.as_deref().zip(anchor.status.expiry.as_deref()).filter(|_| is_meant) {
                Some((expiry, status)) => anchor.status.with_expiry(amend(expiry, status)),
                None => anchor.status.clone(),
            }
        };
        self.amend(keys, amend).await.map(drop)
    }
}
