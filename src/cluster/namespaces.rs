//! The namespaces' labels, kept current so that a review costs no API call.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Namespace;
use kube::{Api, Client, core::ApiResource};
use tokio::sync::watch;

use super::{Change, Cluster, Metadata, cause, changes, in_pages_of};
use crate::{object::Map, tasks};

pub type Labels = HashMap<String, Arc<Map<'static>>>;

pub struct LiveNamespace {
    pub labels: Arc<Map<'static>>,
    pub is_terminating: bool,
}

fn api(client: Client) -> Api<Metadata> {
    Api::all_with(client, &ApiResource::erase::<Namespace>(&()))
}

fn labels(namespace: Metadata) -> Arc<Map<'static>> {
    Arc::new(namespace.meta.labels.into_iter().flatten().collect())
}

/// Returns after the first list.
pub(super) async fn follow(client: Client) -> watch::Receiver<Labels> {
    let (sender, receiver) = watch::channel(Labels::new());
    let (listed, mut is_listed) = watch::channel(false);
    tasks::spawn("watch of namespaces", async move {
        let mut changes = changes(api(client), in_pages_of(200));
        let mut unseen = HashSet::new();
        while let Some(change) = changes.next().await {
            sender.send_modify(|known| match change {
                Change::Gap => unseen = known.keys().cloned().collect(),
                Change::Put(namespace) => {
                    unseen.remove(namespace.name());
                    known.insert(namespace.name().into(), labels(namespace));
                }
                Change::Removed(namespace) => _ = known.remove(namespace.name()),
                Change::Listed => {
                    let gone = std::mem::take(&mut unseen);
                    known.retain(|name, _| !gone.contains(name));
                    listed.send_replace(true);
                }
            });
        }
    });
    let _ = is_listed.wait_for(|is_listed| *is_listed).await;
    receiver
}

impl Cluster {
    pub fn cached_namespace(&self, name: &str) -> Option<Arc<Map<'static>>> {
        self.namespaces.borrow().get(name).cloned()
    }

    pub async fn live_namespace(&self, name: &str) -> Result<LiveNamespace, String> {
        let found = api(self.client.clone()).get(name).await;
        let live =
            |it: Metadata| LiveNamespace { is_terminating: it.living().terminating, labels: labels(it) };
        found.map(live).map_err(|error| format!("its namespace cannot be read: {}", cause(&error)))
    }

    /// Marked as changed whenever a namespace changes.
    pub fn namespaces(&self) -> watch::Receiver<Labels> {
        self.namespaces.clone()
    }
}
