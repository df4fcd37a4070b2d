//! A workload's create goes through webhook entries of its own, which spare the API server work.
//! Users must not be able to tell.

use crate::support::*;

/// A `require` turns the shortcut off, although this one matches nothing.
const NO_SHORTCUT: &str =
    "rules: [{name: long-way, match: {namespaces: [nowhere]}, require: {labels: {a: b}}}]";

/// Every sort of create, and whether it waits while the server is down.
fn creates(ns: &Session) -> Vec<(&'static str, Value, bool)> {
    let owner = ns.create(&service("owner"));
    let gone = owner.clone().named("gone");
    let copy_of = |manifest: Value| ns.create(&manifest.generate_name("original-")).exported().named("new");
    let new = || deployment("new");
    let tied = copy_of(new().delete_with("service/owner"));
    let undeclared = tied.clone().with(json!({"metadata": {"annotations": {DELETE_WITH: null}}}));
    let unlabelled = |copy: &Value| copy.clone().with(json!({"metadata": {"labels": null}}));
    vec![
        ("plain", new(), false),
        ("a StatefulSet", stateful_set("new"), false),
        ("opted out", new().with_label(MANAGED, "false"), false),
        ("made-up labels", new().with_label(MANAGED, "true").with_label(OWNER_KIND, "X"), false),
        ("a high limit", new().with_history_limit(50), false),
        ("a high limit by annotation", new().with_annotation(HISTORY_LIMIT, "50"), false),
        ("a broken reference", new().owned_by(&gone), false),
        ("a broken controller", new().controlled_by(&gone).delete_with("service/owner"), false),
        ("a copy", copy_of(new()), false),
        ("declared", new().delete_with("service/owner"), true),
        (
            "declared, with warnings",
            new().delete_with("service/owner").with_history_limit(50).owned_by(&gone),
            true,
        ),
        ("declared and labelled", new().delete_with("creator").with_label(MANAGED, "true"), true),
        ("declared and opted out", new().delete_with("service/owner").with_label(MANAGED, "false"), true),
        ("malformed", new().with_annotation(HISTORY_LIMIT, "many"), true),
        ("a dependent's copy", tied.clone(), true),
        ("the same without labels", unlabelled(&tied), true),
        ("the same without its declaration", undeclared.clone(), true),
        ("the same without either", unlabelled(&undeclared), true),
        ("a copy that names its creator", copy_of(new()).delete_with("creator"), true),
    ]
}

#[test]
fn every_create_ends_as_it_does_without_the_shortcut() {
    let sandbox = Sandbox::exclusive("{}");
    let ns = sandbox.namespace("shortcut");
    let (creates, account) = (creates(&ns), ns.new_account("deployer", &["create", "get"]).dry_run());
    let outcomes = || -> Vec<Value> {
        let outcome = |(name, manifest, _): &(&str, Value, bool)| {
            let mut reply = account.try_create(manifest);
            reply.warnings.sort();
            let result = if reply.is_success() { reply.accepted().stamps() } else { json!(reply.status) };
            json!({"create": name, "result": result, "warnings": reply.warnings})
        };
        creates.iter().map(outcome).collect()
    };
    let has_shortcut = || {
        let is_it = |entry: &Value| entry["name"] == "workloads.ownerstamp.io" && entry["rules"].is_array();
        sandbox.webhooks().iter().any(is_it)
    };

    assert!(has_shortcut());
    let short = outcomes();
    sandbox.set_policy(NO_SHORTCUT);
    assert!(!has_shortcut());
    short.iter().zip(outcomes()).for_each(|(short, long)| assert_eq!(*short, long));
}

#[test]
fn with_the_server_down_exactly_those_that_bear_on_owners_wait() {
    let sandbox = Sandbox::exclusive("{}");
    let ns = sandbox.namespace("shortcut-outage");
    let creates = creates(&ns);
    sandbox.stop_server();
    for (name, manifest, waits) in creates {
        let reply = ns.dry_run().try_create(&manifest);
        let has_waited = reply.message().contains("failed calling webhook");
        assert_eq!((has_waited, reply.is_success()), (waits, !waits), "{name}: {}", reply.body);
    }
}
