//! Kinds in a rule's `match` that are probably misspelt. Such a rule would silently match nothing.

use crate::{
    kinds::{Catalog, Kind, KindName},
    policy::Rule,
};

/// The rule's kinds that the catalog lacks. A preset names kinds that few clusters have all of.
pub fn unknown_kinds<'a>(rule: &'a Rule, catalog: &'a Catalog) -> impl Iterator<Item = &'a KindName> {
    let is_unknown = |name: &&KindName| !catalog.kinds().any(|kind| name.matches(kind));
    rule.matcher.kinds.iter().filter(|_| !rule.name().starts_with("preset:")).filter(is_unknown)
}

/// The kind that the fewest keystrokes make of this name, and how many.
pub fn nearest<'a>(name: &KindName, catalog: &'a Catalog) -> Option<(&'a Kind, usize)> {
    let distance = |known: &str| strsim::damerau_levenshtein(name.name(), &known.to_ascii_lowercase());
    let distances = catalog.kinds().map(|kind| (&**kind, distance(&kind.kind).min(distance(&kind.plural))));
    distances.min_by_key(|(_, distance)| *distance)
}
