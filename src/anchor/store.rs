//! The API calls about one Anchor. Each write is conditional, and fails if the Anchor has changed since it was read.

use futures::future::join_all;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{DeleteParams, Patch, PatchParams, Preconditions};
use serde_json::{Value, json};

use super::{Anchor, AnchorSpec, AnchorStatus, Controller, State, api, api_resource, index::Known};
use crate::{cluster::is_gone, decide::Presence, names};

impl Controller {
    pub(super) async fn read(&self, namespace: Option<&str>, name: &str) -> kube::Result<Option<Anchor>> {
        match api(&self.cluster.client, namespace).get(name).await {
            Err(error) if is_gone(&error, &api_resource(namespace.is_some()).plural, name) => Ok(None),
            found => found.map(Some),
        }
    }

    pub(super) async fn read_owners(&self, spec: &AnchorSpec) -> Vec<Presence> {
        join_all(spec.owners.iter().map(|owner| self.cluster.presence(owner))).await
    }

    /// Also puts back the `orphan` finalizer, which a delete that lost its race has taken off.
    pub(super) async fn write(&self, known: &Known, status: &AnchorStatus) -> kube::Result<()> {
        let finalizers: Vec<_> = other_finalizers(known).chain([names::ORPHAN_FINALIZER]).collect();
        let status = json!({"op": "add", "path": "/status", "value": status});
        self.patch(known, json!([unchanged(known), set_finalizers(&finalizers), status])).await.map(drop)
    }

    /// Makes writes fail that rest on an earlier read of a Waiting Anchor. Any number of these succeed at once.
    pub(super) async fn touch_waiting(&self, known: &Known) -> kube::Result<()> {
        let operations = json!([
            {"op": "test", "path": "/metadata/uid", "value": known.uid},
            {"op": "test", "path": "/status/state", "value": State::Waiting},
            {"op": "add", "path": "/status/since", "value": MicroTime(Timestamp::now())},
        ]);
        self.patch(known, operations).await.map(drop)
    }

    /// A Background delete that has a finalizer to take off fails its own resourceVersion precondition,
    /// so the finalizer comes off first.
    pub(super) async fn delete(&self, known: &Known) -> kube::Result<()> {
        let mut resource_version = Some(known.resource_version.clone());
        if known.has_orphan_finalizer() {
            let finalizers: Vec<_> = other_finalizers(known).collect();
            let bare = self.patch(known, json!([unchanged(known), set_finalizers(&finalizers)])).await?;
            resource_version = bare.metadata.resource_version;
        }
        let options = DeleteParams::background()
            .preconditions(Preconditions { uid: Some(known.uid.clone()), resource_version });
        api(&self.cluster.client, known.key.namespace()).delete(known.key.name(), &options).await.map(drop)
    }

    async fn patch(&self, known: &Known, operations: Value) -> kube::Result<Anchor> {
        let patch = Patch::<()>::Json(serde_json::from_value(operations).map_err(kube::Error::SerdeError)?);
        api(&self.cluster.client, known.key.namespace())
            .patch(known.key.name(), &PatchParams::default(), &patch)
            .await
    }
}

fn unchanged(known: &Known) -> Value {
    json!({"op": "replace", "path": "/metadata/resourceVersion", "value": known.resource_version})
}

fn set_finalizers(finalizers: &[&str]) -> Value {
    json!({"op": "add", "path": "/metadata/finalizers", "value": finalizers})
}

fn other_finalizers(known: &Known) -> impl Iterator<Item = &str> {
    known.finalizers.iter().map(String::as_str).filter(|name| *name != names::ORPHAN_FINALIZER)
}
