//! A decision's edits as a JSON patch. It always applies: `failurePolicy: Ignore` does not cover one that fails.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    decide::{Edits, KeyEdit},
    object::{Map, Object},
};

/// Room for the usual patch or answer, and just inside what the allocator keeps per thread.
pub(super) const USUAL_BYTES: usize = 1000;

/// Stamps `value`, of which `object` is the view, with the very patch that the API server would get.
pub fn apply(value: &mut Value, object: &Object, edits: &Edits) -> anyhow::Result<()> {
    let patch: json_patch::Patch = serde_json::from_slice(&write(object, edits))?;
    Ok(json_patch::patch_unsafe(value, &patch)?)
}

/// Written as it goes, because a `json_patch::Patch` allocates several times for each operation.
pub(super) fn write(object: &Object, edits: &Edits) -> Vec<u8> {
    let mut patch = Writer { json: Vec::with_capacity(USUAL_BYTES), pointer: String::with_capacity(64) };
    patch.json.push(b'[');
    let edits_meta = !(edits.labels.is_empty() && edits.annotations.is_empty()) || edits.references.is_some();
    if edits_meta && !object.has_meta {
        patch.set(["metadata"], Some(&json!({})));
    }
    patch.edit_map("labels", &object.meta.labels, &edits.labels);
    patch.edit_map("annotations", &object.meta.annotations, &edits.annotations);
    if let Some(references) = &edits.references {
        patch.set(["metadata", "ownerReferences"], Some(references).filter(|list| !list.is_empty()));
    }
    if let Some((path, limit)) = &edits.history_limit {
        patch.set(path.iter().map(String::as_str), Some(limit));
    }
    patch.json.push(b']');
    patch.json
}

struct Writer {
    json: Vec<u8>,
    pointer: String,
}

impl Writer {
    fn edit_map(&mut self, name: &str, sent: &Map, edits: &[KeyEdit]) {
        if sent.exists() {
            edits.iter().for_each(|(key, value)| self.set(["metadata", name, key], value.as_ref()));
        } else if !edits.is_empty() {
            let whole: BTreeMap<_, _> = edits.iter().map(|(key, value)| (key, value)).collect();
            self.set(["metadata", name], Some(&whole));
        }
    }

    /// `None` removes.
    fn set<'k>(&mut self, keys: impl IntoIterator<Item = &'k str>, value: Option<&impl Serialize>) {
        self.pointer.clear();
        for key in keys {
            self.pointer.push('/');
            let mut rest = key;
            while let Some(at) = rest.bytes().position(|byte| matches!(byte, b'~' | b'/')) {
                self.pointer.extend([&rest[..at], if rest[at..].starts_with('~') { "~0" } else { "~1" }]);
                rest = &rest[at + 1..];
            }
            self.pointer.push_str(rest);
        }
        if self.json.len() > 1 {
            self.json.push(b',');
        }
        let start = if value.is_some() { r#"{"op":"add","path":"# } else { r#"{"op":"remove","path":"# };
        append(&mut self.json, start, &self.pointer);
        value.inspect(|value| append(&mut self.json, r#","value":"#, value));
        self.json.push(b'}');
    }
}

fn append(json: &mut Vec<u8>, syntax: &str, value: &impl Serialize) {
    json.extend_from_slice(syntax.as_bytes());
    // These types have only string keys, and a Vec takes every write.
    let _ = serde_json::to_writer(json, value);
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
