//! Keeps the webhook configurations filled in, and reports what is in force.

use std::{collections::BTreeSet, convert::Infallible, future::pending, sync::Arc, time::Duration};

use futures::future::{join_all, select_all};
use kube::ResourceExt;
use tokio::{sync::watch, time::sleep};
use tracing::{info, warn};

use super::{
    Authenticator, Endpoint, Hook,
    configuration::{Configuration, Rank},
    hooks::wanted,
    plan::Desired,
    probe::{self, Progress, Stage},
    service::Service,
    target::Target,
};
use crate::{
    anchor::RegistrationEpoch,
    certs::{Identity, Trust},
    cluster::{Scope, follow::WatchState},
    kinds::Catalog,
    metrics::Metrics,
    policy::Policy,
    readiness::{Part, Readiness},
    settings::Settings,
    tasks,
};

const RECHECK_PERIOD: Duration = Duration::from_millis(250);
/// Tokens grow old without any event.
const IDLE_PERIOD: Duration = Duration::from_secs(60);

pub struct Registrar {
    pub client: kube::Client,
    pub policy: watch::Receiver<Arc<Policy>>,
    pub catalog: watch::Receiver<Arc<Catalog>>,
    pub settings: Arc<Settings>,
    /// Is told what the platform keeps from the webhooks.
    pub scope: Arc<Scope>,
    /// The name of the Service through which the API server calls.
    pub service: String,
    pub identity: watch::Receiver<Option<Identity>>,
    /// How long a CA that this replica does not use stays registered.
    pub overlap: Duration,
    pub trust: watch::Sender<Trust>,
    pub readiness: Arc<Readiness>,
    pub metrics: Arc<Metrics>,
}

/// In the order of [`Endpoint::ALL`].
type Configurations<T> = [T; 3];

pub struct Registration {
    /// Set while the rules of all configurations are in force. It is another one after any time in which an
    /// orphaning delete could have gone unseen.
    pub epoch: watch::Receiver<Option<RegistrationEpoch>>,
    pub authenticators: Configurations<Authenticator>,
}

/// How far this replica's start has come.
#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// Nothing is intercepted, and only the probe's entry is written until a call gets through.
    Probing,
    /// It writes the rules. After a probe it also waits for the API server to load them. Where there were
    /// rules already it cannot: the Service leads only to other replicas, or to none.
    Registering {
        is_first: bool,
    },
    Ready,
}

impl Registrar {
    pub fn start(self) -> Registration {
        self.readiness.set(Part::Registration, Err("waiting for a certificate"));
        let targets = Endpoint::ALL.map(|endpoint| Target::new(self.client.clone(), endpoint, self.overlap));
        let authenticators = targets.each_ref().map(Target::authenticator);
        let progress = self.start_probing(&targets[Endpoint::Mutate as usize]);
        let (sender, epoch) = watch::channel(None);
        tasks::spawn("webhook registration", self.run(targets, progress, sender));
        Registration { epoch, authenticators }
    }

    fn start_probing(&self, mutating: &Target) -> watch::Receiver<Progress> {
        let (progress, receiver) = watch::channel(Progress::default());
        let service = Service::new(&self.client, &self.settings.namespace, self.service.clone());
        let (client, seen) = (self.client.clone(), mutating.seen.clone());
        tasks::spawn("probe", async move {
            probe::until_answered(&client, &service, seen, &progress).await;
            service.withdraw_not_ready().await;
            pending().await
        });
        receiver
    }

