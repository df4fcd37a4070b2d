//! What users and admins do to a world, and how often.

use fastrand::Rng;

use super::expiry::operation::{OnMortal, SHAPES};
use super::usage::operation::OnUse;
use super::wish::{Declaration, Delay, MISSPELT, Marker, NAMESPACE, Place, Source};

pub const OWNERS: usize = NAMESPACE + 1;
pub const DEPENDENTS: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Verb {
    Patch,
    Replace,
    Adopt,
}

/// What the later webhook changes.
#[derive(Debug, Clone, Copy)]
pub enum Later {
    Marks(Marker),
    Prolongs,
    Withdraws,
}

#[derive(Debug, Clone, Copy)]
pub struct How {
    pub verb: Verb,
    pub later: Option<Later>,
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
    /// As `kubectl replace --force` of its export, which may have a `prune-below`.
    Replace,
    /// Takes the finalizer off a terminating owner.
    Finish,
    /// Sets `prune-below` to the latest apply's number, or with `false` to 0.
    Prune(bool),
}

#[derive(Debug, Clone)]
pub enum OnDependent {
    /// Creates it if need be. An apply number stands for the latest.
    Declare(Option<Declaration>, How),
    Mark(Option<Marker>, How),
    Rewrite(How),
    /// Starts a new apply, and writes this one of its objects.
    NextApply(How),
    /// Writes it as the apply before the latest did.
    EarlierApply(How),
    Delete,
    Export,
    /// Creates it from its last export, or writes that over it.
    Restore,
    /// The same from another dependent, as that is now.
    CopyOf(usize),
    /// The guard policy refuses this.
    DeleteAnchor,
    OrphanAnchor,
}

/// A Deployment's history limit, as a manifest or a patch sets it.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub field: Option<i64>,
    pub annotation: Option<i64>,
}

#[derive(Debug, Clone)]
pub enum OnDeployment {
    /// Creates it if need be.
    Replace(Limits),
    /// Without a declaration.
    CreateAsServiceAccount(Option<i64>),
    Apply(Limits),
    /// As this field manager.
    PatchField(Option<i64>, &'static str),
    Annotate(Option<i64>),
    Declare(bool),
    NewTemplate,
    Adopt,
    Export,
    Restore,
    Delete,
}

#[derive(Debug, Clone)]
pub enum Operation {
    Owner(usize, OnOwner),
    Dependent(usize, OnDependent),
    Deployment(OnDeployment),
    Mortal(usize, OnMortal),
    Use(OnUse),
    OptOut(bool),
}

pub fn place_of(dependent: usize) -> Place {
    match dependent {
        0 => Place::ClusterScope,
        1 => Place::OtherNamespace,
        2 => Place::Excluded,
        _ => Place::Home,
    }
}

pub fn one_of<T: Copy, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    choices[rng.usize(..N)]
}

/// What a world mostly does. An even mix would seldom get far enough for a rollback, or for a copy to be due.
#[derive(Debug, Clone, Copy)]
pub enum Taste {
    Everything,
    ComingAndGoing,
    Pruning,
    Copying,
    Expiring,
    Using,
}

pub const TASTES: [Taste; 6] =
    [Taste::Expiring, Taste::Using, Taste::Everything, Taste::ComingAndGoing, Taste::Pruning, Taste::Copying];

impl Taste {
    fn likes(self, operation: &Operation) -> bool {
        use {OnDependent::*, Operation::*, Taste::*};
        match (self, operation) {
            (Everything, _) => true,
            (ComingAndGoing, Owner(_, it)) => !matches!(it, OnOwner::Prune(_)),
            (ComingAndGoing, Dependent(_, Declare(Some(_), _))) => true,
            (Pruning, Owner(owner, OnOwner::Prune(_) | OnOwner::Create { .. })) => *owner == 0,
            (Pruning, Dependent(_, Declare(Some(it), _))) => it.apply_number.is_some() && it.owners == [0],
            (Pruning, Dependent(_, NextApply(_) | EarlierApply(_))) => true,
            (Copying, Owner(owner, it)) => *owner == 0 && !matches!(it, OnOwner::Prune(_)),
            (Copying, Dependent(_, Declare(Some(it), _))) => it.owners == [0],
            (Copying, Dependent(_, Export | Restore | CopyOf(_) | Delete)) => true,
            (Expiring, Mortal(..)) => true,
            (Using, Use(_)) => true,
            _ => false,
        }
    }

    pub fn draw(self, rng: &mut Rng) -> Operation {
        let is_any_welcome = rng.u8(..4) == 0;
        loop {
            let operation = Operation::draw(rng);
            if is_any_welcome || self.likes(&operation) {
                return operation;
            }
        }
    }
}

