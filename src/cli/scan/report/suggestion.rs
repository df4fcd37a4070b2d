//! The policy that would have prevented a scan's findings.
//!
//! It gets pasted unread, so it has a line only for leftovers that were found, and none that could take a wanted
//! object for one: nothing for Services, RBAC, config with a plain name, or namespaces that are merely idle.

use std::collections::{BTreeMap, BTreeSet};

use super::{Check, Confidence, Finding, Report, Spared};
use crate::{cli::terminal::counted, policy::Policy};

const DAY: u32 = 24 * 3600;
/// The last word before the number, in the name of a namespace that was made for one change.
const PREVIEW_WORDS: [&str; 5] = ["pr", "mr", "preview", "review", "ephemeral"];
/// With what each deletes.
const PRESETS: [(&str, &str); 5] = [
    ("routes", "a route, once its Services are gone"),
    ("jobs", "a one-off Job, a day after it has finished"),
    ("autoscalers", "an autoscaler, once its target is gone"),
    ("generated-config", "kustomize's config, once no workload uses it"),
    ("statefulset-claims", "a PVC AND ITS DATA, 7 days after its StatefulSet"),
];

pub(super) struct Suggestion {
    /// It loads as a policy of its own too. `None` if the installed one has all that would help.
    pub yaml: Option<String>,
    /// How many leftovers it prevents.
    pub preventable: usize,
}

impl Suggestion {
    pub fn heading(&self, leftovers: usize) -> String {
        let leftovers = counted(leftovers, "leftover");
        format!("Added to your policy, these lines would have prevented {} of {leftovers}", self.preventable)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Measure<'a> {
    HistoryLimit,
    Preset {
        name: &'static str,
        deletes: &'static str,
    },
    UnusedBudgets,
    /// For the namespaces whose names are this prefix and a number.
    Previews(&'a str),
}

impl Report<'_> {
    pub(super) fn suggestion(&self) -> Suggestion {
        let previews = self.preview_prefixes();
        let mut measures = BTreeMap::<_, usize>::new();
        for measure in self.leftovers().filter_map(|finding| self.measure(finding, &previews)) {
            *measures.entry(measure).or_default() += 1;
        }
        measures.retain(|measure, _| !self.is_in_force(*measure));
        let yaml = (!measures.is_empty()).then(|| self.yaml(&measures));
        Suggestion { yaml, preventable: measures.values().sum() }
    }

    fn measure<'a>(&'a self, finding: &Finding, previews: &BTreeSet<&str>) -> Option<Measure<'a>> {
        let name = &*self.graph[finding.object].name;
        // No rule reaches these.
        if matches!(finding.spared, Some(Spared::KeepMarker(_) | Spared::Tracked(_) | Spared::AppliedJob)) {
            return None;
        }
        match finding.check {
            Check::OldHistory => Some(Measure::HistoryLimit),
            Check::DeadBudget => {
                (finding.confidence == Confidence::Certain).then_some(Measure::UnusedBudgets)
            }
            Check::IdleNamespace => {
                preview_prefix(name).filter(|it| previews.contains(it)).map(Measure::Previews)
            }
            _ => PRESETS
                .into_iter()
                .find(|(name, _)| finding.preset == Some(name))
                .map(|(name, deletes)| Measure::Preset { name, deletes }),
        }
    }

    fn preview_prefixes(&self) -> BTreeSet<&str> {
        let namespaces = self.graph.nodes.iter().filter(|node| node.kind.is_namespace());
        preview_families(&Vec::from_iter(namespaces.map(|node| &*node.name)))
    }

    fn is_in_force(&self, measure: Measure) -> bool {
        let installation = self.scene.installation;
        match measure {
            Measure::HistoryLimit => installation.is_installed || self.scene.criteria.is_trial,
            _ => installation.policy.rules.iter().any(|rule| rule.name() == measure.rule_name()),
        }
    }

    fn yaml(&self, measures: &BTreeMap<Measure, usize>) -> String {
        let policy = &self.scene.installation.policy;
        let days = self.scene.criteria.thresholds.idle.0.div_ceil(DAY).max(7);
        let (mut settings, mut presets, mut rules) = (String::new(), String::new(), String::new());
        for (measure, count) in measures {
            let (found, rule) = (counted(*count, "leftover"), measure.rule_name());
            match measure {
                Measure::HistoryLimit => {
                    settings += &format!("historyLimit: {}  # {found}\n", policy.history_limit.0)
                }
                Measure::Preset { name, deletes } => {
                    presets += &format!("  - {name}  # {found}; deletes {deletes}\n")
                }
                Measure::UnusedBudgets => {
                    rules += &format!(
                        "  - name: {rule}  # {found}; deletes a PodDisruptionBudget 7 days after its last workload\n    \
                         match: {{kinds: [PodDisruptionBudget]}}\n    \
                         deleteWhen: unused\n    \
                         deleteDelay: 7d\n"
                    );
                }
                Measure::Previews(prefix) => {
                    rules += &format!(
                        "  - name: {rule}  # {found}; deletes such a namespace AND ALL IN IT, {days} days after its last deploy\n    \
                         match: {{kinds: [Namespace], names: [\"{prefix}*\"]}}\n    \
                         deleteAfter: {days}d\n"
                    );
                }
            }
        }
        // The list replaces the installed one.
        if !presets.is_empty() {
            presets =
                installed_presets(policy).map(|name| format!("  - {name}\n")).chain([presets]).collect();
        }
        let lists =
            [("presets", presets), ("rules", rules)].into_iter().filter(|(_, items)| !items.is_empty());
        lists.fold(settings, |yaml, (key, items)| format!("{yaml}{key}:\n{items}"))
    }
}

