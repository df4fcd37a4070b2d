//! One look at one Anchor. Only this decides that something is deleted.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;

use super::{
    AnchorSpec, AnchorStatus, Controller, State, events, hold,
    index::{Hint, Key, Known},
    state::Sight,
};
use crate::{cluster::cause, decide::Presence, kinds::Kind};

const DEADLINE: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(5);
const LONGEST_TO_SEE: Duration = Duration::from_secs(60);
/// Clocks can be set while a timer runs.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

/// How soon to look again, where no watch will say.
type Again = Option<Duration>;

impl Controller {
    pub(super) async fn reconcile(&self, key: &Key) -> Again {
        let known = self.index().get(key)?;
        let installation = self.installation.borrow().clone()?;
        let failure = match tokio::time::timeout(DEADLINE, self.look(&known, &installation)).await {
            Ok(Ok(again)) => return again.map(|after| after.min(LONGEST_WAIT)),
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

    async fn look(&self, known: &Known, installation: &str) -> kube::Result<Again> {
        let Known { key, spec, status, .. } = known;
        if !self.supervises(known) {
            let mut waiting = status.clone();
            waiting.wait("ownerstamp is no longer set to follow its owners", Timestamp::now());
            return if status.state == State::Waiting {
                Ok(None)
            } else {
                self.insist(known, &waiting).await
            };
        }
        let orphaning = self.index().orphaning(key);
        if let Some(uid) = orphaning {
            let mut next = status.clone();
            next.orphan(&uid, Timestamp::now());
            if next != *status {
                self.write(known, &next).await?;
            }
            self.index().forget_orphaning(key, &uid);
            return Ok(Some(Duration::ZERO));
        }

        let sight = |owners| Sight { owners, installation: Some(installation), now: Timestamp::now() };
        let hint = self.index().hint(&spec.owners);
        match &hint {
            Hint::Later if status.state != State::Leaving => return Ok(None),
            Hint::Seen(owners)
                if known.has_orphan_finalizer() && status.step(spec, &sight(owners)) == *status =>
            {
                let time_left = self.time_left(known);
                if time_left != Some(Duration::ZERO) {
                    return Ok(time_left);
                }
                if status.held.is_some() && status.held.as_deref() == self.cached_hold(known) {
                    return Ok(None);
                }
            }
            _ => {}
        }

        // The delay has to be over before the owners are asked for, not after.
        let was_due = self.time_left(known) == Some(Duration::ZERO);
        let owners = self.read_owners(spec).await;
        self.index().learn(&spec.owners, &owners);
        let sight = sight(&owners);
        let mut next = status.step(spec, &sight);
        if (status.state, next.state) == (State::Bound, State::Leaving)
            && self.may_have_orphaned(spec, &owners)
        {
            next.wait("a pod went unseen, perhaps by an orphaning delete", sight.now);
        }
        if next == *status && was_due {
            return self.delete_unless_held(known).await;
        }
        if next != *status || !known.has_orphan_finalizer() {
            self.write(known, &next).await?;
            if next.delete_at.is_some() && next.delete_at != status.delete_at {
                events::leaving(&self.cluster.client, known, &next).await;
            }
            return Ok(None);
        }
        Ok(if sight.is_unsure() { Some(RETRY) } else { self.time_left(known) })
    }

    /// An owner can come and go in an outage, so this replica itself has to see some of the delay pass.
    fn time_left(&self, known: &Known) -> Option<Duration> {
        let by_status = known.status.time_left(Timestamp::now())?;
        let to_see = Duration::from_secs(known.spec.delay_seconds.into()).min(LONGEST_TO_SEE);
        Some(by_status.max(to_see.saturating_sub(self.index().unheld_for(&known.spec)?)))
    }

    /// Where deletes are not intercepted, only the watch can tell an orphaning delete from another.
    fn may_have_orphaned(&self, spec: &AnchorSpec, owners: &[Presence]) -> bool {
        let is_intercepted =
            |kind: Arc<Kind>| self.policy.borrow().intercepts_deletes(&kind, &self.cluster.settings);
        spec.owners.iter().zip(owners).any(|(owner, presence)| {
            *presence == Presence::Gone
                && !self.cluster.kind_of(owner).is_some_and(is_intercepted)
                && !self.index().saw_removal(owner)
        })
    }

    async fn delete_unless_held(&self, known: &Known) -> kube::Result<Again> {
        let namespace = known.key.namespace();
        let labels = match namespace {
            Some(name) => self.cluster.live_namespace(name).await,
            None => Ok(Arc::default()),
        };
        let Ok(labels) = labels else { return Ok(Some(RETRY)) };
        let held = hold(&known.spec, namespace, &labels, &self.policy.borrow());
        if held.is_some() {
            let next = AnchorStatus { held: held.map(Into::into), ..known.status.clone() };
            let is_written = next == known.status && known.has_orphan_finalizer();
            return if is_written { Ok(None) } else { self.insist(known, &next).await };
        }
        if self.index().orphaning(&known.key).is_some() || self.installation.borrow().is_none() {
            return Ok(Some(Duration::ZERO));
        }
        self.delete(known).await?;
        self.metrics.anchor_deleted();
        events::deleted(&self.cluster.client, known).await;
        Ok(None)
    }

    /// Whether this installation would see an orphaning delete of each owner, and a keep marker on a dependent.
    fn supervises(&self, known: &Known) -> bool {
        let settings = &self.cluster.settings;
        let mut namespaces =
            known.spec.owners.iter().filter_map(|owner| owner.home()).chain(known.key.namespace());
        let mut kinds = known.spec.owners.iter().filter_map(|owner| self.cluster.kind_of(owner));
        !namespaces.any(|namespace| settings.excludes(namespace)) && kinds.all(|kind| settings.can_own(&kind))
    }

    fn cached_hold(&self, known: &Known) -> Option<&'static str> {
        let namespace = known.key.namespace();
        let labels = namespace.and_then(|name| self.cluster.cached_namespace(name)).unwrap_or_default();
        hold(&known.spec, namespace, &labels, &self.policy.borrow())
    }

    /// A write that a replica with another policy or other flags might undo, so it is paced.
    async fn insist(&self, known: &Known, status: &AnchorStatus) -> kube::Result<Again> {
        if !self.index().may_insist(&known.key, RETRY) {
            return Ok(Some(RETRY));
        }
        self.write(known, status).await?;
        let why = status.held.as_ref().or(status.message.as_ref());
        tracing::info!(namespace = known.key.namespace(), anchor = known.key.name(), why, "Anchor kept");
        Ok(None)
    }
}
