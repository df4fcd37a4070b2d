//! Follows one object of the cluster by name, and replaces it by compare-and-swap.

use std::{fmt::Debug, pin::pin, time::Duration};

use anyhow::Context;
use futures::StreamExt;
use kube::{Api, Resource, ResourceExt, api::PostParams, runtime::watcher::watch_object};
use serde::{Serialize, de::DeserializeOwned};
use tokio::{sync::watch, time::Instant};
use tracing::warn;

const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const WRITE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub enum Seen<K> {
    /// Not listed yet, or the watch is broken.
    Unknown,
    Missing,
    Present(K),
}

impl<K> Seen<K> {
    pub fn present(&self) -> Option<&K> {
        match self {
            Self::Present(object) => Some(object),
            Self::Unknown | Self::Missing => None,
        }
    }
}

pub fn follow<K>(api: Api<K>, name: &str) -> watch::Receiver<Seen<K>>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + Sync + 'static,
{
    let (seen, receiver) = watch::channel(Seen::Unknown);
    let name = name.to_owned();
    tokio::spawn(async move {
        let mut pause = FIRST_PAUSE;
        loop {
            // A resumed watch is silent, so only a new list tells that the API server is back.
            let started = Instant::now();
            let mut events = pin!(watch_object(api.clone(), &name));
            while let Some(event) = events.next().await {
                match event {
                    Ok(object) => seen.send_replace(object.map_or(Seen::Missing, Seen::Present)),
                    Err(cause) => {
                        warn!(resource = api.resource_url(), name, %cause, "cannot watch; retrying");
                        break;
                    }
                };
            }
            seen.send_replace(Seen::Unknown);
            pause =
                if started.elapsed() > LONGEST_PAUSE { FIRST_PAUSE } else { LONGEST_PAUSE.min(pause * 2) };
            tokio::time::sleep(pause).await;
        }
    });
    receiver
}

/// Returns false if the object has changed since it was read.
pub async fn replace<K>(api: &Api<K>, object: &K) -> anyhow::Result<bool>
where
    K: Resource + Clone + Serialize + DeserializeOwned + Debug,
{
    let params = PostParams { field_manager: Some("ownerstamp".into()), ..PostParams::default() };
    let written = tokio::time::timeout(WRITE_TIMEOUT, api.replace(&object.name_any(), &params, object)).await;
    match written.context("the API server did not answer")? {
        Ok(_) => Ok(true),
        Err(kube::Error::Api(status)) if status.is_conflict() => Ok(false),
        Err(kube::Error::Api(status)) => Err(anyhow::Error::msg(status.message)),
        Err(error) => Err(error.into()),
    }
}
