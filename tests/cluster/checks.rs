//! The validating hook's checks warn, deny or keep quiet as the policy says.

use crate::support::*;

const STALE_UID: &str = "22222222-2222-2222-2222-222222222222";

/// One dry-run write that each check finds, with words that the finding must hold.
fn findings(ns: &Session) -> [(Reply, &'static [&'static str]); 3] {
    let web = ns.apply(&deployment("web"));
    let stale = web.clone().with(json!({"metadata": {"uid": STALE_UID}}));
    let dry = ns.dry_run();
    [
        (dry.try_create(&widget("w").owned_by(&stale)), &["web"]),
        (dry.try_delete(&web, "Orphan"), &["orphan", "ReplicaSets"]),
        (dry.try_create(&deployment("hoarder").with_history_limit(50)), &["50", "10"]),
    ]
}

fn all_set_to(action: &str) -> String {
    format!(
        "checks: {{brokenOwnerReference: {action}, orphaningDelete: {action}, historyAbove: {{action: {action}}}}}"
    )
}

#[test]
fn every_check_warns_by_default() {
    for (reply, words) in findings(&Sandbox::shared().namespace("warn")) {
        reply.warned(words);
        assert_eq!(reply.our_warnings().count(), 1, "{reply:?}");
    }
}

#[test]
fn a_check_set_to_deny_refuses_its_finding_and_nothing_else() {
    let sandbox = Sandbox::exclusive(&all_set_to("deny"));
    let ns = sandbox.namespace("deny");
    for (reply, words) in findings(&ns) {
        reply.denied(words);
    }
    let web = ns.read(&deployment("web"));
    ns.try_create(&widget("w").owned_by(&web)).quiet();
    ns.try_create(&deployment("modest").with_annotation(HISTORY_LIMIT, "10")).quiet();
    ns.try_delete(&ns.create(&config_map("no-workload")), "Orphan").quiet();
    ns.try_delete(&web, "Foreground").quiet();
}

#[test]
fn a_check_set_to_ignore_says_nothing() {
    let sandbox = Sandbox::exclusive(&all_set_to("ignore"));
    for (reply, _) in findings(&sandbox.namespace("ignore")) {
        reply.quiet();
    }
}

#[test]
fn no_opt_out_escapes_a_check_set_to_deny() {
    let sandbox = Sandbox::exclusive(&all_set_to("deny"));
    let ns = sandbox.namespace("no-escape");
    ns.try_create(&deployment("hoarder").with_history_limit(50).with_label(MANAGED, "false")).denied(&["50"]);
    ns.opt_out();
    for (reply, words) in findings(&ns) {
        reply.denied(words);
    }
}

#[test]
fn audit_mode_reports_what_it_would_deny() {
    let sandbox = Sandbox::exclusive(&format!("mode: audit\n{}", all_set_to("deny")));
    for (reply, words) in findings(&sandbox.namespace("audit-checks")) {
        reply.warned(words);
    }
}

#[test]
fn a_reference_is_broken_when_it_would_delete_the_object_at_once_or_never() {
    let (ns, elsewhere) = (Sandbox::shared().namespace("broken"), Sandbox::shared().namespace("elsewhere"));
    let (near, far) = (ns.create(&deployment("near")), elsewhere.create(&deployment("far")));
    let dry = ns.dry_run();
    dry.try_create(&widget("w").owned_by(&near)).quiet();
    dry.try_create(&widget("w").owned_by(&far)).warned(&["far"]);
    dry.try_create(&object("example.com/v1", "ClusterWidget", "w").owned_by(&near)).warned(&["near"]);
}

#[test]
fn an_owner_that_the_server_may_not_read_is_not_called_broken() {
    let ns = Sandbox::shared().namespace("unreadable");
    ns.try_create(&widget("w").owned_by(&ns.create(&secret("owner")))).quiet();
}

