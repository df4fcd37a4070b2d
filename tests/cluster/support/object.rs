//! Reading and shaping Kubernetes objects held as JSON.

use super::*;

pub trait Object: Sized {
    fn json(&self) -> &Value;

    /// Merges as a JSON merge patch does, so `null` removes.
    fn with(self, patch: Value) -> Self;

    fn with_label(self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"labels": {key: value}}}))
    }

    fn with_annotation(self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"annotations": {key: value}}}))
    }

    fn delete_with(self, owners: &str) -> Self {
        self.with_annotation(DELETE_WITH, owners)
    }

    fn delete_after(self, lifetime: &str) -> Self {
        self.with_annotation(DELETE_AFTER, lifetime)
    }

    fn delay(self, delay: &str) -> Self {
        self.with_annotation(DELETE_DELAY, delay)
    }

    fn named(self, name: &str) -> Self {
        self.with(json!({"metadata": {"name": name}}))
    }

    fn generate_name(self, prefix: &str) -> Self {
        self.with(json!({"metadata": {"name": null, "generateName": prefix}}))
    }

    fn with_history_limit(self, limit: i64) -> Self {
        self.with(json!({"spec": {"revisionHistoryLimit": limit}}))
    }

    /// Keeps the object terminating after a delete, until [`Session::remove_finalizers`].
    fn with_finalizer(self) -> Self {
        self.with(json!({"metadata": {"finalizers": ["example.com/hold"]}}))
    }

    /// Adds a native reference to a stored owner.
    fn owned_by(self, owner: &Value) -> Self {
        let mut references = self.owner_references();
        references.push(reference_to(owner));
        self.with(json!({"metadata": {"ownerReferences": references}}))
    }

    /// Makes a stored owner the controller, and the only owner.
    fn controlled_by(self, owner: &Value) -> Self {
        self.with(
            json!({"metadata": {"ownerReferences": [reference_to(owner).with(json!({"controller": true}))]}}),
        )
    }

    /// Gives a workload another pod template.
    fn version(self, version: u32) -> Self {
        self.with(json!({"spec": {"template": {"spec": pod_spec(version)}}}))
    }

    /// A stored object as a backup tool would create it again.
    fn exported(self) -> Self {
        let metadata =
            json!({"uid": null, "resourceVersion": null, "creationTimestamp": null, "managedFields": null});
        self.with(json!({"metadata": metadata, "status": null}))
    }

    fn kind(&self) -> &str {
        self.json()["kind"].as_str().expect("a kind")
    }

    fn name(&self) -> &str {
        self.json()["metadata"]["name"].as_str().expect("a name")
    }

    fn uid(&self) -> &str {
        self.json()["metadata"]["uid"].as_str().expect("a stored object")
    }

    fn label(&self, key: &str) -> Option<&str> {
        self.json()["metadata"]["labels"][key].as_str()
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.json()["metadata"]["annotations"][key].as_str()
    }

    fn history_limit(&self) -> Option<i64> {
        self.json()["spec"]["revisionHistoryLimit"].as_i64()
    }

    fn is_stamped(&self) -> bool {
        self.label(MANAGED) == Some("true")
    }

    /// Everything that a stamp can touch.
    fn stamps(&self) -> Value {
        json!({
            "labels": self.json()["metadata"]["labels"],
            "annotations": {CREATOR: self.annotation(CREATOR), STAMPED: self.annotation(STAMPED)},
            "references": self.owner_references(),
            "limit": self.history_limit(),
        })
    }

    #[track_caller]
    fn assert_unowned(&self) {
        assert!(self.owner_references().is_empty(), "it has an owner: {}", self.json());
    }

    /// For an object whose manifest has no references, labels of ours or limit.
    #[track_caller]
    fn assert_unstamped(&self) {
        let stamps = self.stamps();
        let untouched = !stamps["labels"].to_string().contains("\"ownerstamp.io/")
            && stamps["annotations"] == json!({CREATOR: null, STAMPED: null})
            && self.history_limit().is_none_or(|limit| limit == 10);
        assert!(untouched, "{} {} is stamped: {stamps}", self.kind(), self.name());
        self.assert_unowned();
    }

    fn is_terminating(&self) -> bool {
        self.json()["metadata"]["deletionTimestamp"].is_string()
    }

    fn has_condition(&self, name: &str) -> bool {
        let conditions = self.json()["status"]["conditions"].as_array();
        conditions.is_some_and(|all| all.iter().any(|it| it["type"] == name && it["status"] == "True"))
    }

    fn owner_references(&self) -> Vec<Value> {
        self.json()["metadata"]["ownerReferences"].as_array().cloned().unwrap_or_default()
    }

    /// `Kind/name` of each reference.
    fn owners(&self) -> Vec<String> {
        self.owner_references()
            .iter()
            .map(|it| format!("{}/{}", it.kind(), it["name"].as_str().unwrap()))
            .collect()
    }
}

impl Object for Value {
    fn json(&self) -> &Value {
        self
    }

    fn with(mut self, patch: Value) -> Value {
        json_patch::merge(&mut self, &patch);
        self
    }
}

fn reference_to(owner: &Value) -> Value {
    json!({"apiVersion": owner["apiVersion"], "kind": owner.kind(), "name": owner.name(), "uid": owner.uid()})
}
