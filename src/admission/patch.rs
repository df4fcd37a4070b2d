//! A decision's edits as a JSON patch. It always applies: `failurePolicy: Ignore` does not cover one that fails.

use std::collections::BTreeMap;

use json_patch::{AddOperation, Patch, PatchOperation, RemoveOperation, jsonptr::PointerBuf};
use serde_json::{Value, json};

use crate::{
    decide::{Edits, JOB_TTL, KeyEdit},
    object::{Map, Object},
};

/// Stamps `value`, of which `object` is the view, with the very patch that the API server would get.
pub fn apply(value: &mut Value, object: &Object, edits: &Edits) -> anyhow::Result<()> {
    Ok(json_patch::patch_unsafe(value, &build(object, edits))?)
}

pub(super) fn build(object: &Object, edits: &Edits) -> Patch {
    let mut operations = Vec::new();
    let edits_meta = !(edits.labels.is_empty() && edits.annotations.is_empty()) || edits.references.is_some();
    if edits_meta && !object.has_meta {
        operations.push(set(["metadata"], Some(json!({}))));
    }
    operations.extend(edit_map("labels", &object.meta.labels, &edits.labels));
    operations.extend(edit_map("annotations", &object.meta.annotations, &edits.annotations));
    if let Some(references) = &edits.references {
        let references = (!references.is_empty()).then(|| json!(references));
        operations.push(set(["metadata", "ownerReferences"], references));
    }
    operations.extend(edits.unmanaged.iter().map(|path| set(path.iter().map(String::as_str), None)));
    if let Some((path, limit)) = &edits.history_limit {
        operations.push(set(path.iter().map(String::as_str), Some(json!(limit))));
    }
    operations.extend(edits.job_ttl.map(|ttl| set(JOB_TTL, ttl.map(Value::from))));
    Patch(operations)
}

/// A key cannot be added to a map that the object lacks, so such a map is added whole.
fn edit_map(name: &str, sent: &Map, edits: &[KeyEdit]) -> Vec<PatchOperation> {
    if sent.exists() || edits.is_empty() {
        let edit = |(key, value): &KeyEdit| set(["metadata", name, key], value.as_deref().map(Value::from));
        return edits.iter().map(edit).collect();
    }
    let whole: BTreeMap<_, _> = edits.iter().map(|(key, value)| (key, value)).collect();
    vec![set(["metadata", name], Some(json!(whole)))]
}

/// `None` removes.
fn set<'k>(keys: impl IntoIterator<Item = &'k str>, value: Option<Value>) -> PatchOperation {
    let path = PointerBuf::from_tokens(keys);
    match value {
        Some(value) => PatchOperation::Add(AddOperation { path, value }),
        None => PatchOperation::Remove(RemoveOperation { path }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_key_and_value_stay_text() {
        let odd = "~1/\"é\n";
        let mut value = json!({odd: {}});
        let edits = Edits {
            labels: vec![(odd.into(), Some(odd.into()))],
            history_limit: Some(([odd.into(), odd.into()].into(), 2)),
            ..Edits::default()
        };
        let json = value.to_string();
        apply(&mut value, &Object::parse(&json).unwrap(), &edits).unwrap();
        assert_eq!(value, json!({"metadata": {"labels": {odd: odd}}, odd: {odd: 2}}));
    }
}