impl Operation {
    fn draw(rng: &mut Rng) -> Self {
        let (owner, dependent) = (rng.usize(..OWNERS), rng.usize(..DEPENDENTS));
        let mortal = rng.usize(..SHAPES.len());
        match rng.u8(..145) {
            0..3 => Self::Owner(0, OnOwner::Prune(rng.u8(..8) > 0)),
            3..42 => Self::Owner(owner, OnOwner::draw(rng)),
            42..89 => Self::Dependent(dependent, OnDependent::draw(rng, place_of(dependent))),
            89..98 => Self::Deployment(OnDeployment::draw(rng)),
            98..100 => Self::OptOut(rng.u8(..4) == 0),
            100..120 => Self::Use(OnUse::draw(rng)),
            _ => Self::Mortal(mortal, OnMortal::draw(rng, SHAPES[mortal])),
        }
    }
}

impl OnOwner {
    fn draw(rng: &mut Rng) -> Self {
        use Cascade::*;
        match rng.u8(..100) {
            0..40 => Self::Create { lingers: rng.u8(..5) == 0 },
            40..58 => Self::Delete(one_of(rng, [Background, Background, Foreground])),
            58..69 => Self::Delete(one_of(rng, [Orphan, OrphanByCollection, OrphanByFinalizer])),
            69..75 => Self::Replace,
            75..88 => Self::Finish,
            _ => Self::Prune(rng.u8(..5) > 0),
        }
    }
}

impl OnDependent {
    fn draw(rng: &mut Rng, place: Place) -> Self {
        let verb = one_of(rng, [Verb::Patch, Verb::Patch, Verb::Patch, Verb::Replace, Verb::Adopt]);
        let later =
            [Later::Marks(Marker::Keep), Later::Marks(Marker::OptOut), Later::Prolongs, Later::Withdraws];
        let how = How { verb, later: later.get(rng.usize(..28)).copied() };
        match rng.u8(..100) {
            0..33 if place != Place::Excluded => Self::Declare(Some(draw_declaration(rng, place)), how),
            0..39 => Self::CopyOf(rng.usize(..DEPENDENTS)),
            39..42 => Self::Declare(None, how),
            42..56 => {
                Self::Mark(one_of(rng, [Some(Marker::Keep), Some(Marker::OptOut), None, None, None]), how)
            }
            56..61 => Self::Rewrite(how),
            61..67 => Self::NextApply(how),
            67..72 => Self::EarlierApply(how),
            72..75 => Self::Delete,
            75..84 => Self::Export,
            84..95 => Self::Restore,
            95..96 => Self::DeleteAnchor,
            _ => Self::OrphanAnchor,
        }
    }
}

impl OnDeployment {
    fn draw(rng: &mut Rng) -> Self {
        let mut limit = || one_of(rng, [None, None, None, Some(0), Some(3), Some(9), Some(10), Some(15)]);
        let limits = Limits { field: limit(), annotation: limit() };
        match rng.u8(..100) {
            0..13 => Self::Replace(limits),
            13..18 => Self::CreateAsServiceAccount(limits.field),
            18..34 => Self::Apply(limits),
            34..52 => Self::PatchField(limits.field, one_of(rng, ["kubectl-patch", "helm", "an-operator"])),
            52..68 => Self::Annotate(limits.annotation),
            68..76 => Self::Declare(rng.bool()),
            76..82 => Self::NewTemplate,
            82..86 => Self::Adopt,
            86..91 => Self::Export,
            91..97 => Self::Restore,
            _ => Self::Delete,
        }
    }
}

/// There are few enough that dependents often share one.
fn draw_declaration(rng: &mut Rng, place: Place) -> Declaration {
    let owner = rng.usize(..OWNERS);
    let source = if place == Place::Home && rng.u8(..4) > 0 {
        Source::Annotation
    } else {
        Source::QualifiedAnnotation
    };
    let plain = Declaration { source, owners: vec![owner], delay: Delay::Second, apply_number: None };
    let mut declaration = match rng.u8(..20) {
        0..5 => Declaration { delay: Delay::Zero, ..plain },
        5 => Declaration { delay: Delay::Month, ..plain },
        6..10 => Declaration { owners: vec![0, rng.usize(1..=MISSPELT)], delay: Delay::Zero, ..plain },
        10..15 => Declaration { owners: vec![one_of(rng, [0, 0, owner])], apply_number: Some(0), ..plain },
        15..18 if place == Place::Home && owner != NAMESPACE => Declaration { source: Source::Rule, ..plain },
        _ => plain,
    };
    // It has one spelling only.
    if declaration.owners == [NAMESPACE] {
        declaration.source = Source::QualifiedAnnotation;
    }
    declaration
}
