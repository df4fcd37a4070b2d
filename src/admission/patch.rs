//! A decision's edits as a JSON patch. It always applies: `failurePolicy: Ignore` does not cover one that fails.

use json_patch::{AddOperation, Patch, PatchOperation, RemoveOperation, jsonptr::PointerBuf};
use serde_json::{Value, json};

use crate::{
    decide::Edits,
    object::{Map, Object},
};

pub fn patch(object: &Object, edits: &Edits) -> Patch {
    let mut operations = Vec::with_capacity(edits.labels.len() + edits.annotations.len() + 2);
    edit_map(&mut operations, "labels", &object.meta.labels, &edits.labels);
    edit_map(&mut operations, "annotations", &object.meta.annotations, &edits.annotations);
    if let Some(references) = &edits.references {
        let path = ["metadata", "ownerReferences"];
        operations.push(if references.is_empty() { remove(path) } else { add(path, json!(references)) });
    }
    if !object.has_meta && !operations.is_empty() {
        operations.insert(0, add(["metadata"], json!({})));
    }
    if let Some((path, limit)) = &edits.history_limit {
        operations.push(add(path.iter().map(String::as_str), json!(limit)));
    }
    Patch(operations)
}

fn edit_map(
    operations: &mut Vec<PatchOperation>,
    name: &str,
    sent: &Map,
    edits: &[(String, Option<String>)],
) {
    if sent.exists() {
        operations.extend(edits.iter().map(|(key, value)| match value {
            Some(value) => add(["metadata", name, key], json!(value)),
            None => remove(["metadata", name, key]),
        }));
    } else if !edits.is_empty() {
        operations.push(add(["metadata", name], edits.iter().cloned().collect()));
    }
}

fn add<'a>(path: impl IntoIterator<Item = &'a str>, value: Value) -> PatchOperation {
    PatchOperation::Add(AddOperation { path: pointer(path), value })
}

fn remove<'a>(path: impl IntoIterator<Item = &'a str>) -> PatchOperation {
    PatchOperation::Remove(RemoveOperation { path: pointer(path) })
}

/// Built in one allocation, as every review makes several.
fn pointer<'a>(path: impl IntoIterator<Item = &'a str>) -> PointerBuf {
    let mut pointer = PointerBuf::parse(String::with_capacity(64)).unwrap_or_default();
    path.into_iter().for_each(|key| pointer.push_back(key));
    pointer
}
