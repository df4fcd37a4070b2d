//! Finding one field in JSON that is known to be valid, without parsing the others.

use std::fmt;

use serde::{
    Deserializer,
    de::{MapAccess, Visitor},
};

use super::{Json, Text};

pub(super) fn descend<'a, K: AsRef<str>>(json: Json<'a>, path: &[K]) -> Option<Json<'a>> {
    path.iter().try_fold(json, |json, key| field(json.get(), key.as_ref()))
}

/// It stops at the field, which the parser takes for an error.
fn field<'a>(json: &'a str, key: &str) -> Option<Json<'a>> {
    let mut found = None;
    let _ = serde_json::Deserializer::from_str(json).deserialize_map(Field { key, found: &mut found });
    found
}

struct Field<'f, 'de> {
    key: &'f str,
    found: &'f mut Option<Json<'de>>,
}

impl<'de> Visitor<'de> for Field<'_, 'de> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<(), M::Error> {
        while let Some((key, value)) = map.next_entry::<Text, Json>()? {
            if &*key == self.key {
                *self.found = Some(value);
                break;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_field_of_the_object_itself_is_found() {
        for (json, found) in [
            (r#"{"a":1,"keep":2,"z":{}}"#, Some("2")),
            (r#"{"keep" : 2}"#, Some("2")),
            (r#"{"keep":2,"z":{"a":1,"keep":3}}"#, Some("2")),
            (r#"{"z":[{"a":1,"keep":3}]}"#, None),
            (r#"{"z":"a,\"keep\":3"}"#, None),
            (r#"[{"a":1,"keep":3}]"#, None),
        ] {
            let value = descend(serde_json::from_str(json).unwrap(), &["keep"]);
            assert_eq!(value.map(Json::get), found, "{json}");
        }
    }
}
