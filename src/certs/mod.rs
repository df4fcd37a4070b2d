//! Serving certificates. A source offers them, and the keeper serves each once the API server trusts it.

mod authority;
mod bundle;
mod keeper;
mod leaf;
mod mounted;
mod secret;
pub mod tls;

use std::time::Duration;

use anyhow::Context;
use tokio::sync::watch;

pub use self::{
    authority::Authority,
    bundle::Bundle,
    keeper::{Keeper, Trust},
    leaf::Leaf,
    mounted::CertificateFiles,
};

/// How often expiry is looked at. A long timer would miss a suspended machine or a corrected clock.
const CLOCK_PERIOD: Duration = Duration::from_secs(1);
const SELF_SIGNED_LIFETIME: Duration = Duration::from_hours(87_600);

/// A certificate, and the CAs to register for it.
#[derive(Clone, PartialEq)]
pub struct Identity {
    pub leaf: Leaf,
    /// `None` where `caBundle` is cert-manager's to fill.
    pub authorities: Option<Bundle>,
}

pub enum Source {
    SelfSigned,
    Files(CertificateFiles),
    /// The name of the Secret that holds the self-managed CA.
    Secret(String),
}

impl Source {
    /// Follows the source. `host` is the name by which the API server calls.
    pub async fn start(
        self,
        client: Option<kube::Client>,
        namespace: &str,
        host: String,
        lifetimes: Lifetimes,
    ) -> anyhow::Result<watch::Receiver<Option<Identity>>> {
        match self {
            Self::SelfSigned => {
                let names = vec![host, "localhost".into(), "127.0.0.1".into(), "::1".into()];
                let leaf = authority::self_signed(names, SELF_SIGNED_LIFETIME)?;
                Ok(watch::channel(Some(Identity { leaf, authorities: None })).1)
            }
            Self::Files(files) => files.follow(client.is_some().then_some(host)).await,
            Self::Secret(name) => {
                let client = client.context("--ca-secret needs --manage-cluster")?;
                Ok(secret::follow_authority(kube::Api::namespaced(client, namespace), name, host, lifetimes))
            }
        }
    }
}

#[derive(Clone, Copy)]
pub struct Lifetimes {
    pub ca: Duration,
    pub leaf: Duration,
}

impl Lifetimes {
    /// How long a new `caBundle` is given to reach every API server.
    pub fn settle(self) -> Duration {
        Duration::from_secs(10).min(self.ca / 12)
    }

    /// How long a CA stays registered after this replica stopped using it, for the sake of the other replicas.
    pub fn overlap(self) -> Duration {
        Duration::from_mins(10).min(self.ca / 4)
    }
}

fn unix_now() -> i64 {
    jiff::Timestamp::now().as_second()
}
