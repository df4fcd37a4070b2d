//! Finds the resources that a platform does not let a webhook name, by dry runs. Its message is no help:
//! each platform words it differently.

use std::collections::BTreeSet;

use k8s_openapi::api::admissionregistration::v1::RuleWithOperations;

use super::{Hook, probe};

/// A platform that refuses even these objects to something else than a resource.
const ESSENTIAL: &str = "deployments.apps";

/// `accepts` tries hooks out. Returns names like `widgets.example.com`, and none if leaving some out is no cure.
pub(super) async fn find<Trial: Future<Output = anyhow::Result<bool>>>(
    hooks: &[Hook],
    accepts: impl Fn(Vec<Hook>) -> Trial,
) -> anyhow::Result<BTreeSet<String>> {
    let mut refused = BTreeSet::new();
    if !accepts(narrowed(hooks, &[])).await? {
        return Ok(refused);
    }
    let rules = hooks.iter().filter(|hook| hook.name != probe::ENTRY).flat_map(|hook| &hook.rules);
    let named = rules.flat_map(|rule| rule.resources.iter().flatten().map(|plural| name(rule, plural)));
    let all = Vec::from_iter(named.collect::<BTreeSet<_>>());
    let mut suspects = vec![&all[..]];
    while let Some(names) = suspects.pop() {
        if accepts(narrowed(hooks, names)).await? {
            continue;
        }
        match names {
            [] | [_] => refused.extend(names.iter().cloned()),
            _ => suspects.extend(<[_; 2]>::from(names.split_at(names.len() / 2))),
        }
    }
    // A policy that came into force during the search makes whatever was tried next look refused.
    Ok(if accepts(narrowed(hooks, &[])).await? { refused } else { BTreeSet::new() })
}

fn narrowed(hooks: &[Hook], names: &[String]) -> Vec<Hook> {
    let mut hooks = hooks.to_vec();
    for hook in hooks.iter_mut().filter(|hook| hook.name != probe::ENTRY) {
        hook.rules.retain_mut(|rule| {
            let mut resources = rule.resources.take().unwrap_or_default();
            resources.retain(|plural| {
                let name = name(rule, plural);
                name == ESSENTIAL || names.contains(&name)
            });
            !rule.resources.insert(resources).is_empty()
        });
    }
    hooks
}

/// Each of our rules is for one group.
fn name(rule: &RuleWithOperations, plural: &str) -> String {
    match rule.api_groups.iter().flatten().find(|group| !group.is_empty()) {
        Some(group) => format!("{plural}.{group}"),
        None => plural.into(),
    }
}

#[cfg(test)]
mod tests {
    use std::future::ready;

    use super::*;
    use crate::{kinds::Catalog, policy::Policy, register::wanted, settings::Settings};

    async fn found_under_a_platform_that_refuses(words: &[&str]) -> Vec<String> {
        let hooks = wanted(&Policy::default(), &Catalog::offline([]), &Settings::default());
        let accepts = |hooks: Vec<Hook>| {
            let rules = serde_json::json!(Vec::from_iter(hooks.iter().map(|hook| &hook.rules))).to_string();
            ready(Ok(!words.iter().any(|word| rules.contains(&format!("\"{word}\"")))))
        };
        Vec::from_iter(find(&hooks, accepts).await.unwrap())
    }

    #[tokio::test]
    async fn exactly_the_refused_resources_are_found() {
        assert_eq!(
            found_under_a_platform_that_refuses(&["persistentvolumes", "clusterroles", "nodes"]).await,
            ["clusterroles.rbac.authorization.k8s.io", "persistentvolumes"]
        );
    }

    #[tokio::test]
    async fn no_resource_is_blamed_for_a_refusal_of_something_else() {
        assert!(found_under_a_platform_that_refuses(&["DELETE"]).await.is_empty());
    }
}
