//! What adopting would change: missing stamps, references that are missing or unwanted, and old history.

use serde_json::json;

use super::{Check, Finding, Scene, trial::Adoption};
use crate::{
    decide::{Decision, KeyEdit, Level, Note, Reason, Record},
    inventory::{Graph, Index, Node},
    names,
    object::Object,
    values::DeleteWith,
};

#[derive(Default)]
pub(super) struct Notes {
    findings: Vec<Finding>,
    lowered: Vec<Lowered>,
}

/// A workload whose history limit the policy would lower.
struct Lowered {
    workload: Index,
    from: i64,
    to: i64,
}

impl Notes {
    pub fn note(&mut self, scene: &Scene, index: Index, node: &Node, object: &Object, adoption: &Adoption) {
        let decision = &adoption.decision;
        if let Some((path, to)) = &decision.edits.history_limit
            && let Some(from) = object.get::<i64, _>(path).filter(|from| from > to)
        {
            self.lowered.push(Lowered { workload: index, from, to: *to });
        }

        let would_stamp = |(key, value): &KeyEdit| key == names::MANAGED && value.is_some();
        let lost_its_record = Record::of(object).is_none()
            && decision.edits.annotations.iter().any(|(key, value)| key == names::STAMPED && value.is_some());
        if let Some(kept) = unwanted(scene, node, object, adoption) {
            let reason = format!("the last check keeps it: {kept}");
            self.findings.push(Check::UnwantedReference.finds(index, reason, adopt(scene, node)));
        } else if let Some((reason, is_cured_by_adopting)) = unresolved(scene, node, object, decision) {
            let cure = match is_cured_by_adopting {
                true => adopt(scene, node),
                false => scene.shell.kubectl(&["edit", &node.short()], node.namespace.as_deref()),
            };
            self.findings.push(Check::UnresolvedDeclaration.finds(index, reason, cure));
        } else if decision.edits.labels.iter().any(would_stamp) || lost_its_record {
            let limit =
                decision.edits.history_limit.as_ref().map(|(_, limit)| format!("history limit {limit}"));
            let owner = decision.tie.as_ref().map(|_| "an owner".into());
            let labels = (!decision.edits.labels.is_empty()).then(|| "labels".into());
            let stamps: Vec<String> = [limit, owner, labels].into_iter().flatten().collect();
            if !stamps.is_empty() {
                let caution = if node.kind.custom { ", which its operator may copy to pods" } else { "" };
                let reason = format!("it would get {}{caution}", stamps.join(", "));
                self.findings.push(Check::Unstamped.finds(index, reason, adopt(scene, node)));
            }
        }
    }
}

/// Why the last check would keep it. What a rule tied cannot be judged without the policy.
fn unwanted(scene: &Scene, node: &Node, object: &Object, adoption: &Adoption) -> Option<Note> {
    let is_by_rule = || Record::of(object).and_then(|record| record.basis?.rule).is_some();
    let can_be_judged = node.is_tied && (scene.installation.policy_gap.is_none() || !is_by_rule());
    can_be_judged.then(|| adoption.unwanted_tie(object))?
}

/// Why a declared owner has no reference, and whether `adopt` is the cure.
fn unresolved(scene: &Scene, node: &Node, object: &Object, decision: &Decision) -> Option<(String, bool)> {
    let declared = object.annotation(names::DELETE_WITH).filter(|_| !node.is_tied)?;
    if let Some(tie) = &decision.tie {
        let is_written = |owner: &crate::values::OwnerId| {
            node.references.iter().any(|it| it.kind == owner.kind && it.name == owner.name)
        };
        let reason = format!("it declares {}, but would not go with it", declared.trim());
        return (!tie.owners().iter().all(is_written)).then_some((reason, true));
    }
    let warning = |reasons: &[Reason]| decision.at(Level::Warn).find(|note| reasons.contains(&note.reason));
    // One that still has its operator's record is known not to be meant.
    if Record::of(object).is_some_and(|record| record.inherited) {
        let doubt = decision.notes.iter().find(|note| note.reason == Reason::Inherited)?;
        return Some((doubt.to_string(), false));
    }
    // A revision has its workload's annotations.
    let is_out_of_reach =
        (object.is_controlled() && !node.is_revision()) || !scene.installation.policy.intercepts(&node.kind);
    if let Some(ignored) = warning(&[Reason::IgnoredDeclaration]).filter(|_| is_out_of_reach) {
        return Some((ignored.to_string(), false));
    }
    let note = warning(&[Reason::OwnerUnresolved, Reason::MalformedDeclaration, Reason::TrackedByArgoCd])?;
    let names_no_kind = matches!(declared.parse(), Ok(DeleteWith::Owners(owners))
        if owners.iter().any(|owner| scene.survey.catalog.find(&owner.kind).is_err()));
    Some((note.to_string(), !names_no_kind && note.message.ends_with("ownerstamp adopt")))
}

fn adopt(scene: &Scene, node: &Node) -> String {
    scene.shell.ownerstamp(&["adopt", "--apply", &node.short()], node.namespace.as_deref())
}

pub(super) fn find(scene: &Scene, graph: &Graph, notes: Notes) -> Vec<Finding> {
    let Notes { mut findings, lowered } = notes;
    let installation = scene.installation;
    for Lowered { workload, from, to } in lowered.into_iter().filter(|_| installation.policy_gap.is_none()) {
        let node = &graph[workload];
        let reason = format!("{} keeps {from} old revisions, where the policy would keep {to}", node.short());
        // Either way it is Kubernetes that picks what to delete, when the command is run.
        let cure = if installation.is_installed {
            adopt(scene, node)
        } else {
            let patch = json!({"spec": {"revisionHistoryLimit": to}}).to_string();
            scene.shell.kubectl(&["patch", &node.short(), "-p", &patch], node.namespace.as_deref())
        };
        let surplus = graph.surplus(workload, to).into_iter();
        findings.extend(surplus.map(|revision| Check::OldHistory.finds(revision, &reason, cure.clone())));
    }
    findings
}
