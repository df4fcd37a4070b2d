//! Keeps the two webhook configurations filled in, and reports what is in force.

use std::{collections::BTreeSet, convert::Infallible, pin::pin, sync::Arc, time::Duration};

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
    plan::Wish,
    target::Target,
};
use crate::{
    certs::{Identity, Trust},
    cluster::follow::WatchState,
    kinds::Catalog,
    metrics::Metrics,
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

impl Registrar {
    /// Publishes the installation while the rules of both configurations are in force. It is another one
    /// after any time in which the validating rules were away, since orphaning deletes went unseen then.
    pub fn start(self) -> watch::Receiver<Option<String>> {
        let (installation, receiver) = watch::channel(None);
        tasks::spawn("webhook registration", self.run(installation));
        receiver
    }

    async fn run(mut self, installation: watch::Sender<Option<String>>) {
        // The validating one comes first, so that orphaning deletes are seen before any owner is stamped.
        let mut targets = [
            self.target(ApiResource::erase::<ValidatingWebhookConfiguration>(&())),
            self.target(ApiResource::erase::<MutatingWebhookConfiguration>(&())),
        ];
        let readiness = self.readiness.clone();
        let mut became_reachable = pin!(readiness.reachable());
        let (mut reachable, mut draining) = (false, false);
        let (mut rank, mut hooks) = (rank_now(), self.wanted());
        loop {
            self.report(&targets, &hooks, &installation);
            let identity = self.identity.borrow_and_update().clone();
            let mut recheck = false;
            if let Some(identity) = identity.as_ref().filter(|_| !draining) {
                let wish = Wish { hooks: &hooks, rank, identity, reachable };
                let seen = targets.each_ref().map(|target| target.seen.clone());
                let [validating, mutating] = &mut targets;
                recheck = tokio::select! {
                    recheck = async { validating.sync(&wish).await | mutating.sync(&wish).await } => recheck,
                    never = keep_publishing(seen, &hooks, &installation) => match never {},
                };
            }
            let [validating, mutating] = &mut targets;
            tokio::select! {
                Ok(()) = validating.seen.changed() => continue,
                Ok(()) = mutating.seen.changed() => continue,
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
                    tokio::join!(validating.resign(rank), mutating.resign(rank));
                }
            }
            let new_hooks = self.wanted();
            if new_hooks != hooks {
                hooks = new_hooks;
                targets.iter_mut().for_each(|target| target.planner.set_news(true));
            }
        }
    }

    fn wanted(&self) -> Vec<Hook> {
        let (policy, catalog) = (self.policy.borrow().clone(), self.catalog.borrow().clone());
        wanted(&policy, &catalog, &self.settings)
    }

    fn target(&self, resource: ApiResource) -> Target {
        Target::new(self.client.clone(), resource, self.overlap)
    }

    fn report(&self, targets: &[Target; 2], hooks: &[Hook], installation: &watch::Sender<Option<String>>) {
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
        let current = installation_of(&seen, hooks);
        let is_trusted =
            self.identity.borrow().as_ref().is_some_and(|it| self.trust.borrow().accepts(&it.leaf));
        let is_current = !targets.iter().any(|target| target.owes(hooks));
        self.metrics.set_registered(current.is_ok() && is_trusted && is_current);
        publish(current, installation);
    }
}

/// A write can hang for half a minute, and no Anchor may be deleted if a configuration goes meanwhile.
async fn keep_publishing(
    mut seen: [watch::Receiver<WatchState<Configuration>>; 2],
    hooks: &[Hook],
    installation: &watch::Sender<Option<String>>,
) -> Infallible {
    loop {
        let [validating, mutating] = &mut seen;
        tokio::select! {
            Ok(()) = validating.changed() => {}
            Ok(()) = mutating.changed() => {}
            else => std::future::pending().await,
        }
        publish(installation_of(&seen.each_ref().map(|it| it.borrow().clone()), hooks), installation);
    }
}

fn publish(current: Result<String, &'static str>, installation: &watch::Sender<Option<String>>) {
    if installation.borrow().as_ref() != current.as_ref().ok() {
        match &current {
            Ok(installation) => info!(installation, "the webhooks are registered"),
            Err(cause) => warn!(cause, "the webhooks are not registered; no Anchor is deleted meanwhile"),
        }
        installation.send_replace(current.ok());
    }
}

fn installation_of(seen: &[WatchState<Configuration>; 2], hooks: &[Hook]) -> Result<String, &'static str> {
    let [WatchState::Present(validating), WatchState::Present(mutating)] = seen else {
        return Err("a configuration is missing or cannot be read");
    };
    if !hooks.iter().all(|hook| validating.has_entry(hook.name) || mutating.has_entry(hook.name)) {
        return Err("a webhook entry of the chart is missing; `helm upgrade` restores it");
    }
    if !(validating.is_in_force(hooks) && mutating.is_in_force(hooks)) {
        return Err("the rules were wiped or edited");
    }
    Ok(format!("{}/{}", validating.uid().unwrap_or_default(), validating.in_force_since()))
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
    async fn a_configuration_that_goes_while_a_write_hangs_ends_the_installation() {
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
        let mut installation = Registrar {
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

        installation.wait_for(Option::is_some).await.unwrap();
        let day = Duration::from_secs(86_400);
        identity.send_replace(Some(Authority::generate(day).unwrap().sign("a.b.svc", day).unwrap()));
        let ended = tokio::time::timeout(Duration::from_secs(30), installation.wait_for(Option::is_none));
        assert!(ended.await.is_ok() && is_writing.is_cancelled());
    }
}
