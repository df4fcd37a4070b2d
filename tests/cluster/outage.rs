//! Exactly which writes wait while the server is stopped.

use crate::support::*;

/// The names of the writes that did not end as expected.
fn strays<'a>(writes: &'a [(&str, Reply)], expected: fn(&Reply) -> bool) -> Vec<(&'a str, String)> {
    let brief = |reply: &Reply| reply.message().chars().take(160).collect();
    writes.iter().filter(|(_, reply)| !expected(reply)).map(|(name, reply)| (*name, brief(reply))).collect()
}

#[track_caller]
fn assert_split(passing: &[(&str, Reply)], waiting: &[(&str, Reply)]) {
    let held_up = strays(passing, Reply::is_success);
    let let_through = strays(waiting, |reply| reply.message().contains("failed calling webhook"));
    assert!(
        held_up.is_empty() && let_through.is_empty(),
        "held up: {held_up:#?}\nlet through: {let_through:#?}"
    );
}

#[test]
fn only_writes_that_could_change_what_an_object_is_deleted_with_wait() {
    let sandbox = Sandbox::exclusive("{}");
    let ns = sandbox.namespace("outage");
    let [web, owner, batch, no_owner] =
        [deployment("web"), service("owner"), job("batch"), secret("no-owner")]
            .map(|manifest| ns.create(&manifest));
    let manifest = config_map("tied").delete_with("service/owner");
    let tied = ns.create(&manifest);
    let tied_workload = ns.create(&deployment("tied").delete_with("service/owner"));
    sandbox.stop_server();

    let dry = ns.dry_run();
    let scale = format!("{}/scale", ns.path(&tied_workload));
    let passing = [
        ("create a Deployment", dry.try_create(&deployment("new"))),
        ("create with a limit", dry.try_create(&deployment("new").with_annotation(HISTORY_LIMIT, "3"))),
        ("create a custom resource", dry.try_create(&widget("new"))),
        ("create with a native owner", dry.try_create(&widget("new").owned_by(&owner))),
        ("create a ConfigMap", dry.try_create(&config_map("new"))),
        ("create a Pod", dry.try_create(&pod("new"))),
        ("declare in kube-system", dry.within("kube-system").try_create(&manifest)),
        ("upgrade a Deployment", dry.try_patch(&web, &deployment("web").version(1))),
        ("change a limit", dry.try_annotate(&web, HISTORY_LIMIT, "3")),
        ("replace a Deployment", dry.try_replace(&deployment("web"))),
        ("keep what has no owner", dry.try_annotate(&web, "helm.sh/resource-policy", "keep")),
        ("edit a dependent's data", dry.try_patch(&tied, &json!({"data": {"a": "b"}}))),
        ("upgrade a dependent", dry.try_patch(&tied_workload, &deployment("tied").version(1))),
        (
            "scale a dependent",
            dry.request("PATCH", &scale, "application/merge-patch+json", r#"{"spec":{"replicas":2}}"#),
        ),
        ("delete a dependent", dry.try_delete(&tied, "Background")),
        ("delete an owner", dry.try_delete(&owner, "Background")),
        ("delete an owner in the foreground", dry.try_delete(&web, "Foreground")),
        ("orphan what cannot own", dry.try_delete(&no_owner, "Orphan")),
    ];
    let waiting = [
        ("create a dependent", dry.try_create(&manifest.clone().named("new"))),
        ("restore a dependent", dry.try_create(&tied.clone().exported().named("new"))),
        ("declare an owner", dry.try_annotate(&web, DELETE_WITH, "service/owner")),
        ("change the owner", dry.try_annotate(&tied, DELETE_WITH, "service/other")),
        ("drop the owner", dry.try_annotate(&tied, DELETE_WITH, None)),
        ("change the delay", dry.try_annotate(&tied, DELETE_DELAY, "1h")),
        ("number an apply", dry.try_annotate(&tied, APPLY_NUMBER, "2")),
        ("drop the record", dry.try_annotate(&tied, STAMPED, None)),
        ("add a keep marker", dry.try_annotate(&tied, "helm.sh/resource-policy", "keep")),
        ("add a keep label", dry.try_label(&tied, "kustomize.toolkit.fluxcd.io/prune", "disabled")),
        ("opt out", dry.try_label(&tied, MANAGED, "false")),
        ("replace a dependent", dry.try_replace(&manifest)),
        ("prune", dry.try_annotate(&owner, PRUNE_BELOW, "2")),
        ("orphan an owner", dry.try_delete(&owner, "Orphan")),
        ("delete a Job, which orphans by default", dry.request("DELETE", &ns.path(&batch), "", "")),
    ];
    assert_split(&passing, &waiting);
}

#[test]
fn a_policy_makes_only_what_it_could_tie_or_deny_wait_as_well() {
    let sandbox = Sandbox::exclusive(
        "presets: [routes]
checks: {historyAbove: {action: deny}}
rules:
  - {name: teams, match: {kinds: [Secret]}, require: {labels: {team: .+}}}
  - {name: advice, match: {kinds: [Service]}, require: {labels: {team: .+}, action: warn}}
  - {name: trial, mode: audit, match: {kinds: [Gadget.example.com]}, require: {labels: {team: .+}}}",
    );
    let ns = sandbox.namespace("strict-outage");
    let route = ns.create(&virtual_service("route", &["a"]));
    sandbox.stop_server();

    let dry = ns.dry_run();
    let passing = [
        ("a modest Deployment", dry.try_create(&deployment("new"))),
        ("a kind that no rule names", dry.try_create(&widget("new"))),
        ("a requirement that only warns", dry.try_create(&service("new"))),
        ("a requirement on trial", dry.try_create(&gadget("new"))),
    ];
    let waiting = [
        ("a limit that is denied", dry.try_create(&deployment("new").with_history_limit(50))),
        ("a requirement that denies", dry.try_create(&secret("new"))),
        ("a new route", dry.try_create(&virtual_service("new", &["a"]))),
        ("a route's destination", dry.try_patch(&route, &virtual_service("route", &["b"]))),
    ];
    assert_split(&passing, &waiting);
}

#[test]
fn the_cluster_keeps_working_and_nothing_more_is_deleted() {
    let sandbox = Sandbox::exclusive("{}");
    let ns = sandbox.namespace("keeps-working");
    let [leaving, _] = ["leaving", "staying"].map(|name| ns.create(&service(name)));
    let direct = ns.create(&widget("direct").delete_with("service/leaving").delay("0s"));
    let anchored = ns.create(&widget("anchored").delete_with("service/leaving").delay("1s"));
    let web = ns.create(&deployment("web").delete_with("service/staying").delay("1s"));
    ns.await_anchor(&anchored, "Bound");
    sandbox.stop_server();

    ns.roll_out(&ns.patch(&web, &deployment("web").version(1)));
    ns.delete(&leaving);
    ns.assert_goes(&direct);
    ns.assert_not_collected(&[&anchored, &web]);

    sandbox.start_server();
    ns.assert_goes(&anchored);
    ns.assert_stay(&[&web]);
}
