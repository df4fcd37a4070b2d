//! Renewal and rollover with two replicas, and readiness when the API server would not trust us.

use std::collections::HashSet;

use crate::common::{https::HOST, pki::Ca};
use crate::support::*;

const LEAF_EXPIRY: &str = "ownerstamp_certificate_expiry_timestamp_seconds{certificate=\"leaf\"}";

/// Waits until both replicas serve under `ca`. Neither may do so before every entry trusts it.
fn await_use_of(replicas: &Replicas, ca: &str) {
    eventually("both replicas to use the CA", || {
        let using = REPLICAS.map(|name| replicas.caller(name, ca).connect().is_ok());
        let trusted = replicas.sandbox.ca_bundles().iter().all(|bundle| bundle.contains(ca));
        assert!(trusted || using == [false; 2], "a CA was used before it was trusted");
        using == [true; 2]
    });
}

/// The API server keeps its connections, so only losing one replica makes it meet the other's new certificate.
fn force_handshakes(replicas: &Replicas, traffic: &Traffic) {
    replicas.stop("a");
    traffic.await_writes(5);
    replicas.start("a");
}

fn await_ca_after(sandbox: &Sandbox, old: &str) -> String {
    eventually_some("a new CA", || Some(sandbox.stored_ca()).filter(|ca| !ca.is_empty() && ca != old))
}

#[test]
fn replicas_that_start_at_once_share_one_ca_and_a_wiped_secret_harms_no_write() {
    let sandbox = Sandbox::private().helm_flags(&["--set=certificates.selfManaged.leafLifetime=20s"]).start();
    let replicas = sandbox.replicas_after(|| {
        sandbox.wipe_ca();
        sandbox.wipe_webhooks();
    });
    let first = sandbox.stored_ca();
    await_use_of(&replicas, &first);
    assert_eq!(HashSet::from_iter(sandbox.ca_bundles()), HashSet::from([first.clone()]));

    let renew = |traffic: &Traffic| {
        let at_first = REPLICAS.map(|name| replicas.metric(name, LEAF_EXPIRY));
        eventually("the first leaves to be replaced and expire", || {
            let expired = jiff::Timestamp::now().as_second() as f64 > at_first[0].max(at_first[1]) + 1.0;
            REPLICAS.iter().for_each(|name| drop(replicas.caller(name, &first).connect().unwrap()));
            expired
        });
        force_handshakes(&replicas, traffic);
    };
    sandbox.under_traffic("leaf renewal", renew).assert_unharmed();
    assert_eq!(sandbox.stored_ca(), first);

    let wipe = |traffic: &Traffic| {
        sandbox.wipe_ca();
        await_use_of(&replicas, &await_ca_after(&sandbox, &first));
        force_handshakes(&replicas, traffic);
    };
    sandbox.under_traffic("wiped CA Secret", wipe).assert_unharmed();
}

#[test]
fn an_ageing_ca_is_replaced_and_then_dropped_without_harming_a_write() {
    let sandbox = Sandbox::private().helm_flags(&["--set=certificates.selfManaged.caLifetime=80s"]).start();
    let replicas = sandbox.replicas();
    let roll_over = |_: &Traffic| {
        let old = sandbox.stored_ca();
        await_use_of(&replicas, &await_ca_after(&sandbox, &old));
        eventually("the old CA to be dropped", || sandbox.ca_bundles().iter().all(|it| !it.contains(&old)));
    };
    sandbox.under_traffic("CA rollover", roll_over).assert_unharmed();
}

#[test]
fn a_mounted_secret_can_change_its_ca_in_one_step() {
    let sandbox = Sandbox::private().bare();
    let own = sandbox.admin().within("ownerstamp");
    own.create(&own.namespace_object());
    let mount = |ca: &Ca| {
        let leaf = ca.issue(HOST);
        let data = json!({"tls.crt": to_base64(&leaf.certificate), "tls.key": to_base64(&leaf.key), "ca.crt": to_base64(&ca.pem())});
        own.apply(&secret("ownerstamp-tls").with(json!({"data": data})));
    };
    mount(&Ca::new("old"));
    sandbox.install(&["--set=certificates.mode=existingSecret"]);
    let replicas = sandbox.replicas();

    let swap = |traffic: &Traffic| {
        let new = Ca::new("new");
        mount(&new);
        await_use_of(&replicas, &new.pem());
        force_handshakes(&replicas, traffic);
    };
    sandbox.under_traffic("mounted CA swap", swap).assert_unharmed();
}

#[test]
fn an_api_server_whose_certificate_is_refused_is_logged_as_that() {
    let sandbox = Sandbox::shared();
    let stranger = sandbox.write("stranger.crt", &Ca::new("stranger").pem());
    let mut config = yaml(&std::fs::read_to_string(sandbox.kubeconfig()).unwrap());
    config["clusters"][0]["cluster"]["certificate-authority"] = stranger.into();
    let log = sandbox.write("distrustful.log", "");
    let mut command = sandbox.command(env!("CARGO_BIN_EXE_ownerstamp"));
    command.args([
        "serve",
        "--manage-cluster",
        "--ca-secret=none",
        "--listen=127.0.0.1:0",
        "--admin-listen=127.0.0.1:0",
    ]);
    command.env("KUBECONFIG", sandbox.write("distrustful.kubeconfig", &config.to_string()));
    let mut server = command.stderr(std::fs::File::create(&log).unwrap()).spawn().unwrap();

    let first_warning = std::panic::catch_unwind(|| {
        eventually_some("a warning", || {
            let log = std::fs::read_to_string(&log).unwrap();
            log.split_inclusive('\n')
                .find(|line| line.contains("WARN") && line.ends_with('\n'))
                .map(String::from)
        })
    });
    server.kill().and_then(|()| server.wait()).unwrap();

    let said = first_warning.unwrap();
    assert!(said.contains("TLS with the API server failed: invalid peer certificate"), "{said}");
}

#[test]
fn a_pod_is_not_ready_while_rules_are_in_force_with_a_bundle_that_does_not_trust_it() {
    let sandbox = Sandbox::private().start();
    let readiness = || sandbox.admin_page("ownerstamp", "/readyz").unwrap();
    let restore = sandbox.revoke("update", "mutatingwebhookconfigurations");
    let stranger = to_base64(&Ca::new("stranger").pem());
    eventually("the server to be unable to repair", || {
        sandbox.edit_webhooks(|entry| entry["clientConfig"]["caBundle"] = stranger.clone());
        sandbox.log().contains("cannot write the webhook configuration")
    });
    eventually("unreadiness", || readiness().contains("caBundle does not trust"));
    assert_eq!(sandbox.metric("ownerstamp_registered", &[]), 0.0);

    restore();
    eventually_eq("readiness", "ok\n", readiness);
    eventually("the repair", || sandbox.ca_bundles().iter().all(|bundle| *bundle == sandbox.stored_ca()));
}
