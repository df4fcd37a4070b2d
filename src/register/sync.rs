//! Keeps the webhook configurations filled in, and reports what is in force.

use std::{collections::BTreeSet, convert::Infallible, pin::pin, sync::Arc, time::Duration};

use futures::future::{join_all, select_all};
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
};
use kube::{ResourceExt, core::ApiResource};
use tokio::{sync::watch, time::sleep};
use tracing::{info, warn};

use super::{
    Hook,
    configuration::{Configuration, Rank},
    hooks::wanted,
    plan::Desired,
    target::Target,
};
use crate::{
    anchor::RegistrationEpoch,
    certs::{Identity, Trust},
    cluster::follow::WatchState,
    kinds::Catalog,
    metrics::Metrics,
    names,
    policy::Policy,
    readiness::Readiness,
    settings::Settings,
    tasks,
};

const RECHECK_PERIOD: Duration = Duration::from_millis(250);

pub struct Registrar {
    pub client: kube::Client,
    pub policy: watch::Receiver<Arc<Policy>>,
    pub catalog: watch::Receiver<Arc<Catalog>>,
    pub settings: Arc<Settings>,
    pub identity: watch::Receiver<Option<Identity>>,
    /// How long a CA that this replica does not use stays registered.
    pub overlap: Duration,
    pub trust: watch::Sender<Trust>,
    pub readiness: Arc<Readiness>,
    pub metrics: Arc<Metrics>,
}

/// The last check comes first and the mutating configuration last, so that nothing is tied before its
/// delete would be checked and an orphaning delete of its owner seen.
type Configurations<T> = [T; 3];

impl Registrar {
    /// Publishes the epoch while the rules of all configurations are in force. It is another one after
    /// any time in which an orphaning delete could have gone unseen.
    pub fn start(self) -> watch::Receiver<Option<RegistrationEpoch>> {
        let (epoch, receiver) = watch::channel(None);
        tasks::spawn("webhook registration", self.run(epoch));
        receiver
    }

    async fn run(mut self, epoch: watch::Sender<Option<RegistrationEpoch>>) {
        let validating = || ApiResource::erase::<ValidatingWebhookConfiguration>(&());
        let mut targets = [
            (validating(), names::LAST_CHECK),
            (validating(), names::INSTALLATION),
            (ApiResource::erase::<MutatingWebhookConfiguration>(&()), names::INSTALLATION),
        ]
        .map(|(resource, name)| Target::new(self.client.clone(), resource, name, self.overlap));
        let mut seen = targets.each_ref().map(|target| target.seen.clone());
        let readiness = self.readiness.clone();
        let mut became_reachable = pin!(readiness.reachable());
        let (mut reachable, mut draining) = (false, false);
        let (mut rank, mut hooks) = (rank_now(), self.wanted());
        loop {
            self.report(&targets, &hooks, &epoch);
            let identity = self.identity.borrow_and_update().clone();
            let mut recheck = false;
            if let Some(identity) = identity.as_ref().filter(|_| !draining) {
                let desired = Desired { hooks: &hooks, rank, identity, reachable };
                let sync = async {
                    for target in &mut targets {
                        recheck |= target.sync(&desired).await;
                    }
                };
                tokio::select! {
                    () = sync => {}
                    never = keep_publishing(seen.clone(), &hooks, &epoch) => match never {},
                }
            }
            tokio::select! {
                () = any_changed(&mut seen) => continue,
                Ok(()) = self.identity.changed() => continue,
                () = sleep(RECHECK_PERIOD), if recheck => continue,
                () = &mut became_reachable, if !reachable => reachable = true,
                Ok(()) = self.policy.changed() => {
                    self.metrics.set_registered(false);
                    rank = rank_now();
                }
                Ok(()) = self.catalog.changed() => {}
                () = readiness.draining().cancelled(), if !draining => {
                    draining = true;
                    join_all(targets.iter().map(|target| target.resign(rank))).await;
                }
            }
            let new_hooks = self.wanted();
            if new_hooks != hooks {
                hooks = new_hooks;
                targets.iter_mut().for_each(|target| target.planner.set_dirty(true));
            }
        }
    }

    fn wanted(&self) -> Vec<Hook> {
        let (policy, catalog) = (self.policy.borrow().clone(), self.catalog.borrow().clone());
        wanted(&policy, &catalog, &self.settings)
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
        let current = epoch_of(&seen, hooks);
        let is_trusted =
            self.identity.borrow().as_ref().is_some_and(|it| self.trust.borrow().accepts(&it.leaf));
        let is_current = !targets.iter().any(|target| target.owes(hooks));
        self.metrics.set_registered(current.is_ok() && is_trusted && is_current);
        publish(current, epoch);
    }
}

async fn any_changed(seen: &mut Configurations<watch::Receiver<WatchState<Configuration>>>) {
    if select_all(seen.iter_mut().map(|it| Box::pin(it.changed()))).await.0.is_err() {
        std::future::pending().await
    }
}

/// A write can hang for half a minute, and nothing may be deleted if a configuration goes meanwhile.
async fn keep_publishing(
    mut seen: Configurations<watch::Receiver<WatchState<Configuration>>>,
    hooks: &[Hook],
    epoch: &watch::Sender<Option<RegistrationEpoch>>,
) -> Infallible {
    loop {
        any_changed(&mut seen).await;
        publish(epoch_of(&seen.each_ref().map(|it| it.borrow().clone()), hooks), epoch);
    }
}

fn publish(
    current: Result<RegistrationEpoch, &'static str>,
    epoch: &watch::Sender<Option<RegistrationEpoch>>,
) {
    if epoch.borrow().as_ref() != current.as_ref().ok() {
        match &current {
            Ok(epoch) => info!(installation = epoch.0, "the webhooks are registered"),
            Err(cause) => warn!(cause, "the webhooks are not registered; no Anchor is deleted meanwhile"),
        }
        epoch.send_replace(current.ok());
    }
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
        let hooks = wanted(&policy, &catalog, &Settings::default());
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
        let identity = watch::Sender::new(None);
        let mut epoch = Registrar {
            client: kube::Client::new(server, "default"),
            policy: watch::channel(policy).1,
            catalog: watch::channel(catalog).1,
            settings: Arc::default(),
            identity: identity.subscribe(),
            overlap: Duration::ZERO,
            trust: watch::Sender::new(Trust::Unknown),
            readiness: Arc::default(),
            metrics: Arc::default(),
        }
        .start();

        epoch.wait_for(Option::is_some).await.unwrap();
        let day = Duration::from_secs(86_400);
        identity.send_replace(Some(Authority::generate(day).unwrap().sign("a.b.svc", day).unwrap()));
        let ended = tokio::time::timeout(Duration::from_secs(30), epoch.wait_for(Option::is_none));
        assert!(ended.await.is_ok() && is_writing.is_cancelled());
    }
}
