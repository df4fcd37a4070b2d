//! A set of CA certificates, as in `caBundle`.

use std::collections::BTreeSet;

use anyhow::{Context, ensure};
use pem::{EncodeConfig, LineEnding, Pem};
use rustls::pki_types::{CertificateDer, pem::PemObject};

use crate::files::without_bom;

/// Sorted, so that replicas with the same CAs write the same bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bundle(BTreeSet<Vec<u8>>);

impl Bundle {
    pub fn from_pem(pem: &[u8]) -> anyhow::Result<Self> {
        Ok(certificates(pem)?.iter().map(|der| der.to_vec()).collect())
    }

    pub fn to_pem(&self) -> Vec<u8> {
        let config = EncodeConfig::new().set_line_ending(LineEnding::LF);
        // `encode_many` would put blank lines between them, and so differ from what older replicas write.
        let encode = |der| pem::encode_config(&Pem::new("CERTIFICATE", der), config).into_bytes();
        self.iter().flat_map(encode).collect()
    }

    /// Each certificate's DER.
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().map(Vec::as_slice)
    }

    pub fn contains(&self, der: &[u8]) -> bool {
        self.0.contains(der)
    }
}

impl<Der: Into<Vec<u8>>> FromIterator<Der> for Bundle {
    fn from_iter<I: IntoIterator<Item = Der>>(certificates: I) -> Self {
        Self(certificates.into_iter().map(Into::into).collect())
    }
}

/// The certificates of a PEM file, in its order; at least one.
pub fn certificates(pem: &[u8]) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    // The parser's errors quote lines, which may be a key's.
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(without_bom(pem)).collect();
    let found = found.ok().context("broken PEM")?;
    ensure!(!found.is_empty(), "no PEM certificate found");
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bundle_reads_back_however_it_was_saved() {
        let bundle: Bundle = [vec![1; 100], vec![2; 48]].into_iter().collect();
        let saved = format!("\u{feff}{}", String::from_utf8(bundle.to_pem()).unwrap().replace('\n', "\r\n"));
        assert_eq!(Bundle::from_pem(saved.as_bytes()).unwrap(), bundle);
        assert!(Bundle::from_pem(b"").is_err());
    }

    #[test]
    fn a_bundle_is_written_in_lines_of_64_with_nothing_between_certificates() {
        let bundle: Bundle = [vec![0; 48], vec![0; 51]].into_iter().collect();
        let (begin, line, end) = ("-----BEGIN CERTIFICATE-----", "A".repeat(64), "-----END CERTIFICATE-----");
        let written = String::from_utf8(bundle.to_pem()).unwrap();
        assert_eq!(written, format!("{begin}\n{line}\n{end}\n{begin}\n{line}\nAAAA\n{end}\n"));
    }
}
