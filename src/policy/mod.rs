//! The admin's policy: its YAML, and which rules match an object.

mod file;
mod history_field;
mod matching;
mod name_path;
mod presets;
mod reach;
mod routes;
mod rule;
mod rule_owner;
mod words;

pub use file::PolicyError;
pub use history_field::HistoryField;
pub use matching::{Generator, Glob, Match, Operator, Selector, Subject};
pub use routes::{ROUTES, is_route, route_services};
pub use rule::{Require, Rule, RuleId};
pub use rule_owner::RuleOwner;
pub use words::{Action, DeleteWhen, Limit, Mode};

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::{
    kinds::{Catalog, Kind, KindName},
    settings::Settings,
    values::Delay,
};

#[derive(Debug)]
pub struct Policy {
    pub mode: Mode,
    pub history_limit: Limit,
    pub delete_delay: Delay,
    pub checks: Checks,
    history_fields: BTreeMap<KindName, HistoryField>,
    /// The admin's rules, then the presets'.
    pub rules: Vec<Rule>,
    /// What in the file has no effect, each with its line.
    pub warnings: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Checks {
    pub broken_owner_reference: Action,
    pub orphaning_delete: Action,
    pub history_above: HistoryAbove,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct HistoryAbove {
    pub max: Limit,
    pub action: Action,
}

impl Checks {
    pub fn deny_writes(&self) -> bool {
        [self.broken_owner_reference, self.history_above.action].contains(&Action::Deny)
    }
}

impl Default for HistoryAbove {
    fn default() -> Self {
        Self { max: Limit(10), action: Action::Warn }
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            mode: Mode::Enforce,
            history_limit: Limit(2),
            delete_delay: Delay(60),
            checks: Checks::default(),
            history_fields: BTreeMap::new(),
            rules: Vec::new(),
            warnings: Vec::new(),
        }
    }
}

impl Policy {
    /// Where this kind keeps its history limit, if that is known.
    pub fn history_field(&self, kind: &Kind) -> Option<&HistoryField> {
        let chosen = self.history_fields.iter().find(|(name, _)| name.matches(kind));
        chosen.map(|(_, field)| field).or_else(|| HistoryField::builtin(kind))
    }

    /// The field that gets a stamp. One that could never be changed again gets none.
    pub fn stamped_history_field(&self, kind: &Kind, catalog: &Catalog) -> Option<&HistoryField> {
        let is_frozen = kind.is("apps", "StatefulSet") && !catalog.can_change_stateful_set_limit();
        self.history_field(kind).filter(|_| !is_frozen)
    }

    /// Whether every object of this kind is stamped, whatever it declares and the rules say.
    pub fn always_covers(&self, kind: &Kind) -> bool {
        !kind.is_never_stamped() && (kind.custom || self.history_field(kind).is_some())
    }

    /// Whether objects of this kind can be stamped although they declare nothing.
    pub fn covers(&self, kind: &Kind) -> bool {
        self.always_covers(kind)
            || (!kind.is_never_stamped() && self.rules.iter().any(|rule| rule.matcher.names(kind)))
    }

    /// Whether writes of this kind reach the server at all.
    pub fn intercepts(&self, kind: &Kind) -> bool {
        self.covers(kind) || kind.is_plain()
    }

    /// Whether the controller manager's creates of this kind are stamped. Its other writes never are.
    pub fn stamps_controllers_creates(&self, kind: &Kind) -> bool {
        kind.is_claim() || (kind.is("", "Pod") && self.labels_controllers_pods())
    }

    fn labels_controllers_pods(&self) -> bool {
        let pod = KindName::of("", "Pod");
        self.rules.iter().any(|rule| rule.matcher.controlled && rule.matcher.kinds.contains(&pod))
    }

    /// What a check or a `require` in this mode does. Audit mode only warns of a denial.
    pub fn effective(&self, action: Action, mode: Mode) -> Action {
        let is_audit = mode == Mode::Audit || self.mode == Mode::Audit;
        if action == Action::Deny && is_audit { Action::Warn } else { action }
    }

    /// What the rule's `require` does.
    pub fn requires(&self, rule: &Rule) -> Action {
        rule.require.as_ref().map_or(Action::Ignore, |require| self.effective(require.action, rule.mode))
    }

    pub fn can_deny_writes(&self) -> bool {
        (self.mode == Mode::Enforce && self.checks.deny_writes())
            || self.rules.iter().any(|rule| self.requires(rule) == Action::Deny)
    }

    /// Whether orphaning deletes of this kind reach the server. Pods go so often that the admin has to name them.
    pub fn intercepts_deletes(&self, kind: &Kind, settings: &Settings) -> bool {
        let names_pods = |rule: &Rule| match &rule.delete_with {
            Some(RuleOwner::CreatorPod) => true,
            Some(RuleOwner::Named { kind: owner, .. }) if owner.matches(kind) => true,
            _ => rule.matcher.names(kind),
        };
        settings.can_own(kind)
            && (!kind.is("", "Pod") || settings.lists_owner(kind) || self.rules.iter().any(names_pods))
    }

    /// The rule that an Anchor or a record names, unless it has changed or left the policy.
    pub fn rule(&self, id: &RuleId) -> Option<&Rule> {
        self.rules.iter().find(|rule| rule.id == *id)
    }
}
