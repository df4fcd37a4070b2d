//! Finds what one object refers to.
//!
//! It goes by the names of fields and not by their paths. So it reads a pod spec wherever a kind keeps it, the
//! volume types that Kubernetes has yet to add, and most custom workloads' own fields.

use serde_json::{Map, Value};

use super::{Labels, UsedKind, target::hashed_words};
use crate::{kinds::Kind, names, object::Object};

pub(super) enum Reference<'a> {
    Name(UsedKind, &'a str),
    /// A word that ends in kustomize's hash, as in a command line.
    Mention {
        word: &'a str,
        hash: &'a str,
    },
    /// The name of an entry in `volumeClaimTemplates`.
    ClaimTemplate(&'a str),
    PodLabels(Labels),
}

/// A field whose name holds one of these words, in any letter case, names an object of that kind.
const WORDS: [(&str, UsedKind); 7] = [
    ("configmap", UsedKind::ConfigMap),
    ("secret", UsedKind::Secret),
    ("persistentvolumeclaim", UsedKind::Claim),
    ("existingclaim", UsedKind::Claim),
    ("claimname", UsedKind::Claim),
    ("serviceaccount", UsedKind::ServiceAccount),
    ("service-account", UsedKind::ServiceAccount),
];

pub(super) fn each(kind: &Kind, object: &Object, found: &mut dyn FnMut(Reference)) -> serde_json::Result<()> {
    let is_pod = kind.is("", "Pod");
    let mut walk = Walk { pod: is_pod.then(|| object.name()), found };
    if is_pod {
        let labels = object.meta.labels.iter().map(|(key, value)| (key.into(), value.into()));
        (walk.found)(Reference::PodLabels(labels.collect()));
    }
    // Sidecar injectors and Ingress controllers take names from annotations.
    for (key, value) in object.meta.annotations.iter() {
        if key != names::LAST_APPLIED && !key.starts_with(names::PREFIX) {
            walk.text("", key, value);
        }
    }
    for (key, json) in object.fields().filter(|(key, _)| *key != "status") {
        walk.value("", key, &serde_json::from_str(json.get())?);
    }
    Ok(())
}

struct Walk<'a> {
    /// The object's name, if it is a Pod.
    pod: Option<&'a str>,
    found: &'a mut dyn FnMut(Reference),
}

impl Walk<'_> {
    /// `key` is the value's field, or that of the list that it is in. `parent` is the field above.
    fn value(&mut self, parent: &str, key: &str, value: &Value) {
        match value {
            Value::String(text) => self.text(parent, key, text),
            Value::Array(items) => items.iter().for_each(|item| self.value(parent, key, item)),
            Value::Object(fields) => {
                self.map(key, fields);
                fields.iter().for_each(|(field, value)| self.value(key, field, value));
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    fn text(&mut self, parent: &str, key: &str, text: &str) {
        let field = if key == "name" { parent } else { key };
        for (_, kind) in WORDS.iter().filter(|(word, _)| holds(field, word)) {
            // An annotation may list several, each with its namespace.
            for name in text.split(',').filter_map(|entry| entry.trim().rsplit('/').next()) {
                (self.found)(Reference::Name(*kind, name));
            }
        }
        hashed_words(text).for_each(|(word, hash)| (self.found)(Reference::Mention { word, hash }));
    }

    fn map(&mut self, key: &str, fields: &Map<String, Value>) {
        let text = |key| fields.get(key).and_then(Value::as_str).filter(|text| !text.is_empty());
        let metadata = |key| fields.get("metadata").and_then(|metadata| metadata.get(key));
        if let Some((kind, name)) = text("kind").and_then(|kind| UsedKind::named("", kind)).zip(text("name"))
        {
            (self.found)(Reference::Name(kind, name));
        }
        if fields.contains_key("containers") && text("serviceAccountName").is_none() {
            (self.found)(Reference::Name(UsedKind::ServiceAccount, "default"));
        }
        if key == "template" || fields.get("spec").is_some_and(|spec| spec.get("containers").is_some()) {
            let labels = metadata("labels").and_then(Value::as_object).into_iter().flatten();
            let labels = labels.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.into())));
            (self.found)(Reference::PodLabels(labels.collect()));
        }
        if let Some(name) = metadata("name").and_then(Value::as_str).filter(|_| key == "volumeClaimTemplates")
        {
            (self.found)(Reference::ClaimTemplate(name));
        }
        if let Some((pod, volume)) = self.pod.zip(text("name")).filter(|_| fields.contains_key("ephemeral")) {
            (self.found)(Reference::Name(UsedKind::Claim, &format!("{pod}-{volume}")));
        }
    }
}

fn holds(field: &str, word: &str) -> bool {
    field.as_bytes().windows(word.len()).any(|part| part.eq_ignore_ascii_case(word.as_bytes()))
}
