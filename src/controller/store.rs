//! The API calls about one Anchor. Each write is conditional, and fails if the Anchor has changed since it was read.

use futures::future::join_all;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::{
    Api,
    api::{DeleteParams, Patch, PatchParams, Preconditions},
};
use serde_json::{Value, json};

use super::{
    Controller,
    index::{CachedAnchor, Key},
};
use crate::{
    anchor::{Anchor, AnchorSpec, AnchorStatus, Role, State},
    cluster::is_gone,
    names,
    values::Presence,
};

impl Controller {
    pub(super) fn api(&self, key: &Key) -> Api<Anchor> {
        let (client, resource) =
            (self.cluster.client.clone(), key.role().api_resource(key.namespace().is_some()));
        match key.namespace() {
            Some(namespace) => Api::namespaced_with(client, namespace, &resource),
            None => Api::all_with(client, &resource),
        }
    }

    pub(super) async fn read(&self, key: &Key) -> kube::Result<Option<Anchor>> {
        let resource = key.role().api_resource(key.namespace().is_some());
        match self.api(key).get(key.name()).await {
            Err(error) if is_gone(&error, &resource.plural, key.name()) => Ok(None),
            found => found.map(Some),
        }
    }

    pub(super) async fn read_owners(&self, spec: &AnchorSpec) -> Vec<Presence> {
        join_all(spec.owners.iter().map(|owner| self.cluster.presence(owner))).await
    }

    /// Also puts back the `orphan` finalizer, which a delete that lost its race has taken off.
    pub(super) async fn write(&self, anchor: &CachedAnchor, status: &AnchorStatus) -> kube::Result<()> {
        let orphan = (anchor.key.role() == Role::Anchor).then_some(names::ORPHAN_FINALIZER);
        let finalizers: Vec<_> = other_finalizers(anchor).chain(orphan).collect();
        let status = json!({"op": "add", "path": "/status", "value": status});
        self.patch(anchor, json!([unchanged(anchor), set_finalizers(&finalizers), status])).await.map(drop)
    }

    /// Makes writes fail that rest on an earlier read of a Waiting Anchor. Any number of these succeed at once.
    pub(super) async fn touch_waiting(&self, anchor: &CachedAnchor) -> kube::Result<()> {
        let operations = json!([
            {"op": "test", "path": "/metadata/uid", "value": anchor.uid},
            {"op": "test", "path": "/status/state", "value": State::Waiting},
            {"op": "add", "path": "/status/since", "value": MicroTime(Timestamp::now())},
        ]);
        self.patch(anchor, operations).await.map(drop)
    }

    /// A Background delete that has a finalizer to take off fails its own resourceVersion precondition,
    /// so the finalizer comes off first.
    pub(super) async fn delete(&self, anchor: &CachedAnchor) -> kube::Result<()> {
        let mut resource_version = Some(anchor.resource_version.clone());
        let finalizers: Vec<_> = other_finalizers(anchor).collect();
        if anchor.has_orphan_finalizer {
            let bare = self.patch(anchor, json!([unchanged(anchor), set_finalizers(&finalizers)])).await?;
            resource_version = bare.metadata.resource_version;
        }
        let options = DeleteParams::background()
            .preconditions(Preconditions { uid: Some(anchor.uid.clone()), resource_version });
        self.api(&anchor.key).delete(anchor.key.name(), &options).await.map(drop)
    }

    /// Whatever still references it stays, and loses the reference.
    pub(super) async fn delete_orphaning(&self, anchor: &CachedAnchor) -> kube::Result<()> {
        let (uid, resource_version) = (Some(anchor.uid.clone()), Some(anchor.resource_version.clone()));
        let options = DeleteParams::orphan().preconditions(Preconditions { uid, resource_version });
        self.api(&anchor.key).delete(anchor.key.name(), &options).await.map(drop)
    }

    async fn patch(&self, anchor: &CachedAnchor, operations: Value) -> kube::Result<Anchor> {
        let patch = Patch::<()>::Json(serde_json::from_value(operations).map_err(kube::Error::SerdeError)?);
        self.api(&anchor.key).patch(anchor.key.name(), &PatchParams::default(), &patch).await
    }
}

fn unchanged(anchor: &CachedAnchor) -> Value {
    json!({"op": "replace", "path": "/metadata/resourceVersion", "value": anchor.resource_version})
}

fn set_finalizers(finalizers: &[&str]) -> Value {
    json!({"op": "add", "path": "/metadata/finalizers", "value": finalizers})
}

fn other_finalizers(anchor: &CachedAnchor) -> impl Iterator<Item = &str> {
    anchor.other_finalizers.iter().map(String::as_str)
}
