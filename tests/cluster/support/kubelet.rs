//! A stand-in for the kubelet, which a sandbox lacks.

use super::*;

impl Session<'_> {
    /// Makes sure that the cluster has its four nodes, which DaemonSets need.
    pub fn add_nodes(&self) {
        for number in 1..=4 {
            self.apply(&object("v1", "Node", &format!("node-{number}")));
        }
    }

    /// One pass over the namespace: new pods become ready, and terminating ones finish.
    pub fn run_pods(&self) {
        let ready =
            json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
        // A pod may go at any moment, so failures are left to the next pass.
        for pod in self.list("v1", "Pod") {
            if pod.is_terminating() {
                let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": pod.uid()}});
                self.request("DELETE", &self.path(&pod), "application/json", &options.to_string());
            } else if !pod.has_condition("Ready") {
                let path = format!("{}/status", self.path(&pod));
                self.request("PATCH", &path, "application/merge-patch+json", &ready.to_string());
            }
        }
    }

    /// Runs pods until a Deployment, StatefulSet or DaemonSet has only ready pods of its latest template.
    #[track_caller]
    pub fn roll_out(&self, workload: &Value) {
        eventually(&format!("{} to roll out", workload.name()), || {
            self.run_pods();
            let live = self.read(workload);
            let status = &live["status"];
            let (wanted, counts) = match live.kind() {
                "DaemonSet" => (
                    // Not its own count: the controller may not have heard of every node yet.
                    json!(self.list("v1", "Node").len()),
                    ["currentNumberScheduled", "updatedNumberScheduled", "numberReady"],
                ),
                _ => (live["spec"]["replicas"].clone(), ["replicas", "updatedReplicas", "readyReplicas"]),
            };
            status["observedGeneration"] == live["metadata"]["generation"]
                && counts.iter().all(|count| status[count].as_u64().unwrap_or(0) == wanted)
        });
    }
}
