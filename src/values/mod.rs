//! Small value types that hold their own rules. Each parses from what users type.

mod deadline;
mod delay;
mod label;
mod owner;
mod presence;
mod yaml;

pub use deadline::{Deadline, Lifetime, is_never};
pub use delay::Delay;
pub use label::{LabelKey, LabelValue};
pub use owner::{DeleteWith, MAX_OWNERS, OwnerId, OwnerSpec};
pub use presence::{Living, Presence, PruneBelow};
pub(crate) use yaml::{false_space_near, yaml_fault};

use std::fmt::Write;

/// Why a value was refused, as a phrase that follows "because".
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

impl Invalid {
    pub fn new(cause: impl Into<String>) -> Self {
        Self(cause.into())
    }
}

/// The first `bytes` bytes of the text's SHA-256, in hex. Stored names rest on it, so it never changes.
pub fn digest(text: &str, bytes: usize) -> String {
    let hash = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
    hash.as_ref().iter().take(bytes).fold(String::new(), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    })
}

/// Users' text for a message: quoted, short, and free of control characters.
pub fn quoted(text: &str) -> String {
    const LONGEST: usize = 80;
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// A whole number from 0 to `max`.
pub fn count(text: &str, max: i64) -> Result<i64, Invalid> {
    let number = text.trim().parse().ok().filter(|number| (0..=max).contains(number));
    number.ok_or_else(|| Invalid(format!("it is not a whole number from 0 to {max}")))
}

/// The largest history limit: the field is a 32-bit integer.
pub const MAX_LIMIT: i64 = i32::MAX as i64;

/// Implements `Deserialize` through `FromStr`, with an error that shows the value.
macro_rules! deserialize_from_str {
    ($type:ty) => {
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_str($crate::values::Parsed::<Self>::default())
            }
        }
    };
}
pub(crate) use deserialize_from_str;

/// Parses inside the visitor, where the YAML reader still knows the line.
pub(crate) struct Parsed<T>(std::marker::PhantomData<T>);

impl<T> Default for Parsed<T> {
    fn default() -> Self {
        Self(std::marker::PhantomData)
    }
}

impl<T: std::str::FromStr<Err = Invalid>> serde::de::Visitor<'_> for Parsed<T> {
    type Value = T;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(|cause| E::custom(format!("{} is not valid: {cause}", quoted(text))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_digest_is_sha256() {
        assert_eq!(digest("abc", 4), "ba7816bf");
    }

    #[test]
    fn quoted_text_is_short_and_inert() {
        assert_eq!(quoted("a\n\u{1b}[2J"), r#""a\n\u{1b}[2J""#);
        assert_eq!(quoted(&"é".repeat(500)).chars().count(), 85);
    }

    #[test]
    fn a_count_is_whole_and_in_range() {
        assert_eq!(count(" 7\r\n", 10), Ok(7));
        for bad in ["", "-1", "11", "1.0", "two"] {
            assert!(count(bad, 10).is_err(), "{bad}");
        }
    }
}
