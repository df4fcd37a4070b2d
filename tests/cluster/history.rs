//! History limits: the first leftover, and where a limit comes from.

use crate::support::*;

/// Upgrades four workloads five times each, and counts the history that each is left with.
fn history_after_five_upgrades(
    ns: &Session,
    workload: fn(&str) -> Value,
    history_kind: &str,
    left: [usize; 4],
) {
    let manifests = [
        workload("juju").with_label("juju-app", "juju"),
        workload("ordinary"),
        workload("chosen").with_history_limit(4),
        workload("opted-out").with_label(MANAGED, "false"),
    ];
    for version in 0..=5 {
        let stored = manifests.clone().map(|manifest| ns.apply(&manifest.version(version)));
        stored.iter().for_each(|workload| ns.roll_out(workload));
    }
    eventually_eq("old revisions to be trimmed", left, || {
        let history = ns.list("apps/v1", history_kind);
        manifests.each_ref().map(|workload| {
            let owner = format!("{}/{}", workload.kind(), workload.name());
            history.iter().filter(|revision| revision.owners().contains(&owner)).count() - 1
        })
    });
}

/// Early API servers refuse any change to a StatefulSet's limit.
fn stateful_set_limits_can_change(ns: &Session) -> bool {
    let probe =
        ns.create(&stateful_set("probe").with_label(MANAGED, "false").with(json!({"spec": {"replicas": 0}})));
    ns.try_patch(&probe, &json!({"spec": {"revisionHistoryLimit": 3}})).is_success()
}

#[test]
fn five_upgrades_leave_no_replica_set_under_juju_and_two_to_roll_back_to_elsewhere() {
    let ns = Sandbox::shared().namespace("replica-sets");
    history_after_five_upgrades(&ns, deployment, "ReplicaSet", [0, 2, 4, 5]);

    ns.kubectl(&["rollout", "undo", "deployment/ordinary"]).success();
    let rolled_back = ns.read(&deployment("ordinary"));
    assert_eq!(rolled_back["spec"]["template"]["spec"]["containers"][0]["image"], "app:4");
    assert_eq!(rolled_back.history_limit(), Some(2));
    ns.roll_out(&rolled_back);
}

#[test]
fn five_upgrades_of_a_daemon_set_leave_only_the_revisions_within_the_limit() {
    let ns = Sandbox::shared().namespace("daemon-sets");
    ns.add_nodes();
    history_after_five_upgrades(&ns, daemon_set, "ControllerRevision", [0, 2, 4, 5]);
}

#[test]
fn a_stateful_set_is_limited_only_where_its_limit_can_be_changed_later() {
    let ns = Sandbox::shared().namespace("stateful-sets");
    let left = if stateful_set_limits_can_change(&ns) { [0, 2, 4, 5] } else { [5, 5, 4, 5] };
    history_after_five_upgrades(&ns, stateful_set, "ControllerRevision", left);
}

#[test]
fn no_update_of_a_stateful_set_is_made_invalid_by_a_limit() {
    let ns = Sandbox::shared().namespace("stateful-updates");
    let expected = if stateful_set_limits_can_change(&ns) { [2, 2, 5, 5] } else { [10; 4] };
    let manifest = stateful_set("db");
    let limits = [
        ns.create(&manifest),
        ns.replace(&manifest.clone().version(1)),
        ns.annotate(&manifest, HISTORY_LIMIT, "5"),
        ns.annotate(&manifest, ADOPT, "true"),
    ];
    assert_eq!(limits.map(|stored| stored.history_limit().unwrap()), expected);
}

#[test]
fn a_limit_comes_from_the_manifest_then_the_annotation_then_a_rule_then_juju_then_the_policy() {
    let sandbox = Sandbox::exclusive(
        "historyLimit: 3
rules:
  - {name: silent, match: {selector: {matchLabels: {tier: web}}}, labels: {team: web}}
  - {name: first, match: {selector: {matchLabels: {tier: web}}}, historyLimit: 4}
  - {name: second, match: {selector: {matchLabels: {tier: web}}}, historyLimit: 9}",
    );
    let ns = sandbox.namespace("precedence");
    let plain = deployment("web");
    let juju = plain.clone().with_label("juju-app", "web");
    let ruled = juju.clone().with_label("tier", "web");
    let annotated = ruled.clone().with_annotation(HISTORY_LIMIT, "5");
    let chosen = annotated.clone().with_history_limit(6);
    let limits =
        [plain, juju, ruled, annotated, chosen].map(|it| ns.dry_run().create(&it).history_limit().unwrap());
    assert_eq!(limits, [3, 0, 4, 5, 6]);
}

