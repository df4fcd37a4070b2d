//! What a write changed, from the object before and after it.

use crate::{
    anchor,
    decide::Record,
    names,
    object::{Object, OwnerReference},
    policy::HistoryField,
};

#[derive(Default)]
pub(super) struct Difference {
    /// The history limit, where it changes.
    pub limit: Option<i64>,
    /// Each change in words.
    pub words: Vec<String>,
}

impl Difference {
    pub fn between(before: &Object, after: &Object, field: Option<&HistoryField>) -> Self {
        let read = |object: &Object| object.get::<i64, _>(field?.path());
        let limit = read(after).filter(|limit| read(before) != Some(*limit));
        let from = read(before).map_or("none".into(), |limit| limit.to_string());
        let mut words = Vec::from_iter(limit.map(|limit| format!("history limit {from} -> {limit}")));

        words.extend(only_on(after, before).map(|owner| format!("goes with {owner}")));
        words.extend(only_on(before, after).map(|owner| format!("no longer goes with {owner}")));

        let set = after.meta.labels.iter().filter(|(key, value)| before.label(key) != Some(value));
        let removed = before.meta.labels.iter().filter(|(key, _)| after.label(key).is_none());
        let labels: Vec<_> = set
            .map(|(key, value)| format!("{key}={value}"))
            .chain(removed.map(|(key, _)| format!("{key}-")))
            .collect();
        words.extend((!labels.is_empty()).then(|| format!("labels {}", labels.join(" "))));

        if words.is_empty() {
            let keys = [names::STAMPED, names::CREATOR, names::ADOPT].into_iter();
            words.extend(
                keys.filter(|key| before.annotation(key) != after.annotation(key))
                    .map(|key| format!("annotation {key}")),
            );
        }
        Self { limit, words }
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }
}

/// The owners that one object has and the other lacks.
fn only_on<'a>(object: &'a Object, other: &'a Object) -> impl Iterator<Item = String> {
    let is_new = |reference: &&OwnerReference| other.references().iter().all(|it| it.uid != reference.uid);
    object.references().iter().filter(is_new).map(|reference| {
        match Record::of(object).and_then(|record| record.basis).filter(|_| anchor::is_reference(reference)) {
            Some(basis) => format!("{} (Anchor {})", basis.with, reference.name),
            None => format!("{} {}", reference.kind, reference.name),
        }
    })
}
