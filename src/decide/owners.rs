//! What a request does to our ownerReferences: it is classified first, and then carried out.

use super::{
    AnchorFate, Decision, Need, Note, Reason, Record,
    context::Context,
    declarations,
    desired::{self, Desire, DesiredTie, FromRules},
    labels, pods, prune,
    record::Basis,
    references, refusals,
    resolve::{Unresolved, resolve},
};
use crate::{names, object::OwnerReference, policy::Mode};

/// How far this request may go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum StampMode {
    /// Resolve under today's policy: a create, an adoption, or the first declaration on an object.
    Fresh,
    /// Follow what the object asks for, and put back what the request dropped.
    Follow,
    /// Only take off what is no longer called for.
    Remove,
}

enum Action<'a> {
    /// The stored references stay, or stay off.
    Keep,
    /// Look the owner up, and reference it.
    Resolve(&'a DesiredTie<'a>),
    /// It asks for an owner that this request must not give. Later updates do not try again.
    Refuse(&'a DesiredTie<'a>, Note),
    /// Nothing calls for a reference.
    Drop,
    /// `release` takes the references off and leaves labels and record, which an operator may copy to pods.
    Release,
}

/// Writes our references and the owner labels, and notes them in the record. Returns whether any remain.
pub(super) fn stamp(
    context: &Context,
    mode: StampMode,
    record: &mut Record,
    decision: &mut Decision,
) -> Result<bool, Need> {
    let stored = references::stored(context);
    let is_sound = references::are_sound(context, &stored)?;
    let from_rules = if mode == StampMode::Fresh { FromRules::ALL } else { FromRules::in_update(context) };
    let desire = Desire::of(context, &context.new, from_rules);
    let is_changed = (context.old.as_ref())
        .is_none_or(|old| !Basis::agree(Desire::of(context, old, from_rules).basis(), desire.basis()));
    let action = classify(context, mode, &desire, is_changed, is_sound);

    let ours = match &action {
        Action::Keep => keep(context, mode, &desire, &stored, decision)?,
        Action::Resolve(owner) => tie(context, owner, if is_sound { &stored } else { &[] }, decision)?,
        Action::Refuse(owner, note) => {
            decision.notes.push(note.clone().by(owner.rule));
            Vec::new()
        }
        Action::Drop | Action::Release => Vec::new(),
    };
    if let (Action::Drop, Desire::Declined(why)) = (&action, &desire)
        && (mode == StampMode::Fresh || !stored.is_empty() || is_declared_in_vain(context, why))
    {
        decision.notes.push(why.clone());
    }
    let is_untied = ours.is_empty() && !stored.is_empty();
    if is_untied {
        let message = "our ownerReference is taken off, so that no longer deletes it";
        decision.notes.push(Reason::OwnerRemoved.change(message));
    }

    match action {
        Action::Release => labels::keep_owner(context, mode, &mut decision.edits),
        Action::Keep if !is_untied => {
            labels::keep_owner(context, mode, &mut decision.edits);
            if ours != stored {
                record.set_references(context, &ours);
            }
        }
        action => {
            let basis = match action {
                Action::Resolve(owner) | Action::Refuse(owner, _) => Some(owner.basis.clone()),
                Action::Keep => record.basis.clone(),
                Action::Drop | Action::Release => None,
            };
            if mode != StampMode::Remove || is_untied {
                labels::name_tie(context.new.object, decision.tie.as_ref(), &mut decision.edits);
            }
            record.set_basis(context, basis, !is_sound);
            record.set_references(context, &ours);
        }
    }
    record.set_object(context);
    references::take_over(context, record, &ours, &mut decision.edits);
    if let Some(owner) = desire.tie().filter(|_| !ours.is_empty()) {
        prune::note_rollback(context, owner, decision)?;
    }
    references::write(context, &ours, &mut decision.edits);
    Ok(!ours.is_empty())
}

/// Whether this request declares an owner, or adopts an object that does, and would not expect to get none.
fn is_declared_in_vain(context: &Context, why: &Note) -> bool {
    matches!(
        why.reason,
        Reason::Inherited | Reason::TrackedByArgoCd | Reason::OtherOwner | Reason::AlwaysInUse
    ) && (context.request.changes_a_trigger() || context.is_new_or_adopted())
        && !context.new.object.is_controlled()
}

