//! Labels and annotations, borrowed from the JSON.

use std::{collections::BTreeMap, ops::Bound, sync::OnceLock};

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{Error, Unexpected},
};

use super::{Json, Text};

#[derive(Debug, Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Map<'a>(#[serde(borrow)] Option<BTreeMap<Text<'a>, Value<'a>>>);

impl Map<'_> {
    /// Whether the JSON has this map at all, which a patch has to know.
    pub fn exists(&self) -> bool {
        self.0.is_some()
    }

    pub fn entries(&self) -> usize {
        self.0.as_ref().map_or(0, BTreeMap::len)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.as_ref()?.get(key).map(Value::text)
    }

    /// As `get`, but it may pass over a value that lacks `word`, which has to be one that needs no escapes.
    pub(super) fn get_mentioning(&self, key: &str, word: &str) -> Option<&str> {
        self.0.as_ref()?.get(key).filter(|value| value.written().contains(word)).map(Value::text)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().flatten().map(|(key, value)| (&**key, value.text()))
    }

    /// Its keys and values together are no longer than this.
    pub fn most_bytes(&self) -> usize {
        self.0.iter().flatten().map(|(key, value)| key.len() + value.written().len()).sum()
    }

    pub fn keys_under<'s>(&'s self, prefix: &'s str) -> impl Iterator<Item = &'s str> {
        let from = (Bound::Included(prefix), Bound::Unbounded);
        let keys = self.0.iter().flat_map(move |map| map.range::<str, _>(from)).map(|(key, _)| &**key);
        keys.take_while(move |key| key.starts_with(prefix))
    }
}

impl FromIterator<(String, String)> for Map<'static> {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(entries: I) -> Self {
        let entry = |(key, value): (String, String)| (Text(key.into()), Value::Plain(Text(value.into())));
        Self(Some(entries.into_iter().map(entry).collect()))
    }
}

#[derive(Debug, Clone)]
enum Value<'a> {
    Plain(Text<'a>),
    /// Unescaped when first read. kubectl's last-applied annotation is a quarter of a review, and seldom is.
    Escaped(Box<(Json<'a>, OnceLock<String>)>),
}

impl Value<'_> {
    fn text(&self) -> &str {
        match self {
            Self::Plain(text) => text,
            // Only half a surrogate pair fails here, and no API server sends one.
            Self::Escaped(lazy) => {
                lazy.1.get_or_init(|| serde_json::from_str(lazy.0.get()).unwrap_or_default())
            }
        }
    }

    fn written(&self) -> &str {
        match self {
            Self::Plain(text) => text,
            Self::Escaped(lazy) => lazy.0.get(),
        }
    }
}

impl PartialEq for Value<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl Serialize for Value<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.text())
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Value<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Json::deserialize(deserializer)?;
        match json.get().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(text) if text.contains('\\') => Ok(Self::Escaped(Box::new((json, OnceLock::new())))),
            Some(text) => Ok(Self::Plain(text.into())),
            // The API server reads null as the empty string.
            None if json.get() == "null" => Ok(Self::Plain(Text::default())),
            None => Err(D::Error::invalid_type(Unexpected::Other("a label or annotation"), &"a string")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_reads_alike_with_and_without_escapes() {
        let map: Map =
            serde_json::from_str(r#"{"a":"<é>","b":"\u003cé\u003e","c":null,"d":"\"x\"\n"}"#).unwrap();
        assert!(map.iter().map(|(_, value)| value).eq(["<é>", "<é>", "", "\"x\"\n"]));
        assert!(map.most_bytes() >= map.iter().map(|(key, value)| key.len() + value.len()).sum());
        assert!(serde_json::from_str::<Map>(r#"{"a":1}"#).is_err());
    }
}
