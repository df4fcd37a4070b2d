//! Rancher patches in whatever of a manifest the live object lacks, and Fleet reports that same difference as drift.
//! Both find their objects by a label, and need no ownerReference.

use super::reconcile::{Operator, Update};
use super::shapes::*;
use crate::support::*;

const SET: &str = "objectset.rio.cattle.io/hash";

#[track_caller]
fn apply(operator: &Operator, manifest: &Value) -> Value {
    operator.converge(manifest, |live| {
        (!covers(live, manifest)).then(|| Update::StrategicPatch(manifest.clone()))
    })
}

#[test]
fn wrangler_finds_no_difference_and_what_it_declares_is_cleaned_up() {
    let admin = Sandbox::shared().namespace("wrangler");
    let operator = Operator::new(&admin, "rancher");
    let agent = |version| deployment("agent").version(version).with_label(SET, "a1");
    let (first, second) = (apply(&operator, &agent(0)), apply(&operator, &agent(1)));
    let [plain, declared] =
        [config_map("plain"), config_map("declared").delete_with("deployment/agent").delay("1s")]
            .map(|it| apply(&operator, &it.with_label(SET, "a1")));
    assert!(first.is_stamped());
    assert_eq!(second.stamps(), first.stamps());
    admin.await_anchor(&declared, "Bound");

    admin.delete(&second);

    admin.assert_goes(&declared);
    admin.assert_stay(&[&plain]);
}

#[test]
fn wrangler_gets_a_limit_of_10_that_it_spells_out() {
    let admin = Sandbox::shared().namespace("wrangler");
    let operator = Operator::new(&admin, "rancher");
    let manifest = deployment("agent").with_label(SET, "a1").with_history_limit(10);
    operator.create(&manifest);

    assert_eq!(apply(&operator, &manifest).history_limit(), Some(10));
}

#[test]
fn fleet_sees_no_drift_in_a_chart_that_spells_out_a_limit_of_10() {
    let admin = Sandbox::shared().namespace("fleet");
    let manifest = deployment("web").with_label(SET, "a1").with_history_limit(10);

    let live = Operator::new(&admin, "fleet-agent").create(&manifest);

    assert!(covers(&live, &manifest), "{live}");
}
