//! Objects that workloads use: `delete-when: unused`, and the guard that keeps what is in use whatever ties it.
//!
//! The model knows what a workload uses because it wrote the pod spec. It reads none, and uses nothing of `src/`.
//! As with [expiry](super::expiry), a delete is judged in hindsight, by the audit log.

mod life;
mod manifest;
pub mod operation;
mod play;
mod safety;
mod settle;

use std::collections::BTreeMap;

use life::{Life, Use};
pub use manifest::OWNER_PREFIX;

use super::clock::Time;

/// A world's users, and the targets that they can use.
#[derive(Debug, Default)]
pub struct Uses {
    /// The targets that were there when last seen.
    lives: BTreeMap<usize, Life>,
    /// Every pod spec that there ever was, the oldest first.
    specs: Vec<Use>,
    /// When the game removed all users and owners.
    cleared_at: Time,
}
