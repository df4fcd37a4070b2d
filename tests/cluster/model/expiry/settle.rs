//! Judging the objects that have gone, and waiting for those that must.

use super::life::{Circumstance, Life};
use super::operation::SHAPES;
use super::safety::Leave;
use super::terms::MONTH;
use crate::model::clock::{self, NEVER, Span, Time};
use crate::model::settle::Pending;
use crate::model::tally::{EXPIRED, OUTLIVED};
use crate::model::world::World;
use crate::support::*;

/// Which deadlines are waited for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Horizon {
    /// Those that had passed by then. The others run on into the next round.
    Passed(Time),
    /// All that are not a month away.
    End,
}

impl World<'_> {
    /// Reads an object. This is where one that went without leave is caught.
    pub(super) fn look_for_mortal(&mut self, number: usize) -> Option<Value> {
        let object = &self.mortals.lives.get(&number)?.object;
        let stored = self.ns.get(object).filter(|it| !it.is_terminating());
        if stored.is_none() {
            let life = self.mortals.lives.remove(&number).unwrap();
            self.judge_end(number, &life);
        }
        stored
    }

    fn judge_end(&mut self, number: usize, life: &Life) {
        let (delete, trail) = eventually_some("the collector's delete to show in the audit log", || {
            let trail = self.audit_log.trail(&life.object);
            Some((trail.collection.clone()?, trail))
        });
        let around = &self.mortals.surroundings;
        let verdict = life.leave(delete.span, &trail, around).and_then(|leave| match leave {
            Leave::Owner => Ok(None),
            Leave::Deadline => life.lateness(&delete, &trail, around).map(Some),
        });
        let lateness =
            verdict.unwrap_or_else(|why| panic!("mortal {number}: {why}\n{life:?}\n{trail:?}\n{around:?}"));
        self.note(&format!("    mortal {number} has gone: {}", delete.words));
        let Some(lateness) = lateness else { return self.tally.count("expiry: went with its owner first") };

        let tie = life.tie.as_ref().unwrap();
        self.tally.count(EXPIRED);
        self.tally.count(&format!("{EXPIRED}: {lateness}"));
        let cases = [
            ("by the rule", tie.terms.by_rule),
            ("by delete-at", life.fixed_deadline() <= delete.span.until),
            ("beside an owner", tie.terms.has_owner),
            ("after a missed renewal", life.has_unseen_deploy(tie)),
            ("a Namespace", life.object.kind() == "Namespace"),
        ];
        for (case, _) in cases.iter().filter(|(_, applies)| *applies) {
            self.tally.count(&format!("{EXPIRED}, of them {case}"));
        }
    }

    pub fn try_to_settle_mortals(&mut self, horizon: Horizon) -> Result<(), Pending> {
        for number in 0..SHAPES.len() {
            let looked_at = clock::now();
            if self.look_for_mortal(number).is_none() {
                continue;
            }
            let life = &self.mortals.lives[&number];
            let due = self.due(life);
            let was_refused = self.audit_log.trail(&life.object).refusals > 0;
            let what = || format!("mortal {number} must go at {due}: {life:?}");
            match horizon {
                Horizon::End if was_refused && due < looked_at => return Err(Pending::Collector(what())),
                Horizon::End if due < looked_at + MONTH / 2.0 => return Err(Pending::Controller(what())),
                // After a refusal it can take a whole lifetime more, which only the end waits for.
                Horizon::Passed(time) if due < time && !was_refused => {
                    return Err(Pending::Controller(what()));
                }
                _ => (),
            }
            if life.first_deadline < looked_at && looked_at < due {
                self.tally.count(OUTLIVED);
                self.mortals.lives.get_mut(&number).unwrap().first_deadline = NEVER;
            }
        }
        Ok(())
    }

    /// From when on it must go, as things stand.
    fn due(&self, life: &Life) -> Time {
        let around = &self.mortals.surroundings;
        let Some(tie) = life.wanted_tie().filter(|tie| tie.is_whole) else { return NEVER };
        if life.holds().any(|hold| around.holds(hold)) {
            return NEVER;
        }
        // An owner that went around an outage may have had an orphaning delete.
        let is_calm = !around.held_in(Circumstance::Disturbed, Span { from: tie.made.from, until: NEVER });
        let gone = around.spans(Circumstance::KeeperGone).find(|span| span.until == NEVER);
        gone.filter(|_| tie.is_bound && is_calm).map_or(NEVER, |span| span.from).min(life.deadline(tie))
    }
}
