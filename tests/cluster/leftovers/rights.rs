//! What a scan concludes when it may not read everything, and what it never reads.

use std::{collections::BTreeSet, fs};

use super::*;
use crate::partial_discovery::take_down;

#[track_caller]
fn scan_as(ns: &Session, user: &str) -> (Value, Vec<String>) {
    let report = ns.ownerstamp(&["scan", "-ojson", "--older-than=0s", "--as", user]).json();
    let found = Leftover::all_in(&report).into_iter().map(|it| format!("{} {}", it.check, it.name));
    let found = found.collect();
    (report, found)
}

fn not_scanned(report: &Value) -> BTreeSet<&str> {
    report["notScanned"].as_array().unwrap().iter().map(|gap| gap["what"].as_str().unwrap()).collect()
}

#[test]
fn no_finding_rests_on_a_forbidden_kind_and_no_secret_is_fetched() {
    let audit = tempfile::tempdir().unwrap();
    let rule = json!({"level": "RequestResponse", "verbs": ["get", "list"], "resources": [{"resources": ["secrets"]}]});
    let policy = json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [rule]});
    let policy = crate::common::write_file(&audit.path().join("policy.json"), &policy.to_string());
    let log = audit.path().join("log");
    let flags = format!("--audit-policy-file={policy} --audit-log-path={}", log.display());
    let sandbox = Sandbox::private().apiserver_flags(&flags).helm_flags(&["--set=drainSeconds=0"]).start();
    assert_eq!(
        Leftover::all_in(&sandbox.ownerstamp(&["scan", "-ojson", "--older-than=0s"]).json()),
        BTreeSet::new()
    );

    let ns = sandbox.namespace("tenant");
    let web = ns.create_unstamped(&deployment("web"));
    ns.upgrade_through(&web, &[0, 1, 2, 3]);
    let password = to_base64("correct horse battery");
    let password = password.as_str().unwrap();
    let manifests = [
        secret("stray").with(json!({"data": {"password": password}})),
        secret("of-widget"),
        widget("w").with(json!({"spec": {"secret": "of-widget"}})),
        config_map("generated-2456789bcd"),
        budget("dead", "nothing"),
        budget("web", "web"),
        autoscaler("web", &web),
        binding("admin", &cluster_role("admin"), json!([{"kind": "User", "name": "ann"}])),
    ];
    manifests.iter().for_each(|manifest| drop(ns.create(manifest)));

    // A namespace's admin may read neither the policy nor the Widgets.
    eventually_eq("the admin's findings", 3, || scan_as(&ns, "ann").1.len());
    let (report, found) = scan_as(&ns, "ann");
    assert_eq!([&found[0], &found[2]], ["dead-budget dead", "unused-config generated-2456789bcd"]);
    let old = finding(&report, "ReplicaSet", found[1].strip_prefix("old-history ").unwrap());
    assert_eq!(
        old["reason"],
        "deployment.apps/web has 3 old revisions, where the default policy would keep 2"
    );
    let gaps = not_scanned(&report);
    assert!(gaps.is_superset(&["widgets.example.com", "unused-config"].into()), "{gaps:?}");
    assert!(!report["notScanned"].to_string().contains("policy:"), "{gaps:?}");

    ns.grant("ann", &["list"], "*");
    let (report, found) = scan_as(&ns, "ann");
    assert_eq!((&found[3..], not_scanned(&report)), (&["unused-config stray".to_owned()][..], [].into()));

    // Without the workloads, nothing can be called unused or dead.
    for resource in ["configmaps", "secrets", "poddisruptionbudgets", "horizontalpodautoscalers", "pods"] {
        ns.grant("bob", &["list", "get"], resource);
    }
    let (report, found) = scan_as(&ns, "bob");
    assert!(found.is_empty() && not_scanned(&report).contains("deployments.apps"), "{report:#}");

    let reading = "rules: [{name: r, match: {kinds: [Secret]}, deleteWith: {kind: Service, nameFrom: $.data.password}}]";
    let reading = sandbox.write("reading.yaml", reading);
    let printed = sandbox.ownerstamp(&["scan", "--older-than=0s", "--policy", &reading]).success();
    assert!(printed.contains("secret/stray") && !printed.contains(password), "{printed}");
    let answers = || fs::read_to_string(&log).unwrap();
    assert!(answers().contains("stray") && !answers().contains(password));
    ns.read(&secret("stray"));
    eventually("the log to show a value that is fetched", || answers().contains(password));

    let finds_the_stray =
        || ns.ownerstamp(&["scan", "-oname", "--older-than=0s"]).success().contains("secret/stray");
    let server = ns.create(&service("missing"));
    take_down(&ns, "external.metrics.k8s.io");
    assert!(finds_the_stray());
    take_down(&ns, "down.example.com");
    assert!(!finds_the_stray());
    ns.delete(&server);
    assert!(finds_the_stray());

    // Its preferred version cannot be listed, since nothing answers for its conversion.
    let parts = crd("example.com/v1", "Part");
    ns.await_established(&ns.create(&parts));
    ns.create(&object("example.com/v1", "Part", "a"));
    let v1 = &parts["spec"]["versions"][0];
    let missing = json!({"service": {"namespace": ns.namespace, "name": "missing"}});
    ns.patch(&parts, &json!({"spec": {
        "versions": [v1, v1.clone().with(json!({"name": "v2", "storage": false}))],
        "conversion": {"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": missing}},
    }}));
    eventually("the list to fail", || {
        let report = ns.ownerstamp(&["scan", "-ojson", "--older-than=0s"]).json();
        let has_failed = not_scanned(&report).contains("parts.example.com");
        assert!(!has_failed || !report["findings"].to_string().contains("stray"), "{report:#}");
        has_failed
    });
}
