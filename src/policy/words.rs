//! The policy's keywords and numbers. Keywords are read in any letter case.

use std::str::FromStr;

use crate::values::{self, Invalid, deserialize_from_str};

/// Defines an enum that parses from its variants' words.
macro_rules! keywords {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $word:literal),+ }) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        $(#[$meta])*
        pub enum $name { $($(#[$variant_meta])* $variant),+ }

        $crate::values::deserialize_from_str!($name);

        impl std::str::FromStr for $name {
            type Err = $crate::values::Invalid;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                $(if text.trim().eq_ignore_ascii_case($word) { return Ok(Self::$variant); })+
                Err($crate::values::Invalid(format!("write {}", [$($word),+].join(" or "))))
            }
        }
    };
}
pub(super) use keywords;

keywords!(#[derive(Default)] Mode { #[default] Enforce = "enforce", Audit = "audit" });
keywords!(#[derive(Default)] Action { Ignore = "ignore", #[default] Warn = "warn", Deny = "deny" });

keywords!(DeleteWhen { Unused = "unused" });

/// A history limit. It is never negative, which would crash the controller manager.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Limit(pub i64);

deserialize_from_str!(Limit);

impl FromStr for Limit {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        values::count(text, values::MAX_LIMIT).map(Self)
    }
}
