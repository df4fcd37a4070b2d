//! A rule's `finishedJobTtl`, which Kubernetes' own TTL controller carries out.

use super::{Decision, Note, Reason, Record, context::Context, declarations};
use crate::{
    names,
    object::Object,
    policy::Rule,
    values::{Delay, DeleteWith},
};

pub const TTL: [&str; 2] = ["spec", "ttlSecondsAfterFinished"];

/// The TTL that we set, if a stored Job still has it.
pub fn our_ttl(object: &Object) -> Option<u32> {
    object.get(&TTL).filter(|ttl| Record::of(object).is_some_and(|record| record.ttl == Some(*ttl)))
}

/// Gives a new Job its TTL if `may_add`, and takes ours off a Job that must stay.
pub(super) fn stamp(context: &Context, may_add: bool, record: &mut Record, decision: &mut Decision) {
    let object = context.new.object;
    if !context.request.kind.is("batch", "Job") {
        return;
    }
    let sent = object.get::<i64, _>(&TTL);
    let recorded = if context.old.is_some() { &context.stored } else { &context.sent };
    let ours = recorded.as_ref().and_then(|it| it.ttl).filter(|ttl| sent == Some((*ttl).into()));
    record.ttl = None;
    if sent.is_some() && ours.is_none() {
        return;
    }

    let is_released = declarations::adopt(object) == Some(Ok(false));
    match (wanted(context), ours.filter(|_| context.old.is_some())) {
        // A Job that exists may have finished long ago, so its TTL is never lowered.
        (Ok(Some((ttl, _))), Some(ours)) if !is_released => record.ttl = Some(ours.max(ttl.0)),
        (Ok(Some((ttl, rule))), None) if may_add && context.old.is_none() => {
            record.ttl = Some(ttl.0);
            let message = format!("goes {ttl} after it has finished, from rule {}", rule.name());
            decision.notes.push(Reason::JobTtl.change(message).by(Some(rule)));
        }
        (_, Some(_)) => {
            decision.notes.push(Reason::JobTtlRemoved.change("our ttlSecondsAfterFinished is taken off"))
        }
        (Err(why), None) if may_add && context.old.is_none() => decision.notes.push(why),
        _ => {}
    }
    if record.ttl.map(i64::from) != sent {
        decision.edits.job_ttl = Some(record.ttl);
    }
}

/// The TTL that a rule gives this Job today, or why the rule gives it none.
pub(super) fn wanted<'a>(context: &Context<'a>) -> Result<Option<(Delay, &'a Rule)>, Note> {
    let object = context.new.object;
    let rule = context.rules(&context.new).find(|rule| rule.finished_job_ttl.is_some());
    let Some((ttl, rule)) = rule.and_then(|rule| Some((rule.finished_job_ttl?.0?, rule))) else {
        return Ok(None);
    };
    let cause = if let Some(marker) = object.keep_marker() {
        format!("{marker} says to keep it")
    } else if object.opts_out() {
        "it has opted out".into()
    } else if object.is_controlled() {
        "it belongs to its controller".into()
    } else if declarations::delete_with(object) == Some(Ok(DeleteWith::Nothing)) {
        format!("it has {}: none", names::DELETE_WITH)
    } else if let Some(key) =
        [names::DELETE_AFTER, names::DELETE_AT].into_iter().find(|key| object.annotation(key).is_some())
    {
        format!("its own {key} counts")
    } else if object.is_applied() && !object.is_a_helm_hook() {
        "it was applied, and the next apply would run it again".into()
    } else {
        return Ok(Some((ttl, rule)));
    };
    Err(Reason::NoJobTtl.skip(format!("no TTL from rule {}: {cause}", rule.name())).by(Some(rule)))
}
