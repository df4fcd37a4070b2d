//! What live reads say about one ownerReference of an object that the garbage collector is about to delete.

use std::time::Duration;

use super::{
    AnchorFate, Decision, Effect, Need, Note, Reason, Tombstone,
    context::Context,
    guard, renewal, scope, unused,
    wanted::{copied, kept},
};
use crate::{
    anchor::{self, Ending, Expiry, ExpiryStatus, State, Trigger, expiry_hold, hold},
    kinds::split_api_version,
    object::OwnerReference,
    values::{OwnerId, Presence},
};

/// Replicas' clocks and watches differ by less than this, which is not worth an Event.
const ALMOST_DUE: Duration = Duration::from_secs(2);

pub(super) enum Verdict {
    /// With what happened, in words.
    Due(Trigger, String),
    Kept(Box<Decision>),
    /// Another controller that shares the garbage collector's identity has its own reason for the delete.
    NotCollected,
}

impl From<Note> for Verdict {
    fn from(refusal: Note) -> Self {
        Self::Kept(Box::new(refusal.into()))
    }
}

/// `counts` says whether the object still asks to be deleted for that cause.
pub(super) fn judge(
    context: &Context,
    reference: &OwnerReference,
    counts: impl Fn(Trigger) -> bool,
) -> Result<Verdict, Need> {
    if !anchor::is_reference(reference) {
        return judge_direct(context, reference);
    }
    let tombstone = match context.facts.fate(reference)? {
        Ok(AnchorFate::Deleted(tombstone)) if tombstone.covers(context.request.object) => tombstone,
        Ok(AnchorFate::Deleted(_)) => return Ok(copied().into()),
        Ok(AnchorFate::Exists) if scope::is_shared_identity(context.request.user.name) => {
            return Ok(Verdict::NotCollected);
        }
        Ok(AnchorFate::Exists) => return Ok(kept(Reason::KeptNotDue, "its Anchor exists").into()),
        Ok(AnchorFate::Missing) => {
            let message = "its Anchor is gone, and no tombstone shows that it was due; its next update, or ownerstamp adopt, ties it anew";
            return Ok(kept(Reason::KeptNoTombstone, message).into());
        }
        Err(cause) => return Ok(kept(Reason::KeptUnverified, cause).into()),
    };
    let by_owners = judge_owners(context, tombstone);
    let Some((expiry, status)) = tombstone.spec.expiry.as_deref().zip(tombstone.status.expiry.as_deref())
    else {
        return Ok(by_owners);
    };
    if matches!(by_owners, Verdict::Due(trigger, _) if counts(trigger)) {
        return Ok(by_owners);
    }
    Ok(match judge_expiry(context, reference, tombstone, expiry, status)? {
        Verdict::Kept(refusal) if refusal.effects.is_empty() && tombstone.status.state == State::Leaving => {
            by_owners
        }
        by_expiry => by_expiry,
    })
}

fn judge_owners(context: &Context, tombstone: &Tombstone) -> Verdict {
    let (spec, status) = (&tombstone.spec, &tombstone.status);
    let why = status.message.clone().unwrap_or_default();
    let held = hold(spec, context.request.namespace, context.namespace_labels, context.policy);
    let refusal = match (status.state, held, tombstone.time_left) {
        (State::Bound, ..) => {
            kept(Reason::KeptNotDue, format!("an owner is back: {}", OwnerId::list(&spec.owners)))
        }
        (State::Waiting, ..) => kept(Reason::KeptNotDue, why),
        (State::Leaving, Some(held), _) => kept(Reason::KeptByPolicy, held),
        (State::Leaving, None, Some(Duration::ZERO)) => return Verdict::Due(tombstone.trigger, why),
        (State::Leaving, None, Some(left)) if left > ALMOST_DUE => {
            kept(Reason::KeptNotDue, "its owners have not yet been seen to stay gone for its delay")
        }
        (State::Leaving, None, _) => kept(Reason::KeptUnverified, "its owners are not yet known to be gone"),
    };
    refusal.into()
}

