//! The annotations that users write: their values, and what is wrong with them.

use super::{Note, Reason, Request, context::Context};
use crate::{
    kinds::Kind,
    names,
    object::Object,
    policy::{Action, DeleteWhen},
    usage::UsedKind,
    values::{self, Deadline, Delay, DeleteWith, Invalid, Lifetime, quoted},
};

type Declared<T> = Option<Result<T, Invalid>>;

pub(super) fn delete_with(object: &Object) -> Declared<DeleteWith> {
    object.annotation(names::DELETE_WITH).map(str::parse)
}

pub(super) fn delete_after(object: &Object) -> Declared<Lifetime> {
    object.annotation(names::DELETE_AFTER).map(str::parse)
}

pub(super) fn delete_at(object: &Object) -> Declared<Deadline> {
    object.annotation(names::DELETE_AT).map(str::parse)
}

pub(super) fn delete_when(kind: &Kind, object: &Object) -> Declared<DeleteWhen> {
    let parse = |text: &str| match UsedKind::of(kind) {
        None => Err(Invalid(format!("only {} can be unused", UsedKind::ALL_IN_WORDS))),
        Some(_) => text.parse().map_err(|_| {
            Invalid::new("its only value is unused; to keep the object, label it ownerstamp.io/managed=false")
        }),
    };
    object.annotation(names::DELETE_WHEN).map(parse)
}

/// Whether it declares an owner or a deadline, and not just `none` or `never`.
pub(super) fn asks_to_go(object: &Object) -> bool {
    delete_with(object).is_some_and(|with| with != Ok(DeleteWith::Nothing))
        || delete_after(object).is_some_and(|after| after != Ok(Lifetime(None)))
        || delete_at(object).is_some_and(|at| at != Ok(Deadline(None)))
        || object.annotation(names::DELETE_WHEN).is_some()
}

pub(super) fn delete_delay(object: &Object) -> Declared<Delay> {
    object.annotation(names::DELETE_DELAY).map(str::parse)
}

pub(super) fn history_limit(object: &Object) -> Declared<i64> {
    object.annotation(names::HISTORY_LIMIT).map(|text| values::count(text, values::MAX_LIMIT))
}

pub(super) fn apply_number(object: &Object) -> Declared<i64> {
    object.annotation(names::APPLY_NUMBER).map(number)
}

pub(super) fn adopt(object: &Object) -> Declared<bool> {
    let parse = |text: &str| {
        text.trim().to_ascii_lowercase().parse().map_err(|_| Invalid::new("it is not true or false"))
    };
    object.annotation(names::ADOPT).map(parse)
}

/// The keys by which the object asks to be stamped.
pub(super) fn keys(object: &Object) -> impl Iterator<Item = &'static str> {
    let keys = names::TIE_DECLARATIONS.into_iter().chain([names::HISTORY_LIMIT]);
    keys.filter(|key| object.annotation(key).is_some())
}

pub(super) fn bear_on_its_owner(object: &Object) -> bool {
    names::TIE_DECLARATIONS.iter().any(|key| object.annotation(key).is_some())
}

fn number(text: &str) -> Result<i64, Invalid> {
    values::count(text, i64::MAX)
}

/// Denies a malformed value that this request writes. One that was there before must not block other updates.
pub(super) fn check(context: &Context) -> Vec<Note> {
    fn fault<T>(declared: Declared<T>) -> Option<Invalid> {
        declared?.err()
    }
    let object = context.new.object;
    if object.is_controlled() {
        return Vec::from_iter(on_controlled(context));
    }
    let faults = [
        (names::DELETE_WITH, fault(delete_with(object)), "deployment/argo-ui"),
        (names::DELETE_AFTER, fault(delete_after(object)), "72h"),
        (names::DELETE_AT, fault(delete_at(object)), "2030-02-01T18:00:00Z"),
        (names::DELETE_WHEN, fault(delete_when(context.request.kind, object)), "unused"),
        (names::DELETE_DELAY, fault(delete_delay(object)), "10m"),
        (names::HISTORY_LIMIT, fault(history_limit(object)), "5"),
        (names::APPLY_NUMBER, fault(apply_number(object)), "7"),
        (names::PRUNE_BELOW, fault(object.annotation(names::PRUNE_BELOW).map(number)), "8"),
        (names::ADOPT, fault(adopt(object)), "true"),
    ];
    let notes = faults.into_iter().filter_map(|(key, cause, example)| {
        let cause = cause?;
        let value = quoted(object.annotation(key)?);
        let action = if context.request.changes_annotation(key) { Action::Deny } else { Action::Warn };
        let message = match key == names::DELETE_WHEN && UsedKind::of(context.request.kind).is_none() {
            true => format!("{key} does not apply to a {}: {cause}", context.request.kind.kind),
            false => format!("{key}: {value} is malformed: {cause}. Example: {key}: \"{example}\""),
        };
        context.verdict(action, Reason::MalformedDeclaration, message)
    });
    notes.chain(ignored(context.request)).chain(keeps_in_vain(context.request)).collect()
}

/// A controller that copies its own object's annotations copies the record too, and has declared nothing.
fn on_controlled(context: &Context) -> Option<Note> {
    let object = context.new.object;
    let is_written = context.request.changes_a_trigger() || adopt(object) == Some(Ok(true));
    let is_inherited =
        context.new.is_inherited || context.sent.as_ref().is_some_and(|record| record.basis.is_some());
    let key = object.trigger()?;
    (asks_to_go(object) && is_written && !is_inherited).then(|| {
        Reason::IgnoredDeclaration.warn(format!(
            "{key} has no effect on an object that has a controller; put it on that controller"
        ))
    })
}

/// `none` and `never` each switch one trigger off. Warns if an update writes one and another still deletes.
fn keeps_in_vain(request: &Request) -> Option<Note> {
    let is_off = |key: &&str| {
        let value = request.object.annotation(key);
        value.is_some_and(|value| values::is_never(value) || value.parse() == Ok(DeleteWith::Nothing))
    };
    let mut written = names::TRIGGERS.into_iter().filter(|key| request.object.annotation(key).is_some());
    let off = written
        .clone()
        .find(|key| request.old().is_some() && is_off(key) && request.changes_annotation(key))?;
    let on = written.find(|key| !is_off(key))?;
    Some(Reason::IgnoredDeclaration.warn(format!("{off} does not keep it: it still goes by its {on}")))
}

/// Warns about a newly written delay, number or deadline that has no effect.
fn ignored(request: &Request) -> impl Iterator<Item = Note> {
    let causes = match delete_with(request.object) {
        Some(Ok(DeleteWith::CreatorPod)) => [Some("beside creator-pod"); 5],
        None => [None, Some("without ownerstamp.io/delete-with"), None, None, None],
        Some(_) => [None; 5],
    };
    [names::DELETE_DELAY, names::APPLY_NUMBER, names::DELETE_AFTER, names::DELETE_AT, names::DELETE_WHEN]
        .into_iter()
        .zip(causes)
        .filter_map(|(key, cause)| {
            let cause = cause
                .filter(|_| request.object.annotation(key).is_some() && request.changes_annotation(key))?;
            Some(Reason::IgnoredDeclaration.warn(format!("{key} has no effect {cause}")))
        })
}
