//! Label keys and values that the API server accepts.

use std::{fmt, str::FromStr};

use serde::Serialize;

use super::{Invalid, deserialize_from_str, digest};

const LONGEST: usize = 63;
const HASH_BYTES: usize = 4;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct LabelValue(String);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct LabelKey(String);

deserialize_from_str!(LabelValue);
deserialize_from_str!(LabelKey);

fn is_label_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '-' | '_' | '.')
}

fn is_edge(character: char) -> bool {
    character.is_ascii_alphanumeric()
}

fn is_legal(text: &str) -> bool {
    text.len() <= LONGEST
        && text.chars().all(is_label_character)
        && text.starts_with(is_edge)
        && text.ends_with(is_edge)
}

pub(super) fn is_dns_name(text: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(is_edge)
            && part.ends_with(is_edge)
            && part.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
    };
    text.len() <= 253 && text.split('.').all(is_part)
}

impl LabelValue {
    /// The text itself where that is legal. Else what is legal of it, with a hash to keep it distinct.
    pub fn from_any(text: &str) -> Self {
        if is_legal(text) {
            return Self(text.into());
        }
        let room = LONGEST - 2 * HASH_BYTES - 1;
        let legible: String =
            text.chars().take(room).map(|c| if is_label_character(c) { c } else { '-' }).collect();
        match (legible.trim_matches(|c| !is_edge(c)), digest(text, HASH_BYTES)) {
            ("", hash) => Self(hash),
            (legible, hash) => Self(format!("{legible}-{hash}")),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for LabelValue {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let text = text.trim();
        if text.is_empty() || is_legal(text) {
            return Ok(Self(text.into()));
        }
        Err(Invalid::new(
            "a label value is up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end",
        ))
    }
}

impl LabelKey {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for LabelKey {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let text = text.trim();
        let legal = match text.split_once('/') {
            Some((prefix, name)) => is_dns_name(prefix) && is_legal(name),
            None => is_legal(text),
        };
        if legal {
            return Ok(Self(text.into()));
        }
        Err(Invalid::new("a label key looks like team or example.com/team"))
    }
}

impl fmt::Display for LabelKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_legal_value_is_kept_and_any_other_gets_a_hash() {
        assert_eq!(LabelValue::from_any("ci.deployer").as_str(), "ci.deployer");
        assert_eq!(LabelValue::from_any("alice@example.com").as_str(), "alice-example.com-ff8d9819");
        assert_eq!(LabelValue::from_any("日本").as_str().len(), 8);
    }

    #[test]
    fn long_values_that_differ_at_the_end_stay_distinct() {
        let [a, b] = ["a", "b"].map(|end| LabelValue::from_any(&("x".repeat(80) + end)));
        assert_ne!(a, b);
        assert_eq!(a.as_str().len(), LONGEST);
    }

    #[test]
    fn keys_follow_the_api_servers_rules() {
        assert!("example.com/Team".parse::<LabelKey>().is_ok());
        for bad in ["", "Example.com/team", "a/b/c", "cost center", "/team"] {
            assert!(bad.parse::<LabelKey>().is_err(), "{bad}");
        }
    }
}
