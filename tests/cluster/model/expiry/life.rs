//! What the model remembers of one object, from its create on. It is pure, and uses nothing of `src/`.

use super::operation::Shape;
use super::terms::{Manifest, Terms};
use crate::model::clock::{NEVER, Span, Time};
use crate::support::Value;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Circumstance {
    Audit,
    /// The rule has left the policy, or has a longer time.
    RuleChanged,
    OptedOut,
    /// No replica runs.
    Down,
    /// Any outage or restart, from before it begins until it is over.
    Disturbed,
    /// From before its delete is sent until its create has been answered.
    KeeperGone,
}

/// When each circumstance held. Those that stop deletes are entered only while they surely do.
#[derive(Debug, Default)]
pub struct Surroundings(Vec<(Circumstance, Span)>);

impl Surroundings {
    pub fn set(&mut self, what: Circumstance, holds: bool, now: Time) {
        match self.0.iter_mut().find(|(it, span)| *it == what && span.until == NEVER) {
            Some((_, span)) if !holds => span.until = now,
            None if holds => self.0.push((what, Span { from: now, until: NEVER })),
            _ => (),
        }
    }

    pub fn spans(&self, what: Circumstance) -> impl Iterator<Item = Span> {
        self.0.iter().filter(move |(it, _)| *it == what).map(|(_, span)| *span)
    }

    pub fn holds(&self, what: Circumstance) -> bool {
        self.spans(what).any(|span| span.until == NEVER)
    }

    pub fn held_in(&self, what: Circumstance, span: Span) -> bool {
        self.spans(what).any(|it| it.overlaps(span))
    }
}

/// A reference that ownerstamp made for this very object.
#[derive(Debug, Clone)]
pub struct Tie {
    pub made: Span,
    pub terms: Terms,
    /// Its `delete-after`, or the rule's time of that moment.
    pub lifetime: Option<f64>,
    /// The docs leave no doubt that all of the terms count.
    pub is_whole: bool,
    /// The owner was there all the while.
    pub is_bound: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Change {
    /// Of the content, or of `delete-after`.
    Deploy { is_seen: bool },
    /// Of a workload in a Namespace. It is another object, so its write can cross the delete.
    Workload,
    /// Any other write by the manager that deploys. It need not renew, but may.
    ByDeployer,
}

#[derive(Debug)]
pub struct Life {
    pub shape: Shape,
    /// Enough to read it, and its UID.
    pub object: Value,
    pub manifest: Manifest,
    pub tie: Option<Tie>,
    pub changes: Vec<(Change, Span)>,
    /// When its present `delete-at` was sent.
    pub at_written: Time,
    pub has_opted_out: bool,
    /// The first time at which it was ever to go.
    pub first_deadline: Time,
}

impl Life {
    /// The tie, while the object still asks for just that.
    pub fn wanted_tie(&self) -> Option<&Tie> {
        self.tie.as_ref().filter(|tie| tie.terms == self.manifest.terms())
    }

    /// The changes since it was tied.
    pub fn changes(&self, tie: &Tie) -> impl Iterator<Item = (Change, Span)> {
        let tied = tie.made.until;
        self.changes.iter().copied().filter(move |(_, span)| span.from >= tied)
    }

    /// By when the last write had ended that its time may count from.
    pub fn last_touched(&self, tie: &Tie) -> Time {
        self.changes(tie).map(|(_, span)| span.until).fold(tie.made.until, f64::max)
    }

    pub fn has_unseen_deploy(&self, tie: &Tie) -> bool {
        self.changes(tie).any(|(change, _)| change == Change::Deploy { is_seen: false })
    }

    /// A `delete-at` that was past when it was written does not count.
    pub fn fixed_deadline(&self) -> Time {
        self.manifest.terms().at.filter(|at| *at > self.at_written).unwrap_or(NEVER)
    }

    /// When it has to go, if ownerstamp sees everything and nothing holds it back.
    pub fn deadline(&self, tie: &Tie) -> Time {
        (self.last_touched(tie) + tie.lifetime.unwrap_or(NEVER)).min(self.fixed_deadline())
    }

    /// What stops its deadline while it lasts.
    pub fn holds(&self) -> impl Iterator<Item = Circumstance> {
        let by_rule = self.manifest.terms().by_rule.then_some(Circumstance::RuleChanged);
        self.pauses().chain(by_rule)
    }

    /// What stops every delete of it.
    pub fn pauses(&self) -> impl Iterator<Item = Circumstance> + use<> {
        let opted_out = self.shape.is_namespaced().then_some(Circumstance::OptedOut);
        [Circumstance::Audit, Circumstance::Down].into_iter().chain(opted_out)
    }
}
