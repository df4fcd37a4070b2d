//! An anchored object can be taken back up to the last moment.

use super::*;

/// The Anchor is past its time, and only its namespace's opt-out holds it, when `withdraw` runs.
fn saves_it_at_the_last_moment(withdraw: impl Fn(&Session, &Value) -> Value) {
    let ns = Sandbox::shared().namespace("withdrawn");
    let owner = ns.create(&service("app"));
    let [kept, twin] = ["kept", "twin"].map(|name| bound(&ns, dependent_of("svc/app").named(name)));
    ns.opt_out();
    ns.delete(&owner);
    await_held(&ns, &twin, "opted out");

    withdraw(&ns, &kept).assert_unowned();

    ns.label(&ns.namespace_object(), MANAGED, None);
    ns.assert_goes(&twin);
    ns.assert_stay(&[&kept]);
}

#[test]
fn by_a_keep_marker() {
    saves_it_at_the_last_moment(|ns, object| ns.annotate(object, KEEP, "keep"));
}

#[test]
fn by_a_keep_marker_that_is_a_label() {
    saves_it_at_the_last_moment(|ns, object| {
        ns.label(object, "kustomize.toolkit.fluxcd.io/prune", "disabled")
    });
}

#[test]
fn by_the_markers_with_which_flux_and_kpt_leave_an_object_alone() {
    let ns = Sandbox::shared().namespace("other-markers");
    let Pair { owner, dependent: twin } = pair(&ns, service("app"));
    let kept = [
        ("kustomize.toolkit.fluxcd.io/reconcile", "disabled"),
        ("kustomize.toolkit.fluxcd.io/ssa", "Ignore"),
        ("cli-utils.sigs.k8s.io/on-remove", "keep"),
        ("client.lifecycle.config.k8s.io/deletion", "detach"),
    ]
    .map(|(key, value)| ns.annotate(&ns.create(&dependent_of("svc/app")), key, value));
    let merged =
        ns.create(&dependent_of("svc/app").with_annotation("kustomize.toolkit.fluxcd.io/ssa", "Merge"));
    ns.await_anchor(&merged, "Bound");

    ns.delete(&owner);
    [&twin, &merged].into_iter().for_each(|gone| ns.assert_goes(gone));
    ns.assert_stay(&kept.each_ref());
}

#[test]
fn by_opting_out() {
    saves_it_at_the_last_moment(|ns, object| ns.label(object, MANAGED, "false"));
}

#[test]
fn by_declaring_none() {
    saves_it_at_the_last_moment(|ns, object| ns.annotate(object, DELETE_WITH, "none"));
}

#[test]
fn by_a_replace_without_the_declaration() {
    saves_it_at_the_last_moment(|ns, object| ns.replace(&secret(object.name())));
}

#[test]
fn taking_a_keep_marker_off_after_the_owner_went_deletes_nothing() {
    let ns = Sandbox::shared().namespace("unmarked");
    let Pair { owner, dependent: twin } = pair(&ns, service("app"));
    let kept = [dependent_of("svc/app"), dependent_of("svc/app").delay("0s")]
        .map(|manifest| ns.annotate(&ns.create(&manifest), KEEP, "keep"));
    ns.delete(&owner);
    ns.assert_goes(&twin);

    let unmarked = kept.map(|object| ns.annotate(&object, KEEP, None));
    ns.assert_stay(&unmarked.each_ref());
}

#[test]
fn a_longer_delay_counts_at_once() {
    let ns = Sandbox::shared().namespace("longer-delay");
    let Pair { owner, dependent: twin } = pair(&ns, service("app"));
    let kept = [dependent_of("svc/app"), dependent_of("svc/app").delay("0s")]
        .map(|manifest| ns.annotate(&ns.create(&manifest), DELETE_DELAY, "1h"));

    ns.delete(&owner);
    ns.assert_goes(&twin);
    ns.assert_stay(&kept.each_ref());
}

/// Where nothing may be added, the second pod cannot become an owner.
#[test]
fn an_opt_out_does_not_make_an_object_go_with_the_first_of_the_pods_that_write_it() {
    let ns = Sandbox::shared().namespace("sibling-pods");
    ns.grant(&ns.user_name("default"), &["create", "patch"], "widgets");
    let [first, second] = ["first", "second"].map(|name| ns.create(&pod(name)));
    let [shared, twin] =
        ["shared", "twin"].map(|name| ns.as_pod(&first).create(&widget(name).delete_with("creator-pod")));
    ns.opt_out();

    ns.as_pod(&second).patch(&shared, &json!({"spec": {"size": 2}}));
    ns.label(&ns.namespace_object(), MANAGED, None);
    ns.delete(&first);

    ns.assert_goes(&twin);
    ns.assert_stay(&[&shared]);
}

/// That is how a native dependent is freed, so whoever does it must not be left believing that it worked.
#[test]
fn taking_the_reference_off_by_hand_frees_nothing_and_says_what_does() {
    let ns = Sandbox::shared().namespace("by-hand");
    let Pair { owner, dependent: twin } = pair(&ns, service("app"));
    let kept = ns.create(&dependent_of("svc/app"));

    for object in [&kept, &twin] {
        let stored = ns.try_patch(object, &json!({"metadata": {"ownerReferences": null}})).warned(&[MANAGED]);
        assert_eq!(stored.owner_references(), object.owner_references());
    }
    ns.label(&kept, MANAGED, "false");
    ns.delete(&owner);

    ns.assert_goes(&twin);
    ns.assert_stay(&[&kept]);
}

/// Writes to pods reach the server only while a rule names them.
#[test]
fn a_keep_marker_counts_on_a_kind_that_no_rule_names_any_more() {
    let sandbox = Sandbox::exclusive("rules: [{name: pods, match: {kinds: [Pod]}}]");
    let ns = sandbox.namespace("unnamed-kind");
    let Pair { owner, dependent: twin } = pair(&ns, service("app"));
    let manifest = pod("kept").delete_with("svc/app").delay("1s");
    eventually("pods to be intercepted", || ns.dry_run().create(&manifest).is_stamped());
    let kept = ns.create(&manifest);

    sandbox.set_policy("{}");
    eventually("pods to be left alone", || {
        !ns.dry_run().create(&manifest.clone().named("probe")).is_stamped()
    });
    ns.annotate(&kept, KEEP, "keep");
    ns.delete(&owner);

    ns.assert_goes(&twin);
    ns.assert_stay(&[&kept]);
}
