//! What is stamped, and what is left alone.

use crate::support::*;

#[test]
fn workloads_and_custom_resources_are_stamped_without_declaring_anything() {
    let ns = Sandbox::shared().namespace("in-scope");
    let cluster_widget = object("example.com/v1", "ClusterWidget", "w");
    for manifest in
        [deployment("d"), stateful_set("s"), daemon_set("d"), widget("w"), gadget("g"), cluster_widget]
    {
        let stored = ns.dry_run().try_create(&manifest).quiet();
        assert!(stored.is_stamped(), "{stored}");
        stored.assert_unowned();
    }
}

#[test]
fn other_kinds_are_stamped_and_go_only_when_they_declare_an_owner() {
    let ns = Sandbox::shared().namespace("declared-kinds");
    let owner = ns.create(&deployment("owner"));
    let rbac = "rbac.authorization.k8s.io/v1";
    let role_ref = json!({"roleRef": {"kind": "Role", "name": "x"}});
    let manifests = [
        config_map("x"),
        secret("x"),
        service("x"),
        service_account("x"),
        claim("x"),
        job("x"),
        object(rbac, "Role", "x"),
        object(rbac, "RoleBinding", "x").with(role_ref),
    ];
    let plain = manifests.each_ref().map(|manifest| ns.try_create(manifest).quiet());
    let declared =
        manifests.map(|it| ns.try_create(&it.named("y").delete_with("deploy/owner").delay("0s")).quiet());
    plain.iter().for_each(Object::assert_unstamped);
    declared.iter().for_each(|stored| assert!(stored.is_stamped(), "{stored}"));

    ns.delete(&owner);
    declared.iter().for_each(|stored| ns.assert_goes(stored));
    ns.assert_stay(&plain.each_ref());
}

#[test]
fn the_system_namespaces_and_our_own_are_never_stamped() {
    for namespace in ["kube-system", "kube-public", "kube-node-lease", "ownerstamp"] {
        let ns = Sandbox::shared().admin().within(namespace).dry_run();
        for manifest in [deployment("d"), widget("w").delete_with("sa/default"), secret("s").delete_with("?")]
        {
            ns.try_create(&manifest).quiet().assert_unstamped();
        }
    }
}

#[test]
fn infrastructure_kinds_are_never_stamped_whatever_they_declare() {
    let ns = Sandbox::shared().namespace("infrastructure");
    ns.create(&service("owner"));
    let owner = format!("{}/service/owner", ns.namespace);
    let node = object("v1", "Node", "n");
    for manifest in [lease("l"), event("e", &ns.namespace), node, crd("example.org/v1", "Thing")] {
        ns.dry_run().create(&manifest.delete_with(&owner).delay("0s")).assert_unstamped();
    }
    ns.anchor_of(&ns.create(&widget("w").delete_with("service/owner"))).assert_unstamped();
}

#[test]
fn an_object_with_a_controller_gets_no_labels_no_owner_and_no_limit() {
    let ns = Sandbox::shared().namespace("controlled");
    let operator = ns.create(&widget("operator"));
    ns.create(&service("owner"));
    let stored = ns.create(&deployment("web").delete_with("service/owner").controlled_by(&operator));
    assert_eq!(stored.owners(), ["Widget/operator"]);
    assert_eq!((stored.label(MANAGED), stored.history_limit()), (None, Some(10)));
}

#[test]
fn only_a_rule_for_controlled_objects_gives_them_a_limit_and_nothing_more() {
    let sandbox = Sandbox::exclusive(
        "rules:
  - {name: any, match: {kinds: [Deployment, DaemonSet]}, historyLimit: 4, labels: {team: a}}
  - {name: operated, match: {kinds: [Deployment], controlled: true}, historyLimit: 1}",
    );
    let ns = sandbox.namespace("operated");
    let operator = ns.create(&widget("operator"));
    let limited = ns.create(&deployment("web").controlled_by(&operator));
    assert_eq!((limited.history_limit(), &limited["metadata"]["labels"]), (Some(1), &Value::Null));
    assert_eq!(ns.replace(&deployment("web").controlled_by(&operator)).history_limit(), Some(1));
    let unmatched = daemon_set("agent").controlled_by(&operator).with_history_limit(10);
    assert_eq!(ns.dry_run().create(&unmatched).stamps(), unmatched.stamps());
}

