//! A stretch of valid JSON, borrowed and not yet parsed.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{Error, IgnoredAny, MapAccess, Visitor},
};
use serde_json::value::RawValue;

/// The name under which serde_json hands over a value's text. Its public `RawValue` cannot stand in: it
/// refuses a value in which any map starts with this name, and the API server accepts such an object.
const RAW_VALUE: &str = "$serde_json::private::RawValue";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Json<'a>(&'a str);

impl<'a> Json<'a> {
    pub fn get(self) -> &'a str {
        self.0
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Json<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(RAW_VALUE, JsonVisitor)
    }
}

struct JsonVisitor;

impl<'de> Visitor<'de> for JsonVisitor {
    type Value = Json<'de>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let entry = map.next_entry::<IgnoredAny, &str>()?;
        entry.map(|(_, text)| Json(text)).ok_or_else(|| M::Error::missing_field(RAW_VALUE))
    }

    /// Reached only with a serde_json that has changed the name.
    fn visit_newtype_struct<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        <&RawValue>::deserialize(deserializer).map(|raw| Json(raw.get()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_valid_value_is_taken_as_written_and_no_other() {
        let odd = format!(r#"{{"a":{{"{RAW_VALUE}":1}}}}"#);
        for text in ["null", "-1.5e3", r#""a\n""#, "[1, {}]", &odd] {
            assert_eq!(serde_json::from_str::<Json>(&format!(" {text} ")).unwrap().get(), text);
        }
        assert!(serde_json::from_str::<Json>(r#"{"a":}"#).is_err());
    }

    /// When this fails, `Json` can become a plain `&RawValue`.
    #[test]
    fn the_public_raw_value_still_refuses_a_valid_object() {
        let odd = format!(r#"{{"a":{{"{RAW_VALUE}":"1"}}}}"#);
        assert!(serde_json::from_str::<IgnoredAny>(&odd).is_ok());
        assert!(serde_json::from_str::<&RawValue>(&odd).is_err());
    }
}
