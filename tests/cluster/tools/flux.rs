//! `flux build` and `flux diff`. Flux's controller is not run: kubectl applies the build under its name.

use super::cases;
use super::scenario::{Tool, for_each_user, play};
use super::workplace::{Workplace, difference, quiet, stream};
use crate::support::*;

const API: &str = "kustomize.toolkit.fluxcd.io/v1";

pub struct Flux;

impl Flux {
    pub fn new(place: &Workplace) -> Flux {
        let admin = &place.admin;
        admin.await_established(&admin.apply(&crd(API, "Kustomization")));
        let kustomization = object(API, "Kustomization", "app").with(json!({
            "metadata": {"namespace": admin.namespace},
            "spec": {"interval": "1h", "prune": true, "sourceRef": {"kind": "GitRepository", "name": "app"}},
        }));
        admin.create(&kustomization);
        Flux
    }

    pub fn apply_text(&self, place: &Workplace, text: &str) {
        let built = quiet(self.run(place, "build", &[], text));
        let apply = ["apply", "--server-side", "--force-conflicts", "--field-manager=kustomize-controller"];
        quiet(place.run("kubectl", &[&apply[..], &["-f", "-"]].concat(), &built));
    }

    pub fn diff_text(&self, place: &Workplace, text: &str) -> Option<String> {
        difference(self.run(place, "diff", &["--progress-bar=false"], text), 1)
    }

    fn run(&self, place: &Workplace, verb: &str, flags: &[&str], text: &str) -> Output {
        place.write("app/objects.yaml", text);
        let namespace = format!("--namespace={}", place.admin.namespace);
        let args = [verb, "kustomization", "app", "--path=app", &namespace];
        place.run("flux", &[&args[..], flags].concat(), "")
    }
}

impl Tool for Flux {
    const GETS_RULES_OWNERS: bool = false;

    fn apply(&self, place: &Workplace, manifests: &[Value]) {
        self.apply_text(place, &stream(manifests));
    }

    fn diff(&self, place: &Workplace, manifests: &[Value]) -> Option<String> {
        self.diff_text(place, &stream(manifests))
    }
}

#[test]
fn it_sees_no_drift() {
    for_each_user(|place| play(&Flux::new(place), place, &cases::all(&place.admin)));
}
