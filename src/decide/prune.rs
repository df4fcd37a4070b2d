//! `prune-below` on owners, and `apply-number` on their dependents.

use super::{
    Decision, Effect, Need, Note, Reason, Tie, context::Context, declarations, desired::DesiredTie, resolve,
};
use crate::{names, policy::Mode, values::PruneBelow};

/// `prune-below` says that an apply has succeeded. It counts only as far as the webhook saw it raised on
/// its own, which this confirms on the owner.
pub(super) fn confirm(context: &Context, decision: &mut Decision) {
    let new = context.new.object;
    let Some(old) = context.request.old() else {
        let is_set = new.annotation(names::PRUNE_BELOW).is_some() && !new.is_controlled();
        return decision.notes.extend(is_set.then(|| {
            Reason::PruneNotLast.warn(
                "ownerstamp.io/prune-below prunes nothing on a new object: raise it with kubectl annotate, after the apply has succeeded",
            )
        }));
    };
    let stored = old.prune_below();
    let mut sent = PruneBelow { uid: stored.uid, ..new.prune_below() };
    let is_own = |text: &str| text.starts_with(stored.uid);
    // An operator passes its resource's raise on, and would put back whatever we changed.
    if context.request.changes_annotation(names::PRUNE_CONFIRMED)
        && sent.confirmation.is_some_and(|it| !is_own(it))
    {
        return;
    }
    let mut confirmed = stored.confirmed().min(sent.written());
    if sent.written() > stored.written() {
        if new.differs_at(old, &["spec"]) || new.applies_annotation(old, names::PRUNE_BELOW) {
            sent.written = stored.written;
            decision.edits.annotate(new, names::PRUNE_BELOW, stored.written);
            decision.notes.push(Reason::PruneNotLast.warn(
                "ownerstamp.io/prune-below keeps its old value: raise it on its own with kubectl annotate, after the apply has succeeded",
            ));
        } else if context.policy.mode == Mode::Enforce {
            confirmed = sent.written();
            decision.notes.push(Reason::PruneConfirmed.change("dependents with a lower apply number go"));
        }
    }
    // Another object's confirmation counts for nothing, and stays: an operator that copied it would put it back.
    let wanted = confirmed.map(|number| sent.confirmation_of(number));
    if wanted.is_some() || sent.confirmation.is_some_and(is_own) {
        decision.edits.annotate(new, names::PRUNE_CONFIRMED, wanted.as_deref());
    }
}

/// Applying a number below an owner's `prune-below` is a rollback. What the earlier apply held is wanted again.
pub(super) fn note_rollback(
    context: &Context,
    owner: &DesiredTie,
    decision: &mut Decision,
) -> Result<(), Need> {
    let (request, object) = (context.request, context.new.object);
    let is_applied = request.changes_annotation(names::APPLY_NUMBER)
        || request.manager.is_some_and(|manager| object.has_applied(manager, names::APPLY_NUMBER));
    let Some(Ok(number)) =
        declarations::apply_number(object).filter(|_| is_applied && owner.basis.apply.is_some())
    else {
        return Ok(());
    };
    for (_, id) in resolve::identify_all(context, owner).unwrap_or_default() {
        let prune_below = context.facts.owner(&id)?.living().and_then(|living| living.prune_below);
        if let Some(prune_below) = prune_below.filter(|below| number < *below) {
            decision.effects.push(Effect::RollBack { owner: id, prune_below });
        }
    }
    Ok(())
}

/// Warns of an apply number whose owner's updates never reach the webhook.
pub(super) fn unconfirmable(context: &Context, tie: &Tie) -> Option<Note> {
    let Tie::Anchored(spec) = tie else { return None };
    let is_unseen = |group, kind| {
        context.facts.catalog.get(group, kind).is_some_and(|kind| !context.policy.intercepts(kind))
    };
    let owner = spec
        .owners
        .iter()
        .find(|owner| spec.apply_number.is_some() && is_unseen(&owner.group, &owner.kind))?;
    Some(Reason::IgnoredDeclaration.warn(format!(
        "{} has no effect: ownerstamp sees no update of a {}, so its prune-below never counts; name another owner",
        names::APPLY_NUMBER,
        owner.kind
    )))
}
