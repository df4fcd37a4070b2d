//! `clean`: what goes, what stays, and that the backup brings it back.

pub mod mess;
mod races;
mod relay;
mod rights;
mod selection;

use std::fs;

use crate::support::*;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// With the namespace's backup file, and for objects of any age.
fn clean(ns: &Session, flags: &[&str]) -> Output {
    ns.ownerstamp(&[&["clean", "--older-than=0s", "--backup", &backup(ns)], flags].concat())
}

fn backup(ns: &Session) -> String {
    ns.sandbox.dir().join(format!("{}.json", ns.namespace)).display().to_string()
}

fn saved(file: &str) -> Vec<Value> {
    let text = fs::read_to_string(file).unwrap();
    serde_json::Deserializer::from_str(&text).into_iter().map(Result::unwrap).collect()
}

#[track_caller]
fn assert_row(output: &str, name: &str, words: &str) {
    let is_it = |line: &str| line.contains(&format!("/{name} ")) && line.contains(words);
    assert!(output.lines().any(is_it), "no row of {name} says {words:?}:\n{output}");
}

/// Waits for its controller's only write, which `clean` would take for a change.
pub fn dead_budget(ns: &Session, name: &str, patch: Value) -> Value {
    let spec = json!({"spec": {"maxUnavailable": 1, "selector": {"matchLabels": {"pods-of": name}}}});
    let budget = ns.create(&object("policy/v1", "PodDisruptionBudget", name).with(spec).with(patch));
    eventually("the budget's status", || ns.read(&budget)["status"]["observedGeneration"] == 1);
    budget
}

/// Creates them, and waits for their controller's only write.
pub fn autoscalers<const N: usize>(ns: &Session, targets: [&str; N]) -> [Value; N] {
    let create = |name| {
        let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name});
        let spec = json!({"spec": {"scaleTargetRef": target, "maxReplicas": 2}});
        ns.create(&object("autoscaling/v2", "HorizontalPodAutoscaler", name).with(spec))
    };
    let created = targets.map(create);
    for autoscaler in &created {
        eventually("the autoscaler's status", || ns.read(autoscaler)["status"]["conditions"].is_array());
    }
    created
}

pub fn binding(name: &str, account: &str) -> Value {
    object(RBAC, "RoleBinding", name).with(json!({
        "roleRef": {"kind": "ClusterRole", "name": "view"},
        "subjects": [{"kind": "ServiceAccount", "name": account}],
    }))
}

/// Lets a stored Job's pod succeed, and returns that.
pub fn finish(ns: &Session, job: &Value) -> Value {
    let is_its = |pod: &Value| pod.owners() == [format!("Job/{}", job.name())];
    let pod = eventually_some("the Job's pod", || ns.list("v1", "Pod").into_iter().find(is_its));
    end(ns, &pod);
    eventually("the Job to complete", || ns.read(job).has_condition("Complete"));
    pod
}

fn end(ns: &Session, pod: &Value) {
    let (path, status) = (format!("{}/status", ns.path(pod)), json!({"status": {"phase": "Succeeded"}}));
    ns.request("PATCH", &path, "application/merge-patch+json", &status.to_string()).accepted();
}
