//! A certificate from files: cert-manager's Secret, or the admin's own.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use rustls::pki_types::{PrivateKeyDer, pem::PemObject};
use tokio::sync::watch;
use tracing::error;

use super::{Bundle, Identity, Leaf, bundle::certificates, unix_now};
use crate::{
    files::{Files, without_bom},
    tasks,
};

pub struct CertificateFiles {
    pub cert: PathBuf,
    pub key: PathBuf,
    pub ca: Option<PathBuf>,
}

impl CertificateFiles {
    /// Bad files stop the start, and later leave the last good ones in use.
    pub async fn follow(self, host: Option<String>) -> anyhow::Result<watch::Receiver<Option<Identity>>> {
        let paths = [&self.cert, &self.key].into_iter().chain(&self.ca).cloned().collect();
        let mut files = Files::open(paths).await;
        let (offer, offers) = watch::channel(Some(self.load(&files, host.as_deref())?));
        tasks::spawn("certificate reload", async move {
            loop {
                files.changed().await;
                match self.load(&files, host.as_deref()) {
                    Ok(identity) => drop(offer.send_replace(Some(identity))),
                    Err(cause) => {
                        error!(cause = format!("{cause:#}"), "bad certificate; the last good one stays")
                    }
                }
            }
        });
        Ok(offers)
    }

    fn load(&self, files: &Files, host: Option<&str>) -> anyhow::Result<Identity> {
        let contents = files.contents()?;
        let (cert_name, key_name) = (self.cert.display(), self.key.display());
        let chain = certificates(&contents[0]).with_context(|| cert_name.to_string())?;
        let key = PrivateKeyDer::from_pem_slice(without_bom(&contents[1])).ok();
        let key = key.with_context(|| format!("{key_name}: no unencrypted PEM key found"))?;
        let leaf = Leaf::new(chain, key).with_context(|| format!("{cert_name} with {key_name}"))?;
        ensure!(leaf.expires > unix_now(), "{cert_name}: the certificate has expired");
        if let Some(host) = host {
            ensure!(leaf.is_for(host), "{cert_name}: the certificate lacks the DNS name {host}");
        }
        let Some((ca, pem)) = self.ca.as_ref().zip(contents.get(2)) else {
            return Ok(Identity { leaf, authorities: None });
        };
        let bundle = Bundle::from_pem(pem).with_context(|| ca.display().to_string())?;
        let vouches = leaf.vouched_until(&bundle) > Some(unix_now());
        ensure!(vouches, "{}: no unexpired CA in it signed {cert_name}", ca.display());
        Ok(Identity { leaf, authorities: Some(bundle) })
    }
}
