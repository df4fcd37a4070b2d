//! Who is bound to which role, and the bindings that have lost either side.

use std::collections::{BTreeMap, HashMap, HashSet};

use k8s_openapi::api::rbac::v1::{AggregationRule, PolicyRule, Subject};
use kube::core::{Selector, SelectorExt};

use super::{Check, Finding, Scene, Seen, conventions, do_not_exist};
use crate::{
    inventory::{Failure, Graph, Index},
    kinds::Kind,
    settings::Settings,
    values::OwnerId,
};

const GROUP: &str = "rbac.authorization.k8s.io";

#[derive(Default)]
pub(super) struct Notes {
    bindings: Vec<Binding>,
    aggregators: Vec<Selector>,
    /// Of the ClusterRoles that have any.
    labels: HashMap<Index, BTreeMap<String, String>>,
    /// The roles that may read ConfigMaps or Secrets of any name.
    config_readers: HashSet<OwnerId>,
    pod_creators: HashSet<OwnerId>,
}

struct Binding {
    index: Index,
    role: OwnerId,
    accounts: Vec<OwnerId>,
    /// Whether it has a subject of which the API cannot say that it is gone.
    has_others: bool,
    is_suspect: bool,
}

pub(super) fn reads(kind: &Kind) -> bool {
    kind.group == GROUP
}

pub(super) fn is_role(kind: &Kind) -> bool {
    reads(kind) && kind.kind.ends_with("Role")
}

impl Notes {
    pub fn note(&mut self, seen @ Seen { node, object, .. }: &Seen) {
        if !is_role(&node.kind) {
            self.bindings.extend(reads(&node.kind).then(|| Binding::of(seen)).flatten());
            return;
        }
        let rule: AggregationRule = object.get(&["aggregationRule"]).unwrap_or_default();
        // One that cannot be understood selects everything.
        let selectors = rule.cluster_role_selectors.into_iter().flatten();
        self.aggregators.extend(selectors.map(|it| Selector::try_from(it).unwrap_or_default()));
        if !node.kind.namespaced && object.meta.labels.entries() > 0 {
            let labels = object.meta.labels.iter().map(|(key, value)| (key.into(), value.into()));
            self.labels.insert(seen.index, labels.collect());
        }
        let rules: Vec<PolicyRule> = object.get(&["rules"]).unwrap_or_default();
        let reads_config = allows(&rules, &["get", "list", "watch"], &["configmaps", "secrets"]);
        self.config_readers.extend(reads_config.then(|| node.id()));
        self.pod_creators.extend(allows(&rules, &["create"], &["pods"]).then(|| node.id()));
    }

    pub fn bound_roles(&self) -> HashSet<&OwnerId> {
        self.bindings.iter().map(|binding| &binding.role).collect()
    }

    pub fn is_aggregated(&self, cluster_role: Index) -> bool {
        let labels = self.labels.get(&cluster_role).cloned().unwrap_or_default();
        self.aggregators.iter().any(|selector| selector.matches(&labels))
    }

    /// The namespaces that have a ServiceAccount which may read ConfigMaps or Secrets of any name.
    pub fn namespaces_that_read_config(&self, graph: &Graph) -> HashSet<&str> {
        let may_read = |it: &&Binding| self.config_readers.contains(&it.role) || !graph.would_hold(&it.role);
        let accounts = self.bindings.iter().filter(may_read).flat_map(|binding| &binding.accounts);
        accounts.filter_map(|account| account.namespace.as_deref()).collect()
    }

    /// Those in which a ServiceAccount may create pods, as a CI runner's does, or that have such an account.
    pub fn namespaces_that_create_pods<'a>(&'a self, graph: &'a Graph) -> HashSet<&'a str> {
        let may_create = |it: &&Binding| {
            self.pod_creators.contains(&it.role) || (!graph.would_hold(&it.role) && it.role.name != "view")
        };
        let places = self.bindings.iter().filter(may_create).flat_map(|binding| {
            binding
                .accounts
                .iter()
                .map(|account| graph[binding.index].namespace.as_deref().or(account.namespace.as_deref()))
        });
        places.flatten().collect()
    }

    pub async fn dead_bindings(&self, scene: &Scene<'_>, graph: &Graph) -> Result<Vec<Finding>, Failure> {
        let suspects = || self.bindings.iter().filter(|binding| binding.is_suspect);
        let roles = scene.gone(graph, suspects().map(|it| &it.role)).await?;
        let accounts =
            scene.gone(graph, suspects().filter(|it| !it.has_others).flat_map(|it| &it.accounts)).await?;
        let finding = |binding: &Binding| {
            let has_nobody = !binding.has_others && binding.accounts.iter().all(|id| accounts.contains(id));
            let missing = if roles.contains(&binding.role) {
                std::slice::from_ref(&binding.role)
            } else {
                Some(&binding.accounts[..]).filter(|all| has_nobody && !all.is_empty())?
            };
            Some(scene.left_over(Check::DeadBinding, graph, binding.index, do_not_exist(missing)))
        };
        Ok(suspects().filter_map(finding).collect())
    }
}

impl Binding {
    fn of(seen @ Seen { node, object, .. }: &Seen) -> Option<Self> {
        let [kind, name] = ["kind", "name"].map(|key| object.get::<String, _>(&["roleRef", key]));
        let (kind, own) = (kind?, node.namespace.as_deref());
        let role = OwnerId::new(&Kind::guess(GROUP, "v1", &kind, kind == "Role"), own, &name?);
        let subjects: Vec<Subject> = object.get(&["subjects"]).unwrap_or_default();
        let account = |subject: &Subject| {
            let namespace = subject.namespace.as_deref().filter(|it| !it.is_empty()).or(own)?;
            // A control plane creates its controllers' ServiceAccounts when it needs them, or never.
            (subject.kind == "ServiceAccount" && !Settings::is_system(namespace)).then(|| {
                OwnerId::new(&Kind::guess("", "v1", "ServiceAccount", true), Some(namespace), &subject.name)
            })
        };
        let accounts = Vec::from_iter(subjects.iter().filter_map(account));
        let is_suspect = seen.is_suspect() && !conventions::is_the_platforms(object);
        Some(Self {
            index: seen.index,
            role,
            has_others: accounts.len() < subjects.len(),
            accounts,
            is_suspect,
        })
    }
}

/// For any name, in the core group.
fn allows(rules: &[PolicyRule], verbs: &[&str], resources: &[&str]) -> bool {
    let has = |list: &[String], wanted: &[&str]| list.iter().any(|it| it == "*" || wanted.contains(&&**it));
    rules.iter().any(|rule| {
        rule.resource_names.as_ref().is_none_or(Vec::is_empty)
            && has(rule.api_groups.as_deref().unwrap_or_default(), &[""])
            && has(rule.resources.as_deref().unwrap_or_default(), resources)
            && has(&rule.verbs, verbs)
    })
}
