//! What each of the chart's webhook entries intercepts, from the same constants that decide.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::admissionregistration::v1::{MatchCondition, RuleWithOperations},
    apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement},
};

use super::{Hook, cel, conditions::Conditions};
use crate::{
    kinds::{Catalog, Kind},
    names,
    object::OPT_OUT_SPELLINGS,
    policy::{Action, Mode, Policy, Selector},
    settings::Settings,
};

pub fn wanted(policy: &Policy, catalog: &Catalog, settings: &Settings) -> Vec<Hook> {
    let conditions = Conditions { policy, catalog };
    let kinds = || catalog.kinds().map(|kind| &**kind);
    let (short, others): (Vec<_>, Vec<_>) =
        kinds().filter(|kind| policy.intercepts(kind)).partition(|kind| policy.has_shortcut(kind));
    let shortcut = rules(&["CREATE"], short.clone());
    let writes = [rules(&["CREATE", "UPDATE"], others), rules(&["UPDATE"], short)].concat();
    let deletes = rules(&["DELETE"], kinds().filter(|kind| policy.intercepts_deletes(kind, settings)));
    let included = requirement(names::NAMESPACE_NAME, "NotIn", settings.excluded());
    let not_opted_out = [requirement(names::MANAGED, "NotIn", OPT_OUT_SPELLINGS)];

    let hook = |name, rules: &[RuleWithOperations], namespaces: &[_], expression: String| {
        if expression == cel::FALSE || rules.is_empty() {
            return Hook { name, ..Hook::default() };
        }
        let condition = MatchCondition { name: "concerns-ownerstamp".into(), expression };
        Hook {
            name,
            rules: rules.to_vec(),
            namespace_selector: selector([std::slice::from_ref(&included), namespaces].concat()),
            object_selector: LabelSelector::default(),
            match_conditions: [condition].into_iter().filter(|it| it.expression != cel::TRUE).collect(),
        }
    };
    let in_scope = |terms: &[String]| cel::all(terms.iter().cloned().chain([conditions.is_in_scope()]));

    // The API server converts the whole workload for each condition, and does so again after a patch. So
    // `workloads` has none, and its label spares the one of `declared`. A copy brings that label along.
    let by_our_label = |name, operator| Hook {
        object_selector: selector(vec![requirement(names::MANAGED, operator, [])]),
        ..hook(name, &shortcut, &[], conditions.create_bears_on_owners())
    };

    // Any other write goes to one entry of each pair: the one that fails closed, or else the one that fails open.
    let owners = conditions.bears_on_owners();
    let stamps = in_scope(&[conditions.bears_on_stamps(), cel::not(&owners)]);
    let denials = conditions.is_checked(Action::Deny);
    let denied_in = denying_namespaces(&conditions);
    let not_denied = if denied_in.is_empty() { cel::not(&denials) } else { cel::TRUE.into() };
    let warnings = in_scope(&[conditions.is_checked(Action::Warn), not_denied]);
    vec![
        by_our_label("copies.ownerstamp.io", "Exists"),
        hook("workloads.ownerstamp.io", &shortcut, &not_opted_out, cel::TRUE.into()),
        by_our_label("declared.ownerstamp.io", "DoesNotExist"),
        hook("stamps.ownerstamp.io", &writes, &not_opted_out, stamps),
        hook("owners.ownerstamp.io", &writes, &[], in_scope(&[owners])),
        hook("warnings.ownerstamp.io", &writes, &[], warnings),
        hook("denials.ownerstamp.io", &[&*writes, &shortcut].concat(), &denied_in, in_scope(&[denials])),
        hook("orphans.ownerstamp.io", &deletes, &[], conditions.orphans()),
    ]
}

fn selector(requirements: Vec<LabelSelectorRequirement>) -> LabelSelector {
    LabelSelector { match_expressions: Some(requirements), match_labels: None }
}

/// The namespace labels that every denial depends on, so that writes elsewhere never wait.
fn denying_namespaces(conditions: &Conditions) -> Vec<LabelSelectorRequirement> {
    let policy = conditions.policy;
    if policy.mode == Mode::Enforce && policy.checks.deny_writes() {
        return Vec::new();
    }
    let denying = policy.rules.iter().filter(|rule| conditions.requires(rule) == Action::Deny);
    let selectors: Vec<&Selector> = denying.map(|rule| &rule.matcher.namespace_selector).collect();
    let shared = selectors.first().into_iter().flat_map(|first| &first.0);
    (shared.filter(|expression| selectors.iter().all(|selector| selector.0.contains(expression))))
        .map(|it| {
            requirement(
                it.key.as_str(),
                &format!("{:?}", it.operator),
                it.values.iter().map(|value| value.as_str()),
            )
        })
        .collect()
}

