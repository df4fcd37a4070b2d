//! What a game did, and what it had to excuse or retry.

use std::collections::BTreeMap;
use std::fmt;

/// On owners, dependents, expiring objects, workloads and what they use, Anchors and namespaces.
pub const OPERATIONS: &str = "operations";
/// Dependents that went, as they might.
pub const COLLECTED: &str = "collected";
/// How often a dependent that had to stay was still there when things had settled.
pub const SURVIVALS: &str = "survivals";
/// Objects that went by their deadline, as they might.
pub const EXPIRED: &str = "expired";
/// Objects that were there past a deadline of theirs which had been moved, lifted or held.
pub const OUTLIVED: &str = "expiry: outlived a deadline, as it had to";
/// Objects that went because nothing used them any more.
pub const WENT_UNUSED: &str = "usage: went unused";
/// Objects in use that were still there after their owner or their deadline.
pub const GUARDED: &str = "usage: outlived its owner or deadline, since it was in use";
/// A game without each of these has shown nothing.
pub const TELLING: [&str; 6] = [COLLECTED, SURVIVALS, EXPIRED, OUTLIVED, WENT_UNUSED, GUARDED];

#[derive(Default)]
pub struct Tally(BTreeMap<String, u64>);

impl Tally {
    pub fn count(&mut self, what: &str) {
        *self.0.entry(what.into()).or_default() += 1;
    }

    pub fn of(&self, what: &str) -> u64 {
        self.0.get(what).copied().unwrap_or(0)
    }

    pub fn add(&mut self, other: &Tally) {
        for (what, count) in &other.0 {
            *self.0.entry(what.clone()).or_default() += count;
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|(what, count)| writeln!(out, "{count:8}  {what}"))
    }
}
