//! Supervises the tasks that must run as long as the process. Without one of them the server would still
//! look healthy while its caches, rules or certificate went stale.

use std::{panic::AssertUnwindSafe, sync::LazyLock, time::Duration};

use futures::FutureExt;
use tokio::{sync::watch, task::AbortHandle};

/// A task that panics closes its channels first, so one that reads them can report its own end earlier.
const GATHER_PERIOD: Duration = Duration::from_millis(50);

static SUPERVISOR: LazyLock<Supervisor> = LazyLock::new(Supervisor::default);

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub task: String,
    pub cause: &'static str,
}

/// Starts a task that must neither return nor panic. Aborting it is no failure.
pub fn spawn(name: impl Into<String>, task: impl Future<Output = ()> + Send + 'static) -> AbortHandle {
    SUPERVISOR.spawn(name.into(), task)
}

/// Waits until a task has failed, and returns all that have.
pub async fn failures() -> Vec<Failure> {
    SUPERVISOR.failures().await
}

#[derive(Default)]
struct Supervisor(watch::Sender<Vec<Failure>>);

impl Supervisor {
    fn spawn(&self, name: String, task: impl Future<Output = ()> + Send + 'static) -> AbortHandle {
        let failures = self.0.clone();
        let supervised = AssertUnwindSafe(task).catch_unwind().map(move |ended| {
            let cause = if ended.is_ok() { "it returned" } else { "it panicked" };
            failures.send_modify(|failures| failures.push(Failure { task: name, cause }));
        });
        tokio::spawn(supervised).abort_handle()
    }

    async fn failures(&self) -> Vec<Failure> {
        let _ = self.0.subscribe().wait_for(|failures| !failures.is_empty()).await;
        tokio::time::sleep(GATHER_PERIOD).await;
        self.0.borrow().clone()
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use super::*;

    #[tokio::test]
    async fn a_task_that_returns_is_named() {
        let supervisor = Supervisor::default();
        supervisor.spawn("steady".into(), pending());
        supervisor.spawn("brief".into(), async {});
        assert_eq!(supervisor.failures().await, [Failure { task: "brief".into(), cause: "it returned" }]);
    }

    #[tokio::test]
    async fn a_task_that_panics_is_named() {
        let supervisor = Supervisor::default();
        supervisor.spawn("faulty".into(), async { panic!("on purpose") });
        assert_eq!(supervisor.failures().await, [Failure { task: "faulty".into(), cause: "it panicked" }]);
    }

    #[tokio::test]
    async fn a_task_that_is_aborted_has_not_failed() {
        let supervisor = Supervisor::default();
        let aborted = supervisor.spawn("aborted".into(), pending());
        tokio::task::yield_now().await;
        aborted.abort();
        while !aborted.is_finished() {
            tokio::task::yield_now().await;
        }
        assert_eq!(*supervisor.0.borrow(), []);
    }
}
