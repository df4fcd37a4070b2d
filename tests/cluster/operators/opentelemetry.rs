//! The OpenTelemetry operator copies the labels and annotations of a collector into its pod template, so any change
//! to our stamps on the collector would restart its pods.

use super::reconcile::{Operator, Update};
use super::shapes::*;
use crate::support::*;

#[track_caller]
fn reconcile(operator: &Operator, collector: &Value) -> Value {
    let desired = deployment("collector")
        .with(metadata_of(collector))
        .with(json!({"spec": {"template": metadata_of(collector)}}))
        .controlled_by(collector);
    // It clears the limit at every pass, so it always finds a difference.
    let unset = json!({"spec": {"revisionHistoryLimit": null}});
    operator.repeat(&desired, |live| Update::Replace(live.clone().with(desired.clone()).with(unset.clone())))
}

#[test]
fn no_update_of_a_collector_that_leaves_its_metadata_alone_restarts_its_pods() {
    let user = Sandbox::shared().namespace("otel");
    let collector = tied(&user, widget("traces"));
    let operator = Operator::new(&user, "opentelemetry-operator");
    let before = reconcile(&operator, &collector);
    let manifest = widget("traces")
        .with_label("app", "shop")
        .delete_with(collector.annotation(DELETE_WITH).unwrap())
        .delay("1s");
    let pipeline = user.new_account("pipeline", &["*"]);

    let patched = user.patch(&collector, &json!({"spec": {"size": 2}}));
    for updated in [patched, pipeline.replace(&manifest), pipeline.apply(&manifest)] {
        assert_eq!(reconcile(&operator, &updated)["spec"], before["spec"]);
    }

    assert_eq!(before.owners(), ["Widget/traces"]);
    assert_cleaned_up(&user, &[&collector, &before]);
}

#[test]
fn adopting_a_namespace_restarts_no_collector() {
    let user = Sandbox::shared().namespace("otel");
    let from_before = |manifest: Value| {
        user.create(&manifest.with_label("app", "shop").with_label(MANAGED, "false"));
    };
    from_before(widget("traces").with_annotation("team", "shop"));
    from_before(deployment("web"));
    user.label(&deployment("web"), MANAGED, None);
    let operator = Operator::new(&user, "opentelemetry-operator");
    let before = reconcile(&operator, &user.label(&widget("traces"), MANAGED, None));

    user.ownerstamp(&["adopt", "--apply"]).success();

    assert!(user.read(&deployment("web")).is_stamped());
    assert_eq!(reconcile(&operator, &user.read(&widget("traces")))["spec"], before["spec"]);
}
