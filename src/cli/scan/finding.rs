//! What a scan finds.

use std::{fmt, rc::Rc};

use jiff::Timestamp;
use serde::Serialize;

use super::Check;
use crate::inventory::Index;

pub struct Finding {
    pub check: Check,
    /// Its node has the UID and resourceVersion that were judged.
    pub object: Index,
    pub reason: String,
    /// A command for this one object.
    pub cure: String,
    pub fix: Fix,
    pub confidence: Confidence,
    /// What its age counts from: when it became a leftover where that is known, or else its creation.
    pub since: Option<Timestamp>,
    pub size: Option<Size>,
    pub team: Option<Rc<str>>,
    /// The policy's preset that would have removed it.
    pub preset: Option<&'static str>,
    /// Why `clean` leaves it although its fix is a delete.
    pub spared: Option<Spared>,
}

/// What the cure does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fix {
    /// Deletes the object, and in the background what it owns.
    Delete,
    /// Deletes the object and keeps its dependents.
    DeleteOrphaning,
    Adopt,
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Confidence {
    /// It follows from the API alone.
    Certain,
    /// Something outside the API could still depend on the object.
    Likely,
}

/// What a leftover costs. It is counted at one finding only, so sizes can be added up.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Size {
    pub storage_bytes: u64,
    pub load_balancers: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Spared {
    KeepMarker(&'static str),
    /// By the key or field manager that shows it.
    Tracked(&'static str),
    AppliedJob,
    OwnsOthers,
}

impl Check {
    pub(super) fn finds(self, object: Index, reason: impl Into<String>, cure: String) -> Finding {
        let (mut reason, mut cure) = (reason.into(), cure);
        // Every object of a cluster may have one.
        reason.shrink_to_fit();
        cure.shrink_to_fit();
        Finding {
            check: self,
            object,
            reason,
            cure,
            fix: Fix::Other,
            confidence: self.confidence(),
            since: None,
            size: None,
            team: None,
            preset: None,
            spared: None,
        }
    }
}

impl Finding {
    pub(super) fn fixed_by(self, fix: Fix) -> Self {
        Self { fix, ..self }
    }

    /// Keeps `clean` from it for its `markers` or for what it owns, and warns whoever runs the cure.
    pub(super) fn spare(&mut self, markers: Option<Spared>, owns_others: bool) {
        const ASKS: &str = " --interactive";
        self.spared = markers.or(owns_others.then_some(Spared::OwnsOthers));
        if owns_others && !self.cure.contains(ASKS) {
            self.reason += ", and other objects go with it";
            self.cure += ASKS;
        }
        if matches!(markers, Some(Spared::Tracked(_))) {
            self.reason += "; remove it from the deployment tool's source too";
        }
    }

    /// Whether `clean` deletes it, once its check is chosen.
    pub fn is_cleanable(&self) -> bool {
        self.fix.is_a_delete() && self.spared.is_none()
    }
}

impl Fix {
    pub fn is_a_delete(self) -> bool {
        matches!(self, Self::Delete | Self::DeleteOrphaning)
    }
}

impl fmt::Display for Confidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Certain { "certain" } else { "likely" })
    }
}

impl std::iter::Sum for Size {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(Self::default(), |sum, it| Self {
            storage_bytes: sum.storage_bytes.saturating_add(it.storage_bytes),
            load_balancers: sum.load_balancers + it.load_balancers,
        })
    }
}

impl fmt::Display for Spared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::KeepMarker(key) => write!(f, "{key} says to keep it"),
            Self::Tracked(sign) => write!(f, "a deployment tool tracks it ({sign})"),
            Self::AppliedJob => f.write_str("it was applied, and the next apply would run it again"),
            Self::OwnsOthers => f.write_str("other objects would go with it"),
        }
    }
}
