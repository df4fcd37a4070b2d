//! Breaks the circle of a first install: a pod is ready only once the API server has called, and a Service
//! leads only to ready pods.
//!
//! So the Service publishes the others too, but only for that time. For good, it would send writes to pods
//! that are pulling their image or shutting down.

use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::{apps::v1::Deployment, core::v1};
use kube::{
    Api, Client,
    api::{DynamicObject, ListParams, Patch, PatchParams},
    core::ApiResource,
};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};
use tracing::warn;

use crate::{
    cluster::{Change, cause, changes},
    names,
};

const PUBLISH: &str = "publishNotReadyAddresses";
const RETRY_PAUSE: Duration = Duration::from_secs(10);
const TIMEOUT: Duration = Duration::from_secs(35);

pub(super) struct Service {
    services: Api<DynamicObject>,
    deployments: Api<DynamicObject>,
    name: String,
}

impl Service {
    pub fn new(client: &Client, namespace: &str, name: String) -> Self {
        let api = |resource| Api::namespaced_with(client.clone(), namespace, &resource);
        Self {
            services: api(ApiResource::erase::<v1::Service>(&())),
            deployments: api(ApiResource::erase::<Deployment>(&())),
            name,
        }
    }

    pub async fn publish_not_ready(&self) -> Result<(), String> {
        if self.is_publishing().await? { Ok(()) } else { self.set(true.into()).await }
    }

    /// Ends that, whichever replica began it, once the Service is left with an endpoint.
    pub async fn withdraw_not_ready(&self) {
        let attempt = async || {
            if timeout(TIMEOUT, self.is_publishing()).await.map_err(|it| it.to_string())?? {
                self.await_ready_pod().await;
                timeout(TIMEOUT, self.set(Value::Null)).await.map_err(|it| it.to_string())??;
            }
            Ok::<_, String>(())
        };
        while let Err(cause) = attempt().await {
            warn!(cause, "the Service may still lead to pods that are not ready; retrying");
            sleep(RETRY_PAUSE).await;
        }
    }

    /// The Deployment's status and the endpoints come from one cache of pods, so the endpoints know by then.
    async fn await_ready_pod(&self) {
        let named = ListParams::default().fields(&format!("metadata.name={}", names::INSTALLATION));
        let mut changes = changes(self.deployments.clone(), named);
        while let Some(change) = changes.next().await {
            if matches!(change, Change::Put(it) if it.data["status"]["readyReplicas"].as_u64() > Some(0)) {
                return;
            }
        }
    }

    async fn is_publishing(&self) -> Result<bool, String> {
        let service = self.services.get(&self.name).await.map_err(|error| self.failure("read", &error))?;
        Ok(service.data["spec"][PUBLISH] == true)
    }

    async fn set(&self, value: Value) -> Result<(), String> {
        let params =
            PatchParams { field_manager: Some(names::INSTALLATION.into()), ..PatchParams::default() };
        let patch = Patch::Merge(json!({"spec": {PUBLISH: value}}));
        let patched = self.services.patch(&self.name, &params, &patch).await;
        patched.map(drop).map_err(|error| self.failure("patched", &error))
    }

    fn failure(&self, verb: &str, error: &kube::Error) -> String {
        format!("the Service {} cannot be {verb}: {}", self.name, cause(error))
    }
}
