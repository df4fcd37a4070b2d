//! Argo CD's and Argo Rollouts' writes, replayed.

use crate::support::*;

const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";

/// Argo CD prunes no object that has an ownerReference.
#[test]
fn what_argo_cd_tracks_gets_a_warning_in_place_of_an_owner_reference() {
    let ns = Sandbox::shared().namespace("argo-cd");
    let owner = ns.create(&service("app"));
    let declaring = |name| config_map(name).delete_with("service/app").delay("0s");
    let tracked = |manifest: Value| manifest.with_annotation(TRACKING_ID, "shop:/ConfigMap:shop/x");
    let warning = ["Argo CD", "[tracked-by-argo-cd]"];

    let by_annotation = ns.try_create(&tracked(declaring("by-annotation"))).warned(&warning);
    let as_argo = ["apply", "--server-side", "--field-manager=argocd-controller", "-o=json"];
    let by_manager = ns.kubectl_with(&as_argo, &declaring("by-manager")).json();
    let taken_over = ns.try_patch(&ns.create(&declaring("taken-over")), &tracked(json!({}))).warned(&warning);
    let declared_later = ns.create(&tracked(deployment("declared-later")));
    let declared_later = ns.try_annotate(&declared_later, DELETE_WITH, "service/app").warned(&warning);
    ns.try_label(&by_annotation, "synced", "again").quiet();
    let untracked = ns.create(&declaring("untracked"));

    let kept = [&by_annotation, &by_manager, &taken_over, &declared_later];
    kept.iter().for_each(|stored| stored.assert_unowned());
    ns.delete(&owner);
    ns.assert_goes(&untracked);
    ns.assert_stay(&kept);
}

#[test]
fn a_required_owner_does_not_refuse_what_argo_cd_tracks_and_declares_one() {
    let sandbox = Sandbox::exclusive("rules: [{match: {kinds: [Widget]}, require: {deleteWith: true}}]");
    let ns = sandbox.namespace("argo-required").dry_run();
    let tracked = widget("w").with_annotation(TRACKING_ID, "x");
    eventually("the rule to deny", || !ns.try_create(&tracked).is_success());
    ns.create(&tracked.delete_with("service/app")).assert_unowned();
}

#[test]
fn a_rollout_keeps_the_revisions_that_its_strategy_needs_and_its_own_10() {
    let ns = Sandbox::shared().namespace("rollouts");
    let rollout = |name, spec| object("argoproj.io/v1alpha1", "Rollout", name).with(json!({"spec": spec}));
    let blue_green = |limit: i64| json!({"strategy": {"blueGreen": {"scaleDownDelayRevisionLimit": limit}}});
    let window = json!({"rollbackWindow": {"revisions": 5}});
    for (spec, limit) in [
        (blue_green(1), 2),
        (blue_green(4), 4),
        (window.clone(), 5),
        (json!({"revisionHistoryLimit": 10}), 10),
    ] {
        assert_eq!(ns.dry_run().create(&rollout("new", spec)).history_limit(), Some(limit));
    }

    for (name, user) in [("by-a-person", ns.clone()), ("by-ci", ns.new_account("ci", &["create", "patch"]))] {
        let after = |spec| user.apply(&rollout(name, spec)).history_limit().unwrap();
        assert_eq!([blue_green(1), blue_green(3), window.clone(), blue_green(1)].map(after), [2, 3, 5, 5]);
    }
}
