//! What the model remembers of a target and of a pod spec.

use std::collections::BTreeSet;

use super::operation::{Target, Trigger, User};
use crate::model::clock::{NEVER, Span, Time};
use crate::support::Value;

/// How old ownerstamp's read of a namespace may be, in seconds.
pub const READ_AGE: f64 = 2.0;

/// One pod spec: a Pod's, a CronJob's, or one revision of a workload.
#[derive(Debug, Clone)]
pub struct Use {
    pub user: User,
    pub targets: Vec<usize>,
    /// From the write until its revision was there.
    pub began: Span,
    /// From the write that ended it until its revision had gone.
    pub ended: Span,
}

impl Use {
    pub const UNENDED: Span = Span { from: NEVER, until: NEVER };

    pub fn lasts(&self) -> bool {
        self.ended.from == NEVER
    }

    /// Whether every read that ownerstamp may have gone by in this span shows it.
    pub fn is_plain_in(&self, span: Span) -> bool {
        Span { from: self.began.until + READ_AGE, until: self.ended.from }.contains(span)
    }

    /// Whether any such read may.
    pub fn may_show_in(&self, span: Span) -> bool {
        Span { from: self.began.from, until: self.ended.until + READ_AGE }.overlaps(span)
    }
}

/// A target, from its create on. It is never updated.
#[derive(Debug)]
pub struct Life {
    pub target: Target,
    pub trigger: Trigger,
    pub stored: Value,
    pub created: Span,
    /// It got its reference, and no warning.
    pub is_tied: bool,
    pub owner: Value,
    /// When its owner's delete was sent.
    pub owner_deleted: Time,
    /// When its Anchor named a user.
    pub seen_in_use: Vec<Span>,
    /// What the tally has counted it as.
    pub counted: BTreeSet<&'static str>,
}

impl Life {
    /// A pod needs no Service, so one goes by its owner or its deadline even while it selects something.
    pub fn is_kept_by_use(&self) -> bool {
        self.target != Target::Service || matches!(self.trigger, Trigger::Unused { .. })
    }

    /// How long it has to wait after its last user.
    pub fn delay(&self) -> f64 {
        match self.trigger {
            Trigger::Unused { delay } | Trigger::Owner { delay } => delay,
            Trigger::After(_) => 0.0,
        }
    }
}

impl super::Uses {
    /// The pod specs that have used a target of this number while this one was there.
    pub(super) fn of(&self, number: usize, life: &Life) -> Vec<&Use> {
        let lifetime = Span { from: life.created.from, until: NEVER };
        self.specs.iter().filter(|it| it.targets.contains(&number) && it.may_show_in(lifetime)).collect()
    }
}
