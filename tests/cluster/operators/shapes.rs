//! What operators copy and compare, and a parent whose stamps are worth copying.

use crate::support::*;

pub fn labels(object: &Value) -> Value {
    object["metadata"]["labels"].clone()
}

pub fn annotations(object: &Value) -> Value {
    object["metadata"]["annotations"].clone()
}

/// The labels and annotations, as a patch for an object or a pod template.
pub fn metadata_of(object: &Value) -> Value {
    json!({"metadata": {"labels": labels(object), "annotations": annotations(object)}})
}

/// Whether `live` has all that `wanted` sets, whatever else it has.
pub fn covers(live: &Value, wanted: &Value) -> bool {
    match (live, wanted) {
        (_, Value::Null) => true,
        (_, Value::Object(wanted)) => wanted.iter().all(|(key, value)| covers(&live[key], value)),
        (Value::Array(live), Value::Array(wanted)) => {
            live.len() == wanted.len() && live.iter().zip(wanted).all(|(live, wanted)| covers(live, wanted))
        }
        _ => live == wanted,
    }
}

/// `live` with the whole of another object's value at a JSON pointer.
pub fn taking(mut live: Value, pointer: &str, from: &Value) -> Value {
    *live.pointer_mut(pointer).unwrap() = from.pointer(pointer).unwrap().clone();
    live
}

/// An owner that is not marked as the controller.
pub fn loosely_owned(child: Value, owner: &Value, blocks_deletion: bool) -> Value {
    let mut child = child.owned_by(owner);
    child["metadata"]["ownerReferences"][0]["controller"] = json!(false);
    child["metadata"]["ownerReferences"][0]["blockOwnerDeletion"] = json!(blocks_deletion);
    child
}

/// Stores a user's object that is tied to a ConfigMap, so that it has every label and annotation of ours.
pub fn tied(user: &Session, manifest: Value) -> Value {
    let owner = user.create(&config_map("application"));
    let declared = format!("{}/configmap/{}", user.namespace, owner.name());
    let stored = user.create(&manifest.with_label("app", "shop").delete_with(&declared).delay("1s"));
    user.await_anchor(&stored, "Bound");
    stored
}

/// Deletes the owner that [`tied`] made, and waits for these objects to follow.
#[track_caller]
pub fn assert_cleaned_up(user: &Session, objects: &[&Value]) {
    user.delete(&config_map("application"));
    objects.iter().for_each(|object| user.assert_goes(object));
}
