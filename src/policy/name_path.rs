//! A rule's `nameFrom` or `refFrom`: the JSONPath that finds the owners in an object.

use std::str::FromStr;

use jsonpath_rust::{
    parser::{model::JpQuery, parse_json_path},
    query::js_path_process,
};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    object::Object,
    values::{Invalid, deserialize_from_str},
};

/// The parser recurses, and backtracks over nested brackets.
const LONGEST: usize = 256;
const MOST_BRACKETS: usize = 8;

#[derive(Debug, Serialize)]
#[serde(transparent)]
pub struct NamePath {
    text: String,
    #[serde(skip)]
    query: JpQuery,
}

deserialize_from_str!(NamePath);

impl FromStr for NamePath {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let text = text.trim();
        if text.len() > LONGEST || text.matches(['(', '[']).count() > MOST_BRACKETS {
            return Err(Invalid(format!(
                "a path has at most {LONGEST} characters and {MOST_BRACKETS} brackets"
            )));
        }
        let query =
            parse_json_path(text).map_err(|_| Invalid::new("write a JSONPath, such as $.spec.app"))?;
        Ok(Self { text: text.into(), query })
    }
}

impl NamePath {
    /// Whether the names can change while `spec` and `metadata` stay the same.
    pub fn reaches_outside_spec(&self) -> bool {
        !self.text.starts_with("$.spec.") && !self.text.starts_with("$.metadata.")
    }

    /// Every name that the path finds. One value that is no string spoils them all.
    pub fn names(&self, object: &Object) -> Result<Vec<String>, Invalid> {
        let names: Option<_> = self.values(object)?.iter().map(|it| it.as_str().map(String::from)).collect();
        names.ok_or_else(|| self.finds_none())
    }

    fn finds_none(&self) -> Invalid {
        Invalid(format!("{} finds no name in it", self.text))
    }

    /// What the path finds, with lists taken apart. It is never nothing.
    pub fn values(&self, object: &Object) -> Result<Vec<Value>, Invalid> {
        let meta = &object.meta;
        let mut document =
            json!({"metadata": {"name": meta.name, "labels": meta.labels, "annotations": meta.annotations}});
        // Status is left out: its writes never reach a webhook, so an owner from it would go stale.
        let is_read = |key: &str| key != "status" && (self.reaches_outside_spec() || self.text.contains(key));
        for (key, json) in object.fields().filter(|(key, _)| is_read(key)) {
            let too_deep = |_| Invalid(format!("the object is nested too deeply for {}", self.text));
            document[key] = serde_json::from_str(json.get()).map_err(too_deep)?;
        }
        let found = js_path_process(&self.query, &document).unwrap_or_default();
        let values: Vec<_> = (found.into_iter().map(|found| found.val()))
            .flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice))
            .cloned()
            .collect();
        if values.is_empty() { Err(self.finds_none()) } else { Ok(values) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(path: &str) -> Result<Vec<String>, Invalid> {
        let json = r#"{"metadata":{"labels":{"a/b":"l"}},"spec":{"app":"x","all":["y","z"],"n":1},"status":{"s":"t"}}"#;
        path.parse::<NamePath>().unwrap().names(&Object::parse(json).unwrap())
    }

    #[test]
    fn a_path_finds_strings_and_lists_of_them() {
        assert_eq!(names("$.spec.app").unwrap(), ["x"]);
        assert_eq!(names("$.spec.all").unwrap(), ["y", "z"]);
        assert_eq!(names("$.spec.all[*]").unwrap(), ["y", "z"]);
        assert_eq!(names("$.metadata.labels['a/b']").unwrap(), ["l"]);
    }

    #[test]
    fn anything_else_is_no_name() {
        for path in ["$.spec.missing", "$.spec.n", "$.spec.*", "$.status.s"] {
            assert!(names(path).is_err(), "{path}");
        }
    }
}
