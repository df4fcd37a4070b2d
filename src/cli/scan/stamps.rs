//! What adopting would change: missing stamps, references that are missing or unwanted, and old history.

use serde_json::json;

use super::{Check, Finding, Scene};
use crate::{
    decide::{Decision, KeyEdit, Level, Reason, Record},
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
    pub fn note(&mut self, scene: &Scene, index: Index, node: &Node, object: &Object, decision: &Decision) {
        if let Some((path, to)) = &decision.edits.history_limit
            && let Some(from) = object.get::<i64, _>(path).filter(|from| from > to)
        {
            self.lowered.push(Lowered { workload: index, from, to: *to });
        }

        let would_stamp = |(key, value): &KeyEdit| key == names::MANAGED && value.is_some();
        let lost_its_record = Record::of(object).is_none()
            && decision.edits.annotations.iter().any(|(key, value)| key == names::STAMPED && value.is_some());
        if let Some(cause) = unwanted(node, object) {
            let reason = format!("it still goes with an owner, although {cause}");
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

/// What should have taken our reference off, in a write that no webhook saw.
fn unwanted(node: &Node, object: &Object) -> Option<String> {
    let basis = Record::of(object).filter(|_| node.is_tied)?.basis?;
    if let Some(marker) = object.keep_marker() {
        return Some(format!("{marker} says to keep it"));
    }
    let is_withdrawn = match object.annotation(names::DELETE_WITH) {
        Some(declared) => declared.parse() == Ok(DeleteWith::Nothing),
        None => basis.rule.is_none(),
    };
    is_withdrawn.then(|| "it no longer declares one".into())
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
    let note = (decision.at(Level::Warn))
        .find(|note| matches!(note.reason, Reason::OwnerUnresolved | Reason::MalformedDeclaration))?;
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
