//! What each of the chart's webhook entries intercepts.
//!
//! Rules and selectors alone give a write to at most one mutating entry, so it is decided once. Those
//! entries fail open. What has to fail closed is for the validating ones.

use std::collections::BTreeMap;

use k8s_openapi::api::admissionregistration::v1::RuleWithOperations;
use kube::core::{Expression, Selector};

use super::{Hook, condition::Condition, ties, writes::Writes};
use crate::{
    kinds::{Catalog, Kind},
    names,
    policy::{Action, Mode, Policy},
    settings::Settings,
};

pub(super) const ORPHANS: &str = "orphans.ownerstamp.io";

pub fn wanted(policy: &Policy, catalog: &Catalog, settings: &Settings) -> Vec<Hook> {
    let writes = Writes { policy, catalog };
    let kinds = || catalog.kinds().map(|kind| &**kind).filter(|kind| !settings.excludes_kind(kind));
    let intercepted = || kinds().filter(|kind| policy.intercepts(kind));
    let (always, others): (Vec<_>, Vec<_>) = intercepted().partition(|kind| policy.always_covers(kind));
    let all_writes = || rules(&["CREATE", "UPDATE"], intercepted());
    let excluded = || settings.excluded().map(String::from).collect();
    let included = || Expression::NotIn(names::NAMESPACE_NAME.into(), excluded());
    let is_tied = || Selector::from(Expression::Exists(names::OWNER_KIND.into()));
    let can_expire = || Expression::Exists(names::CAN_EXPIRE.into());

    let hooks = [
        // Every new workload and custom resource is stamped, so a condition would only cost time.
        Hook {
            namespace_selector: included().into(),
            ..Hook::new("creates.ownerstamp.io", rules(&["CREATE"], always.clone()))
        },
        Hook {
            namespace_selector: included().into(),
            condition: writes.could_be_stamped(),
            ..Hook::new(
                "stamps.ownerstamp.io",
                [rules(&["CREATE", "UPDATE"], others), rules(&["UPDATE"], always)].concat(),
            )
        },
        // A namespace selector lets every cluster-scoped object through.
        Hook {
            namespace_selector: Expression::In(names::NAMESPACE_NAME.into(), excluded()).into(),
            object_selector: is_tied(),
            condition: ties::is_in_scope(),
            ..Hook::new(
                "excluded.ownerstamp.io",
                rules(&["CREATE", "UPDATE"], intercepted().filter(|kind| kind.namespaced)),
            )
        },
        Hook {
            must_fail_closed: true,
            object_selector: is_tied(),
            condition: ties::changes_a_tie(),
            ..Hook::new("ties.ownerstamp.io", all_writes())
        },
        Hook {
            namespace_selector: [included()].into_iter().chain(denying_namespaces(policy)).collect(),
            condition: writes.could_be_denied(),
            ..Hook::new("denials.ownerstamp.io", all_writes())
        },
        Hook {
            must_fail_closed: true,
            namespace_selector: included().into(),
            condition: ties::orphans(catalog),
            ..Hook::new(
                ORPHANS,
                rules(&["DELETE"], kinds().filter(|kind| policy.intercepts_deletes(kind, settings))),
            )
        },
        // These two fail open, since the last check makes up for a renewal that was missed.
        Hook {
            namespace_selector: included().into(),
            object_selector: can_expire().into(),
            condition: writes.is_ours_to_stamp(),
            ..Hook::new("renewals.ownerstamp.io", rules(&["CREATE", "UPDATE", "DELETE"], intercepted()))
        },
        Hook {
            namespace_selector: [included(), can_expire()].into_iter().collect(),
            condition: ties::is_in_scope(),
            ..Hook::new(
                "deploys.ownerstamp.io",
                rules(&["CREATE", "UPDATE"], kinds().filter(|kind| settings.is_deployed(kind))),
            )
        },
        Hook {
            must_fail_closed: true,
            condition: ties::is_collected(),
            ..Hook::new("last-check.ownerstamp.io", rules(&["DELETE"], intercepted()))
        },
    ];
    let or_idle =
        |hook: Hook| if hook.condition == Condition::FALSE { Hook::new(hook.name, Vec::new()) } else { hook };
    hooks.map(or_idle).into()
}

/// The namespace labels that every denial depends on, so that writes elsewhere never fail in an outage.
fn denying_namespaces(policy: &Policy) -> Vec<Expression> {
    if policy.mode == Mode::Enforce && policy.checks.deny_writes() {
        return Vec::new();
    }
    let denying = policy.rules.iter().filter(|rule| policy.requires(rule) == Action::Deny);
    let selectors: Vec<_> = denying.map(|rule| &rule.matcher.namespace_selector.0).collect();
    let shared = selectors.first().into_iter().copied().flatten();
    shared.filter(|expression| selectors.iter().all(|it| it.contains(expression))).map(Into::into).collect()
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
        for hook in ["creates", "stamps", "excluded", "ties", "orphans", "last-check"] {
            let listed = resources("", hook);
            assert!(
                ["pods", "leases", "events", "anchors", "*"]
                    .iter()
                    .all(|name| !listed.contains(&(*name).into()))
            );
        }
    }

    #[test]
    fn an_untied_object_meets_only_short_conditions() {
        let hooks = wanted(&Policy::default(), &Catalog::offline([]), &Settings::default());
        for hook in hooks.iter().filter(|hook| hook.object_selector.selects_all()) {
            assert!(hook.condition.to_string().len() < 4096, "{}: {}", hook.name, hook.condition);
        }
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
            assert!(hook.condition.to_string().len() < 100_000);
        }
    }
}
