//! The model of a world: which dependents may be gone and which must be. It is pure, and uses nothing of `src/`.
//!
//! Of the cluster it learns only UIDs, which tell one owner or Anchor from the next of the same name.

use std::collections::{BTreeMap, BTreeSet};

use super::anchor::Certainty::{self, *};
use super::anchor::{Anchor, Owner, Owners};
use super::operation::place_of;
use super::stamping::{Reference, Version};
use super::wish::{Delay, Place, Policy, Wish};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Service {
    #[default]
    Full,
    /// No write is seen, and no Anchor is deleted.
    OnlyLastCheck,
    None,
}

#[derive(Debug)]
pub struct Dependent {
    pub version: Version,
    /// It was due at some moment since it was last written and things last settled.
    pub may_go: bool,
}

#[derive(Debug, Default)]
pub struct Expected {
    pub policy: Policy,
    pub service: Service,
    /// Of the owners' namespace.
    pub opted_out: bool,
    pub owners: Owners,
    /// Those that were there when last seen.
    pub dependents: BTreeMap<usize, Dependent>,
    /// By UID.
    pub anchors: BTreeMap<String, Anchor>,
    /// Those that a write which came to nothing may have made.
    unreferenced: Vec<Anchor>,
    /// Since things last settled. A replica that hears of it late sends their Anchors back to Waiting again.
    pub orphaned_lately: BTreeSet<usize>,
}

impl Expected {
    /// Whether the admin has stopped all deleting there.
    fn is_paused_at(&self, place: Place) -> bool {
        self.policy == Policy::Audit || (place == Place::Home && self.opted_out)
    }

    pub fn is_paused(&self, wish: &Wish) -> bool {
        self.is_paused_at(wish.place) || (wish.by_rule && !self.policy.has_rule())
    }

    fn is_anchor_due(&self, anchor: &Anchor, certainty: Certainty) -> bool {
        self.service == Service::Full
            && anchor.is_leaving(&self.owners, certainty)
            && anchor.wish.delay != Delay::Month
            && !self.is_paused(&anchor.wish)
    }

    /// Whether the very owner of a direct reference is gone.
    pub fn is_cut(&self, reference: &Reference) -> bool {
        reference.direct.is_some_and(|owner| self.owners.get(&owner).is_none_or(|it| it.uid != reference.uid))
    }

    /// The conditions of the last check.
    pub fn is_due(&self, dependent: usize, certainty: Certainty) -> bool {
        let version = &self.dependents[&dependent].version;
        let Some(reference) = version.reference.as_ref().filter(|it| !it.is_copied) else { return false };
        let has_ended = match self.anchors.get(&reference.uid) {
            Some(anchor) => self.is_anchor_due(anchor, certainty),
            None => self.service != Service::None && self.is_cut(reference),
        };
        has_ended && version.wants_its_reference(self.policy) && !self.is_paused_at(place_of(dependent))
    }

    /// Whether an update finds that the last check could never let the object go by its reference.
    pub fn is_stale(&self, version: &Version) -> Certainty {
        let Some(reference) = &version.reference else { return No };
        match self.anchors.get(&reference.uid) {
            _ if reference.is_copied || version.manifest.opts_out() => Surely,
            Some(anchor) if anchor.may_be_deleted => Perhaps,
            _ => No,
        }
    }

    /// The owner that this wish would refer to directly.
    pub fn direct_owner(&self, wish: &Wish) -> Option<&Owner> {
        self.owners.get(&wish.direct_owner()?).filter(|owner| !owner.terminating)
    }

    fn all_anchors(&mut self) -> impl Iterator<Item = &mut Anchor> {
        self.anchors.values_mut().chain(&mut self.unreferenced)
    }

