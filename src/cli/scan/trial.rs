//! What the policy would do to an object that exists.

use std::{collections::HashSet, rc::Rc, sync::Arc};

use serde::Serialize;

use super::Scene;
use crate::{
    decide::{self, Decision, Facts, Level, Note, Reason, User},
    inventory::{Index, Node},
    names,
    object::{Map, Object},
    policy::{Rule, Subject},
    rehearsal::Rehearsal,
};

const IF_CREATED: &str = "if created again: ";
const IF_EITHER: &str = "if adopted or created again: ";
const IF_NAMED: &str = "if named to adopt, or created again: ";

/// The decision that `adopt` would get.
pub(super) struct Adoption<'a> {
    rehearsal: Rehearsal<'a>,
    catalog: &'a Arc<crate::kinds::Catalog>,
    pub namespace_labels: Arc<Map<'static>>,
    pub decision: Decision,
}

pub(super) struct Effect {
    pub object: Index,
    /// `None` for the policy's own settings, and for what the object declares.
    pub rule: Option<Rc<str>>,
    pub action: Action,
    pub what: Rc<str>,
}

#[derive(Default)]
pub(super) struct Effects {
    pub all: Vec<Effect>,
    /// Most objects get the same few stamps from the same few rules, so each text is kept once.
    texts: HashSet<Rc<str>>,
}

impl Effects {
    fn add(&mut self, object: Index, rule: Option<&str>, action: Action, what: &str) {
        let effect =
            Effect { object, rule: rule.map(|rule| self.share(rule)), action, what: self.share(what) };
        self.all.push(effect);
    }

