//! `kustomize build`, piped into kubectl. Its users and ways are the pairs that `kubectl.rs` leaves out.

use super::cases::{self, OWNER};
use super::kubectl::{CLIENT_SIDE, Kubectl, SERVER_SIDE};
use super::scenario::{Tool, for_each_user, play};
use super::workplace::{User, Workplace, quiet, stream};
use crate::support::*;

struct Kustomize(Kubectl);

/// Adds what an overlay usually does: labels, annotations, and a ConfigMap with a hash in its name.
fn build(place: &Workplace, manifests: &[Value]) -> String {
    let generated = json!({
        "name": "generated",
        "literals": ["size=1"],
        "options": {"annotations": {DELETE_WITH: format!("service/{OWNER}"), DELETE_DELAY: "1s"}},
    });
    let kustomization = json!({
        "resources": ["objects.yaml"],
        "namespace": place.admin.namespace,
        "labels": [{"pairs": {"app.kubernetes.io/name": "shop"}, "includeTemplates": true}],
        "buildMetadata": ["originAnnotations"],
        "configMapGenerator": [generated],
    });
    place.write("app/objects.yaml", &stream(manifests));
    place.write("app/kustomization.yaml", &kustomization.to_string());
    quiet(place.run("kustomize", &["build", "app"], ""))
}

impl Tool for Kustomize {
    const GETS_RULES_OWNERS: bool = true;

    fn apply(&self, place: &Workplace, manifests: &[Value]) {
        self.0.apply_text(place, &build(place, manifests));
        assert_eq!(generated(place).len(), 1);
    }

    fn diff(&self, place: &Workplace, manifests: &[Value]) -> Option<String> {
        self.0.diff_text(place, &build(place, manifests))
    }
}

fn generated(place: &Workplace) -> Vec<Value> {
    let all = place.admin.list("v1", "ConfigMap");
    all.into_iter().filter(|it| it.name().starts_with("generated-")).collect()
}

#[test]
fn its_output_shows_no_diff_on_the_client_or_on_the_server() {
    for_each_user(|place| {
        let kubectl = match place.user {
            User::Person => SERVER_SIDE,
            User::Account => CLIENT_SIDE,
        };
        let mut cases = cases::all(&place.admin);
        cases.retain(|case| cases::FOR_EVERY_KIND.iter().any(|(_, asks)| *asks == case.asks));
        play(&Kustomize(kubectl), place, &cases);
        eventually("the generated ConfigMap to go", || generated(place).is_empty());
    });
}
