//! Waiting until nothing more can happen to a world's dependents.

use super::expected::{Delay, Wish};
use super::operation::DEPENDENTS;
use super::world::{World, referenced_by};
use crate::support::*;

impl World<'_> {
    pub fn settle(&mut self) {
        for dependent in 0..DEPENDENTS {
            let what = format!("dependent {dependent} to go, or to come to rest");
            eventually_eq(&what, Ok::<_, String>(()), || self.judge(dependent));
        }
        (self.is_collector_current, self.was_opted_out) = (true, self.expected.opted_out);
        self.expected.orphaned_lately.clear();
        self.expected.conclude();
        self.note("settled");
    }

    /// An error says what is still to happen.
    fn judge(&mut self, dependent: usize) -> Result<(), String> {
        let Some(stored) = self.look_for(dependent) else { return Ok(()) };
        let mut status = Value::Null;
        for referenced in referenced_by(&stored) {
            let owner = self.ns.get(&referenced).filter(|owner| owner.uid() == referenced.uid());
            status = owner.ok_or("its owner is gone, so the collector is due")?["status"].take();
        }
        if self.expected.must_go(dependent) {
            let is_stuck = status.is_null() || status["state"] == "Waiting";
            assert!(!is_stuck, "dependent {dependent} had to go, but stays: {status}");
            return Err(format!("it must go: {status}"));
        }
        let anchored = self.expected.wish(dependent).filter(|_| self.expected.is_anchored(dependent));
        if anchored.is_some_and(|wish| !self.is_at_rest(wish, &status)) {
            return Err(format!("its Anchor has yet to move: {status}"));
        }
        // A delete that set out in a break between two pauses could still arrive.
        if !status["held"].is_string() {
            self.expected.survive(dependent);
        }
        self.tally.survivals += u64::from(!self.expected.may_go(dependent));
        Ok(())
    }

    fn is_at_rest(&self, wish: &Wish, status: &Value) -> bool {
        let expected = &self.expected;
        match status["state"].as_str() {
            Some("Waiting") => !expected.an_owner_binds(wish),
            Some("Bound") => expected.an_owner_holds(wish),
            Some("Leaving") if !expected.an_owner_holds(wish) => {
                wish.delay == Delay::Month || (expected.is_paused(wish) && status["held"].is_string())
            }
            _ => false,
        }
    }
}
