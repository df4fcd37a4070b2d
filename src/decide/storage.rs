//! Where an object keeps its record and its creator: in two annotations, or in labels alone.
//!
//! Operators copy and compare annotations. So what a ServiceAccount creates gets none as long as labels can
//! say the same.

use std::borrow::Cow;

use super::{Edits, Record, context::Context, declarations, labels, request::service_account};
use crate::{
    kinds::Kind,
    names,
    object::{Object, Place},
    policy::{HistoryField, Policy},
};

/// The values of the limit's label where the limit is not ours.
const MANIFESTS: &str = "manifest";
const CHOSEN: &str = "chosen";

/// The record that an object's labels stand for. Operators copy labels too, but mostly to objects that they
/// control or whose kind is not stamped.
pub(super) fn record_in_labels(object: &Object, kind: &Kind, policy: &Policy) -> Option<Record> {
    let label = object.label(names::LIMIT);
    let is_stamped = object.label(names::MANAGED) == Some("true")
        && (label.is_some() || HistoryField::builtin(kind).is_none())
        && policy.always_covers(kind)
        && !object.is_controlled();
    let limit = label.and_then(|text| text.parse().ok()).filter(|limit| *limit >= 0);
    is_stamped.then(|| Record::in_labels(limit, label == Some(CHOSEN)))
}

/// Who created a stored object, if that was recorded.
pub fn creator<'a>(object: &'a Object, kind: &Kind, policy: &Policy) -> Option<Cow<'a, str>> {
    if Record::of_its_own(object, kind).is_some() {
        return object.annotation(names::CREATOR).map(Cow::Borrowed);
    }
    record_in_labels(object, kind, policy)?;
    // A custom resource keeps the label that it was sent with, which may name anyone.
    if kind.custom && object.has_a_writer(Place::Label, names::CREATED_BY) {
        return None;
    }
    // A namespace's name has no dot.
    let (namespace, name) = object.label(names::CREATED_BY)?.split_once('.')?;
    Some(format!("system:serviceaccount:{namespace}:{name}").into())
}

/// Stores the record and the creator of an object that is stamped.
pub(super) fn write(context: &Context, record: Record, edits: &mut Edits) {
    let object = context.new.object;
    if !fits_labels(context, &record) {
        edits.label(object, names::LIMIT, None);
        edits.annotate(object, names::CREATOR, context.creator().filter(|creator| !creator.is_empty()));
        return annotate(context, Some(record), edits);
    }
    let has_field = context.policy.history_field(context.request.kind).is_some();
    let limit = match record.limit {
        Some(limit) => limit.to_string(),
        None if record.chosen => CHOSEN.into(),
        None => MANIFESTS.into(),
    };
    edits.label(object, names::LIMIT, has_field.then_some(&limit));
    if !context.has_anothers_record {
        edits.annotate(object, names::CREATOR, None);
    }
    annotate(context, None, edits);
}

/// Writes the record's annotation. Without a record of its own, an object keeps the one that it inherited:
/// its operator would put that back, and it shows where the declarations came from.
pub(super) fn annotate(context: &Context, record: Option<Record>, edits: &mut Edits) {
    let Some(mut record) = record else {
        if !context.has_anothers_record {
            edits.annotate(context.new.object, names::STAMPED, None);
        }
        return;
    };
    record.inherited = context.new.is_inherited;
    // A record from before records named their kind stays as it is until it changes anyway.
    if record.is_in_labels || context.stored.as_ref() != Some(&record) {
        record.set_kind(context.request.kind);
    }
    edits.annotate(context.new.object, names::STAMPED, Some(&record.to_text()));
}

fn fits_labels(context: &Context, record: &Record) -> bool {
    if record.basis.is_some() || record.ttl.is_some() || !record.labels.is_empty() {
        return false;
    }
    if context.has_anothers_record && context.new.is_inherited {
        return true;
    }
    // The annotations show a replace that drops a keep marker, and name a creator that no client can choose.
    let is_needed_by_a_rule =
        context.rules(&context.new).any(|rule| rule.bears_on_ties() || !rule.matcher.creators.is_empty());
    let is_spelt = |user: &str| {
        service_account(user).is_some_and(|(namespace, name)| {
            labels::created_by(user).as_str() == format!("{namespace}.{name}")
        })
    };
    context.policy.always_covers(context.request.kind)
        && context.stored_annotation().is_none()
        && !is_needed_by_a_rule
        && declarations::keys(context.new.object).next().is_none()
        && (context.has_anothers_record || context.creator().is_none_or(is_spelt))
}
