//! The rules' `require`.

use super::{
    Edits, Note, Reason,
    context::{Context, Side, verdict},
    declarations,
};
use crate::{
    names,
    object::OwnerReference,
    policy::{Action, Mode},
    values::quoted,
};

/// A new object has to comply. An old one that never did may go on being updated.
pub(super) fn check(context: &Context, effect: Action, edits: &Edits, rehearsed: &Edits) -> Vec<Note> {
    let (new, old) = (context.new.object, context.request.old());
    let mut notes = Vec::new();
    let requiring = context
        .new
        .matching
        .iter()
        .filter(|rule| rule.matcher.controlled == new.is_controlled())
        .filter_map(|rule| Some((rule, rule.require.as_ref()?)));
    let is_covered = context.is_covered() || context.stored.is_some();
    for (rule, require) in
        requiring.filter(|(rule, _)| is_covered || rule.matcher.names(context.request.kind))
    {
        let mode = if rule.mode == Mode::Audit { Mode::Audit } else { context.policy.mode };
        if context.policy.effective(require.action, mode) != effect {
            continue;
        }
        let edits = if mode == Mode::Audit { rehearsed } else { edits };
        let mut report = |reason, message| {
            notes.extend(
                verdict(require.action, mode, context.is_opted_out(), reason, message)
                    .map(|note| note.by(Some(rule))),
            )
        };

        for (key, pattern) in &require.labels {
            let value = edits.label_of(new, key.as_str());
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
        if require.delete_with
            && !is_owned_or_kept(&context.new, edits.references_of(new))
            && context.old.as_ref().is_none_or(|old| is_owned_or_kept(old, old.object.references()))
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

/// An object that Argo CD or an operator looks after has done what it can by declaring an owner.
fn is_owned_or_kept(Side { object, is_inherited, .. }: &Side, references: &[OwnerReference]) -> bool {
    let is_declared = || declarations::asks_to_go(object);
    !references.is_empty()
        || object.keep_marker().is_some()
        || ((*is_inherited || object.is_tracked_by_argo_cd()) && is_declared())
}
