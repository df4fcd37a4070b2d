//! The model's objects and policies as the cluster gets them.
//!
//! Most owners are ConfigMaps, like the dependents beside them. The collector then hears of a direct
//! dependent before it hears of a later orphaning delete, and so always frees it.

use super::expiry::terms;
use super::wish::{ABROAD, Declaration, Delay, MISSPELT, Manifest, Marker, NAMESPACE, Policy, Source};
use crate::support::*;

pub const MONTH_IN_SECONDS: u32 = 30 * 24 * 3600;

pub fn owner(number: usize, home: &str) -> Value {
    match number % ABROAD {
        NAMESPACE => object("v1", "Namespace", &format!("{home}-owning")),
        MISSPELT => config_map("misspelt"),
        number => config_map(&format!("owner-{number}")),
    }
}

impl Delay {
    pub fn seconds(self) -> u32 {
        match self {
            Delay::Zero => 0,
            Delay::Second => 1,
            Delay::Month => MONTH_IN_SECONDS,
        }
    }
}

impl Manifest {
    /// A merge patch that turns `before` into this.
    pub fn patch(&self, before: &Manifest, home: &str) -> Value {
        let annotated = self.annotated();
        let ruled = self.declaration.as_ref().filter(|_| annotated.is_none());
        let mut patch = json!({
            "metadata": {
                "labels": {"tied": ruled.map(|_| "by-rule")},
                "annotations": {
                    DELETE_WITH: annotated.map(|it| owners(it, home)),
                    DELETE_DELAY: annotated.map(|it| format!("{}s", it.delay.seconds())),
                    APPLY_NUMBER: self.apply_number().map(|it| it.to_string()),
                    "helm.sh/resource-policy": (self.marker == Some(Marker::Keep)).then_some("keep"),
                },
            },
            "data": {"owner": ruled.map(|it| owner(it.owners[0], home).name().to_owned())},
        });
        if self.opts_out() || before.opts_out() {
            patch["metadata"]["labels"][MANAGED] = json!(self.opts_out().then_some("false"));
        }
        patch
    }
}

fn owners(declaration: &Declaration, home: &str) -> String {
    let spell = |&number: &usize| {
        let is_qualified = declaration.source == Source::QualifiedAnnotation && number != NAMESPACE;
        let (prefix, owner) =
            (if is_qualified { format!("{home}/") } else { String::new() }, owner(number, home));
        format!("{prefix}{}/{}", owner.kind().to_lowercase(), owner.name())
    };
    declaration.owners.iter().map(spell).collect::<Vec<_>>().join(", ")
}

pub fn policy_text(policy: Policy) -> String {
    let rule = json!({
        "name": "labelled",
        "match": {"kinds": ["ConfigMap"], "selector": {"matchLabels": {"tied": "by-rule"}}},
        "deleteWith": {"kind": "ConfigMap", "nameFrom": "$.data.owner"},
        "deleteDelay": "1s",
    });
    let expiring = terms::rule(policy);
    let policy = match policy {
        Policy::Enforced => json!({"rules": [rule, expiring]}),
        Policy::RuleNarrowed => {
            json!({"rules": [rule.with(json!({"match": {"namespaces": ["nowhere"]}})), expiring]})
        }
        Policy::RuleRemoved => json!({}),
        Policy::Audit => json!({"mode": "audit", "rules": [rule, expiring]}),
    };
    policy.to_string()
}
