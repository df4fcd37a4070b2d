//! ReplicaSets behind a rollout that never finished. Kubernetes applies the history limit only once one has.

use k8s_openapi::api::apps::v1::DeploymentStatus;

use super::{Check, Finding, Scene, Seen};
use crate::{
    cli::scan::Confidence,
    inventory::{Detail, Graph, Index},
};

#[derive(Default)]
pub(super) struct Notes(Vec<Unfinished>);

struct Unfinished {
    deployment: Index,
    limit: i64,
    is_overdue: bool,
}

impl Notes {
    pub fn note(&mut self, Seen { index, node, object, is_in_scope, .. }: &Seen) {
        if !node.kind.is("apps", "Deployment") || !is_in_scope {
            return;
        }
        let status: DeploymentStatus = object.get(&["status"]).unwrap_or_default();
        let wanted = object.get(&["spec", "replicas"]).unwrap_or(1);
        let counts = [status.replicas, status.updated_replicas, status.available_replicas];
        if let Some(limit) = object.get(&["spec", "revisionHistoryLimit"])
            && counts.iter().any(|count| count.unwrap_or(0) != wanted)
        {
            let mut reasons = status.conditions.iter().flatten().filter_map(|it| it.reason.as_deref());
            let is_overdue = reasons.any(|reason| reason == "ProgressDeadlineExceeded");
            self.0.push(Unfinished { deployment: *index, limit, is_overdue });
        }
    }

    pub fn find(&self, scene: &Scene, graph: &Graph) -> Vec<Finding> {
        let mut findings = Vec::new();
        for Unfinished { deployment, limit, is_overdue } in &self.0 {
            let (node, revisions) = (&graph[*deployment], graph.revisions(*deployment));
            let (Some((newest, old)), surplus) = (revisions.split_last(), graph.surplus(*deployment, *limit))
            else {
                continue;
            };
            // Any rollout under way has one too many.
            if surplus.len() < 2 && !is_overdue && !scene.is_old(graph[*newest].created) {
                continue;
            }
            let has_a_way_back =
                old.iter().any(|it| matches!(graph[*it].detail, Detail::Revision { pods: 1.., .. }));
            let reason = format!(
                "the rollout of {} has not finished, so its limit of {limit} is not applied",
                node.short()
            );
            findings.extend(surplus.into_iter().map(|index| {
                if has_a_way_back {
                    return scene.left_over(Check::StuckRollout, graph, index, &reason);
                }
                let reason = format!("{reason}; this may be the last revision that worked");
                let cure =
                    scene.shell.kubectl(&["rollout", "history", &node.short()], node.namespace.as_deref());
                Finding { confidence: Confidence::Likely, ..Check::StuckRollout.finds(index, reason, cure) }
            }));
        }
        findings
    }
}
