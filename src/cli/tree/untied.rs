//! Why an object has no reference of ours, where an annotation or a rule speaks of one.

use std::sync::Arc;

use crate::{
    decide::{Facts, Level, Note, Reason, User, our_references},
    inventory::{Installation, Survey},
    kinds::Kind,
    object::Object,
    rehearsal::Rehearsal,
};

const OBSTACLES: [Reason; 13] = [
    Reason::AlwaysInUse,
    Reason::NoOwner,
    Reason::KeepMarker,
    Reason::Inherited,
    Reason::TrackedByArgoCd,
    Reason::OtherOwner,
    Reason::OwnerUnresolved,
    Reason::DeadlinePassed,
    Reason::MalformedDeclaration,
    Reason::IgnoredDeclaration,
    Reason::OptedOut,
    Reason::NamespaceOptedOut,
    Reason::ExcludedNamespace,
];
const TIES: [Reason; 4] =
    [Reason::OwnerDeclared, Reason::OwnerFromRule, Reason::DeadlineDeclared, Reason::DeadlineFromRule];

/// What the webhook would say if the object were adopted now.
pub(super) fn reasons(
    survey: &Survey,
    installation: &Installation,
    kind: &Kind,
    json: &str,
) -> serde_json::Result<Vec<String>> {
    let object = Object::parse(json)?;
    if our_references(&object).next().is_some() || !installation.is_installed {
        return Ok(Vec::new());
    }
    let (policy, settings) = (&installation.policy, &installation.settings);
    let namespace = object.meta.namespace.as_deref();
    let mut facts = Facts::new(Arc::clone(&survey.catalog));
    facts.namespace = namespace.and_then(|name| installation.labels_of(name)).map(Ok);
    let rehearsal = Rehearsal { policy, settings, kind, namespace, user: User::default() };
    let words = |note: &Note| match note.reason {
        reason if OBSTACLES.contains(&reason) => Some(note.to_string()),
        // Otherwise audit mode holds it back, which the note says.
        reason if TIES.contains(&reason) && note.level == Level::Change => {
            Some(format!("if adopted: {note}"))
        }
        reason => TIES.contains(&reason).then(|| note.to_string()),
    };
    let mut reasons = Vec::from_iter(rehearsal.adopt(json, &mut facts)?.notes.iter().filter_map(words));
    if let Some(tracker) =
        object.tracker().filter(|_| reasons.is_empty() && installation.policy_gap.is_some())
    {
        reasons.push(format!("no rule ties it, as a deployment tool tracks it ({tracker})"));
    }
    Ok(reasons)
}
