//! Our keys in `managedFields`. The API server notes who wrote a key before the webhook takes it off, as it does
//! with `ownerstamp.io/adopt`, and that note outlasts the key.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Job, change::despite_conflicts};
use crate::{
    inventory::{Failure, Node},
    names,
};

#[derive(Deserialize)]
struct Stored {
    metadata: Value,
}

/// The patch that takes such notes off, if the object has any.
pub(super) fn removal(json: &str) -> Option<Value> {
    let Stored { mut metadata } =
        serde_json::from_str(Some(json).filter(|it| it.contains(names::PREFIX))?).ok()?;
    let mut entries = metadata.get_mut("managedFields")?.take();
    let mut has_traces = false;
    for entry in entries.as_array_mut()? {
        for map in ["labels", "annotations"] {
            let is_a_trace = |key: &str| key.starts_with(names::PREFIX) && metadata[map][key].is_null();
            if let Some(Value::Object(fields)) = entry.pointer_mut(&format!("/fieldsV1/f:metadata/f:{map}")) {
                let before = fields.len();
                fields.retain(|field, _| !field.strip_prefix("f:").is_some_and(is_a_trace));
                has_traces |= fields.len() < before;
            }
        }
    }
    let others = entries.as_array_mut()?;
    others.retain(|entry| entry["manager"] != names::INSTALLATION);
    // The API server ignores an empty list.
    others.extend(others.is_empty().then(|| json!({})));
    has_traces.then(
        || json!({"metadata": {"resourceVersion": metadata["resourceVersion"], "managedFields": entries}}),
    )
}

impl Job<'_> {
    pub(super) async fn remove_traces(&self, node: &Node) -> Result<(), Failure> {
        let (remote, address) = (&self.survey.remote, node.address());
        despite_conflicts(async || match removal(&remote.get(address.0, address.1, address.2).await?) {
            Some(patch) => remote.patch(address, &patch, false).await.map(drop),
            None => Ok(()),
        })
        .await
    }
}
