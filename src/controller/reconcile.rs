//! Reconciles one Anchor or tombstone.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;

use super::{
    Controller, events,
    expiry::Progress,
    index::{CachedAnchor, Hint, Key},
};
use crate::{
    anchor::{AnchorStatus, Observation, RegistrationEpoch, Role, State, hold},
    cluster::cause,
    object::Map,
    values::Presence,
};

const DEADLINE: Duration = Duration::from_secs(30);
pub(super) const RETRY: Duration = Duration::from_secs(5);
const LONGEST_TO_SEE: Duration = Duration::from_secs(60);
/// Clocks can be set while a timer runs.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

/// How soon to reconcile again, where no watch will ask for it.
pub(super) type Requeue = Option<Duration>;

impl Controller {
    pub(super) async fn reconcile(&self, key: &Key) -> Requeue {
        let anchor = self.index().get(key)?;
        let epoch = self.epoch.borrow().clone()?;
        let expires_in = (key.role() == Role::Tombstone).then(|| self.expires_in(&anchor));
        let reconciled = async {
            match expires_in {
                Some(Duration::ZERO) => self.delete(&anchor).await.map(|()| None),
                _ => {
                    let Progress::Unchanged(for_expiry) = self.reconcile_expiry(&anchor).await? else {
                        return Ok(None);
                    };
                    let for_owners = self.reconcile_owners(&anchor, &epoch).await?;
                    Ok([for_expiry, for_owners, expires_in].into_iter().flatten().min())
                }
            }
        };
        let failure = match tokio::time::timeout(DEADLINE, reconciled).await {
            Ok(Ok(requeue)) => return requeue.map(|after| after.min(LONGEST_WAIT)),
            // Another replica or an admission was first.
            Ok(Err(kube::Error::Api(status))) if matches!(status.code, 404 | 409) => return Some(RETRY),
            Ok(Err(error)) => cause(&error),
            Err(_) => "no answer in time".into(),
        };
        tracing::warn!(
            namespace = key.namespace(),
            anchor = key.name(),
            cause = failure,
            "an Anchor could not be written"
        );
        Some(RETRY)
    }

    async fn reconcile_owners(
        &self,
        anchor: &CachedAnchor,
        epoch: &RegistrationEpoch,
    ) -> kube::Result<Requeue> {
        let CachedAnchor { key, spec, status, .. } = anchor;
        if spec.owners.is_empty() {
            let next =
                status.step(spec, &Observation { owners: &[], epoch: Some(epoch), now: Timestamp::now() });
            let is_written = next == *status && !anchor.lacks_orphan_finalizer();
            return if is_written { Ok(None) } else { self.write(anchor, &next).await.map(|()| None) };
        }
        if !self.supervises(anchor) {
            let mut waiting = status.clone();
            waiting.wait("a namespace or an owner's kind is excluded, hidden by the platform, or no longer in ownerKinds", Timestamp::now());
            return match status.state {
                State::Waiting => Ok(None),
                _ => self.write_rate_limited(anchor, &waiting).await,
            };
        }
        let orphaning = self.index().orphaning(key);
        if let Some(uid) = orphaning {
            let mut next = status.clone();
            next.orphan(&uid, Timestamp::now());
            if next != *status {
                self.write(anchor, &next).await?;
            }
            self.index().forget_orphaning(key, &uid);
            return Ok(Some(Duration::ZERO));
        }

        let observed = |owners| Observation { owners, epoch: Some(epoch), now: Timestamp::now() };
        let hint = self.index().hint(&spec.owners);
        match &hint {
            Hint::Later if status.state != State::Leaving => return Ok(None),
            Hint::Seen(owners)
                if !anchor.lacks_orphan_finalizer() && status.step(spec, &observed(owners)) == *status =>
            {
                let due_in = self.due_in(anchor);
                if due_in != Some(Duration::ZERO) {
                    return Ok(due_in);
                }
                if status.held.is_some() && status.held.as_deref() == self.cached_hold(anchor) {
                    return Ok(None);
                }
            }
            _ => {}
        }

        // The delay has to be over before the owners are asked for, not after.
        let was_due = self.due_in(anchor) == Some(Duration::ZERO);
        let owners = self.read_owners(spec).await;
        self.index().learn(&spec.owners, &owners);
        let seen = observed(&owners);
        let mut next = status.step(spec, &seen);
        if (status.state, next.state) == (State::Bound, State::Leaving)
            && let Some(doubt) = self.unseen_delete(anchor, &owners).await?
        {
            next.wait(doubt, seen.now);
        }
        if next == *status && was_due {
            return self.delete_unless_held(anchor).await;
        }
        if next != *status || anchor.lacks_orphan_finalizer() {
            self.write(anchor, &next).await?;
            if key.role() == Role::Anchor && next.delete_at.is_some() && next.delete_at != status.delete_at {
                events::leaving(&self.cluster.client, anchor, &next, self.cached_hold(anchor)).await;
            }
            return Ok(None);
        }
        Ok(if seen.is_unsure() { Some(RETRY) } else { self.due_in(anchor) })
    }

