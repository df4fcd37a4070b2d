//! What keeps an Anchor although its owners are gone and its delay is over.

use super::AnchorSpec;
use crate::{
    object::{Map, opts_out},
    policy::{Mode, Policy, Rule},
};

/// Why nothing at all must be deleted in this namespace, if so.
pub fn pause(namespace_labels: &Map, policy: &Policy) -> Option<&'static str> {
    if policy.mode == Mode::Audit {
        return Some("the policy is in audit mode");
    }
    opts_out(namespace_labels).then_some("the namespace has opted out")
}

/// Why an Anchor in this namespace must not be deleted under this policy, if so.
///
/// An Anchor does not know its dependents, so any rule that could give such owners here lets it go.
/// The last check then asks of each dependent whether a rule still gives it those owners.
pub fn hold(
    spec: &AnchorSpec,
    namespace: Option<&str>,
    namespace_labels: &Map,
    policy: &Policy,
) -> Option<&'static str> {
    if let Some(why) = pause(namespace_labels, policy) {
        return Some(why);
    }
    let id = spec.rule.as_ref()?;
    let could_give = |rule: &Rule| match &rule.delete_with {
        _ if rule.id == *id => true,
        Some(source) => spec.owners.iter().all(|owner| source.could_give(owner)),
        // It only brings the kind of a declaring object into scope.
        None => rule.name() == id.name,
    };
    let cause = |rule: &Rule| match rule.mode {
        _ if !could_give(rule) => Some("its rule has changed or left the policy"),
        Mode::Audit => Some("its rule is in audit mode"),
        Mode::Enforce => (!rule.matcher.matches_namespace(namespace, namespace_labels))
            .then_some("its rule no longer matches the namespace"),
    };
    match policy.rules.iter().find(|rule| rule.name() == id.name) {
        Some(rule) => cause(rule),
        None if policy.rules.iter().any(|renamed| cause(renamed).is_none()) => None,
        None => Some("its rule has changed or left the policy"),
    }
}
