//! Which revisions Kubernetes' controllers delete under a history limit.

use std::collections::HashSet;

use super::{Detail, Graph, Index};
use crate::{kinds::Kind, object::Object};

const DEPLOYMENT_REVISION: &str = "deployment.kubernetes.io/revision";
const POD_REVISION: &str = "controller-revision-hash";

#[derive(Clone)]
pub struct Workload {
    /// The revisions that a StatefulSet's status names.
    running: Vec<String>,
}

pub(super) fn is_revision(kind: &Kind) -> bool {
    kind.is("apps", "ReplicaSet") || kind.is("apps", "ControllerRevision")
}

pub(super) fn detail(kind: &Kind, object: &Object) -> Option<Detail> {
    Some(match (&*kind.group, &*kind.kind) {
        ("", "Pod") => Detail::Pod { revision: object.label(POD_REVISION)?.into() },
        ("apps", "ControllerRevision") => Detail::Revision { number: object.get(&["revision"]), pods: 0 },
        ("apps", "ReplicaSet") => Detail::Revision {
            number: object.annotation(DEPLOYMENT_REVISION).and_then(|number| number.parse().ok()),
            pods: object.get(&["spec", "replicas"]).max(object.get(&["status", "replicas"]))?,
        },
        _ if kind.is_workload() => {
            let named = ["currentRevision", "updateRevision"].map(|key| object.get(&["status", key]));
            Detail::Workload(Box::new(Workload { running: named.into_iter().flatten().collect() }))
        }
        _ => return None,
    })
}

impl Graph {
    /// The kinds that [`Self::surplus`] has to see.
    pub fn bears_on_history(kind: &Kind) -> bool {
        kind.is_workload() || is_revision(kind) || kind.is("", "Pod")
    }

    /// The revisions of a workload, oldest first.
    pub fn revisions(&self, workload: Index) -> Vec<Index> {
        let revision = |index: &Index| match self[*index].detail {
            Detail::Revision { number, .. } if !self[*index].is_terminating => Some((number, *index)),
            _ => None,
        };
        let mut revisions = Vec::from_iter(self.controlled_by(workload).filter_map(|index| revision(&index)));
        revisions.sort();
        revisions.into_iter().map(|(_, index)| index).collect()
    }

    fn controlled_by(&self, owner: Index) -> impl Iterator<Item = Index> {
        let is_its =
            move |index: &Index| self[*index].controller().is_some_and(|it| *it.uid == *self[owner].uid);
        self.dependents(owner).iter().copied().filter(is_its)
    }

    /// The revisions of a workload that a limit of `keep` deletes, oldest first.
    pub fn surplus(&self, index: Index, keep: i64) -> Vec<Index> {
        let workload = &self[index];
        let Detail::Workload(status) = &workload.detail else { return Vec::new() };
        if workload.kind.kind != "Deployment" && self.gaps.iter().any(|gap| gap.what == "pods") {
            return Vec::new();
        }
        let mut running: HashSet<&str> = status.running.iter().map(String::as_str).collect();
        let mut revisions = Vec::new();
        for index in self.controlled_by(index) {
            let node = &self[index];
            match &node.detail {
                Detail::Pod { revision } => _ = running.insert(revision),
                Detail::Revision { number, pods } if !node.is_terminating => {
                    revisions.push((*number, *pods, index))
                }
                _ => {}
            }
        }
        // A DaemonSet's pods name only the hash at the end of their revision's name.
        let is_idle = |(_, pods, index): &(_, i64, Index)| {
            let name = &*self[*index].name;
            *pods == 0
                && !running.contains(name)
                && !name.rsplit('-').take(1).any(|hash| running.contains(hash))
        };
        revisions.sort();
        revisions.pop();

        let keep = usize::try_from(keep).unwrap_or(usize::MAX);
        // A StatefulSet counts only idle revisions. A Deployment spares a busy one and takes no other
        // in its place, while a DaemonSet does.
        if workload.kind.kind == "StatefulSet" {
            revisions.retain(is_idle);
        }
        let excess = revisions.len().saturating_sub(keep);
        if workload.kind.kind == "Deployment" {
            revisions.truncate(excess);
        }
        revisions.into_iter().filter(is_idle).take(excess).map(|(.., index)| index).collect()
    }
}
