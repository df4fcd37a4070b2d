//! Workloads that keep more revisions than the policy would.

use serde_json::json;

use super::{Check, Confidence, Finding, Fix, Scene, stamps::adopt, trial::Adoption};
use crate::{
    cli::terminal::counted,
    decide::Record,
    inventory::{Gap, Graph, Index, Node},
    names,
    object::{Object, opts_out},
};

#[derive(Default)]
pub(super) struct Notes {
    /// The limits that `adopt` would lower.
    defaults: Vec<Above>,
    /// Those that a manifest has chosen, each with a patch that lowers it.
    chosen: Vec<(Above, String)>,
}

#[derive(Clone, Copy)]
struct Above {
    workload: Index,
    limit: i64,
    wanted: i64,
}

impl Notes {
    pub fn note(
        &mut self,
        scene: &Scene,
        workload: Index,
        node: &Node,
        object: &Object,
        adoption: &Adoption,
    ) {
        let installation = scene.installation;
        let Some(field) = installation.policy.history_field(&node.kind) else { return };
        let Some(limit) = object.get::<i64, _>(field.path()) else { return };
        let is_ours = || Record::of(object).is_some_and(|record| record.limit == Some(limit));
        if let Some((_, wanted)) = adoption.decision.edits.history_limit {
            // The default policy can stand in for the installed one only where that has not spoken.
            let is_known =
                installation.policy_gap.as_ref().is_none_or(|gap| gap.is_forbidden() && !is_ours());
            self.defaults.extend((limit > wanted && is_known).then_some(Above { workload, limit, wanted }));
            return;
        }
        let is_annotated = object.annotation(names::HISTORY_LIMIT).is_some();
        let is_chosen = is_annotated || (!is_ours() && field.default.is_none_or(|it| it.0 != limit));
        let wanted = adoption.policys_history_limit(object).max(field.floor(object));
        if (is_chosen || object.manifest_sets(field.path(), limit))
            && limit > wanted
            && installation.policy_gap.is_none()
            && !object.is_controlled()
            && !object.opts_out()
            && !opts_out(&adoption.namespace_labels)
            && scene.is_old(node.created)
        {
            let patch = match is_annotated {
                true => json!({"metadata": {"annotations": {names::HISTORY_LIMIT: wanted.to_string()}}}),
                false => field.path().iter().rev().fold(json!(wanted), |value, key| json!({key: value})),
            };
            self.chosen.push((Above { workload, limit, wanted }, patch.to_string()));
        }
    }

    pub fn find(&self, scene: &Scene, graph: &Graph) -> Vec<Finding> {
        let old = self.defaults.iter().flat_map(|above| old_revisions(scene, graph, above));
        old.chain(self.chosen.iter().filter_map(|(above, patch)| chosen(scene, graph, above, patch)))
            .collect()
    }
}

fn old_revisions(scene: &Scene, graph: &Graph, above: &Above) -> Vec<Finding> {
    let (Above { workload, wanted, .. }, installation) = (*above, scene.installation);
    let node = &graph[workload];
    let is_assumed = installation.policy_gap.as_ref().is_some_and(Gap::is_forbidden);
    let policy = if is_assumed { "the default policy" } else { "the policy" };
    let reason =
        format!("{} has {}, where {policy} would keep {wanted}", node.short(), held(graph, workload));
    // Either way it is Kubernetes that picks what to delete, when the command is run.
    let (cure, fix) = if installation.is_installed {
        (adopt(scene, node), Fix::Adopt)
    } else {
        let patch = json!({"spec": {"revisionHistoryLimit": wanted}}).to_string();
        (scene.shell.kubectl(&["patch", &node.short(), "-p", &patch], node.namespace.as_deref()), Fix::Other)
    };
    let confidence = if is_assumed { Confidence::Likely } else { Confidence::Certain };
    let finding =
        |revision| Finding { confidence, fix, ..Check::OldHistory.finds(revision, &reason, cure.clone()) };
    graph.surplus(workload, wanted).into_iter().map(finding).collect()
}

/// A modest limit is reported only once revisions have piled up under it.
fn chosen(scene: &Scene, graph: &Graph, above: &Above, patch: &str) -> Option<Finding> {
    let Above { workload, limit, wanted } = *above;
    let node = &graph[workload];
    let has_surplus = !graph.surplus(workload, wanted).is_empty();
    if !has_surplus && limit <= scene.installation.policy.checks.history_above.max.0 {
        return None;
    }
    let has = if has_surplus { format!(", and it has {}", held(graph, workload)) } else { String::new() };
    let reason = format!(
        "its own history limit is {limit}, where the policy's is {wanted}{has}; lower it in its manifest too"
    );
    let words = ["patch", &node.short(), "--type", "merge", "-p", patch];
    Some(Check::HistoryAbove.finds(workload, reason, scene.shell.kubectl(&words, node.namespace.as_deref())))
}

fn held(graph: &Graph, workload: Index) -> String {
    counted(graph.revisions(workload).len().saturating_sub(1), "old revision")
}
