//! What the last check tells of what went and what was kept.

use super::*;

#[test]
fn what_goes_is_named_in_an_event_the_log_the_audit_log_a_metric_and_tree() {
    let audit = tempfile::tempdir().unwrap();
    let [policy, log] = ["policy.yaml", "audit.log"].map(|name| audit.path().join(name));
    let rules = "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata, verbs: [delete]}]";
    std::fs::write(&policy, rules).unwrap();
    let flags = format!("--audit-policy-file={} --audit-log-path={}", policy.display(), log.display());
    let sandbox = setup().apiserver_flags(&flags).policy("{presets: [routes], deleteDelay: 1s}").start();
    sandbox.await_collector();
    let ns = sandbox.namespace("told");
    let owner = ns.create(&service("app"));
    let route = ns.create(&virtual_service("route", &["app"]));
    let role = ns.create(&cluster_role("app:reader").delete_with(&format!("{}/svc/app", ns.namespace)));
    let kept = ns.create(&service("kept").delete_with("svc/app"));
    let marker = json!({"metadata": {"annotations": {KEEP: "keep"}}}).to_string();
    ns.request("PATCH", &format!("{}/status", ns.path(&kept)), "application/merge-patch+json", &marker)
        .accepted();
    let found = ns.ownerstamp(&["scan", "--only=unwanted-reference", "-o=name"]).success();
    assert_eq!(found.trim(), "service/kept");

    ns.delete(&owner);
    ns.assert_goes(&route);
    let words = format!(
        "VirtualService {0}/route goes because Service {0}/app is gone, by rule preset:routes",
        ns.namespace
    );
    assert!(ns.await_event(&route, "Collected").starts_with(&words));
    assert!(ns.ownerstamp(&["tree", "virtualservice/route"]).success().contains(&words));
    eventually("the log line", || sandbox.log().contains(&words));
    eventually("the audit annotation", || {
        std::fs::read_to_string(&log)
            .unwrap()
            .contains(&format!(r#""last-check.ownerstamp.io/collected":"{words}""#))
    });
    ns.assert_goes(&role);
    assert!(ns.await_event(&role, "Collected").contains("ClusterRole app:reader"));
    assert!(sandbox.metric("ownerstamp_collected_total", &[("trigger", "owners-gone")]) >= 2.0);

    eventually("several tries", || {
        sandbox.metric("ownerstamp_kept_total", &[("reason", "kept-unwanted")]) > 3.0
    });
    let events = ns.events(&kept, "Kept");
    assert!(matches!(&events[..], [only] if only["type"] == "Warning"), "{events:?}");
    ns.ownerstamp(&["release", "service/kept", "--apply"]).success();
    ns.read(&kept).assert_unowned();
    ns.assert_stay(&[&kept]);
}
