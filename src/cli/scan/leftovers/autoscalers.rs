//! Autoscalers whose target is gone.

use std::collections::HashMap;

use super::{Check, Finding, Scene, Seen};
use crate::{
    inventory::{Failure, Graph, Index, Node},
    kinds::Kind,
    policy::RuleOwner,
    values::{DeleteWith, OwnerId},
};

/// KEDA's, for a ScaledObject that names none.
const DEFAULT_MOST_REPLICAS: u32 = 100;

#[derive(Default)]
pub(super) struct Notes {
    /// Each with its target, and whether a rule can tie it.
    suspects: Vec<(Index, OwnerId, bool)>,
    most_replicas: HashMap<OwnerId, u32>,
}

pub(super) fn reads(kind: &Kind) -> bool {
    kind.is("autoscaling", "HorizontalPodAutoscaler")
        || kind.is("autoscaling.k8s.io", "VerticalPodAutoscaler")
        || kind.is("keda.sh", "ScaledObject")
}

impl Notes {
    pub fn note(&mut self, scene: &Scene, seen @ Seen { node, object, .. }: &Seen) {
        if !reads(&node.kind) {
            return;
        }
        let Ok(DeleteWith::Owners(targets)) = RuleOwner::ScaleTarget.of(&node.kind, object) else { return };
        for target in targets {
            // A kind that is not served is more often misspelt or outdated than gone.
            let Ok(kind) = scene.survey.catalog.find(&target.kind) else { continue };
            let id = OwnerId::new(&kind, node.namespace.as_deref(), &target.name);
            let written =
                ["maxReplicas", "maxReplicaCount"].iter().find_map(|key| object.get(&["spec", key]));
            if let Some(most) = written.or((node.kind.group == "keda.sh").then_some(DEFAULT_MOST_REPLICAS)) {
                let known = self.most_replicas.entry(id.clone()).or_default();
                *known = most.max(*known);
            }
            self.suspects.extend(seen.is_suspect().then(|| (seen.index, id, object.tracker().is_none())));
        }
    }

    /// How far an autoscaler may scale this workload up.
    pub fn most_replicas(&self, workload: &Node) -> Option<u32> {
        self.most_replicas.get(&workload.id()).copied()
    }

    pub async fn find(&self, scene: &Scene<'_>, graph: &Graph) -> Result<Vec<Finding>, Failure> {
        let gone = scene.gone(graph, self.suspects.iter().map(|(_, target, _)| target)).await?;
        let finding = |(index, target, can_be_tied): &(Index, OwnerId, bool)| Finding {
            preset: can_be_tied.then_some("autoscalers"),
            ..scene.left_over(
                Check::DeadAutoscaler,
                graph,
                *index,
                format!("its target {target} does not exist"),
            )
        };
        Ok(self.suspects.iter().filter(|(_, target, _)| gone.contains(target)).map(finding).collect())
    }
}
