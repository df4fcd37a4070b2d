//! Mounted certificates, and the check of the caller's.

use crate::support::*;

fn is_served(caller: &Caller) -> bool {
    caller.post("/mutate", &deployment_review("")).is_ok_and(|answer| answer.stamps())
}

#[test]
fn a_swapped_certificate_is_served_and_open_connections_go_on() {
    let server = Server::start(&[], &[]);
    let mut open = server.caller().connect().unwrap();
    let root = Ca::new("root");
    let intermediate = root.intermediate("intermediate");
    let new = intermediate.issue(HOST);
    let saved_on_windows = format!("\u{feff}{}{}", new.certificate, intermediate.pem()).replace('\n', "\r\n");
    server.volume.swap(&[("tls.crt", &saved_on_windows), ("tls.key", &new.key)]);

    eventually("the new certificate", || {
        is_served(&Caller::new(&server.address("listen"), &root.pem(), None))
    });
    assert!(open.post("/mutate", &deployment_review("")).unwrap().stamps());
    assert!(server.metric("ownerstamp_certificate_expiry_timestamp_seconds{certificate=\"leaf\"}") > 0.0);
}

#[test]
fn a_certificate_without_its_key_is_not_taken() {
    let server = Server::start(&[], &[]);
    server.volume.swap(&[("tls.crt", &Ca::new("second").issue(HOST).certificate)]);
    eventually("the complaint", || server.log().contains("the key is not this certificate's"));
    assert!(is_served(&server.caller()));
}

#[test]
fn bad_files_stop_the_start_with_their_name_and_no_key() {
    let stranger = Ca::new("stranger");
    let key = stranger.issue(HOST).key;
    for (file, text, flags, cause) in [
        ("tls.crt", &*key, &[][..], "tls.crt: no PEM certificate"),
        ("tls.key", &key[..100], &[], "tls.key: no unencrypted PEM key"),
        ("tls.key", &key, &[], "the key is not this certificate's"),
        ("ca.crt", &stranger.pem(), &["--tls-ca=ca.crt"], "ca.crt: no unexpired CA in it signed tls.crt"),
        ("clients.crt", "", &["--client-ca=clients.crt"], "clients.crt: no PEM certificate"),
    ] {
        let said = Server::spawn(&[(file, text)], &[&TLS_FLAGS, flags].concat()).await_refusal();
        assert!(said.contains(cause) && !said.contains(&key[40..80]), "{said}");
    }
}

#[test]
fn only_the_named_client_of_the_client_ca_is_served() {
    let (clients, strangers) = (Ca::new("clients"), Ca::new("strangers"));
    let flags = ["--client-ca=clients.crt", "--client-name=apiserver"];
    let server = Server::start(&[("clients.crt", &clients.pem())], &flags);
    let calling_as =
        |ca: &Ca, name| Caller::new(&server.address("listen"), &server.ca.pem(), Some(&ca.issue(name)));

    assert!(is_served(&calling_as(&clients, "apiserver")));
    assert!(!is_served(&calling_as(&clients, "kubelet")));
    assert!(!is_served(&calling_as(&strangers, "apiserver")));
    assert!(!is_served(&server.caller()));
    eventually_eq("the refusals", [1.0, 2.0], || {
        [server.refused("client-name"), server.refused("tls-handshake")]
    });

    server.volume.swap(&[("clients.crt", &strangers.pem())]);
    eventually("the new client CA", || is_served(&calling_as(&strangers, "apiserver")));
    assert!(!is_served(&calling_as(&clients, "apiserver")));
}