    async fn run(
        mut self,
        mut targets: Configurations<Target>,
        mut progress: watch::Receiver<Progress>,
        epoch: watch::Sender<Option<RegistrationEpoch>>,
    ) {
        let mut seen = targets.each_ref().map(|target| target.seen.clone());
        let readiness = self.readiness.clone();
        let (mut phase, mut draining) = (Phase::Probing, false);
        let (mut rank, mut hooks, mut is_outdated) = (rank_now(), Vec::new(), true);
        // Each replica finds these out anew, so that a restart ends what the platform no longer asks for.
        let mut refused_kinds = BTreeSet::new();
        loop {
            let probed = progress.borrow_and_update().clone();
            // The last check's rules outlive an uninstall, and so show nothing.
            let was_registered = targets[1..].iter().any(Target::has_rules);
            if phase == Phase::Probing && (was_registered || probed.reached.is_some()) {
                let is_first = probed.reached == Some(Stage::Routed) || !was_registered;
                (phase, is_outdated) = (Phase::Registering { is_first }, true);
            }
            if std::mem::take(&mut is_outdated) {
                let new_hooks = self.wanted(phase, &refused_kinds);
                if new_hooks != hooks {
                    hooks = new_hooks;
                    targets.iter_mut().for_each(|target| target.planner.set_dirty(true));
                }
            }
            self.report(&targets, &hooks, &epoch);

            let identity = self.identity.borrow_and_update().clone();
            let mut recheck = false;
            if let Some(identity) = identity.as_ref().filter(|_| !draining) {
                let is_answered = probed.reached == Some(Stage::Registered);
                let desired =
                    Desired { hooks: &hooks, refused_kinds: &refused_kinds, rank, identity, is_answered };
                tokio::select! {
                    is_passing = sync(&mut targets, phase, &desired) => recheck = is_passing,
                    never = keep_publishing(seen.clone(), &hooks, &self.scope, &epoch) => match never {},
                }
                if let Some(target) = targets.iter_mut().find(|target| !target.refused_kinds.is_empty()) {
                    refused_kinds.append(&mut target.refused_kinds);
                    is_outdated = true;
                    continue;
                }
                if phase != Phase::Ready {
                    let obstacle = obstacle_to_readiness(&targets, &hooks, phase, &probed);
                    readiness.set(Part::Registration, obstacle.as_deref().map_or(Ok(()), Err));
                    phase = if obstacle.is_none() { Phase::Ready } else { phase };
                }
            }
            tokio::select! {
                () = any_changed(&mut seen) => {}
                Ok(()) = self.identity.changed() => {}
                Ok(()) = progress.changed() => {}
                () = sleep(if recheck { RECHECK_PERIOD } else { IDLE_PERIOD }) => {}
                Ok(()) = self.policy.changed() => {
                    self.metrics.set_registered(false);
                    (rank, is_outdated) = (rank_now(), true);
                }
                Ok(()) = self.catalog.changed() => is_outdated = true,
                () = readiness.draining().cancelled(), if !draining => {
                    draining = true;
                    join_all(targets.iter().map(|target| target.resign(rank))).await;
                }
            }
        }
    }

    fn wanted(&self, phase: Phase, refused_kinds: &BTreeSet<String>) -> Vec<Hook> {
        if phase == Phase::Probing {
            return vec![Stage::Routed.hook()];
        }
        let (policy, catalog) = (self.policy.borrow().clone(), self.catalog.borrow().clone());
        let settings = Settings { refused_kinds: refused_kinds.clone(), ..Settings::clone(&self.settings) };
        let mut hooks = wanted(&policy, &catalog, &settings);
        hooks.push(Stage::Registered.hook());
        hooks
    }

    fn report(
        &self,
        targets: &Configurations<Target>,
        hooks: &[Hook],
        epoch: &watch::Sender<Option<RegistrationEpoch>>,
    ) {
        let seen = targets.each_ref().map(|target| target.seen.borrow().clone());
        // While a watch is broken the last known trust stands: an API server's restart must not unready us.
        if !seen.iter().any(|it| matches!(it, WatchState::Unknown)) {
            let bundles =
                seen.iter().filter_map(WatchState::present).flat_map(Configuration::bundles_in_force);
            let trust = Trust::Bundles(bundles.collect::<BTreeSet<_>>().into_iter().collect());
            if *self.trust.borrow() != trust {
                self.trust.send_replace(trust);
            }
        }
        let is_in_force = publish(&seen, hooks, &self.scope, epoch);
        let is_trusted =
            self.identity.borrow().as_ref().is_some_and(|it| self.trust.borrow().accepts(&it.leaf));
        let is_current = !targets.iter().any(|target| target.owes(hooks));
        self.metrics.set_registered(is_in_force && is_trusted && is_current);
    }
}

