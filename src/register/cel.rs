//! Pieces of the CEL in the webhooks' match conditions. `side` is `object` or `oldObject`.

use crate::{
    kinds::Kind,
    names,
    object::{KEEP_MARKERS, Place},
};

pub(super) const NEW: &str = "object";
pub(super) const OLD: &str = "oldObject";
pub(super) const IS_CREATE: &str = "oldObject == null";
pub(super) const TRUE: &str = "true";
pub(super) const FALSE: &str = "false";

/// A string or a list of strings. JSON's escapes are CEL's too, so the admin's text stays text.
pub(super) fn literal(value: &(impl serde::Serialize + ?Sized)) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

pub(super) fn any(terms: impl IntoIterator<Item = String>) -> String {
    join(terms, " || ", FALSE, TRUE)
}

pub(super) fn all(terms: impl IntoIterator<Item = String>) -> String {
    join(terms, " && ", TRUE, FALSE)
}

fn join(terms: impl IntoIterator<Item = String>, operator: &str, neutral: &str, deciding: &str) -> String {
    let mut seen = std::collections::HashSet::new();
    let terms: Vec<_> =
        terms.into_iter().filter(|term| term != neutral && seen.insert(term.clone())).collect();
    match &terms[..] {
        [] => neutral.into(),
        _ if seen.contains(deciding) => deciding.into(),
        [term] => term.clone(),
        _ => format!("({})", terms.join(operator)),
    }
}

pub(super) fn not(term: &str) -> String {
    match term {
        TRUE => FALSE.into(),
        FALSE => TRUE.into(),
        _ => format!("!({term})"),
    }
}

pub(super) fn by_operation(create: &str, update: &str) -> String {
    if create == update { create.into() } else { format!("({IS_CREATE} ? {create} : {update})") }
}

/// Whether something differs between the old object and the new.
pub(super) fn differs(read: impl Fn(&str) -> String) -> String {
    format!("({}) != ({})", read(NEW), read(OLD))
}

pub(super) fn metadata_differs(field: &str) -> String {
    differs(|side| format!("{side}.metadata.?{field}"))
}

fn map(place: Place) -> &'static str {
    match place {
        Place::Label => "labels",
        Place::Annotation => "annotations",
    }
}

/// An optional.
pub(super) fn entry(side: &str, place: Place, key: &str) -> String {
    format!("{side}.metadata.?{}[?{}]", map(place), literal(key))
}

pub(super) fn has(side: &str, place: Place, key: &str) -> String {
    format!("{}.hasValue()", entry(side, place, key))
}

pub(super) fn has_key_of_ours(side: &str, place: Place) -> String {
    format!(
        "{side}.metadata.?{}.orValue({{}}).exists(k, k.startsWith({}))",
        map(place),
        literal(names::PREFIX)
    )
}

pub(super) fn record_holds(side: &str, text: &str) -> String {
    format!("{}.orValue('').contains({text})", entry(side, Place::Annotation, names::STAMPED))
}

/// An optional.
pub(super) fn field(side: &str, path: &[String]) -> String {
    path.iter().fold(side.into(), |parent, key| format!("{parent}[?{}]", literal(key)))
}

/// Whether any reference, called `name` in `test`, passes it.
pub(super) fn any_reference(side: &str, name: &str, test: &str) -> String {
    format!("{side}.metadata.?ownerReferences.orValue([]).exists({name}, {test})")
}

pub(super) fn is_controlled() -> String {
    any_reference(NEW, "r", "r.?controller.orValue(false)")
}

/// About the reference `r`.
pub(super) fn is_our_reference(side: &str) -> String {
    any([format!("r.apiVersion.startsWith({})", literal(names::PREFIX)), record_holds(side, "r.uid")])
}

pub(super) fn is_tied(side: &str) -> String {
    any_reference(side, "r", &is_our_reference(side))
}

fn value_matches(side: &str, place: Place, key: &str, pattern: &str) -> String {
    format!("{}.orValue('').matches({})", entry(side, place, key), literal(&format!("(?i){pattern}")))
}

pub(super) fn is_kept_by_marker(side: &str) -> String {
    any(KEEP_MARKERS.iter().map(|marker| value_matches(side, marker.place, marker.key, marker.pattern)))
}

/// Whether the object has a keep marker or opts out.
pub(super) fn is_kept(side: &str) -> String {
    any([is_kept_by_marker(side), value_matches(side, Place::Label, names::MANAGED, "^false$")])
}

pub(super) fn is_kind<'a>(kinds: impl IntoIterator<Item = &'a Kind>) -> String {
    let kinds: Vec<_> = kinds.into_iter().map(|kind| format!("{}/{}", kind.group, kind.plural)).collect();
    if kinds.is_empty() {
        return FALSE.into();
    }
    format!("(request.resource.group + '/' + request.resource.resource) in {}", literal(&kinds))
}
