//! Tests of the decision as a whole: a manifest goes in, and the object as it would be stored comes out.

mod checks;
mod history;
mod labels;
mod last_check;
mod owners;
pub mod properties;
mod updates;

use std::sync::Arc;

use serde_json::{Value, json};

use super::*;
use crate::{
    admission::apply,
    kinds::{Catalog, Kind, split_api_version},
    names,
    object::Object,
    values::{Living, OwnerId, Presence, digest},
};

/// A cluster in which every owner lives, unless `facts` says otherwise.
pub struct World {
    pub policy: Policy,
    pub settings: Settings,
    facts: Facts,
    pub user: String,
    pod: Option<&'static str>,
}

pub struct Stored {
    pub object: Value,
    pub decision: Decision,
}

pub fn world(policy: &str) -> World {
    World {
        policy: Policy::parse("test", policy.as_bytes()).unwrap(),
        settings: Settings::default(),
        facts: Facts::new(Arc::new(Catalog::offline([]))),
        user: "system:serviceaccount:ns:deployer".into(),
        pod: None,
    }
}

fn deployment() -> Value {
    let spec = json!({"revisionHistoryLimit": 10, "template": {"spec": {"image": "v1"}}});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "namespace": "ns"}, "spec": spec})
}

fn widget() -> Value {
    json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w", "namespace": "ns"}, "spec": {"app": "a"}})
}

fn owner(group: &str, kind: &str, name: &str) -> OwnerId {
    OwnerId::new(&Kind::guess(group, "v1", kind, true), Some("ns"), name)
}

pub trait Edit {
    fn with(&self, patch: Value) -> Value;

    fn annotated(&self, key: &str, value: impl Into<Value>) -> Value {
        self.with(json!({"metadata": {"annotations": {key: value.into()}}}))
    }

    fn labelled(&self, key: &str, value: impl Into<Value>) -> Value {
        self.with(json!({"metadata": {"labels": {key: value.into()}}}))
    }

    fn declaring(&self, owners: &str) -> Value {
        self.annotated(names::DELETE_WITH, owners)
    }
}

impl Edit for Value {
    fn with(&self, patch: Value) -> Value {
        let mut edited = self.clone();
        json_patch::merge(&mut edited, &patch);
        edited
    }
}

impl Edit for Stored {
    fn with(&self, patch: Value) -> Value {
        self.object.with(patch)
    }
}

impl World {
    fn in_namespace(mut self, labels: &[(&str, &str)]) -> Self {
        let labels = labels.iter().map(|(key, value)| ((*key).to_owned(), (*value).to_owned()));
        self.facts.namespace = Some(Ok(Arc::new(labels.collect())));
        self
    }

    fn seeing(mut self, owner: OwnerId, presence: Presence) -> Self {
        self.facts.owners.insert(owner, presence);
        self
    }

    fn by_pod(self, pod: &'static str) -> Self {
        Self { pod: Some(pod), ..self }
    }

    fn create(&self, new: &Value) -> Stored {
        self.decide(mutate, new, None)
    }

    fn update(&self, old: &Stored, new: &Value) -> Stored {
        self.decide(mutate, new, Some(&old.object))
    }

    pub fn decide(&self, hook: Decide, new: &Value, old: Option<&Value>) -> Stored {
        let (new_json, old_json) = (new.to_string(), old.map(Value::to_string));
        let object = Object::parse(&new_json).unwrap();
        let old = old_json.as_deref().map(|json| Object::parse(json).unwrap());
        let (group, version) = split_api_version(new["apiVersion"].as_str().unwrap());
        let namespace = new["metadata"]["namespace"].as_str();
        let request = Request {
            kind: &Kind::guess(group, version, new["kind"].as_str().unwrap(), namespace.is_some()),
            namespace,
            operation: old.as_ref().map_or(Operation::Create, |old| Operation::Update { old }),
            object: &object,
            user: User { name: &self.user, pod: self.pod.map(|pod| (pod, pod)) },
            manager: None,
        };
        let mut facts = self.facts.clone();
        let decision = loop {
            match hook(&request, &self.policy, &self.settings, &facts) {
                Ok(decision) => break decision,
                Err(Need::Owner(owner)) => {
                    let living = Living { uid: owner.name.clone(), ..Living::default() };
                    facts.owners.insert(owner, Presence::Exists(living));
                }
                Err(Need::Anchor(spec)) => _ = facts.anchors.insert(spec.name(), Ok(digest(&spec.name(), 8))),
                Err(need) => facts.assume(need),
            }
        };
        let mut stored = new.clone();
        apply(&mut stored, &object, &decision.edits).expect("the patch applies");
        // The API server stores no empty map.
        if !decision.edits.annotations.is_empty() && stored["metadata"]["annotations"] == json!({}) {
            stored = stored.with(json!({"metadata": {"annotations": null}}));
        }
        Stored { object: stored, decision }
    }
}

impl Stored {
    pub fn unstamped(object: Value) -> Self {
        Self { object, decision: Decision::default() }
    }

    fn limit(&self) -> Option<i64> {
        self.object["spec"]["revisionHistoryLimit"].as_i64()
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.object["metadata"]["labels"][key].as_str()
    }

    pub fn references(&self) -> &[Value] {
        self.object["metadata"]["ownerReferences"].as_array().map_or(&[], Vec::as_slice)
    }

    fn owner_kinds(&self) -> Vec<&str> {
        self.references().iter().map(|reference| reference["kind"].as_str().unwrap()).collect()
    }

    fn anchor(&self) -> &crate::anchor::AnchorSpec {
        match &self.decision.tie {
            Some(Tie::Anchored(spec)) => spec,
            other => panic!("no Anchor: {other:?}, {:?}", self.decision.notes),
        }
    }

    pub fn said(&self, level: Level) -> Vec<Reason> {
        self.decision.at(level).map(|note| note.reason).collect()
    }
}

#[test]
fn the_docs_list_every_reason() {
    let page = include_str!("../../../docs/reasons.md");
    for reason in Reason::ALL {
        assert!(page.contains(&format!("| `{}` |", reason.code())), "{}", reason.code());
    }
}