fn judge_expiry(
    context: &Context,
    reference: &OwnerReference,
    tombstone: &Tombstone,
    expiry: &Expiry,
    status: &ExpiryStatus,
) -> Result<Verdict, Need> {
    let (request, facts) = (context.request, context.facts);
    let object = request.object;
    if !expiry.is_for(status, object.name()) {
        return Ok(copied().into());
    }
    if let Some(why) =
        expiry_hold(&tombstone.spec, request.namespace, context.namespace_labels, context.policy)
    {
        return Ok(kept(Reason::KeptByPolicy, why).into());
    }
    let mut change = object.last_change();
    if request.kind.is_namespace() && expiry.after_seconds.is_some() {
        match &facts.last_deploy {
            None => return Err(Need::LastDeploy(object.name().into())),
            Some(Err(cause)) => return Ok(kept(Reason::KeptUnverified, cause).into()),
            Some(Ok(at)) => change.at = change.at.max(*at),
        }
    }

    let missed = expiry.missed_renewal(status, &change, facts.now);
    let status = missed.map_or(status.clone(), |at| expiry.renewed(status, at, facts.now));
    let time_left = status.noticed_at.as_ref().and(tombstone.expiry_left);
    let refusal = match time_left.map(|left| left.max(expiry.next_step_in(&status, facts.now))) {
        Some(Duration::ZERO) if expiry.ending(&status) != Some(Ending::Unused) => {
            return Ok(Verdict::Due(Trigger::Expired, expiry.describe(&status)));
        }
        // The policy may give it a longer delay by now than its Anchor had.
        Some(Duration::ZERO) if unused::has_waited(context, &status) => {
            return Ok(Verdict::Due(Trigger::Unused, expiry.describe(&status)));
        }
        Some(Duration::ZERO) => guard::in_use(None),
        Some(left) if left <= ALMOST_DUE => kept(Reason::KeptUnverified, "its time is about to be up"),
        _ if expiry.unused.is_some() && (expiry.after_seconds.is_none() || status.used_by.is_some()) => {
            guard::in_use(status.used_by.as_deref())
        }
        _ => kept(
            Reason::KeptRenewed,
            "it has been changed since its time began to count, so it goes later; its tombstone shows when",
        ),
    };
    let renewal =
        missed.map(|at| Effect::Renew { anchor: reference.clone(), object: renewal::seen(object, Some(at)) });
    Ok(Verdict::Kept(Box::new(Decision { effects: Vec::from_iter(renewal), ..refusal.into() })))
}

fn judge_direct(context: &Context, reference: &OwnerReference) -> Result<Verdict, Need> {
    let request = context.request;
    // At whichever version is served: the collector takes an owner at an unserved one for gone.
    let kind = context.facts.catalog.get(split_api_version(&reference.api_version).0, &reference.kind);
    let Some(kind) = kind.filter(|kind| context.settings.can_own(kind)) else {
        let message = format!(
            "the kind of its owner, {}, is not served, is left out, or is not in ownerKinds",
            reference.kind
        );
        return Ok(kept(Reason::KeptNotDue, message).into());
    };
    let owner = OwnerId::new(kind, request.namespace, &reference.name);
    // The collector errs only about custom owners, and a Job is all that others delete which can have one.
    let is_other_controller =
        scope::is_shared_identity(request.user.name) && (!kind.custom || request.kind.is("batch", "Job"));
    Ok(match context.facts.owner(&owner)? {
        Presence::Unknown(cause) => kept(Reason::KeptUnverified, cause).into(),
        Presence::Exists(it) if it.uid == reference.uid && it.terminating && !it.orphaning => {
            Verdict::Due(Trigger::OwnersGone, format!("{owner} is being deleted"))
        }
        Presence::Exists(it) if it.uid == reference.uid && is_other_controller => Verdict::NotCollected,
        Presence::Exists(it) if it.uid == reference.uid => {
            kept(Reason::KeptNotDue, format!("its owner {owner} exists")).into()
        }
        Presence::Exists(_) => Verdict::Due(Trigger::OwnersGone, format!("{owner} was replaced")),
        Presence::Gone => Verdict::Due(Trigger::OwnersGone, format!("{owner} is gone")),
    })
}
