//! The little of an object's metadata that the server reads. The rest is skipped while parsing.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use serde::Deserialize;

use crate::{
    names,
    values::{Living, PruneBelow},
};

#[derive(Clone, Deserialize)]
#[serde(from = "Wire")]
pub struct Metadata {
    pub meta: ObjectMeta,
    prune_below: Option<i64>,
}

#[derive(Deserialize)]
struct Wire {
    metadata: WireMeta,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct WireMeta {
    name: Option<String>,
    namespace: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
    creation_timestamp: Option<Time>,
    deletion_timestamp: Option<Time>,
    finalizers: Option<Vec<String>>,
    labels: Option<BTreeMap<String, String>>,
    annotations: Option<WireAnnotations>,
}

#[derive(Deserialize)]
struct WireAnnotations {
    #[serde(rename = "ownerstamp.io/prune-below")]
    prune_below: Option<String>,
    #[serde(rename = "ownerstamp.io/prune-confirmed")]
    prune_confirmed: Option<String>,
}

impl From<Wire> for Metadata {
    fn from(wire: Wire) -> Self {
        let WireMeta {
            name,
            namespace,
            uid,
            resource_version,
            creation_timestamp,
            deletion_timestamp,
            finalizers,
            labels,
            annotations,
        } = wire.metadata;
        let prune_below = annotations.zip(uid.as_deref()).and_then(|(annotations, uid)| {
            let (written, confirmation) = (annotations.prune_below, annotations.prune_confirmed);
            PruneBelow { uid, written: written.as_deref(), confirmation: confirmation.as_deref() }.confirmed()
        });
        Self {
            meta: ObjectMeta {
                name,
                namespace,
                uid,
                resource_version,
                creation_timestamp,
                deletion_timestamp,
                finalizers,
                labels,
                ..ObjectMeta::default()
            },
            prune_below,
        }
    }
}

impl Metadata {
    pub fn name(&self) -> &str {
        self.meta.name.as_deref().unwrap_or("")
    }

    pub fn living(&self) -> Living {
        let terminating = self.meta.deletion_timestamp.is_some();
        Living {
            uid: self.meta.uid.clone().unwrap_or_default(),
            terminating,
            orphaning: terminating
                && self.meta.finalizers.iter().flatten().any(|name| name == names::ORPHAN_FINALIZER),
            prune_below: self.prune_below,
        }
    }
}

/// Lets kube read a type that has a field `meta` as objects of any kind.
macro_rules! resource_of_any_kind {
    ($type:ident, only_metadata: $only_metadata:literal) => {
        const _: () = {
            use std::{borrow::Cow, fmt};

            use kube::core::{ApiResource, DynamicResourceScope, ObjectMeta};

            impl fmt::Debug for $type {
                fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                    f.debug_tuple(stringify!($type)).field(&self.meta.name).finish()
                }
            }

            impl kube::Resource for $type {
                type DynamicType = ApiResource;
                type Scope = DynamicResourceScope;

                fn kind(resource: &ApiResource) -> Cow<'_, str> {
                    resource.kind.as_str().into()
                }

                fn group(resource: &ApiResource) -> Cow<'_, str> {
                    resource.group.as_str().into()
                }

                fn version(resource: &ApiResource) -> Cow<'_, str> {
                    resource.version.as_str().into()
                }

                fn plural(resource: &ApiResource) -> Cow<'_, str> {
                    resource.plural.as_str().into()
                }

                fn metadata_api() -> bool {
                    $only_metadata
                }

                fn meta(&self) -> &ObjectMeta {
                    &self.meta
                }

                fn meta_mut(&mut self) -> &mut ObjectMeta {
                    &mut self.meta
                }
            }
        };
    };
}
pub(super) use resource_of_any_kind;

resource_of_any_kind!(Metadata, only_metadata: true);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_owners_prune_below_is_read() {
        let annotations =
            serde_json::json!({names::PRUNE_BELOW: "8", names::PRUNE_CONFIRMED: "u/8", "other": "x"});
        let json = serde_json::json!({"metadata": {"uid": "u", "annotations": annotations}});
        assert_eq!(serde_json::from_value::<Metadata>(json).unwrap().living().prune_below, Some(8));
    }
}
