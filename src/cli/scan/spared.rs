//! What `clean` leaves alone although it is a leftover.

use std::collections::HashSet;

use super::{Spared, leftovers::runs_again};
use crate::{
    inventory::{Graph, Index, Node},
    object::Object,
    values::OwnerId,
};

/// By what the object says of itself.
pub(super) fn by_its_markers(node: &Node, object: &Object) -> Option<Spared> {
    let is_applied_job = || node.kind.is("batch", "Job") && runs_again(object);
    (object.keep_marker().map(Spared::KeepMarker))
        // A ReplicaSet has its Deployment's annotations.
        .or_else(|| object.tracker().filter(|_| !object.is_controlled()).map(Spared::Tracked))
        .or_else(|| is_applied_job().then_some(Spared::AppliedJob))
}

/// Who goes with whom, by ownerReferences and by Anchors.
pub(super) struct Ownership<'a> {
    graph: &'a Graph,
    anchored: HashSet<&'a OwnerId>,
}

impl<'a> Ownership<'a> {
    pub fn of(graph: &'a Graph) -> Self {
        let anchors = graph.anchors().flat_map(|it| graph[it].anchor());
        Self { graph, anchored: anchors.flat_map(|(spec, _)| &spec.owners).collect() }
    }

    /// Whether more would go with it than its own pods, or a Service's EndpointSlices.
    pub fn owns_others(&self, owner: Index) -> bool {
        let graph = self.graph;
        let is_its_own = |index: &Index| {
            let node = &graph[*index];
            (node.kind.is("", "Pod") || node.kind.is("discovery.k8s.io", "EndpointSlice"))
                && node.controller().is_some_and(|it| *it.uid == *graph[owner].uid)
                && graph.dependents(*index).is_empty()
                && !self.anchored.contains(&node.id())
        };
        self.anchored.contains(&graph[owner].id()) || !graph.dependents(owner).iter().all(is_its_own)
    }
}
