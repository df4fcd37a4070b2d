//! Pods that really run: ownerstamp's, and a test's own.

use super::*;

impl Cluster {
    /// ownerstamp's pods, terminating ones included.
    pub fn replicas(&self) -> Vec<Value> {
        let pods = self.own().list("v1", "Pod");
        pods.into_iter().filter(|pod| pod.label("app.kubernetes.io/name") == Some("ownerstamp")).collect()
    }

    /// Waits until there are two ready replicas and no others, and the API server calls them.
    #[track_caller]
    pub fn await_replicas(&self) -> Vec<Value> {
        let is_ready = |pod: &Value| pod.has_condition("Ready") && !pod.is_terminating();
        let replicas = eventually_some("two ready replicas", || {
            Some(self.replicas()).filter(|pods| pods.len() == 2 && pods.iter().all(is_ready))
        });
        eventually("stamps", || self.stamped_limit().is_some_and(|limit| limit != 10));
        replicas
    }

    /// Runs `change`, and waits until new pods have taken the place of all the old ones.
    #[track_caller]
    pub fn replace_replicas(&self, change: impl FnOnce()) {
        let old = self.replicas();
        change();
        eventually("the old replicas to end", || old.iter().all(|pod| !self.own().exists(pod)));
        self.await_replicas();
    }

    #[track_caller]
    pub fn restart_replicas(&self) {
        self.replace_replicas(|| {
            self.own().kubectl(&["rollout", "restart", "deployment/ownerstamp"]).success();
        });
    }

    /// The spec of a pod that starts, has `curl`, and stops at once. It fits a workload's template too.
    pub fn idle_pod_spec(&self) -> Value {
        let image = cluster::setting("OWNERSTAMP_TEST_TOOLBOX");
        json!({
            "terminationGracePeriodSeconds": 0,
            "containers": [
                {"name": "app", "image": image, "imagePullPolicy": "IfNotPresent", "command": ["sleep", "3600"]},
            ],
        })
    }
}

impl Session<'_> {
    /// Creates an idle pod, and waits until it runs.
    #[track_caller]
    pub fn start_pod(&self, name: &str) -> Value {
        let pod = self.create(&object("v1", "Pod", name).with(json!({"spec": self.sandbox.idle_pod_spec()})));
        eventually_some("the pod to run", || Some(self.read(&pod)).filter(|it| it.has_condition("Ready")))
    }
}
