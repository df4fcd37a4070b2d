//! Objects that expire. Time cannot be foretold on a busy machine, so they are judged in hindsight: the model
//! keeps when each write was under way, and holds the delete and the notices in the audit log against that.

mod lateness;
mod life;
pub mod operation;
mod play;
mod safety;
mod settle;
pub mod terms;
mod tying;

use std::collections::BTreeMap;

use life::Life;
pub use life::{Circumstance, Surroundings};
pub use settle::Horizon;

use super::dependents::referenced_by;
use crate::support::*;

/// A world's objects that can expire.
#[derive(Debug, Default)]
pub struct Mortals {
    /// Those that were there when last seen.
    lives: BTreeMap<usize, Life>,
    exports: BTreeMap<usize, play::Export>,
    pub surroundings: Surroundings,
    /// A Namespace is slow to go, so each has a new name.
    namespaces: u32,
}

fn reference_of(stored: &Value) -> Option<String> {
    referenced_by(stored).map(|it| it.uid().into())
}
