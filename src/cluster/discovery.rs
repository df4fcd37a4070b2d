//! The catalog of a cluster's kinds, read again whenever a CRD changes.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use futures::StreamExt;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Api, Client,
    core::{ApiResource, discovery::v2::ACCEPT_AGGREGATED_DISCOVERY_V2},
};
use serde::Deserialize;
use tokio::{sync::watch, time::timeout};

use super::{Change, Metadata, cause, changes, in_pages_of};
use crate::kinds::{Catalog, Kind};

/// Discovery lags behind a CRD's events, and the API server holds a new kind's first create for only 2 s.
const PAUSES: [Duration; 4] =
    [Duration::from_millis(50), Duration::from_millis(300), Duration::from_secs(1), Duration::from_secs(5)];
const DEADLINE: Duration = Duration::from_secs(20);
/// A CRD's last-applied annotation can be 256 KiB.
const CRD_PAGE_SIZE: u32 = 25;

#[derive(Default, Deserialize)]
#[serde(default)]
struct GroupList {
    items: Vec<Group>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Group {
    metadata: GroupName,
    /// The preferred one comes first.
    versions: Vec<Version>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct GroupName {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Version {
    version: String,
    freshness: String,
    resources: Vec<Resource>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Resource {
    resource: String,
    response_kind: ResponseKind,
    scope: String,
    singular_resource: String,
    short_names: Vec<String>,
    verbs: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResponseKind {
    kind: String,
}

pub struct Discovery {
    pub catalog: Catalog,
    /// The groups whose aggregated API server does not answer.
    pub stale: BTreeSet<String>,
    /// The resource names of kinds that the garbage collector passes over, such as metrics.
    pub uncollected: BTreeSet<String>,
}

/// Every kind of stored object that the cluster serves. `is_crd` is asked about names like `widgets.example.com`.
pub async fn discover(client: &Client, is_crd: impl Fn(&str) -> bool) -> kube::Result<Discovery> {
    let list = |path| async move {
        let request = http::Request::get(path).header(http::header::ACCEPT, ACCEPT_AGGREGATED_DISCOVERY_V2);
        client.request::<GroupList>(request.body(Vec::new()).map_err(kube::Error::HttpError)?).await
    };
    let (core, others, version) = tokio::try_join!(list("/api"), list("/apis"), client.apiserver_version())?;

    let mut kinds = BTreeMap::new();
    let (mut stale, mut uncollected) = (BTreeSet::new(), BTreeSet::new());
    for Group { metadata: GroupName { name: group }, versions } in core.items.into_iter().chain(others.items)
    {
        for Version { version, freshness, resources } in versions {
            if freshness == "Stale" {
                stale.insert(group.clone());
            }
            let is_stored = |resource: &Resource| resource.verbs.iter().flatten().any(|verb| verb == "get");
            for resource in resources.into_iter().filter(is_stored) {
                let name = format!("{}.{group}", resource.resource);
                let can = |verb: &&str| resource.verbs.iter().flatten().any(|known| known == verb);
                let is_collected = ["list", "watch", "delete"].iter().all(can);
                let custom = is_crd(&name);
                let kind = kinds.entry(name).or_insert_with(|| Kind {
                    group: group.clone(),
                    versions: Vec::new(),
                    kind: resource.response_kind.kind,
                    plural: resource.resource,
                    aliases: resource.short_names.into_iter().chain([resource.singular_resource]).collect(),
                    namespaced: resource.scope == "Namespaced",
                    custom,
                });
                kind.versions.push(version.clone());
                uncollected.extend((!is_collected).then(|| kind.resource_name()));
            }
        }
    }
    // Some providers write the minor version as "30+".
    let minor = version.minor.trim_end_matches(|c: char| !c.is_ascii_digit()).parse().unwrap_or(0);
    Ok(Discovery { catalog: Catalog::new(kinds.into_values(), Some(minor)), stale, uncollected })
}

/// Returns once there is a catalog.
pub(super) async fn follow(client: Client) -> watch::Receiver<Arc<Catalog>> {
    let (catalog, mut receiver) = watch::channel(Arc::new(Catalog::offline([])));
    let (crds, crd_names) = watch::channel(BTreeSet::new());
    tokio::spawn(follow_crds(client.clone(), crds));
    tokio::spawn(refresh(client, crd_names, catalog));
    let _ = receiver.wait_for(|catalog| catalog.is_complete()).await;
    receiver
}

async fn follow_crds(client: Client, names: watch::Sender<BTreeSet<String>>) {
    let api = Api::<Metadata>::all_with(client, &ApiResource::erase::<CustomResourceDefinition>(&()));
    let mut changes = changes(api, in_pages_of(CRD_PAGE_SIZE));
    let mut listing = None;
    while let Some(change) = changes.next().await {
        match (change, &mut listing) {
            (Change::Gap, _) => listing = Some(BTreeSet::new()),
            (Change::Put(crd), Some(listing)) => _ = listing.insert(crd.name().to_owned()),
            (Change::Put(crd), None) => names.send_modify(|names| _ = names.insert(crd.name().into())),
            (Change::Removed(crd), _) => names.send_modify(|names| _ = names.remove(crd.name())),
            (Change::Listed, _) => _ = names.send_replace(listing.take().unwrap_or_default()),
        }
    }
}

async fn refresh(
    client: Client,
    mut crds: watch::Receiver<BTreeSet<String>>,
    catalog: watch::Sender<Arc<Catalog>>,
) {
    while crds.changed().await.is_ok() {
        let mut round = 0;
        loop {
            let names = crds.borrow_and_update().clone();
            match timeout(DEADLINE, discover(&client, |name| names.contains(name))).await {
                Ok(Ok(Discovery { catalog: found, .. })) => {
                    _ = catalog.send_if_modified(|known| {
                        **known != found && {
                            *known = Arc::new(found);
                            true
                        }
                    })
                }
                failure => {
                    let cause =
                        failure.ok().and_then(Result::err).map_or("no answer".into(), |error| cause(&error));
                    tracing::warn!(cause, "discovery failed; trying again");
                    round = 2;
                }
            }
            let Some(pause) = PAUSES.get(round) else { break };
            // The first pause gathers a burst of CRDs into one reading.
            tokio::time::sleep(PAUSES[0]).await;
            let has_changed = matches!(timeout(*pause - PAUSES[0], crds.changed()).await, Ok(Ok(())));
            round = if has_changed { 0 } else { round + 1 };
        }
    }
}
