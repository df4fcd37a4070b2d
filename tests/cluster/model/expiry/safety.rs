//! Whether an object was allowed to go when it did. Nothing is excused here.
//!
//! A request takes effect at some moment of its span. So a write counts from when it was sent, and a delete
//! from when it was answered.

use super::life::{Change, Circumstance, Life, Surroundings, Tie};
use crate::model::audit_log::Trail;
use crate::model::clock::{NEVER, Span, Time};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Leave {
    Owner,
    Deadline,
}

impl Life {
    /// What allowed this delete. The error says what forbade it.
    pub fn leave(&self, delete: Span, trail: &Trail, around: &Surroundings) -> Result<Leave, String> {
        let tie = self.tie.as_ref().ok_or("ownerstamp has not tied it")?;
        let covers = |what: &Circumstance| around.spans(*what).any(|span| span.contains(delete));
        if let Some(pause) = self.pauses().find(covers) {
            return Err(format!("{pause:?} had to stop it"));
        }
        let by_deadline = match self.holds().find(covers) {
            Some(hold) => Err(format!("{hold:?} had to hold it")),
            None => self.check_deadline(tie, delete, trail, around),
        };
        let has_owner = tie.terms.has_owner && self.manifest.terms().has_owner;
        match by_deadline {
            Err(_) if has_owner && around.held_in(Circumstance::KeeperGone, delete) => Ok(Leave::Owner),
            _ => by_deadline.map(|()| Leave::Deadline),
        }
    }

    fn check_deadline(
        &self,
        tie: &Tie,
        delete: Span,
        trail: &Trail,
        around: &Surroundings,
    ) -> Result<(), String> {
        let terms = self.manifest.terms();
        let by_rule = tie.lifetime.filter(|_| terms.by_rule && tie.terms.by_rule);
        let (lifetime, at) = (terms.after.or(by_rule).unwrap_or(NEVER), self.fixed_deadline());
        let renewals = self.changes(tie).filter(|(change, span)| match change {
            Change::Deploy { .. } => true,
            Change::Workload => span.until < delete.from,
            Change::ByDeployer => false,
        });
        let deployed = renewals.map(|(_, span)| span.from).fold(tie.made.from, f64::max);
        let early = (deployed + lifetime).min(at) - delete.until;
        if early > 0.0 {
            return Err(format!("it went {early:.3} s before its time"));
        }

        // A missed write is known only to the second.
        let notice = lifetime.min(at - self.last_touched(tie) - 1.0).max(0.0) / 10.0;
        let renewed = self.surely_renewed(tie, lifetime);
        // A fixed time that is tied anew needs no second Event with the same words.
        let current = if at == NEVER { renewed } else { 0.0 };
        if !trail.notices.iter().any(|given| given.until >= current && given.from + notice <= delete.until) {
            return Err(format!(
                "it had no Expiring Event between {current} and {notice:.3} s before it went"
            ));
        }
        // An Anchor that went before the outage has had its notice seen, and so has one that went with the owner.
        let first_due = (renewed + lifetime).min(at);
        let is_cut_short = |down: &Span| {
            down.from < first_due && down.until < delete.until && delete.until < down.until + notice
        };
        match around.spans(Circumstance::Down).find(is_cut_short) {
            Some(down) => Err(format!("its notice of {notice:.3} s had not run since the outage {down:?}")),
            None => Ok(()),
        }
    }

    /// The last renewal that ownerstamp saw before the time was up.
    fn surely_renewed(&self, tie: &Tie, lifetime: f64) -> Time {
        let seen = self.changes(tie).filter(|(change, _)| *change == Change::Deploy { is_seen: true });
        seen.fold(
            tie.made.from,
            |last, (_, span)| if span.until < last + lifetime { span.from } else { last },
        )
    }
}
