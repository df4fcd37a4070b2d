//! What adopting would change: missing stamps, and references that are missing or unwanted.

use super::{Check, Finding, Fix, Scene, labels, trial::Adoption};
use crate::{
    cli::deadline,
    decide::{Decision, KeyEdit, Level, Note, Reason, Record, Tie},
    inventory::{Index, Node},
    names,
    object::Object,
    values::{DeleteWith, OwnerId, is_never},
};

#[derive(Default)]
pub(super) struct Notes {
    pub findings: Vec<Finding>,
}

impl Notes {
    pub fn note(&mut self, scene: &Scene, index: Index, node: &Node, object: &Object, adoption: &Adoption) {
        let decision = &adoption.decision;
        self.findings.extend(labels::stale(scene, index, node, object, adoption));

        let would_stamp = |(key, value): &KeyEdit| key == names::MANAGED && value.is_some();
        let lost_its_record = Record::of(object).is_none()
            && decision.edits.annotations.iter().any(|(key, value)| key == names::STAMPED && value.is_some());
        if let Some(kept) = unwanted(scene, node, object, adoption) {
            let reason = format!("the last check keeps it: {kept}");
            self.findings.push(cured_by_adopting(
                scene,
                Check::UnwantedReference,
                index,
                node,
                adoption,
                reason,
            ));
        } else if let Some((reason, is_cured_by_adopting)) = unresolved(scene, node, object, decision) {
            let check = Check::UnresolvedDeclaration;
            self.findings.push(match is_cured_by_adopting {
                true => cured_by_adopting(scene, check, index, node, adoption, reason),
                false => check.finds(index, reason, edit(scene, node)),
            });
        } else if (decision.edits.labels.iter().any(would_stamp) || lost_its_record)
            && !node.kind.is_namespace()
        {
            let limit =
                decision.edits.history_limit.as_ref().map(|(_, limit)| format!("history limit {limit}"));
            let owner =
                decision.tie.as_ref().filter(|tie| !tie.owners().is_empty()).map(|_| "an owner".into());
            let deadline = deadline(decision).map(|when| format!("a deadline ({when})"));
            let labels = (!decision.edits.labels.is_empty()).then(|| "labels".into());
            let stamps: Vec<String> = [limit, owner, deadline, labels].into_iter().flatten().collect();
            if !stamps.is_empty() {
                let caution = if node.kind.custom { ", which its operator may copy to pods" } else { "" };
                let reason = format!("it would get {}{caution}", stamps.join(", "));
                self.findings.push(
                    Check::Unstamped.finds(index, reason, adopt(scene, node)).fixed_by(if node.kind.custom {
                        Fix::Other
                    } else {
                        Fix::Adopt
                    }),
                );
            }
        }
    }
}

fn deadline(decision: &Decision) -> Option<String> {
    let Some(Tie::Anchored(spec)) = &decision.tie else { return None };
    spec.expiry.as_deref().map(deadline::of_anchor)
}

/// Cures get pasted unread, so none ties a Namespace: whoever annotated it may not have been allowed to delete it.
fn cured_by_adopting(
    scene: &Scene,
    check: Check,
    index: Index,
    node: &Node,
    adoption: &Adoption,
    reason: String,
) -> Finding {
    if node.kind.is_namespace() && adoption.decision.tie.is_some() {
        let reason =
            format!("{reason}; if it is meant to go, with all that is in it, run {}", adopt(scene, node));
        return check.finds(index, reason, edit(scene, node));
    }
    check.finds(index, reason, adopt(scene, node))
}

/// Why the last check would keep it. What a rule tied cannot be judged without the policy.
fn unwanted(scene: &Scene, node: &Node, object: &Object, adoption: &Adoption) -> Option<Note> {
    let is_by_rule = || Record::of(object).and_then(|record| record.basis?.rule).is_some();
    let can_be_judged = node.is_tied && (scene.installation.policy_gap.is_none() || !is_by_rule());
    can_be_judged.then(|| adoption.unwanted_tie(object))?
}

/// Why a declared owner or deadline has no reference, and whether `adopt` is the cure.
fn unresolved(scene: &Scene, node: &Node, object: &Object, decision: &Decision) -> Option<(String, bool)> {
    let owners = object.annotation(names::DELETE_WITH).filter(|it| it.parse() != Ok(DeleteWith::Nothing));
    let deadlines =
        [names::DELETE_AFTER, names::DELETE_AT, names::DELETE_WHEN].into_iter().filter_map(|key| {
            object.annotation(key).filter(|it| !is_never(it)).map(|it| format!("{key}: {}", it.trim()))
        });
    let deadlines = Vec::from_iter(deadlines);
    // Beside an owner that has its reference, a deadline may have been written unseen.
    let has_a_deadline = || node.is_tied && Record::of(object).and_then(|it| it.basis?.expiry).is_some();
    if !deadlines.is_empty() && decision.tie.as_ref().is_some_and(Tie::can_expire) && !has_a_deadline() {
        return Some((format!("it declares {}, but would not expire", deadlines.join(" and ")), true));
    }
    if node.is_tied || (owners.is_none() && deadlines.is_empty()) {
        return None;
    }
    let declared = owners.unwrap_or_default();
    if let Some(tie) = decision.tie.as_ref().filter(|_| owners.is_some()) {
        let is_written =
            |owner: &OwnerId| node.references.iter().any(|it| it.kind == owner.kind && it.name == owner.name);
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
    let is_out_of_reach = (object.is_controlled() && !node.is_revision())
        || !scene.installation.policy.intercepts(&node.kind)
        || node.kind.is_namespace();
    if let Some(ignored) = warning(&[Reason::IgnoredDeclaration]).filter(|_| is_out_of_reach) {
        return Some((ignored.to_string(), false));
    }
    let note = warning(&[
        Reason::OwnerUnresolved,
        Reason::MalformedDeclaration,
        Reason::TrackedByArgoCd,
        Reason::OtherOwner,
        Reason::DeadlinePassed,
        Reason::AlwaysInUse,
    ])?;
    let names_no_kind = matches!(declared.parse(), Ok(DeleteWith::Owners(owners))
        if owners.iter().any(|owner| scene.survey.catalog.find(&owner.kind).is_err()));
    Some((note.to_string(), !names_no_kind && note.message.ends_with("ownerstamp adopt")))
}

fn edit(scene: &Scene, node: &Node) -> String {
    scene.shell.kubectl(&["edit", &node.short()], node.namespace.as_deref())
}

pub(super) fn adopt(scene: &Scene, node: &Node) -> String {
    scene.shell.ownerstamp(&["adopt", "--apply", &node.short()], node.namespace.as_deref())
}
