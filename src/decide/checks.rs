//! The checks on a write: `brokenOwnerReference`, `historyAbove` and the rules' `require`.

use std::collections::HashSet;

use super::{Edits, Facts, Need, Note, Reason, context::Context, history, require};
use crate::{
    names,
    object::{Object, OwnerReference},
    policy::{Action, Mode},
    values::{OwnerId, Presence, quoted},
};

/// Each new reference costs a look-up.
const MOST_REFERENCES: usize = 16;

/// What the checks that have this effect say about the object once it has `edits`. Those in audit mode go
/// by `rehearsed`, the edits that it would have had.
pub(super) fn run(
    context: &Context,
    effect: Action,
    edits: &Edits,
    rehearsed: &Edits,
) -> Result<Vec<Note>, Need> {
    let (policy, mut notes) = (context.policy, Vec::new());
    let applies = |action| policy.effective(action, Mode::Enforce) == effect;
    if applies(policy.checks.broken_owner_reference) {
        notes = broken_references(context, edits.references_of(context.new.object))?;
    }
    if applies(policy.checks.history_above.action) {
        let edits = if policy.mode == Mode::Audit { rehearsed } else { edits };
        notes.extend(history_above(context, edits.history_limit.as_ref().map(|(_, limit)| *limit)));
    }
    notes.extend(require::check(context, effect, edits, rehearsed));
    Ok(notes)
}

enum Fault {
    /// The garbage collector takes this owner for gone, for this reason.
    Gone(&'static str),
    Unreachable(&'static str),
}

/// `all` are the references that the object is stored with.
fn broken_references(context: &Context, all: &[OwnerReference]) -> Result<Vec<Note>, Need> {
    let action = context.policy.checks.broken_owner_reference;
    if context.new.object.references().is_empty() {
        return Ok(Vec::new());
    }
    let stored: HashSet<_> =
        context.request.old().iter().flat_map(|old| old.references()).map(|old| &old.uid).collect();
    let record = context.sent.clone().unwrap_or_default();
    let sent = context.new.object.references().iter();
    let written: Vec<_> = sent.filter(|new| !stored.contains(&new.uid) && !record.claims(new)).collect();
    let (mut faults, mut has_other_owner) = (Vec::new(), all.len() > written.len());
    for reference in written.into_iter().take(MOST_REFERENCES) {
        let fault = fault(context, reference)?;
        has_other_owner |= !matches!(fault, Some(Fault::Gone(_)));
        faults.extend(fault.map(|fault| (reference, fault)));
    }
    let note = |(reference, fault): (&OwnerReference, Fault)| {
        let effect = match fault {
            // The collector then only takes the reference off.
            Fault::Gone(_) if has_other_owner => return None,
            Fault::Gone(cause) => format!(
                "would delete it at once, as {cause}; remove the reference, or use ownerstamp.io/delete-with"
            ),
            Fault::Unreachable(cause) => format!("would never delete it, as {cause}"),
        };
        let owner = quoted(&format!("{}/{}", reference.kind, reference.name));
        context.verdict(
            action,
            Reason::BrokenOwnerReference,
            format!("the ownerReference to {owner} {effect}"),
        )
    };
    Ok(faults.into_iter().filter_map(note).collect())
}

fn fault(context: &Context, reference: &OwnerReference) -> Result<Option<Fault>, Need> {
    let catalog = &context.facts.catalog;
    let kind = catalog.referenced(reference);
    if catalog.is_complete() && kind.is_none() {
        return Ok(Some(Fault::Unreachable(
            "the cluster serves no such kind and version; correct its apiVersion and kind",
        )));
    }
    let Some(kind) = kind else { return Ok(None) };
    if kind.namespaced && context.request.namespace.is_none() {
        return Ok(Some(Fault::Unreachable(
            "a cluster-scoped object cannot have a namespaced owner; use ownerstamp.io/delete-with: NAMESPACE/KIND/NAME",
        )));
    }
    if !context.settings.can_own(kind) || reference.name.is_empty() {
        return Ok(None);
    }
    Ok(match context.facts.owner(&OwnerId::new(kind, context.request.namespace, &reference.name))? {
        Presence::Gone => Some(Fault::Gone("there is no such owner in its namespace")),
        Presence::Exists(owner) if owner.uid != reference.uid && owner.uid != Facts::NO_UID => {
            Some(Fault::Gone("its UID is not the living owner's"))
        }
        Presence::Exists(owner) if owner.terminating => Some(Fault::Gone("that owner is being deleted")),
        Presence::Exists(_) | Presence::Unknown(_) => None,
    })
}

/// `stamped` is a limit of ours that the object does not show yet.
fn history_above(context: &Context, stamped: Option<i64>) -> Option<Note> {
    let check = &context.policy.checks.history_above;
    let field = context.policy.history_field(context.request.kind)?;
    let read = |object: &Object| object.get::<i64, _>(field.path());
    let limit = stamped.or_else(|| read(context.new.object)).filter(|limit| *limit > check.max.0)?;
    if context.new.object.is_controlled() || context.request.old().and_then(read) == Some(limit) {
        return None;
    }
    let (path, max) = (field.path().join("."), check.max.0);
    let is_ours =
        stamped.is_some() || context.sent.as_ref().is_some_and(|record| record.limit == Some(limit));
    let fix = match field.default.map(|default| default.0).filter(|default| *default <= max) {
        _ if is_ours => format!("set {} to {max} or less", history::source(context, field)),
        // Written into the field, the default is often taken for no limit and replaced by a lower one.
        Some(default) => format!(
            "set {path} to {max} or less; to keep exactly {default}, also annotate {}: \"{default}\"",
            names::HISTORY_LIMIT
        ),
        None => format!("set {path} to {max} or less"),
    };
    context.verdict(
        check.action,
        Reason::HistoryAbove,
        format!("history limit {limit} is above {max}; {fix}"),
    )
}
