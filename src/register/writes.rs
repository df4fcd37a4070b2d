//! The creates and updates that the policy has a say about. A condition may send a write that turns out
//! not to matter, but never holds back one that does.

use std::collections::BTreeMap;

use super::{
    condition::{
        Condition::{self, Above, Has, HasKeyUnder, IsCreate, Matches, ReferenceIsOn},
        Path,
        Root::{New, Old, Reference, Request},
    },
    ties::{has_keep_marker, is_in_scope, is_ours},
};
use crate::{
    kinds::{Catalog, Kind},
    names,
    object::Place::{Annotation, Label},
    policy::{Action, Glob, Mode, Operator, Policy, Rule},
};

/// Past this length the rules are told apart by kind alone, since the API server runs them on every write.
const LONGEST_RULES: usize = 8 * 1024;

pub(super) struct Writes<'a> {
    pub policy: &'a Policy,
    pub catalog: &'a Catalog,
}

impl Writes<'_> {
    /// It could get or lose a stamp, or earn a warning. A wrong guess costs one call that fails open, so
    /// this knows of the rules only which kinds they name.
    pub fn could_be_stamped(&self) -> Condition {
        let (labels, annotations) = (|| New.metadata("labels"), || New.metadata("annotations"));
        let has_our_key = |map| HasKeyUnder(map, names::PREFIX, &[]);
        let create = Condition::any([
            has_our_key(annotations()),
            has_our_key(labels()),
            Has(New.metadata("ownerReferences")),
            Condition::is_kind(
                self.kinds().filter(|kind| self.policy.covers(kind) && !self.policy.always_covers(kind)),
            ),
        ]);

        let record = || Old.entry(Annotation, names::STAMPED);
        // Any update may have to make up for a write that was missed.
        let bears_on_a_tie = Condition::any([
            HasKeyUnder(annotations(), names::PREFIX, &[names::STAMPED, names::CREATOR]),
            Matches(record(), r#""(basis|withdrawn|ttl)""#.into()),
            Has(Old.entry(Label, names::OWNER_KIND)),
            Condition::all([Has(Old.entry(Label, names::MANAGED)), self.has_kind_of(Rule::bears_on_ties)]),
        ]);
        let is_ours_or_required = Condition::any([
            has_our_key(Old.metadata("labels")),
            has_our_key(Old.metadata("annotations")),
            has_our_key(annotations()),
            has_our_key(labels()),
            self.has_kind_of(|rule| self.policy.requires(rule) == Action::Warn),
        ]);
        let update = Condition::any([
            bears_on_a_tie,
            New.metadata("ownerReferences").changes(),
            Condition::all([
                is_ours_or_required,
                Condition::any([labels().changes(), annotations().changes()]),
            ]),
            self.for_history_fields(Path::changes),
            self.has_a_floor(),
        ]);
        Condition::all([Condition::by_operation(create, update), self.is_ours_to_stamp()])
    }

    /// As `is_in_scope`, and the creates of the controller manager that get stamps.
    pub fn is_ours_to_stamp(&self) -> Condition {
        let kinds = self.kinds().filter(|kind| self.policy.stamps_controllers_creates(kind));
        Condition::any([is_in_scope(), Condition::all([IsCreate, Condition::is_kind(kinds)])])
    }

    /// A check that is set to `deny` could refuse it. This one fails closed, so it is as narrow as it can be.
    pub fn could_be_denied(&self) -> Condition {
        let checks = &self.policy.checks;
        let if_denied = |action, condition| match self.policy.effective(action, Mode::Enforce) {
            Action::Deny => condition,
            _ => Condition::FALSE,
        };
        let is_new = Condition::all([Condition::any([IsCreate, !ReferenceIsOn(Old)]), !is_ours(New)]);
        let is_above = self.for_history_fields(|limit| {
            Condition::all([
                Above(limit.clone(), checks.history_above.max.0),
                Condition::any([IsCreate, limit.changes()]),
            ])
        });
        let denying: Vec<_> =
            self.policy.rules.iter().filter(|rule| self.policy.requires(rule) == Action::Deny).collect();
        let matches = within_limit(Condition::any(denying.iter().map(|rule| self.matches(rule))))
            .unwrap_or_else(|| self.could_cover(&denying));
        let denies = Condition::any([
            if_denied(checks.broken_owner_reference, Condition::any_reference(New, is_new)),
            if_denied(checks.history_above.action, Condition::all([is_above, !is_controlled()])),
            Condition::all([matches, Condition::any([IsCreate, takes_away(&denying)])]),
        ]);
        Condition::all([denies, is_in_scope()])
    }

    fn kinds(&self) -> impl Iterator<Item = &Kind> {
        self.catalog.kinds().map(|kind| &**kind)
    }

    fn for_history_fields(&self, test: impl Fn(Path) -> Condition) -> Condition {
        let mut kinds = BTreeMap::<_, Vec<_>>::new();
        for (kind, field) in self.kinds().filter_map(|kind| Some((kind, self.policy.history_field(kind)?))) {
            kinds.entry(field.path()).or_default().push(kind);
        }
        Condition::any(
            kinds
                .into_iter()
                .map(|(path, kinds)| Condition::all([Condition::is_kind(kinds), test(New.at(path))])),
        )
    }

    /// The object has a field that our history limit must not be below.
    fn has_a_floor(&self) -> Condition {
        Condition::any(self.kinds().filter_map(|kind| {
            let floors = self.policy.history_field(kind)?.floors.iter().map(|path| Has(New.at(path)));
            Some(Condition::all([Condition::is_kind([kind]), Condition::any(floors)]))
        }))
    }

    /// Whether any of the chosen rules could match an object of the request's kind.
    fn has_kind_of(&self, chosen: impl Fn(&Rule) -> bool) -> Condition {
        let rules: Vec<_> = self.policy.rules.iter().filter(|rule| chosen(rule)).collect();
        if rules.iter().any(|rule| rule.matcher.kinds.is_empty()) {
            return Condition::TRUE;
        }
        Condition::is_kind(self.kinds().filter(|kind| rules.iter().any(|rule| rule.matcher.names(kind))))
    }

    /// As `has_kind_of`, but a rule without kinds is only for objects that are in scope.
    fn could_cover(&self, rules: &[&Rule]) -> Condition {
        if rules.iter().all(|rule| !rule.matcher.kinds.is_empty()) {
            return self.has_kind_of(|rule| rules.iter().any(|chosen| chosen.id == rule.id));
        }
        let is_named = |kind: &Kind| {
            self.policy.rules.iter().any(|rule| rule.mode == Mode::Enforce && rule.matcher.names(kind))
        };
        let is_outside = |kind: &&Kind| {
            self.policy.intercepts(kind) && !self.policy.always_covers(kind) && !is_named(kind)
        };
        Condition::any([
            !Condition::is_kind(self.kinds().filter(is_outside)),
            Condition::any(names::TRIGGERS.map(|key| Has(New.entry(Annotation, key)))),
            Has(New.entry(Annotation, names::STAMPED)),
            Condition::all([!IsCreate, Has(Old.entry(Annotation, names::STAMPED))]),
        ])
    }

    /// A condition cannot see the namespace's labels.
    fn matches(&self, rule: &Rule) -> Condition {
        let matcher = &rule.matcher;
        let expressions = matcher.selector.0.iter().map(|expression| {
            let label = New.entry(Label, expression.key.as_str());
            let values = expression.values.iter().map(|value| value.as_str());
            match expression.operator {
                Operator::In => label.is_among(values),
                Operator::NotIn => !label.is_among(values),
                Operator::Exists => Has(label),
                Operator::DoesNotExist => !Has(label),
            }
        });
        // A creator that only the label holds is a ServiceAccount, whose name has a dot there.
        let is_in_a_label = Matches(Old.entry(Label, names::CREATED_BY), "[.]".into());
        let is_its_creator = match &matcher.creators[..] {
            [] => Condition::TRUE,
            creators => Condition::by_operation(
                matches_globs(Request.at(&["userInfo", "username"]), creators),
                Condition::any([
                    matches_globs(Old.entry(Annotation, names::CREATOR), creators),
                    is_in_a_label,
                ]),
            ),
        };
        let criteria = [
            self.could_cover(&[rule]),
            matches_globs(Request.at(&["namespace"]), &matcher.namespaces),
            Condition::any([
                matches_globs(New.metadata("name"), &matcher.object_names),
                !Has(New.metadata("name")),
            ]),
            is_its_creator,
            if matcher.controlled { is_controlled() } else { !is_controlled() },
        ];
        Condition::all(criteria.into_iter().chain(expressions))
    }
}

