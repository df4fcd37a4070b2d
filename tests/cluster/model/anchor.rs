//! The model of one Anchor, and of its tombstone after it.
//!
//! The server works in the background, so an owner that came and went between two settlings may or may not
//! have been seen. The model therefore knows each thing either perhaps or surely.

use std::collections::{BTreeMap, BTreeSet};

use super::wish::Wish;

#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Certainty {
    No,
    Perhaps,
    Surely,
}

use Certainty::*;

#[derive(Debug, Clone, Default)]
pub struct Owner {
    pub uid: String,
    /// A finalizer keeps it terminating after a delete.
    pub lingers: bool,
    pub terminating: bool,
    pub prune_below: u32,
    /// How far ownerstamp saw `prune_below` raised.
    pub seen_raised_to: u32,
}

pub type Owners = BTreeMap<usize, Owner>;

impl Owner {
    pub fn prunes_below(&self) -> u32 {
        self.prune_below.min(self.seen_raised_to)
    }
}

#[derive(Debug, Default, Clone)]
struct Bounds<T> {
    perhaps: T,
    surely: T,
}

impl<T> Bounds<T> {
    fn at(&self, certainty: Certainty) -> &T {
        if certainty == Surely { &self.surely } else { &self.perhaps }
    }
}

#[derive(Debug, Clone)]
pub struct Anchor {
    pub wish: Wish,
    /// Whether it has left Waiting.
    pub bound: Certainty,
    /// It was due at some moment, and has not been found standing since.
    pub may_be_deleted: bool,
    seen: Bounds<BTreeSet<usize>>,
    /// The `prune-below` that a rollback called off.
    rolled_back: Bounds<u32>,
}

impl Anchor {
    pub fn new(wish: &Wish) -> Self {
        let (seen, rolled_back) = Default::default();
        Anchor { wish: wish.clone(), bound: No, may_be_deleted: false, seen, rolled_back }
    }

    fn existing<'a>(&self, owners: &'a Owners) -> impl Iterator<Item = (usize, &'a Owner)> {
        self.wish.owners.iter().filter_map(|number| Some((*number, owners.get(number)?)))
    }

    fn is_pruned_by(&self, owner: &Owner) -> bool {
        self.wish.apply_number.is_some_and(|number| number < owner.prunes_below())
    }

    fn holders<'a>(&self, owners: &'a Owners, certainty: Certainty) -> impl Iterator<Item = &'a Owner> {
        let spared = *self.rolled_back.at(certainty);
        let existing = self.existing(owners).map(|(_, owner)| owner);
        existing.filter(move |owner| !self.is_pruned_by(owner) || owner.prunes_below() <= spared)
    }

    pub fn is_held(&self, owners: &Owners, certainty: Certainty) -> bool {
        self.holders(owners, certainty).next().is_some()
    }

    /// A terminating owner holds, but does not bind.
    pub fn can_bind(&self, owners: &Owners, certainty: Certainty) -> bool {
        self.holders(owners, certainty).any(|owner| !owner.terminating)
    }

    fn has_seen_all(&self, certainty: Certainty) -> bool {
        self.wish.owners.iter().all(|owner| self.seen.at(certainty).contains(owner))
    }

    pub fn is_leaving(&self, owners: &Owners, certainty: Certainty) -> bool {
        let opposite = if certainty == Surely { Perhaps } else { Surely };
        self.bound >= certainty && self.has_seen_all(certainty) && !self.is_held(owners, opposite)
    }

    /// The controller may have a look now.
    pub fn glimpse(&mut self, owners: &Owners) {
        let existing: Vec<_> = self.existing(owners).map(|(number, _)| number).collect();
        self.seen.perhaps.extend(existing);
        if !self.existing(owners).any(|(_, owner)| self.is_pruned_by(owner)) {
            self.rolled_back.surely = 0;
        }
        if self.can_bind(owners, Perhaps) && self.bound == No {
            self.bound = Perhaps;
        }
        if !self.is_held(owners, Surely) && !self.has_seen_all(Surely) {
            self.doubt();
        }
    }

    /// It has had one. `is_calm` is false while late news of an orphaning delete could undo the binding.
    pub fn look(&mut self, owners: &Owners, is_calm: bool) {
        self.glimpse(owners);
        let existing: Vec<_> = self.existing(owners).map(|(number, _)| number).collect();
        self.seen.surely.extend(existing);
        if self.can_bind(owners, Surely) && is_calm {
            self.bound = Surely;
        }
    }

    /// A new dependent must not go with owners that were gone or terminating before it came.
    pub fn admit(&mut self, owners: &Owners, is_calm: bool) {
        self.bound = if self.can_bind(owners, Perhaps) { Perhaps } else { No };
        self.look(owners, is_calm);
    }

    /// It may have gone back to Waiting.
    pub fn doubt(&mut self) {
        if self.bound == Surely {
            self.bound = Perhaps;
        }
    }

    pub fn roll_back(&mut self, owner: &Owner, certainty: Certainty) {
        if self.is_pruned_by(owner) {
            self.rolled_back.perhaps = self.rolled_back.perhaps.max(owner.prunes_below());
            if certainty == Surely {
                self.rolled_back.surely = owner.prunes_below();
            }
        }
    }
}
