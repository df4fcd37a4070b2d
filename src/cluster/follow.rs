//! Follows one object of the cluster by name, and replaces it by compare-and-swap.

use std::{fmt::Debug, time::Duration};

use anyhow::{Context, bail};
use futures::StreamExt;
use kube::{
    Api, Resource, ResourceExt,
    api::{ListParams, PostParams},
};
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::watch;

use super::{Change, changes};
use crate::tasks;

/// Just above the API server's own limit on a write. It goes on compiling the conditions of an abandoned
/// one, so on a busy server quick retries would only pile up.
const WRITE_TIMEOUT: Duration = Duration::from_secs(35);

#[derive(Clone)]
pub enum WatchState<K> {
    /// Not listed yet, or the watch is broken.
    Unknown,
    Missing,
    Present(K),
}

impl<K> WatchState<K> {
    pub fn present(&self) -> Option<&K> {
        match self {
            Self::Present(object) => Some(object),
            Self::Unknown | Self::Missing => None,
        }
    }
}

pub fn follow<K>(api: Api<K>, name: &str) -> watch::Receiver<WatchState<K>>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + Sync + 'static,
{
    let (seen, receiver) = watch::channel(WatchState::Unknown);
    let task = format!("watch of {}/{name}", api.resource_url());
    let mut changes = changes(api, ListParams::default().fields(&format!("metadata.name={name}")));
    tasks::spawn(task, async move {
        while let Some(change) = changes.next().await {
            let next = match change {
                Change::Gap => WatchState::Unknown,
                Change::Put(object) => WatchState::Present(object),
                Change::Listed if seen.borrow().present().is_some() => continue,
                Change::Listed | Change::Removed(_) => WatchState::Missing,
            };
            seen.send_replace(next);
        }
    });
    receiver
}

/// Returns false if the object has changed since it was read.
pub async fn replace<K>(api: &Api<K>, object: &K) -> anyhow::Result<bool>
where
    K: Resource + Clone + Serialize + DeserializeOwned + Debug,
{
    put(api, object, false).await
}

/// Whether the API server would take the object. A conflict leaves that open, and is an error.
pub async fn would_accept<K>(api: &Api<K>, object: &K) -> anyhow::Result<bool>
where
    K: Resource + Clone + Serialize + DeserializeOwned + Debug,
{
    match put(api, object, true).await {
        Ok(true) => Ok(true),
        Ok(false) => bail!("it has changed meanwhile"),
        Err(error) if error.is::<Refused>() => Ok(false),
        Err(error) => Err(error),
    }
}

/// Authorization, admission or validation refused a write, with this message.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refused(String);

async fn put<K>(api: &Api<K>, object: &K, dry_run: bool) -> anyhow::Result<bool>
where
    K: Resource + Clone + Serialize + DeserializeOwned + Debug,
{
    let params = PostParams { field_manager: Some("ownerstamp".into()), dry_run };
    let written = tokio::time::timeout(WRITE_TIMEOUT, api.replace(&object.name_any(), &params, object)).await;
    match written.context("the API server did not answer")? {
        Ok(_) => Ok(true),
        Err(kube::Error::Api(status)) if status.is_conflict() => Ok(false),
        Err(kube::Error::Api(status)) if matches!(status.code, 400 | 403 | 422) => {
            Err(Refused(status.message).into())
        }
        Err(kube::Error::Api(status)) => Err(anyhow::Error::msg(status.message)),
        Err(error) => Err(error.into()),
    }
}
