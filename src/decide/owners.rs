//! Which references of ours an object has after this request.

use super::{
    Decision, Need, Note, Reason, Record, Tie,
    context::{Context, Stance},
    declarations, labels,
    record::Basis,
    references,
    resolve::{Stop, resolve},
    wish::{self, Wish},
};
use crate::{
    anchor, names,
    object::{Map, Object, OwnerReference},
    values::{Delay, DeleteWith, OwnerId},
};

/// An object that more pods than this write to is not any pod's own.
const MOST_PODS: usize = 100;

/// How far this request may go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    /// Resolve under today's policy: a create, or the first stamping of an object.
    Fresh,
    /// Follow what the request changes, and put back what it dropped.
    Follow,
    /// Only take off what is no longer called for.
    Remove,
}

/// Writes our references and the owner labels, and notes them in the record. Returns whether any remain.
pub(super) fn stamp(
    context: &Context,
    reach: Reach,
    record: &mut Record,
    decision: &mut Decision,
) -> Result<bool, Need> {
    let held = references::held(context);
    if let Some(old) = context.request.old().filter(|_| is_untied(context)) {
        keep_owner_labels(context, old, reach, decision);
        decision.notes.extend((!held.is_empty()).then(owner_removed));
        references::write(context, &[], &mut decision.edits);
        return Ok(false);
    }
    let wish = wish::wish(context, &context.new);
    let basis = wish.as_ref().ok().map(|wish| wish.basis.clone());
    let is_changed =
        context.old.as_ref().is_none_or(|old| wish::wish(context, old).ok().map(|wish| wish.basis) != basis);
    let still_stands =
        record.basis == basis || (reach != Reach::Fresh && !is_changed && outlives_its_rule(context, record));
    let is_creators = matches!(&wish, Ok(Wish { with: DeleteWith::Creator | DeleteWith::CreatorPod, .. }));
    let resolves = match reach {
        Reach::Fresh => context.old.is_none() || !(is_creators && still_stands),
        Reach::Follow => is_changed && !still_stands,
        Reach::Remove => false,
    };

    let mut ours = Vec::new();
    if resolves {
        match &wish {
            Ok(wish) => ours.extend(tie(context, wish, record, &held, decision)?),
            Err(why_not) => decision.notes.extend(why_not.clone()),
        }
    } else if still_stands && basis.as_ref().or(record.basis.as_ref()).is_some() {
        let sent = context.new.object.references();
        ours.extend(
            held.iter()
                .filter(|held| reach != Reach::Remove || sent.iter().any(|sent| sent.uid == held.uid))
                .cloned(),
        );
        // A replace from a manifest drops the record too. With it in place, someone meant to free the object.
        if !context.request.changes_annotation(names::STAMPED)
            && ours.iter().any(|ours| sent.iter().all(|sent| sent.uid != ours.uid))
        {
            decision.notes.push(Reason::PutBack.warn(
                "our owner reference is put back; to free the object, label it ownerstamp.io/managed=false or annotate ownerstamp.io/delete-with: none",
            ));
        }
        if let Some(wish) = wish.as_ref().ok().filter(|_| record.basis == basis) {
            join_pod(context, wish, reach, &mut ours, decision)?;
        }
    }

    let object = context.new.object;
    if resolves || (ours.is_empty() && !held.is_empty()) {
        labels::name_owner(
            object,
            decision.tie.as_ref().and_then(|tie| tie.owners().first()),
            &mut decision.edits,
        );
    } else if let Some(old) = context.request.old() {
        keep_owner_labels(context, old, reach, decision);
    }
    if ours.is_empty() && !held.is_empty() {
        decision.notes.push(owner_removed());
    }
    if resolves || ours != held {
        note_in_record(
            context,
            record,
            if resolves || !still_stands { basis } else { record.basis.clone() },
            &ours,
        );
    }
    references::write(context, &ours, &mut decision.edits);
    Ok(!ours.is_empty())
}

/// `release` sends `adopt: "false"` to take our references off and leave labels and record as they are:
/// an operator may copy those into a pod template.
fn is_untied(context: &Context) -> bool {
    let object = context.new.object;
    declarations::adopt(object) == Some(Ok(false)) && !object.opts_out()
}

fn keep_owner_labels(context: &Context, old: &Object, reach: Reach, decision: &mut Decision) {
    if reach != Reach::Remove {
        for key in [names::OWNER_KIND, names::OWNER_NAME] {
            decision.edits.label(context.new.object, key, old.label(key));
        }
    }
}

fn owner_removed() -> Note {
    Reason::OwnerRemoved.change("our owner reference is taken off, so it no longer goes with that owner")
}

fn note_in_record(context: &Context, record: &mut Record, basis: Option<Basis>, ours: &[OwnerReference]) {
    if context.old.is_some() && record.basis != basis {
        record.serial = record.serial.saturating_add(1);
    }
    record.basis = basis;
    let sent = context.new.object.references();
    // A reference that the user wrote to the same owner stays the user's.
    let is_users = |ours: &OwnerReference| {
        sent.iter().any(|sent| sent.uid == ours.uid && !references::is_ours(context, sent))
    };
    let (anchors, direct): (Vec<_>, Vec<_>) =
        ours.iter().partition(|reference| anchor::is_reference(reference));
    record.anchors = anchors.iter().map(|reference| reference.name.clone()).collect();
    record.uids = direct
        .iter()
        .filter(|reference| !is_users(reference))
        .map(|reference| reference.uid.clone())
        .collect();
}

/// A reference whose rule has changed or gone is inert, and stays through updates that leave its
/// source alone. Through others it must not: the rule could come back, and the owner be the wrong one.
fn outlives_its_rule(context: &Context, record: &Record) -> bool {
    let (new, Some(old)) = (context.new.object, context.request.old()) else { return false };
    let keeps_all = |old: &Map, new: &Map| {
        let mut theirs =
            old.iter().filter(|(key, _)| !key.starts_with(names::PREFIX) && *key != names::LAST_APPLIED);
        theirs.all(|(key, value)| new.get(key) == Some(value))
    };
    record.basis.as_ref().is_some_and(|basis| basis.rule.is_some())
        && !new.opts_out()
        && new.keep_marker().is_none()
        && new.annotation(names::DELETE_WITH).is_none()
        && !context.request.changes_annotation(names::DELETE_DELAY)
        && wish::bar_to_rules(context, new).is_none()
        && keeps_all(&old.meta.labels, &new.meta.labels)
        && keeps_all(&old.meta.annotations, &new.meta.annotations)
        && old.fields().chain(new.fields()).all(|(key, _)| key == "status" || !new.differs_at(old, &[key]))
}

/// Resolves a wish, unless this request is one that must not give an owner.
fn tie(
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
    decision.notes.push(note.by(wish.rule));
    Ok(reference)
}

fn unresolved(cause: &str) -> Note {
    Reason::OwnerUnresolved.warn(format!("no owner reference: {cause}"))
}

fn refusal(context: &Context, wish: &Wish, record: &Record, held: &[OwnerReference]) -> Option<Note> {
    let with = &wish.basis.with;
    let is_creators = matches!(wish.with, DeleteWith::Creator | DeleteWith::CreatorPod);
    if context.old.is_none() {
        let is_copy = context.new.object.annotation(names::STAMPED).is_some();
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
    is_outdated(context, wish, record).then(|| {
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
fn join_pod(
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
