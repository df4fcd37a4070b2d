//! Deleting Anchors, the chart or its CRDs keeps every dependent.

use super::*;

const ADMISSION: &str = "admissionregistration.k8s.io/v1";

#[test]
fn deleting_all_anchors_is_refused_and_with_the_advised_option_frees_their_dependents() {
    let ns = Sandbox::shared().namespace("all-anchors");
    let freed = ["a", "b"].map(|name| pair(&ns, service(name)));
    let dependents = freed.each_ref().map(|pair| &pair.dependent);

    assert!(ns.kubectl(&["delete", "anchors", "--all"]).failure().contains("--cascade=orphan"));
    assert_eq!(ns.anchors().len(), 2);
    ns.assert_stay(&dependents);

    ns.sandbox.await_known_to_collector(dependents[1]);
    ns.kubectl(&["delete", "anchors", "--all", "--cascade=orphan"]).success();
    ns.label(dependents[0], "edited", "later").assert_unowned();
    let twin = bound(&ns, dependent_of("svc/a"));
    freed.iter().for_each(|pair| ns.delete(&pair.owner));
    ns.assert_goes(&twin);
    ns.assert_stay(&dependents);
}

#[test]
fn a_terminating_anchor_is_never_referenced() {
    let ns = Sandbox::shared().namespace("terminating-anchor");
    let Pair { owner, dependent: freed } = pair(&ns, service("app"));
    let anchor = ns.anchor_of(&freed);
    ns.patch(&anchor, &json!({"metadata": {"finalizers": ["orphan", "example.com/hold"]}}));
    ns.sandbox.await_known_to_collector(&freed);
    ns.try_delete(&anchor, "Orphan").accepted();
    eventually_eq("the collector to finish", json!(["example.com/hold"]), || {
        ns.read(&anchor)["metadata"]["finalizers"].take()
    });

    let late = ns.try_create(&dependent_of("svc/app")).warned(&["being deleted"]);
    late.assert_unowned();

    ns.remove_finalizers(&anchor);
    let twin = bound(&ns, dependent_of("svc/app"));
    ns.delete(&owner);
    ns.assert_goes(&twin);
    ns.assert_stay(&[&freed, &late]);
}

/// A policy that lets no other delete of this namespace's Anchors through shows what the server sends.
#[test]
fn the_server_deletes_an_anchor_in_the_background_and_only_as_it_last_saw_it() {
    let ns = Sandbox::shared().namespace("preconditions");
    let expression = "request.options.propagationPolicy == 'Background' \
        && request.options.preconditions.uid == oldObject.metadata.uid \
        && request.options.preconditions.resourceVersion == oldObject.metadata.resourceVersion";
    let rule = json!({"apiGroups": ["ownerstamp.io"], "apiVersions": ["*"], "resources": ["anchors"], "operations": ["DELETE"]});
    let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": ns.namespace}});
    ns.create(&object(ADMISSION, "ValidatingAdmissionPolicy", &ns.namespace).with(json!({"spec": {
        "matchConstraints": {"resourceRules": [rule], "namespaceSelector": selector},
        "validations": [{"expression": expression}],
    }})));
    let binding = json!({"spec": {"policyName": ns.namespace, "validationActions": ["Deny"]}});
    ns.create(&object(ADMISSION, "ValidatingAdmissionPolicyBinding", &ns.namespace).with(binding));
    let [kept, twin] = ["kept", "twin"].map(|name| pair(&ns, service(name)));
    let anchor = ns.anchor_of(&kept.dependent);
    eventually("the policy to be in force", || !ns.dry_run().try_delete(&anchor, "Orphan").is_success());

    ns.delete(&twin.owner);
    ns.assert_goes(&twin.dependent);
    ns.assert_stay(&[&kept.dependent]);
}

fn uninstall(sandbox: &Sandbox) {
    sandbox.admin().within("ownerstamp").helm(&["uninstall", "ownerstamp"]).success();
    sandbox.kill("ownerstamp");
    let admin = sandbox.admin().dry_run();
    eventually("deletes to pass", || admin.try_delete(&service_account("default"), "Orphan").is_success());
}

#[test]
fn an_orphaning_delete_while_uninstalled_is_honoured_after_a_reinstall() {
    let sandbox = Sandbox::private().start();
    let ns = sandbox.namespace("unseen-orphaning");
    let [orphaned, twin] = ["orphaned", "twin"].map(|name| pair(&ns, service(name)));
    sandbox.await_collector();

    uninstall(&sandbox);
    eventually("the delete to pass", || ns.try_delete(&orphaned.owner, "Orphan").is_success());
    ns.assert_goes(&orphaned.owner);
    sandbox.install(&[]);

    let waiting = ns.await_anchor(&orphaned.dependent, "Waiting");
    assert!(waiting["status"]["message"].as_str().unwrap().contains("webhooks were missing"), "{waiting}");
    ns.assert_stay(&[&orphaned.dependent, &twin.dependent]);
    ns.delete(&twin.owner);
    ns.assert_goes(&twin.dependent);
    ns.assert_stay(&[&orphaned.dependent]);
}

#[test]
fn removing_the_chart_and_the_crds_keeps_the_dependents_of_anchors_in_every_state() {
    let sandbox = Sandbox::private().start();
    let ns = sandbox.namespace("removed");
    let [_, leaving] = ["app", "leaving"].map(|name| ns.create(&service(name)));
    let kept = [
        bound(&ns, dependent_of("svc/leaving").delay("1h")),
        bound(&ns, widget("w").delete_with("svc/app")),
        bound(&ns, cluster_role("r").delete_with(&format!("{}/svc/app", ns.namespace))),
        ns.create(&dependent_of("svc/never")),
    ];
    ns.delete(&leaving);
    ns.await_anchor(&kept[0], "Leaving");
    let without_the_finalizer = ns.create(&gadget("g"));
    let twin = ns.create(&secret("twin").owned_by(&without_the_finalizer));
    sandbox.await_collector();
    for object in [&kept[1], &kept[2], &without_the_finalizer, &twin] {
        sandbox.await_known_to_collector(object);
    }

    uninstall(&sandbox);
    let crds = ["anchors.ownerstamp.io", "clusteranchors.ownerstamp.io", "gadgets.example.com"];
    ns.kubectl(&[&["delete", "crd"], &crds[..]].concat()).success();

    ns.assert_goes(&twin);
    ns.assert_not_collected(&kept.each_ref());
    kept.iter().for_each(|dependent| ns.read(dependent).assert_unowned());
}
