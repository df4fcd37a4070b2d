//! `release --purge`.

use std::collections::BTreeSet;

use crate::common::examples::example;
use crate::manual::follow;
use crate::support::*;

const OURS: &str = "ownerstamp.io/";

/// The objects of every kind but Events whose JSON has a key of ours anywhere, as `KIND/NAME`.
fn with_our_keys(sandbox: &Sandbox) -> BTreeSet<String> {
    let admin = sandbox.admin();
    let kinds = admin.kubectl(&["api-resources", "--verbs=list", "-oname"]).success();
    let kinds = Vec::from_iter(kinds.lines().filter(|kind| !kind.starts_with("events"))).join(",");
    let all = admin.kubectl(&["get", &kinds, "-A", "-ojson", "--show-managed-fields"]).json();
    let marked = all["items"].as_array().unwrap().iter().filter(|it| it.to_string().contains(OURS));
    marked.map(|it| format!("{}/{}", it.kind(), it.name())).collect()
}

fn our_keys(object: &Value) -> Vec<String> {
    let maps = ["labels", "annotations"].map(|map| object["metadata"][map].as_object());
    maps.into_iter()
        .flatten()
        .flat_map(|map| map.keys())
        .filter(|key| key.starts_with(OURS))
        .cloned()
        .collect()
}

fn pod_uids(ns: &Session) -> BTreeSet<String> {
    ns.list("v1", "Pod").iter().filter(|it| !it.is_terminating()).map(|it| it.uid().into()).collect()
}

#[test]
fn after_the_documented_uninstall_no_key_of_ours_is_left_and_no_pod_has_restarted() {
    let policy = "{presets: [routes, jobs], rules: [{match: {kinds: [Pod]}, labels: {team: red}}]}";
    let sandbox = Sandbox::private().policy(policy).start();
    let (ns, opted_out) = (sandbox.namespace("purge"), sandbox.namespace("opted-out"));
    ns.add_nodes();
    let claims = json!({"spec": {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim("")["spec"]}]}});
    let workloads = [deployment("web"), stateful_set("db").with(claims), daemon_set("agent")]
        .map(|it| ns.create(&it.delete_with("svc/web").with_annotation(HISTORY_LIMIT, "3")));
    workloads.iter().for_each(|workload| ns.upgrade_through(workload, &[0, 1]));
    let jobs = json!({"metadata": {"annotations": {DELETE_AFTER: "1h"}}, "spec": job("")["spec"]});
    let owner = ns.create(&service("web").delete_after("1h"));
    let mut objects = vec![
        ns.create(&virtual_service("web", &["web"])),
        ns.create(&job("once")),
        ns.create(&pod("bare").delete_with("deploy/web")),
        ns.create(&secret("direct").delete_with("svc/web").delay("0s")),
        ns.create(
            &config_map("misspelt").with_annotation("ownerstamp.io/ttl", "1h").with_label("app", "shop"),
        ),
        ns.create(&cluster_role("far").delete_with(&format!("{}/svc/web", ns.namespace))),
        ns.create(
            &object("batch/v1", "CronJob", "nightly")
                .with(json!({"spec": {"schedule": "0 0 1 1 *", "jobTemplate": jobs}})),
        ),
        ns.new_account("operator", &["create"]).create(&widget("operators")),
        ns.within("kube-system").create(&config_map("excluded").delete_with("svc/web")),
        opted_out.create(&config_map("held").delete_with("svc/web")),
        ns.annotate(&claim("data-db-0"), "ownerstamp.io/delete-with", "sts/db"),
        ns.annotate(&ns.namespace_object(), DELETE_AFTER, "1h"),
    ];
    opted_out.opt_out();
    objects.extend(workloads.clone().into_iter().chain(ns.revisions()));
    assert!(ns.revisions().iter().all(|revision| !our_keys(revision).is_empty()));
    eventually_eq("the Job's pod", 1, || {
        ns.list("v1", "Pod").iter().filter(|it| it.name().starts_with("once")).count()
    });
    let pods = pod_uids(&ns);

    follow(&ns, &example("docs/install.md", "helm uninstall")).success();

    eventually_eq("no key of ours", BTreeSet::<String>::new(), || with_our_keys(&sandbox));
    ns.delete(&owner);
    workloads.iter().for_each(|workload| ns.roll_out(workload));
    ns.assert_not_collected(&Vec::from_iter(&objects));
    assert_eq!((pod_uids(&ns), ns.revisions().len()), (pods, 6));
    assert_eq!(ns.read(&config_map("misspelt"))["metadata"]["labels"], json!({"app": "shop"}));
    assert_eq!(
        (ns.read(&pod("bare")).label("team"), ns.read(&workloads[0]).history_limit()),
        (Some("red"), Some(3))
    );
}