/// An update that changes what one of these rules requires.
fn takes_away(rules: &[&Rule]) -> Condition {
    let required = || rules.iter().flat_map(|rule| &rule.require);
    let labels = required().flat_map(|require| require.labels.keys());
    let owner = required().any(|require| require.delete_with).then(|| {
        let loses_its_marker = Condition::all([has_keep_marker(Old), !has_keep_marker(New)]);
        let declaration = Condition::any(names::TRIGGERS.map(|key| New.entry(Annotation, key).changes()));
        Condition::any([New.metadata("ownerReferences").changes(), declaration, loses_its_marker])
    });
    let changes = Condition::any(labels.map(|key| New.entry(Label, key.as_str()).changes()).chain(owner));
    within_limit(changes).unwrap_or(Condition::TRUE)
}

fn within_limit(condition: Condition) -> Option<Condition> {
    (condition.to_string().len() <= LONGEST_RULES).then_some(condition)
}

fn is_controlled() -> Condition {
    Condition::any_reference(New, Reference.at(&["controller"]).is(true))
}

fn matches_globs(text: Path, globs: &[Glob]) -> Condition {
    if globs.is_empty() {
        return Condition::TRUE;
    }
    let translate = |character: char| match character {
        '*' => ".*".into(),
        '?' => ".".into(),
        other => regex::escape(&other.to_string()),
    };
    let patterns: Vec<String> = globs.iter().map(|glob| glob.text.chars().map(translate).collect()).collect();
    Matches(text, format!("(?s)^(?:{})$", patterns.join("|")))
}
