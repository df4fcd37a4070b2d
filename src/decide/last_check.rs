//! The last word on the garbage collector's delete of a tied object, and the TTL controller's of a Job with our TTL.
//!
//! A reference is right only if the webhook saw every write since it was made. So the delete is decided
//! anew, from the object as it is now and from live reads. A refusal costs nothing: the collector retries.

use super::{
    Decision, Effect, Facts, Need, Note, Operation, Reason, Request,
    context::Context,
    guard, jobs, our_references, renewal, scope,
    verdict::{Verdict, judge},
    wanted::{Wanted, kept, made_for_other_terms},
};
use crate::{
    anchor::{Trigger, pause},
    policy::{Policy, Rule},
    settings::Settings,
    values::{Delay, OwnerId},
};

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
    let is_collected = scope::is_collector(request.user.name) && is_tied_alone;
    let ttl = jobs::our_ttl(object).filter(|_| scope::is_ttl_controller(request));
    if !matches!(request.operation, Operation::Delete(_)) || !(is_collected || ttl.is_some()) {
        return Ok(Reason::OutOfScope.skip("it does not go by an ownerReference or a TTL of ours").into());
    }
    let unchanged = Request { operation: Operation::Update { old: object }, ..*request };
    let context = Context::new(&unchanged, policy, settings, facts)?;
    if facts.namespace_is_terminating || object.is_terminating() {
        return Ok(Reason::Terminating.skip("it or its namespace is being deleted already").into());
    }

    let Some(ttl) = ttl else { return by_its_references(&context) };
    let decision = by_its_ttl(&context, ttl);
    Ok(decision.collected().and_then(|_| held_back(&context)).map_or(decision, Decision::from))
}

fn by_its_references(context: &Context) -> Result<Decision, Need> {
    let (object, wanted) = (context.new.object, Wanted::of(context));
    let counts = |trigger: Trigger| {
        wanted.as_ref().is_ok_and(|it| if trigger.is_a_deadline() { it.by_expiry } else { it.by_owners })
    };
    let verdicts = object.references().iter().map(|reference| judge(context, reference, counts));
    let verdicts = verdicts.collect::<Result<Vec<_>, _>>()?;
    if verdicts.iter().any(|verdict| matches!(verdict, Verdict::NotCollected)) {
        return Ok(Reason::ControlPlane
            .skip("its owner exists, so this is not the garbage collector")
            .into());
    }
    let tie = match &wanted {
        Ok(wanted) => &wanted.tie,
        Err(refusal) => return Ok(refusal.clone().into()),
    };
    let (mut causes, mut trigger) = (Vec::new(), Trigger::OwnersGone);
    for verdict in verdicts {
        match verdict {
            Verdict::Kept(refusal) => return Ok(*refusal),
            Verdict::Due(due, _) if !counts(due) => return Ok(made_for_other_terms().into()),
            Verdict::Due(due, cause) => {
                causes.push(cause);
                trigger = due;
            }
            Verdict::NotCollected => {}
        }
    }
    let refusal = match held_back(context) {
        Some(refusal) => Some(refusal.into()),
        None => guard::check(context, tie, trigger)?,
    };
    if let Some(refusal) = refusal {
        return Ok(refusal);
    }
    let (source, rule) = if trigger.is_a_deadline() {
        (tie.expiry_source(), tie.expiry_rule)
    } else {
        (tie.source(), tie.rule)
    };
    let mut decision = collected(context, trigger, &causes.join(", "), &source, rule);
    // Its tombstone must not go on to give notice of a deadline.
    if !trigger.is_a_deadline() || tie.unused.is_some() {
        decision.effects.extend(renewal::withdrawals(object));
    }
    Ok(decision)
}

fn by_its_ttl(context: &Context, ttl: u32) -> Decision {
    let cause = match jobs::wanted(context) {
        Ok(Some((wanted, rule))) if wanted.0 <= ttl => {
            let cause = format!("it finished over {} ago", Delay(ttl));
            return collected(
                context,
                Trigger::JobFinished,
                &cause,
                &format!("rule {}", rule.name()),
                Some(rule),
            );
        }
        Ok(_) => "no rule gives it that TTL any more".into(),
        Err(why) => why.message,
    };
    kept(Reason::KeptUnwanted, format!("{cause}; its next update, or ownerstamp adopt, puts its TTL right"))
        .into()
}

fn collected(
    context: &Context,
    trigger: Trigger,
    cause: &str,
    source: &str,
    rule: Option<&Rule>,
) -> Decision {
    let request = context.request;
    let id = OwnerId::new(request.kind, request.namespace, request.object.name());
    let note = Reason::Collected.change(format!("{id} goes because {cause}, by {source}")).by(rule);
    Decision { effects: vec![Effect::Collect(trigger)], ..note.into() }
}

/// What keeps any object here from going, if anything does.
fn held_back(context: &Context) -> Option<Note> {
    let (request, settings) = (context.request, context.settings);
    if let Some(Err(cause)) = &context.facts.namespace {
        return Some(kept(Reason::KeptUnverified, cause));
    }
    let excluded = scope::excluded(request, settings).map(|_| "the namespace is excluded");
    let left_out =
        settings.excludes_kind(request.kind).then_some("its kind is left out of this installation");
    let why = excluded.or(left_out).or(pause(context.namespace_labels, context.policy))?;
    Some(kept(Reason::KeptByPolicy, why))
}

/// Why the last check would keep this stored object whatever became of its owners and its deadline, if so.
/// `request` is an update that changes nothing.
pub fn unwanted_tie(
    request: &Request,
    policy: &Policy,
    settings: &Settings,
    facts: &Facts,
) -> Result<Decision, Need> {
    let refusal = Wanted::of(&Context::new(request, policy, settings, facts)?).err();
    Ok(refusal.map(Decision::from).unwrap_or_default())
}
