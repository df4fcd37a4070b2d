//! One look at one Anchor. This is the only place where ownerstamp deletes anything.

use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use kube::api::{DeleteParams, Patch, PatchParams, Preconditions};
use serde_json::json;

use super::{
    AnchorSpec, AnchorStatus, Controller, State, api, events, hold,
    index::{Hint, Key, Known},
    state::Sight,
};
use crate::{cluster::cause, decide::Presence};

const DEADLINE: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_secs(5);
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
            // Another replica or an admission was first, and the watch brings its write.
            Ok(Err(kube::Error::Api(status))) if status.code == 409 => return None,
            Ok(Err(kube::Error::Api(status))) if status.code == 404 => return Some(RETRY),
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
        let Known { spec, status, .. } = known;
        if !self.supervises(known) {
            let mut waiting = status.clone();
            waiting.wait("ownerstamp is no longer set to follow its owners", Timestamp::now());
            return if status.state == State::Waiting {
                Ok(None)
            } else {
                self.insist(known, &waiting).await
            };
        }
        let sight = |owners| Sight { owners, installation: Some(installation), now: Timestamp::now() };
        let time_left = || status.time_left(Timestamp::now());

        let hint = self.index().hint(&spec.owners);
        match &hint {
            Hint::Later if status.state != State::Leaving => return Ok(None),
            Hint::Seen(owners) if status.step(spec, &sight(owners)) == *status => match time_left() {
                Some(Duration::ZERO)
                    if status.held.is_some() && status.held.as_deref() == self.cached_hold(known) =>
                {
                    return Ok(None);
                }
                Some(Duration::ZERO) => {}
                later => return Ok(later),
            },
            _ => {}
        }

        // The delay has to be over before the owners are asked for, not after.
        let was_due = time_left() == Some(Duration::ZERO);
        let owners = self.read_owners(spec).await;
        self.index().learn(&spec.owners, &owners);
        let sight = sight(&owners);
        let next = status.step(spec, &sight);
        if next != *status {
            self.write(known, &next).await?;
            if next.state == State::Leaving && next.delete_at.is_some() && next.delete_at != status.delete_at
            {
                events::leaving(&self.cluster.client, known, &next).await;
            }
            Ok(None)
        } else if sight.is_unsure() {
            Ok(Some(RETRY))
        } else if was_due {
            self.delete_unless_held(known).await
        } else {
            Ok(time_left())
        }
    }

    async fn delete_unless_held(&self, known: &Known) -> kube::Result<Again> {
        let namespace = known.key.namespace();
        let labels = match namespace {
            Some(name) => self.cluster.live_namespace(name).await,
            None => Ok(std::sync::Arc::default()),
        };
        let Ok(labels) = labels else { return Ok(Some(RETRY)) };
        let held = hold(&known.spec, namespace, &labels, &self.policy.borrow());
        if held.is_some() {
            let next = AnchorStatus { held: held.map(Into::into), ..known.status.clone() };
            return if next == known.status { Ok(None) } else { self.insist(known, &next).await };
        }
        let preconditions = Preconditions {
            uid: Some(known.uid.clone()),
            resource_version: Some(known.resource_version.clone()),
        };
        let options = DeleteParams::background().preconditions(preconditions);
        api(&self.cluster.client, namespace).delete(known.key.name(), &options).await?;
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

    pub(super) async fn read_owners(&self, spec: &AnchorSpec) -> Vec<Presence> {
        join_all(spec.owners.iter().map(|owner| self.cluster.presence(owner))).await
    }

    /// Compare-and-swap: it fails with 409 if the Anchor has changed since it was read.
    pub(super) async fn write(&self, known: &Known, status: &AnchorStatus) -> kube::Result<()> {
        let operations = json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": known.resource_version},
            {"op": "add", "path": "/status", "value": status},
        ]);
        let patch = Patch::<()>::Json(serde_json::from_value(operations).map_err(kube::Error::SerdeError)?);
        let api = api(&self.cluster.client, known.key.namespace());
        api.patch(known.key.name(), &PatchParams::default(), &patch).await.map(drop)
    }
}
