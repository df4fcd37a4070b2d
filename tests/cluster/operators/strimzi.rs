//! Strimzi copies the labels of a Kafka to its children and their pods. It owns them without `controller`, and
//! compares whole objects.

use super::reconcile::{Operator, Update};
use super::shapes::*;
use crate::support::*;

fn labelled_as(kafka: &Value) -> Value {
    json!({"metadata": {"labels": labels(kafka).with(json!({"app.kubernetes.io/name": "kafka"}))}})
}

#[test]
fn a_pod_set_stays_as_it_was_written() {
    let user = Sandbox::shared().namespace("strimzi");
    let kafka = tied(&user, widget("events"));
    let pod_set =
        gadget("brokers").with(labelled_as(&kafka)).with(json!({"spec": {"pods": [labelled_as(&kafka)]}}));
    let desired = loosely_owned(pod_set, &kafka, true);
    let compared = |it: &Value| (metadata_of(it), it.owner_references(), it["spec"].clone());

    let live = Operator::new(&user, "strimzi").converge(&desired, |live| {
        (compared(live) != compared(&desired)).then(|| Update::Replace(desired.clone()))
    });

    user.assert_stay(&[&live]);
    assert_cleaned_up(&user, &[&kafka, &live]);
}

/// The API server's defaults alone make a Deployment differ, so it is written at every pass.
#[test]
fn a_deployment_that_is_written_whole_at_every_pass_does_not_change() {
    const REVISION: &str = "deployment.kubernetes.io/revision";
    let user = Sandbox::shared().namespace("strimzi");
    let kafka = tied(&user, widget("events"));
    let exporter = deployment("exporter").with(labelled_as(&kafka));
    let desired =
        loosely_owned(exporter.with(json!({"spec": {"template": labelled_as(&kafka)}})), &kafka, true);

    let live = Operator::new(&user, "strimzi").repeat(&desired, |live| {
        let revision = live.annotation(REVISION);
        Update::Replace(
            revision.iter().fold(desired.clone(), |it, number| it.with_annotation(REVISION, number)),
        )
    });

    assert!(covers(&live["spec"], &desired["spec"]), "{live}");
    assert_eq!(live.owners(), ["Widget/events"]);
    assert_cleaned_up(&user, &[&kafka, &live]);
}
