//! Puts the history limit, the labels, the owners and the record together.

use super::{
    Decision, Edits, Level, Need, Note, Reason, Record,
    context::{Context, Stance},
    declarations, history, labels,
    owners::{self, Reach},
    references,
};
use crate::{names, policy::Mode};

/// The API server's limit on an object's annotations, keys included.
const ANNOTATION_BYTES: usize = 256 * 1024;

pub(super) fn stamp(context: &Context) -> Result<Decision, Need> {
    let mut decision = if context.new.object.is_controlled() {
        stamp_controlled(context)?
    } else {
        match reach(context) {
            Ok(reach) => add(context, reach)?,
            Err(why_not) => only_remove(context, why_not)?,
        }
    };
    finish(context, &mut decision);
    if overflows(context, &decision.edits) {
        decision = Decision::from(
            Reason::AnnotationsFull.warn("not stamped: its annotations are too near the limit of 256 KiB"),
        );
        references::write(context, &[], &mut decision.edits);
        for key in [names::STAMPED, names::CREATOR] {
            decision.edits.annotate(context.new.object, key, None);
        }
        finish(context, &mut decision);
    }
    Ok(decision)
}

/// What holds for every object, whether or not it is stamped.
fn finish(context: &Context, decision: &mut Decision) {
    if !decision.edits.is_empty() && decision.notes.iter().all(|note| note.level == Level::Skip) {
        decision
            .notes
            .push(Reason::PutBack.change("stamps that the request dropped, copied or made up are set right"));
    }
    decision.edits.annotate(context.new.object, names::ADOPT, None);
    decision.notes.extend(declarations::guard_prune_below(context.request, &mut decision.edits));
}

/// Why nothing may be added to any object of this request's, if so. Audit mode has no note of its own.
fn restraint(context: &Context) -> Result<(), Option<Note>> {
    let opted_out = "has the label ownerstamp.io/managed: \"false\"";
    if context.new.object.opts_out() {
        Err(Some(Reason::OptedOut.skip(format!("it {opted_out}"))))
    } else if context.namespace_opts_out() {
        Err(Some(Reason::NamespaceOptedOut.skip(format!("its namespace {opted_out}"))))
    } else if let Some(Err(cause)) = &context.facts.namespace {
        Err(Some(
            Reason::NamespaceUnreadable
                .warn(format!("not stamped: {cause}; to try again, run ownerstamp adopt")),
        ))
    } else if context.policy.mode == Mode::Audit && context.stance == Stance::Act {
        Err(None)
    } else {
        Ok(())
    }
}

fn is_adopted(context: &Context) -> bool {
    declarations::adopt(context.new.object) == Some(Ok(true))
}

fn reach(context: &Context) -> Result<Reach, Option<Note>> {
    let request = context.request;
    let was_stamped = context.stored.is_some()
        && request.old().is_some_and(|old| old.label(names::MANAGED) == Some("true"));
    if !was_stamped && !context.is_covered() {
        let kind = &request.kind.kind;
        let message =
            format!("kind {kind} is stamped only with {} or by a rule that names it", names::DELETE_WITH);
        return Err(Some(Reason::OutOfScope.skip(message)));
    }
    restraint(context)?;
    let declares = |key: &&str| request.object.annotation(key).is_some() && request.changes_annotation(key);
    let mut declarations = names::OWNER_DECLARATIONS.iter().chain(&[names::HISTORY_LIMIT]);
    if request.old().is_none() || is_adopted(context) || (!was_stamped && declarations.any(declares)) {
        Ok(Reach::Fresh)
    } else if was_stamped {
        Ok(Reach::Follow)
    } else {
        let level = if request.old().is_some_and(|old| old.opts_out()) { Level::Warn } else { Level::Skip };
        Err(Some(Reason::Unstamped.at(level, "it stays unstamped; to stamp it, run ownerstamp adopt")))
    }
}

fn add(context: &Context, reach: Reach) -> Result<Decision, Need> {
    let (object, fresh) = (context.new.object, reach == Reach::Fresh);
    let mut decision = Decision::default();
    let mut record = context.stored.clone().unwrap_or_default();
    if context.old.is_none() && object.annotation(names::STAMPED).is_some() {
        decision.notes.push(Reason::Copy.change("it carries another object's stamps, so it is stamped anew"));
    }
    record.limit = history::stamp(context, fresh, &mut decision);
    labels::stamp(context, fresh, &mut decision.edits);
    record.labels = labels::stamp_admins(context, fresh, &mut decision.edits);
    owners::stamp(context, reach, &mut record, &mut decision)?;
    note_withdrawal(context, &mut record);

    let added = record
        .labels
        .iter()
        .filter(|key| decision.edits.labels.iter().any(|(edited, _)| edited == key.as_str()));
    if fresh && !decision.edits.labels.is_empty() {
        let admins: String = added.map(|key| format!(", {key}")).collect();
        decision.notes.push(Reason::Labelled.change(format!("ownership labels{admins}")));
    }
    decision.edits.annotate(object, names::CREATOR, context.creator.filter(|creator| !creator.is_empty()));
    decision.edits.annotate(object, names::STAMPED, Some(&record.to_text()));
    Ok(decision)
}

