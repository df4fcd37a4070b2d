//! The `ownerstamp.io/stamped` annotation: what on an object is ours, so that only ours is ever changed.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{context::Context, references, storage};
use crate::{
    anchor,
    kinds::Kind,
    names,
    object::{Object, OwnerReference},
    policy::{Policy, Rule, RuleId},
    values::Delay,
};

const VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    v: u32,
    /// The kind of object that it was written for, as `Kind.group`. Operators copy annotations to other kinds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// The object's declarations came from another object, whose record this one has replaced.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub inherited: bool,
    /// The history limit that we set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<i64>,
    /// An update set the history limit to the kind's default, which nothing else on the object shows.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub chosen: bool,
    /// The `ttlSecondsAfterFinished` that we set on a Job.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ttl: Option<u32>,
    /// The keys of the admin's labels that we added.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    /// What the references were made for, whether or not it could be resolved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub basis: Option<Basis>,
    /// The UIDs of our direct references.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uids: Vec<String>,
    /// The names of the Anchors that we referenced.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub anchors: Vec<String>,
    /// Counts changes of the tie, so that an earlier record never equals the present one.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub serial: u64,
    /// A Deployment has lost a declaration that its newest ReplicaSet still has.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub withdrawn: bool,
    /// A digest of the pod template at that withdrawal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template: Option<String>,
    /// Which object the references were made for, if it has no `managedFields` to tell it from a copy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object: Option<String>,
    /// The object has no such annotation, and its labels stand for it.
    #[serde(skip)]
    pub(super) is_in_labels: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Basis {
    /// The owners in the syntax of `delete-with`, from the annotation or the rule. Empty where there are none.
    pub with: String,
    /// The `delete-delay` annotation, in seconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delay: Option<u32>,
    /// The highest apply number so far.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub apply: Option<i64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<RuleId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expiry: Option<ExpiryBasis>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ExpiryBasis {
    /// In seconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unused: Option<UnusedBasis>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<RuleId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct UnusedBasis {
    /// The `delete-delay` annotation, in seconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delay: Option<u32>,
    /// A digest of the selector of a Service or PodDisruptionBudget.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
}

impl ExpiryBasis {
    /// Whether either of its times is shorter or earlier than the other's.
    pub(super) fn is_sooner_than(&self, other: &Self) -> bool {
        self.after.zip(other.after).is_some_and(|(own, others)| own < others)
            || self.at.zip(other.at).is_some_and(|(own, others)| own < others)
    }

    pub(super) fn new(
        after: Option<Delay>,
        at: Option<Timestamp>,
        unused: Option<UnusedBasis>,
        rule: Option<&Rule>,
    ) -> Option<Self> {
        let (after, rule) = (after.map(|delay| delay.0), rule.map(|rule| rule.id.clone()));
        (after.is_some() || at.is_some() || unused.is_some()).then_some(Self { after, at, unused, rule })
    }
}

impl Basis {
    /// Whether references that were made for `made` do for `asked`.
    pub(super) fn agree(made: Option<&Self>, asked: Option<&Self>) -> bool {
        Self::have_the_same_owners(made, asked) && Self::allow_the_expiry(made, asked)
    }

    /// Any rule will do that gives the same owners.
    pub(super) fn have_the_same_owners(a: Option<&Self>, b: Option<&Self>) -> bool {
        let [a, b] = [a, b].map(|basis| {
            basis.filter(|it| !it.with.is_empty()).map(|it| (&it.with, it.delay, it.apply, it.rule.is_some()))
        });
        a == b
    }

    /// Any rule will do that gives the same terms, or a shorter time.
    pub(super) fn allow_the_expiry(made: Option<&Self>, asked: Option<&Self>) -> bool {
        match [made, asked].map(|basis| basis?.expiry.as_ref()) {
            [Some(made), Some(asked)] if made.rule.is_some() && asked.rule.is_some() => {
                made.after.is_none_or(|made| asked.after.is_some_and(|asked| asked <= made))
                    && (made.unused.is_none() || made.unused == asked.unused)
            }
            [made, asked] => made == asked,
        }
    }

    pub fn expiry_rule(&self) -> Option<&RuleId> {
        self.expiry.as_ref()?.rule.as_ref()
    }
}

fn path(object: &Object) -> String {
    format!("{}/{}", object.meta.namespace.as_deref().unwrap_or_default(), object.name())
}

fn qualified(kind: &Kind) -> String {
    if kind.group.is_empty() { kind.kind.clone() } else { format!("{}.{}", kind.kind, kind.group) }
}

fn is_zero(number: &u64) -> bool {
    *number == 0
}

impl Default for Record {
    fn default() -> Self {
        Self {
            v: VERSION,
            kind: None,
            inherited: false,
            limit: None,
            chosen: false,
            ttl: None,
            labels: Vec::new(),
            basis: None,
            uids: Vec::new(),
            anchors: Vec::new(),
            serial: 0,
            withdrawn: false,
            template: None,
            object: None,
            is_in_labels: false,
        }
    }
}

