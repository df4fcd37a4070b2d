//! Both hooks in a row, with no cluster: what `explain` and `scan` say would happen to an object.

use serde_json::{Value, json};

use crate::{
    admission,
    decide::{self, Decide, Decision, Edits, Facts, Note, Operation, Request, User},
    kinds::Kind,
    names,
    object::Object,
    policy::{Generator, Policy},
    settings::Settings,
};

#[derive(Clone, Copy)]
pub struct Rehearsal<'a> {
    pub policy: &'a Policy,
    pub settings: &'a Settings,
    pub kind: &'a Kind,
    pub namespace: Option<&'a str>,
    pub user: User<'a>,
}

impl Rehearsal<'_> {
    /// Who creates the claims of `volumeClaimTemplates`.
    pub const STATEFUL_SET_CONTROLLER: User<'static> =
        User { name: Generator::STATEFUL_SET_CONTROLLER, pod: None };

    /// The mutating hook's decision on a create, or with `old` on an update.
    pub fn mutate(&self, object: &Object, old: Option<&Object>, facts: &mut Facts) -> Decision {
        let request = self.request(object, old);
        decide::assuming(facts, |facts| decide::mutate(&request, self.policy, self.settings, facts))
    }

    /// The decision that `adopt` would get for a stored object.
    pub fn adopt(&self, json: &str, facts: &mut Facts) -> serde_json::Result<Decision> {
        let (stored, mut adopted) = (Object::parse(json)?, Object::parse(json)?);
        let annotations = stored.meta.annotations.iter().chain([(names::ADOPT, "true")]);
        adopted.meta.annotations = annotations.map(|(key, value)| (key.into(), value.into())).collect();
        // Not as its creator, which may be the controller manager, whose updates are left alone.
        let mut decision = Self { user: User::default(), ..*self }.mutate(&adopted, Some(&stored), facts);
        // The annotation was never on the object, so there is nothing to consume.
        decision.edits.annotations.retain(|(key, _)| key != names::ADOPT);
        Ok(decision)
    }

    /// Why the last check would keep this stored, tied object whatever became of its owners, if so.
    pub fn unwanted_tie(&self, object: &Object, facts: &mut Facts) -> Option<Note> {
        let request = self.request(object, Some(object));
        decide::assuming(facts, |facts| decide::unwanted_tie(&request, self.policy, self.settings, facts))
            .notes
            .pop()
    }

    /// What the validating hook would say, if it were called at all, of a create that got this decision.
    /// `object` is the view of `value` that was decided on.
    pub fn validate(
        &self,
        value: impl FnOnce() -> serde_json::Result<Value>,
        object: &Object,
        decision: &Decision,
        facts: &mut Facts,
    ) -> anyhow::Result<Vec<Note>> {
        if decision.is_denied() || !self.policy.can_deny_writes() {
            return Ok(Vec::new());
        }
        let mut notes = self.check(decide::validate, value()?, object, &decision.edits, facts)?;
        notes.retain(|note| !decision.notes.contains(note));
        Ok(notes)
    }

    /// What `decide` says of a create of `value` with these edits.
    pub fn check(
        &self,
        decide: Decide,
        mut value: Value,
        object: &Object,
        edits: &Edits,
        facts: &mut Facts,
    ) -> anyhow::Result<Vec<Note>> {
        admission::apply(&mut value, object, edits)?;
        self.fill_default(&mut value);
        let json = value.to_string();
        let stamped = Object::parse(&json)?;
        let request = self.request(&stamped, None);
        Ok(decide::assuming(facts, |facts| decide(&request, self.policy, self.settings, facts)).notes)
    }

    /// The API server does this before it calls a webhook.
    fn fill_default(&self, value: &mut Value) -> Option<()> {
        let field = self.policy.history_field(self.kind)?;
        let (key, parent) = field.path().split_last()?;
        let parent = parent.iter().try_fold(value, |value, key| value.get_mut(key))?.as_object_mut()?;
        if parent.get(key).is_none_or(Value::is_null) {
            parent.insert(key.clone(), json!(field.default?.0));
        }
        Some(())
    }

    fn request<'a>(&'a self, object: &'a Object, old: Option<&'a Object>) -> Request<'a> {
        let operation = old.map_or(Operation::Create, |old| Operation::Update { old });
        Request {
            kind: self.kind,
            namespace: self.namespace,
            operation,
            object,
            user: self.user,
            manager: None,
        }
    }
}
