//! Ownerless ReplicaSets, and terminated pods that nothing will clear.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Check, Finding, Fix, Scene, Seen, jobs};
use crate::{
    cli::{scan::spared::Ownership, terminal::counted},
    inventory::{Detail, Failure, Gap, Graph, Index, Query},
    object::Object,
};

const TERMINATED: &str = "status.phase!=Pending,status.phase!=Running,status.phase!=Unknown";

#[derive(Default)]
pub(super) struct Notes {
    ownerless: Vec<Index>,
    /// The pods that nobody has said to keep.
    pods: HashSet<Index>,
    /// Finished Jobs that neither a time to live nor an owner will remove.
    lasting_jobs: HashMap<Index, Rerun>,
}

/// Whether deleting the Job would get it run again.
struct Rerun(bool);

impl Notes {
    pub fn note(&mut self, &Seen { index, node, object, is_in_scope, .. }: &Seen) {
        if !is_in_scope || object.keep_marker().is_some() {
            return;
        }
        match (&*node.kind.group, &*node.kind.kind) {
            ("apps", "ReplicaSet") if node.references.is_empty() => self.ownerless.push(index),
            ("", "Pod") => _ = self.pods.insert(index),
            ("batch", "Job") if node.references.is_empty() && jobs::lasting_end(object).is_some() => {
                _ = self.lasting_jobs.insert(index, Rerun(jobs::runs_again(object)))
            }
            _ => {}
        }
    }

    /// An operator may read a terminated pod's result, or run it again once it is gone.
    fn is_abandoned(&self, graph: &Graph, pod: Index) -> bool {
        let is_done_with = |owner: Index| {
            let kind = &graph[owner].kind;
            let replaces_pods = kind.is("apps", "ReplicaSet")
                || kind.is("apps", "DaemonSet")
                || kind.is("", "ReplicationController");
            replaces_pods || self.lasting_jobs.contains_key(&owner)
        };
        self.pods.contains(&pod)
            && graph[pod].references.iter().all(|it| graph.with_uid(&it.uid).is_some_and(is_done_with))
    }
}

/// The pods of the Jobs among the `others` go with those.
pub(super) async fn find(
    scene: &Scene<'_>,
    graph: &Graph,
    notes: Notes,
    others: &[Finding],
    gaps: &mut Vec<Gap>,
) -> Result<Vec<Finding>, Failure> {
    let mut findings: Vec<_> =
        notes.ownerless.iter().filter_map(|index| ownerless(scene, graph, *index)).collect();
    if notes.pods.is_empty() || !scene.criteria.wants(Check::TerminatedPod) {
        return Ok(findings);
    }
    let query = Query { namespace: scene.criteria.namespace, fields: Some(TERMINATED), ..Query::default() };
    let reported: HashSet<_> =
        others.iter().filter(|it| it.check == Check::FinishedJob).map(|it| it.object).collect();
    let job_of = |pod: Index| {
        graph.with_uid(&graph[pod].controller()?.uid).filter(|it| notes.lasting_jobs.contains_key(it))
    };
    let mut piles = BTreeMap::<_, Vec<_>>::new();
    let keep = |_: &_, pod: &Object, _: &str| {
        let pod = pod.meta.uid.as_ref().and_then(|uid| graph.with_uid(uid));
        if let Some(pod) = pod.filter(|pod| {
            notes.is_abandoned(graph, *pod) && job_of(*pod).is_none_or(|job| !reported.contains(&job))
        }) {
            piles.entry(graph[pod].namespace.as_deref()).or_default().push(pod);
        }
    };
    gaps.extend(
        scene.survey.list(scene.survey.catalog.get("", "Pod").map(|kind| (kind, query)), keep).await?,
    );

    let ownership = Ownership::of(graph);
    for (namespace, pile) in
        piles.into_iter().filter(|(_, pile)| pile.len() >= scene.criteria.thresholds.pod_pile)
    {
        for &pod in &pile {
            let owns = ownership.owns_others(pod);
            let also = if owns { ", and other objects go with it" } else { "" };
            let reason = format!("one of {} in its namespace{also}", counted(pile.len(), "terminated pod"));
            if let Some(job) = job_of(pod).filter(|job| !notes.lasting_jobs[job].0 && !owns) {
                let name = graph[job].short();
                let asks = ownership.owns_others(job).then_some("--interactive");
                let cure = scene
                    .shell
                    .kubectl(&Vec::from_iter(["delete", &name].into_iter().chain(asks)), namespace);
                findings.push(Check::TerminatedPod.finds(
                    pod,
                    format!("{reason}; {name} has finished"),
                    cure,
                ));
                continue;
            }
            // The selector spares a running pod that has taken the name since.
            let selector = format!("metadata.name={},{TERMINATED}", graph[pod].name);
            let words = ["delete", "pods", "--field-selector", &selector].into_iter();
            let cure =
                scene.shell.kubectl(&Vec::from_iter(words.chain(owns.then_some("--interactive"))), namespace);
            findings.push(Check::TerminatedPod.finds(pod, reason, cure).fixed_by(Fix::Delete));
        }
    }
    Ok(findings)
}

fn ownerless(scene: &Scene, graph: &Graph, index: Index) -> Option<Finding> {
    let node = &graph[index];
    let Detail::Revision { number, pods } = node.detail else { return None };
    let delete = |flags: &[&str]| {
        scene.shell.kubectl(&[&["delete", &node.short()], flags].concat(), node.namespace.as_deref())
    };
    let (reason, cure) = match (pods, number) {
        (0, _) => ("it has no owner and no pods".into(), delete(&[])),
        // One that was written by hand and runs pods is a workload like any other.
        (_, None) => return None,
        (_, Some(_)) => {
            let pods = counted(usize::try_from(pods).ok()?, "pod");
            let reason =
                format!("its Deployment has left it running {pods}; creating that again takes it back");
            (reason, delete(&["--interactive"]))
        }
    };
    let fix = if pods == 0 { Fix::Delete } else { Fix::Other };
    Some(Check::OwnerlessReplicaSet.finds(index, reason, cure).fixed_by(fix))
}