#[test]
fn replica_sets_inherit_a_declaration_but_belong_to_their_deployment_alone() {
    let ns = Sandbox::shared().namespace("inherited");
    ns.create(&service("owner"));
    ns.roll_out(&ns.create(&deployment("web").delete_with("service/owner")));
    let replica_set = &ns.list("apps/v1", "ReplicaSet")[0];
    assert_eq!(replica_set.annotation(DELETE_WITH), Some("service/owner"));
    let touched = ns.annotate(replica_set, "note", "by a user");
    assert_eq!((touched.owners(), touched.label(MANAGED)), (vec!["Deployment/web".into()], None));
    assert!(!ns.list("v1", "Pod")[0].is_stamped());
}

#[test]
fn a_terminating_object_gets_no_new_owner_and_can_finish() {
    let ns = Sandbox::shared().namespace("terminating");
    ns.create(&service("owner"));
    let leaving = ns.create(&config_map("leaving").with_finalizer());
    ns.delete(&leaving);
    ns.annotate(&leaving, DELETE_WITH, "service/owner").assert_unstamped();
    ns.remove_finalizers(&leaving);
    ns.assert_goes(&leaving);
}

#[test]
fn the_registration_names_exact_resources_and_no_subresource_pod_lease_or_event() {
    let admin = Sandbox::shared().admin();
    let mut resources = Vec::new();
    for kind in ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"] {
        let configuration = admin.read(&object("admissionregistration.k8s.io/v1", kind, "ownerstamp"));
        let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
        for rule in items(&configuration["webhooks"]).iter().flat_map(|webhook| items(&webhook["rules"])) {
            assert!(!items(&rule["apiGroups"]).contains(&json!("*")), "{rule}");
            resources.extend(items(&rule["resources"]).iter().map(|name| name.as_str().unwrap().to_owned()));
        }
    }
    assert!(resources.contains(&"deployments".into()) && resources.contains(&"widgets".into()));
    for resource in resources {
        assert!(!resource.contains(['*', '/']), "{resource}");
        assert!(!["pods", "leases", "events", "nodes"].contains(&&*resource), "{resource}");
    }
}

#[test]
fn a_kind_that_a_rule_names_is_in_scope_even_pods() {
    let sandbox =
        Sandbox::exclusive("rules: [{name: teams, match: {kinds: [Pod, Service]}, labels: {team: a}}]");
    let ns = sandbox.namespace("named-kinds");
    for manifest in [pod("p"), service("s")] {
        assert_eq!(ns.create(&manifest).label("team"), Some("a"));
    }
    ns.create(&secret("s")).assert_unstamped();
}

#[test]
fn a_custom_resource_is_stamped_alike_through_each_of_its_versions() {
    let ns = Sandbox::shared().namespace("versions");
    let mut definition = crd("versions.example/v1", "Thing");
    let versions = definition["spec"]["versions"].as_array_mut().unwrap();
    versions.push(versions[0].clone().with(json!({"name": "v1beta1", "storage": false})));
    ns.await_established(&ns.create(&definition));

    let thing =
        |version| object(&format!("versions.example/{version}"), "Thing", "t").delete_with("service/owner");
    ["v1beta1", "v1"].into_iter().for_each(|version| ns.await_intercepted(&thing(version)));
    let created = ns.create(&thing("v1beta1"));
    assert_eq!(created.owners().len(), 1);
    assert_eq!(ns.replace(&thing("v1")).stamps(), created.stamps());
}

#[test]
fn a_namespace_that_the_chart_excludes_is_never_stamped_and_holds_no_owners() {
    let sandbox = Sandbox::private().helm_flags(&["--set=excludedNamespaces={platform}"]).start();
    let (ns, platform) = (sandbox.namespace("included"), sandbox.admin().within("platform"));
    platform.create(&platform.namespace_object());
    platform.try_create(&deployment("web").with_annotation(HISTORY_LIMIT, "many")).quiet().assert_unstamped();
    let dependent = ns.try_create(&widget("w").delete_with("platform/deployment/web")).warned(&["platform"]);
    assert!(dependent.is_stamped());
    dependent.assert_unowned();
}
