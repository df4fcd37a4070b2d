//! `certs/issue`. That a real API server accepts its Secret is shown in `tests/cluster`.

use std::fs;

use k8s_openapi::api::core::v1::Secret;
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, KeyPair};
use tempfile::TempDir;

use super::*;

/// A folder with the CAs `old` and `new`, and the certificate `leaf`.
fn authorities() -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    for name in ["old", "new", "leaf"] {
        let key = KeyPair::generate().unwrap();
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca =
            if name == "leaf" { IsCa::ExplicitNoCa } else { IsCa::Ca(BasicConstraints::Unconstrained) };
        fs::write(dir.path().join(format!("{name}.crt")), params.self_signed(&key).unwrap().pem()).unwrap();
        fs::write(dir.path().join(format!("{name}.key")), key.serialize_pem()).unwrap();
    }
    dir
}

fn issue(dir: &TempDir, args: &[&str]) -> Command {
    let mut command = Command::new(repository("certs/issue"));
    command.args(args).current_dir(dir).env_remove("NAMESPACE");
    command
}

fn entry(secret: &str, key: &str) -> String {
    let secret: Secret = serde_saphyr::from_str(secret).unwrap();
    String::from_utf8(secret.data.unwrap().remove(key).unwrap().0).unwrap()
}

#[test]
fn the_certificate_is_for_the_service_and_no_file_is_left() {
    let dir = authorities();
    let secret = stdout(issue(&dir, &["old.crt", "old.key"]).env("NAMESPACE", "webhooks"));
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 6);

    fs::write(dir.path().join("tls.crt"), entry(&secret, "tls.crt")).unwrap();
    let verify = ["verify", "-CAfile", "old.crt", "-verify_hostname", "ownerstamp.webhooks.svc", "tls.crt"];
    stdout(Command::new("openssl").args(verify).current_dir(&dir));
}

#[test]
fn the_bundle_never_holds_a_key_that_shares_the_cas_file() {
    let dir = authorities();
    let read = |file| fs::read_to_string(dir.path().join(file)).unwrap();
    fs::write(dir.path().join("both.pem"), (read("old.key") + &read("old.crt")).replace('\n', "\r\n"))
        .unwrap();

    let secret = stdout(&mut issue(&dir, &["both.pem", "both.pem"]));

    assert_eq!(entry(&secret, "ca.crt"), read("old.crt"));
}

#[test]
fn bad_input_is_named_and_prints_no_secret() {
    let dir = authorities();
    assert_refuses(&mut issue(&dir, &[]), "Usage");
    assert_refuses(&mut issue(&dir, &["old.crt", "new.key"]), "is it the key of old.crt");
    assert_refuses(&mut issue(&dir, &["gone.crt", "old.key"]), "gone.crt is not");
    assert_refuses(&mut issue(&dir, &["leaf.crt", "leaf.key"]), "is it a CA's certificate");
    assert_refuses(issue(&dir, &["old.crt", "old.key"]).env("NAMESPACE", "a,DNS:b"), "NAMESPACE");
}
