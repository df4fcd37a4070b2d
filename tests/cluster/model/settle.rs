//! Telling when nothing more can happen to a world's dependents.

use super::anchor::Anchor;
use super::anchor::Certainty::{Perhaps, Surely};
use super::dependents::referenced_by;
use super::manifest;
use super::operation::DEPENDENTS;

use super::tally::SURVIVALS;
use super::wish::{Delay, Wish};
use super::world::World;
use crate::support::*;

/// Whose turn it is.
#[derive(Debug, PartialEq)]
pub enum Pending {
    Controller(String),
    Collector(String),
}

impl World<'_> {
    /// One look at each dependent. An error says what is still to happen.
    pub fn try_to_settle(&mut self, registration: &str) -> Result<(), Pending> {
        let mut at_rest = Vec::new();
        for dependent in 0..DEPENDENTS {
            if let Some(stored) = self.look_for(dependent) {
                at_rest.push((dependent, self.judge(dependent, &stored, registration)?));
            }
        }
        for (dependent, anchor) in at_rest {
            self.survive(dependent, anchor);
        }
        (self.is_collector_current, self.is_opt_out_new) = (true, false);
        self.expected.orphaned_lately.clear();
        self.expected.conclude();
        self.note("settled");
        Ok(())
    }

    /// Returns its own Anchor, or that one's tombstone.
    fn judge(&self, dependent: usize, stored: &Value, registration: &str) -> Result<Option<Value>, Pending> {
        let version = &self.expected.dependents[&dependent].version;
        let Some(reference) = version.reference.as_ref().filter(|it| !it.is_copied) else {
            return Ok(None);
        };
        let must_go = self.expected.is_due(dependent, Surely);
        let Some(anchor) = self.expected.anchors.get(&reference.uid) else {
            return if must_go {
                Err(Pending::Collector(format!("dependent {dependent} must go")))
            } else {
                Ok(None)
            };
        };

        let found = self.anchor_or_tombstone(&referenced_by(stored).unwrap());
        let (status, is_deleted) = (&found["status"], found.kind().ends_with("Tombstone"));
        let what =
            format!("dependent {dependent}, which must go: {must_go}, has a {} with {status}", found.kind());
        assert!(!is_deleted || anchor.may_be_deleted, "{what}, but its Anchor had to stay");
        assert!(!(must_go && status["state"] == "Waiting"), "{what}, so it stays");
        self.assert_spec(&found["spec"], &anchor.wish);
        if is_deleted && status["state"] == "Leaving" && self.expected.is_due(dependent, Perhaps) {
            Err(Pending::Collector(what))
        } else if must_go || !self.is_at_rest(anchor, status, is_deleted, registration) {
            Err(Pending::Controller(what))
        } else {
            Ok(Some(found))
        }
    }

    /// In this order, since the tombstone is there before the Anchor goes.
    fn anchor_or_tombstone(&self, anchor: &Value) -> Value {
        let kind = anchor.kind().replace("Anchor", "Tombstone");
        let tombstone = anchor.clone().named(anchor.uid()).with(json!({"kind": kind}));
        self.ns.get(anchor).filter(|it| it.uid() == anchor.uid()).unwrap_or_else(|| self.ns.read(&tombstone))
    }

    fn assert_spec(&self, spec: &Value, wish: &Wish) {
        let names: Vec<_> = spec["owners"].as_array().unwrap().iter().map(|it| it["name"].clone()).collect();
        let wanted: Vec<_> =
            wish.owners.iter().map(|it| json!(manifest::owner(*it, &self.ns.namespace).name())).collect();
        assert_eq!(
            json!([names, spec["delaySeconds"], spec["applyNumber"]]),
            json!([wanted, wish.delay.seconds(), wish.apply_number]),
            "an Anchor's owners, delay and apply number"
        );
    }

    fn is_at_rest(&self, anchor: &Anchor, status: &Value, is_deleted: bool, registration: &str) -> bool {
        let (wish, owners) = (&anchor.wish, &self.expected.owners);
        let mut existing = wish.owners.iter().filter(|it| wish.owners.len() > 1 && owners.contains_key(it));
        let has_seen = |owner: &usize| {
            status["seen"].to_string().contains(manifest::owner(*owner, &self.ns.namespace).name())
        };
        let is_current = status["installation"] == registration;
        existing.all(has_seen)
            && match status["state"].as_str() {
                Some("Waiting") => !anchor.can_bind(owners, Surely),
                Some("Bound") => {
                    anchor.is_held(owners, Perhaps) && (is_current || !anchor.can_bind(owners, Surely))
                }
                Some("Leaving") if is_current && !anchor.is_held(owners, Surely) => {
                    is_deleted
                        || wish.delay == Delay::Month
                        || (self.expected.is_paused(wish) && status["held"].is_string())
                }
                _ => false,
            }
    }

    /// The dependent is there, and no delete of it can be on its way.
    fn survive(&mut self, dependent: usize, found: Option<Value>) {
        let expected = &mut self.expected;
        let known = expected.dependents.get_mut(&dependent).unwrap();
        known.may_go = false;
        let version = known.version.clone();
        if let Some(found) = &found {
            let anchor = expected.anchors.get_mut(version.uid().unwrap()).unwrap();
            anchor.look(&expected.owners, true);
            // A delete that set out in a break between two pauses could still arrive.
            anchor.may_be_deleted &=
                found.kind().ends_with("Tombstone") || found["status"]["held"].is_string();
        }
        if !expected.is_due(dependent, Perhaps) {
            self.tally.count(SURVIVALS);
            let is_dangling = version.reference.is_some_and(|reference| match found {
                Some(found) => found.kind().ends_with("Tombstone"),
                None => expected.is_cut(&reference),
            });
            if is_dangling {
                self.tally.count("survivals by the last check alone, at least");
            }
        }
    }
}
