//! The PVCs that a StatefulSet left when it was scaled down.

use std::{collections::HashMap, ops::Range};

use super::{Key, Seen, autoscalers, unused::Evidence};
use crate::{
    cli::terminal::counted,
    inventory::{Index, Node},
    usage::User,
};

/// The ordinals of each StatefulSet's pods, by its namespace and name.
#[derive(Default)]
pub(super) struct StatefulSets(HashMap<Key, (Index, Range<u32>)>);

fn ordinal(claim: &str) -> Option<u32> {
    claim.rsplit_once('-')?.1.parse().ok()
}

impl StatefulSets {
    pub fn note(&mut self, Seen { index, node, object, .. }: &Seen) {
        if node.kind.is("apps", "StatefulSet") {
            let start: u32 = object.get(&["spec", "ordinals", "start"]).unwrap_or(0);
            let end = start.saturating_add(object.get(&["spec", "replicas"]).unwrap_or(1));
            self.0.insert((node.namespace.clone(), node.name.clone()), (*index, start..end));
        }
    }

    /// Why the claim is left over, if its only user is a StatefulSet that has no pod for it.
    pub fn left(&self, evidence: &Evidence, claim: &Node, users: &[&User]) -> Option<String> {
        let [user] = users else { return None };
        let key = (claim.namespace.clone(), user.name.as_str().into());
        let (index, ordinals) = self.0.get(&key).filter(|_| user.kind == "StatefulSet")?;
        let set = &evidence.graph[*index];
        let ordinal =
            ordinal(&claim.name).filter(|it| claim.name.ends_with(&format!("-{}-{it}", set.name)))?;
        let reach = evidence.autoscalers.most_replicas(set).unwrap_or(0).saturating_add(ordinals.start);
        let knows_autoscalers =
            evidence.scene.has_listed(evidence.graph, |kind| autoscalers::reads(kind) && !kind.custom);
        // One that is scaled to zero is only paused.
        (knows_autoscalers && !ordinals.is_empty() && ordinal >= ordinals.end.max(reach)).then(|| {
            let replicas = counted(ordinals.len(), "replica");
            format!("{} has {replicas}, and would use it again only if scaled up", set.short())
        })
    }
}