#[test]
fn juju_is_recognised_by_its_old_and_its_new_labels() {
    let ns = Sandbox::shared().namespace("juju-labels");
    let limit = |key, value| {
        let manifest = deployment("app").with_label("app.kubernetes.io/name", "app").with_label(key, value);
        ns.dry_run().create(&manifest).history_limit()
    };
    assert_eq!(limit("juju-app", "app"), Some(0));
    assert_eq!(limit("app.kubernetes.io/managed-by", "juju"), Some(0));
    assert_eq!(limit("app.kubernetes.io/managed-by", "Helm"), Some(2));
}

#[test]
fn an_explicit_ten_is_kept_wherever_it_can_be_told_from_the_default() {
    let ns = Sandbox::shared().namespace("explicit-ten");
    let ten = |name| deployment(name).with_history_limit(10);
    for version in 0..2 {
        assert_eq!(ns.try_apply(&ten("server-side").version(version)).quiet().history_limit(), Some(10));
        let applied = ns.kubectl_with(&["apply", "-o=json"], &ten("client-side").version(version));
        assert_eq!(applied.json().history_limit(), Some(10));
    }
    assert_eq!(ns.create(&ten("annotated").with_annotation(HISTORY_LIMIT, "10")).history_limit(), Some(10));
    let terraform = ns.kubectl_with(&["create", "--field-manager=HashiCorp", "-o=json"], &ten("terraform"));
    assert_eq!(terraform.json().history_limit(), Some(10));
    assert_eq!(ns.create(&ten("indistinguishable")).history_limit(), Some(2));
}

#[test]
fn a_later_apply_can_set_the_limit_to_ten() {
    let ns = Sandbox::shared().namespace("later-ten");
    let manifest = deployment("web");
    assert_eq!(ns.kubectl_with(&["apply", "-o=json"], &manifest).json().history_limit(), Some(2));
    let applied = ns.kubectl_with(&["apply", "-o=json"], &manifest.with_history_limit(10));
    assert_eq!(applied.json().history_limit(), Some(10));
}

#[test]
fn a_server_side_apply_can_take_the_limit_over_without_a_conflict_and_give_it_back() {
    let ns = Sandbox::shared().namespace("taken-over");
    let manifest = deployment("web");
    assert_eq!(ns.apply(&manifest).history_limit(), Some(2));
    for limit in [5, 10, 2, 5] {
        assert_eq!(
            ns.try_apply(&manifest.clone().with_history_limit(limit)).quiet().history_limit(),
            Some(limit)
        );
    }
    assert_eq!(ns.try_apply(&manifest).quiet().history_limit(), Some(10));
    assert_eq!(ns.annotate(&manifest, ADOPT, "true").history_limit(), Some(2));
}

#[test]
fn a_limit_that_a_client_side_apply_drops_is_not_lowered_until_adoption() {
    let ns = Sandbox::shared().namespace("dropped-limit");
    let apply = |manifest: Value| ns.kubectl_with(&["apply", "-o=json"], &manifest).json().history_limit();
    for limit in [5, 10] {
        assert_eq!(apply(deployment("web").with_history_limit(limit)), Some(limit));
        assert_eq!(apply(deployment("web")), Some(10), "after {limit}");
        assert_eq!(ns.annotate(&deployment("web"), ADOPT, "true").history_limit(), Some(2));
    }
}

#[test]
fn raising_the_limit_to_ten_deletes_no_revision_and_gives_no_warning() {
    let ns = Sandbox::shared().namespace("raised-limit");
    let chart = |limit, version| {
        let output = ns.helm_upgrade(
            &[deployment("charted").with_history_limit(limit).version(version)],
            &["--server-side=false"],
        );
        assert!(output.code == Some(0) && output.warnings().is_empty(), "{output:?}");
        ns.roll_out(&deployment("charted"));
    };
    let patched = ns.create(&deployment("patched").with_history_limit(9));
    let twin = ns.create(&deployment("twin").with_history_limit(9));
    (0..5).for_each(|version| chart(9, version));
    [&patched, &twin].iter().for_each(|it| ns.upgrade_through(it, &[0, 1, 2, 3, 4]));

    let raised = ns.kubectl(&[
        "patch",
        "deployment/patched",
        "-p",
        r#"{"spec":{"revisionHistoryLimit":10}}"#,
        "-o=json",
    ]);
    assert!(raised.json().history_limit() == Some(10) && raised.warnings().is_empty(), "{raised:?}");
    chart(10, 4);
    ns.patch(&twin, &json!({}).with_history_limit(1));
    eventually_eq("only the twin's revisions to go", [5, 5, 2], || {
        let all = ns.revisions();
        ["charted", "patched", "twin"]
            .map(|name| all.iter().filter(|it| it.owners() == [format!("Deployment/{name}")]).count())
    });
    assert_eq!(ns.read(&deployment("charted")).history_limit(), Some(10));
}