    fn share(&mut self, text: &str) -> Rc<str> {
        let shared = self.texts.get(text).cloned().unwrap_or_else(|| text.into());
        self.texts.insert(Rc::clone(&shared));
        shared
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Action {
    Stamp,
    Tie,
    Expire,
    Skip,
    Warn,
    Deny,
}

impl<'a> Adoption<'a> {
    /// `None` for an object that the policy has no say over.
    pub fn of(
        scene: &Scene<'a>,
        node: &'a Node,
        object: &Object,
        creator: Option<&'a str>,
        json: &str,
        namespace_labels: Arc<Map<'static>>,
    ) -> Option<Self> {
        let (policy, settings) = (&scene.installation.policy, &scene.installation.settings);
        if !node.concerns(policy) {
            return None;
        }
        let user = User { name: creator.unwrap_or(""), pod: None };
        let rehearsal =
            Rehearsal { policy, settings, kind: &node.kind, namespace: node.namespace.as_deref(), user };
        let mut adoption = Self {
            rehearsal,
            catalog: &scene.survey.catalog,
            namespace_labels,
            decision: Decision::default(),
        };

        let mut adopted = Object::parse(json).ok()?;
        let annotations = object.meta.annotations.iter().chain([(names::ADOPT, "true")]);
        adopted.meta.annotations =
            annotations.map(|(key, value)| (key.into(), value.into())).collect::<Map>();
        // Not as its creator, which may be the controller manager, whose updates are left alone.
        let adopter = Rehearsal { user: User::default(), ..rehearsal };
        adoption.decision = adopter.mutate(&adopted, Some(object), &mut adoption.facts());
        // The annotation was never on the object, so there is nothing to consume.
        adoption.decision.edits.annotations.retain(|(key, _)| key != names::ADOPT);
        Some(adoption)
    }

    /// Why the last check would keep this tied object whatever became of its owners, if so.
    pub fn unwanted_tie(&self, object: &Object) -> Option<Note> {
        self.rehearsal.unwanted_tie(object, &mut self.facts())
    }

    /// What adopting would stamp, and what the checks would say if it were then created again.
    pub fn note_effects(&self, effects: &mut Effects, index: Index, object: &Object, json: &str) {
        let validated = serde_json::from_str(json).map_err(Into::into).and_then(|value| {
            self.rehearsal.check(decide::recheck, value, object, &self.decision.edits, &mut self.facts())
        });

        let created = self.created_again(object);
        let ttl =
            created.notes.iter().filter(|note| matches!(note.reason, Reason::JobTtl | Reason::NoJobTtl));

        let is_named = |note: &Note| self.rehearsal.kind.is_namespace() && note.level == Level::Change;
        let adopted =
            self.decision.notes.iter().map(|note| (note, if is_named(note) { IF_NAMED } else { "" }));
        for (note, when) in
            adopted.chain(ttl.chain(validated.iter().flatten()).map(|note| (note, IF_CREATED)))
        {
            let action = match (note.level, note.reason) {
                (_, Reason::HistoryReplaced | Reason::Labelled | Reason::PutBack) => continue,
                (Level::Skip, _) if note.rule.is_none() => continue,
                (Level::Skip, _) => Action::Skip,
                (Level::Change, Reason::OwnerDeclared | Reason::OwnerFromRule) => Action::Tie,
                (Level::Change, Reason::DeadlineDeclared | Reason::DeadlineFromRule | Reason::JobTtl) => {
                    Action::Expire
                }
                (Level::Change, _) => Action::Stamp,
                (Level::Warn, _) => Action::Warn,
                (Level::Deny, _) => Action::Deny,
            };
            effects.add(index, note.rule.as_deref(), action, &format!("{when}{note}"));
        }
        if validated.is_err() {
            effects.add(index, None, Action::Skip, "it is nested too deeply to try the checks on");
        }
        let (adopted, created) = (&self.decision.edits.labels, &created.edits.labels);
        let labels = adopted.iter().chain(created.iter().filter(|edit| !adopted.contains(edit)));
        for edit @ (key, value) in labels.filter(|(key, _)| !key.starts_with(names::PREFIX)) {
            let when = match (adopted.contains(edit), created.contains(edit)) {
                (true, true) => IF_EITHER,
                (true, false) => "",
                (false, _) => IF_CREATED,
            };
            let change = value.as_ref().map_or(format!("{key}-"), |value| format!("{key}={value}"));
            effects.add(
                index,
                self.rule_behind(key, object),
                Action::Stamp,
                &format!("{when}label {change}"),
            );
        }
    }

    /// Jobs and what controllers create come and go, so what counts is what the next one gets.
    fn created_again(&self, object: &Object) -> Decision {
        let kind = self.rehearsal.kind;
        let user = match object.is_controlled() {
            true if kind.is_claim() => Rehearsal::STATEFUL_SET_CONTROLLER,
            true if kind.takes_cost_labels() => self.rehearsal.user,
            false if kind.is("batch", "Job") => self.rehearsal.user,
            _ => return Decision::default(),
        };
        Rehearsal { user, ..self.rehearsal }.mutate(object, None, &mut self.facts())
    }

    /// The limit of the first matching rule that has one, or else the policy's own.
    pub fn policys_history_limit(&self, object: &Object) -> i64 {
        let policy = self.rehearsal.policy;
        self.matching_rules(object)
            .into_iter()
            .find_map(|rule| rule.history_limit)
            .unwrap_or(policy.history_limit)
            .0
    }

    fn matching_rules(&self, object: &Object) -> Vec<&'a Rule> {
        let subject = Subject {
            kind: self.rehearsal.kind,
            namespace: self.rehearsal.namespace,
            namespace_labels: &self.namespace_labels,
            object,
            creator: Some(self.rehearsal.user.name).filter(|name| !name.is_empty()),
        };
        self.rehearsal.policy.rules.iter().filter(|rule| rule.matcher.matches(&subject)).collect()
    }

    fn rule_behind(&self, label: &str, object: &Object) -> Option<&str> {
        let mut matching = self.matching_rules(object).into_iter();
        let rule =
            matching.find(|rule| rule.labels_in(&self.namespace_labels).any(|(key, _)| key == label))?;
        Some(rule.name())
    }

    fn facts(&self) -> Facts {
        Facts {
            namespace: Some(Ok(Arc::clone(&self.namespace_labels))),
            ..Facts::new(Arc::clone(self.catalog))
        }
    }
}
