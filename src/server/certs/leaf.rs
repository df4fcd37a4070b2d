//! A serving certificate with its key, and whether a bundle vouches for it.

use std::sync::Arc;

use anyhow::Context;
use rustls::{
    client::verify_server_name,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName},
    server::ParsedCertificate,
    sign::CertifiedKey,
};
use x509_parser::{certificate::X509Certificate, error::X509Error};

use super::Bundle;
use crate::server::tls::crypto;

#[derive(Clone)]
pub struct Leaf {
    pub key: Arc<CertifiedKey>,
    /// Unix seconds.
    pub expires: i64,
}

impl PartialEq for Leaf {
    fn eq(&self, other: &Self) -> bool {
        self.key.cert == other.key.cert
    }
}

impl Leaf {
    pub fn new(chain: Vec<CertificateDer<'static>>, key: PrivateKeyDer<'static>) -> anyhow::Result<Self> {
        let expires = chain.first().and_then(|der| expiry(der)).context("not an X.509 certificate")?;
        let key = CertifiedKey::from_der(chain, key, &crypto())
            .context("the key is not this certificate's, or of an unsupported type")?;
        Ok(Self { key: Arc::new(key), expires })
    }

    pub fn is_for(&self, host: &str) -> bool {
        let certificate = self.key.end_entity_cert().and_then(ParsedCertificate::try_from);
        certificate.is_ok_and(|it| {
            ServerName::try_from(host).is_ok_and(|host| verify_server_name(&it, &host).is_ok())
        })
    }

    /// The Unix second until which `bundle` vouches for this certificate, if it does at all.
    ///
    /// This predicts the API server's verdict and guards nothing, so it only follows the signatures: a full
    /// verifier would refuse what Go accepts, such as a self-signed certificate that is its own CA.
    pub fn vouched_until(&self, bundle: &Bundle) -> Option<i64> {
        let mut until = self.expires;
        let mut chain = self.key.cert.iter().filter_map(|der| Some((der, parse(der)?))).peekable();
        while let Some((der, link)) = chain.next() {
            until = until.min(link.validity().not_after.timestamp());
            let authorities = bundle.iter().filter_map(parse).filter(|authority| signed(&link, authority));
            let longest = authorities.map(|authority| authority.validity().not_after.timestamp()).max();
            if let Some(expires) = longest.or(bundle.contains(der).then_some(until)) {
                return Some(until.min(expires));
            }
            chain.peek().filter(|(_, next)| signed(&link, next))?;
        }
        None
    }
}

fn signed(certificate: &X509Certificate, by: &X509Certificate) -> bool {
    certificate.issuer().as_raw() == by.subject().as_raw()
        && matches!(
            certificate.verify_signature(Some(by.public_key())),
            Ok(()) | Err(X509Error::SignatureUnsupportedAlgorithm)
        )
}

pub fn parse(der: &[u8]) -> Option<X509Certificate<'_>> {
    x509_parser::parse_x509_certificate(der).ok().map(|(_, certificate)| certificate)
}

/// Unix seconds.
pub fn expiry(der: &[u8]) -> Option<i64> {
    parse(der).map(|certificate| certificate.validity().not_after.timestamp())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::{
        super::{Authority, authority::self_signed},
        *,
    };

    const HOUR: Duration = Duration::from_hours(1);

    #[test]
    fn only_the_signing_ca_vouches_for_a_leaf() {
        let (ours, other) = (Authority::generate(HOUR).unwrap(), Authority::generate(HOUR).unwrap());
        let leaf = ours.sign("a.b.svc", HOUR / 2).unwrap().leaf;
        assert_eq!(leaf.vouched_until(&ours.bundle()), Some(leaf.expires));
        assert_eq!(leaf.vouched_until(&other.bundle()), None);
        assert_eq!(leaf.vouched_until(&Bundle::default()), None);
        assert!(leaf.is_for("a.b.svc") && !leaf.is_for("b.b.svc"));
    }

    #[test]
    fn a_self_signed_certificate_vouches_for_itself() {
        let leaf = self_signed(vec!["a.b.svc".into()], HOUR).unwrap();
        assert!(leaf.vouched_until(&leaf.key.cert.iter().map(|der| der.to_vec()).collect()).is_some());
    }
}
