//! The request that is decided on.

use crate::{kinds::Kind, names, object::Object};

pub struct Request<'a> {
    pub kind: &'a Kind,
    /// `None` for a cluster-scoped object.
    pub namespace: Option<&'a str>,
    pub operation: Operation<'a>,
    /// The object as it was sent. For a delete, the one that is stored.
    pub object: &'a Object<'a>,
    pub user: User<'a>,
    /// The field manager that the client named.
    pub manager: Option<&'a str>,
}

pub enum Operation<'a> {
    Create,
    Update { old: &'a Object<'a> },
    Delete(DeleteOptions),
}

#[derive(Debug, Default, Clone)]
pub struct DeleteOptions {
    pub propagation_policy: Option<String>,
    pub orphan_dependents: Option<bool>,
}

#[derive(Debug, Default, Clone, Copy)]
pub struct User<'a> {
    pub name: &'a str,
    /// The name and UID of the pod that the token is bound to.
    pub pod: Option<(&'a str, &'a str)>,
}

impl<'a> Request<'a> {
    pub fn old(&self) -> Option<&'a Object<'a>> {
        match self.operation {
            Operation::Update { old } => Some(old),
            _ => None,
        }
    }

    pub fn changes_a_trigger(&self) -> bool {
        names::TRIGGERS.iter().any(|key| self.changes_annotation(key))
    }

    /// Whether the request sets, changes or drops this annotation.
    pub fn changes_annotation(&self, key: &str) -> bool {
        self.object.annotation(key) != self.old().and_then(|old| old.annotation(key))
    }
}

/// The namespace and name in a ServiceAccount's user name.
pub(super) fn service_account(user: &str) -> Option<(&str, &str)> {
    user.strip_prefix("system:serviceaccount:")?.split_once(':')
}
