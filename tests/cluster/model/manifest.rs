//! The model's objects and policies as the cluster gets them.
//!
//! Owners are ConfigMaps, like the dependents beside them. The collector then hears of a direct
//! dependent before it hears of a later orphaning delete, and so always frees it.

use super::expected::{Delay, Place, Policy, Wish};
use crate::support::*;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Marker {
    Keep,
    OptOut,
}

/// What a dependent's author has written.
#[derive(Debug, Clone, Default)]
pub struct Manifest {
    pub wish: Option<Wish>,
    pub marker: Option<Marker>,
}

pub const MONTH_IN_SECONDS: u32 = 30 * 24 * 3600;

pub fn owner(number: usize) -> Value {
    config_map(&format!("owner-{number}"))
}

impl Manifest {
    pub fn wish_in_effect(&self) -> Option<&Wish> {
        self.wish.as_ref().filter(|_| self.marker.is_none())
    }

    /// A merge patch that turns `before` into this.
    pub fn patch(&self, before: &Manifest, home: &str) -> Value {
        let declared = self.wish.as_ref().filter(|wish| !wish.by_rule);
        let ruled = self.wish.as_ref().filter(|wish| wish.by_rule);
        let delay = |wish: &Wish| match wish.delay {
            Delay::Zero => "0s".into(),
            Delay::Second => "1s".into(),
            Delay::Month => format!("{MONTH_IN_SECONDS}s"),
        };
        let mut patch = json!({
            "metadata": {
                "labels": {"tied": ruled.map(|_| "by-rule")},
                "annotations": {
                    DELETE_WITH: declared.map(|wish| owners(wish, home)),
                    DELETE_DELAY: declared.map(delay),
                    APPLY_NUMBER: declared.and_then(|wish| wish.apply_number).map(|it| it.to_string()),
                    "helm.sh/resource-policy": (self.marker == Some(Marker::Keep)).then_some("keep"),
                },
            },
            "data": {"owner": ruled.map(|wish| owner(wish.owners[0]).name().to_owned())},
        });
        if [self.marker, before.marker].contains(&Some(Marker::OptOut)) {
            patch["metadata"]["labels"][MANAGED] =
                json!((self.marker == Some(Marker::OptOut)).then_some("false"));
        }
        patch
    }
}

fn owners(wish: &Wish, home: &str) -> String {
    let prefix = if wish.place == Place::Home { String::new() } else { format!("{home}/") };
    let names = wish.owners.iter().map(|number| format!("{prefix}configmap/{}", owner(*number).name()));
    names.collect::<Vec<_>>().join(", ")
}

pub fn policy_text(policy: Policy) -> String {
    let rule = json!({
        "name": "labelled",
        "match": {"kinds": ["ConfigMap"], "selector": {"matchLabels": {"tied": "by-rule"}}},
        "deleteWith": {"kind": "ConfigMap", "nameFrom": "$.data.owner"},
        "deleteDelay": "1s",
    });
    let policy = match policy {
        Policy::Enforced => json!({"rules": [rule]}),
        Policy::RuleNarrowed => json!({"rules": [rule.with(json!({"match": {"namespaces": ["nowhere"]}}))]}),
        Policy::RuleRemoved => json!({}),
        Policy::Audit => json!({"mode": "audit", "rules": [rule]}),
    };
    policy.to_string()
}
