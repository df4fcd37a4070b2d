//! A view of a Kubernetes object that borrows from its JSON. Only the metadata is parsed;
//! the rest is skipped, at any depth, and read field by field when asked for.

mod authorship;
mod changes;
mod field;
mod json;
mod map;
mod markers;
mod text;

pub use changes::LastChange;
pub use json::Json;
pub use map::Map;
pub use markers::{KEEP_MARKERS, KeepMarker, OPT_OUT_SPELLINGS, Place, opts_out};
pub use text::Text;

use std::{collections::BTreeMap, fmt};

pub use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};

use crate::{names, values::PruneBelow};
use field::descend;

#[derive(Debug, Default)]
pub struct Object<'a> {
    pub meta: Meta<'a>,
    /// Whether the JSON has `metadata`, which a patch has to know.
    pub has_meta: bool,
    /// The other top-level fields.
    body: BTreeMap<Text<'a>, Json<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Meta<'a> {
    #[serde(borrow)]
    pub name: Option<Text<'a>>,
    pub generate_name: Option<Text<'a>>,
    pub namespace: Option<Text<'a>>,
    pub uid: Option<Text<'a>>,
    pub resource_version: Option<Text<'a>>,
    pub creation_timestamp: Option<Text<'a>>,
    pub deletion_timestamp: Option<IgnoredAny>,
    pub labels: Map<'a>,
    pub annotations: Map<'a>,
    pub owner_references: Option<Vec<OwnerReference>>,
    pub finalizers: Option<Vec<Text<'a>>>,
    managed_fields: Option<Vec<authorship::ManagedFields<'a>>>,
}

impl<'a> Object<'a> {
    pub fn parse(json: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(json)
    }

    /// Empty while the API server has yet to generate it.
    pub fn name(&self) -> &str {
        self.meta.name.as_deref().unwrap_or("")
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.meta.labels.get(key)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.meta.annotations.get(key)
    }

    pub fn references(&self) -> &[OwnerReference] {
        self.meta.owner_references.as_deref().unwrap_or_default()
    }

    pub fn created(&self) -> Option<jiff::Timestamp> {
        self.meta.creation_timestamp.as_deref()?.parse().ok()
    }

    pub fn prune_below(&self) -> PruneBelow<'_> {
        PruneBelow {
            uid: self.meta.uid.as_deref().unwrap_or(""),
            written: self.annotation(names::PRUNE_BELOW),
            confirmation: self.annotation(names::PRUNE_CONFIRMED),
        }
    }

    /// The first annotation by which it asks to be deleted.
    pub fn trigger(&self) -> Option<&'static str> {
        names::TRIGGERS.into_iter().find(|key| self.annotation(key).is_some())
    }

    pub fn is_controlled(&self) -> bool {
        self.references().iter().any(|reference| reference.controller == Some(true))
    }

    pub fn is_terminating(&self) -> bool {
        self.meta.deletion_timestamp.is_some()
    }

    pub fn has_finalizer(&self, name: &str) -> bool {
        self.meta.finalizers.iter().flatten().any(|finalizer| &**finalizer == name)
    }

    /// The JSON at a path of keys outside the metadata.
    pub fn at<K: AsRef<str>>(&self, path: &[K]) -> Option<Json<'a>> {
        let (first, rest) = path.split_first()?;
        descend(*self.body.get(first.as_ref())?, rest)
    }

    /// The value at a path, where it is there and has this type.
    pub fn get<T: Deserialize<'a>, K: AsRef<str>>(&self, path: &[K]) -> Option<T> {
        serde_json::from_str(self.at(path)?.get()).ok()
    }

    /// Whether two objects differ at a path. The API server writes equal values as equal text.
    pub fn differs_at(&self, other: &Object, path: &[&str]) -> bool {
        self.at(path) != other.at(path)
    }

    /// How many labels, references and the like were collected: a measure of the memory that this view holds.
    pub fn entries(&self) -> usize {
        let Meta { labels, annotations, finalizers, managed_fields, .. } = &self.meta;
        let lists = finalizers.as_ref().map_or(0, Vec::len) + managed_fields.as_ref().map_or(0, Vec::len);
        self.body.len() + labels.entries() + annotations.entries() + self.references().len() + lists
    }

    /// The top-level fields other than `metadata`.
    pub fn fields(&self) -> impl Iterator<Item = (&str, Json<'a>)> {
        self.body.iter().map(|(key, value)| (&**key, *value))
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Object<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(ObjectVisitor)
    }
}

struct ObjectVisitor;

impl<'de> Visitor<'de> for ObjectVisitor {
    type Value = Object<'de>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a Kubernetes object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let mut object = Object::default();
        while let Some(key) = map.next_key::<Text>()? {
            if &*key == "metadata" {
                let meta: Option<Meta> = map.next_value()?;
                object.has_meta = meta.is_some();
                object.meta = meta.unwrap_or_default();
            } else {
                object.body.insert(key, map.next_value()?);
            }
        }
        Ok(object)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_read_beside_json_of_any_depth() {
        let deep = "[".repeat(20_000) + &"]".repeat(20_000);
        let json =
            format!(r#"{{"spec":{{"deep":{deep},"keep":3}},"metadata":{{"name":"a","labels":null}}}}"#);
        let object = Object::parse(&json).unwrap();
        assert_eq!((object.name(), object.get(&["spec", "keep"])), ("a", Some(3)));
    }

    #[test]
    fn a_path_through_something_else_than_an_object_finds_nothing() {
        let object = Object::parse(r#"{"spec":"text"}"#).unwrap();
        assert!(object.at(&["spec", "keep"]).is_none());
        assert!(!object.has_meta);
    }
}
