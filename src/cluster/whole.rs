//! An object from a watch, as its JSON.

use kube::core::ObjectMeta;
use serde::{Deserialize, Deserializer, de::Error};

use super::metadata::resource_of_any_kind;
use crate::object::{Json, Meta, Object};

#[derive(Clone)]
pub struct Whole {
    pub meta: ObjectMeta,
    pub json: String,
}

resource_of_any_kind!(Whole, only_metadata: false);

impl<'de> Deserialize<'de> for Whole {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Json::deserialize(deserializer)?.get();
        let Meta { name, namespace, resource_version, owner_references, .. } =
            Object::parse(json).map_err(D::Error::custom)?.meta;
        let [name, namespace, resource_version] =
            [name, namespace, resource_version].map(|it| it.map(|text| text.0.into_owned()));
        let meta =
            ObjectMeta { name, namespace, resource_version, owner_references, ..ObjectMeta::default() };
        Ok(Self { meta, json: json.into() })
    }
}
