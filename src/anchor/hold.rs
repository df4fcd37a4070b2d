//! What keeps an Anchor although its owners are gone and its delay is over.

use super::AnchorSpec;
use crate::{
    object::{Map, opts_out},
    policy::{Mode, Policy},
};

/// Why an Anchor in this namespace must not be deleted under this policy, if so.
pub fn hold(
    spec: &AnchorSpec,
    namespace: Option<&str>,
    namespace_labels: &Map,
    policy: &Policy,
) -> Option<&'static str> {
    if policy.mode == Mode::Audit {
        return Some("the policy is in audit mode");
    }
    if opts_out(namespace_labels) {
        return Some("the namespace has opted out");
    }
    match policy.rule(spec.rule.as_ref()?) {
        None => Some("its rule has changed or left the policy"),
        Some(rule) if rule.mode == Mode::Audit => Some("its rule is in audit mode"),
        Some(rule) if !rule.matcher.matches_namespace(namespace, namespace_labels) => {
            Some("its rule no longer matches the namespace")
        }
        Some(_) => None,
    }
}
