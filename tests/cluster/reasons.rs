//! A decision's reason is the same wherever it shows.

use std::fs;

use crate::support::*;

const AUDIT_POLICY: &str = "apiVersion: audit.k8s.io/v1
kind: Policy
rules: [{level: Metadata, verbs: [create], resources: [{group: apps, resources: [deployments]}]}]";

#[test]
fn one_reason_reaches_the_user_the_audit_log_our_log_the_metrics_and_explain() {
    let audit = tempfile::tempdir().unwrap();
    let (policy, log) = (audit.path().join("policy.yaml"), audit.path().join("audit.log"));
    fs::write(&policy, AUDIT_POLICY).unwrap();
    let flags = format!("--audit-policy-file={} --audit-log-path={}", policy.display(), log.display());
    let sandbox = Sandbox::private().apiserver_flags(&flags).start();
    let ns = sandbox.namespace("reasons");

    let env =
        json!([{"name": "app", "image": "app", "env": [{"name": "PASSWORD", "value": "not-for-logs"}]}]);
    let web = deployment("web").with(json!({"spec": {"template": {"spec": {"containers": env}}}}));
    for (outcome, manifest) in [("denied", web.clone().delay("soon")), ("warned", web.with_history_limit(50))]
    {
        let reply = ns.try_create(&manifest);
        let told = if outcome == "denied" { reply.denied(&[]) } else { reply.warnings.concat() };
        let reason = told.rsplit_once('[').and_then(|(_, end)| end.strip_suffix(']')).expect("a reason code");

        eventually("the reason in an audit annotation", || {
            let events = fs::read_to_string(&log).unwrap();
            let mut events = events.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            events.any(|event| event["annotations"].to_string().contains(reason))
        });
        eventually("the reason in the log", || sandbox.log().contains(reason));
        assert_eq!(
            sandbox.metric("ownerstamp_reviews_total", &[("outcome", outcome), ("reason", reason)]),
            1.0
        );
        let explained =
            sandbox.ownerstamp(&["explain", &sandbox.write("manifest.json", &manifest.to_string())]);
        assert!(explained.stdout.contains(reason), "{explained:?}");
    }
    assert!(!sandbox.log().contains("not-for-logs"));
}
