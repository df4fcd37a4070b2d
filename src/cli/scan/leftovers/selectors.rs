//! Services and PodDisruptionBudgets that select no pod and no pod template.

use std::collections::HashSet;

use super::{
    Check, Finding, Key, Scene, Seen,
    uses::{self, Uses},
};
use crate::{
    cli::scan::{Confidence, Size},
    inventory::{Graph, Index},
    kinds::Kind,
    object::{Object, Text},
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
        }
    }

    pub fn find(self, scene: &Scene, graph: &Graph, uses: &Uses) -> Vec<Finding> {
        if !Uses::are_complete(scene, graph) {
            return Vec::new();
        }
        let knows_slices = scene.has_listed(graph, |kind| kind.is("discovery.k8s.io", "EndpointSlice"));
        // A custom workload that could not be read may have a template, though it has no pod and no revision.
        let knows_all = scene.has_listed(graph, |kind| uses::reads(scene, kind));
        let finding = |(index, target, size): (Index, Target, _)| {
            let node = &graph[index];
            let check = match target.kind {
                UsedKind::DisruptionBudget => Check::DeadBudget,
                _ if !knows_slices || self.fed.contains(&(node.namespace.clone(), node.name.clone())) => {
                    return None;
                }
                _ => Check::DeadService,
            };
            let reason = "its selector matches no pod and no pod template";
            let confidence = if knows_all { check.confidence() } else { Confidence::Likely };
            (uses.is_unused(node.namespace.as_deref(), &target)).then(|| Finding {
                size,
                confidence,
                ..scene.left_over(check, graph, index, reason)
            })
        };
        self.suspects.into_iter().filter_map(finding).collect()
    }
}
