//! What a decision needs to know about the cluster.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::Timestamp;

use crate::{
    anchor::{AnchorSpec, AnchorStatus, Trigger},
    kinds::Catalog,
    object::{Map, Object, OwnerReference},
    usage::Target,
    values::{Living, OwnerId, Presence},
};

/// Each fact is either known or has failed with a cause. One that is absent is asked for as a [`Need`].
#[derive(Debug, Clone)]
pub struct Facts {
    pub now: Timestamp,
    pub catalog: Arc<Catalog>,
    /// The labels of the object's namespace.
    pub namespace: Option<Result<Arc<Map<'static>>, String>>,
    /// Known only from a live read of the namespace, which the last check asks for.
    pub namespace_is_terminating: bool,
    pub owners: BTreeMap<OwnerId, Presence>,
    /// Whether the requester may `get` an owner.
    pub access: BTreeMap<OwnerId, Result<bool, String>>,
    /// Whether the requester may delete the object.
    pub may_delete: Option<Result<bool, String>>,
    /// Of a Namespace, when a workload in it was last created or changed.
    pub last_deploy: Option<Result<Option<Timestamp>, String>>,
    /// Whether anything needs the object.
    pub in_use: Option<Result<Use, String>>,
    /// The UID of each Anchor that is ready to be referenced, by name.
    pub anchors: BTreeMap<String, Result<String, String>>,
    /// By the UID in a stored reference.
    pub fates: BTreeMap<String, Result<AnchorFate, String>>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Need {
    Namespace(String),
    Owner(OwnerId),
    Access(Vec<OwnerId>),
    MayDelete(Box<OwnerId>),
    LastDeploy(String),
    /// Of the object, which has this UID.
    Use(Box<Target>, String),
    /// Asked for only once the reference is certain, since supplying it creates the Anchor.
    Anchor(Box<AnchorSpec>),
    Fate(Box<OwnerReference>),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Use {
    /// As `KIND/NAME`.
    By(String),
    /// It was due while in use, and its delay has yet to run since.
    Recent,
    Nothing,
}

/// What has become of the Anchor that a reference names.
#[derive(Debug, Clone)]
pub enum AnchorFate {
    Exists,
    /// We deleted it because it was due.
    Deleted(Box<Tombstone>),
    /// It is gone and left no tombstone, or was never in this cluster.
    Missing,
}

#[derive(Debug, Clone)]
pub struct Tombstone {
    pub created: Timestamp,
    pub spec: AnchorSpec,
    /// After a live read of the owners.
    pub status: AnchorStatus,
    /// Zero once the dependents are due, and `None` while that cannot be told.
    pub time_left: Option<Duration>,
    pub trigger: Trigger,
    /// The same for its deadline, and `None` before the notice.
    pub expiry_left: Option<Duration>,
}

impl Tombstone {
    /// An object that is younger than the tombstone cannot have been a dependent of its Anchor.
    pub(super) fn covers(&self, object: &Object) -> bool {
        object.created().is_some_and(|created| created <= self.created)
    }
}

impl Facts {
    /// Stands in for the UID of an object that does not exist yet.
    pub const NO_UID: &str = "00000000-0000-0000-0000-000000000000";

    pub fn new(catalog: Arc<Catalog>) -> Self {
        let (owners, access, anchors, fates) = Default::default();
        Self {
            now: Timestamp::now(),
            catalog,
            namespace: None,
            namespace_is_terminating: false,
            owners,
            access,
            may_delete: None,
            last_deploy: None,
            in_use: None,
            anchors,
            fates,
        }
    }

    /// Supplies a fact as if all were well: the namespace has no labels, the owner lives and can be read.
    pub fn assume(&mut self, need: Need) {
        match need {
            Need::Namespace(_) => self.namespace = Some(Ok(Arc::default())),
            Need::Owner(owner) => {
                self.owners.insert(
                    owner,
                    Presence::Exists(Living { uid: Self::NO_UID.into(), ..Living::default() }),
                );
            }
            Need::Access(owners) => self.access.extend(owners.into_iter().map(|owner| (owner, Ok(true)))),
            Need::MayDelete(_) => self.may_delete = Some(Ok(true)),
            Need::LastDeploy(_) => self.last_deploy = Some(Ok(None)),
            Need::Use(..) => self.in_use = Some(Ok(Use::Nothing)),
            Need::Anchor(spec) => _ = self.anchors.insert(spec.name(), Ok(Self::NO_UID.into())),
            Need::Fate(reference) => _ = self.fates.insert(reference.uid, Ok(AnchorFate::Exists)),
        }
    }

    /// Records that a fact cannot be had.
    pub fn fail(&mut self, need: Need, cause: &str) {
        match need {
            Need::Namespace(_) => self.namespace = Some(Err(cause.into())),
            Need::Owner(owner) => _ = self.owners.insert(owner, Presence::Unknown(cause.into())),
            Need::Access(owners) => {
                self.access.extend(owners.into_iter().map(|owner| (owner, Err(cause.into()))))
            }
            Need::MayDelete(_) => self.may_delete = Some(Err(cause.into())),
            Need::LastDeploy(_) => self.last_deploy = Some(Err(cause.into())),
            Need::Use(..) => self.in_use = Some(Err(cause.into())),
            Need::Anchor(spec) => _ = self.anchors.insert(spec.name(), Err(cause.into())),
            Need::Fate(reference) => _ = self.fates.insert(reference.uid, Err(cause.into())),
        }
    }

    pub(super) fn fate(&self, reference: &OwnerReference) -> Result<&Result<AnchorFate, String>, Need> {
        self.fates.get(&reference.uid).ok_or_else(|| Need::Fate(Box::new(reference.clone())))
    }

    pub(super) fn owner(&self, owner: &OwnerId) -> Result<&Presence, Need> {
        self.owners.get(owner).ok_or_else(|| Need::Owner(owner.clone()))
    }
}
