//! The checks `brokenOwnerReference` and `historyAbove`.

use std::collections::HashSet;

use super::{Edits, Facts, Need, Note, Presence, Reason, context::Context};
use crate::{
    object::{Object, OwnerReference},
    policy::Action,
    values::{OwnerId, quoted},
};

/// Each new reference costs a look-up.
const MOST_REFERENCES: usize = 16;

/// What the checks that are set to warn say about the object once it has these edits.
pub(super) fn warnings(context: &Context, edits: &Edits) -> Result<Vec<Note>, Need> {
    let checks = &context.policy.checks;
    let mut notes = Vec::new();
    if checks.broken_owner_reference == Action::Warn {
        notes = broken_references(context)?;
    }
    if checks.history_above.action == Action::Warn {
        notes.extend(history_above(context, edits.history_limit.as_ref().map(|(_, limit)| *limit)));
    }
    Ok(notes)
}

pub(super) fn broken_references(context: &Context) -> Result<Vec<Note>, Need> {
    let action = context.policy.checks.broken_owner_reference;
    if action == Action::Ignore || context.new.object.references().is_empty() {
        return Ok(Vec::new());
    }
    let stored: HashSet<_> =
        context.request.old().iter().flat_map(|old| old.references()).map(|old| &old.uid).collect();
    let record = context.sent.clone().unwrap_or_default();
    let written = context
        .new
        .object
        .references()
        .iter()
        .filter(|new| !stored.contains(&new.uid) && !record.claims(new));
    let mut notes = Vec::new();
    for reference in written.take(MOST_REFERENCES) {
        if let Some(fault) = fault(context, reference)? {
            let message = format!(
                "the owner reference to {} {fault}",
                quoted(&format!("{}/{}", reference.kind, reference.name))
            );
            notes.extend(context.verdict(action, Reason::BrokenOwnerReference, message));
        }
    }
    Ok(notes)
}

fn fault(context: &Context, reference: &OwnerReference) -> Result<Option<&'static str>, Need> {
    let catalog = &context.facts.catalog;
    let kind = catalog.referenced(reference);
    if catalog.is_complete() && kind.is_none() {
        return Ok(Some(
            "would never delete it, as the cluster serves no such kind and version; correct its apiVersion and kind",
        ));
    }
    let Some(kind) = kind else { return Ok(None) };
    if kind.namespaced && context.request.namespace.is_none() {
        return Ok(Some(
            "would never delete it, as a cluster-scoped object cannot have a namespaced owner; use ownerstamp.io/delete-with: NAMESPACE/KIND/NAME",
        ));
    }
    if !context.settings.can_own(kind) || reference.name.is_empty() {
        return Ok(None);
    }
    Ok(match context.facts.owner(&OwnerId::new(kind, context.request.namespace, &reference.name))? {
        Presence::Gone => Some(
            "would delete it at once, as there is no such owner in its namespace; remove the reference, or use ownerstamp.io/delete-with",
        ),
        Presence::Exists(owner) if owner.uid != reference.uid && owner.uid != Facts::NO_UID => Some(
            "would delete it at once, as its UID is not the living owner's; remove the reference, or use ownerstamp.io/delete-with",
        ),
        Presence::Exists(owner) if owner.terminating => Some(
            "would delete it at once, as that owner is being deleted; remove the reference, or use ownerstamp.io/delete-with",
        ),
        Presence::Exists(_) | Presence::Unknown(_) => None,
    })
}

pub(super) fn history_above(context: &Context, stamped: Option<i64>) -> Option<Note> {
    let check = &context.policy.checks.history_above;
    let field = context.policy.history_field(context.request.kind)?;
    let read = |object: &Object| object.get::<i64, _>(field.path());
    let limit = stamped.or_else(|| read(context.new.object)).filter(|limit| *limit > check.max.0)?;
    if context.new.object.is_controlled() || context.request.old().and_then(read) == Some(limit) {
        return None;
    }
    let (path, max) = (field.path().join("."), check.max.0);
    context.verdict(
        check.action,
        Reason::HistoryAbove,
        format!("history limit {limit} is above {max}; set {path} to {max} or less"),
    )
}
