//! Giving an object a reference: the requests that must not, and the words for those that do.

use super::{
    Decision, Need, Note, Reason, Record, Tie,
    context::{Context, Stance},
    declarations,
    owners::Reach,
    resolve::{Stop, resolve},
    wish::Wish,
};
use crate::{
    names,
    object::OwnerReference,
    values::{Delay, DeleteWith, OwnerId},
};

/// An object that more pods than this write to is not any pod's own.
const MOST_PODS: usize = 100;

/// Resolves a wish, unless this request is one that must not give an owner.
pub(super) fn tie(
    context: &Context,
    wish: &Wish,
    record: &Record,
    held: &[OwnerReference],
    decision: &mut Decision,
) -> Result<Option<OwnerReference>, Need> {
    if let Some(note) = refusal(context, wish, record, held) {
        decision.notes.push(note.by(wish.rule));
        return Ok(None);
    }
    let (note, reference) = match resolve(context, wish, held) {
        Ok((tie, reference)) => (describe(wish, decision.tie.insert(tie)), Some(reference)),
        Err(Stop::Lacks(need)) => return Err(need),
        Err(Stop::PodGone(pod)) => {
            (unresolved(&format!("the requesting {pod} is gone or terminating")), None)
        }
        Err(Stop::Unresolved(cause)) => (unresolved(&cause), None),
    };
    if let Some(key) = lifted_protection(context).filter(|_| reference.is_some()) {
        decision.notes.push(
            Reason::KeepMarker.warn(format!("{key} no longer says to keep it, so it now {}", note.message)),
        );
    }
    decision.notes.push(note.by(wish.rule));
    Ok(reference)
}

/// The key by which the old object was kept. Only asked once the new one wishes for an owner.
fn lifted_protection(context: &Context) -> Option<&'static str> {
    let old = context.request.old()?;
    old.keep_marker()
        .or((declarations::delete_with(old) == Some(Ok(DeleteWith::Nothing))).then_some(names::DELETE_WITH))
}

fn unresolved(cause: &str) -> Note {
    Reason::OwnerUnresolved.warn(format!("no owner reference: {cause}"))
}

fn refusal(context: &Context, wish: &Wish, record: &Record, held: &[OwnerReference]) -> Option<Note> {
    let with = &wish.basis.with;
    let is_creators = matches!(wish.with, DeleteWith::Creator | DeleteWith::CreatorPod);
    if context.old.is_none() {
        let is_copy = context.new.object.was_sent_with(names::STAMPED);
        let message =
            || format!("no owner reference: this is a copy or a restore, so {with} would mean someone else");
        return (is_copy && is_creators).then(|| Reason::Copy.warn(message()));
    }
    // A new delay or apply number may move an object that its creator already owns.
    let is_moved = wish.with == DeleteWith::Creator
        && !held.is_empty()
        && record.basis.as_ref().is_some_and(|basis| basis.with == *with);
    if is_creators && !is_moved {
        return Some(unresolved(&format!(
            "{with} resolves only at creation; name the owner as KIND/NAME instead"
        )));
    }
    let is_outdated = is_outdated(context, wish, record);
    // A replace or an undo drops what someone added by hand, without anyone meaning it to.
    let is_replaced = context.stored.is_some() && context.new.object.annotation(names::STAMPED).is_none();
    if let Some(key) = lifted_protection(context).filter(|_| is_outdated || is_replaced) {
        let reason = if is_outdated { Reason::OutdatedRecord } else { Reason::KeepMarker };
        return Some(reason.warn(format!(
            "no owner reference: the update is outdated or a replace, and drops the {key} that kept it; put that back, or to let it go run ownerstamp adopt"
        )));
    }
    is_outdated.then(|| {
        Reason::OutdatedRecord.warn(
            "no owner reference: the update carries an outdated ownerstamp.io/stamped, as after rollout undo; if the owner is right, run ownerstamp adopt",
        )
    })
}

/// The sent record is current if it is the stored one, or the one that this very update leads to.
fn is_outdated(context: &Context, wish: &Wish, record: &Record) -> bool {
    let is_next = |sent: &Record| {
        Some(sent.serial) == record.serial.checked_add(1) && sent.basis.as_ref() == Some(&wish.basis)
    };
    context.new.object.annotation(names::STAMPED).is_some()
        && context.request.changes_annotation(names::STAMPED)
        && !context.sent.as_ref().is_some_and(is_next)
}

/// Under `creator-pod`, another pod of the creator's ServiceAccount that updates the object owns it too.
/// One that cannot be added relies on the object all the same, which then must not go with the others.
pub(super) fn join_pod(
    context: &Context,
    wish: &Wish,
    reach: Reach,
    ours: &mut Vec<OwnerReference>,
    decision: &mut Decision,
) -> Result<(), Need> {
    let user = context.request.user;
    let is_sibling =
        wish.with == DeleteWith::CreatorPod && context.creator == Some(user.name) && !ours.is_empty();
    if !is_sibling || user.pod.is_none_or(|(_, uid)| ours.iter().any(|reference| reference.uid == uid)) {
        return Ok(());
    }
    let stance = if reach == Reach::Remove { Stance::Rehearse } else { context.stance };
    match resolve(&context.with(stance), wish, ours) {
        Err(Stop::Lacks(need)) => return Err(need),
        // A pod on its way out has no claim.
        Err(Stop::PodGone(_)) => {}
        Ok((_, reference)) if ours.contains(&reference) => {}
        Ok(_) if reach == Reach::Remove => ours.clear(),
        Ok((tie, reference)) if ours.len() < MOST_PODS => {
            decision.notes.push(describe(wish, &tie));
            ours.push(reference);
        }
        Ok(_) => {
            decision.notes.push(unresolved(&format!("more than {MOST_PODS} pods write to it")));
            ours.clear();
        }
        Err(Stop::Unresolved(cause)) => {
            decision.notes.push(unresolved(&cause));
            ours.clear();
        }
    }
    Ok(())
}

fn describe(wish: &Wish, tie: &Tie) -> Note {
    let owners = OwnerId::list(tie.owners());
    let when = match (tie.owners().len(), wish.delay) {
        (1, Delay(0)) => "as soon as that is gone".into(),
        (1, delay) => format!("once that has been gone for {delay}"),
        (_, Delay(0)) => "as soon as all are gone".into(),
        (_, delay) => format!("once all have been gone for {delay}"),
    };
    let or_pruned = wish.basis.apply.map(|number| format!(" or prunes apply {number}")).unwrap_or_default();
    let how = match tie {
        Tie::Direct(_) => "by a direct reference".into(),
        Tie::Anchored(spec) => format!("through Anchor {}", spec.name()),
    };
    let goes = format!("goes with {owners}, {when}{or_pruned}, {how}");
    match wish.rule {
        Some(rule) => Reason::OwnerFromRule.change(format!("{goes}, from rule {}", rule.name())),
        None => Reason::OwnerDeclared.change(format!("{goes}, from {}", names::DELETE_WITH)),
    }
}
