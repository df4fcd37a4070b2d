//! KEDA copies the labels and annotations of a ScaledObject to an autoscaler, and replaces that if one is missing.

use super::reconcile::{Operator, Update};
use super::shapes::*;
use crate::support::*;

#[test]
fn an_autoscaler_keeps_the_metadata_of_a_tied_scaled_object_and_goes_with_it() {
    let user = Sandbox::shared().namespace("keda");
    let scaled = tied(&user, widget("web"));
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let desired = object("autoscaling/v2", "HorizontalPodAutoscaler", "keda-hpa-web")
        .with(json!({"spec": {"maxReplicas": 3, "scaleTargetRef": target}}))
        .with(metadata_of(&scaled))
        .controlled_by(&scaled);

    let autoscaler = Operator::new(&user, "keda-operator")
        .converge(&desired, |live| (!covers(live, &desired)).then(|| Update::Replace(desired.clone())));

    assert_eq!(autoscaler.owners(), ["Widget/web"]);
    user.assert_stay(&[&autoscaler]);
    assert_cleaned_up(&user, &[&scaled, &autoscaler]);
}
