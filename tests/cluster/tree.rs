//! `tree`, against the truth: delete the object, and compare.

use crate::support::*;

/// Deletes `root`. Of `watched`, exactly those go that the tree said would. Returns their names.
#[track_caller]
fn delete_and_compare(ns: &Session, root: &Value, watched: &[Value]) -> Vec<String> {
    let tree = ns.ownerstamp(&["tree", root.kind(), root.name(), "-ojson"]).json();
    let said_to_go =
        Vec::from_iter(tree["dependents"].as_array().unwrap().iter().filter(|it| it["fate"] == "goes"));
    let (going, staying): (Vec<_>, Vec<_>) =
        watched.iter().partition(|it| said_to_go.iter().any(|said| said["uid"] == it.uid()));
    assert_eq!(going.len(), said_to_go.len(), "not all of it is watched: {tree:#}");

    ns.delete(root);
    going.iter().for_each(|object| ns.assert_goes(object));
    ns.assert_stay(&staying);
    going.iter().filter(|it| it.label("shown").is_some()).map(|it| it.name().into()).collect()
}

fn shown(object: Value) -> Value {
    object.with_label("shown", "yes")
}

#[test]
fn what_it_says_would_go_is_what_goes_through_anchors_and_across_namespaces() {
    let (apps, mesh) = (Sandbox::shared().namespace("tree-apps"), Sandbox::shared().namespace("tree-mesh"));
    let web = apps.create(&deployment("web"));
    apps.roll_out(&web);
    let other = apps.create(&service("other"));
    let far = format!("{}/deploy/web", apps.namespace);
    let tie = |ns: &Session, object: Value, owners: &str| {
        let stored = ns.create(&shown(object).delete_with(owners).delay("1s"));
        let anchor = ns.await_anchor(&stored, "Bound");
        [stored, anchor]
    };
    let direct = apps.create(&shown(secret("direct")).delete_with("deploy/web").delay("0s"));
    let mut watched = [
        tie(&apps, config_map("anchored"), "deploy/web"),
        tie(&mesh, widget("far"), &far),
        tie(&mesh, config_map("second-hand"), "widget/far"),
        tie(&mesh, cluster_role(&apps.namespace), &far),
        tie(&apps, config_map("both-go"), "deploy/web, cm/anchored"),
        tie(&apps, config_map("one-stays"), "deploy/web, svc/other"),
        tie(&apps, config_map("unrelated"), "svc/other"),
    ]
    .concat();
    let native = apps.create(&shown(config_map("native-kept")).owned_by(&web).owned_by(&other));
    watched.push(apps.create(&shown(config_map("below-kept")).owned_by(&native)));
    watched.push(apps.create(&shown(config_map("diamond")).owned_by(&web).owned_by(&direct)));
    let held = Sandbox::shared().namespace("tree-held");
    watched.extend(tie(&held, config_map("opted-out"), &far));
    held.opt_out();
    watched.extend([direct, native, other].into_iter().chain(apps.revisions()).chain(apps.list("v1", "Pod")));

    let drawn = apps.ownerstamp(&["tree", "deploy/web"]).success();
    for (object, why) in
        [("native-kept  STAYS", "kept by Service"), (&*format!("Anchor {}/", held.namespace), "opted out")]
    {
        assert!(drawn.lines().any(|line| line.contains(object) && line.contains(why)), "{drawn}");
    }
    let gone = delete_and_compare(&apps, &web, &watched);
    assert_eq!(gone, ["anchored", "far", "second-hand", &apps.namespace, "both-go", "diamond", "direct"]);
}

#[test]
fn an_owner_that_has_pruned_an_apply_does_not_keep_it() {
    let ns = Sandbox::shared().namespace("tree-pruned");
    let [root, pruner] = ["root", "pruner"].map(|name| ns.create(&config_map(name)));
    let applied = |number: &str| {
        let manifest = shown(config_map(&format!("apply-{number}"))).with_annotation(APPLY_NUMBER, number);
        let stored = ns.create(&manifest.delete_with("cm/root, cm/pruner").delay("1s"));
        [ns.await_anchor(&stored, "Bound"), stored]
    };
    let watched = ["1", "2"].map(applied).concat();
    ns.annotate(&pruner, PRUNE_BELOW, "2");
    assert_eq!(delete_and_compare(&ns, &root, &watched), ["apply-1"]);
}

#[test]
fn it_draws_the_creator_the_owners_and_the_annotation_or_rule_behind_them() {
    let sandbox = Sandbox::exclusive("presets: [routes]");
    let ns = sandbox.namespace("tree-drawn");
    ns.create(&config_map("root"));
    let web = ns.create(&service("web").delete_with("cm/root").delay("0s"));
    let route = ns.new_account("pilot", &["create"]).create(&virtual_service("web", &["web"]));
    let anchor = ns.await_anchor(&route, "Bound");
    ns.create(&secret("a").owned_by(&route));
    ns.create(&secret("c").owned_by(&ns.read(&secret("a"))));
    ns.create(&secret("b").owned_by(&route).owned_by(&web));

    let drawn = ns.ownerstamp(&["tree", "virtualservice/web"]).success();
    let expected = "\
VirtualService NS/web
Created by: system:serviceaccount:NS:pilot

It goes with:
└─ Anchor NS/ANCHOR  (Bound, delay 1m; by rule preset:routes)
   └─ Service NS/web
      └─ ConfigMap NS/root  (by ownerstamp.io/delete-with: configmaps/root)

2 objects would go with it:
├─ Secret NS/a  (by an owner reference)
│  └─ Secret NS/c  (by an owner reference)
└─ Secret NS/b  STAYS  (by an owner reference; kept by Service NS/web)
";
    assert_eq!(drawn.replace(&ns.namespace, "NS").replace(anchor.name(), "ANCHOR"), expected);
}

