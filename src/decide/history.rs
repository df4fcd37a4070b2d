//! The history limit.

use super::{
    Decision, Note, Reason, Record,
    context::{Context, Side},
    declarations, undo,
};
use crate::{
    kinds::Kind,
    names,
    policy::{HistoryField, Rule},
};

/// Where a limit comes from.
#[derive(Clone, Copy)]
enum Source<'a> {
    Annotation,
    Rule(&'a Rule),
    Juju,
    Policy,
    /// Another field of the object needs that many revisions.
    Spec,
}

/// Whose limit the object has after this request. Lowering one deletes revisions, so an update does
/// that only if it plainly asks to.
enum Limit {
    /// The field stays as it was sent.
    Manifests,
    /// The same, for a value that would otherwise be taken for the default later.
    Chosen,
    /// The limit that we set before.
    Kept(i64),
    /// From the annotation or the policy.
    Derived,
}

/// Stamps the limit, and notes in the record whether it is ours.
pub(super) fn stamp(context: &Context, record: &mut Record, decision: &mut Decision) {
    let object = context.new.object;
    (record.limit, record.chosen) = (None, false);
    let Some(field) = field(context) else {
        let is_declared = object.annotation(names::HISTORY_LIMIT).is_some();
        if is_declared && context.request.changes_annotation(names::HISTORY_LIMIT) {
            decision.notes.push(no_field(context));
        }
        return;
    };
    // Creating the field's parent could make the object invalid, and so could changing its type.
    let Some((_, parent)) = field.path().split_last() else { return };
    let sent = match object.at(field.path()).map(|json| serde_json::from_str(json.get())) {
        Some(Ok(sent)) => sent,
        None if parent.is_empty() || object.at(parent).is_some_and(|json| json.get().starts_with('{')) => {
            None
        }
        _ => return,
    };

    let floor = field.floor(object);
    let limit = match classify(context, field, sent) {
        own @ (Limit::Manifests | Limit::Chosen) => {
            record.chosen = matches!(own, Limit::Chosen);
            if let Some(value) = sent.filter(|_| context.is_new_or_adopted()) {
                let message = format!("history limit {value} is the manifest's own, and stays");
                decision.notes.push(Reason::HistoryFromManifest.skip(message));
            }
            return;
        }
        Limit::Kept(limit) if limit < floor => {
            decision.notes.push(Source::Spec.note(floor));
            floor
        }
        Limit::Kept(limit) => {
            let put_back = || Reason::HistoryReplaced.change(format!("history limit {limit} is put back"));
            decision.notes.extend((sent != Some(limit)).then(put_back));
            limit
        }
        Limit::Derived => {
            let (limit, source) = wanted(context, &context.new, field);
            if field.is_a_ttl() && !source.is_for(context.request.kind) {
                return;
            }
            if context.stored.as_ref().is_none_or(|stored| stored.limit != Some(limit)) {
                decision.notes.push(source.note(limit));
            }
            limit
        }
    };
    if sent != Some(limit) {
        decision.edits.history_limit = Some((field.shared_path(), limit));
    }
    record.limit = Some(limit);
}

