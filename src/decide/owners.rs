//! Which references of ours an object has after this request.

use super::{
    Decision, Need, Note, Reason, Record,
    context::Context,
    declarations, labels,
    record::Basis,
    references,
    tying::{join_pod, tie},
    wish::{self, Wish},
};
use crate::{
    anchor, names,
    object::{Map, Object, OwnerReference},
    values::DeleteWith,
};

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