impl Record {
    /// `None` for a record that is garbled or of another version: then nothing counts as ours on its word.
    pub fn parse(text: &str) -> Option<Self> {
        let is_sane = |record: &Self| record.v == VERSION && record.limit.is_none_or(|limit| limit >= 0);
        serde_json::from_str(text).ok().filter(is_sane)
    }

    pub fn of(object: &Object) -> Option<Self> {
        Self::parse(object.annotation(names::STAMPED)?)
    }

    /// As `of`, but not one that came from an object of another kind.
    pub fn of_its_own(object: &Object, kind: &Kind) -> Option<Self> {
        Self::of(object).filter(|record| !record.is_of_another(kind))
    }

    /// The record that counts for a stored object: its own annotation, or else what its labels stand for.
    pub fn stored(object: &Object, kind: &Kind, policy: &Policy) -> Option<Self> {
        Self::of_its_own(object, kind).or_else(|| storage::record_in_labels(object, kind, policy))
    }

    pub(super) fn in_labels(limit: Option<i64>, chosen: bool) -> Self {
        Self { limit, chosen, is_in_labels: true, ..Self::default() }
    }

    pub(super) fn is_of_another(&self, kind: &Kind) -> bool {
        self.kind.as_ref().is_some_and(|named| *named != qualified(kind))
    }

    pub(super) fn set_kind(&mut self, kind: &Kind) {
        self.kind = Some(qualified(kind));
    }

    pub fn to_text(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// Whether a reference is ours. One to an Anchor always is, since nobody else makes those.
    pub fn claims(&self, reference: &OwnerReference) -> bool {
        anchor::is_reference(reference)
            || (Self::could_claim(reference) && self.uids.contains(&reference.uid))
    }

    /// We set neither field, so a direct reference with one has been made someone else's.
    pub(super) fn could_claim(reference: &OwnerReference) -> bool {
        reference.controller != Some(true) && reference.block_owner_deletion != Some(true)
    }

    /// Whether the webhook made this reference for this very object. No field manager owns what a webhook
    /// adds, so a reference that has one was sent by a client, as with a copy or a restore.
    pub(super) fn was_made_for(&self, object: &Object, reference: &OwnerReference) -> bool {
        let is_listed = match anchor::is_reference(reference) {
            true => self.anchors.contains(&reference.name),
            false => self.uids.contains(&reference.uid),
        };
        is_listed
            && object.senders_of(reference).next().is_none()
            && (object.tracks_its_writers() || self.names(object))
    }

    pub(super) fn lists_a_reference(&self) -> bool {
        !(self.uids.is_empty() && self.anchors.is_empty())
    }

    fn names(&self, object: &Object) -> bool {
        self.object.as_deref().is_some_and(|it| Some(it) == object.meta.uid.as_deref() || it == path(object))
    }

    /// The API server records no writer on an object whose `managedFields` are empty. A new one has no UID yet.
    pub(super) fn set_object(&mut self, context: &Context) {
        let object = context.new.object;
        let uid = context.request.old().and_then(|old| old.meta.uid.as_deref());
        if !self.lists_a_reference() || object.tracks_its_writers() {
            self.object = None;
        } else if !self.names(object) {
            self.object = Some(uid.map_or_else(|| path(object), String::from));
        }
    }

    /// `is_mended` is a change too, which may show nowhere else but in `managedFields`.
    pub(super) fn set_basis(&mut self, context: &Context, basis: Option<Basis>, is_mended: bool) {
        if context.old.is_some() && (self.basis != basis || is_mended) {
            self.serial = self.serial.saturating_add(1);
        }
        self.basis = basis;
    }

    pub(super) fn set_references(&mut self, context: &Context, ours: &[OwnerReference]) {
        // A reference that the user wrote to the same owner stays the user's.
        let is_users = |ours: &OwnerReference| {
            let mut sent = context.new.object.references().iter();
            sent.any(|sent| sent.uid == ours.uid && !references::is_ours(context, sent))
        };
        let (anchors, direct): (Vec<_>, Vec<_>) = ours.iter().partition(|it| anchor::is_reference(it));
        self.anchors = anchors.iter().map(|reference| reference.name.clone()).collect();
        self.uids = direct.iter().filter(|it| !is_users(it)).map(|reference| reference.uid.clone()).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_record_of_version_1_opens_whole() {
        let stored = r#"{"v":1,"limit":2,"labels":["team"],"basis":{"with":"services/a","delay":5,"apply":7,"rule":{"name":"r","digest":"d"}},"uids":["u"],"anchors":["a"],"serial":3,"withdrawn":true}"#;
        assert_eq!(Record::parse(stored).unwrap().to_text(), stored);
    }

    #[test]
    fn a_record_that_cannot_be_trusted_is_none() {
        for text in ["", "{}", r#"{"v":2}"#, r#"{"v":1,"limit":-1}"#, r#"{"v":1,"uids":7}"#] {
            assert_eq!(Record::parse(text), None, "{text}");
        }
    }
}
