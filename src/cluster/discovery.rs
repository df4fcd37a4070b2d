//! One reading of the kinds that a cluster serves.

use std::collections::{BTreeMap, BTreeSet};

use kube::{
    Client,
    core::discovery::v2::{ACCEPT_AGGREGATED_DISCOVERY_V2, APIGroupDiscovery, APIGroupDiscoveryList},
};

use crate::kinds::{Catalog, Kind};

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
    let (core, others, version) =
        tokio::try_join!(groups(client, "/api"), groups(client, "/apis"), client.apiserver_version())?;

    let mut kinds = BTreeMap::new();
    let (mut stale, mut uncollected) = (BTreeSet::new(), BTreeSet::new());
    for APIGroupDiscovery { metadata, versions } in core.into_iter().chain(others) {
        let group = metadata.and_then(|metadata| metadata.name).unwrap_or_default();
        // The preferred version comes first.
        for served in versions {
            if served.freshness.as_deref() == Some("Stale") {
                stale.insert(group.clone());
            }
            for resource in served.resources {
                let can = |verb: &str| resource.verbs.iter().any(|known| known == verb);
                if !can("get") {
                    continue;
                }
                let is_collected = ["list", "watch", "delete"].into_iter().all(can);
                let plural = resource.resource.unwrap_or_default();
                let name = format!("{plural}.{group}");
                let custom = is_crd(&name);
                let kind = kinds.entry(name).or_insert_with(|| Kind {
                    group: group.clone(),
                    versions: Vec::new(),
                    kind: resource.response_kind.and_then(|response| response.kind).unwrap_or_default(),
                    plural,
                    aliases: resource.short_names.into_iter().chain(resource.singular_resource).collect(),
                    namespaced: resource.scope.as_deref() == Some("Namespaced"),
                    custom,
                });
                kind.versions.push(served.version.clone().unwrap_or_default());
                uncollected.extend((!is_collected).then(|| kind.resource_name()));
            }
        }
    }
    // Some providers write the minor version as "30+".
    let minor_version = version.minor.trim_end_matches(|c: char| !c.is_ascii_digit()).parse().unwrap_or(0);
    let catalog = Catalog::new(kinds.into_values(), Some(minor_version));
    Ok(Discovery { catalog, minor_version, stale, uncollected })
}

/// `Client::list_api_groups_aggregated` fails on `"verbs":null`, which the API server writes for a resource
/// that has only subresources. One such aggregated API would hide every kind of the cluster.
async fn groups(client: &Client, path: &str) -> kube::Result<Vec<APIGroupDiscovery>> {
    let request = http::Request::get(path).header(http::header::ACCEPT, ACCEPT_AGGREGATED_DISCOVERY_V2);
    let json = client.request_text(request.body(Vec::new()).map_err(kube::Error::HttpError)?).await?;
    let list =
        serde_json::from_str::<APIGroupDiscoveryList>(&json.replace(r#""verbs":null"#, r#""verbs":[]"#));
    Ok(list.map_err(kube::Error::SerdeError)?.items)
}

#[cfg(test)]
mod tests {
    use axum::{Router, routing::get};
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn a_resource_without_verbs_hides_no_other() {
        let resources = json!([
            {"resource": "consoles", "verbs": null, "subresources": [{"subresource": "vnc", "verbs": null}]},
            {"resource": "widgets", "responseKind": {"kind": "Widget"}, "verbs": ["get"]},
        ]);
        let group = json!({"metadata": {"name": "example.com"}, "versions": [{"version": "v1", "resources": resources}]});
        let server = Router::new()
            .route("/api", get("{}"))
            .route("/apis", get(json!({"items": [group]}).to_string()))
            .route("/version", get(r#"{"minor": "34+"}"#));
        let client = Client::new(server, "default");

        let found = discover(&client, |_| false).await.unwrap();
        assert!(found.catalog.kinds().map(|kind| kind.resource_name()).eq(["widgets.example.com"]));
        assert_eq!(found.minor_version, 34);
        assert!(client.list_api_groups_aggregated().await.is_err(), "kube's own call would do now");
    }
}