/// Writes what is due. Returns whether to look again soon even if nothing changes.
async fn sync(targets: &mut Configurations<Target>, phase: Phase, desired: &Desired<'_>) -> bool {
    if phase == Phase::Probing {
        // Until all have been read, they may turn out to be in use.
        let is_known = !targets.iter().any(|it| matches!(*it.seen.borrow(), WatchState::Unknown));
        return is_known && targets[Endpoint::Mutate as usize].sync(desired).await;
    }
    let (mut recheck, mut is_next) = (false, true);
    for target in targets {
        // The first rules go in strictly in order. Later ones must not wait for another configuration.
        if is_next || target.has_rules() || phase == Phase::Ready {
            recheck |= target.sync(desired).await;
        }
        if !target.refused_kinds.is_empty() {
            break;
        }
        is_next &= !target.owes(desired.hooks);
    }
    recheck
}

/// Why this replica, which has never been ready, is not ready now.
fn obstacle_to_readiness(
    targets: &Configurations<Target>,
    hooks: &[Hook],
    phase: Phase,
    probed: &Progress,
) -> Option<String> {
    let owing: Vec<_> = targets.iter().filter(|target| target.owes(hooks)).collect();
    if let Some(cause) = owing.iter().find_map(|target| target.obstacle()) {
        return Some(format!("cannot register: {cause}"));
    }
    let uncalled = || {
        let waiting = "waiting for the API server to call";
        probed.failure.as_ref().map_or(waiting.into(), |cause| format!("{waiting}: {cause}"))
    };
    let seen = targets.each_ref().map(|target| target.seen.borrow().clone());
    match phase {
        Phase::Probing => Some(uncalled()),
        _ if !owing.is_empty() => Some("writing the webhook configurations".into()),
        Phase::Registering { is_first: true } if probed.reached != Some(Stage::Registered) => {
            Some(uncalled())
        }
        Phase::Registering { is_first: true } => epoch_of(&seen, hooks).err().map(Into::into),
        Phase::Registering { is_first: false } | Phase::Ready => None,
    }
}

async fn any_changed(seen: &mut Configurations<watch::Receiver<WatchState<Configuration>>>) {
    if select_all(seen.iter_mut().map(|it| Box::pin(it.changed()))).await.0.is_err() {
        pending().await
    }
}

/// A write can hang for half a minute, and nothing may be deleted if a configuration goes meanwhile.
async fn keep_publishing(
    mut seen: Configurations<watch::Receiver<WatchState<Configuration>>>,
    hooks: &[Hook],
    scope: &Scope,
    epoch: &watch::Sender<Option<RegistrationEpoch>>,
) -> Infallible {
    loop {
        any_changed(&mut seen).await;
        publish(&seen.each_ref().map(|it| it.borrow().clone()), hooks, scope, epoch);
    }
}

/// Returns whether the rules are in force.
fn publish(
    seen: &Configurations<WatchState<Configuration>>,
    hooks: &[Hook],
    scope: &Scope,
    epoch: &watch::Sender<Option<RegistrationEpoch>>,
) -> bool {
    // Before the epoch, which lets Anchors be deleted.
    if let [Some(a), Some(b), Some(c)] = seen.each_ref().map(WatchState::present) {
        scope.set_limits(Configuration::platform_limits([a, b, c]));
    }
    let current = epoch_of(seen, hooks);
    if epoch.borrow().as_ref() != current.as_ref().ok() {
        match &current {
            Ok(epoch) => info!(installation = epoch.0, "the webhooks are registered"),
            Err(cause) => warn!(cause, "the webhooks are not registered; no Anchor is deleted meanwhile"),
        }
        epoch.send_replace(current.clone().ok());
    }
    current.is_ok()
}

