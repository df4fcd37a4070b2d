//! Telling an object's own declarations from those that an operator copied from its custom resource.
//!
//! Whoever annotated that resource did not mean the objects that are made from it, which may hold others'
//! data or have existed before. So in doubt a declaration is inherited, and gives no owner.

use super::{Note, Reason, Record, Request, context::Context, declarations, request::service_account};
use crate::{
    kinds::Kind,
    names,
    object::{Object, Place},
    values::quoted,
};

/// External Secrets puts this on every Secret that it writes.
const EXTERNAL_SECRETS: &str = "reconcile.external-secrets.io/data-hash";

/// Whether a stored object's declarations came from an object of another kind.
pub(super) fn is_inherited(object: &Object, kind: &Kind) -> bool {
    // Release 0.1.0 took any record for a copy's. `rollout undo` sends a Deployment its own.
    let was_taken_for_a_copy = || {
        names_no_kind(object)
            && object.has_a_writer(Place::Annotation, names::STAMPED)
            && object.annotation(names::CREATOR).is_none_or(|user| service_account(user).is_some())
            && !kind.is("apps", "Deployment")
            && !object.is_echoed_by_terraform()
    };
    declarations::bear_on_its_owner(object) && (evidence(object, kind).is_some() || was_taken_for_a_copy())
}

/// The same for the object that a request sends. A person can make a declaration the object's own by taking
/// the record off, but an operator cannot.
pub(super) fn is_sent_inherited(request: &Request, was_inherited: bool) -> bool {
    let (object, kind) = (request.object, request.kind);
    let brings_a_record = request.changes_annotation(names::STAMPED);
    let is_in_doubt = || {
        let may_be_undone = request.old().is_some_and(|old| Record::of_its_own(old, kind).is_some())
            && kind.is("apps", "Deployment");
        was_inherited || (brings_a_record && names_no_kind(object) && !may_be_undone)
    };
    declarations::bear_on_its_owner(object)
        && (evidence(object, kind).is_some()
            || (was_inherited && !brings_a_record)
            || (service_account(request.user.name).is_some() && is_in_doubt()))
}

/// Whether only a record of its own could show later that the declarations are inherited.
pub(super) fn needs_a_record(context: &Context) -> bool {
    let object = context.new.object;
    let had_one = || context.request.old().into_iter().chain([object]).any(|it| Record::of(it).is_some());
    context.new.is_inherited && !context.has_anothers_record && had_one()
}

/// Why the object gets no owner. Only the write that brings the declaration is warned.
pub(super) fn note(request: &Request) -> Note {
    let (key, source) = evidence(request.object, request.kind).unwrap_or((names::STAMPED, None));
    let source = source.map_or("may have come from another object".into(), |kind| {
        format!("came from an object of kind {}", quoted(&kind))
    });
    let message = format!(
        "no owner: its annotations {source}; if {} is its own, a user who is not a ServiceAccount can remove the annotation {key}",
        request.object.trigger().unwrap_or(names::DELETE_WITH)
    );
    if request.changes_a_trigger() {
        Reason::Inherited.warn(message)
    } else {
        Reason::Inherited.skip(message)
    }
}

/// The annotation that shows it, and the kind that it names.
fn evidence(object: &Object, kind: &Kind) -> Option<(&'static str, Option<String>)> {
    match Record::of(object) {
        Some(record) if record.is_of_another(kind) => Some((names::STAMPED, record.kind)),
        Some(record) if record.inherited => Some((names::STAMPED, None)),
        // Under the policies that leave this Secret without a controller, it is meant to outlive its source.
        _ if object.annotation(EXTERNAL_SECRETS).is_some() => {
            Some((EXTERNAL_SECRETS, Some("ExternalSecret".into())))
        }
        // The operator's resource has no record if it is older than ownerstamp.
        _ => {
            let applied = object.last_applied_kind().filter(|applied| *applied != kind.kind)?;
            Some((names::LAST_APPLIED, Some(applied)))
        }
    }
}

fn names_no_kind(object: &Object) -> bool {
    Record::of(object).is_some_and(|record| record.kind.is_none())
}
