//! Newly written keys under our prefix that mean nothing: typing mistakes, and other tools' words.

use super::{Note, Reason, Request};
use crate::{names, values::quoted};

/// So many are named in one answer; the API server cuts warnings off at 4 KiB.
const MOST: usize = 5;

/// A word that people try in a key, and what to write instead. The first that the key holds counts.
const OTHER_WORDS: [(&[&str], &str); 5] = [
    (&["keep", "protect", "retain"], "ownerstamp.io/delete-with: none"),
    (&["ttl", "after", "lifetime", "max-age", "maxage", "timeout"], names::DELETE_AFTER),
    (
        &["expire", "expiry", "expiration"],
        "ownerstamp.io/delete-after for a duration, or ownerstamp.io/delete-at for a time",
    ),
    (&["unused"], "ownerstamp.io/delete-when: unused"),
    (&["until", "deadline"], names::DELETE_AT),
];

pub(super) fn check(request: &Request) -> Vec<Note> {
    let (meta, old) = (&request.object.meta, request.old());
    let annotations = (meta.annotations.keys_under(names::PREFIX))
        .filter(|key| !names::DECLARATIONS.contains(key) && !names::STAMPS.contains(key))
        .filter(|key| old.is_none_or(|old| old.annotation(key).is_none()))
        .map(|key| ("annotation", key));
    let labels = (meta.labels.keys_under(names::PREFIX))
        .filter(|key| !names::LABELS.contains(key) && old.is_none_or(|old| old.label(key).is_none()))
        .map(|key| ("label", key));
    let warn = |(place, key): (&str, &str)| {
        Reason::UnknownKey.warn(format!(
            "unknown {place} {}; did you mean the {}?",
            quoted(key),
            meant_by(key)
        ))
    };
    let is_odd = |value: &&str| !["true", "false"].iter().any(|known| value.eq_ignore_ascii_case(known));
    let odd_opt_out = request.object.label(names::MANAGED).filter(is_odd).map(|value| {
        Reason::IgnoredDeclaration.warn(format!(
            "{}: {} does not opt out; write \"false\"",
            names::MANAGED,
            quoted(value)
        ))
    });
    annotations.chain(labels).take(MOST).map(warn).chain(odd_opt_out).collect()
}

/// The nearest of the keys that users write.
fn meant_by(key: &str) -> String {
    let typed: String = key.chars().take(100).flat_map(char::to_lowercase).collect();
    let known =
        names::DECLARATIONS.map(|key| ("annotation", key)).into_iter().chain([("label", names::MANAGED)]);
    let nearest = known
        .map(|(place, key)| (strsim::damerau_levenshtein(&typed, key), place, key))
        .min_by_key(|it| it.0);
    let by_a_word = OTHER_WORDS.iter().find(|(words, _)| words.iter().any(|word| typed.contains(word)));
    match (nearest, by_a_word) {
        (Some((distance, place, key)), _) if distance <= 2 || by_a_word.is_none() => format!("{place} {key}"),
        (_, by_a_word) => format!("annotation {}", by_a_word.map_or(names::DELETE_WITH, |(_, meant)| meant)),
    }
}
