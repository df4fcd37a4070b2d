//! Finished Jobs that nothing will remove.

use std::collections::HashSet;

use jiff::Timestamp;
use k8s_openapi::api::batch::v1::JobCondition;

use super::{
    Check, Finding, Key, Scene, Seen,
    helm::Tools,
    words::{values_below, words},
};
use crate::{
    decide::JOB_TTL,
    inventory::{Graph, Index},
    kinds::Kind,
    object::Object,
};

#[derive(Default)]
pub(super) struct Notes {
    finished: Vec<Finished>,
    /// What workloads' init containers are told. One that waits for a Job would wait for ever without it.
    awaited: HashSet<Key>,
}

struct Finished {
    index: Index,
    at: Option<Timestamp>,
    has_failed: bool,
    runs_again: bool,
}

/// The condition that ended a Job which has no TTL.
pub(super) fn lasting_end(job: &Object) -> Option<JobCondition> {
    let conditions: Vec<JobCondition> = job.get(&["status", "conditions"])?;
    let is_final = |it: &JobCondition| matches!(&*it.type_, "Complete" | "Failed") && it.status == "True";
    conditions.into_iter().find(is_final).filter(|_| job.at(&JOB_TTL).is_none())
}

/// Whether the next apply would create it again. Helm creates a hook anew in any case.
pub fn runs_again(job: &Object) -> bool {
    job.is_applied() && !job.is_a_helm_hook()
}

impl Notes {
    pub fn note(&mut self, seen @ Seen { node, object, .. }: &Seen) {
        let init =
            node.kind.is_workload().then(|| object.at(&["spec", "template", "spec", "initContainers"]));
        if let Some(containers) = init.flatten() {
            values_below(
                containers.get(),
                |key| matches!(key, "args" | "command" | "value"),
                |text| {
                    self.awaited.extend(words(text).map(|word| (node.namespace.clone(), word.into())));
                },
            );
        }
        if node.kind.is("batch", "Job")
            && seen.is_suspect()
            && let Some(end) = lasting_end(object)
        {
            self.finished.push(Finished {
                index: seen.index,
                at: end.last_transition_time.map(|time| time.0),
                has_failed: end.type_ == "Failed",
                runs_again: runs_again(object),
            });
        }
    }

    pub fn find(&self, scene: &Scene, graph: &Graph, tools: &Tools) -> Vec<Finding> {
        let finding = |job: &Finished| {
            let end = if job.has_failed { "failed" } else { "completed" };
            let again = if job.runs_again { "; applying its manifest would run it again" } else { "" };
            let reason = format!("it has {end}, and has no ttlSecondsAfterFinished{again}");
            Finding {
                since: job.at,
                preset: (!job.runs_again).then_some("jobs"),
                ..scene.left_over(Check::FinishedJob, graph, job.index, reason)
            }
        };
        if !scene.has_listed(graph, Kind::is_workload) {
            return Vec::new();
        }
        let is_wanted = |job: &Finished| {
            let node = &graph[job.index];
            (job.runs_again && tools.still_deploy(job.index))
                || self.awaited.contains(&(node.namespace.clone(), node.name.clone()))
        };
        self.finished.iter().filter(|job| !is_wanted(job)).map(finding).collect()
    }
}
