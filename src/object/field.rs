//! Finding one field in JSON that is known to be valid, without parsing the others.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};

use super::{Json, Text};

/// How far from an object's end a field is looked for before the whole object is read.
const TAIL_BYTES: usize = 256;

pub(super) fn descend<'a, K: AsRef<str>>(json: Json<'a>, path: &[K]) -> Option<Json<'a>> {
    path.iter().try_fold(json, |json, key| {
        let (json, key) = (json.get(), key.as_ref());
        near_the_end(json, key).or_else(|| from_the_start(json, key))
    })
}

/// A workload's history limit comes after its pod template, which this spares reading a second time.
fn near_the_end<'a>(json: &'a str, key: &str) -> Option<Json<'a>> {
    let from = json.floor_char_boundary(json.len().saturating_sub(TAIL_BYTES));
    let member = [",\"", key, "\":"].concat();
    let rest = &json[from + json[from..].rfind(&member)? + member.len()..];
    // Only a member of the outermost object is followed by exactly what closes that one.
    serde_json::from_str::<IgnoredAny>(&format!("{{\"\":{rest}")).ok()?;
    Deserialize::deserialize(&mut serde_json::Deserializer::from_str(rest)).ok()
}

/// It stops at the field, which the parser takes for an error.
fn from_the_start<'a>(json: &'a str, key: &str) -> Option<Json<'a>> {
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
