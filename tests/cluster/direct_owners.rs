//! Native references: a living owner with a delay of `0s`, and `creator-pod`.

use crate::support::*;

#[test]
fn a_virtual_service_goes_with_the_deployment_that_it_declares() {
    let ns = Sandbox::shared().namespace("direct");
    let [argo, _] = ["argo-ui", "other"].map(|name| ns.create(&deployment(name)));
    let [route, twin] = ["argo-ui", "other"].map(|name| {
        ns.try_create(&virtual_service(name, &[name]).delete_with(&format!("deployment/{name}")).delay("0s"))
            .quiet()
    });
    let reference =
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "argo-ui", "uid": argo.uid()});
    assert_eq!(route.owner_references(), [reference]);
    assert!(ns.anchors().is_empty());

    ns.delete(&argo);
    ns.assert_goes(&route);
    ns.assert_stay(&[&twin]);
}

/// The API server holds that create for 2 s and no longer, so on a stalled machine it is stored as it was
/// sent. A few CRDs get their chance; a server that is always too late gets none of them.
#[test]
fn the_very_first_object_of_a_crd_created_after_the_install_is_stamped() {
    let ns = Sandbox::shared().namespace("new-crd");
    let owner = ns.create(&deployment("argo-ui"));
    let route =
        |version: &str, name| virtual_service(name, &["argo-ui"]).with(json!({"apiVersion": version}));
    let first_of = |version: &str| {
        let declared = route(version, "argo-ui").delete_with("deployment/argo-ui").delay("0s");
        ns.create(&crd(version, "VirtualService"));
        let served = |reply: &Reply| reply.status != 404;
        eventually_some("the kind to be served", || Some(ns.try_create(&declared)).filter(served)).quiet()
    };

    let first = (0..4)
        .map(|number| first_of(&format!("late-{number}.istio.example/v1")))
        .find(|first| first.is_stamped())
        .expect("no CRD was registered within 2 s");
    assert_eq!(first.owners(), ["Deployment/argo-ui"]);
    let twin = ns.create(&route(first["apiVersion"].as_str().unwrap(), "undeclared"));
    assert!(twin.is_stamped());

    ns.delete(&owner);
    ns.assert_goes(&first);
    ns.assert_stay(&[&twin]);
}

#[test]
fn replacing_four_of_eight_pods_removes_exactly_what_those_four_registered() {
    let ns = Sandbox::shared().namespace("units");
    ns.add_nodes();
    ns.grant(&ns.user_name("default"), &["create"], "widgets");
    let [upgraded, untouched] = ["upgraded", "untouched"].map(|name| ns.create(&daemon_set(name)));
    ns.roll_out(&upgraded);
    ns.roll_out(&untouched);
    let register =
        |pod: &Value| ns.as_pod(pod).try_create(&widget(pod.name()).delete_with("creator-pod")).quiet();
    let units: Vec<Value> = ns.list("v1", "Pod").iter().map(register).collect();
    units.iter().for_each(|unit| assert_eq!(unit.owners(), [format!("Pod/{}", unit.name())]));
    let (dead, living): (Vec<_>, Vec<_>) = units.iter().partition(|unit| unit.name().starts_with("upgraded"));
    assert_eq!((dead.len(), living.len()), (4, 4));

    ns.roll_out(&ns.replace(&daemon_set("upgraded").version(1)));
    dead.iter().for_each(|unit| ns.assert_goes(unit));
    ns.assert_stay(&living);
}

#[test]
fn another_pod_of_the_same_account_that_updates_an_object_becomes_an_owner_too() {
    let ns = Sandbox::shared().namespace("shared-unit");
    for account in ["charm", "stranger"] {
        ns.new_account(account, &["create", "patch"]);
    }
    let run = |name, account| ns.create(&pod(name).with(json!({"spec": {"serviceAccountName": account}})));
    let (first, second, stranger) =
        (run("first", "charm"), run("second", "charm"), run("stranger", "stranger"));
    let unit = ns.as_pod(&first).create(&config_map("unit").delete_with("creator-pod"));
    let write = |user: &Session, text| user.patch(&unit, &json!({"data": {"by": text}})).owners();

    assert_eq!(write(&ns.as_pod(&stranger), "stranger"), ["Pod/first"]);
    assert_eq!(write(&ns, "admin"), ["Pod/first"]);
    assert_eq!(write(&ns.as_pod(&second), "second"), ["Pod/first", "Pod/second"]);
    assert_eq!(write(&ns.as_pod(&first), "first"), ["Pod/first", "Pod/second"]);

    ns.delete(&first);
    ns.assert_stay(&[&unit]);
    ns.delete(&second);
    ns.assert_goes(&unit);
}

