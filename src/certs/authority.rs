//! Makes CAs and signs serving certificates.

use std::time::Duration;

use anyhow::{Context, ensure};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyPair, KeyUsagePurpose, PublicKeyData,
};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use time::OffsetDateTime;

use super::{Bundle, Identity, Leaf, bundle::certificates, leaf::parse, unix_now};

/// Certificates begin this many seconds early, for API servers whose clocks lag.
const BACKDATING: i64 = 3600;

pub struct Authority {
    certificate: CertificateDer<'static>,
    issuer: Issuer<'static, KeyPair>,
    /// Both in Unix seconds.
    made: i64,
    expires: i64,
}

impl Authority {
    pub fn generate(lifetime: Duration) -> anyhow::Result<Self> {
        let name = format!("ownerstamp CA {:08x}", fastrand::u32(..));
        let mut params = params(&name, Vec::new(), expiry_after(lifetime))?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let key = KeyPair::generate()?;
        Self::new(params.self_signed(&key)?.into(), key)
    }

    pub fn from_pem(certificate: &[u8], key: &[u8]) -> anyhow::Result<Self> {
        let key = str::from_utf8(key).ok().and_then(|pem| KeyPair::from_pem(pem).ok());
        Self::new(certificates(certificate)?.swap_remove(0), key.context("no PKCS #8 key found")?)
    }

    fn new(certificate: CertificateDer<'static>, key: KeyPair) -> anyhow::Result<Self> {
        let parsed = parse(&certificate).context("not an X.509 certificate")?;
        ensure!(parsed.is_ca(), "the certificate is not a CA's");
        ensure!(
            parsed.public_key().raw == key.subject_public_key_info(),
            "the key is not this certificate's"
        );
        let made = parsed.validity().not_before.timestamp() + BACKDATING;
        let expires = parsed.validity().not_after.timestamp();
        Ok(Self { issuer: Issuer::from_ca_cert_der(&certificate, key)?, certificate, made, expires })
    }

    pub fn bundle(&self) -> Bundle {
        [self.certificate.to_vec()].into_iter().collect()
    }

    pub fn key_pem(&self) -> String {
        self.issuer.key().serialize_pem()
    }

    /// By the certificate's own dates, so that replicas with different flags agree.
    pub fn is_past_half_life(&self) -> bool {
        unix_now() >= self.made.midpoint(self.expires)
    }

    pub fn sign(&self, host: &str, lifetime: Duration) -> anyhow::Result<Identity> {
        let mut params = serving_params(vec![host.to_owned()], expiry_after(lifetime).min(self.expires))?;
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let leaf = leaf(params.signed_by(&key, &self.issuer)?, &key)?;
        Ok(Identity { leaf, authorities: Some(self.bundle()) })
    }
}

pub fn self_signed(names: Vec<String>, lifetime: Duration) -> anyhow::Result<Leaf> {
    let key = KeyPair::generate()?;
    leaf(serving_params(names, expiry_after(lifetime))?.self_signed(&key)?, &key)
}

fn leaf(certificate: rcgen::Certificate, key: &KeyPair) -> anyhow::Result<Leaf> {
    Leaf::new(vec![certificate.into()], PrivatePkcs8KeyDer::from(key.serialize_der()).into())
}

fn expiry_after(lifetime: Duration) -> i64 {
    unix_now().saturating_add_unsigned(lifetime.as_secs())
}

fn serving_params(names: Vec<String>, expires: i64) -> anyhow::Result<CertificateParams> {
    let mut params = params("ownerstamp", names, expires)?;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    Ok(params)
}

fn params(common_name: &str, names: Vec<String>, expires: i64) -> anyhow::Result<CertificateParams> {
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.not_before = OffsetDateTime::from_unix_timestamp(unix_now() - BACKDATING)?;
    params.not_after = OffsetDateTime::from_unix_timestamp(expires)?;
    Ok(params)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_mins(1);

    #[test]
    fn a_stored_ca_signs_leaves_that_never_outlive_it() {
        let made = Authority::generate(10 * MINUTE).unwrap();
        let stored = Authority::from_pem(&made.bundle().to_pem(), made.key_pem().as_bytes()).unwrap();
        let leaf = stored.sign("a.b.svc", 60 * MINUTE).unwrap().leaf;
        assert_eq!(leaf.expires, made.expires);
        assert!(leaf.vouched_until(&made.bundle()).is_some());
        assert!(!stored.is_past_half_life());
    }

    #[test]
    fn a_ca_with_another_key_is_refused() {
        let (one, other) = (Authority::generate(MINUTE).unwrap(), Authority::generate(MINUTE).unwrap());
        assert!(Authority::from_pem(&one.bundle().to_pem(), other.key_pem().as_bytes()).is_err());
    }
}
