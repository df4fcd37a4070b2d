//! What the author of an expiring object writes, and what that asks for.

use crate::model::clock::{self, Time};
use crate::model::manifest::MONTH_IN_SECONDS;
use crate::model::wish::{Marker, Policy};
use crate::support::*;

pub const MONTH: f64 = MONTH_IN_SECONDS as f64;
/// The one owner that these objects can have beside their deadline.
pub const KEEPER: &str = "keeper";
const RULE_SECONDS: f64 = 5.0;

/// An annotation's value: seconds for `delete-after`, a time for `delete-at`.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Setting {
    #[default]
    Absent,
    Never,
    Is(f64),
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Manifest {
    pub after: Setting,
    pub at: Setting,
    pub matches_rule: bool,
    pub has_owner: bool,
    pub marker: Option<Marker>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Terms {
    pub after: Option<f64>,
    pub at: Option<Time>,
    pub by_rule: bool,
    pub has_owner: bool,
}

impl Setting {
    fn value(self) -> Option<f64> {
        if let Setting::Is(value) = self { Some(value) } else { None }
    }

    fn spell(self, spell: fn(f64) -> String) -> Option<String> {
        (self != Setting::Absent).then(|| self.value().map_or("never".into(), spell))
    }
}

impl Terms {
    pub fn is_annotated(self) -> bool {
        self.after.is_some() || self.at.is_some()
    }
}

impl Manifest {
    pub fn terms(self) -> Terms {
        let by_rule = self.matches_rule && [self.after, self.at] == [Setting::Absent; 2];
        let terms =
            Terms { after: self.after.value(), at: self.at.value(), by_rule, has_owner: self.has_owner };
        if self.marker.is_some() { Terms::default() } else { terms }
    }

    pub fn opts_out(self) -> bool {
        self.marker == Some(Marker::OptOut)
    }

    /// A merge patch that turns `before` into this.
    pub fn patch(self, before: Manifest, home: &str) -> Value {
        let mut patch = json!({"metadata": {
            "labels": {"expires": self.matches_rule.then_some("by-rule")},
            "annotations": {
                DELETE_AFTER: self.after.spell(|seconds| format!("{seconds}s")),
                DELETE_AT: self.at.spell(clock::spell),
                DELETE_WITH: self.has_owner.then(|| format!("{home}/configmap/{KEEPER}")),
                DELETE_DELAY: self.has_owner.then_some("1s"),
                "helm.sh/resource-policy": (self.marker == Some(Marker::Keep)).then_some("keep"),
            },
        }});
        if self.opts_out() || before.opts_out() {
            patch["metadata"]["labels"][MANAGED] = json!(self.opts_out().then_some("false"));
        }
        patch
    }
}

/// The rule's `deleteAfter`. While the owners' rule is narrowed, this one is lengthened.
pub fn rule_seconds(policy: Policy) -> Option<f64> {
    match policy {
        Policy::Enforced | Policy::Audit => Some(RULE_SECONDS),
        Policy::RuleNarrowed => Some(MONTH),
        Policy::RuleRemoved => None,
    }
}

pub fn rule(policy: Policy) -> Option<Value> {
    Some(json!({
        "name": "expiring",
        "match": {"kinds": ["ConfigMap", "Namespace"], "selector": {"matchLabels": {"expires": "by-rule"}}},
        "deleteAfter": format!("{}s", rule_seconds(policy)?),
    }))
}
