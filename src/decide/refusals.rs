//! The requests that must not give an object the owner that it asks for.

use super::{
    Note, Reason, context::Context, declarations, desired::DesiredTie, record::Basis, references, resolve,
    undo,
};
use crate::{
    names,
    values::{self, DeleteWith},
};

/// Why this create, adoption or change of owner gets no reference, if so.
pub(super) fn of_write(context: &Context, owner: &DesiredTie, is_sound: bool) -> Option<Note> {
    let with = &owner.basis.with;
    if context.old.is_none() {
        let is_copy = !context.has_anothers_record
            && (context.sent.is_some() || context.new.object.was_sent_with(names::STAMPED));
        let was_left_untied = context.sent.as_ref().is_some_and(|record| {
            !record.lists_a_reference() && Basis::agree(record.basis.as_ref(), Some(&owner.basis))
        });
        let cause = match is_copy {
            true if owner.is_creator() => format!("so {with} would mean someone else"),
            true if was_left_untied => "and its original had none; to tie it, run ownerstamp adopt".into(),
            _ => return None,
        };
        return Some(Reason::Copy.warn(format!("no ownerReference: this is a copy or a restore, {cause}")));
    }
    // A new delay or apply number may move an object that its creator already owns.
    let recorded = context.stored.as_ref().and_then(|record| record.basis.as_ref());
    let is_moved = owner.with == DeleteWith::Creator
        && is_sound
        && !references::stored(context).is_empty()
        && recorded.is_some_and(|basis| basis.with == *with);
    if owner.is_creator() && !is_moved {
        return Some(only_at_creation(with));
    }
    let is_outdated = undo::is_outdated(context);
    // A replace or an undo drops what someone added by hand, without anyone meaning it to.
    let is_replaced = context.stored.is_some() && context.sent.is_none();
    if let Some(key) = lifted_protection(context).filter(|_| is_outdated || is_replaced) {
        let reason = if is_outdated { Reason::OutdatedRecord } else { Reason::KeepMarker };
        return Some(reason.warn(format!(
            "no ownerReference: {key} kept it, and a replace or an undo has dropped that; put it back, or run ownerstamp adopt to tie the object"
        )));
    }
    is_outdated.then(outdated)
}

/// Why an update cannot make up for a declaration that the webhook missed, if so.
pub(super) fn of_catch_up(context: &Context, owner: &DesiredTie) -> Option<Note> {
    if owner.is_creator() {
        Some(only_at_creation(&owner.basis.with))
    } else if context.stored.as_ref().is_some_and(|record| record.withdrawn) {
        Some(outdated())
    } else {
        let right = resolve::right_to_review(context, owner)?;
        Some(unresolved(&format!("{right}, and ownerstamp did not see who did; run ownerstamp adopt")))
    }
}

/// The key by which the old object was kept. Only asked once the new one asks for an owner.
pub(super) fn lifted_protection(context: &Context) -> Option<&'static str> {
    let old = context.request.old()?;
    let declares_none = declarations::delete_with(old) == Some(Ok(DeleteWith::Nothing));
    let is_never = |key: &&str| {
        old.annotation(key).is_some_and(values::is_never)
            && !context.request.object.annotation(key).is_some_and(values::is_never)
    };
    let is_dropped = declares_none && context.request.changes_annotation(names::DELETE_WITH);
    (old.keep_marker().filter(|_| context.request.object.keep_marker().is_none()))
        .or(is_dropped.then_some(names::DELETE_WITH))
        .or([names::DELETE_AFTER, names::DELETE_AT].into_iter().find(is_never))
}

pub(super) fn unresolved(cause: &str) -> Note {
    Reason::OwnerUnresolved.warn(format!("no ownerReference: {cause}"))
}

fn only_at_creation(with: &str) -> Note {
    unresolved(&format!("{with} resolves only at creation; name the owner as KIND/NAME instead"))
}

fn outdated() -> Note {
    Reason::OutdatedRecord.warn(
        "no ownerReference: the update carries an outdated ownerstamp.io/stamped, as after rollout undo; if the owner or deadline is right, run ownerstamp adopt",
    )
}
