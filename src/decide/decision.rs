//! What was decided, and why.

use std::{borrow::Cow, cmp::Reverse, sync::Arc};

use super::{Level, Note, Reason};
use crate::{
    anchor::AnchorSpec,
    object::{Map, Object, OwnerReference},
    values::OwnerId,
};

#[derive(Debug, Default)]
pub struct Decision {
    pub edits: Edits,
    pub notes: Vec<Note>,
    /// What this request newly ties the object to.
    pub tie: Option<Tie>,
    /// The owner, and its UID, that this delete frees the dependents of.
    pub orphaned: Option<(OwnerId, String)>,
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
    /// The field's path, and its value.
    pub history_limit: Option<(Arc<[String]>, i64)>,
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

    /// The reason that weighs most.
    pub fn reason(&self) -> Reason {
        let leading = self.notes.iter().min_by_key(|note| (Reverse(note.level), note.reason));
        leading.map_or(Reason::Unchanged, |note| note.reason)
    }

    pub fn outcome(&self) -> &'static str {
        match self.notes.iter().map(|note| note.level).max() {
            Some(Level::Deny) => "denied",
            Some(Level::Warn) => "warned",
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
}

impl Edits {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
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

/// The last wish for a key counts.
fn want(edits: &mut Vec<KeyEdit>, sent: &Map, key: Cow<'static, str>, value: Option<&str>) {
    edits.retain(|(edited, _)| *edited != key);
    if sent.get(&key) != value {
        edits.push((key, value.map(Into::into)));
    }
}