#[test]
fn templates_selectors_and_the_keys_that_they_rest_on_stay() {
    let ns = Sandbox::shared().namespace("purge-copies");
    let resource = ns.create(&widget("copied").with_label("app", "shop"));
    let copied = json!({"selected": "yes", APP: "shop", CREATED_BY: "someone"});
    let selector = json!({"matchLabels": {APP: "shop"}});
    let spec = json!({"spec": {"selector": selector, "template": {"metadata": {"labels": copied}}}});
    let operand = ns.create(&deployment("operand").with(spec).controlled_by(&resource));
    ns.roll_out(&operand);
    let other = ns.create(&widget("other").with_label("app", "other").delete_with("deploy/operand"));
    let pods = pod_uids(&ns);

    let preview = ns.ownerstamp(&["release", "--purge"]).success();
    assert_eq!(ns.read(&other), other);
    let report = ns.ownerstamp(&["release", "--purge", "--apply"]).success();
    for words in ["--kind widgets.example.com", "/operand selects by", "in a template or selector"] {
        assert!(preview.contains(words) && report.contains(words), "{preview}{report}");
    }
    ns.roll_out(&operand);
    assert_eq!((pod_uids(&ns), &ns.read(&operand)["spec"]), (pods, &operand["spec"]));
    assert!(ns.list("v1", "Pod").iter().chain(&ns.revisions()).all(|it| our_keys(it) == [APP]));
    assert_eq!(ns.read(&resource), resource);
    assert_eq!((our_keys(&ns.read(&other)), ns.read(&other).owners()), (vec![], vec![]));

    ns.ownerstamp(&["release", "--purge", "--apply", "--kind=widgets"]).success();
    assert_eq!(our_keys(&ns.read(&resource)), [""; 0]);
}

#[test]
fn taking_a_marker_or_an_opt_out_off_lets_nothing_go() {
    let sandbox = Sandbox::exclusive("presets: [routes]");
    let (ns, held) = (sandbox.namespace("purge-markers"), sandbox.namespace("purge-held"));
    let [owner, held_owner] = [&ns, &held].map(|it| it.create(&service("web")));
    let route = |name| virtual_service(name, &["web"]).delay("1s");
    let marked = [route("none").delete_with("none"), route("out").with_label(MANAGED, "false")]
        .map(|it| ns.create(&it));
    let (twin, due) = (ns.create(&route("twin")), held.create(&route("due")));
    ns.await_anchor(&twin, "Bound");
    held.await_anchor(&due, "Bound");
    held.opt_out();
    held.delete(&held_owner);

    ns.ownerstamp(&["release", "--purge", "--apply", "virtualservice", "none", "out"]).success();
    let report = ns.ownerstamp(&["release", "--purge", "--apply", "namespace", &held.namespace]).success();
    assert!(report.contains("keeps its opt-out"), "{report}");
    assert_eq!(held.read(&held.namespace_object()).label(MANAGED), Some("false"));
    for route in &marked {
        assert_eq!(our_keys(&ns.patch(route, &json!({"spec": {"hosts": ["shop"]}}))), [""; 0]);
    }
    ns.delete(&owner);
    ns.assert_goes(&twin);
    ns.assert_stay(&[&marked[0], &marked[1], &due]);
}
