//! Exports carry references whose UIDs are stale, and a stale UID deletes at once.

use super::*;

/// One dependent of Service `app` with a direct reference, and one with an Anchor.
fn dependents(ns: &Session) -> [Value; 2] {
    let manifest = |name| config_map(name).delete_with("svc/app");
    [ns.create(&manifest("direct").delay("0s")), bound(ns, manifest("anchored").delay("1s"))]
}

/// Exports of dependents that have since gone with their owner.
fn stale_exports(ns: &Session) -> [Value; 2] {
    let owner = ns.create(&service("app"));
    let originals = dependents(ns);
    ns.delete(&owner);
    originals.iter().for_each(|original| ns.assert_goes(original));
    originals.map(Object::exported)
}

#[track_caller]
fn stay_until_the_owner_goes(ns: &Session, objects: &[Value]) {
    ns.assert_stay(&objects.iter().collect::<Vec<_>>());
    ns.delete(&service("app"));
    objects.iter().for_each(|object| ns.assert_goes(object));
}

#[test]
fn a_restore_after_its_owner_goes_with_the_new_owner() {
    let ns = Sandbox::shared().namespace("restore-after");
    let exports = stale_exports(&ns);
    ns.create(&service("app"));
    stay_until_the_owner_goes(&ns, &exports.map(|export| ns.create(&export)));
}

#[test]
fn a_restore_before_its_owner_waits_for_it() {
    let ns = Sandbox::shared().namespace("restore-before");
    let restored = stale_exports(&ns).map(|export| ns.create(&export));
    ns.assert_stay(&restored.each_ref());

    ns.create(&service("app"));
    restored.iter().for_each(|object| drop(ns.await_anchor(object, "Bound")));
    stay_until_the_owner_goes(&ns, &restored);
}

fn an_export_is_written_over_living_objects(args: &[&str]) {
    let ns = Sandbox::shared().namespace("export-over");
    let exports = list_of(&stale_exports(&ns));
    ns.create(&service("app"));
    let living = dependents(&ns);

    for _ in 0..2 {
        ns.kubectl_with(args, &exports).success();
        for object in &living {
            assert_eq!(ns.read(object).owner_references(), object.owner_references());
        }
    }
    stay_until_the_owner_goes(&ns, &living);
}

#[test]
fn an_export_that_is_applied_over_a_living_object_leaves_it_its_owner() {
    an_export_is_written_over_living_objects(&["apply"]);
}

#[test]
fn so_does_one_that_is_applied_on_the_server() {
    an_export_is_written_over_living_objects(&["apply", "--server-side", "--force-conflicts"]);
}

#[test]
fn so_does_one_that_replaces_it() {
    an_export_is_written_over_living_objects(&["replace"]);
}

#[test]
fn an_export_does_not_tie_a_living_object_that_has_no_owner() {
    let ns = Sandbox::shared().namespace("export-unowned");
    let exports = stale_exports(&ns);
    let twin = pair(&ns, service("app"));
    let living = exports.each_ref().map(|export| ns.create(&config_map(export.name())));

    for export in &exports {
        ns.try_patch(export, export).warned(&["[outdated-record]"]).assert_unowned();
    }
    ns.delete(&twin.owner);
    ns.assert_goes(&twin.dependent);
    ns.assert_stay(&living.each_ref());
}

#[test]
fn a_restore_into_a_namespace_that_has_opted_out_sheds_its_references() {
    let ns = Sandbox::shared().namespace("restore-out");
    let exports = stale_exports(&ns);
    ns.opt_out();
    let restored = exports.each_ref().map(|export| ns.create(export));
    let unrecorded = exports[0].clone().named("twin").with(json!({"metadata": {"annotations": null}}));

    ns.assert_goes(&ns.create(&unrecorded));
    ns.assert_stay(&restored.each_ref());
}

/// A backup of a whole namespace holds its Anchors too, each with the state that it had then.
#[test]
fn a_restored_anchor_does_not_bring_its_state_along() {
    let ns = Sandbox::shared().namespace("restore-anchor");
    let Pair { owner, dependent } = pair(&ns, service("app"));
    let anchor = ns.anchor_of(&dependent);
    ns.delete(&owner);
    ns.assert_goes(&dependent);

    let restored = ns.create(&dependent.exported());
    let export = anchor.clone().exported().with(json!({"status": anchor["status"]}));
    ns.kubectl_with(&["apply"], &export);
    ns.assert_stay(&[&restored]);

    ns.create(&service("app"));
    ns.await_anchor(&restored, "Bound");
    stay_until_the_owner_goes(&ns, &[restored]);
}

#[test]
fn an_anchor_that_is_restored_without_its_status_takes_dependents() {
    let ns = Sandbox::shared().namespace("bare-anchor");
    let Pair { owner, dependent } = pair(&ns, service("app"));
    let anchor = ns.anchor_of(&dependent);
    ns.delete(&owner);
    ns.assert_goes(&dependent);

    let bare = ns.create(&anchor.exported());
    let restored = ns.try_create(&dependent.exported()).quiet();
    assert_eq!(ns.anchor_of(&restored).uid(), bare.uid());
    ns.create(&service("app"));
    ns.await_anchor(&restored, "Bound");
    stay_until_the_owner_goes(&ns, &[restored]);
}

#[test]
fn copied_labels_tie_nothing() {
    let ns = Sandbox::shared().namespace("copied-labels");
    let Pair { owner, dependent } = pair(&ns, service("app"));
    let labels = json!({"metadata": {"labels": dependent["metadata"]["labels"]}});
    assert_eq!(labels.label(OWNER_NAME), Some("app"));
    let copies = [widget("copy"), secret("copy")].map(|copy| ns.create(&copy.with(labels.clone())));

    ns.delete(&owner);
    ns.assert_goes(&dependent);
    ns.assert_stay(&copies.each_ref());
}
