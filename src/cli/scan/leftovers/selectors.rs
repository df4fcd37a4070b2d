//! Services and PodDisruptionBudgets that select no pod and no pod template.

use std::{
    collections::HashSet,
    hash::{DefaultHasher, Hash, Hasher},
};

use super::{
    Check, Finding, Key, Scene, Seen, autoscalers,
    mentions::is_foreign,
    rbac,
    uses::{self, Uses},
    words::{values_below, words},
};
use crate::{
    cli::scan::{Confidence, Size},
    inventory::{Graph, Index},
    kinds::Kind,
    object::{Object, Text},
    policy::is_route,
    usage::{Target, UsedKind},
};

const SERVICE_NAME: &str = "kubernetes.io/service-name";
const SLICE_MANAGER: &str = "endpointslice.kubernetes.io/managed-by";
const BY_SELECTOR: &str = "endpointslice-controller.k8s.io";

#[derive(Default)]
pub(super) struct Notes {
    suspects: Vec<(Index, Target, Option<Size>)>,
    /// The Services, by namespace and name, that have endpoints from elsewhere, such as another cluster.
    fed: HashSet<Key>,
    /// By `word_in`, the names and values of the custom resources that could be behind pods.
    custom_words: HashSet<u64>,
}

fn word_in(namespace: Option<&str>, word: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    (namespace, word).hash(&mut hasher);
    hasher.finish()
}

/// Routes, autoscalers and monitors only follow pods, and are left over together with them.
fn could_make_pods(kind: &Kind) -> bool {
    is_foreign(kind) && !is_route(kind) && !autoscalers::reads(kind) && !kind.kind.ends_with("Monitor")
}

pub(super) fn reads(kind: &Kind) -> bool {
    UsedKind::of(kind).is_some_and(|kind| !kind.is_needed_by_pods())
}

pub(super) fn size(service: &Object) -> Option<Size> {
    has_type(service, "LoadBalancer").then(|| Size { load_balancers: 1, ..Size::default() })
}

fn has_type(service: &Object, name: &str) -> bool {
    service.get(&["spec", "type"]).is_some_and(|it: Text| &*it == name)
}

impl Notes {
    pub fn note(&mut self, seen @ Seen { node, object, .. }: &Seen) {
        if node.kind.is("discovery.k8s.io", "EndpointSlice")
            && object.label(SLICE_MANAGER) != Some(BY_SELECTOR)
        {
            self.fed.extend(object.label(SERVICE_NAME).map(|name| (node.namespace.clone(), name.into())));
        } else if reads(&node.kind) && seen.is_suspect() && !has_type(object, "ExternalName") {
            self.suspects.extend(Target::of(&node.kind, object).map(|it| (seen.index, it, size(object))));
        } else if could_make_pods(&node.kind) {
            let mut note = |text| {
                self.custom_words.extend(words(text).map(|word| word_in(node.namespace.as_deref(), word)))
            };
            note(object.name());
            object.at(&["spec"]).inspect(|spec| values_below(spec.get(), |_| true, note));
        }
    }

    pub fn find(self, scene: &Scene, graph: &Graph, uses: &Uses, rbac: &rbac::Notes) -> Vec<Finding> {
        if !Uses::are_complete(scene, graph) {
            return Vec::new();
        }
        let knows_slices = scene.has_listed(graph, |kind| kind.is("discovery.k8s.io", "EndpointSlice"));
        // A custom workload that could not be read may have a template, though it has no pod and no revision.
        let knows_all = scene.has_listed(graph, |kind| uses::reads(scene, kind));
        let pod_makers = rbac.namespaces_that_create_pods(graph);
        let doubt = |namespace: Option<&str>, target: &Target| {
            let mut values =
                target.selector.iter().flat_map(|it| it.match_labels.iter().flatten()).peekable();
            let is_in_a_custom_resource = values.peek().is_some()
                && values.all(|(_, value)| self.custom_words.contains(&word_in(namespace, value)));
            if let Some(user) = uses.near_user_of(namespace, target) {
                Some(format!("the pods of {user} lack only some of its labels"))
            } else if is_in_a_custom_resource {
                Some("a custom resource has its labels' values, and may create such pods".into())
            } else if namespace.is_some_and(|it| pod_makers.contains(it)) {
                Some("a ServiceAccount may create pods here".into())
            } else {
                (!knows_all)
                    .then(|| "a custom workload that could not be read may have such a template".into())
            }
        };
        let finding = |(index, target, size): (Index, Target, _)| {
            let node = &graph[index];
            let check = match target.kind {
                UsedKind::DisruptionBudget => Check::DeadBudget,
                _ if !knows_slices || self.fed.contains(&(node.namespace.clone(), node.name.clone())) => {
                    return None;
                }
                _ => Check::DeadService,
            };
            let namespace = node.namespace.as_deref();
            uses.is_unused(namespace, &target).then(|| {
                let reason = "its selector matches no pod and no pod template";
                let (reason, confidence) = match doubt(namespace, &target) {
                    Some(doubt) => (format!("{reason}, but {doubt}"), Confidence::Likely),
                    None => (reason.into(), check.confidence()),
                };
                Finding { size, confidence, ..scene.left_over(check, graph, index, reason) }
            })
        };
        self.suspects.into_iter().filter_map(finding).collect()
    }
}
