//! A serving certificate with its key, and whether a bundle vouches for it.

use std::sync::Arc;

use anyhow::{Context, ensure};
use rustls::{
    client::verify_server_name,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName},
    server::ParsedCertificate,
    sign::CertifiedKey,
};
use x509_parser::{certificate::X509Certificate, error::X509Error, x509::X509Version};

use super::Bundle;
use super::tls::crypto;

#[derive(Clone)]
pub struct Leaf {
    pub key: Arc<CertifiedKey>,
    /// Both in Unix seconds.
    pub begins: i64,
    pub expires: i64,
}

impl PartialEq for Leaf {
    fn eq(&self, other: &Self) -> bool {
        self.key.cert == other.key.cert
    }
}

impl Leaf {
    pub fn new(chain: Vec<CertificateDer<'static>>, key: PrivateKeyDer<'static>) -> anyhow::Result<Self> {
        let parsed = chain.first().and_then(|der| parse(der)).context("not an X.509 certificate")?;
        let usage = parsed.extended_key_usage().ok().flatten();
        ensure!(
            usage.is_none_or(|usage| usage.value.server_auth || usage.value.any),
            "the certificate's extended key usage lacks serverAuth"
        );
        let validity = parsed.validity();
        let (begins, expires) = (validity.not_before.timestamp(), validity.not_after.timestamp());
        let key = CertifiedKey::from_der(chain, key, &crypto())
            .context("the key is not this certificate's, or of an unsupported type")?;
        Ok(Self { key: Arc::new(key), begins, expires })
    }

    pub fn is_for(&self, host: &str) -> bool {
        let certificate = self.key.end_entity_cert().and_then(ParsedCertificate::try_from);
        certificate.is_ok_and(|it| {
            ServerName::try_from(host).is_ok_and(|host| verify_server_name(&it, &host).is_ok())
        })
    }

    /// The Unix second until which `bundle` vouches for this certificate, if it does at all.
    ///
    /// This predicts the API server's verdict and guards nothing, so it follows only the signatures and
    /// the right to sign: a full verifier would refuse what Go accepts, such as a certificate that is its own CA.
    pub fn vouched_until(&self, bundle: &Bundle) -> Option<i64> {
        let mut until = self.expires;
        let mut chain: Vec<_> = self.key.cert.iter().filter_map(|der| Some((der, parse(der)?))).collect();
        let mut next = (!chain.is_empty()).then_some(0);
        while let Some((der, link)) = next.map(|place| chain.remove(place)) {
            until = until.min(link.validity().not_after.timestamp());
            let authorities = bundle.iter().filter_map(parse).filter(|authority| signed(&link, authority));
            let longest = authorities.map(|authority| authority.validity().not_after.timestamp()).max();
            if let Some(expires) = longest.or(bundle.contains(der).then_some(until)) {
                return Some(until.min(expires));
            }
            // Go takes the intermediates in any order.
            next = chain.iter().position(|(_, issuer)| signed(&link, issuer));
        }
        None
    }
}

fn signed(certificate: &X509Certificate, by: &X509Certificate) -> bool {
    certificate.issuer().as_raw() == by.subject().as_raw()
        && may_sign(by)
        && matches!(
            certificate.verify_signature(Some(by.public_key())),
            Ok(()) | Err(X509Error::SignatureUnsupportedAlgorithm)
        )
}

/// As Go has it: a certificate before version 3 has no way to say that it is a CA.
fn may_sign(issuer: &X509Certificate) -> bool {
    (issuer.is_ca() || issuer.version() != X509Version::V3)
        && issuer.key_usage().ok().flatten().is_none_or(|usage| usage.value.key_cert_sign())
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

    use rcgen::{
        BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
        KeyUsagePurpose,
    };
    use rustls::pki_types::PrivatePkcs8KeyDer;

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

    type Signer = CertifiedIssuer<'static, KeyPair>;

    fn ca(name: &str, parent: Option<&Signer>, edit: fn(&mut CertificateParams)) -> Signer {
        let (mut params, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        edit(&mut params);
        match parent {
            Some(parent) => Signer::signed_by(params, key, parent).unwrap(),
            None => Signer::self_signed(params, key).unwrap(),
        }
    }

    fn issue(by: &Signer, chain: &[&Signer], usages: &[ExtendedKeyUsagePurpose]) -> anyhow::Result<Leaf> {
        let (mut params, key) = (CertificateParams::default(), KeyPair::generate()?);
        params.extended_key_usages = usages.into();
        let chain =
            [params.signed_by(&key, by)?.into()].into_iter().chain(chain.iter().map(|it| it.der().clone()));
        Leaf::new(chain.collect(), PrivatePkcs8KeyDer::from(key.serialize_der()).into())
    }

    fn vouches(root: &Signer, by: &Signer, chain: &[&Signer]) -> bool {
        issue(by, chain, &[]).unwrap().vouched_until(&Bundle::from_iter([root.der().to_vec()])).is_some()
    }

    #[test]
    fn intermediates_count_in_any_order_but_none_may_be_missing() {
        let root = ca("root", None, |_| {});
        let upper = ca("upper", Some(&root), |_| {});
        let lower = ca("lower", Some(&upper), |_| {});
        assert!(vouches(&root, &lower, &[&lower, &upper]) && vouches(&root, &lower, &[&upper, &lower]));
        assert!(!vouches(&root, &lower, &[&lower]));
    }

    #[test]
    fn an_issuer_that_may_not_sign_certificates_vouches_for_none() {
        let plain = ca("plain", None, |params| params.is_ca = IsCa::ExplicitNoCa);
        let restricted = ca("restricted", None, |params| params.key_usages = vec![KeyUsagePurpose::CrlSign]);
        assert!(!vouches(&plain, &plain, &[]) && !vouches(&restricted, &restricted, &[]));
    }

    #[test]
    fn a_certificate_that_is_only_for_clients_is_refused() {
        use ExtendedKeyUsagePurpose::{Any, ClientAuth, ServerAuth};
        let root = ca("root", None, |_| {});
        let usages = [&[][..], &[Any], &[ClientAuth, ServerAuth], &[ClientAuth]];
        assert_eq!(usages.map(|usages| issue(&root, &[], usages).is_ok()), [true, true, true, false]);
    }
}
