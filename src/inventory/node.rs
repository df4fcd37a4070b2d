//! The little that is kept of each object.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Workload, history};
use crate::{
    anchor::{AnchorSpec, AnchorStatus},
    decide::{our_references, our_ttl},
    kinds::Kind,
    names,
    object::{Object, OwnerReference},
    policy::Policy,
    values::OwnerId,
};

#[derive(Clone)]
pub struct Node {
    pub kind: Arc<Kind>,
    pub namespace: Option<Box<str>>,
    pub name: Box<str>,
    pub uid: Box<str>,
    pub version: Box<str>,
    pub created: Option<Timestamp>,
    pub references: Box<[OwnerReference]>,
    pub is_terminating: bool,
    pub has_orphan_finalizer: bool,
    /// It has a reference of ours.
    pub is_tied: bool,
    pub declares_an_owner: bool,
    /// As far as it counts.
    pub prune_below: Option<i64>,
    /// As it is written, where that is more.
    pub unconfirmed_prune_below: Option<i64>,
    pub detail: Detail,
}

#[derive(Clone)]
pub enum Detail {
    None,
    /// It does not exist, but Anchors or an Event name it.
    Absent,
    Anchor(Box<(AnchorSpec, AnchorStatus)>),
    Tombstone(Box<Tombstone>),
    /// A Job that has a `ttlSecondsAfterFinished` of ours.
    OurTtl(u32),
    Workload(Box<Workload>),
    /// A ReplicaSet or a ControllerRevision.
    Revision {
        number: Option<i64>,
        pods: i64,
    },
    Pod {
        revision: Box<str>,
    },
}

#[derive(Clone)]
pub struct Tombstone {
    pub anchor: (AnchorSpec, AnchorStatus),
    /// When its Anchor was deleted.
    pub created: Timestamp,
}

impl Node {
    pub fn is_anchor(kind: &Kind) -> bool {
        kind.group == names::GROUP && kind.kind.ends_with("Anchor")
    }

    /// Whether what makes objects go stands outside the metadata of this kind: Anchors, tombstones and Jobs.
    pub fn has_terms(kind: &Kind) -> bool {
        kind.group == names::GROUP || kind.is("batch", "Job")
    }

    /// Whether the detail of this kind stands outside its metadata.
    pub fn needs_whole(kind: &Kind) -> bool {
        Self::has_terms(kind) || history::is_revision(kind) || kind.is_workload()
    }

    pub fn new(kind: &Arc<Kind>, object: &Object) -> Self {
        let meta = &object.meta;
        let anchor = || Some((object.get(&["spec"])?, object.get(&["status"]).unwrap_or_default()));
        let detail = if Self::is_anchor(kind) {
            anchor().map(Box::new).map(Detail::Anchor)
        } else if kind.group == names::GROUP {
            let tombstone = |(anchor, created)| Box::new(Tombstone { anchor, created });
            anchor().zip(object.created()).map(tombstone).map(Detail::Tombstone)
        } else if kind.is("batch", "Job") {
            our_ttl(object).map(Detail::OurTtl)
        } else {
            history::detail(kind, object)
        };
        Self {
            kind: Arc::clone(kind),
            namespace: meta.namespace.as_deref().map(Into::into),
            name: object.name().into(),
            uid: meta.uid.as_deref().unwrap_or("").into(),
            version: meta.resource_version.as_deref().unwrap_or("").into(),
            created: object.created(),
            references: object.references().into(),
            is_terminating: object.is_terminating(),
            has_orphan_finalizer: object.has_finalizer(names::ORPHAN_FINALIZER),
            is_tied: our_references(object).next().is_some(),
            prune_below: object.prune_below().confirmed(),
            unconfirmed_prune_below: object.prune_below().unconfirmed(),
            declares_an_owner: object.trigger().is_some(),
            detail: detail.unwrap_or(Detail::None),
        }
    }

    pub(super) fn absent(kind: &Arc<Kind>, id: &OwnerId) -> Self {
        let (namespace, name) = (id.namespace.as_deref().map(Into::into), id.name.as_str().into());
        Self { namespace, name, detail: Detail::Absent, ..Self::new(kind, &Object::default()) }
    }

    pub fn is_revision(&self) -> bool {
        history::is_revision(&self.kind)
    }

    pub fn is_absent(&self) -> bool {
        matches!(self.detail, Detail::Absent)
    }

    pub fn our_ttl(&self) -> Option<u32> {
        if let Detail::OurTtl(seconds) = self.detail { Some(seconds) } else { None }
    }

    /// Whether a reference or a TTL of ours can delete it.
    pub fn can_go_by_us(&self) -> bool {
        self.is_tied || self.our_ttl().is_some()
    }

    /// Whether the policy has a say over it: it covers the kind, or the object declares an owner or has one.
    pub fn concerns(&self, policy: &Policy) -> bool {
        policy.covers(&self.kind) || self.declares_an_owner || self.can_go_by_us()
    }

    pub fn id(&self) -> OwnerId {
        OwnerId::new(&self.kind, self.namespace.as_deref(), &self.name)
    }

    pub fn address(&self) -> (&Kind, Option<&str>, &str) {
        (&self.kind, self.namespace.as_deref(), &self.name)
    }

    /// The order in which objects are shown.
    pub fn order(&self) -> impl Ord + use<'_> {
        (&self.namespace, &self.kind.kind, &self.kind.group, &self.name)
    }

    pub fn controller(&self) -> Option<&OwnerReference> {
        self.references.iter().find(|reference| reference.controller == Some(true))
    }

    pub fn anchor(&self) -> Option<&(AnchorSpec, AnchorStatus)> {
        if let Detail::Anchor(anchor) = &self.detail { Some(anchor) } else { None }
    }
}
