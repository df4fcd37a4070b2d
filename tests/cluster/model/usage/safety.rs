//! Whether a target was allowed to go when it did. Nothing is excused here.

use super::life::{Life, Use};
use super::operation::Trigger;
use crate::model::audit_log::Trail;
use crate::model::clock::{NEVER, Span};
use crate::model::expiry::{Circumstance, Surroundings};

pub const PAUSES: [Circumstance; 3] = [Circumstance::Audit, Circumstance::Down, Circumstance::OptedOut];

impl Life {
    /// The error says what forbade this delete.
    pub fn check(
        &self,
        delete: Span,
        uses: &[&Use],
        trail: &Trail,
        around: &Surroundings,
    ) -> Result<(), String> {
        if let Some(pause) = PAUSES.iter().find(|it| around.spans(**it).any(|span| span.contains(delete))) {
            return Err(format!("{pause:?} had to stop it"));
        }
        let earliest = match self.trigger {
            Trigger::Unused { delay } => uses.iter().map(|it| it.ended.from).fold(NEVER, f64::min) + delay,
            Trigger::Owner { delay } => self.owner_deleted + delay,
            Trigger::After(seconds) => self.created.from + seconds,
        };
        let uses = if self.is_kept_by_use() { uses } else { &[] };
        if let Some(user) = uses.iter().find(|it| it.is_plain_in(delete)) {
            return Err(format!("it went while it was in use: {user:?}"));
        }
        if delete.until < earliest {
            return Err(format!("its trigger allowed it no sooner than {earliest}"));
        }
        // A use that comes and goes between two reads is missed. One that ownerstamp spoke of was not.
        let sightings = || self.seen_in_use.iter().chain(&trail.kept_in_use);
        let mut known = uses.iter().filter(|it| sightings().any(|span| it.is_plain_in(*span)));
        match known.find(|it| delete.until < it.ended.from + self.delay()) {
            Some(user) => Err(format!("its delay had not run since {user:?}")),
            None => Ok(()),
        }
    }
}
