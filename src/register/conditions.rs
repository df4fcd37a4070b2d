//! Which requests each webhook gets. A condition may send a request that turns out not to matter,
//! but never holds back one that does.

use std::collections::BTreeMap;

use super::cel::{self, IS_CREATE, NEW, OLD, all, any, by_operation, differs, literal, not};
use crate::{
    decide::control_plane_users,
    kinds::{Catalog, Kind},
    names,
    object::Place::{Annotation, Label},
    policy::{Action, Glob, Mode, Operator, Policy, Rule, RuleOwner},
};

/// Past this length the rules are told apart by kind alone, since the API server runs them on every write.
const LONGEST_RULES: usize = 8 * 1024;

const NUMBERS: [&str; 2] = [names::HISTORY_LIMIT, names::PRUNE_BELOW];

const ANNOTATION_K_DIFFERS: &str = "object.metadata.?annotations[?k] != oldObject.metadata.?annotations[?k]";

pub(super) struct Conditions<'a> {
    pub policy: &'a Policy,
    pub catalog: &'a Catalog,
}

impl Conditions<'_> {
    /// A create or update that is any of our business.
    pub fn is_in_scope(&self) -> String {
        let users: Vec<_> = control_plane_users().collect();
        all([
            not(&format!("request.userInfo.?username.orValue('') in {}", literal(&users))),
            any([IS_CREATE.into(), "!has(oldObject.metadata.deletionTimestamp)".into()]),
        ])
    }

    /// It could change what the object is deleted with, or writes a declaration that could be malformed.
    pub fn bears_on_owners(&self) -> String {
        by_operation(&self.create_bears_on_owners(), &self.update_bears_on_owners())
    }

    pub fn create_bears_on_owners(&self) -> String {
        let declares = any(names::OWNER_DECLARATIONS.map(|key| cel::has(NEW, Annotation, key)));
        let has_odd_number = any(NUMBERS.map(is_odd_number));
        any([
            all([any([declares, has_odd_number, self.gets_owner_by_rule()]), not(&cel::is_controlled())]),
            cel::has(NEW, Annotation, names::ADOPT),
            cel::is_tied(NEW),
        ])
    }

    fn update_bears_on_owners(&self) -> String {
        let writes_odd_number =
            any(NUMBERS
                .map(|key| all([is_odd_number(key), differs(|side| cel::entry(side, Annotation, key))])));
        let redeclares = format!("{}.exists(k, {ANNOTATION_K_DIFFERS})", literal(&names::OWNER_DECLARATIONS));
        let source_changes = self.rule_source_changes();
        let while_tied = any([
            redeclares.clone(),
            cel::metadata_differs("ownerReferences"),
            differs(|side| cel::entry(side, Annotation, names::STAMPED)),
            cel::is_kept(NEW),
            all([cel::record_holds(OLD, &literal(r#""rule":"#)), source_changes.clone()]),
            all([
                cel::record_holds(OLD, &literal(r#""with":"creator-pod""#)),
                format!(
                    "request.userInfo.username == {}.orValue('')",
                    cel::entry(OLD, Annotation, names::CREATOR)
                ),
            ]),
        ]);
        let is_stamped = cel::has(OLD, Annotation, names::STAMPED);
        let could_be_tied = any([
            redeclares,
            writes_odd_number,
            all([
                cel::record_holds(OLD, &literal(r#""withdrawn":true"#)),
                differs(|side| format!("{side}.?spec.?template")),
            ]),
            all([cel::has(NEW, Annotation, names::DELETE_WITH), cel::is_kept(OLD), not(&cel::is_kept(NEW))]),
            all([
                self.gets_owner_by_rule(),
                is_stamped,
                any([source_changes, cel::metadata_differs("ownerReferences")]),
            ]),
        ]);
        any([
            cel::has(NEW, Annotation, names::ADOPT),
            differs(|side| cel::entry(side, Annotation, names::PRUNE_BELOW)),
            all([any([cel::is_tied(OLD), cel::is_tied(NEW)]), while_tied]),
            all([could_be_tied, not(&cel::is_controlled())]),
        ])
    }

    fn gets_owner_by_rule(&self) -> String {
        self.matches_any(|rule| rule.delete_with.is_some() && self.is_enforced(rule))
    }

    /// It could get or lose a label or a limit, or earn a warning about a key.
    pub fn bears_on_stamps(&self) -> String {
        let limits_controlled =
            self.matches_any(|rule| rule.matcher.controlled && rule.history_limit.is_some());
        let is_eligible = any([not(&cel::is_controlled()), limits_controlled]);
        let has_our_keys = any([
            cel::has_key_of_ours(NEW, Annotation),
            all([self.is_covered_kind(), cel::has_key_of_ours(NEW, Label)]),
        ]);
        let create = any([self.is_covered_kind(), cel::has_key_of_ours(NEW, Annotation)]);

        let limit_changes = self.for_history_fields(|path| differs(|side| cel::field(side, path)));
        // A rule on trial reports what it would do about a change of the source.
        let on_trial = all([
            self.matches_any(|rule| rule.delete_with.is_some() && !self.is_enforced(rule)),
            self.rule_source_changes(),
        ]);
        let update = all([
            any([cel::has(OLD, Annotation, names::STAMPED), has_our_keys]),
            any([
                cel::metadata_differs("labels"),
                cel::metadata_differs("annotations"),
                limit_changes,
                on_trial,
            ]),
        ]);
        all([by_operation(&create, &update), is_eligible])
    }

    /// A check whose action, after audit mode, is this one could have something to say.
    pub fn is_checked(&self, action: Action) -> String {
        let checks = &self.policy.checks;
        let when = |set: Action, condition: String| {
            if self.effective(set, Mode::Enforce) == action { condition } else { cel::FALSE.into() }
        };

        let is_stored = cel::any_reference(OLD, "o", "o.uid == r.uid");
        let is_new = all([any([IS_CREATE.into(), not(&is_stored)]), not(&cel::is_our_reference(NEW))]);
        let is_above = self.for_history_fields(|path| {
            let limit = format!("{}.orValue(0)", cel::field(NEW, path));
            let changes = any([IS_CREATE.into(), differs(|side| cel::field(side, path))]);
            all([
                format!("type({limit}) == int"),
                format!("{limit} > {}", checks.history_above.max.0),
                changes,
            ])
        });

        let requires = |rule: &Rule| self.requires(rule) == action;
        let required = self.policy.rules.iter().filter(|rule| requires(rule)).flat_map(|rule| &rule.require);
        let mut takes_away = Vec::new();
        for require in required {
            takes_away.extend(
                require.labels.keys().map(|key| differs(|side| cel::entry(side, Label, key.as_str()))),
            );
            if require.delete_with {
                takes_away
                    .extend([cel::metadata_differs("ownerReferences"), differs(cel::is_kept_by_marker)]);
            }
        }
        let takes_away =
            Some(any(takes_away)).filter(|cel| cel.len() <= LONGEST_RULES).unwrap_or(cel::TRUE.into());
        any([
            when(checks.broken_owner_reference, cel::any_reference(NEW, "r", &is_new)),
            when(checks.history_above.action, all([is_above, not(&cel::is_controlled())])),
            all([self.matches_any(requires), by_operation(cel::TRUE, &takes_away)]),
        ])
    }

    /// A delete that leaves the dependents, in the API server's order of precedence.
    pub fn orphans(&self) -> String {
        let has_finalizer =
            |name: &str| format!("{} in oldObject.metadata.?finalizers.orValue([])", literal(name));
        let by_default = all([
            cel::is_kind(self.kinds().filter(|kind| kind.orphans_by_default())),
            not(&has_finalizer("foregroundDeletion")),
        ]);
        let by_object = any([has_finalizer(names::ORPHAN_FINALIZER), by_default]);
        let by_policy = format!(
            "(has(request.options.propagationPolicy) ? request.options.propagationPolicy == 'Orphan' : {by_object})"
        );
        format!(
            "oldObject != null && (has(request.options.orphanDependents) ? request.options.orphanDependents == true : {by_policy})"
        )
    }

    /// What a rule's `require` does, after audit mode.
    pub fn requires(&self, rule: &Rule) -> Action {
        rule.require.as_ref().map_or(Action::Ignore, |require| self.effective(require.action, rule.mode))
    }

    pub fn effective(&self, action: Action, mode: Mode) -> Action {
        let is_audit = mode == Mode::Audit || self.policy.mode == Mode::Audit;
        if action == Action::Deny && is_audit { Action::Warn } else { action }
    }

    fn is_enforced(&self, rule: &Rule) -> bool {
        self.effective(Action::Deny, rule.mode) == Action::Deny
    }

    fn kinds(&self) -> impl Iterator<Item = &Kind> {
        self.catalog.kinds().map(|kind| &**kind)
    }

    /// Among the intercepted kinds, those that are stamped without declaring anything.
    fn is_covered_kind(&self) -> String {
        not(&cel::is_kind(self.kinds().filter(|kind| kind.is_plain() && !self.policy.covers(kind))))
    }

    fn rule_source_changes(&self) -> String {
        let reaches_outside = |rule: &Rule| matches!(&rule.delete_with, Some(RuleOwner::Named(owner)) if owner.name_from.reaches_outside_spec());
        any([
            "!has(object.spec)".into(),
            differs(|side| format!("{side}.?spec")),
            cel::metadata_differs("labels"),
            cel::metadata_differs("annotations"),
            self.matches_any(reaches_outside),
        ])
    }

    fn for_history_fields(&self, test: impl Fn(&[String]) -> String) -> String {
        let mut kinds = BTreeMap::<_, Vec<_>>::new();
        for (kind, field) in self.kinds().filter_map(|kind| Some((kind, self.policy.history_field(kind)?))) {
            kinds.entry(field.path()).or_default().push(kind);
        }
        any(kinds.into_iter().map(|(path, kinds)| all([cel::is_kind(kinds), test(path)])))
    }

    /// Whether any of the chosen rules could match. A condition cannot see the namespace's labels.
    fn matches_any(&self, chosen: impl Fn(&Rule) -> bool) -> String {
        let rules: Vec<_> = self.policy.rules.iter().filter(|rule| chosen(rule)).collect();
        let exact = any(rules.iter().map(|rule| self.matches(rule)));
        if exact.len() <= LONGEST_RULES { exact } else { self.has_kind_of(&rules) }
    }

    fn has_kind_of(&self, rules: &[&Rule]) -> String {
        if rules.iter().any(|rule| rule.matcher.kinds.is_empty()) {
            let declares = cel::has(NEW, Annotation, names::DELETE_WITH);
            let counts =
                |rule: &&Rule| rule.mode == Mode::Enforce || rules.iter().any(|chosen| chosen.id == rule.id);
            let is_named =
                |kind: &Kind| self.policy.rules.iter().filter(counts).any(|rule| rule.matcher.names(kind));
            let is_outside = |kind: &&Kind| {
                self.policy.intercepts(kind) && !self.policy.always_covers(kind) && !is_named(kind)
            };
            return any([
                not(&cel::is_kind(self.kinds().filter(is_outside))),
                declares,
                cel::has(NEW, Annotation, names::STAMPED),
            ]);
        }
        cel::is_kind(self.kinds().filter(|kind| rules.iter().any(|rule| rule.matcher.names(kind))))
    }

    fn matches(&self, rule: &Rule) -> String {
        let matcher = &rule.matcher;
        let expressions = matcher.selector.0.iter().map(|expression| {
            let (key, values) = (expression.key.as_str(), literal(&expression.values));
            // No label value has a slash in it.
            let is_listed = format!("{}.orValue('/') in {values}", cel::entry(NEW, Label, key));
            match expression.operator {
                Operator::In => is_listed,
                Operator::NotIn => not(&is_listed),
                Operator::Exists => cel::has(NEW, Label, key),
                Operator::DoesNotExist => not(&cel::has(NEW, Label, key)),
            }
        });
        let recorded_creator = format!("{}.orValue('')", cel::entry(OLD, Annotation, names::CREATOR));
        let criteria = [
            self.has_kind_of(&[rule]),
            matches_globs("request.?namespace.orValue('')", &matcher.namespaces),
            matches_globs(&by_operation("request.userInfo.username", &recorded_creator), &matcher.creators),
            if matcher.controlled { cel::is_controlled() } else { not(&cel::is_controlled()) },
        ];
        all(criteria.into_iter().chain(expressions))
    }
}

fn is_odd_number(key: &str) -> String {
    not(&format!("{}.orValue('0').matches('^[0-9]{{1,9}}$')", cel::entry(NEW, Annotation, key)))
}

fn matches_globs(text: &str, globs: &[Glob]) -> String {
    if globs.is_empty() {
        return cel::TRUE.into();
    }
    let translate = |character: char| match character {
        '*' => ".*".into(),
        '?' => ".".into(),
        other if other.is_ascii_punctuation() => format!("\\{other}"),
        other => other.to_string(),
    };
    let patterns: Vec<String> = globs.iter().map(|glob| glob.text.chars().map(translate).collect()).collect();
    format!("{text}.matches({})", literal(&format!("(?s)^(?:{})$", patterns.join("|"))))
}
