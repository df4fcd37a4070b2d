//! Judging the targets that have gone, and waiting for those that must.

use super::life::{Life, Use};
use super::operation::{TARGETS, Trigger, User};
use super::safety::PAUSES;
use crate::model::clock::{self, NEVER, Span, Time};
use crate::model::dependents::referenced_by;
use crate::model::expiry::{Circumstance, Horizon};
use crate::model::settle::Pending;
use crate::model::tally::{GUARDED, WENT_UNUSED};
use crate::model::world::World;
use crate::support::*;

/// How long ownerstamp may take to notice that a Pod has gone, in seconds.
const POD_LAG: f64 = 60.0;

impl World<'_> {
    /// Reads a target. This is where one that went without leave is caught.
    pub(super) fn look_for_target(&mut self, number: usize) -> Option<Value> {
        let stored = self.ns.get(&self.uses.lives.get(&number)?.stored).filter(|it| !it.is_terminating());
        if stored.is_none() {
            let life = self.uses.lives.remove(&number).unwrap();
            self.judge_target_end(number, &life);
        }
        stored
    }

    fn judge_target_end(&mut self, number: usize, life: &Life) {
        let (delete, trail) = eventually_some("the collector's delete to show in the audit log", || {
            let trail = self.audit_log.trail(&life.stored);
            Some((trail.collection.clone()?, trail))
        });
        let (uses, around) = (self.uses.of(number, life), &self.mortals.surroundings);
        if let Err(why) = life.check(delete.span, &uses, &trail, around) {
            panic!("target {number}: {why}\n{life:?}\n{uses:?}\n{trail:?}\n{around:?}");
        }
        self.tally.count(match life.trigger {
            Trigger::Unused { .. } => WENT_UNUSED,
            _ if trail.kept_in_use.is_empty() => "usage: went by its owner or deadline",
            _ => "usage: went by its owner or deadline, after the guard had kept it",
        });
        self.note(&format!("    target {number} has gone: {}", delete.words));
    }

    pub fn try_to_settle_targets(&mut self, horizon: Horizon) -> Result<(), Pending> {
        for number in 0..TARGETS.len() {
            if self.look_for_target(number).is_some() {
                self.await_sighting(number)?;
                if let Some(what) = self.judge_survivor(number, horizon)?
                    && self.uses.lives.get_mut(&number).unwrap().counted.insert(what)
                {
                    self.tally.count(what);
                }
            }
        }
        Ok(())
    }

    fn is_paused(&self) -> bool {
        PAUSES.iter().any(|pause| self.mortals.surroundings.holds(*pause))
    }

    /// The Anchor of a target that goes when unused has to come to name a workload that uses it.
    fn await_sighting(&mut self, number: usize) -> Result<(), Pending> {
        let life = &self.uses.lives[&number];
        if !life.is_tied || !matches!(life.trigger, Trigger::Unused { .. }) {
            return Ok(());
        }
        let from = clock::now();
        let Some(anchor) = self.ns.get(&referenced_by(&life.stored).unwrap()) else { return Ok(()) };
        let uses = self.uses.of(number, life);
        if anchor["status"]["expiry"]["usedBy"].is_string() {
            assert!(!uses.is_empty(), "nothing ever used target {number}: {anchor}");
            self.uses.lives.get_mut(&number).unwrap().seen_in_use.push(Span { from, until: clock::now() });
        } else if uses.iter().any(|it| it.lasts() && it.user != User::Pod) && !self.is_paused() {
            return Err(Pending::Controller(format!("target {number} is in use: {}", anchor["status"])));
        }
        Ok(())
    }

    /// Returns what to count it as. An error says that it still has to go.
    fn judge_survivor(&self, number: usize, horizon: Horizon) -> Result<Option<&'static str>, Pending> {
        let life = &self.uses.lives[&number];
        let mut uses = self.uses.of(number, life);
        uses.retain(|_| life.is_kept_by_use());
        let triggered = self.triggered_at(life);
        if triggered == NEVER {
            let is_unseen = life.is_tied && matches!(life.trigger, Trigger::Unused { .. }) && uses.is_empty();
            return Ok(is_unseen.then_some("usage: stayed, since it was never in use"));
        }
        if uses.iter().any(|it| it.lasts()) {
            return Ok(match life.trigger {
                Trigger::Unused { .. } => Some("usage: stayed, since it was still in use"),
                _ => (triggered < clock::now()).then_some(GUARDED),
            });
        }

        let noticed = |it: &&Use| it.ended.until + if it.user == User::Pod { POD_LAG } else { 0.0 };
        let unused = uses.iter().map(noticed).fold(0.0, f64::max);
        let due = triggered.max(unused + life.delay());
        let was_refused = self.audit_log.trail(&life.stored).refusals > 0;
        let what = || format!("target {number} must go at {due}: {life:?} {uses:?}");
        match horizon {
            Horizon::End if unused > self.uses.cleared_at => Ok(Some("usage: not waited for, after a Pod")),
            Horizon::End if was_refused && due < clock::now() => Err(Pending::Collector(what())),
            Horizon::End => Err(Pending::Controller(what())),
            Horizon::Passed(time) if due < time && !was_refused => Err(Pending::Controller(what())),
            Horizon::Passed(_) => Ok(None),
        }
    }

    /// From when on it must go, if nothing uses it.
    fn triggered_at(&self, life: &Life) -> Time {
        let since_tied = Span { from: life.created.from, until: NEVER };
        // An owner that went around an outage may have had an orphaning delete.
        let is_calm = !self.mortals.surroundings.held_in(Circumstance::Disturbed, since_tied);
        match life.trigger {
            _ if !life.is_tied || self.is_paused() => NEVER,
            Trigger::Unused { .. } => life.seen_in_use.first().map_or(NEVER, |span| span.until),
            Trigger::Owner { delay } if delay == 0.0 || is_calm => life.owner_deleted + delay,
            Trigger::Owner { .. } => NEVER,
            Trigger::After(seconds) => life.created.until + seconds,
        }
    }
}
