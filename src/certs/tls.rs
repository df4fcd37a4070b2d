//! The TLS handshake: the certificate that is served, and the check of the caller's.

use std::{io, path::PathBuf, sync::Arc, time::Duration};

use anyhow::Context;
use arc_swap::{ArcSwap, ArcSwapOption};
use rustls::{
    RootCertStore, ServerConfig,
    crypto::CryptoProvider,
    server::{ClientHello, NoServerSessionStorage, ResolvesServerCert, WebPkiClientVerifier},
    sign::CertifiedKey,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    time::timeout,
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tracing::{error, info};

use super::Bundle;
use crate::{files::Files, tasks};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct ClientCheck {
    pub ca: PathBuf,
    /// The common names to serve; any, if empty.
    pub names: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("no TLS handshake within 10 s")]
    Stalled,
    #[error("TLS handshake failed: {0}")]
    Handshake(#[from] io::Error),
    #[error("the client certificate's common name is not a --client-name")]
    ClientName,
}

impl Refusal {
    pub fn cause(&self) -> &'static str {
        match self {
            Self::Stalled | Self::Handshake(_) => "tls-handshake",
            Self::ClientName => "client-name",
        }
    }
}

pub struct Tls {
    served: Arc<Served>,
    config: ArcSwap<ServerConfig>,
    client_names: Vec<String>,
}

impl Tls {
    pub async fn start(client_check: Option<ClientCheck>) -> anyhow::Result<Arc<Self>> {
        let served = Arc::new(Served::default());
        let Some(ClientCheck { ca, names }) = client_check else {
            let config = ArcSwap::from_pointee(config(&served, None)?);
            return Ok(Arc::new(Self { served, config, client_names: Vec::new() }));
        };
        let mut file = Files::open(vec![ca.clone()]).await;
        let load = move |served: &Arc<Served>, file: &Files| {
            let pem = &file.contents()?[0];
            config(served, Some(pem)).with_context(|| ca.display().to_string())
        };
        let config = ArcSwap::from_pointee(load(&served, &file)?);
        let tls = Arc::new(Self { served, config, client_names: names });
        let reloading = tls.clone();
        tasks::spawn("client CA reload", async move {
            loop {
                file.changed().await;
                match load(&reloading.served, &file) {
                    Ok(config) => {
                        reloading.config.store(Arc::new(config));
                        info!("client CA reloaded");
                    }
                    Err(cause) => {
                        error!(cause = format!("{cause:#}"), "bad client CA; the last good one stays")
                    }
                }
            }
        });
        Ok(tls)
    }

    /// Open connections keep the certificate that they began with.
    pub fn serve(&self, certificate: Arc<CertifiedKey>) {
        self.served.0.store(Some(certificate));
    }

    pub async fn accept<S: AsyncRead + AsyncWrite + Unpin>(
        &self,
        stream: S,
    ) -> Result<TlsStream<S>, Refusal> {
        let handshake = TlsAcceptor::from(self.config.load_full()).accept(stream);
        let secured = timeout(HANDSHAKE_TIMEOUT, handshake).await.map_err(|_| Refusal::Stalled)??;
        let client = secured.get_ref().1.peer_certificates().and_then(<[_]>::first);
        if self.client_names.is_empty() || client.is_some_and(|der| self.is_named(der)) {
            Ok(secured)
        } else {
            Err(Refusal::ClientName)
        }
    }

    fn is_named(&self, der: &[u8]) -> bool {
        x509_parser::parse_x509_certificate(der).is_ok_and(|(_, certificate)| {
            let mut names = certificate.subject().iter_common_name().filter_map(|name| name.as_str().ok());
            names.any(|name| self.client_names.iter().any(|allowed| allowed == name))
        })
    }
}

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is the crate's one crypto library")]
pub fn crypto() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn config(served: &Arc<Served>, client_ca: Option<&[u8]>) -> anyhow::Result<ServerConfig> {
    let verifier = match client_ca {
        None => WebPkiClientVerifier::no_client_auth(),
        Some(pem) => {
            let mut roots = RootCertStore::empty();
            Bundle::from_pem(pem)?.iter().try_for_each(|der| roots.add(der.to_vec().into()))?;
            WebPkiClientVerifier::builder_with_provider(roots.into(), crypto()).build()?
        }
    };
    let mut config = ServerConfig::builder_with_provider(crypto())
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(verifier)
        .with_cert_resolver(served.clone());
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    // The API server never resumes a session, so remembering them would only cost memory.
    config.session_storage = Arc::new(NoServerSessionStorage {});
    config.send_tls13_tickets = 0;
    Ok(config)
}

#[derive(Debug, Default)]
struct Served(ArcSwapOption<CertifiedKey>);

impl ResolvesServerCert for Served {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.load_full()
    }
}
