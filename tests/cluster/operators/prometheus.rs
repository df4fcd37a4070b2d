//! prometheus-operator copies the metadata of a Prometheus to a StatefulSet, and replaces that when a hash changes.

use super::reconcile::{Operator, Update};
use super::shapes::*;
use crate::support::*;

#[test]
fn a_change_of_stamps_reaches_the_stateful_set_but_not_its_pods() {
    let user = Sandbox::shared().namespace("prometheus");
    let prometheus = tied(&user, widget("main"));
    let operator = Operator::new(&user, "prometheus-operator");
    let reconcile = |prometheus: &Value| {
        const INPUTS: &str = "prometheus-operator-input-hash";
        let desired = stateful_set("main")
            .with(metadata_of(prometheus))
            .with_annotation(INPUTS, &metadata_of(prometheus).to_string())
            .controlled_by(prometheus);
        operator.converge(&desired, |live| {
            (live.annotation(INPUTS) != desired.annotation(INPUTS))
                .then(|| Update::Replace(metadata_of(live).with(desired.clone())))
        })
    };

    let before = reconcile(&prometheus);
    let after = reconcile(&user.label(&prometheus, "app", "cart"));

    assert_eq!(after.label("app"), Some("cart"));
    assert_eq!((&after["spec"], &after["metadata"]["generation"]), (&before["spec"], &json!(1)));
    assert_eq!(after.owners(), ["Widget/main"]);
    assert_cleaned_up(&user, &[&prometheus, &after]);
}
