//! The model: what may be gone and what must be, from the documented rules alone. It is pure, and
//! knows nothing of `src/`.
//!
//! The two differ because the server works in the background. An owner that came and went between
//! two settlings may or may not have been seen, and one that came back may have come too late.

use std::collections::{BTreeMap, BTreeSet};

/// Where a dependent lives, as seen from its owners.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Home,
    OtherNamespace,
    ClusterScope,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Delay {
    Zero,
    Second,
    /// Longer than any game, so it is never over.
    Month,
}

/// What a dependent is to go with.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Wish {
    pub place: Place,
    pub owners: Vec<usize>,
    pub delay: Delay,
    pub apply_number: Option<u32>,
    pub by_rule: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Policy {
    #[default]
    Enforced,
    RuleNarrowed,
    RuleRemoved,
    Audit,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Owner {
    /// A finalizer keeps it terminating after a delete.
    pub lingers: bool,
    pub terminating: bool,
    pub prune_below: u32,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Link {
    Anchored,
    Direct,
    /// The very owner that it referenced is gone.
    Cut,
}

#[derive(Debug, Default)]
struct Dependent {
    tie: Option<(Wish, Link)>,
    /// At some moment since things last settled, it was due.
    may_go: bool,
}

/// Whether an owner was seen to hold the dependents that share a wish.
#[derive(Debug, Default, Clone, Copy, PartialEq, PartialOrd)]
enum Bound {
    #[default]
    No,
    Perhaps,
    Surely,
}

#[derive(Debug, Default)]
pub struct Expected {
    pub policy: Policy,
    /// Of the owners' namespace.
    pub opted_out: bool,
    pub owners: BTreeMap<usize, Owner>,
    dependents: BTreeMap<usize, Dependent>,
    bound: BTreeMap<Wish, Bound>,
    /// Since things last settled. A replica that hears of it late sends their Anchors back to Waiting again.
    pub orphaned_lately: BTreeSet<usize>,
}

impl Expected {
    fn holders(&self, wish: &Wish) -> impl Iterator<Item = &Owner> {
        let living = wish.owners.iter().filter_map(|owner| self.owners.get(owner));
        living.filter(|owner| wish.apply_number.is_none_or(|number| number >= owner.prune_below))
    }

    pub fn an_owner_holds(&self, wish: &Wish) -> bool {
        self.holders(wish).next().is_some()
    }

    pub fn an_owner_binds(&self, wish: &Wish) -> bool {
        self.holders(wish).any(|owner| !owner.terminating)
    }

    /// Whether the admin has stopped both the stamping and the deleting.
    pub fn is_paused(&self, wish: &Wish) -> bool {
        self.policy == Policy::Audit
            || (wish.by_rule && self.policy != Policy::Enforced)
            || (wish.place == Place::Home && self.opted_out)
    }

    fn is_due(&self, dependent: &Dependent, at_least: Bound) -> bool {
        match &dependent.tie {
            Some((wish, Link::Anchored)) => {
                self.bound[wish] >= at_least
                    && !self.an_owner_holds(wish)
                    && wish.delay != Delay::Month
                    && !self.is_paused(wish)
            }
            Some((_, Link::Cut)) => true,
            Some((_, Link::Direct)) | None => false,
        }
    }

    pub fn may_go(&self, dependent: usize) -> bool {
        self.dependents[&dependent].may_go
    }

    pub fn must_go(&self, dependent: usize) -> bool {
        self.is_due(&self.dependents[&dependent], Bound::Surely)
    }

    pub fn wish(&self, dependent: usize) -> Option<&Wish> {
        Some(&self.dependents.get(&dependent)?.tie.as_ref()?.0)
    }

    pub fn is_anchored(&self, dependent: usize) -> bool {
        self.dependents.get(&dependent).is_some_and(|it| matches!(it.tie, Some((_, Link::Anchored))))
    }

    /// Draws the consequences of a change.
    pub fn conclude(&mut self) {
        let binding: Vec<_> = self.bound.keys().filter(|wish| self.an_owner_binds(wish)).cloned().collect();
        for wish in binding {
            self.bound.entry(wish).and_modify(|bound| {
                if *bound == Bound::No {
                    *bound = Bound::Perhaps;
                }
            });
        }
        let due = self.dependents.iter().filter(|(_, dependent)| self.is_due(dependent, Bound::Perhaps));
        for dependent in due.map(|(dependent, _)| *dependent).collect::<Vec<_>>() {
            self.dependents.entry(dependent).or_default().may_go = true;
        }
    }

    /// The dependent has been given a reference for this wish.
    pub fn tie(&mut self, dependent: usize, wish: &Wish) {
        let is_plain = wish.delay == Delay::Zero && wish.apply_number.is_none() && !wish.by_rule;
        let is_direct = is_plain && wish.place == Place::Home && wish.owners.len() == 1;
        let link = if is_direct && self.an_owner_binds(wish) {
            Link::Direct
        } else {
            self.doubt(wish);
            let is_calm = !wish.owners.iter().any(|owner| self.orphaned_lately.contains(owner));
            if self.an_owner_binds(wish) && is_calm {
                self.bound.insert(wish.clone(), Bound::Surely);
            } else if !self.an_owner_holds(wish) {
                self.bound.insert(wish.clone(), Bound::No);
            }
            Link::Anchored
        };
        self.dependents.entry(dependent).or_default().tie = Some((wish.clone(), link));
    }

    pub fn untie(&mut self, dependent: usize) {
        self.dependents.entry(dependent).or_default().tie = None;
    }

    pub fn forget(&mut self, dependent: usize) {
        self.dependents.remove(&dependent);
    }

    /// A write that came to nothing may still have sent the wish's Anchor back to Waiting.
    pub fn doubt(&mut self, wish: &Wish) {
        let bound = self.bound.entry(wish.clone()).or_default();
        if *bound == Bound::Surely {
            *bound = Bound::Perhaps;
        }
    }

    /// The wish's Anchor was deleted with `--cascade=orphan`.
    pub fn free(&mut self, wish: &Wish) {
        self.bound.insert(wish.clone(), Bound::No);
        for dependent in self.dependents.values_mut() {
            dependent.tie.take_if(|(tied, link)| tied == wish && *link == Link::Anchored);
        }
    }

    pub fn delete_owner(&mut self, owner: usize, orphans: bool) {
        if orphans {
            self.orphaned_lately.insert(owner);
            for (_, bound) in self.bound.iter_mut().filter(|(wish, _)| wish.owners.contains(&owner)) {
                *bound = Bound::No;
            }
            for dependent in self.dependents.values_mut() {
                dependent.tie.take_if(|(wish, link)| wish.owners == [owner] && *link == Link::Direct);
            }
        }
        match self.owners.get_mut(&owner) {
            Some(owner) if owner.lingers => owner.terminating = true,
            _ => self.remove_owner(owner),
        }
    }

    pub fn remove_owner(&mut self, owner: usize) {
        self.owners.remove(&owner);
        for (wish, link) in self.dependents.values_mut().filter_map(|dependent| dependent.tie.as_mut()) {
            if wish.owners == [owner] && *link == Link::Direct {
                *link = Link::Cut;
            }
        }
    }

    /// Things have settled, the dependent is there, and no delete of it can be on its way.
    pub fn survive(&mut self, dependent: usize) {
        let anchored = self.wish(dependent).filter(|_| self.is_anchored(dependent));
        if let Some(wish) = anchored.filter(|wish| self.an_owner_binds(wish)).cloned() {
            self.bound.insert(wish, Bound::Surely);
        }
        self.dependents.entry(dependent).or_default().may_go = false;
    }
}
