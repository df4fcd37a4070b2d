//! One reading of the kinds that a cluster serves.

use std::collections::{BTreeMap, BTreeSet};

use kube::{Client, core::discovery::v2::ACCEPT_AGGREGATED_DISCOVERY_V2};
use serde::Deserialize;

use crate::kinds::{Catalog, Kind};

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
    pub minor_version: u32,
    /// The groups whose aggregated API server does not answer.
    pub stale: BTreeSet<String>,
    /// The resource names of kinds that the garbage collector passes over, such as metrics.
    pub uncollected: BTreeSet<String>,
}

impl Discovery {
    /// An old server, or a proxy that drops the `Accept` header, answers in a format that lists no kinds.
    pub fn is_aggregated(&self) -> bool {
        self.catalog.get("", "Namespace").is_some()
    }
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
    let minor_version = version.minor.trim_end_matches(|c: char| !c.is_ascii_digit()).parse().unwrap_or(0);
    let catalog = Catalog::new(kinds.into_values(), Some(minor_version));
    Ok(Discovery { catalog, minor_version, stale, uncollected })
}