/// A ReplicaSet takes on its Deployment's latest record but keeps annotations that were withdrawn, and
/// `rollout undo` brings both back. So the first rollout after a withdrawal outdates that record.
fn note_withdrawal(context: &Context, record: &mut Record) {
    let new = context.new.object;
    let Some(old) = context.request.old().filter(|_| context.request.kind.is("apps", "Deployment")) else {
        return;
    };
    let is_withdrawn = |key| old.annotation(key).is_some() && new.annotation(key).is_none();
    if record.withdrawn || names::OWNER_DECLARATIONS.into_iter().any(is_withdrawn) {
        record.withdrawn = !new.differs_at(old, &["spec", "template"]);
        if let Some(stored) = context.stored.as_ref().filter(|_| !record.withdrawn) {
            record.serial = stored.serial.saturating_add(1);
        }
    }
}

/// Adds nothing, but takes off references that nothing calls for, and stamps that the client made up or copied.
fn only_remove(context: &Context, why: Option<Note>) -> Result<Decision, Need> {
    let (object, old) = (context.new.object, context.request.old());
    let mut decision = Decision { notes: why.into_iter().collect(), ..Decision::default() };
    let mut record = context.stored.clone().unwrap_or_default();
    let is_tied = owners::stamp(context, Reach::Remove, &mut record, &mut decision)?;

    note_withdrawal(context, &mut record);

    let has_record = object.annotation(names::STAMPED).is_some();
    let keeps_record = context.stored.is_some() && (has_record || is_tied);
    decision.edits.annotate(object, names::STAMPED, keeps_record.then(|| record.to_text()).as_deref());
    // Labels that an operator copied onto an object outside our scope are its business.
    if !has_record && !context.is_covered() {
        return Ok(decision);
    }
    if object.annotation(names::CREATOR).is_some() {
        decision.edits.annotate(object, names::CREATOR, context.creator.filter(|_| keeps_record));
    }
    for key in names::LABELS {
        let is_edited = decision.edits.labels.iter().any(|(edited, _)| edited == key);
        let is_opt_out = key == names::MANAGED && object.opts_out();
        if object.label(key).is_some() && !is_edited && !is_opt_out {
            let stored =
                old.filter(|old| !object.opts_out() && !old.opts_out()).and_then(|old| old.label(key));
            decision.edits.label(object, key, stored);
        }
    }
    Ok(decision)
}

/// A controller may compare what it wrote with what it reads, so its objects get the least that is safe.
fn stamp_controlled(context: &Context) -> Result<Decision, Need> {
    let mut decision = Decision::default();
    let mut record = context.stored.clone().unwrap_or_default();
    let was_tied = !references::held(context).is_empty();
    owners::stamp(context, Reach::Remove, &mut record, &mut decision)?;

    let fresh = context.old.is_none() || is_adopted(context);
    let has_rule = context.rules(&context.new).any(|rule| rule.history_limit.is_some());
    let is_limited = has_rule && restraint(context).is_ok() && (fresh || context.stored.is_some());
    if is_limited {
        record.limit = history::stamp(context, fresh, &mut decision);
    } else {
        decision.notes.push(Reason::Controlled.skip("it belongs to its controller"));
    }
    if was_tied || (is_limited && record.limit.is_some()) {
        decision.edits.annotate(context.new.object, names::STAMPED, Some(&record.to_text()));
    }
    Ok(decision)
}

/// Whether the edits would take the annotations past the API server's limit, and so fail a valid request.
fn overflows(context: &Context, edits: &Edits) -> bool {
    let is_edited = |key: &str| edits.annotations.iter().any(|(edited, _)| edited == key);
    let sent = &context.new.object.meta.annotations;
    let kept = sent.iter().filter(|(key, _)| !is_edited(key));
    let written = edits.annotations.iter().filter_map(|(key, value)| Some((&**key, value.as_deref()?)));
    let bytes = |(key, value): (&str, &str)| key.len() + value.len();
    let added: usize = written.map(bytes).sum();
    added > 0
        && added + sent.most_bytes() > ANNOTATION_BYTES
        && added + kept.map(bytes).sum::<usize>() > ANNOTATION_BYTES
}