#[test]
fn creator_pod_gives_no_owner_without_a_pods_token_or_after_the_create() {
    let ns = Sandbox::shared().namespace("no-pod");
    ns.grant(&ns.user_name("default"), &["create", "patch"], "widgets");
    for (name, user) in [("by-admin", &ns), ("by-account", &ns.as_account("default"))] {
        user.try_create(&widget(name).delete_with("creator-pod")).warned(&["creator-pod"]).assert_unowned();
    }
    let pod = ns.as_pod(&ns.create(&pod("late")));
    let existing = pod.create(&widget("existing"));
    pod.try_annotate(&existing, DELETE_WITH, "creator-pod").warned(&["creator-pod"]).assert_unowned();
}

#[test]
fn a_pod_in_another_namespace_is_never_a_direct_owner() {
    let (home, away) = (Sandbox::shared().namespace("pod-home"), Sandbox::shared().namespace("pod-away"));
    away.grant(&home.user_name("default"), &["create"], "widgets");
    home.grant(&home.user_name("default"), &["get"], "pods");
    let creator = home.create(&pod("creator"));
    let unit =
        home.as_pod(&creator).within(&away.namespace).create(&widget("unit").delete_with("creator-pod"));
    assert!(!unit.owners().contains(&"Pod/creator".into()));
    away.assert_stay(&[&unit]);
}

#[test]
fn a_cluster_scoped_owner_is_referenced_directly() {
    let (ns, owner) =
        (Sandbox::shared().namespace("cluster-owner"), Sandbox::shared().namespace("is-an-owner"));
    let dependent = ns.create(&config_map("c").delete_with(&format!("ns/{}", owner.namespace)).delay("0s"));
    assert_eq!(dependent.owners(), [format!("Namespace/{}", owner.namespace)]);
    ns.assert_stay(&[&dependent]);
    ns.delete(&owner.namespace_object());
    ns.assert_goes(&dependent);
}

#[test]
fn an_owner_that_was_just_recreated_is_referenced_by_its_new_uid() {
    let ns = Sandbox::shared().namespace("fresh-uid");
    for round in 0..5 {
        let owner = ns.create(&config_map("owner"));
        let dependent = ns.create(&secret(&format!("s{round}")).delete_with("cm/owner").delay("0s"));
        assert_eq!(dependent.owner_references()[0]["uid"], owner.uid());
        ns.delete(&owner);
    }
}

#[test]
fn a_terminating_owner_is_never_referenced_directly() {
    let ns = Sandbox::shared().namespace("terminating-owner");
    let owner = ns.create(&config_map("owner").with_finalizer());
    ns.delete(&owner);
    let dependent = ns.create(&widget("w").delete_with("configmap/owner").delay("0s"));
    assert!(!dependent.owners().contains(&"ConfigMap/owner".into()));
    ns.remove_finalizers(&owner);
    ns.assert_goes(&owner);
    ns.assert_stay(&[&dependent]);
}

#[test]
fn what_a_terminating_pod_registers_gets_no_owner_and_a_warning() {
    let ns = Sandbox::shared().namespace("last-words");
    ns.grant(&ns.user_name("default"), &["create"], "widgets");
    let leaving = ns.create(&pod("leaving").with_finalizer());
    let user = ns.as_pod(&leaving);
    ns.delete(&leaving);
    user.try_create(&widget("unit").delete_with("creator-pod")).warned(&["terminating"]).assert_unowned();
}

#[test]
fn a_pod_that_restarts_under_the_same_name_takes_over_what_it_registers_again() {
    let ns = Sandbox::shared().namespace("same-name");
    ns.grant(&ns.user_name("default"), &["create", "patch"], "widgets");
    let manifest = widget("unit").delete_with("creator-pod");
    let first = ns.create(&pod("db-0"));
    let unit = ns.as_pod(&first).apply(&manifest);
    ns.delete(&first);
    ns.assert_goes(&unit);

    let second = ns.create(&pod("db-0"));
    let unit = ns.as_pod(&second).apply(&manifest);
    assert_eq!(unit.owner_references()[0]["uid"], second.uid());
    ns.assert_stay(&[&unit]);
}
