//! `ownerstamp serve`.

use std::{net::SocketAddr, path::PathBuf, process::ExitCode, time::Duration};

use clap::{ArgGroup, Args};
use tracing::level_filters::LevelFilter;

use crate::{
    certs::{CertificateFiles, Lifetimes, Source, tls::ClientCheck},
    server::{self, Config, logging},
    settings::Settings,
    values::{Delay, Invalid},
};

/// Reviews are short, so two threads serve more than an API server sends, and each further one costs memory.
const MAX_WORKERS: usize = 2;

const EXAMPLES: &str = "\
Examples:
  # Try it on loopback, with a self-signed certificate and no cluster
  ownerstamp serve --policy policy.yaml

  # As the chart runs it
  ownerstamp serve --listen 0.0.0.0:8443 --manage-cluster --ca-secret ownerstamp-ca";

#[derive(Args)]
#[command(group = ArgGroup::new("certificate").args(["tls_cert", "ca_secret"]), after_help = EXAMPLES)]
pub struct Serve {
    /// Where to answer reviews, over TLS
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8443")]
    listen: SocketAddr,
    /// Where to serve /healthz, /readyz and /metrics, over plain HTTP
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    admin_listen: SocketAddr,
    /// The policy, reloaded when it changes
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// One of off, error, warn, info, debug, trace
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
    /// How long to go on serving after SIGTERM, while the Service's endpoints drain
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = duration)]
    drain: Duration,

    /// The serving certificate and its chain (PEM), reloaded when it changes
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The key of --tls-cert (PEM)
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The CAs to register as caBundle (PEM); without it, caBundle is left to cert-manager's injector
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_ca: Option<PathBuf>,
    /// Keep a CA in this Secret, and sign the serving certificate with it
    #[arg(long, value_name = "NAME", requires = "manage_cluster")]
    ca_secret: Option<String>,
    /// How long a CA in --ca-secret is valid; it is replaced after half of that
    #[arg(long, value_name = "DURATION", default_value = "365d", value_parser = lifetime)]
    ca_lifetime: Duration,
    /// How long a certificate signed by that CA is valid; it is replaced after half of that
    #[arg(long, value_name = "DURATION", default_value = "24h", value_parser = lifetime)]
    leaf_lifetime: Duration,
    /// Serve only callers with a client certificate from these CAs (PEM), reloaded when it changes
    #[arg(long, value_name = "FILE")]
    client_ca: Option<PathBuf>,
    /// Serve only client certificates with this common name (repeatable)
    #[arg(long, value_name = "CN", requires = "client_ca")]
    client_name: Vec<String>,

    /// Look up owners, register the webhooks and run Anchors, in the cluster of KUBECONFIG or the pod
    #[arg(long, requires = "certificate")]
    manage_cluster: bool,
    /// The Service through which the API server calls
    #[arg(long, value_name = "NAME", default_value = "ownerstamp")]
    service: String,
    #[command(flatten)]
    settings: Settings,
}

impl Serve {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let _flushed_on_return = logging::start(self.log_level)?;
        let workers = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_WORKERS));
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build()?;
        let result = runtime.block_on(server::run(self.into_config()));
        runtime.shutdown_background();
        result.map(|()| ExitCode::SUCCESS)
    }

    fn into_config(self) -> Config {
        let certificate = match (self.tls_cert.zip(self.tls_key), self.ca_secret) {
            (Some((cert, key)), _) => Source::Files(CertificateFiles { cert, key, ca: self.tls_ca }),
            (None, Some(name)) => Source::Secret(name),
            (None, None) => Source::SelfSigned,
        };
        Config {
            listen: self.listen,
            admin_listen: self.admin_listen,
            policy: self.policy,
            drain: self.drain,
            certificate,
            lifetimes: Lifetimes { ca: self.ca_lifetime, leaf: self.leaf_lifetime },
            client_check: self.client_ca.map(|ca| ClientCheck { ca, names: self.client_name }),
            manage_cluster: self.manage_cluster,
            service: self.service,
            settings: self.settings,
        }
    }
}

fn duration(text: &str) -> Result<Duration, Invalid> {
    text.parse().map(|Delay(seconds)| Duration::from_secs(seconds.into()))
}

fn lifetime(text: &str) -> Result<Duration, Invalid> {
    let lifetime = Some(duration(text)?).filter(|it| *it >= Duration::from_secs(10));
    lifetime.ok_or_else(|| Invalid::new("it is shorter than 10s"))
}