    /// Draws the consequences of a change.
    pub fn conclude(&mut self) {
        if self.service == Service::Full {
            let owners = self.owners.clone();
            self.all_anchors().for_each(|anchor| anchor.glimpse(&owners));
        }
        let mut anchors = self.anchors.clone();
        anchors.values_mut().for_each(|anchor| anchor.may_be_deleted |= self.is_anchor_due(anchor, Perhaps));
        self.anchors = anchors;
        let due: Vec<_> = self.dependents.keys().copied().filter(|it| self.is_due(*it, Perhaps)).collect();
        due.iter().for_each(|it| self.dependents.get_mut(it).unwrap().may_go = true);
    }

    /// A dependent has been given a reference to the Anchor with this UID.
    pub fn admit(&mut self, uid: &str, wish: &Wish) {
        if !self.anchors.contains_key(uid) {
            let standing = self.anchors.iter().find(|(_, it)| it.wish == *wish && !it.may_be_deleted);
            assert!(standing.is_none(), "there is a new Anchor, but this one had to stay: {standing:?}");
            let made_earlier = self.unreferenced.extract_if(.., |it| it.wish == *wish).next();
            self.anchors.insert(uid.into(), made_earlier.unwrap_or_else(|| Anchor::new(wish)));
        }
        let is_calm = !wish.owners.iter().any(|owner| self.orphaned_lately.contains(owner));
        let anchor = self.anchors.get_mut(uid).unwrap();
        assert_eq!(anchor.wish, *wish, "it refers to the Anchor of another wish");
        anchor.admit(&self.owners, is_calm);
    }

    /// A write that came to nothing may still have made the wish's Anchor, or sent it back to Waiting.
    pub fn attempt(&mut self, wish: &Wish) {
        self.all_anchors().filter(|it| it.wish == *wish).for_each(Anchor::doubt);
        if !self.unreferenced.iter().any(|it| it.wish == *wish) {
            self.unreferenced.push(Anchor::new(wish));
        }
    }

    /// This number was applied. If it is below an owner's `prune-below`, that is a rollback.
    pub fn apply(&mut self, wish: &Wish, number: u32, certainty: Certainty) {
        for key in &wish.owners {
            let Some(owner) = self.owners.get(key).filter(|it| number < it.prunes_below()) else { continue };
            let is_its = |anchor: &&mut Anchor| anchor.wish.owners.contains(key);
            self.anchors.values_mut().filter(is_its).for_each(|it| it.roll_back(owner, certainty));
            self.unreferenced.iter_mut().filter(is_its).for_each(|it| it.roll_back(owner, Perhaps));
        }
    }

    pub fn set_prune_below(&mut self, owner: usize, below: u32, is_seen: bool) {
        let owner = self.owners.get_mut(&owner).unwrap();
        if is_seen {
            let counts = below > owner.prune_below && self.policy != Policy::Audit;
            owner.seen_raised_to = if counts { below } else { owner.prunes_below().min(below) };
        }
        owner.prune_below = below;
    }

    /// The owner or Anchor with this UID was deleted with `--cascade=orphan`.
    pub fn free(&mut self, uid: &str) {
        self.anchors.remove(uid);
        for dependent in self.dependents.values_mut() {
            dependent.version.reference.take_if(|reference| reference.uid == uid);
        }
    }

    pub fn delete_owner(&mut self, number: usize, orphans: bool) {
        if orphans {
            self.orphaned_lately.insert(number);
            self.all_anchors().filter(|it| it.wish.owners.contains(&number)).for_each(|it| it.bound = No);
            self.free(&self.owners[&number].uid.clone());
        }
        match self.owners.get_mut(&number) {
            Some(owner) if owner.lingers => owner.terminating = true,
            _ => drop(self.owners.remove(&number)),
        }
    }

    /// Owners that went meanwhile, or are terminating, may have had an orphaning delete.
    pub fn end_outage(&mut self) {
        self.service = Service::Full;
        let owners = self.owners.clone();
        for anchor in self.all_anchors() {
            if anchor.can_bind(&owners, Perhaps) {
                anchor.doubt();
            } else {
                anchor.bound = No;
            }
        }
    }
}
