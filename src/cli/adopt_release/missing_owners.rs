//! The owners that an adoption names although they do not exist. The object then waits for them, and stays.

use super::Job;
use crate::{
    decide::{Record, our_references},
    inventory::Node,
    kinds::KindName,
    names,
    object::Object,
    values::{DeleteWith, OwnerId, OwnerSpec},
};

impl Job<'_> {
    /// Of an object as the webhook has stamped it. An owner that cannot be read is not among them.
    pub(super) async fn missing_owners(&self, node: &Node, stamped: &Object<'_>) -> Vec<OwnerId> {
        let mut missing = Vec::new();
        for spec in owners(stamped).unwrap_or_default() {
            let Ok(kind) = self.survey.catalog.find(&spec.kind) else { continue };
            let id = OwnerId::new(&kind, spec.namespace.as_deref().or(node.namespace.as_deref()), &spec.name);
            let is_missing = match self.survey.remote.get(&kind, id.namespace.as_deref(), &id.name).await {
                Ok(json) => Object::parse(&json).is_ok_and(|owner| owner.is_terminating()),
                Err(failure) => failure.is_gone(&kind, &id.name),
            };
            missing.extend(is_missing.then_some(id));
        }
        missing
    }
}

/// In a preview there is no Anchor to ask.
fn owners(stamped: &Object) -> Option<Vec<OwnerSpec>> {
    our_references(stamped).next()?;
    match Record::of(stamped)?.basis?.with.parse().ok()? {
        DeleteWith::Owners(owners) => Some(owners),
        DeleteWith::Creator => {
            let account = stamped.annotation(names::CREATOR)?.strip_prefix("system:serviceaccount:")?;
            let (namespace, name) = account.split_once(':')?;
            Some(vec![OwnerSpec::new(Some(namespace), KindName::of("", "ServiceAccount"), name).ok()?])
        }
        DeleteWith::Nothing | DeleteWith::CreatorPod => None,
    }
}