impl Measure<'_> {
    fn rule_name(self) -> String {
        match self {
            Self::HistoryLimit => String::new(),
            Self::Preset { name, .. } => format!("preset:{name}"),
            Self::UnusedBudgets => "unused-budgets".into(),
            Self::Previews(prefix) => format!("expire-{}", prefix.trim_end_matches('-')),
        }
    }
}

fn installed_presets(policy: &Policy) -> impl Iterator<Item = &str> {
    policy.rules.iter().filter_map(|rule| rule.name().strip_prefix("preset:"))
}

/// `shop-pr-` of `shop-pr-12`.
fn preview_prefix(namespace: &str) -> Option<&str> {
    let (stem, number) = namespace.rsplit_once('-')?;
    let is_a_preview = number.bytes().all(|byte| byte.is_ascii_digit())
        && stem.rsplit('-').next().is_some_and(|word| PREVIEW_WORDS.contains(&word));
    is_a_preview.then(|| &namespace[..=stem.len()])
}

/// The prefixes that several previews share, and no other namespace: a rule's glob would take that one too.
fn preview_families<'a>(namespaces: &[&'a str]) -> BTreeSet<&'a str> {
    let mut prefixes = BTreeSet::from_iter(namespaces.iter().filter_map(|name| preview_prefix(name)));
    prefixes.retain(|prefix| {
        let matched = Vec::from_iter(namespaces.iter().filter(|name| name.starts_with(prefix)));
        matched.len() > 1 && matched.iter().all(|name| preview_prefix(name) == Some(prefix))
    });
    prefixes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_numbered_previews_whose_glob_takes_nothing_else_are_a_family() {
        let families = |names: &[&'static str]| Vec::from_iter(preview_families(names));
        assert_eq!(
            families(&["pr-1", "pr-22", "prod", "shop-preview-3", "shop-preview-4"]),
            ["pr-", "shop-preview-"]
        );
        for wanted in [
            &["pr-1", "pr-2", "pr-tools"][..],
            &["pr-1", "pr-2", "pr-2-database"],
            &["pr-1"],
            &["customer-1", "customer-2"],
            &["gdpr-1", "gdpr-2"],
            &["preview-shop", "preview-blog"],
        ] {
            assert_eq!(families(wanted), [""; 0], "{wanted:?}");
        }
    }
}
