//! What keeps an Anchor although it is due.

use super::AnchorSpec;
use crate::{
    object::{Map, opts_out},
    policy::{Mode, Policy, Rule},
};

const CHANGED: &str = "its rule has changed or left the policy";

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
    let cause = |rule: &Rule| {
        if could_give(rule) { out_of_force(rule, namespace, namespace_labels) } else { Some(CHANGED) }
    };
    by_name_or_renamed(policy, &id.name, cause)
}

/// Why the deadline of an Anchor in this namespace must not run under this policy, if so.
pub fn expiry_hold(
    spec: &AnchorSpec,
    namespace: Option<&str>,
    namespace_labels: &Map,
    policy: &Policy,
) -> Option<&'static str> {
    let by_its_rule = || {
        let expiry = spec.expiry.as_ref()?;
        let id = expiry.rule.as_ref()?;
        let would_expire_it = |rule: &Rule| {
            expiry.after_seconds.is_none_or(|made| rule.expires_after().is_some_and(|after| after.0 <= made))
                && (expiry.unused.is_none() || rule.delete_when.is_some())
                && (rule.id == *id || rule.matcher.could_match(&expiry.object))
        };
        let cause = |rule: &Rule| match would_expire_it(rule) {
            true => out_of_force(rule, namespace, namespace_labels),
            false => Some(CHANGED),
        };
        by_name_or_renamed(policy, &id.name, cause)
    };
    hold(spec, namespace, namespace_labels, policy).or_else(by_its_rule)
}

fn out_of_force(rule: &Rule, namespace: Option<&str>, namespace_labels: &Map) -> Option<&'static str> {
    match rule.mode {
        Mode::Audit => Some("its rule is in audit mode"),
        Mode::Enforce => (!rule.matcher.matches_namespace(namespace, namespace_labels))
            .then_some("its rule no longer matches the namespace"),
    }
}

fn by_name_or_renamed(
    policy: &Policy,
    name: &str,
    cause: impl Fn(&Rule) -> Option<&'static str>,
) -> Option<&'static str> {
    match policy.rules.iter().find(|rule| rule.name() == name) {
        Some(rule) => cause(rule),
        None => policy.rules.iter().all(|renamed| cause(renamed).is_some()).then_some(CHANGED),
    }
}
