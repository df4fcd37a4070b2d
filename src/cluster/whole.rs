//! An object from a watch, as its JSON.

use kube::core::ObjectMeta;
use serde::{Deserialize, Deserializer, de::Error};

use super::metadata::{Metadata, resource_of_any_kind};
use crate::object::Json;

#[derive(Clone)]
pub struct Whole {
    pub meta: ObjectMeta,
    pub json: String,
}

resource_of_any_kind!(Whole, only_metadata: false);

impl<'de> Deserialize<'de> for Whole {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Json::deserialize(deserializer)?.get();
        let metadata: Metadata = serde_json::from_str(json).map_err(D::Error::custom)?;
        Ok(Self { meta: metadata.meta, json: json.into() })
    }
}
