//! Jobs that finish, in a sandbox that runs no pods.

use std::thread;

use crate::support::*;

/// Lets every pod of a Job succeed.
fn finish_pods(ns: &Session) {
    // `run_pods` would start a pod that is not ready again.
    let ended =
        json!({"status": {"phase": "Succeeded", "conditions": [{"type": "Ready", "status": "True"}]}});
    for pod in ns.list("v1", "Pod") {
        if pod.label("job-name").is_some() && pod["status"]["phase"] != "Succeeded" {
            let path = format!("{}/status", ns.path(&pod));
            ns.request("PATCH", &path, "application/merge-patch+json", &ended.to_string());
        }
    }
}

/// Runs the Jobs of the namespace until this one has completed, or has gone.
pub fn finish(ns: &Session, job: &Value) {
    eventually(&format!("{} to complete", job.name()), || {
        finish_pods(ns);
        ns.get(job).is_none_or(|job| job.has_condition("Complete"))
    });
}

/// Runs the Jobs of the namespace during `work`, which waits for them as Helm does for its hooks.
pub fn finishing_jobs<T: Send>(ns: &Session, work: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| {
        let work = scope.spawn(work);
        eventually("the work to end", || {
            finish_pods(ns);
            work.is_finished()
        });
        work.join().unwrap()
    })
}
