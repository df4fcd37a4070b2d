//! The last word on the garbage collector's delete of a tied object.
//!
//! A reference is right only if the webhook saw every write since it was made. So the delete is decided
//! anew, from the object as it is now and from live reads. A refusal costs nothing: the collector retries.

use std::time::Duration;

use super::{
    AnchorFate, Decision, Effect, Facts, Level, Need, Note, Operation, Reason, Request,
    context::Context,
    desired::{Desire, DesiredOwner},
    our_references,
    record::Basis,
    scope,
};
use crate::{
    anchor::{self, State, Trigger, hold, pause},
    kinds::split_api_version,
    object::OwnerReference,
    policy::Policy,
    settings::Settings,
    values::{OwnerId, Presence},
};

/// Replicas' clocks and watches differ by less than this, which is not worth an Event.
const ALMOST_DUE: Duration = Duration::from_secs(2);

/// What one reference says about the delete.
enum Verdict {
    /// With the owners that went, in words.
    Due(Trigger, String),
    Kept(Note),
    /// Another controller that shares the garbage collector's identity has its own reason for the delete.
    NotCollected,
}

pub fn last_check(
    request: &Request,
    policy: &Policy,
    settings: &Settings,
    facts: &Facts,
) -> Result<Decision, Need> {
    let object = request.object;
    let is_collector_alone =
        scope::is_collector(request.user.name) && !scope::is_shared_identity(request.user.name);
    // An older collector's delete has no resourceVersion as a precondition, and so outlasts a release.
    if is_collector_alone && object.references().is_empty() {
        return Ok(kept(
            Reason::KeptUnverified,
            "its ownerReference was taken off after the garbage collector read it",
        )
        .into());
    }
    let is_tied_alone =
        !object.references().is_empty() && our_references(object).count() == object.references().len();
    if !matches!(request.operation, Operation::Delete(_))
        || !scope::is_collector(request.user.name)
        || !is_tied_alone
    {
        return Ok(Reason::OutOfScope.skip("it does not go by an ownerReference of ours").into());
    }
    let unchanged = Request { operation: Operation::Update { old: object }, ..*request };
    let context = Context::new(&unchanged, policy, settings, facts)?;
    if facts.namespace_is_terminating || object.is_terminating() {
        return Ok(Reason::Terminating.skip("it or its namespace is being deleted already").into());
    }

    let verdicts = object.references().iter().map(|reference| judge(&context, reference));
    let verdicts = verdicts.collect::<Result<Vec<_>, _>>()?;
    if verdicts.iter().any(|verdict| matches!(verdict, Verdict::NotCollected)) {
        return Ok(Reason::ControlPlane
            .skip("its owner exists, so this is not the garbage collector")
            .into());
    }
    let desire = Desire::of(&context, &context.new);
    let owner = match wanted_owner(&context, &desire) {
        Ok(owner) => owner,
        Err(refusal) => return Ok(refusal.into()),
    };
    let (mut departures, mut effects) = (Vec::new(), Vec::new());
    for verdict in verdicts {
        match verdict {
            Verdict::Kept(refusal) => return Ok(refusal.into()),
            Verdict::Due(trigger, departure) => {
                departures.push(departure);
                effects = vec![Effect::Collect(trigger)];
            }
            Verdict::NotCollected => {}
        }
    }
    if let Some(Err(cause)) = &facts.namespace {
        return Ok(kept(Reason::KeptUnverified, cause).into());
    }
    let excluded = scope::excluded(request, settings).map(|_| "the namespace is excluded");
    let left_out =
        settings.excludes_kind(request.kind).then_some("its kind is left out of this installation");
    if let Some(why) = excluded.or(left_out).or(pause(context.namespace_labels, policy)) {
        return Ok(kept(Reason::KeptByPolicy, why).into());
    }
    let id = OwnerId::new(request.kind, request.namespace, object.name());
    let message = format!("{id} goes because {}, by {}", departures.join(", "), owner.source());
    Ok(Decision { effects, ..Reason::Collected.change(message).by(owner.rule).into() })
}

/// Why the last check would keep this stored object whatever became of its owners, if so.
/// `request` is an update that changes nothing.
pub fn unwanted_tie(
    request: &Request,
    policy: &Policy,
    settings: &Settings,
    facts: &Facts,
) -> Result<Decision, Need> {
    let context = Context::new(request, policy, settings, facts)?;
    let refusal = wanted_owner(&context, &Desire::of(&context, &context.new)).err();
    Ok(refusal.map(Decision::from).unwrap_or_default())
}

