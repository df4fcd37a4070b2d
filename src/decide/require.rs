//! The rules' `require`.

use super::{
    Note, Reason,
    context::{Context, Stance, verdict},
    labels, wish,
};
use crate::{names, object::Object, policy::Mode, values::quoted};

/// A new object has to comply. An old one that never did may go on being updated.
pub(super) fn check(context: &Context) -> Vec<Note> {
    let (new, old) = (context.new.object, context.request.old());
    let mut notes = Vec::new();
    let requiring = context.new.matching.iter().filter_map(|rule| Some((rule, rule.require.as_ref()?)));
    let is_covered = context.is_covered() || context.stored.is_some();
    for (rule, require) in
        requiring.filter(|(rule, _)| is_covered || rule.matcher.names(context.request.kind))
    {
        let mode = if rule.mode == Mode::Audit { Mode::Audit } else { context.policy.mode };
        // In audit mode the object lacks stamps that it would have had.
        let rehearsal = (mode == Mode::Audit && old.is_none() && !context.is_opted_out())
            .then(|| context.with(Stance::Rehearse));
        let would_add =
            rehearsal.as_ref().map(|context| labels::admins(context, &context.new)).unwrap_or_default();
        let mut report = |reason, message| {
            notes.extend(
                verdict(require.action, mode, context.is_opted_out(), reason, message)
                    .map(|note| note.by(Some(rule))),
            )
        };

        for (key, pattern) in &require.labels {
            let value = new.label(key.as_str()).or(would_add.get(key.as_str()).copied());
            if !pattern.accepts(value) && old.is_none_or(|old| pattern.accepts(old.label(key.as_str()))) {
                let found = value.map_or("it has none".into(), |value| format!("it has {}", quoted(value)));
                let message = format!(
                    "rule {} requires the label {key} with a value that matches {}; {found}",
                    rule.name(),
                    quoted(&pattern.text)
                );
                report(Reason::RequiredLabel, message);
            }
        }
        let would_be_owned =
            || rehearsal.as_ref().is_some_and(|context| wish::wish(context, &context.new).is_ok());
        if require.delete_with
            && !is_owned_or_kept(new)
            && old.is_none_or(is_owned_or_kept)
            && !would_be_owned()
        {
            let message = format!(
                "rule {} requires an owner or a keep marker; annotate {}: KIND/NAME, or helm.sh/resource-policy: keep",
                rule.name(),
                names::DELETE_WITH
            );
            report(Reason::RequiredOwner, message);
        }
    }
    notes
}

fn is_owned_or_kept(object: &Object) -> bool {
    !object.references().is_empty() || object.keep_marker().is_some()
}
