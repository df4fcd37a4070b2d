//! Telling an update that brings earlier annotations back, as `kubectl rollout undo` does, from a new wish.

use super::{Record, context::Context};
use crate::{names, object::Object, values::digest};

const TEMPLATE: [&str; 2] = ["spec", "template"];

/// Whether the update's annotations are those of an earlier revision or an export.
pub(super) fn is_outdated(context: &Context) -> bool {
    let (new, Some(old)) = (context.new.object, context.request.old()) else { return false };
    let is_rollout = || context.request.kind.is("apps", "Deployment") && new.differs_at(old, &TEMPLATE);
    match (
        new.annotation(names::STAMPED).filter(|_| !context.has_anothers_record),
        context.stored_annotation(),
    ) {
        (Some(_), _) if context.request.changes_annotation(names::STAMPED) => true,
        (Some(_), Some(stored)) => missed_a_rollout(stored, old) && is_rollout(),
        // A revision from before the first stamp has no record. A replace would drop our labels too.
        (None, Some(_)) => new.label(names::MANAGED) == Some("true") && is_rollout(),
        (_, None) => false,
    }
}

/// A ReplicaSet takes on its Deployment's latest record but keeps annotations that were withdrawn, and
/// `rollout undo` brings both back. So the first rollout after a withdrawal outdates that record.
pub(super) fn note_withdrawal(context: &Context, record: &mut Record) {
    let new = context.new.object;
    let Some(old) = context.request.old().filter(|_| context.request.kind.is("apps", "Deployment")) else {
        return;
    };
    let is_withdrawn = names::TIE_DECLARATIONS
        .into_iter()
        .any(|key| old.annotation(key).is_some() && new.annotation(key).is_none());
    if !record.withdrawn && !is_withdrawn {
        return;
    }
    let is_rolled_out = new.differs_at(old, &TEMPLATE) || (!is_withdrawn && missed_a_rollout(record, old));
    if is_rolled_out {
        (record.withdrawn, record.template) = (false, None);
        record.serial =
            context.stored.as_ref().map_or(record.serial, |stored| stored.serial.saturating_add(1));
    } else if is_withdrawn {
        (record.withdrawn, record.template) = (true, template_digest(new));
    }
}

fn missed_a_rollout(record: &Record, stored: &Object) -> bool {
    record.template.is_some() && record.template != template_digest(stored)
}

fn template_digest(object: &Object) -> Option<String> {
    object.at(&TEMPLATE).map(|json| digest(json.get(), 8))
}
