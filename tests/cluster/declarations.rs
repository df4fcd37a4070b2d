//! How owners may be spelled, and what a mistake gets.

use crate::support::*;

#[test]
fn a_kind_is_spelled_in_any_way_that_kubectl_accepts() {
    let ns = Sandbox::shared().namespace("spelling");
    ns.create(&deployment("web"));
    ns.create(&widget("web"));
    let owners =
        |text: &str| ns.dry_run().try_create(&secret("s").delete_with(text).delay("0s")).quiet().owners();
    for kind in [
        "deployment",
        "deployments",
        "deploy",
        "Deployment",
        "DEPLOY",
        "deployments.apps",
        "Deployment.v1.apps",
    ] {
        assert_eq!(owners(&format!("{kind}/web")), ["Deployment/web"], "{kind}");
    }
    for kind in ["widget", "widgets.example.com", "Widget.example.com", "widgets.v1.example.com"] {
        assert_eq!(owners(&format!("{kind}/web")), ["Widget/web"], "{kind}");
    }
    for text in [" deploy/web\n", &format!("{}/deploy/web", ns.namespace)] {
        assert_eq!(owners(text), ["Deployment/web"], "{text:?}");
    }
}

#[test]
fn a_malformed_value_is_denied_with_the_value_and_an_example() {
    let ns = Sandbox::shared().namespace("malformed");
    let valid = ns.create(&deployment("valid").delete_with("service/owner"));
    let mistakes: [(&str, &[&str]); 5] = [
        (
            DELETE_WITH,
            &["argo-ui", "deployment/", "/argo-ui", "a/b/c/d", "svc/a b", "svc/..", "svc/a, none", ""],
        ),
        (DELETE_DELAY, &["soon", "10", "-5m", "99999999999999999999h", ""]),
        (HISTORY_LIMIT, &["many", "-1", "1.5", "4294967296", ""]),
        (APPLY_NUMBER, &["seven", "-1", "99999999999999999999", ""]),
        (PRUNE_BELOW, &["eight", "-1", ""]),
    ];
    for (key, values) in mistakes {
        for value in values {
            let new = deployment("new").delete_with("service/owner").with_annotation(key, value);
            ns.try_create(&new).denied(&[key, value, "Example"]);
            ns.try_annotate(&valid, key, *value).denied(&[key, value, "Example"]);
        }
    }
    ns.try_create(&secret("s").delete_with("argo-ui")).denied(&["argo-ui"]);
    ns.try_annotate(&ns.create(&service("owner")), PRUNE_BELOW, "eight").denied(&["eight"]);
}

#[test]
fn an_unknown_key_gets_a_warning_that_names_the_nearest_known_one() {
    let ns = Sandbox::shared().namespace("typos").dry_run();
    for (typo, known) in
        [("ownerstamp.io/delete-whit", DELETE_WITH), ("ownerstamp.io/historylimit", HISTORY_LIMIT)]
    {
        for manifest in [deployment("web"), config_map("c")] {
            ns.try_create(&manifest.with_annotation(typo, "3")).warned(&[typo, known]).assert_unowned();
        }
    }
}

#[test]
fn an_owner_that_cannot_be_resolved_gives_no_reference_and_a_warning_with_the_cure() {
    let ns = Sandbox::shared().namespace("unresolved");
    ns.create(&service("known"));
    for (owners, words) in [
        ("gizmo/g", &["gizmo"][..]),
        ("gadget/g", &["ownerKinds", "gadgets.example.com"]),
        ("secret/s", &["Secrets"]),
        ("kube-system/service/dns", &["kube-system"]),
        ("service/known, gizmo/g", &["gizmo"]),
    ] {
        ns.try_create(&widget("").generate_name("w-").delete_with(owners)).warned(words).assert_unowned();
    }
    assert!(ns.anchors().is_empty());
}

#[test]
fn an_object_cannot_own_itself() {
    let ns = Sandbox::shared().namespace("itself");
    ns.try_create(&widget("new").delete_with("widget/new")).warned(&["itself"]).assert_unowned();
    let existing = ns.create(&widget("existing").delay("0s"));
    ns.try_annotate(&existing, DELETE_WITH, "widget/existing").warned(&["itself"]).assert_unowned();
    assert_eq!(ns.create(&gadget("new").delete_with("widget/new")).owners().len(), 1);
}

#[test]
fn a_declaration_that_can_have_no_effect_gets_a_warning_and_a_finding() {
    let ns = Sandbox::shared().namespace("no-effect");
    let parent = ns.create(&widget("parent").delete_with("svc/app"));
    let controlled = |name| config_map(name).controlled_by(&parent);
    ns.try_create(&controlled("declaring").delete_with("svc/app")).warned(&[DELETE_WITH, "controller"]);
    let inherited = json!({"metadata": {"annotations": parent["metadata"]["annotations"]}});
    ns.try_create(&controlled("inheriting").with(inherited)).quiet();
    ns.roll_out(&ns.create(&deployment("web").delete_with("svc/app")));
    let found = ns.ownerstamp(&["scan", "--only=unresolved-declaration", "-o=name"]).success();
    assert_eq!(found.trim(), "configmap/declaring");

    let configuration =
        configurations()[1].clone().named(&ns.namespace).delete_with(&format!("{}/svc/app", ns.namespace));
    let reply = ns.try_create(&configuration);
    assert!(reply.warnings.concat().contains("has no effect: this kind is never stamped"), "{reply:?}");
    let found = ns.sandbox.ownerstamp(&["scan", "--only=unresolved-declaration", "-o=name"]).success();
    assert!(
        found.contains(&format!(
            "validatingwebhookconfiguration.admissionregistration.k8s.io/{}",
            ns.namespace
        )),
        "{found}"
    );
    ns.delete(&configuration);
}
