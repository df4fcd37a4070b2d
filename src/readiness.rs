//! Whether this replica can answer correctly, and if not, why.

use std::{collections::BTreeMap, time::Duration};

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

/// How long a ready server waits for a probe before it assumes that nothing probes it.
const PROBE_WAIT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Shutdown,
    Reviewer,
    Certificate,
}

pub struct Readiness {
    obstacles: watch::Sender<BTreeMap<Part, &'static str>>,
    probed: CancellationToken,
    draining: CancellationToken,
}

impl Default for Readiness {
    fn default() -> Self {
        let obstacles = [(Part::Reviewer, "loading the cluster's kinds"), (Part::Certificate, "starting")];
        Self {
            obstacles: watch::Sender::new(obstacles.into()),
            probed: CancellationToken::new(),
            draining: CancellationToken::new(),
        }
    }
}

impl Readiness {
    pub fn set(&self, part: Part, state: Result<(), &'static str>) {
        self.obstacles.send_if_modified(|obstacles| {
            let was_ready = obstacles.is_empty();
            let before = match state {
                Ok(()) => obstacles.remove(&part),
                Err(cause) => obstacles.insert(part, cause),
            };
            match state {
                Ok(()) if !was_ready && obstacles.is_empty() => info!("ready"),
                Err(cause) if was_ready && part != Part::Shutdown => warn!(cause, "not ready"),
                _ => {}
            }
            before != state.err()
        });
    }

    /// The answer to a readiness probe.
    pub fn probe(&self) -> Result<(), &'static str> {
        if let Some(cause) = self.obstacles.borrow().values().next() {
            return Err(cause);
        }
        self.probed.cancel();
        Ok(())
    }

    /// Returns once the Service can be expected to lead here.
    pub async fn reachable(&self) {
        let _ = self.obstacles.subscribe().wait_for(BTreeMap::is_empty).await;
        let _ = tokio::time::timeout(PROBE_WAIT, self.probed.cancelled()).await;
    }

    pub fn drain(&self) {
        self.set(Part::Shutdown, Err("shutting down"));
        self.draining.cancel();
    }

    pub fn draining(&self) -> &CancellationToken {
        &self.draining
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_ready_only_while_every_part_is() {
        let readiness = Readiness::default();
        readiness.set(Part::Reviewer, Ok(()));
        assert_eq!(readiness.probe(), Err("starting"));
        readiness.set(Part::Certificate, Ok(()));
        assert_eq!(readiness.probe(), Ok(()));
        readiness.drain();
        assert_eq!(readiness.probe(), Err("shutting down"));
    }
}
