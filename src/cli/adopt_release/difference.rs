//! What a write changed, from the object before and after it.

use crate::{
    anchor,
    cli::{deadline, terminal::counted},
    decide::{JOB_TTL, Record},
    names,
    object::{Object, OwnerReference},
    policy::HistoryField,
    values::Delay,
};

#[derive(Default)]
pub(super) struct Difference {
    /// The history limit, where it changes.
    pub limit: Option<i64>,
    /// Each change in words.
    pub words: Vec<String>,
    /// Where those about labels and annotations start.
    first_of_keys: usize,
}

impl Difference {
    /// `unused_delay` is that of the trigger that the write brings, where it is known.
    pub fn between(
        before: &Object,
        after: &Object,
        field: Option<&HistoryField>,
        unused_delay: Option<u32>,
    ) -> Self {
        let read = |object: &Object| object.get::<i64, _>(field?.path());
        let limit = read(after).filter(|limit| read(before) != Some(*limit));
        let from = read(before).map_or("none".into(), |limit| limit.to_string());
        let mut words = Vec::from_iter(limit.map(|limit| format!("history limit {from} -> {limit}")));

        words.extend(only_on(after, before, unused_delay));
        words.extend(only_on(before, after, None).map(|terms| format!("no longer {terms}")));
        let ttls =
            [before, after].map(|it| it.get(&JOB_TTL).map_or("none".into(), |ttl| Delay(ttl).to_string()));
        words.extend((ttls[0] != ttls[1]).then(|| format!("TTL {}", ttls.join(" -> "))));
        // Whoever may not read the policy does not know a custom resource's history field.
        let is_unexplained = field.is_none() && ttls[0] == ttls[1] && before.differs_at(after, &["spec"]);
        let is_ours = || Record::of(after).and_then(|record| record.limit).filter(|_| is_unexplained);
        words.extend(is_ours().map(|limit| format!("history limit {limit}")));
        let first_of_keys = words.len();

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
        Self { limit, words, first_of_keys }
    }

    /// A purge takes off too many to name.
    pub fn count_keys_off(&mut self, count: usize) {
        self.words.truncate(self.first_of_keys);
        self.words.extend((count > 0).then(|| format!("{} of ours off", counted(count, "key"))));
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }
}

/// The owners and the deadline that one object has and the other lacks.
fn only_on<'a>(
    object: &'a Object,
    other: &'a Object,
    unused_delay: Option<u32>,
) -> impl Iterator<Item = String> {
    let is_new = |reference: &&OwnerReference| other.references().iter().all(|it| it.uid != reference.uid);
    object
        .references()
        .iter()
        .filter(is_new)
        .flat_map(move |reference| {
            match Record::of(object)
                .and_then(|record| record.basis)
                .filter(|_| anchor::is_reference(reference))
            {
                Some(basis) => {
                    let owners = (!basis.with.is_empty())
                        .then(|| format!("goes with {} (Anchor {})", basis.with, reference.name));
                    let expiry = basis.expiry.map(|it| {
                        let unused = it.unused.map(|unused| unused.delay.or(unused_delay));
                        format!("expires {}", deadline::in_words(it.after, it.at, unused))
                    });
                    [owners, expiry]
                }
                None => [Some(format!("goes with {} {}", reference.kind, reference.name)), None],
            }
        })
        .flatten()
}
