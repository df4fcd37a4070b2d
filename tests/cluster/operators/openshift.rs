//! The operators of OpenShift itself write Deployments with no controller reference, and merge labels and annotations.

use super::reconcile::{Operator, Update};
use super::shapes::*;
use crate::support::*;

/// library-go writes the whole spec when its hash annotation or the generation that it remembers is out of date.
#[test]
fn library_go_writes_once_for_each_version_and_the_limit_stays() {
    let admin = Sandbox::shared().namespace("library-go");
    let operator = Operator::new(&admin, "console-operator");
    for version in 0..2 {
        let desired = deployment("console")
            .version(version)
            .with_annotation("operator.openshift.io/spec-hash", &version.to_string());
        let generation = json!({"metadata": {"generation": version + 1}});

        let live = operator.converge(&desired, |live| {
            (!covers(live, &metadata_of(&desired)) || !covers(live, &generation)).then(|| {
                let merged = live.clone().with(json!({"metadata": desired["metadata"]}));
                Update::Replace(taking(merged, "/spec", &desired))
            })
        });

        assert_eq!((live.history_limit(), live.is_stamped()), (Some(2), true));
        live.assert_unowned();
    }
}

/// The cluster version operator corrects each field that its manifest sets, on the object that it read.
#[track_caller]
fn sync(manifest: &Value) -> Value {
    let admin = Sandbox::shared().namespace("cvo");
    let operator = Operator::new(&admin, "cluster-version-operator");
    operator.create(manifest);
    operator.converge(manifest, |live| {
        (!covers(live, manifest)).then(|| Update::Replace(live.clone().with(manifest.clone())))
    })
}

#[test]
fn the_cluster_version_operator_accepts_our_limit_and_keeps_its_own() {
    assert_eq!(sync(&deployment("dns")).history_limit(), Some(2));
    assert_eq!(sync(&deployment("dns").with_history_limit(5)).history_limit(), Some(5));
}

#[test]
fn the_cluster_version_operator_gets_a_limit_of_10_that_it_spells_out() {
    assert_eq!(sync(&deployment("dns").with_history_limit(10)).history_limit(), Some(10));
}