/// The owner that the object asks for now, provided that our references were made for that and for it.
fn wanted_owner<'d, 'a>(context: &Context, desire: &'d Desire<'a>) -> Result<&'d DesiredOwner<'a>, Note> {
    let object = context.new.object;
    let unwanted = |cause: &str| {
        kept(
            Reason::KeptUnwanted,
            format!("{cause}; its next update, or ownerstamp adopt, puts its ownerReference right"),
        )
    };
    let record = context.stored.clone().unwrap_or_default();
    let owner = match desire {
        Desire::Owner(owner) => owner,
        Desire::Declined(why) => return Err(unwanted(&why.message)),
        Desire::Nothing if object.opts_out() => return Err(unwanted("it has opted out")),
        Desire::Nothing => return Err(unwanted("no annotation or rule gives it an owner any more")),
    };
    if !Basis::agree(record.basis.as_ref(), Some(&owner.basis)) {
        return Err(unwanted("its ownerReference was made for another owner, delay or apply number"));
    }
    if !our_references(object).all(|reference| record.was_made_for(object, reference)) {
        return Err(copied());
    }
    Ok(owner)
}

fn judge(context: &Context, reference: &OwnerReference) -> Result<Verdict, Need> {
    if anchor::is_reference(reference) {
        judge_anchor(context, reference)
    } else {
        judge_direct(context, reference)
    }
}

fn judge_anchor(context: &Context, reference: &OwnerReference) -> Result<Verdict, Need> {
    let request = context.request;
    let tombstone = match context.facts.fate(reference)? {
        Ok(AnchorFate::Deleted(tombstone)) => tombstone,
        Ok(AnchorFate::Exists) if scope::is_shared_identity(request.user.name) => {
            return Ok(Verdict::NotCollected);
        }
        Ok(AnchorFate::Exists) => return Ok(Verdict::Kept(kept(Reason::KeptNotDue, "its Anchor exists"))),
        Ok(AnchorFate::Missing) => {
            let message = "its Anchor is gone, and no tombstone shows that it was due; its next update, or ownerstamp adopt, ties it anew";
            return Ok(Verdict::Kept(kept(Reason::KeptNoTombstone, message)));
        }
        Err(cause) => return Ok(Verdict::Kept(kept(Reason::KeptUnverified, cause))),
    };
    let (spec, status) = (&tombstone.spec, &tombstone.status);
    let why = status.message.clone().unwrap_or_default();
    let held = hold(spec, request.namespace, context.namespace_labels, context.policy);
    Ok(Verdict::Kept(match (status.state, held, tombstone.time_left) {
        _ if !tombstone.covers(request.object) => copied(),
        (State::Bound, ..) => {
            kept(Reason::KeptNotDue, format!("an owner is back: {}", OwnerId::list(&spec.owners)))
        }
        (State::Waiting, ..) => kept(Reason::KeptNotDue, why),
        (State::Leaving, Some(held), _) => kept(Reason::KeptByPolicy, held),
        (State::Leaving, None, Some(Duration::ZERO)) => return Ok(Verdict::Due(tombstone.trigger, why)),
        (State::Leaving, None, Some(left)) if left > ALMOST_DUE => {
            kept(Reason::KeptNotDue, "its owners have not yet been seen to stay gone for its delay")
        }
        (State::Leaving, None, _) => kept(Reason::KeptUnverified, "its owners are not yet known to be gone"),
    }))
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
        return Ok(Verdict::Kept(kept(Reason::KeptNotDue, message)));
    };
    let owner = OwnerId::new(kind, request.namespace, &reference.name);
    // The collector errs only about custom owners, and a Job is all that others delete which can have one.
    let is_other_controller =
        scope::is_shared_identity(request.user.name) && (!kind.custom || request.kind.is("batch", "Job"));
    Ok(match context.facts.owner(&owner)? {
        Presence::Unknown(cause) => Verdict::Kept(kept(Reason::KeptUnverified, cause)),
        Presence::Exists(it) if it.uid == reference.uid && it.terminating && !it.orphaning => {
            Verdict::Due(Trigger::OwnersGone, format!("{owner} is being deleted"))
        }
        Presence::Exists(it) if it.uid == reference.uid && is_other_controller => Verdict::NotCollected,
        Presence::Exists(it) if it.uid == reference.uid => {
            Verdict::Kept(kept(Reason::KeptNotDue, format!("its owner {owner} exists")))
        }
        Presence::Exists(_) => Verdict::Due(Trigger::OwnersGone, format!("{owner} was replaced")),
        Presence::Gone => Verdict::Due(Trigger::OwnersGone, format!("{owner} is gone")),
    })
}

fn copied() -> Note {
    kept(
        Reason::KeptCopy,
        "its ownerReference was made for another object, as in a copy or a restore; its next update, or ownerstamp adopt, ties it anew",
    )
}

fn kept(reason: Reason, message: impl Into<String>) -> Note {
    reason.at(Level::Deny, message.into())
}
