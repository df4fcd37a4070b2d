//! What users and admins do to a world, and how often.

use fastrand::Rng;

use super::expected::{Delay, Place, Wish};
use super::manifest::Marker;

pub const OWNERS: usize = 3;
pub const DEPENDENTS: usize = 7;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Write {
    Patch,
    Replace,
    Adopt,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cascade {
    Background,
    Foreground,
    Orphan,
    OrphanByCollection,
    OrphanByFinalizer,
}

#[derive(Debug, Clone)]
pub enum OnOwner {
    Create {
        lingers: bool,
    },
    Delete(Cascade),
    /// As `kubectl replace --force`.
    Replace,
    /// Takes the finalizer off a terminating owner.
    Finish,
    /// Sets `prune-below` to the latest apply's number, or with `false` to 0.
    Prune(bool),
}

#[derive(Debug, Clone)]
pub enum OnDependent {
    /// Creates it if need be. An apply number stands for the latest.
    Declare(Option<Wish>, Write),
    Mark(Option<Marker>, Write),
    Rewrite(Write),
    /// Starts a new apply, and writes this one of its objects.
    NextApply(Write),
    Delete,
    Export,
    /// Creates it from its last export, or writes that over it.
    Restore,
    /// The guard policy refuses this.
    DeleteAnchor,
    OrphanAnchor,
}

#[derive(Debug, Clone)]
pub enum Operation {
    Owner(usize, OnOwner),
    Dependent(usize, OnDependent),
    OptOut(bool),
}

pub fn place_of(dependent: usize) -> Place {
    match dependent {
        0 => Place::ClusterScope,
        1 => Place::OtherNamespace,
        _ => Place::Home,
    }
}

fn one_of<T: Copy, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    choices[rng.usize(..N)]
}

impl Operation {
    pub fn draw(rng: &mut Rng) -> Self {
        let (owner, dependent) = (rng.usize(..OWNERS), rng.usize(..DEPENDENTS));
        match rng.u8(..100) {
            0..45 => Self::Owner(owner, OnOwner::draw(rng)),
            45..96 => Self::Dependent(dependent, OnDependent::draw(rng, place_of(dependent))),
            _ => Self::OptOut(rng.u8(..3) == 0),
        }
    }
}

impl OnOwner {
    fn draw(rng: &mut Rng) -> Self {
        use Cascade::*;
        match rng.u8(..100) {
            0..40 => Self::Create { lingers: rng.u8(..5) == 0 },
            40..58 => Self::Delete(one_of(rng, [Background, Background, Foreground])),
            58..72 => Self::Delete(one_of(rng, [Orphan, OrphanByCollection, OrphanByFinalizer])),
            72..78 => Self::Replace,
            78..92 => Self::Finish,
            _ => Self::Prune(rng.u8(..4) > 0),
        }
    }
}

impl OnDependent {
    fn draw(rng: &mut Rng, place: Place) -> Self {
        let write = one_of(rng, [Write::Patch, Write::Patch, Write::Patch, Write::Replace, Write::Adopt]);
        match rng.u8(..100) {
            0..38 => Self::Declare(Some(draw_wish(rng, place)), write),
            38..42 => Self::Declare(None, write),
            42..56 => {
                Self::Mark(one_of(rng, [Some(Marker::Keep), Some(Marker::OptOut), None, None, None]), write)
            }
            56..60 => Self::Rewrite(write),
            60..66 => Self::NextApply(write),
            66..69 => Self::Delete,
            69..81 => Self::Export,
            81..93 => Self::Restore,
            93..95 => Self::DeleteAnchor,
            _ => Self::OrphanAnchor,
        }
    }
}

/// There are few enough wishes that dependents often share one.
fn draw_wish(rng: &mut Rng, place: Place) -> Wish {
    let owners = vec![rng.usize(..OWNERS)];
    let plain = Wish { place, owners, delay: Delay::Second, apply_number: None, by_rule: false };
    match rng.u8(..10) {
        0..2 => Wish { delay: Delay::Zero, ..plain },
        2 => Wish { delay: Delay::Month, ..plain },
        3..5 => Wish { owners: vec![0, rng.usize(1..OWNERS)], delay: Delay::Zero, ..plain },
        5..7 => Wish { apply_number: Some(0), ..plain },
        7..9 if place == Place::Home => Wish { by_rule: true, ..plain },
        _ => plain,
    }
}