fn requirement<'a>(
    key: &str,
    operator: &str,
    values: impl IntoIterator<Item = &'a str>,
) -> LabelSelectorRequirement {
    let values: Vec<_> = values.into_iter().map(Into::into).collect();
    LabelSelectorRequirement {
        key: key.into(),
        operator: operator.into(),
        values: Some(values).filter(|values| !values.is_empty()),
    }
}

/// Exact resources and versions: some providers refuse wildcards, and a hung wildcard hook stops a cluster.
fn rules<'a>(operations: &[&str], kinds: impl IntoIterator<Item = &'a Kind>) -> Vec<RuleWithOperations> {
    let mut resources = BTreeMap::<_, Vec<_>>::new();
    for kind in kinds {
        resources
            .entry((&kind.group, &kind.versions, kind.namespaced))
            .or_default()
            .push(kind.plural.clone());
    }
    let rule =
        |((group, versions, namespaced), resources): ((&String, &Vec<String>, bool), _)| RuleWithOperations {
            api_groups: Some(vec![group.clone()]),
            api_versions: Some(versions.clone()),
            operations: Some(operations.iter().map(|&operation| operation.into()).collect()),
            resources: Some(resources),
            scope: Some(if namespaced { "Namespaced" } else { "Cluster" }.into()),
        };
    resources.into_iter().map(rule).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resources(policy: &str, hook: &str) -> Vec<String> {
        let widget = Kind::guess("example.com", "v1", "Widget", true);
        let anchor = Kind::guess(names::GROUP, "v1alpha1", "Anchor", true);
        let policy = Policy::parse("test", policy.as_bytes()).unwrap();
        let hooks = wanted(&policy, &Catalog::offline([widget, anchor]), &Settings::default());
        let hook = hooks.into_iter().find(|known| known.name.starts_with(hook)).unwrap();
        hook.rules.into_iter().flat_map(|rule| rule.resources.unwrap()).collect()
    }

    #[test]
    fn busy_kinds_and_our_own_match_no_rule() {
        let stamped = resources("", "stamps");
        assert!(stamped.contains(&"widgets".into()) && stamped.contains(&"deployments".into()));
        for hook in ["stamps", "owners", "warnings", "orphans"] {
            let listed = resources("", hook);
            assert!(
                ["pods", "leases", "events", "anchors", "*"]
                    .iter()
                    .all(|name| !listed.contains(&(*name).into()))
            );
        }
    }

    #[test]
    fn a_workload_takes_the_shortcut_unless_the_policy_could_own_or_require_it() {
        let takes = |policy| resources(policy, "workloads").contains(&"deployments".into());
        assert!(takes("{presets: [routes], rules: [{historyLimit: 0, labels: {a: b}}]}"));
        assert!(takes("rules: [{name: a, match: {kinds: [DaemonSet]}, deleteWith: creator}]"));
        assert!(!takes("rules: [{name: a, match: {kinds: [Deployment]}, deleteWith: creator}]"));
        assert!(!takes("rules: [{require: {labels: {a: b}, action: warn}}]"));
        assert!(!takes("mode: audit"));
    }

    #[test]
    fn pods_are_intercepted_once_a_rule_names_them() {
        assert!(resources("rules: [{match: {kinds: [Pod]}}]", "stamps").contains(&"pods".into()));
        assert!(resources("rules: [{name: a, deleteWith: creator-pod}]", "orphans").contains(&"pods".into()));
    }

    #[test]
    fn no_write_waits_for_a_check_unless_one_denies() {
        assert!(resources("", "denials").is_empty());
        assert!(resources("{mode: audit, checks: {brokenOwnerReference: deny}}", "denials").is_empty());
        assert!(!resources("checks: {brokenOwnerReference: deny}", "denials").is_empty());
    }

    #[test]
    fn conditions_stay_within_the_api_servers_limit_for_any_policy() {
        let rule = |n| {
            format!(
                "- {{name: r{n}, match: {{namespaces: [n{n}]}}, deleteWith: creator, require: {{labels: {{k{n}: .+}}}}}}\n"
            )
        };
        let policy =
            Policy::parse("test", format!("rules:\n{}", (0..2000).map(rule).collect::<String>()).as_bytes())
                .unwrap();
        for hook in wanted(&policy, &Catalog::offline([]), &Settings::default()) {
            assert!(hook.match_conditions.iter().all(|condition| condition.expression.len() < 100_000));
        }
    }
}
