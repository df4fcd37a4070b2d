//! What `delete-when: unused` will mean for an object that is adopted.

use std::sync::Arc;

use super::Job;
use crate::{
    decide::{Facts, Record, Tie, User, our_references},
    inventory::{Failure, Node},
    object::Object,
    rehearsal::Rehearsal,
    usage::{self, Target},
};

impl Job<'_> {
    /// Who uses an object that the webhook has given this trigger. `None` for any other.
    pub(super) async fn users(
        &self,
        node: &Node,
        stamped: &Object<'_>,
    ) -> Result<Option<Vec<usage::User>>, Failure> {
        let has_the_trigger = our_references(stamped).next().is_some()
            && Record::of(stamped).and_then(|record| record.basis?.expiry?.unused).is_some();
        match (node.namespace.as_deref(), Target::of(&node.kind, stamped).filter(|_| has_the_trigger)) {
            (Some(namespace), Some(target)) => Ok(Some(self.users.of(namespace, &target).await?.users)),
            _ => Ok(None),
        }
    }

    /// The delay that the policy gives a stored object. It stands in its Anchor, which a preview does not make.
    pub(super) fn unused_delay(&self, node: &Node, json: &str) -> Option<u32> {
        let installation = Some(self.installation).filter(|it| it.policy_gap.is_none())?;
        let (policy, settings, namespace) =
            (&installation.policy, &installation.settings, node.namespace.as_deref());
        let mut facts = Facts::new(Arc::clone(&self.survey.catalog));
        facts.namespace = installation.labels_of(namespace?).map(Ok);
        let rehearsal = Rehearsal { policy, settings, kind: &node.kind, namespace, user: User::default() };
        let Tie::Anchored(spec) = rehearsal.adopt(json, &mut facts).ok()?.tie? else { return None };
        Some(spec.expiry?.unused?.delay_seconds)
    }
}
