//! Velero restores objects without their ownerReferences, so what had a controller arrives without one.

use super::reconcile::{Operator, Update};
use super::shapes::*;
use crate::support::*;

/// A create, and then a patch that brings back the original's `managedFields`.
#[track_caller]
pub(super) fn restore(velero: &Operator, backed_up: &Value) -> Value {
    let writers = json!({"metadata": {"managedFields": backed_up["metadata"]["managedFields"]}});
    let dropped = json!({"metadata": {"namespace": null, "generation": null, "ownerReferences": null}});
    let manifest = backed_up.clone().exported().with(dropped).with_label("velero.io/restore-name", "monday");
    velero.create(&manifest.clone().with(writers.clone()));
    velero.session.patch(&manifest, &writers)
}

fn namespaces<'a>() -> (Session<'a>, Session<'a>) {
    (Sandbox::shared().namespace("backed-up"), Sandbox::shared().namespace("restored"))
}

#[test]
fn a_restored_object_is_tied_anew_and_a_child_that_inherited_its_annotations_is_not() {
    let (source, target) = namespaces();
    let owner = source.create(&service("web"));
    let parents = [("anchored", "1s"), ("direct", "0s")]
        .map(|(name, delay)| source.create(&widget(name).delete_with("service/web").delay(delay)));
    let child = config_map("child").with(metadata_of(&parents[0])).controlled_by(&parents[0]);
    let child = Operator::new(&source, "operator").create(&child);
    let velero = Operator::new(&target, "velero");

    let [owner, anchored, direct, child] =
        [&owner, &parents[0], &parents[1], &child].map(|it| restore(&velero, it));

    child.assert_unowned();
    assert_eq!(direct.owner_references()[0]["uid"], owner.uid());
    target.await_anchor(&anchored, "Bound");
    target.assert_stay(&[&anchored, &direct]);
    target.delete(&owner);
    target.assert_goes(&anchored);
    target.assert_goes(&direct);
    target.assert_stay(&[&child]);
    source.assert_alive(&[&parents[0], &parents[1]]);
}

#[test]
fn a_restored_deployment_has_the_limit_that_it_had() {
    let (source, target) = namespaces();
    let operator = Operator::new(&source, "operator");
    let ours = operator.create(&deployment("ours"));
    let applied = operator.apply(&deployment("applied").with_history_limit(10));
    operator.create(&deployment("raised").with_history_limit(5));
    let raised = operator.session.patch(&deployment("raised"), &json!({}).with_history_limit(10));
    let velero = Operator::new(&target, "velero");

    let limits =
        [&ours, &applied, &raised].map(|it| (it.history_limit(), restore(&velero, it).history_limit()));

    assert_eq!(limits, [2, 10, 10].map(|limit| (Some(limit), Some(limit))));
}

/// Some operators, Opstree's for Redis among them, select pods by all the labels of their custom resource.
#[test]
fn a_restored_selector_still_matches_the_labels_of_its_restored_custom_resource() {
    let (source, target) = namespaces();
    let desired = |redis: &Value| {
        let pods = labels(redis).with(json!({"velero.io/restore-name": null}));
        let spec = json!({"selector": {"matchLabels": pods}, "template": {"metadata": {"labels": pods}}});
        stateful_set("cache").with(json!({"spec": spec})).controlled_by(redis)
    };
    let redis = source.create(&widget("cache").with_label("app", "shop"));
    let workload = Operator::new(&source, "redis-operator").create(&desired(&redis));
    let velero = Operator::new(&target, "velero");

    let [redis, workload] = [&redis, &workload].map(|it| restore(&velero, it));

    let desired = desired(&redis);
    let updated =
        Operator::new(&target, "redis-operator").repeat(&desired, |_| Update::Replace(desired.clone()));
    assert_eq!(updated["spec"]["template"], workload["spec"]["template"]);
}
