//! The history limit.

use super::{
    Decision, Note, Reason,
    context::{Context, Side, Stance},
    declarations,
};
use crate::{
    names,
    object::Object,
    policy::{HistoryField, Mode, Rule},
};

/// Where a limit comes from.
#[derive(Clone, Copy)]
enum Source<'a> {
    Annotation,
    Rule(&'a Rule),
    Juju,
    Policy,
}

/// Stamps the limit, and returns it if it is ours. With `fresh`, today's policy counts even if nothing changed.
pub(super) fn stamp(context: &Context, fresh: bool, decision: &mut Decision) -> Option<i64> {
    let object = context.new.object;
    let Some(field) = field(context) else {
        let is_declared = object.annotation(names::HISTORY_LIMIT).is_some();
        if is_declared && context.request.changes_annotation(names::HISTORY_LIMIT) {
            decision.notes.push(no_field(context));
        }
        return None;
    };
    // Creating the field's parent could make the object invalid, and so could changing its type.
    let (_, parent) = field.path().split_last()?;
    let sent = match object.at(field.path()).map(|json| json.get()) {
        Some("null") => None,
        Some(json) => Some(json.parse::<i64>().ok()?),
        None if parent.is_empty() || object.at(parent).is_some_and(|json| json.get().starts_with('{')) => {
            None
        }
        None => return None,
    };
    let default = field.default.map(|limit| limit.0);
    let stored = context.old.as_ref().and_then(|old| old.object.get::<i64, _>(field.path()));
    let ours = match &context.old {
        Some(_) => {
            context.stored.as_ref().and_then(|record| record.limit).filter(|limit| stored == Some(*limit))
        }
        None => context.sent.as_ref().and_then(|record| record.limit),
    };

    // A copy's record shows that its limit was never ours, although nothing else may show who set it.
    let is_originals = context.old.is_none()
        && context.sent.as_ref().is_some_and(|record| record.limit.is_none())
        && object.annotation(names::HISTORY_LIMIT).is_none();
    let is_manifests = |value: i64| {
        (Some(value) != default && Some(value) != ours)
            || is_originals
            || object.manifest_sets(field.path(), value)
    };
    if let Some(value) = sent.filter(|value| is_manifests(*value)) {
        if fresh {
            let message = format!("history limit {value} is the manifest's own, and stays");
            decision.notes.push(Reason::HistoryFromManifest.skip(message));
        }
        return None;
    }

    let (wanted, source) = wanted(context, &context.new, field);
    let is_rederived = fresh
        || context.request.changes_annotation(names::HISTORY_LIMIT)
        || context.old.as_ref().is_some_and(|old| self::wanted(context, old, field).0 != wanted);
    let limit = match ours {
        Some(limit) if !is_rederived => limit,
        None if !is_rederived && sent == stored && !left_the_manifest(context, field, stored) => return None,
        _ => wanted,
    };
    if sent != Some(limit) {
        decision.edits.history_limit = Some((field.shared_path(), limit));
    }
    if context.old.is_none() || ours != Some(limit) {
        decision.notes.push(source.note(limit));
    }
    if let Some(replaced) =
        sent.filter(|sent| context.old.is_some() && Some(*sent) == default && *sent != limit)
    {
        decision.notes.push(Reason::HistoryReplaced.warn(format!(
            "history limit {replaced} cannot be told from the default and was replaced by {limit}; to keep it, annotate {}: \"{replaced}\"",
            names::HISTORY_LIMIT
        )));
    }
    Some(limit)
}

/// The limit that audit mode has kept from being stamped, if any.
pub(super) fn rehearsed(context: &Context) -> Option<i64> {
    let is_stampable = context.old.is_none() || context.stored.is_some();
    if context.policy.mode != Mode::Audit || !is_stampable || context.is_opted_out() {
        return None;
    }
    stamp(&context.with(Stance::Rehearse), context.old.is_none(), &mut Decision::default())
}

/// Where the limit that we would stamp is set.
pub(super) fn source(context: &Context, field: &HistoryField) -> String {
    match wanted(context, &context.new, field).1 {
        Source::Annotation => names::HISTORY_LIMIT.into(),
        Source::Rule(rule) => format!("the historyLimit of rule {}", rule.name()),
        Source::Juju | Source::Policy => "the policy's historyLimit".into(),
    }
}

fn field<'a>(context: &Context<'a>) -> Option<&'a HistoryField> {
    context.policy.stamped_history_field(context.request.kind, &context.facts.catalog)
}

fn no_field(context: &Context) -> Note {
    let kind = context.request.kind;
    let cause = match context.policy.history_field(kind) {
        Some(_) => {
            "this API server cannot change a StatefulSet's limit, so set spec.revisionHistoryLimit".into()
        }
        None => {
            format!("kind {} has no known history field; the policy's historyFields can name one", kind.kind)
        }
    };
    Reason::NoHistoryField.warn(format!("{} has no effect: {cause}", names::HISTORY_LIMIT))
}

/// Whether the manifest used to set the stored value, and visibly no longer does.
fn left_the_manifest(context: &Context, field: &HistoryField, stored: Option<i64>) -> bool {
    let was_set = |(old, value): (&Object, i64)| old.manifest_sets(field.path(), value);
    context.new.object.shows_its_manifest() && context.request.old().zip(stored).is_some_and(was_set)
}

fn wanted<'a>(context: &Context<'a>, side: &Side<'a>, field: &HistoryField) -> (i64, Source<'a>) {
    let from_rule = || context.rules(side).find_map(|rule| Some((rule.history_limit?.0, Source::Rule(rule))));
    let is_jujus = || context.request.kind.is_workload() && side.object.is_managed_by_juju();
    let (limit, source) = (declarations::history_limit(side.object).and_then(Result::ok))
        .map(|limit| (limit, Source::Annotation))
        .or_else(from_rule)
        .or_else(|| is_jujus().then_some((0, Source::Juju)))
        .unwrap_or((context.policy.history_limit.0, Source::Policy));
    (limit.max(field.min.0), source)
}

impl Source<'_> {
    fn note(self, limit: i64) -> Note {
        match self {
            Self::Annotation => Reason::HistoryFromAnnotation
                .change(format!("history limit {limit}, from {}", names::HISTORY_LIMIT)),
            Self::Rule(rule) => Reason::HistoryFromRule
                .change(format!("history limit {limit}, from rule {}", rule.name()))
                .by(Some(rule)),
            Self::Juju => {
                Reason::HistoryForJuju.change(format!("history limit {limit}, as Juju manages this workload"))
            }
            Self::Policy => {
                Reason::HistoryFromPolicy.change(format!("history limit {limit}, the policy's historyLimit"))
            }
        }
    }
}
