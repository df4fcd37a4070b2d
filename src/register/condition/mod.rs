//! A webhook's match condition as a typed tree. The API server gets it as CEL, and tests evaluate it here.

mod cel;
mod evaluate;

pub use evaluate::Attributes;

use serde_json::Value;

use crate::{kinds::Kind, object::Place};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Root {
    New,
    /// Only to be read beside a condition that rules a create out.
    Old,
    Request,
    /// The ownerReference that the enclosing `AnyReference` is at.
    Reference,
}

/// A field, which may be missing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Path {
    root: Root,
    keys: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Condition {
    /// True if there are none.
    All(Vec<Self>),
    /// False if there are none.
    Any(Vec<Self>),
    Not(Box<Self>),
    IsCreate,
    /// The request is for one of these `group/resource`s.
    IsResource(Vec<String>),
    Has(Path),
    /// Both are missing, or both have the same value.
    Equal(Path, Path),
    In(Path, Vec<Value>),
    /// A whole number above this one.
    Above(Path, i64),
    /// A list with this string in it.
    Lists(Path, &'static str),
    /// A string in which the regular expression finds a match. A missing one counts as empty.
    Matches(Path, String),
    /// The first string contains the second.
    Contains(Path, Path),
    /// A map with a key that has this prefix and is none of these.
    HasKeyUnder(Path, &'static str, &'static [&'static str]),
    AnyReference(Root, Box<Self>),
    /// That object has a reference with this reference's UID.
    ReferenceIsOn(Root),
    /// A field manager of the new object owns this reference.
    ReferenceWasSent,
}

impl Root {
    pub fn at<K: AsRef<str>>(self, keys: &[K]) -> Path {
        Path { root: self, keys: keys.iter().map(|key| key.as_ref().into()).collect() }
    }

    pub fn metadata(self, field: &str) -> Path {
        self.at(&["metadata", field])
    }

    pub fn entry(self, place: Place, key: &str) -> Path {
        let map = match place {
            Place::Label => "labels",
            Place::Annotation => "annotations",
        };
        self.at(&["metadata", map, key])
    }
}

impl Path {
    pub fn is(self, value: impl Into<Value>) -> Condition {
        Condition::In(self, vec![value.into()])
    }

    pub fn is_among<T: Into<Value>>(self, values: impl IntoIterator<Item = T>) -> Condition {
        Condition::In(self, values.into_iter().map(Into::into).collect())
    }

    /// Whether this field of the new object differs from the old object's.
    pub fn changes(self) -> Condition {
        !Condition::Equal(Self { root: Root::Old, ..self.clone() }, self)
    }
}

impl Condition {
    pub const TRUE: Self = Self::All(Vec::new());
    pub const FALSE: Self = Self::Any(Vec::new());

    pub fn all(terms: impl IntoIterator<Item = Self>) -> Self {
        Self::join(terms, Self::All, Self::FALSE)
    }

    pub fn any(terms: impl IntoIterator<Item = Self>) -> Self {
        Self::join(terms, Self::Any, Self::TRUE)
    }

    /// Leaves out the terms that make no difference, since the API server runs the rest on every write.
    fn join(terms: impl IntoIterator<Item = Self>, combine: fn(Vec<Self>) -> Self, deciding: Self) -> Self {
        let (neutral, mut kept) = (combine(Vec::new()), Vec::new());
        for term in terms {
            if term == deciding {
                return deciding;
            }
            if term != neutral && kept.last() != Some(&term) {
                kept.push(term);
            }
        }
        match <[Self; 1]>::try_from(kept) {
            Ok([only]) => only,
            Err(kept) => combine(kept),
        }
    }

    pub fn by_operation(create: Self, update: Self) -> Self {
        Self::any([Self::all([Self::IsCreate, create]), Self::all([!Self::IsCreate, update])])
    }

    pub fn is_kind<'a>(kinds: impl IntoIterator<Item = &'a Kind>) -> Self {
        let resources: Vec<_> =
            kinds.into_iter().map(|kind| format!("{}/{}", kind.group, kind.plural)).collect();
        if resources.is_empty() { Self::FALSE } else { Self::IsResource(resources) }
    }

    pub fn any_reference(side: Root, test: Self) -> Self {
        Self::AnyReference(side, Box::new(test))
    }
}

impl std::ops::Not for Condition {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::Not(term) => *term,
            _ if self == Self::TRUE => Self::FALSE,
            _ if self == Self::FALSE => Self::TRUE,
            term => Self::Not(Box::new(term)),
        }
    }
}
