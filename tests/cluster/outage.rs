//! Exactly which requests fail while the server is stopped.

use crate::support::*;

/// The names of the writes that did not end as expected.
fn strays<'a>(writes: &'a [(&str, Reply)], expected: fn(&Reply) -> bool) -> Vec<(&'a str, String)> {
    let brief = |reply: &Reply| reply.message().chars().take(160).collect();
    writes.iter().filter(|(_, reply)| !expected(reply)).map(|(name, reply)| (*name, brief(reply))).collect()
}

#[track_caller]
fn assert_split(passing: &[(&str, Reply)], failing: &[(&str, Reply)]) {
    let held_up = strays(passing, Reply::is_success);
    let let_through = strays(failing, |reply| reply.message().contains("failed calling webhook"));
    assert!(
        held_up.is_empty() && let_through.is_empty(),
        "held up: {held_up:#?}\nlet through: {let_through:#?}"
    );
}

#[test]
fn only_writes_that_bear_on_an_existing_tie_fail() {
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
    let copy = tied.clone().exported().with(json!({"metadata": {"namespace": null}}));
    let passing = [
        ("create a Deployment", dry.try_create(&deployment("new"))),
        ("create with a limit", dry.try_create(&deployment("new").with_annotation(HISTORY_LIMIT, "3"))),
        ("create a custom resource", dry.try_create(&widget("new"))),
        ("create with a native owner", dry.try_create(&widget("new").owned_by(&owner))),
        ("create a ConfigMap", dry.try_create(&config_map("new"))),
        ("create a dependent", dry.try_create(&manifest.clone().named("new"))),
        ("create a dependent workload", dry.try_create(&deployment("new").delete_with("service/owner"))),
        ("declare an owner", dry.try_annotate(&web, DELETE_WITH, "service/owner")),
        ("prune", dry.try_annotate(&owner, PRUNE_BELOW, "2")),
        ("label a dependent", dry.try_label(&tied, "version", "2")),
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
    let failing = [
        ("restore a dependent", dry.try_create(&tied.clone().exported().named("new"))),
        ("change the owner", dry.try_annotate(&tied, DELETE_WITH, "service/other")),
        ("drop the owner", dry.try_annotate(&tied, DELETE_WITH, None)),
        ("change the delay", dry.try_annotate(&tied, DELETE_DELAY, "1h")),
        ("number an apply", dry.try_annotate(&tied, APPLY_NUMBER, "2")),
        ("drop the record", dry.try_annotate(&tied, STAMPED, None)),
        ("add a keep marker", dry.try_annotate(&tied, "helm.sh/resource-policy", "keep")),
        ("add a keep label", dry.try_label(&tied, "kustomize.toolkit.fluxcd.io/prune", "disabled")),
        ("opt out", dry.try_label(&tied, MANAGED, "false")),
        ("replace a dependent", dry.try_replace(&manifest)),
        ("copy a dependent into kube-system", dry.within("kube-system").try_create(&copy)),
        ("orphan an owner", dry.try_delete(&owner, "Orphan")),
        ("delete a Job, which orphans by default", dry.request("DELETE", &ns.path(&batch), "", "")),
    ];
    assert_split(&passing, &failing);
}

#[test]
fn a_policy_makes_only_what_it_could_deny_fail_as_well() {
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
        ("a new route", dry.try_create(&virtual_service("new", &["a"]))),
        ("a route's destination", dry.try_patch(&route, &virtual_service("route", &["b"]))),
        ("a requirement on trial", dry.try_create(&gadget("new"))),
    ];
    let failing = [
        ("a limit that is denied", dry.try_create(&deployment("new").with_history_limit(50))),
        ("a requirement that denies", dry.try_create(&secret("new"))),
    ];
    assert_split(&passing, &failing);
}

#[test]
fn the_cluster_keeps_working_and_nothing_tied_is_deleted() {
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
    ns.assert_not_collected(&[&direct, &anchored, &web]);

    sandbox.start_server();
    ns.assert_goes(&direct);
    ns.assert_goes(&anchored);
    ns.assert_stay(&[&web]);
}

fn chart(version: u32, config: &[&str]) -> Vec<Value> {
    let backend = json!({"service": {"name": "web", "port": {"number": 80 + version}}});
    let ingress =
        object("networking.k8s.io/v1", "Ingress", "web").with(json!({"spec": {"defaultBackend": backend}}));
    let tied = |it: Value| it.delete_with("deployment/web").delay("1s");
    let config = config
        .iter()
        .map(|name| tied(config_map(name).with(json!({"data": {"version": version.to_string()}}))));
    let direct = widget("direct").delete_with("deployment/web").delay("0s");
    [deployment("web").version(version), tied(service("web")), ingress, direct]
        .into_iter()
        .chain(config)
        .collect()
}

#[test]
fn helm_installs_and_upgrades_while_it_is_down_and_it_all_catches_up() {
    let sandbox = Sandbox::exclusive("presets: [routes]");
    let [upgraded, installed, ended] = ["upgraded", "installed", "ended"].map(|name| sandbox.namespace(name));
    let read_tied = |ns: &Session, config| {
        let declaring = chart(0, config).into_iter().filter(|it| it.annotation(DELETE_WITH).is_some());
        Vec::from_iter(declaring.map(|it| ns.read(&it)))
    };
    for ns in [&upgraded, &ended] {
        ns.helm_upgrade(&chart(0, &["old"]), &[]).success();
        read_tied(ns, &["old"])
            .iter()
            .filter(|it| it.owners()[0].starts_with("Anchor"))
            .for_each(|it| drop(ns.await_anchor(it, "Bound")));
    }
    let due = read_tied(&ended, &["old"]);
    sandbox.stop_server();

    for (version, flags) in [(1, &[][..]), (2, &["--server-side=false"])] {
        upgraded.helm_upgrade(&chart(version, &["old", "new"]), flags).success();
        installed.helm_upgrade(&chart(version, &["old", "new"]), flags).success();
    }
    ended.delete(&deployment("web"));
    ended.assert_not_collected(&Vec::from_iter(&due));
    sandbox.start_server();

    due.iter().for_each(|it| ended.assert_goes(it));
    let missed = upgraded.ownerstamp(&["scan", "--only=unresolved-declaration", "-o=name"]).success();
    assert_eq!(missed.trim(), "configmap/new");
    for ns in [&upgraded, &installed] {
        ns.helm_upgrade(&chart(3, &["old", "new"]), &["--server-side=true", "--force-conflicts"]).success();
        let tied = read_tied(ns, &["old", "new"]);
        ns.assert_stay(&Vec::from_iter(&tied));
        ns.delete(&deployment("web"));
        tied.iter().for_each(|it| ns.assert_goes(it));
    }
    installed.helm_upgrade(&chart(3, &[]), &[]).success();
    assert_eq!(installed.read(&deployment("web")).history_limit(), Some(2));
}

#[test]
fn with_failure_policy_fail_what_it_would_stamp_fails_too() {
    let sandbox = Sandbox::private().helm_flags(&["--set=failurePolicy=Fail"]).start();
    let dry = sandbox.namespace("refusing").dry_run();
    sandbox.kill("ownerstamp");
    let passing = [
        ("a plain ConfigMap", dry.try_create(&config_map("new"))),
        ("a Pod", dry.try_create(&pod("new"))),
        ("a Deployment in its own namespace", dry.within("ownerstamp").try_create(&deployment("new"))),
    ];
    let failing = [
        ("a Deployment", dry.try_create(&deployment("new"))),
        ("a dependent", dry.try_create(&config_map("new").delete_with("svc/app"))),
    ];
    assert_split(&passing, &failing);
}
