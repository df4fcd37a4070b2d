//! Why an object went later than it might have.
//!
//! A busy machine delays every step, so the delay cannot fail a test. The time that ownerstamp counted from can:
//! the audit log has it in the words of the allowed delete.

use super::life::{Change, Circumstance, Life, Surroundings, Tie};
use crate::model::audit_log::{Collection, Trail};
use crate::model::clock::{self, Span};

const PROMPT_SECONDS: f64 = 2.0;

impl Life {
    /// For the tally, of an object that went by its deadline. The error is a lateness without an excuse.
    pub fn lateness(
        &self,
        delete: &Collection,
        trail: &Trail,
        around: &Surroundings,
    ) -> Result<&'static str, String> {
        let tie = self.tie.as_ref().unwrap();
        if let Some(excuse) = self.late_start(tie, &delete.words)? {
            return Ok(excuse);
        }
        let overdue = Span { from: self.deadline(tie), until: delete.span.until };
        Ok(if overdue.until - overdue.from <= PROMPT_SECONDS {
            "within 2 s"
        } else if around.held_in(Circumstance::Disturbed, overdue) {
            "late, excused: an outage or a restart"
        } else if self.holds().any(|hold| around.held_in(hold, overdue)) {
            "late, excused: audit mode, an opt-out or a changed rule held it"
        } else if trail.refusals > 0 {
            "late, excused: the collector backed off after a refusal"
        } else {
            "late, excused: it counted from the right time, but a process was slow"
        })
    }

    fn late_start(&self, tie: &Tie, words: &str) -> Result<Option<&'static str>, String> {
        let Some((_, rest)) = words.split_once("not been deployed since ") else {
            let is_explained = words.contains("its time was up at ") || tie.terms.has_owner;
            return if is_explained {
                Ok(None)
            } else {
                Err(format!("it went for another cause: {words:?}"))
            };
        };
        // Times in managedFields are rounded up to the second.
        let start = clock::parse(rest.split_inclusive('Z').next().unwrap()) - 1.0;
        let deploys = self.changes(tie).filter(|(change, _)| *change != Change::ByDeployer);
        if start <= deploys.map(|(_, span)| span.until).fold(tie.made.until, f64::max) {
            Ok(None)
        } else if start <= self.last_touched(tie) {
            Ok(Some("late, excused: the manager that deploys wrote metadata"))
        } else if self.has_unseen_deploy(tie) {
            Ok(Some("late, excused: a missed change counted from when it was found"))
        } else {
            Err(format!("its time counted from something that is no deploy: {words:?}"))
        }
    }
}