#[test]
fn a_ten_that_a_deployment_tool_patches_over_our_limit_stays_and_a_whole_spec_gets_ours_back() {
    let ns = Sandbox::shared().namespace("patched-limit");
    let ten = r#"{"spec":{"revisionHistoryLimit":10}}"#;
    for (manager, limit) in
        [("kubectl-patch", 10), ("helm-controller", 10), ("argocd-controller", 10), ("juju", 2)]
    {
        let web = ns.create(&deployment(manager));
        let path = format!("{}?fieldManager={manager}", ns.path(&web));
        assert_eq!(
            ns.request("PATCH", &path, "application/merge-patch+json", ten).quiet().history_limit(),
            Some(limit)
        );
        assert_eq!(ns.annotate(&web, ADOPT, "true").history_limit(), Some(limit), "{manager}");
    }
    for version in 0..3 {
        let output = ns.helm_upgrade(
            &[deployment("charted").with_history_limit(10).version(version)],
            &["--server-side=false"],
        );
        assert!(output.code == Some(0) && output.warnings().is_empty(), "{output:?}");
    }
    assert_eq!(ns.read(&deployment("charted")).history_limit(), Some(10));

    let web = ns.create(&deployment("web"));
    assert_eq!(ns.patch(&web, &json!({}).with_history_limit(7)).history_limit(), Some(7));
    assert_eq!(ns.annotate(&web, HISTORY_LIMIT, "1").history_limit(), Some(7));
    assert_eq!(ns.annotate(&web, ADOPT, "true").history_limit(), Some(7));
}

#[test]
fn a_tied_deployment_follows_each_applied_annotation() {
    let ns = Sandbox::shared().namespace("tied-limit");
    for (name, flags) in
        [("client", &["apply", "-o=json"][..]), ("server", &["apply", "-o=json", "--server-side"])]
    {
        for limit in [3, 0, 9] {
            let manifest =
                deployment(name).delete_with("svc/app").with_annotation(HISTORY_LIMIT, &limit.to_string());
            assert_eq!(ns.kubectl_with(flags, &manifest).json().history_limit(), Some(limit), "{name}");
        }
    }
}

#[test]
fn our_own_limit_follows_the_annotation() {
    let ns = Sandbox::shared().namespace("annotated-limit");
    let web = ns.create(&deployment("web"));
    for (annotation, limit) in
        [(Some("5"), 5), (Some("10"), 10), (Some("0"), 0), (None, 2), (Some("5"), 5), (None, 5)]
    {
        assert_eq!(
            ns.annotate(&web, HISTORY_LIMIT, annotation).history_limit(),
            Some(limit),
            "{annotation:?}"
        );
    }
}

#[test]
fn a_custom_resource_gets_a_limit_only_where_its_field_is_known() {
    let ns = Sandbox::shared().namespace("custom-limits");
    let rollout = object("argoproj.io/v1alpha1", "Rollout", "web").with(json!({"spec": {"replicas": 1}}));
    assert_eq!(ns.dry_run().create(&rollout).history_limit(), Some(2));
    assert_eq!(ns.dry_run().create(&rollout.with_history_limit(6)).history_limit(), Some(6));

    for unknown in [widget("plain"), widget("lookalike").with_history_limit(10)] {
        assert_eq!(ns.create(&unknown.clone().with_label("juju-app", "w"))["spec"], unknown["spec"]);
    }
}

#[test]
fn history_fields_say_where_a_limit_goes_and_how_low_it_may_be() {
    let sandbox = Sandbox::exclusive(
        "historyFields: {Widget.example.com: {path: /spec/history/keep, default: 5, min: 1}}",
    );
    let ns = sandbox.namespace("history-fields");
    let keeping = |keep: Option<i64>| widget("w").with(json!({"spec": {"history": {"keep": keep}}}));
    let zero = keeping(None).with_annotation(HISTORY_LIMIT, "0");
    for (manifest, keep) in [(keeping(None), 2), (keeping(Some(5)), 2), (keeping(Some(10)), 10), (zero, 1)] {
        assert_eq!(ns.dry_run().create(&manifest)["spec"], keeping(Some(keep))["spec"], "{manifest}");
    }
    // Making up a parent could break the schema, which may require more of it.
    for no_parent in [widget("w"), widget("w").with(json!({"spec": {"history": "all"}}))] {
        assert_eq!(ns.dry_run().create(&no_parent)["spec"], no_parent["spec"]);
    }
}
