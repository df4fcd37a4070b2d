//! What a decision needs to know about the cluster.

use std::{collections::BTreeMap, sync::Arc};

use crate::{anchor::AnchorSpec, kinds::Catalog, object::Map, values::OwnerId};

/// Each fact is either known or has failed with a cause. One that is absent is asked for as a [`Need`].
#[derive(Debug, Clone)]
pub struct Facts {
    pub catalog: Arc<Catalog>,
    /// The labels of the object's namespace.
    pub namespace: Option<Result<Arc<Map<'static>>, String>>,
    pub owners: BTreeMap<OwnerId, Presence>,
    /// Whether the requester may `get` an owner.
    pub access: BTreeMap<OwnerId, Result<bool, String>>,
    /// The UID of each Anchor that is ready to be referenced, by name.
    pub anchors: BTreeMap<String, Result<String, String>>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Need {
    Namespace(String),
    Owner(OwnerId),
    Access(Vec<OwnerId>),
    /// Asked for only once the reference is certain, since supplying it creates the Anchor.
    Anchor(AnchorSpec),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Presence {
    Exists(Living),
    /// A live 404 that names this very object.
    Gone,
    /// Anything else, with its cause.
    Unknown(String),
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Living {
    pub uid: String,
    pub terminating: bool,
    /// It is terminating, and its dependents are to stay.
    pub orphaning: bool,
    pub prune_below: Option<i64>,
}

impl Facts {
    /// Stands in for the UID of an object that does not exist yet.
    pub const NO_UID: &str = "00000000-0000-0000-0000-000000000000";

    pub fn new(catalog: Arc<Catalog>) -> Self {
        let (owners, access, anchors) = Default::default();
        Self { catalog, namespace: None, owners, access, anchors }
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
            Need::Anchor(spec) => _ = self.anchors.insert(spec.name(), Ok(Self::NO_UID.into())),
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
            Need::Anchor(spec) => _ = self.anchors.insert(spec.name(), Err(cause.into())),
        }
    }

    pub(super) fn owner(&self, owner: &OwnerId) -> Result<&Presence, Need> {
        self.owners.get(owner).ok_or_else(|| Need::Owner(owner.clone()))
    }
}
