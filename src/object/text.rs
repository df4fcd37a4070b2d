//! Strings and string maps that borrow from the JSON where they can.

use std::{
    borrow::{Borrow, Cow},
    collections::BTreeMap,
    ops::{Bound, Deref},
};

use serde::{Deserialize, Serialize};

/// A bare `Cow` does not borrow inside an `Option` or a map.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Text<'_> {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl<'a> From<&'a str> for Text<'a> {
    fn from(text: &'a str) -> Self {
        Self(text.into())
    }
}

/// Labels or annotations. The API server reads a null value as the empty string.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Map<'a>(#[serde(borrow)] Option<BTreeMap<Text<'a>, Option<Text<'a>>>>);

impl Map<'_> {
    /// Whether the JSON has this map at all, which a patch has to know.
    pub fn exists(&self) -> bool {
        self.0.is_some()
    }

    pub fn entries(&self) -> usize {
        self.0.as_ref().map_or(0, BTreeMap::len)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.as_ref()?.get(key).map(|value| value.as_deref().unwrap_or(""))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().flatten().map(|(key, value)| (&**key, value.as_deref().unwrap_or("")))
    }

    pub fn keys_under<'s>(&'s self, prefix: &'s str) -> impl Iterator<Item = &'s str> {
        let from = (Bound::Included(prefix), Bound::Unbounded);
        let keys = self.0.iter().flat_map(move |map| map.range::<str, _>(from)).map(|(key, _)| &**key);
        keys.take_while(move |key| key.starts_with(prefix))
    }
}

impl FromIterator<(String, String)> for Map<'static> {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(entries: I) -> Self {
        Self(Some(
            entries.into_iter().map(|(key, value)| (Text(key.into()), Some(Text(value.into())))).collect(),
        ))
    }
}