#[test]
fn of_a_deleted_owner_it_draws_what_is_about_to_go() {
    let ns = Sandbox::shared().namespace("tree-deleted");
    let [own, _] = ["own", "other"].map(|name| ns.create(&service(name)));
    let [leaving, kept] = [("leaving", "svc/own"), ("kept", "svc/own, svc/other")]
        .map(|(name, owners)| ns.create(&config_map(name).delete_with(owners).delay("1h")));
    [&leaving, &kept].into_iter().for_each(|object| _ = ns.await_anchor(object, "Bound"));
    ns.delete(&own);
    ns.await_anchor(&leaving, "Leaving");

    let drawn = ns.ownerstamp(&["tree", "svc/own"]).success();
    for words in
        ["It does not exist", "2 objects about to go", "(Leaving, delay 1h, due ", "/leaving", "STAYS"]
    {
        assert!(drawn.contains(words), "{drawn}");
    }
    assert!(!drawn.contains("/kept"), "{drawn}");
    assert_eq!(ns.ownerstamp(&["tree", "svc/own", "-ojson"]).json()["exists"], false);
    assert_eq!(ns.ownerstamp(&["tree", "cm/own"]).code, Some(2));
}

#[test]
fn it_says_why_an_object_is_not_tied() {
    let sandbox = Sandbox::exclusive("presets: [routes]");
    let ns = sandbox.namespace("tree-untied");
    let route = |name| virtual_service(name, &["web"]);
    ns.helm_upgrade(&[service("web"), route("helms")], &[]).success();
    ns.create(&route("kept").with_annotation("helm.sh/resource-policy", "keep"));
    ns.create_unstamped(&route("older"));
    ns.create(&route("tied"));

    for (name, words) in [
        ("helms", "no owner from rule preset:routes: a deployment tool tracks it"),
        ("kept", "helm.sh/resource-policy says to keep it"),
        ("older", "if adopted: goes with Service"),
    ] {
        let drawn = ns.ownerstamp(&["tree", "virtualservice", name]).success();
        assert!(drawn.contains("It goes with nothing\n  ") && drawn.contains(words), "{drawn}");
    }
    for object in ["virtualservice/tied", "service/web"] {
        assert_eq!(ns.ownerstamp(&["tree", object, "-ojson"]).json().get("whyUntied"), None);
    }
}

fn mounting(workload: Value, config_maps: &[&str]) -> Value {
    let volumes =
        Vec::from_iter(config_maps.iter().map(|name| json!({"name": name, "configMap": {"name": name}})));
    workload.with(json!({"spec": {"template": {"spec": {"volumes": volumes}}}}))
}

#[test]
fn it_shows_who_uses_an_object_and_what_goes_or_stays_by_that() {
    let ns = Sandbox::shared().namespace("tree-used");
    let web = ns.create(&mounting(deployment("web"), &["own", "shared", "tied", "tied-shared"]));
    ns.roll_out(&web);
    let mut watched = [ns.revisions(), ns.list("v1", "Pod")].concat();
    ns.create(
        &mounting(deployment("api"), &["shared", "tied-shared"]).with(json!({"spec": {"replicas": 0}})),
    );
    for name in ["own", "shared", "never"] {
        let stored = ns.create(&shown(config_map(name)).with_annotation(DELETE_WHEN, "unused").delay("1s"));
        let is_seen = || ns.anchor_of(&stored)["status"]["expiry"]["usedBy"].is_string();
        eventually("its use to be seen", || name == "never" || is_seen());
        watched.extend([ns.anchor_of(&stored), stored]);
    }
    for name in ["tied", "tied-shared"] {
        watched.push(ns.create(&shown(config_map(name)).delete_with("deploy/web").delay("0s")));
    }

    for (object, words) in [
        ("cm/shared", "Used by: Deployment/api, Deployment/web, ReplicaSet/"),
        ("cm/own", "Expires: not while it is in use (1s after its last use)"),
        ("cm/own", "by ownerstamp.io/delete-when: unused"),
        ("cm/never", "Used by: no workload\nExpires: not until it has been seen in use"),
        (
            "deploy/web",
            "tied-shared  STAYS  (by ownerstamp.io/delete-with: deployments.apps/web; Deployment/api uses it)",
        ),
    ] {
        let drawn = ns.ownerstamp(&["tree", object]).success();
        assert!(drawn.contains(words), "{drawn}");
    }
    let used_by = |object| ns.ownerstamp(&["tree", object, "-ojson"]).json()["usedBy"].take();
    assert_eq!((&used_by("cm/own")[0], used_by("deploy/web")), (&json!("Deployment/web"), Value::Null));
    assert_eq!(delete_and_compare(&ns, &web, &watched), ["own", "tied"]);
}