fn classify<'a>(
    context: &Context,
    mode: StampMode,
    desire: &'a Desire<'a>,
    is_changed: bool,
    is_sound: bool,
) -> Action<'a> {
    let object = context.new.object;
    if context.old.is_some() && declarations::adopt(object) == Some(Ok(false)) && !object.opts_out() {
        return Action::Release;
    }
    let recorded = context.stored.as_ref().and_then(|record| record.basis.as_ref());
    let is_recorded = Basis::agree(recorded, desire.basis());
    let awaits_its_rule = mode != StampMode::Fresh && !is_changed && is_sound && is_rule_paused(context);
    let Some(owner) = desire.tie() else {
        return if awaits_its_rule { Action::Keep } else { Action::Drop };
    };
    let resolve_unless = |refusal: Option<Note>| match refusal {
        Some(note) => Action::Refuse(owner, note),
        None => Action::Resolve(owner),
    };
    match mode {
        // Whoever adopts an object did not create it, so its creator cannot be resolved again.
        _ if is_recorded && is_sound && (mode != StampMode::Fresh || owner.is_creator()) => Action::Keep,
        _ if awaits_its_rule => Action::Keep,
        StampMode::Remove => Action::Drop,
        StampMode::Fresh => resolve_unless(refusals::of_write(context, owner, is_sound)),
        StampMode::Follow if is_changed && !is_recorded => {
            resolve_unless(refusals::of_write(context, owner, is_sound))
        }
        // The webhook missed an earlier write, or the stored reference is stale.
        StampMode::Follow => resolve_unless(refusals::of_catch_up(context, owner)),
    }
}

/// Whether the rule that tied the object is out of force here, and nothing else speaks against the tie.
/// The reference then stays for the day that the rule is back, unless its Anchor has gone meanwhile.
fn is_rule_paused(context: &Context) -> bool {
    let object = context.new.object;
    let recorded = context.stored.as_ref().and_then(|record| record.basis.as_ref());
    let Some(id) = recorded.and_then(|basis| basis.rule.as_ref().or(basis.expiry_rule())) else {
        return false;
    };
    let is_in_force = context.policy.rule(id).is_some_and(|rule| {
        rule.mode == Mode::Enforce
            && rule.matcher.matches_namespace(context.request.namespace, context.namespace_labels)
    });
    let has_gone = |it: &OwnerReference| matches!(context.facts.fate(it), Ok(Ok(AnchorFate::Deleted(_))));
    !is_in_force
        && !references::stored(context).iter().any(has_gone)
        && !object.opts_out()
        && !context.new.is_inherited
        && object.keep_marker().is_none()
        && object.trigger().is_none()
        && desired::bar_to_rules(context, object).is_none()
}

fn keep(
    context: &Context,
    mode: StampMode,
    desire: &Desire,
    stored: &[OwnerReference],
    decision: &mut Decision,
) -> Result<Vec<OwnerReference>, Need> {
    let is_sent =
        |stored: &OwnerReference| context.new.object.references().iter().any(|it| it.uid == stored.uid);
    let mut ours: Vec<_> =
        stored.iter().filter(|it| mode != StampMode::Remove || is_sent(it)).cloned().collect();
    // A replace from a manifest drops the record too. With it in place, someone meant to free the object.
    if !context.request.changes_annotation(names::STAMPED) && !ours.iter().all(is_sent) {
        decision.notes.push(Reason::PutBack.warn(
            "our ownerReference is put back; to free the object, label it ownerstamp.io/managed=false or annotate ownerstamp.io/delete-with: none",
        ));
    }
    if let Some(owner) = desire.tie() {
        pods::join(context, owner, mode, &mut ours, decision)?;
    }
    Ok(ours)
}

/// `sound` are references on the old object that need no look-up.
fn tie(
    context: &Context,
    owner: &DesiredTie,
    sound: &[OwnerReference],
    decision: &mut Decision,
) -> Result<Vec<OwnerReference>, Need> {
    let (tie, reference) = match resolve(context, owner, sound) {
        Ok(resolved) => resolved,
        Err(Unresolved::Lacks(need)) => return Err(need),
        Err(Unresolved::Passed(at)) => {
            decision.notes.push(Reason::DeadlinePassed.warn(format!(
                "no ownerReference: its {} has passed ({at}), as after a restore, so it does not expire; set a later time, or delete it yourself",
                names::DELETE_AT
            )));
            return Ok(Vec::new());
        }
        Err(failure) => {
            decision.notes.push(refusals::unresolved(&failure.to_string()).by(owner.rule));
            return Ok(Vec::new());
        }
    };
    let notes = tie.notes(owner);
    if let Some((key, note)) = refusals::lifted_protection(context).zip(notes.first()) {
        let message = format!("{key} no longer says to keep it, so it now {}", note.message);
        decision.notes.push(Reason::KeepMarker.warn(message));
    }
    let recorded = context.stored.as_ref().and_then(|record| record.basis.as_ref()?.expiry.as_ref());
    if recorded.zip(owner.basis.expiry.as_ref()).is_some_and(|(before, after)| after.is_sooner_than(before)) {
        let sooner =
            notes.last().map(|note| format!("its deadline is brought forward: it now {}", note.message));
        decision.notes.extend(sooner.map(|message| Reason::DeadlineShortened.warn(message)));
    }
    if recorded.is_some_and(|before| before.rule.is_none()) && owner.expiry_rule.is_some() {
        let by_a_rule = notes.last().map(|note| format!("without that annotation it still {}", note.message));
        decision.notes.extend(by_a_rule.map(|message| Reason::DeadlineFromRule.warn(message)));
    }
    decision.notes.extend(notes);
    decision.notes.extend(prune::unconfirmable(context, &tie));
    decision.tie = Some(tie);
    Ok(vec![reference])
}
