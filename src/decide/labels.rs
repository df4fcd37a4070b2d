//! The ownership labels, and the admin's own.

use std::collections::BTreeMap;

use super::{
    Edits, Tie,
    context::{Context, Side},
    owners::StampMode,
    request::service_account,
};
use crate::{
    names,
    object::{Object, Place},
    values::{LabelKey, LabelValue},
};

const TIE_LABELS: [&str; 3] = [names::OWNER_KIND, names::OWNER_NAME, names::CAN_EXPIRE];

/// Sets `managed`, `app` and `created-by`.
pub(super) fn stamp(context: &Context, fresh: bool, edits: &mut Edits) {
    let (request, object) = (context.request, context.new.object);
    edits.label(object, names::MANAGED, Some("true"));

    // Operators copy their resource's labels into pod templates and selectors. So a custom resource keeps
    // those that it has, also when a backup tool or another operator creates it with them.
    let settled = match request.old() {
        _ if !request.kind.custom => None,
        Some(old) => Some(old).filter(|_| context.stored.is_some()),
        None => Some(object).filter(|_| service_account(request.user.name).is_some()),
    };
    if let Some(settled) = settled.filter(|it| it.label(names::MANAGED) == Some("true")) {
        return [names::APP, names::CREATED_BY]
            .into_iter()
            .for_each(|key| edits.label(object, key, settled.label(key)));
    }

    match request.old() {
        Some(old) if !fresh && labelled_app(old) == labelled_app(object) => {
            edits.label(object, names::APP, old.label(names::APP))
        }
        _ => {
            let app =
                labelled_app(object).or_else(|| own_name(object).filter(|_| request.kind.is_workload()));
            edits.label(object, names::APP, app.map(LabelValue::from_any).as_ref().map(LabelValue::as_str));
        }
    }

    let label = context.creator().filter(|user| !user.is_empty()).map(created_by);
    // Where there is no annotation, the label may be all that is known of the creator.
    let stored = || context.stored.as_ref().and(request.old())?.label(names::CREATED_BY);
    edits.label(object, names::CREATED_BY, label.as_ref().map(LabelValue::as_str).or_else(stored));
}

pub(super) fn created_by(user: &str) -> LabelValue {
    match service_account(user) {
        Some((namespace, name)) => LabelValue::from_any(&format!("{namespace}.{name}")),
        None => LabelValue::from_any(user),
    }
}

fn labelled_app<'a>(object: &'a Object) -> Option<&'a str> {
    names::APP_SOURCES.iter().find_map(|key| object.label(key).filter(|value| !value.is_empty()))
}

/// A generated name's prefix goes first: it is all that a create shows.
fn own_name<'a>(object: &'a Object) -> Option<&'a str> {
    let prefix = object.meta.generate_name.as_deref().map(|prefix| prefix.trim_end_matches(['-', '.']));
    prefix.into_iter().chain([object.name()]).find(|name| !name.is_empty())
}

/// Webhook entries and the admission policy select tied objects by these labels.
pub(super) fn name_tie(object: &Object, tie: Option<&Tie>, edits: &mut Edits) {
    let owner = tie.and_then(|tie| tie.owners().first());
    let values = [
        tie.map(|_| owner.map_or("Anchor", |owner| &owner.kind)),
        owner.map(|owner| &*owner.name),
        tie.filter(|tie| tie.can_expire()).map(|_| "true"),
    ];
    for (key, value) in TIE_LABELS.into_iter().zip(values) {
        edits.label(object, key, value.map(LabelValue::from_any).as_ref().map(LabelValue::as_str));
    }
}

pub(super) fn keep_owner(context: &Context, mode: StampMode, edits: &mut Edits) {
    if let Some(old) = context.request.old().filter(|_| mode != StampMode::Remove) {
        for key in TIE_LABELS {
            edits.label(context.new.object, key, old.label(key));
        }
    }
}

/// Adds the admin's labels where the object has none, and returns the keys of those that are ours.
pub(super) fn stamp_admins(context: &Context, fresh: bool, edits: &mut Edits) -> Vec<String> {
    let object = context.new.object;
    let mut wanted = admins(context, &context.new);
    // Terraform would plan to remove them, and a setting that ignores our own keys does not cover these.
    if object.is_written_by_terraform() {
        wanted.clear();
    }
    // The labels that we added before, as the old object or the copy has them.
    let (record, source) = match context.request.old() {
        Some(old) => (&context.stored, old),
        None => (&context.sent, object),
    };
    let added = record.iter().flat_map(|record| &record.labels);
    let mut ours: BTreeMap<_, _> = added.filter_map(|key| Some((key.as_str(), source.label(key)?))).collect();

    if let Some(old) = context.old.as_ref().filter(|_| !fresh) {
        let before = admins(context, old);
        let drops_its_own = |key: &str| old.object.label(key).is_some() && !ours.contains_key(key);
        wanted.retain(|key, value| before.get(key) != Some(value) || drops_its_own(key));
    }
    for key in withdrawn_from_the_namespace(context) {
        if ours.remove(key).is_some_and(|value| object.label(key) == Some(value)) {
            edits.label(object, key.to_owned(), None);
        }
    }
    let mut keys = Vec::new();
    for (key, value) in ours.iter().filter(|(key, _)| !wanted.contains_key(*key)).chain(&wanted) {
        if object.label(key).is_none_or(|sent| ours.get(key) == Some(&sent)) {
            edits.label(object, (*key).to_owned(), Some(value));
            keys.push((*key).to_owned());
        }
    }
    keys.sort();
    keys
}

/// Gives a controller's Pod or claim the admin's labels, and nothing to say so. One that no client wrote is ours.
pub(super) fn stamp_for_costs(context: &Context, edits: &mut Edits) {
    let object = context.new.object;
    let is_ours =
        |key| context.old.is_some() && object.tracks_its_writers() && !object.has_a_writer(Place::Label, key);
    let wanted = admins(context, &context.new).into_iter().map(|(key, value)| (key, Some(value)));
    for (key, value) in wanted.chain(withdrawn_from_the_namespace(context).map(|key| (key, None))) {
        if object.label(key).is_none() || is_ours(key) {
            edits.label(object, key.to_owned(), value);
        }
    }
}

/// At an adoption, the keys that a rule copies from the namespace and that have no value any more.
fn withdrawn_from_the_namespace<'a>(context: &Context<'a>) -> impl Iterator<Item = &'a str> {
    let rules = context.rules(&context.new).filter(|_| context.old.is_some() && context.is_new_or_adopted());
    let keys = rules.flat_map(|rule| &rule.labels_from_namespace).map(LabelKey::as_str);
    keys.filter(|key| !admins(context, &context.new).contains_key(key))
}

/// For each key, the first matching rule that has a value: the namespace's, else its own.
fn admins<'a>(context: &Context<'a>, side: &Side<'a>) -> BTreeMap<&'a str, &'a str> {
    let mut labels = BTreeMap::new();
    for rule in context.rules(side) {
        for (key, value) in rule.labels_in(context.namespace_labels) {
            labels.entry(key).or_insert(value);
        }
    }
    labels
}
