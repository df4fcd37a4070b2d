//! Puts the history limit, the labels, the owners and the record together.

use super::{
    Decision, Edits, Level, Need, Note, Reason, Record,
    context::{Context, Evaluation},
    declarations, history, inheritance, jobs, labels,
    owners::{self, StampMode},
    prune, references,
    request::service_account,
    scope, storage, undo,
};
use crate::{
    names,
    policy::{Mode, Rule},
};

/// How much of an object this request stamps.
enum Extent {
    All(StampMode),
    /// Nothing is added, for this reason.
    Nothing(Note),
    /// Its labels stay as they were sent, for this reason. It may get a history limit.
    AsSent {
        why: Note,
        gets_a_limit: bool,
    },
    /// Nothing is added, and a rehearsal says what would be.
    Audit,
}

/// The API server's limit on an object's annotations, keys included.
const ANNOTATION_BYTES: usize = 256 * 1024;

pub(super) fn stamp(context: &Context) -> Result<Decision, Need> {
    let mut decision = if context.new.object.is_controlled() {
        stamp_controlled(context)?
    } else {
        match extent(context) {
            Extent::All(mode) => add(context, mode)?,
            Extent::Nothing(why) => reset_labels(context, only_remove(context, Some(why))?),
            Extent::Audit => reset_labels(context, only_remove(context, None)?),
            Extent::AsSent { why, gets_a_limit } => {
                let mut decision = only_remove(context, Some(why))?;
                if gets_a_limit {
                    history::stamp(context, &mut Record::default(), &mut decision);
                }
                decision
            }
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
    prune::confirm(context, decision);
    if !decision.edits.is_empty() && decision.notes.iter().all(|note| note.level == Level::Skip) {
        decision
            .notes
            .push(Reason::PutBack.change("stamps that the request dropped, copied or made up are set right"));
    }
    decision.edits.annotate(context.new.object, names::ADOPT, None);
}

/// Why nothing may be added to any object of this request's, if so.
fn restraint(context: &Context) -> Option<Extent> {
    let opted_out = "has the label ownerstamp.io/managed: \"false\"";
    let why = if let Some(note) = scope::excluded(context.request, context.settings) {
        note
    } else if context.new.object.opts_out() {
        Reason::OptedOut.skip(format!("it {opted_out}"))
    } else if context.namespace_opts_out() {
        Reason::NamespaceOptedOut.skip(format!("its namespace {opted_out}"))
    } else if let Some(Err(cause)) = &context.facts.namespace {
        Reason::NamespaceUnreadable.warn(format!("not stamped: {cause}; to try again, run ownerstamp adopt"))
    } else {
        let is_audit = context.policy.mode == Mode::Audit && context.evaluation == Evaluation::Real;
        return is_audit.then_some(Extent::Audit);
    };
    Some(Extent::Nothing(why))
}

fn was_stamped(context: &Context) -> bool {
    context.stored.is_some()
        && context.request.old().is_some_and(|old| old.label(names::MANAGED) == Some("true"))
}

/// The keys by which the object itself asks to be stamped.
fn declared(context: &Context) -> impl Iterator<Item = &'static str> {
    declarations::keys(context.new.object).filter(|_| !context.new.is_inherited)
}

fn extent(context: &Context) -> Extent {
    let request = context.request;
    let was_stamped = was_stamped(context);
    if !was_stamped && !context.is_covered() {
        if context.new.is_inherited {
            return Extent::Nothing(Reason::OutOfScope.skip("it declares nothing of its own"));
        }
        let kind = &request.kind.kind;
        let message = format!(
            "kind {kind} is stamped only with {}, {} or a deadline, or by a rule that names it",
            names::DELETE_WITH,
            names::DELETE_WHEN
        );
        return Extent::Nothing(Reason::OutOfScope.skip(message));
    }
    if let Some(restraint) = restraint(context) {
        return restraint;
    }
    // A release takes a Namespace's labels off without opting it out, which would reach all that is in it.
    let object = context.new.object;
    if was_stamped && declarations::adopt(object) == Some(Ok(false)) && object.label(names::MANAGED).is_none()
    {
        return Extent::Nothing(Reason::Unstamped.skip("it is released"));
    }
    if let Some(extent) = compared_by_its_writer(context, was_stamped) {
        return extent;
    }
    // An object that was released keeps its record, so one without any was never seen.
    let was_opted_out = request.old().is_some_and(|old| old.opts_out());
    let is_missed = declared(context).next().is_some() && context.stored.is_none() && !was_opted_out;
    let was_inherited = context.old.as_ref().is_some_and(|old| old.is_inherited);
    let is_declared_now = declared(context).any(|key| was_inherited || request.changes_annotation(key));
    if context.is_new_or_adopted() || (!was_stamped && is_declared_now) {
        Extent::All(StampMode::Fresh)
    } else if was_stamped || is_missed {
        Extent::All(StampMode::Follow)
    } else {
        let level = if was_opted_out { Level::Warn } else { Level::Skip };
        Extent::Nothing(Reason::Unstamped.at(level, "it stays unstamped; to stamp it, run ownerstamp adopt"))
    }
}

/// Some writers take any label or annotation of ours for drift, so their objects get none unless they ask.
fn compared_by_its_writer(context: &Context, was_stamped: bool) -> Option<Extent> {
    let (object, kind) = (context.new.object, context.request.kind);
    if object.is_written_by_terraform() {
        // A typed resource always sends a limit of its own. The others may only have patched a stamped object.
        let is_typed = object.is_a_typed_terraform_resource();
        let asks = declared(context)
            .any(|key| names::TRIGGERS.contains(&key) || (key == names::HISTORY_LIMIT && !is_typed));
        let why =
            Reason::WrittenByTerraform.skip("no labels or annotations, which Terraform would plan to remove");
        let gets_a_limit = kind.is_workload() && context.is_new_or_adopted();
        return (!asks && (is_typed || !was_stamped)).then_some(Extent::AsSent { why, gets_a_limit });
    }
    // Strimzi marks its objects so, in place of `controller`.
    let is_an_operators = object.references().iter().any(|it| it.block_owner_deletion == Some(true));
    let has_a_limit = context.policy.history_field(kind).is_some();
    let gives_something = |rule: &Rule| rule.has_labels() || (has_a_limit && rule.history_limit.is_some());
    let asks = || declared(context).next().is_some() || context.rules(&context.new).any(gives_something);
    (is_an_operators && !asks() && !is_made_by_a_person(context)).then(|| Extent::AsSent {
        why: Reason::Controlled.skip("it belongs to the operator of its owner"),
        gets_a_limit: false,
    })
}

fn is_made_by_a_person(context: &Context) -> bool {
    context.creator().is_some_and(|user| service_account(user).is_none())
}

fn add(context: &Context, mode: StampMode) -> Result<Decision, Need> {
    let (object, fresh) = (context.new.object, mode == StampMode::Fresh || !was_stamped(context));
    let mut decision = Decision::default();
    let mut record = context.stored.clone().unwrap_or_default();
    if context.old.is_none() && object.annotation(names::STAMPED).is_some() && !context.has_anothers_record {
        decision.notes.push(Reason::Copy.change("it carries another object's stamps, so it is stamped anew"));
    }
    history::stamp(context, &mut record, &mut decision);
    jobs::stamp(context, true, &mut record, &mut decision);
    labels::stamp(context, fresh, &mut decision.edits);
    record.labels = labels::stamp_admins(context, fresh, &mut decision.edits);
    owners::stamp(context, mode, &mut record, &mut decision)?;
    undo::note_withdrawal(context, &mut record);

    let added = record
        .labels
        .iter()
        .filter(|key| decision.edits.labels.iter().any(|(edited, _)| edited == key.as_str()));
    if fresh && !decision.edits.labels.is_empty() {
        let admins: String = added.map(|key| format!(", {key}")).collect();
        decision.notes.push(Reason::Labelled.change(format!("ownership labels{admins}")));
    }
    storage::write(context, record, &mut decision.edits);
    Ok(decision)
}

/// Adds nothing, but takes off references that nothing calls for, and annotations that the client made up or copied.
fn only_remove(context: &Context, why: Option<Note>) -> Result<Decision, Need> {
    let (object, old) = (context.new.object, context.request.old());
    let mut decision = Decision { notes: why.into_iter().collect(), ..Decision::default() };
    let mut record = context.stored.clone().unwrap_or_default();
    let is_tied = owners::stamp(context, StampMode::Remove, &mut record, &mut decision)?;
    jobs::stamp(context, false, &mut record, &mut decision);
    undo::note_withdrawal(context, &mut record);

    let has_record = object.annotation(names::STAMPED).is_some() && !context.has_anothers_record;
    // The record is what keeps a later update from taking the end of an opt-out for a missed declaration.
    let ends_opt_out =
        old.is_some_and(|old| old.opts_out()) && !object.opts_out() && declared(context).next().is_some();
    let keeps_record = (context.stored_annotation().is_some()
        && (has_record || is_tied || record.ttl.is_some()))
        || ends_opt_out
        || inheritance::needs_a_record(context);
    storage::annotate(context, keeps_record.then_some(record), &mut decision.edits);
    if object.annotation(names::CREATOR).is_some() && (keeps_record || has_stamps_of_its_own(context)) {
        decision.edits.annotate(object, names::CREATOR, context.creator().filter(|_| keeps_record));
    }
    Ok(decision)
}

/// What an operator copied onto an object outside our scope is its business.
fn has_stamps_of_its_own(context: &Context) -> bool {
    !context.has_anothers_record
        && (context.new.object.annotation(names::STAMPED).is_some() || context.is_covered())
}

/// Undoes labels that the client made up or copied.
fn reset_labels(context: &Context, mut decision: Decision) -> Decision {
    let (object, old) = (context.new.object, context.request.old());
    if !has_stamps_of_its_own(context) {
        return decision;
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
    decision
}

/// A controller may compare what it wrote with what it reads, so its objects get the least that is safe.
fn stamp_controlled(context: &Context) -> Result<Decision, Need> {
    let mut decision = Decision::default();
    let mut record = context.stored.clone().unwrap_or_default();
    let was_tied = !references::stored(context).is_empty();
    owners::stamp(context, StampMode::Remove, &mut record, &mut decision)?;
    jobs::stamp(context, false, &mut record, &mut decision);
    if context.request.kind.takes_cost_labels() && context.is_new_or_adopted() && restraint(context).is_none()
    {
        labels::stamp_for_costs(context, &mut decision.edits);
        let keys: Vec<_> = decision
            .edits
            .labels
            .iter()
            .filter(|(_, value)| value.is_some())
            .map(|(key, _)| &**key)
            .collect();
        let note = (!keys.is_empty()).then(|| Reason::Labelled.change(format!("labels {}", keys.join(", "))));
        decision.notes.extend(note);
    }

    let has_rule = context.rules(&context.new).any(|rule| rule.history_limit.is_some());
    let is_limited =
        has_rule && restraint(context).is_none() && (context.is_new_or_adopted() || context.stored.is_some());
    if is_limited {
        history::stamp(context, &mut record, &mut decision);
    } else {
        decision.notes.push(Reason::Controlled.skip("it belongs to its controller"));
    }
    if was_tied || (is_limited && (record.limit.is_some() || context.stored_annotation().is_some())) {
        storage::annotate(context, Some(record), &mut decision.edits);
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
