//! Manifests that `kubectl create` takes back, and what they cannot bring back.

use serde_json::{Value, json};

use crate::{inventory::Node, kinds::Kind};

/// A restored pod waits for this gate, and so does not run again.
const GATE: &str = "ownerstamp.io/restored";

/// With an ownerReference, whose owner may have gone, the garbage collector would delete the object again.
const SERVER_METADATA: [&str; 7] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "managedFields",
    "selfLink",
    "ownerReferences",
];
const JOB_UID_LABELS: [&str; 2] = ["controller-uid", "batch.kubernetes.io/controller-uid"];

pub(super) fn restorable(kind: &Kind, mut object: Value) -> Value {
    remove(&mut object, "", &["status"]);
    remove(&mut object, "/metadata", &SERVER_METADATA);
    match (&*kind.group, &*kind.kind) {
        ("batch", "Job") => {
            set(&mut object, "/spec", "suspend", json!(true));
            // A generated selector holds the old UID, and is refused.
            if object["spec"]["manualSelector"] != true {
                remove(&mut object, "/spec", &["selector"]);
                remove(&mut object, "/metadata/labels", &JOB_UID_LABELS);
                remove(&mut object, "/spec/template/metadata/labels", &JOB_UID_LABELS);
            }
        }
        ("", "Pod") => {
            remove(&mut object, "/spec", &["nodeName", "ephemeralContainers"]);
            set(&mut object, "/spec", "schedulingGates", json!([{"name": GATE}]));
        }
        // It would be Lost at once. It keeps its volume's name, so it does not pass an empty volume off as the old one.
        ("", "PersistentVolumeClaim") => {
            remove(&mut object, "/metadata/annotations", &["pv.kubernetes.io/bind-completed"]);
        }
        _ => {}
    }
    object
}

/// The server makes an Anchor when one is needed, and a restored status could get objects deleted.
pub(super) fn is_saved(kind: &Kind) -> bool {
    !Node::is_anchor(kind)
}

/// The API server refuses a pod before its ServiceAccount, and most users' binding before its role.
pub(super) fn is_restored_last(kind: &Kind) -> bool {
    matches!(&*kind.kind, "Pod" | "RoleBinding" | "ClusterRoleBinding")
}

/// What goes for good with an object of this kind.
pub(super) fn loss(kind: &Kind) -> Option<&'static str> {
    Some(match (&*kind.group, &*kind.kind) {
        ("", "PersistentVolumeClaim") => "the data, unless the volume's reclaim policy is Retain",
        ("", "PersistentVolume") => {
            "the data, if the reclaim policy is Delete; under Retain the disk stays, and is yours to remove"
        }
        ("batch", "Job") => "the status, the pods and their logs",
        ("", "Pod") => "the status and the logs",
        ("", "Service") => "a load balancer's address",
        ("", "ServiceAccount") => "the tokens that were issued",
        _ => return None,
    })
}

fn remove(object: &mut Value, path: &str, keys: &[&str]) {
    if let Some(Value::Object(map)) = object.pointer_mut(path) {
        map.retain(|key, _| !keys.contains(&key.as_str()));
    }
}

fn set(object: &mut Value, path: &str, key: &str, value: Value) {
    if let Some(Value::Object(map)) = object.pointer_mut(path) {
        map.insert(key.into(), value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_keeps_a_selector_that_its_author_chose() {
        let selector = json!({"matchLabels": {"controller-uid": "chosen"}});
        let job = json!({"spec": {"manualSelector": true, "selector": selector}});
        let saved = restorable(&Kind::guess("batch", "v1", "Job", true), job);
        assert_eq!(saved["spec"], json!({"manualSelector": true, "selector": selector, "suspend": true}));
    }
}