    /// An owner can come and go in an outage, so this replica itself has to see some of the delay pass.
    pub(super) fn time_left(&self, anchor: &CachedAnchor) -> Option<Duration> {
        let by_status = anchor.status.time_left(Timestamp::now())?;
        let to_see = Duration::from_secs(anchor.spec.delay_seconds.into()).min(LONGEST_TO_SEE);
        Some(by_status.max(to_see.saturating_sub(self.index().unheld_for(&anchor.spec, &anchor.status)?)))
    }

    /// When a tombstone's time is up, it is the garbage collector that acts.
    fn due_in(&self, anchor: &CachedAnchor) -> Option<Duration> {
        self.time_left(anchor).filter(|_| anchor.key.role() == Role::Anchor)
    }

    /// Some deletes reach no webhook, and only the watch can tell whether they orphaned. Says so if an
    /// owner may have gone by one while this replica was not watching.
    async fn unseen_delete(
        &self,
        anchor: &CachedAnchor,
        owners: &[Presence],
    ) -> kube::Result<Option<&'static str>> {
        let gone = anchor.spec.owners.iter().zip(owners).filter(|(_, presence)| **presence == Presence::Gone);
        for (owner, _) in gone {
            let kind = self.cluster.kind_of(owner).filter(|_| !self.index().saw_removal(owner));
            let Some(kind) = kind else { continue };
            if !self.policy.borrow().intercepts_deletes(&kind, &self.cluster.settings) {
                return Ok(Some("a pod went unseen, perhaps by an orphaning delete"));
            }
            let bound_at = anchor.status.since.as_ref().map(|since| since.0);
            if kind.custom && self.cluster.defined_at(&kind).await?.is_none_or(|at| Some(at) > bound_at) {
                return Ok(Some("an owner went unseen with its CRD, perhaps with its dependents orphaned"));
            }
        }
        Ok(None)
    }

    /// The labels of the Anchor's namespace from a live read, or when to try again.
    pub(super) async fn live_labels(&self, anchor: &CachedAnchor) -> Result<Arc<Map<'static>>, Requeue> {
        let Some(name) = anchor.key.namespace() else { return Ok(Arc::default()) };
        match self.cluster.live_namespace(name).await {
            // It takes no tombstone, and all that is in it goes anyway.
            Ok(live) if live.is_terminating => Err(None),
            Ok(live) => Ok(live.labels),
            Err(_) => Err(Some(RETRY)),
        }
    }

    async fn delete_unless_held(&self, anchor: &CachedAnchor) -> kube::Result<Requeue> {
        let namespace = anchor.key.namespace();
        let labels = match self.live_labels(anchor).await {
            Ok(labels) => labels,
            Err(requeue) => return Ok(requeue),
        };
        let held = hold(&anchor.spec, namespace, &labels, &self.policy.borrow());
        if held.is_some() {
            let next = AnchorStatus { held: held.map(Into::into), ..anchor.status.clone() };
            let is_written = next == anchor.status && !anchor.lacks_orphan_finalizer();
            return if is_written { Ok(None) } else { self.write_rate_limited(anchor, &next).await };
        }
        if self.index().orphaning(&anchor.key).is_some() || self.epoch.borrow().is_none() {
            return Ok(Some(Duration::ZERO));
        }
        self.delete_as_due(anchor, &events::departure(&anchor.status), None).await.map(|()| None)
    }

    /// The only delete that takes an Anchor's dependents along. `expired_by` is when the notice was given
    /// that has run, if the Anchor goes by its deadline.
    pub(super) async fn delete_as_due(
        &self,
        anchor: &CachedAnchor,
        why: &str,
        expired_by: Option<Timestamp>,
    ) -> kube::Result<()> {
        self.leave_tombstone(anchor, expired_by).await?;
        self.delete(anchor).await?;
        self.metrics.anchor_deleted();
        events::deleted(&self.cluster.client, anchor, why).await;
        Ok(())
    }

    /// Whether this installation would see an orphaning delete of each owner.
    fn supervises(&self, anchor: &CachedAnchor) -> bool {
        let settings = self.cluster.scope.settings();
        let mut namespaces =
            anchor.spec.owners.iter().filter_map(|owner| owner.home()).chain(anchor.key.namespace());
        let mut kinds = anchor.spec.owners.iter().filter_map(|owner| self.cluster.kind_of(owner));
        !namespaces.any(|namespace| settings.excludes(namespace)) && kinds.all(|kind| settings.can_own(&kind))
    }

    fn cached_hold(&self, anchor: &CachedAnchor) -> Option<&'static str> {
        let namespace = anchor.key.namespace();
        let labels = namespace.and_then(|name| self.cluster.cached_namespace(name)).unwrap_or_default();
        hold(&anchor.spec, namespace, &labels, &self.policy.borrow())
    }

    /// For a write that a replica with another policy or other flags might undo.
    pub(super) async fn write_rate_limited(
        &self,
        anchor: &CachedAnchor,
        status: &AnchorStatus,
    ) -> kube::Result<Requeue> {
        if !self.index().may_write_again(&anchor.key, RETRY) {
            return Ok(Some(RETRY));
        }
        self.write(anchor, status).await?;
        let why = status.held.as_ref().or(status.message.as_ref());
        tracing::info!(namespace = anchor.key.namespace(), anchor = anchor.key.name(), why, "Anchor kept");
        Ok(None)
    }
}
