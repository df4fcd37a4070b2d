//! What users do to objects that expire, and how often.

use fastrand::Rng;

use super::terms::{MONTH, Manifest, Setting};
use crate::model::operation::one_of;
use crate::model::wish::Marker;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Shape {
    ConfigMap,
    Widget,
    ClusterWidget,
    /// With a Deployment in it.
    Namespace,
}

/// Of a world's objects, by their number.
pub const SHAPES: [Shape; 6] = [
    Shape::ConfigMap,
    Shape::ConfigMap,
    Shape::ConfigMap,
    Shape::Widget,
    Shape::ClusterWidget,
    Shape::Namespace,
];

/// Of the short times, in seconds. It outlasts the end of an outage, so that a renewal missed in one matters.
const LONGEST: f64 = 12.0;

/// The field manager of all that is deployed.
pub const DEPLOYER: &str = "deployer";

/// What the later webhook changes.
#[derive(Debug, Clone, Copy)]
pub enum Later {
    Keeps,
    Extends,
}

#[derive(Debug, Clone, Copy)]
pub enum OnMortal {
    /// Creates it if need be. Here `at` is in seconds from now.
    Declare(Manifest, Option<Later>),
    Mark(Option<Marker>),
    /// Gives a field a new value. In a Namespace it creates or changes the Deployment.
    Deploy,
    /// A deploy that leaves no time in `managedFields`.
    RemoveField,
    /// Changes a label, as this field manager.
    Label(&'static str),
    /// Of the Deployment in a Namespace.
    Scale,
    Export,
    /// Creates it from the last export of this object.
    CopyOf(usize),
    Delete,
    /// Creates the owner that they share, or deletes it.
    ToggleKeeper,
}

impl Shape {
    pub fn is_namespaced(self) -> bool {
        matches!(self, Shape::ConfigMap | Shape::Widget)
    }
}

impl OnMortal {
    pub fn outlasting_an_outage() -> Self {
        Self::Declare(Manifest { after: Setting::Is(LONGEST), ..Manifest::default() }, None)
    }

    pub fn draw(rng: &mut Rng, shape: Shape) -> Self {
        match rng.u8(..100) {
            0..20 => {
                let later = [Later::Keeps, Later::Extends].get(rng.usize(..16)).copied();
                Self::Declare(draw_manifest(rng, shape), later.filter(|_| shape != Shape::Namespace))
            }
            20..27 => Self::Mark(one_of(rng, [Some(Marker::Keep), Some(Marker::OptOut), None, None, None])),
            27..52 => Self::Deploy,
            52..66 if shape == Shape::Namespace => Self::Scale,
            52..66 => Self::RemoveField,
            66..77 => Self::Label(one_of(rng, ["labeller", "labeller", DEPLOYER])),
            77..83 => Self::Export,
            83..94 => Self::CopyOf(rng.usize(..SHAPES.len())),
            94..97 => Self::Delete,
            _ => Self::ToggleKeeper,
        }
    }
}

fn draw_manifest(rng: &mut Rng, shape: Shape) -> Manifest {
    use Setting::*;
    let after = Is(one_of(rng, [2.0, 5.0, LONGEST]));
    let at = Is(one_of(rng, [-60.0, 2.0, 5.0, LONGEST]));
    let can_match = matches!(shape, Shape::ConfigMap | Shape::Namespace);
    let (after, at) = match rng.u8(..20) {
        0..9 => (after, Absent),
        9..12 => (Absent, at),
        12..14 => (after, at),
        14 => one_of(rng, [(Is(MONTH), Absent), (Absent, Is(MONTH)), (Is(MONTH), at)]),
        15 => one_of(rng, [(Never, Absent), (Absent, Never), (Never, at), (after, Never)]),
        _ => (Absent, Absent),
    };
    let matches_rule = can_match && rng.u8(..6) < if [after, at] == [Absent; 2] { 5 } else { 2 };
    Manifest { after, at, matches_rule, has_owner: rng.u8(..4) == 0, marker: None }
}
