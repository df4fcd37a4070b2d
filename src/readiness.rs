//! Whether this replica can answer correctly, and if not, why.

use std::collections::BTreeMap;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Shutdown,
    Reviewer,
    Registration,
    Certificate,
}

pub struct Readiness {
    obstacles: watch::Sender<BTreeMap<Part, String>>,
    draining: CancellationToken,
}

impl Default for Readiness {
    fn default() -> Self {
        let obstacles = [(Part::Reviewer, "loading the cluster's kinds"), (Part::Certificate, "starting")];
        Self {
            obstacles: watch::Sender::new(obstacles.map(|(part, cause)| (part, cause.into())).into()),
            draining: CancellationToken::new(),
        }
    }
}

impl Readiness {
    pub fn set(&self, part: Part, state: Result<(), &str>) {
        self.obstacles.send_if_modified(|obstacles| {
            let was_ready = obstacles.is_empty();
            let before = match state {
                Ok(()) => obstacles.remove(&part),
                Err(cause) => obstacles.insert(part, cause.into()),
            };
            let is_new = before.as_deref() != state.err();
            match state {
                Ok(()) if !was_ready && obstacles.is_empty() => info!("ready"),
                Err(cause) if was_ready && part != Part::Shutdown => warn!(cause, "not ready"),
                Err(cause) if is_new && part == Part::Registration => info!(cause, "not ready"),
                _ => {}
            }
            is_new
        });
    }

    /// The answer to a readiness probe.
    pub fn probe(&self) -> Result<(), String> {
        self.obstacles.borrow().values().next().cloned().map_or(Ok(()), Err)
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
        assert_eq!(readiness.probe(), Err("starting".into()));
        readiness.set(Part::Certificate, Ok(()));
        assert_eq!(readiness.probe(), Ok(()));
        readiness.drain();
        assert_eq!(readiness.probe(), Err("shutting down".into()));
    }
}
