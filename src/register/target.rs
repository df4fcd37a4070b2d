//! One of the webhook configurations: its watch, and paced writes to it.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use anyhow::Context;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
};
use kube::{Api, core::ApiResource};
use tokio::sync::watch;
use tracing::{error, info, warn};

use super::{
    Authenticator, Endpoint, Hook,
    configuration::{Configuration, Rank},
    plan::{Desired, Plan, Planner},
    refusals,
    token::redact,
};
use crate::{
    cluster::follow::{Refused, WatchState, follow, replace, would_accept},
    names,
};

const RESIGN_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// Repairs in quick succession are spaced out up to this, in case another controller keeps undoing them.
const LONGEST_REPAIR_PAUSE: Duration = Duration::from_secs(10);
const SHORTEST_REPAIR_PAUSE: Duration = Duration::from_millis(25);

pub(super) struct Target {
    api: Api<Configuration>,
    kind: String,
    name: &'static str,
    pub seen: watch::Receiver<WatchState<Configuration>>,
    pub planner: Planner,
    /// When a write last ended, and the resourceVersion that it was to replace.
    last_attempt: Option<(Instant, Option<String>)>,
    repair_pause: Duration,
    obstacle: Option<String>,
    /// The resources for which the last write was refused, until the registrar takes them.
    pub refused_kinds: BTreeSet<String>,
}

impl Target {
    pub fn new(client: kube::Client, endpoint: Endpoint, overlap: Duration) -> Self {
        let validating = ApiResource::erase::<ValidatingWebhookConfiguration>(&());
        let (resource, name) = match endpoint {
            Endpoint::LastCheck => (validating, names::LAST_CHECK),
            Endpoint::Validate => (validating, names::INSTALLATION),
            Endpoint::Mutate => {
                (ApiResource::erase::<MutatingWebhookConfiguration>(&()), names::INSTALLATION)
            }
        };
        let api = Api::all_with(client, &resource);
        Self {
            seen: follow(api.clone(), name),
            api,
            kind: resource.kind,
            name,
            planner: Planner::new(endpoint, overlap),
            last_attempt: None,
            repair_pause: Duration::ZERO,
            obstacle: None,
            refused_kinds: BTreeSet::new(),
        }
    }

    pub fn authenticator(&self) -> Authenticator {
        Authenticator::start(self.api.clone(), self.name, self.seen.clone())
    }

    pub fn has_rules(&self) -> bool {
        self.seen.borrow().present().is_some_and(Configuration::has_rules)
    }

    /// Why the last write failed or was withheld.
    pub fn obstacle(&self) -> Option<String> {
        self.obstacle.as_ref().map(|cause| format!("{} {}: {cause}", self.kind, self.name))
    }

    /// Writes what is due. Returns whether to look again soon even if nothing changes.
    pub async fn sync(&mut self, desired: &Desired<'_>) -> bool {
        if self.seen.borrow().present().is_none() {
            self.planner.lose_sight();
        }
        let plan = match &*self.seen.borrow() {
            WatchState::Present(present) => self.planner.plan(present, desired, Instant::now()),
            WatchState::Missing => Plan::Withhold("it does not exist; `helm upgrade` creates it"),
            WatchState::Unknown => Plan::Rest,
        };
        match plan {
            Plan::Rest | Plan::Recheck => {
                self.obstacle = None;
                plan == Plan::Recheck
            }
            Plan::Withhold(cause) => {
                if self.is_new_obstacle(cause) {
                    warn!(kind = self.kind, name = self.name, cause, "not registering");
                }
                false
            }
            Plan::Write(next) => {
                if self.may_write(&next) {
                    self.write(&next, desired.hooks).await;
                }
                true
            }
        }
    }

    /// Whether this replica's latest change is still to be written.
    pub fn owes(&self, hooks: &[Hook]) -> bool {
        self.planner.is_dirty() && self.seen.borrow().present().is_none_or(|it| !it.holds(hooks))
    }

    fn may_write(&self, next: &Configuration) -> bool {
        self.last_attempt.as_ref().is_none_or(|(at, version)| {
            if *version == next.metadata.resource_version {
                at.elapsed() >= RETRY_PAUSE.max(self.repair_pause)
            } else {
                self.planner.is_dirty() || at.elapsed() >= self.repair_pause
            }
        })
    }

    async fn write(&mut self, next: &Configuration, hooks: &[Hook]) {
        let is_rotation =
            self.seen.borrow().present().is_some_and(|it| it.tokens().retired != next.tokens().retired);
        if self.last_attempt.as_ref().is_none_or(|(at, _)| at.elapsed() > 2 * LONGEST_REPAIR_PAUSE) {
            self.repair_pause = Duration::ZERO;
        } else if self.obstacle.is_some() || !(self.planner.is_dirty() || is_rotation) {
            self.repair_pause = (2 * self.repair_pause).clamp(SHORTEST_REPAIR_PAUSE, LONGEST_REPAIR_PAUSE);
        }
        match replace(&self.api, next).await {
            Ok(true) => {
                info!(kind = self.kind, name = self.name, "wrote the webhook configuration");
                self.planner.set_dirty(false);
                self.obstacle = None;
            }
            Ok(false) => {}
            Err(cause) => {
                if cause.is::<Refused>() {
                    // A search that is cut short starts again after the next write.
                    self.refused_kinds = self.find_refused_kinds(hooks).await.unwrap_or_default();
                }
                let cause = redact(&format!("{cause:#}"));
                if !self.refused_kinds.is_empty() {
                    let resources = Vec::from_iter(self.refused_kinds.iter().map(String::as_str)).join(" ");
                    warn!(
                        resources,
                        cause, "the cluster lets no webhook name these resources; leaving them out"
                    );
                    self.last_attempt = None;
                    return;
                }
                if self.is_new_obstacle(&cause) {
                    error!(
                        kind = self.kind,
                        name = self.name,
                        cause,
                        "cannot write the webhook configuration; retrying"
                    );
                }
            }
        }
        self.last_attempt = Some((Instant::now(), next.metadata.resource_version.clone()));
    }

    async fn find_refused_kinds(&self, hooks: &[Hook]) -> anyhow::Result<BTreeSet<String>> {
        refusals::find(hooks, |hooks| async move {
            let trial = self.seen.borrow().present().context("it cannot be read")?.with_hooks(&hooks);
            would_accept(&self.api, &trial).await
        })
        .await
    }

    fn is_new_obstacle(&mut self, cause: &str) -> bool {
        self.obstacle.replace(cause.to_owned()).as_deref() != Some(cause)
    }

    /// Gives up this replica's rank, so that after a rollback the older replicas' rules come back.
    /// It reads live, since the watch may not show this replica's last write yet.
    pub async fn resign(&self, rank: Rank) {
        let until_done = async {
            while let Ok(mut configuration) = self.api.get(self.name).await
                && configuration.signed_rank() == Some(rank)
            {
                configuration.sign(0);
                // This write can raise the generation too, and must not look like someone else's edit.
                if !configuration.has_later_edits() {
                    configuration.note_generation();
                }
                if !matches!(replace(&self.api, &configuration).await, Ok(false)) {
                    break;
                }
            }
        };
        let _ = tokio::time::timeout(RESIGN_TIMEOUT, until_done).await;
    }
}
