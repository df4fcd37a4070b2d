//! The captured review, and others made from it.

use std::fs;

use crate::{
    bare_webhook,
    contenders::{Contender, did_the_work},
    support::*,
};

/// Byte for byte as an API server sent it.
pub const CAPTURED: &str = include_str!("inputs/review.json");
pub const MANIFEST: &str = include_str!("inputs/deployment.yaml");

pub fn captured() -> Value {
    serde_json::from_str(CAPTURED).unwrap()
}

/// Writes the captured review anew, from `kubectl apply` of the manifest in a sandbox.
pub fn capture() {
    let (sandbox, webhook) = (Sandbox::private().bare(), Contender::bare_webhook());
    webhook.register(&sandbox, "default", "/capture");
    let (admin, manifest) = (sandbox.admin(), yaml(MANIFEST));
    eventually("the webhook to be called", || did_the_work(&admin.dry_run().create(&manifest)));
    admin.kubectl_with(&["apply"], &manifest).success();
    let file = repository("benches/figures/inputs/review.json");
    fs::copy(webhook.dir.path().join(bare_webhook::CAPTURED), file).unwrap();
}

/// The captured review, for the creation of another object.
pub fn create(object: &Value) -> Value {
    let (group, version) = object["apiVersion"].as_str().unwrap().split_once('/').unwrap();
    let kind = json!({"group": group, "version": version, "kind": object.kind()});
    let resource = json!({"group": group, "version": version, "resource": plural(object.kind())});
    let mut review = captured().with(json!({"request": {
        "name": object.name(), "kind": kind, "requestKind": kind, "resource": resource, "requestResource": resource,
    }}));
    review["request"]["object"] = object.clone().with(json!({"metadata": {"namespace": "default"}}));
    review
}

/// A `replace` of `stored` by `object`.
pub fn update(object: &Value, stored: &Value) -> Value {
    let identity =
        json!({"metadata": {"uid": "7c9e6679-7425-40de-944b-e07fc1f90ae7", "resourceVersion": "7"}});
    let old = stored.clone().with(identity.clone());
    let request = json!({"operation": "UPDATE", "oldObject": old, "options": {"kind": "UpdateOptions"}});
    create(&object.clone().with(identity)).with(json!({"request": request}))
}
