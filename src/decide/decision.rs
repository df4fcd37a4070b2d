//! What was decided, and why.

use std::{borrow::Cow, cmp::Reverse, sync::Arc};

use super::{Level, Note, Reason, desired::DesiredTie};
use crate::{
    anchor::{AnchorSpec, Renewal, Trigger, Unused},
    object::{Map, Object, OwnerReference},
    values::{Delay, OwnerId},
};

#[derive(Debug, Default)]
pub struct Decision {
    pub edits: Edits,
    pub notes: Vec<Note>,
    /// What this request newly ties the object to.
    pub tie: Option<Tie>,
    pub effects: Vec<Effect>,
}

/// What has to be recorded in the cluster before the request is admitted.
#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    /// This delete frees the dependents of the owner with this UID.
    Orphan { owner: OwnerId, uid: String },
    /// This write applies a number below the owner's `prune-below`.
    RollBack { owner: OwnerId, prune_below: i64 },
    /// The object that references this Anchor is written, or turns out to have been.
    Renew { anchor: OwnerReference, object: Renewal },
    /// The object of this name is deleted, or no longer references this Anchor.
    Withdraw { anchor: OwnerReference, name: String },
    /// A workload is deployed in the namespace of this name.
    RenewNamespace(String),
    /// The object with this UID is due, but has this user. Once that has gone, it is to stay for this delay.
    Spare { object: OwnerId, uid: String, user: String, terms: Unused },
    /// Kubernetes deletes the object by a reference or a TTL of ours.
    Collect(Trigger),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Tie {
    Direct(OwnerId),
    Anchored(AnchorSpec),
}

/// `None` removes the key.
pub type KeyEdit = (Cow<'static, str>, Option<String>);

/// Only what differs from the object as it was sent.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Edits {
    pub labels: Vec<KeyEdit>,
    pub annotations: Vec<KeyEdit>,
    pub references: Option<Vec<OwnerReference>>,
    /// The paths in `managedFields` to remove.
    pub unmanaged: Vec<Vec<String>>,
    /// The field's path, and its value.
    pub history_limit: Option<(Arc<[String]>, i64)>,
    /// A Job's `ttlSecondsAfterFinished`. The inner `None` removes it.
    pub job_ttl: Option<Option<u32>>,
}

impl From<Note> for Decision {
    fn from(note: Note) -> Self {
        Self { notes: vec![note], ..Self::default() }
    }
}

impl Decision {
    pub fn at(&self, level: Level) -> impl Iterator<Item = &Note> {
        self.notes.iter().filter(move |note| note.level == level)
    }

    pub fn is_denied(&self) -> bool {
        self.at(Level::Deny).next().is_some()
    }

    /// What goes, with which owner and by which annotation or rule, if the last check lets something go.
    /// It holds only names.
    pub fn collected(&self) -> Option<&str> {
        self.notes.iter().find(|note| note.reason == Reason::Collected).map(|note| &*note.message)
    }

    /// The reason that weighs most.
    pub fn reason(&self) -> Reason {
        let leading = self.notes.iter().min_by_key(|note| (Reverse(note.level), note.reason));
        leading.map_or(Reason::Unchanged, |note| note.reason)
    }

    pub fn outcome(&self) -> &'static str {
        match self.notes.iter().map(|note| note.level).max() {
            Some(Level::Deny) => "denied",
            Some(Level::Warn) => "warned",
            _ if self.collected().is_some() => "collected",
            _ if self.edits.is_empty() => "unchanged",
            _ => "stamped",
        }
    }
}

impl Tie {
    pub fn owners(&self) -> &[OwnerId] {
        match self {
            Self::Direct(owner) => std::slice::from_ref(owner),
            Self::Anchored(spec) => &spec.owners,
        }
    }

    pub fn can_expire(&self) -> bool {
        matches!(self, Self::Anchored(spec) if spec.expiry.is_some())
    }

    pub(super) fn notes(&self, desired: &DesiredTie) -> Vec<Note> {
        let by_owners = (!self.owners().is_empty()).then(|| self.owners_note(desired).by(desired.rule));
        by_owners.into_iter().chain(self.expiry_note(desired)).collect()
    }

    fn expiry_note(&self, desired: &DesiredTie) -> Option<Note> {
        let Self::Anchored(spec) = self else { return None };
        let expiry = spec.expiry.as_ref()?;
        let idle = if expiry.object.is_namespace() {
            "nothing has been deployed in it"
        } else {
            "it has not been deployed"
        };
        let after = expiry.after_seconds.map(|seconds| format!("once {idle} for {}", Delay(seconds)));
        let at = expiry.at.as_ref().map(|at| format!("at {}", at.0));
        let unused =
            expiry.unused.as_ref().map(|it| format!("{} after its last use", Delay(it.delay_seconds)));
        let when = after.into_iter().chain(at).chain(unused).collect::<Vec<_>>().join(", or ");
        let reason = if expiry.rule.is_some() { Reason::DeadlineFromRule } else { Reason::DeadlineDeclared };
        Some(reason.change(format!("goes {when}, from {}", desired.expiry_source())).by(desired.expiry_rule))
    }

    fn owners_note(&self, desired: &DesiredTie) -> Note {
        let when = match (self.owners().len(), desired.delay) {
            (1, Delay(0)) => "as soon as that is gone".into(),
            (1, delay) => format!("once that has been gone for {delay}"),
            (_, Delay(0)) => "as soon as all are gone".into(),
            (_, delay) => format!("once all have been gone for {delay}"),
        };
        let or_pruned =
            desired.basis.apply.map(|number| format!(" or prunes apply {number}")).unwrap_or_default();
        let how = match self {
            Self::Direct(_) => "by a direct reference".into(),
            Self::Anchored(spec) => format!("through Anchor {}", spec.name()),
        };
        let reason = if desired.rule.is_some() { Reason::OwnerFromRule } else { Reason::OwnerDeclared };
        let owners = OwnerId::list(self.owners());
        reason.change(format!("goes with {owners}, {when}{or_pruned}, {how}, from {}", desired.source()))
    }
}

impl Edits {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The object's label once it has these edits.
    pub(super) fn label_of<'a>(&'a self, object: &'a Object, key: &str) -> Option<&'a str> {
        let edit = self.labels.iter().find(|(edited, _)| edited == key);
        edit.map_or_else(|| object.label(key), |(_, value)| value.as_deref())
    }

    /// The object's references once it has these edits.
    pub(super) fn references_of<'a>(&'a self, object: &'a Object) -> &'a [OwnerReference] {
        self.references.as_deref().unwrap_or(object.references())
    }

    pub(super) fn label(&mut self, object: &Object, key: impl Into<Cow<'static, str>>, value: Option<&str>) {
        want(&mut self.labels, &object.meta.labels, key.into(), value);
    }

    pub(super) fn annotate(
        &mut self,
        object: &Object,
        key: impl Into<Cow<'static, str>>,
        value: Option<&str>,
    ) {
        want(&mut self.annotations, &object.meta.annotations, key.into(), value);
    }
}

/// The last edit of a key counts.
fn want(edits: &mut Vec<KeyEdit>, sent: &Map, key: Cow<'static, str>, value: Option<&str>) {
    edits.retain(|(edited, _)| *edited != key);
    if sent.get(&key) != value {
        edits.push((key, value.map(Into::into)));
    }
}
