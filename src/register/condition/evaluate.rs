//! Evaluates a condition as the API server would its CEL.

use regex::bytes::RegexBuilder;
use serde_json::{Value, json};

use super::{Condition, Path, Root};

/// A request as a match condition sees it. What is absent is `null`.
#[derive(Clone, Copy)]
pub struct Attributes<'a> {
    pub object: &'a Value,
    pub old_object: &'a Value,
    /// An AdmissionRequest.
    pub request: &'a Value,
}

impl Condition {
    pub fn holds(&self, attributes: Attributes) -> bool {
        self.holds_at(attributes, &Value::Null)
    }

    fn holds_at(&self, attributes: Attributes, reference: &Value) -> bool {
        let read = |path: &Path| {
            let root = match path.root {
                Root::New => attributes.object,
                Root::Old => attributes.old_object,
                Root::Request => attributes.request,
                Root::Reference => reference,
            };
            path.keys.iter().try_fold(root, |value, key| value.get(key))
        };
        let text = |path: &Path| read(path).and_then(Value::as_str).unwrap_or("");
        let items = |path: &Path| read(path).and_then(Value::as_array).into_iter().flatten();
        match self {
            Self::All(terms) => terms.iter().all(|term| term.holds_at(attributes, reference)),
            Self::Any(terms) => terms.iter().any(|term| term.holds_at(attributes, reference)),
            Self::Not(term) => !term.holds_at(attributes, reference),
            Self::IsCreate => attributes.old_object.is_null(),
            Self::IsResource(resources) => {
                let [group, resource] =
                    ["group", "resource"].map(|key| text(&Root::Request.at(&["resource", key])));
                resources.contains(&format!("{group}/{resource}"))
            }
            Self::Has(path) => read(path).is_some(),
            Self::Equal(a, b) => read(a) == read(b),
            Self::In(path, values) => read(path).is_some_and(|value| values.contains(value)),
            Self::Above(path, max) => read(path).and_then(Value::as_i64).is_some_and(|number| number > *max),
            Self::Lists(path, item) => items(path).any(|listed| listed == item),
            Self::Matches(path, pattern) => (RegexBuilder::new(pattern).unicode(false).build())
                .is_ok_and(|pattern| pattern.is_match(text(path).as_bytes())),
            Self::Contains(whole, part) => text(whole).contains(text(part)),
            Self::HasKeyUnder(path, prefix, except) => {
                let mut keys = read(path).and_then(Value::as_object).into_iter().flat_map(|map| map.keys());
                keys.any(|key| key.starts_with(prefix) && !except.contains(&key.as_str()))
            }
            Self::AnyReference(side, test) => {
                items(&side.metadata("ownerReferences")).any(|it| test.holds_at(attributes, it))
            }
            Self::ReferenceIsOn(side) => {
                items(&side.metadata("ownerReferences")).any(|it| it["uid"] == reference["uid"])
            }
            Self::ReferenceWasSent => {
                let key = format!("k:{}", json!({"uid": reference["uid"]}));
                items(&Root::New.metadata("managedFields"))
                    .any(|entry| entry["fieldsV1"]["f:metadata"]["f:ownerReferences"].get(&key).is_some())
            }
        }
    }
}