fn epoch_of(
    seen: &Configurations<WatchState<Configuration>>,
    hooks: &[Hook],
) -> Result<RegistrationEpoch, &'static str> {
    let [Some(last_check), Some(validating), Some(mutating)] = seen.each_ref().map(WatchState::present)
    else {
        return Err("a configuration is missing or cannot be read");
    };
    let all = [last_check, validating, mutating];
    if !hooks.iter().all(|hook| all.iter().any(|it| it.has_entry(hook.name))) {
        return Err("a webhook entry of the chart is missing; `helm upgrade` restores it");
    }
    if all.iter().any(|it| it.fails_open(hooks)) {
        return Err(
            "the failurePolicy of a validating entry is Ignore; `helm upgrade --force-conflicts` restores it",
        );
    }
    if validating.hides_owners() {
        return Err(
            "an objectSelector hides orphaning deletes; remove it from the entry orphans.ownerstamp.io",
        );
    }
    if !all.iter().all(|it| it.has_our_rules(hooks)) || validating.has_later_edits() {
        return Err("the rules were wiped or edited");
    }
    Ok(RegistrationEpoch(format!("{}/{}", validating.uid().unwrap_or_default(), validating.in_force_since())))
}

fn rank_now() -> Rank {
    jiff::Timestamp::now().as_microsecond()
}

#[cfg(test)]
mod tests {
    use axum::{
        Router,
        body::Body,
        routing::{get, put},
    };
    use futures::{StreamExt, stream};
    use serde_json::json;
    use tokio_util::sync::CancellationToken;

    use super::*;
    use crate::certs::Authority;

    #[tokio::test]
    async fn a_configuration_that_goes_while_a_write_hangs_ends_the_epoch() {
        let (policy, catalog) = (Arc::new(Policy::default()), Arc::new(Catalog::offline([])));
        let mut hooks = wanted(&policy, &catalog, &Settings::default());
        hooks.push(Stage::Registered.hook());
        let entries: Vec<_> = hooks.iter().map(|hook| json!({"name": hook.name})).collect();
        let bare = json!({"metadata": {"name": "ownerstamp", "resourceVersion": "1"}, "webhooks": entries});
        // In force, but without this replica's CA, so a write is due.
        let stored = json!(serde_json::from_value::<Configuration>(bare).unwrap().with_hooks(&hooks));

        let is_writing = CancellationToken::new();
        let hang = {
            let is_writing = is_writing.clone();
            async move || {
                is_writing.cancel();
                std::future::pending::<()>().await
            }
        };
        let read = {
            let is_writing = is_writing.clone();
            async move |uri: http::Uri| {
                if !uri.query().unwrap().contains("watch=true") {
                    return Body::from(
                        json!({"metadata": {"resourceVersion": "1"}, "items": [stored]}).to_string(),
                    );
                }
                let removal = async move {
                    is_writing.cancelled().await;
                    Ok::<_, Infallible>(format!("{}\n", json!({"type": "DELETED", "object": stored})))
                };
                Body::from_stream(stream::once(removal).chain(stream::pending()))
            }
        };
        let server = Router::new()
            .route("/apis/{group}/v1/{kind}", get(read))
            .route("/apis/{group}/v1/{kind}/{name}", put(hang));
        let (identity, namespaces) = (watch::Sender::new(None), watch::Sender::default());
        let mut epoch = Registrar {
            client: kube::Client::new(server, "default"),
            policy: watch::channel(policy).1,
            catalog: watch::channel(catalog).1,
            settings: Arc::default(),
            scope: Scope::start(Arc::default(), namespaces.subscribe()),
            service: "ownerstamp".into(),
            identity: identity.subscribe(),
            overlap: Duration::ZERO,
            trust: watch::Sender::new(Trust::Unknown),
            readiness: Arc::default(),
            metrics: Arc::default(),
        }
        .start()
        .epoch;

        epoch.wait_for(Option::is_some).await.unwrap();
        let day = Duration::from_secs(86_400);
        identity.send_replace(Some(Authority::generate(day).unwrap().sign("a.b.svc", day).unwrap()));
        let ended = tokio::time::timeout(Duration::from_secs(30), epoch.wait_for(Option::is_none));
        assert!(ended.await.is_ok() && is_writing.is_cancelled());
    }
}
