//! Knative copies the labels and annotations of a Service to a Configuration, and wants them exactly equal.

use super::reconcile::{Operator, Update};
use super::shapes::*;
use crate::support::*;

#[track_caller]
fn reconcile(operator: &Operator, service: &Value) -> Value {
    let desired = gadget("web").with(metadata_of(service)).controlled_by(service);
    operator.converge(&desired, |live| {
        (metadata_of(live) != metadata_of(&desired)).then(|| {
            let labelled = taking(live.clone(), "/metadata/labels", &desired);
            Update::Replace(taking(labelled, "/metadata/annotations", &desired))
        })
    })
}

#[test]
fn a_configuration_follows_every_change_to_its_services_stamps() {
    let user = Sandbox::shared().namespace("knative");
    let service = tied(&user, widget("web"));
    let operator = Operator::new(&user, "controller");
    reconcile(&operator, &service);

    let kept = reconcile(&operator, &user.annotate(&service, "helm.sh/resource-policy", "keep"));
    let service = user.annotate(&service, "helm.sh/resource-policy", None);
    let configuration = reconcile(&operator, &service);

    assert_eq!([kept.owners(), configuration.owners()], [["Widget/web"]; 2]);
    user.await_anchor(&service, "Bound");
    user.assert_stay(&[&configuration]);
    assert_cleaned_up(&user, &[&service, &configuration]);
}

#[test]
fn a_configuration_follows_its_services_prune_below() {
    let user = Sandbox::shared().namespace("knative");
    let service = user.create(&widget("web").with_annotation("team", "shop"));
    let operator = Operator::new(&user, "controller");
    reconcile(&operator, &service);

    let configuration = reconcile(&operator, &user.annotate(&service, PRUNE_BELOW, "2"));

    assert_eq!(configuration.annotation(PRUNE_BELOW), Some("2"));
}
