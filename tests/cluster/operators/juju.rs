//! Juju 3 reads the StatefulSet of a charm, replaces its annotations and pod template, and sends all that as a patch.

use super::reconcile::{Operator, Update};
use super::shapes::*;
use crate::support::*;

#[test]
fn a_sidecar_charms_stateful_set_keeps_its_stamps_through_an_upgrade() {
    let model = Sandbox::shared().namespace("juju");
    let operator = Operator::new(&model, "juju");
    let ensure = |version| {
        let desired = stateful_set("db")
            .version(version)
            .with_label("app.kubernetes.io/name", "db")
            .with_label("app.kubernetes.io/managed-by", "juju")
            .with_annotation("juju.is/version", "3.6.0");
        operator.repeat(&desired, |live| {
            let annotated = taking(live.clone(), "/metadata/annotations", &desired);
            Update::StrategicPatch(taking(annotated, "/spec/template", &desired))
        })
    };

    let (installed, upgraded) = (ensure(0), ensure(1));

    assert_eq!(upgraded.stamps(), installed.stamps());
    assert_eq!(upgraded.label(APP), Some("db"));
    assert_eq!(upgraded.history_limit(), Some(if model.sandbox.minor_version() < 33 { 10 } else { 0 }));
    upgraded.assert_unowned();
}