#[test]
fn a_warning_gets_through_when_it_quotes_a_newline() {
    let ns = Sandbox::shared().namespace("newline");
    let owner = deployment("two\nlines").with(json!({"metadata": {"uid": STALE_UID}}));
    ns.dry_run()
        .try_create(&object("example.com/v1", "ClusterWidget", "w").owned_by(&owner))
        .warned(&["lines"]);
}

#[test]
fn what_was_there_before_a_check_was_tightened_can_still_be_updated() {
    let sandbox = Sandbox::exclusive("{}");
    let ns = sandbox.namespace("tightened");
    let hoarder = ns.create(&deployment("hoarder").with_history_limit(8));
    let immortal = ns.create(&object("example.com/v1", "ClusterWidget", &ns.namespace).owned_by(&hoarder));

    sandbox.set_policy("checks: {brokenOwnerReference: deny, historyAbove: {max: 5, action: deny}}");
    ns.try_patch(&immortal, &json!({"spec": {"size": 2}})).quiet();
    ns.patch(&hoarder, &json!({"spec": {"replicas": 0}}));
    ns.try_patch(&hoarder, &json!({"spec": {"revisionHistoryLimit": 9}})).denied(&["9", "5"]);
    ns.try_patch(&hoarder, &json!({"spec": {"revisionHistoryLimit": 5}})).quiet();
    ns.delete(&immortal);
}

#[test]
fn require_refuses_a_new_object_without_its_labels_and_an_update_that_takes_them_away() {
    let sandbox = Sandbox::exclusive("{}");
    let ns = sandbox.namespace("required");
    let older = ns.create(&deployment("older"));
    sandbox.set_policy(
        "rules:
  - {name: teams, match: {kinds: [Deployment], namespaces: [required-*]}, require: {labels: {team: '[a-z-]+'}}}
  - {name: tiers, match: {kinds: [Deployment]}, require: {labels: {tier: 'web|db'}, action: warn}}",
    );
    let web = deployment("web");
    ns.try_create(&web).denied(&["team"]);
    ns.try_create(&web.clone().with_label(MANAGED, "false")).denied(&["team"]);
    ns.try_create(&web.clone().with_label("team", "Team1")).denied(&["team", "[a-z-]+"]);
    ns.try_create(&web.clone().with_label("team", "a").with_label("tier", "webs")).warned(&["tier"]);
    ns.try_label(&web, "tier", "db").quiet();
    ns.try_label(&web, "team", None).denied(&["team"]);

    ns.try_patch(&older, &json!({"spec": {"replicas": 0}})).quiet();
    ns.try_create(&widget("other-kind")).quiet();
    sandbox.namespace("unrequired").try_create(&web.with_label("tier", "web")).quiet();
}

#[test]
fn require_can_ask_for_an_owner_or_a_keep_marker() {
    let sandbox = Sandbox::exclusive(
        "rules: [{name: owned, match: {kinds: [ConfigMap]}, require: {deleteWith: true}}]",
    );
    let ns = sandbox.namespace("must-be-owned");
    let owner = ns.create(&service("owner"));
    ns.try_create(&config_map("stray")).denied(&[DELETE_WITH]);
    ns.try_create(&config_map("kept").with_annotation("helm.sh/resource-policy", "keep")).quiet();
    ns.try_create(&config_map("native").owned_by(&owner)).quiet();
    let declared = ns.try_create(&config_map("declared").delete_with("service/owner")).quiet();
    ns.try_annotate(&declared, DELETE_WITH, None).denied(&[DELETE_WITH]);
    eventually("the controller manager's own ConfigMap", || ns.exists(&config_map("kube-root-ca.crt")));
}

#[test]
fn a_label_that_a_rule_adds_meets_a_requirement() {
    let sandbox = Sandbox::exclusive(
        "rules: [{name: teams, labels: {team: unassigned}, require: {labels: {team: '[a-z-]+'}}}]",
    );
    let ns = sandbox.namespace("defaulted");
    assert_eq!(ns.try_create(&deployment("web")).quiet().label("team"), Some("unassigned"));
    assert_eq!(ns.replace(&deployment("web")).label("team"), Some("unassigned"));
}
