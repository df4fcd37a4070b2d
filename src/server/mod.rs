//! The running webhook: starts its parts in order, and stops them on a signal.

mod admin;
mod body;
mod connections;
mod listener;
pub mod logging;
pub mod policy_file;
mod routes;

use std::{future::pending, net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, bail};
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    sync::{oneshot, watch},
};
use tokio_util::sync::CancellationToken;
use tracing::{error, info};

use self::listener::Listener;
use crate::{
    admission::Reviewer,
    certs::{
        Keeper, Lifetimes, Source, Trust,
        tls::{ClientCheck, Tls},
    },
    cluster::Cluster,
    controller::Controller,
    metrics::Metrics,
    readiness::{Part, Readiness},
    register::sync::Registrar,
    settings::Settings,
    tasks,
};

/// Leaves room for look-ups and watches under the common limit of 1,024 open files.
const MAX_CONNECTIONS: usize = 768;
const MAX_ADMIN_CONNECTIONS: usize = 32;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Config {
    pub listen: SocketAddr,
    pub admin_listen: SocketAddr,
    pub policy: Option<PathBuf>,
    pub drain: Duration,
    pub certificate: Source,
    pub lifetimes: Lifetimes,
    pub client_check: Option<ClientCheck>,
    pub manage_cluster: bool,
    pub service: String,
    pub settings: Settings,
}

/// Serves until a signal, or until one of its tasks fails. A restart repairs that: all state is in the cluster.
pub async fn run(config: Config) -> anyhow::Result<()> {
    let failures = tokio::select! {
        served = serve_until_signal(config) => return served,
        failures = tasks::failures() => failures,
    };
    for tasks::Failure { task, cause } in failures {
        error!(task, cause, "a background task ended");
    }
    bail!("the server cannot go on without one of its background tasks")
}

/// The first SIGTERM or SIGINT drains, the second ends it at once.
async fn serve_until_signal(config: Config) -> anyhow::Result<()> {
    let mut signals = Signals::new()?;
    let drain = config.drain;
    let server = tokio::select! {
        started = Server::start(config) => started?,
        () = signals.next() => return Ok(()),
    };
    signals.next().await;
    tokio::select! {
        () = server.drain(drain) => {}
        () = signals.next() => {}
    }
    info!("stopped");
    Ok(())
}

struct Server {
    readiness: Arc<Readiness>,
    accepting: CancellationToken,
    closed: oneshot::Receiver<()>,
}

impl Server {
    async fn start(config: Config) -> anyhow::Result<Self> {
        let metrics = Arc::new(Metrics::default());
        let readiness = Arc::new(Readiness::default());
        let settings = Arc::new(config.settings);
        let policy = policy_file::follow(config.policy, metrics.clone()).await?;
        let tls = Tls::start(config.client_check).await?;
        let client = if config.manage_cluster { Some(connect().await?) } else { None };

        let host = format!("{}.{}.svc", config.service, settings.namespace);
        let offers =
            config.certificate.start(client.clone(), &settings.namespace, host, config.lifetimes).await?;
        let (trust, observed_trust) =
            watch::channel(if client.is_some() { Trust::Unknown } else { Trust::Bundles(Vec::new()) });
        let identity = Keeper {
            offers,
            trust: observed_trust,
            settle: config.lifetimes.settle(),
            tls: tls.clone(),
            readiness: readiness.clone(),
            metrics: metrics.clone(),
        }
        .start();

        let webhook = Listener::bind(config.listen, MAX_CONNECTIONS, Some(tls), metrics.clone())?;
        let admin = Listener::bind(config.admin_listen, MAX_ADMIN_CONNECTIONS, None, metrics.clone())?;
        let version = env!("CARGO_PKG_VERSION");
        info!(version, listen = %webhook.address()?, admin = %admin.address()?, "listening");
        tasks::spawn(
            "admin listener",
            admin.serve(admin::router(readiness.clone(), metrics.clone()), CancellationToken::new()),
        );

        let (mut anchors, mut authenticators) = (None, None);
        if let Some(client) = client {
            let cluster = Cluster::start(client.clone(), connect().await?, settings.clone()).await;
            let registration = Registrar {
                client,
                policy: policy.clone(),
                catalog: cluster.catalog(),
                settings: settings.clone(),
                scope: cluster.scope.clone(),
                service: config.service,
                identity,
                overlap: config.lifetimes.overlap(),
                trust,
                readiness: readiness.clone(),
                metrics: metrics.clone(),
            }
            .start();
            anchors = Some(Controller::start(cluster, policy.clone(), registration.epoch, metrics.clone()));
            authenticators = Some(registration.authenticators);
        }

        let reviewer = Reviewer::new(policy, settings, anchors, metrics.clone());
        let accepting = CancellationToken::new();
        let router = routes::router(reviewer, authenticators, readiness.clone(), metrics);
        let serving = webhook.serve(router, accepting.clone());
        let (close, closed) = oneshot::channel();
        tasks::spawn("webhook listener", async move {
            serving.await;
            let _ = close.send(());
            // It ends only when `drain` asks, which is no failure.
            pending().await
        });
        readiness.set(Part::Reviewer, Ok(()));
        Ok(Self { readiness, accepting, closed })
    }

    /// Requests keep arriving until every API server has learnt that this pod is leaving.
    async fn drain(self, period: Duration) {
        info!(seconds = period.as_secs_f64(), "draining");
        self.readiness.drain();
        tokio::time::sleep(period).await;
        self.accepting.cancel();
        let _ = self.closed.await;
    }
}

async fn connect() -> anyhow::Result<kube::Client> {
    let mut config = kube::Config::infer().await.context("--manage-cluster found no cluster")?;
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    config.try_into().context("cannot use the cluster's credentials")
}

struct Signals {
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    fn new() -> std::io::Result<Self> {
        Ok(Self { terminate: signal(SignalKind::terminate())?, interrupt: signal(SignalKind::interrupt())? })
    }

    async fn next(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }
}