fn classify(context: &Context, field: &HistoryField, sent: Option<i64>) -> Limit {
    let (object, path) = (context.new.object, field.path());
    let annotated = declarations::history_limit(object).and_then(Result::ok);
    let stored = context.request.old().and_then(|old| old.get::<i64, _>(path));
    let record = if context.old.is_some() { &context.stored } else { &context.sent };
    let ours =
        record.as_ref().and_then(|it| it.limit).filter(|it| context.old.is_none() || stored == Some(*it));
    let default = field.default.map(|limit| limit.0);
    let is_in_the_manifest = |value| match sent == ours {
        true => object.manifest_sets(path, value) && !object.is_echoed_by_terraform(),
        false => sent != default || object.manifest_sets(path, value) || object.is_compared_by_rancher(),
    };
    if sent.is_some_and(is_in_the_manifest) {
        return Limit::Manifests;
    }
    let was_chosen = record.as_ref().is_some_and(|it| it.chosen) && (context.old.is_none() || sent == stored);
    let unchanged = if was_chosen { Limit::Chosen } else { Limit::Manifests };

    let Some(old) = &context.old else {
        // A copy's record shows that its limit was never ours, although nothing else may show who set it.
        let is_of_a_workload = |it: &Record| !it.is_in_labels || object.label(names::LIMIT).is_some();
        let is_originals = sent.is_some()
            && annotated.is_none()
            && record.as_ref().is_some_and(|it| it.limit.is_none() && is_of_a_workload(it));
        return if is_originals { unchanged } else { Limit::Derived };
    };
    let is_annotated_anew = context.stored.is_none()
        || (context.request.changes_annotation(names::HISTORY_LIMIT) && !undo::is_outdated(context));
    let is_asked =
        annotated.is_some_and(|limit| is_annotated_anew || Some(limit) > ours.or(sent).or(default));
    if is_asked || (context.is_new_or_adopted() && !was_chosen) {
        return Limit::Derived;
    }
    // A client that writes the whole object from its manifest drops the record too. A client-side apply that
    // gets here has no limit in its manifest.
    let is_patched_in = context.sent.is_some()
        && !context.request.changes_annotation(names::LAST_APPLIED)
        && object.is_patched_by_a_deployment_tool(path);
    let [before, after] = [old, &context.new].map(|side| wanted(context, side, field).0);
    match ours {
        Some(_) if sent.is_some() && sent != ours && is_patched_in => Limit::Chosen,
        Some(limit) if after != before && after > limit => Limit::Derived,
        Some(limit) => Limit::Kept(limit),
        None if sent == stored => unchanged,
        // The default replaces the manifest's own value, unless an apply shows that it dropped the field.
        None if sent.is_some() && (is_patched_in || !object.shows_its_manifest()) => Limit::Chosen,
        None => Limit::Manifests,
    }
}

/// Where the limit that we would stamp is set.
pub(super) fn source(context: &Context, field: &HistoryField) -> String {
    match wanted(context, &context.new, field).1 {
        Source::Annotation => names::HISTORY_LIMIT.into(),
        Source::Rule(rule) => format!("the historyLimit of rule {}", rule.name()),
        Source::Juju | Source::Policy => "the policy's historyLimit".into(),
        Source::Spec => "the revisions that its strategy needs".into(),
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

fn wanted<'a>(context: &Context<'a>, side: &Side<'a>, field: &HistoryField) -> (i64, Source<'a>) {
    let from_rule = || context.rules(side).find_map(|rule| Some((rule.history_limit?.0, Source::Rule(rule))));
    let is_jujus = || context.request.kind.is_workload() && side.object.is_managed_by_juju();
    let (limit, source) = (declarations::history_limit(side.object).and_then(Result::ok))
        .map(|limit| (limit, Source::Annotation))
        .or_else(from_rule)
        .or_else(|| is_jujus().then_some((0, Source::Juju)))
        .unwrap_or((context.policy.history_limit.0, Source::Policy));
    match (limit.max(field.min.0), field.floor(side.object)) {
        (limit, floor) if limit < floor => (floor, Source::Spec),
        (limit, _) => (limit, source),
    }
}

impl Source<'_> {
    /// Whether the number was written with this kind in mind.
    fn is_for(self, kind: &Kind) -> bool {
        match self {
            Self::Annotation => true,
            Self::Rule(rule) => rule.matcher.names(kind),
            Self::Juju | Self::Policy | Self::Spec => false,
        }
    }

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
            Self::Spec => Reason::HistoryForSpec
                .change(format!("history limit {limit}, as its strategy or rollback window needs that many")),
            Self::Policy => {
                Reason::HistoryFromPolicy.change(format!("history limit {limit}, the policy's historyLimit"))
            }
        }
    }
}
