//! Keeps the catalog of a cluster's kinds current: discovery is read again whenever a CRD changes.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures::StreamExt;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Api, Client, core::ApiResource};
use tokio::{sync::watch, time::timeout};

use super::{Change, Discovery, Metadata, cause, changes, discover, in_pages_of};
use crate::{
    kinds::{Catalog, Kind},
    tasks,
};

/// Discovery lags behind a CRD's events, and the API server holds a new kind's first create for only 2 s.
const PAUSES: [Duration; 4] =
    [Duration::from_millis(50), Duration::from_millis(300), Duration::from_secs(1), Duration::from_secs(5)];
/// No event says when a CRD or an aggregated API that discovery lacks is back in it.
const PAUSE_WHILE_PARTIAL: Duration = Duration::from_secs(30);
const DEADLINE: Duration = Duration::from_secs(20);
/// A CRD's last-applied annotation can be 256 KiB.
const CRD_PAGE_SIZE: u32 = 25;

/// Like `widgets.example.com`.
type CrdNames = BTreeSet<String>;

/// The CRDs and aggregated API groups that exist, but that discovery lacks. Their objects cannot be read.
pub(super) type Unserved = watch::Sender<BTreeSet<String>>;

/// Returns once there is a catalog.
pub(super) async fn follow(client: Client, unserved: Unserved) -> watch::Receiver<Arc<Catalog>> {
    let (catalog, mut receiver) = watch::channel(Arc::new(Catalog::new([], None)));
    let (crds, crd_names) = watch::channel(CrdNames::new());
    tasks::spawn("watch of CRDs", follow_crds(client.clone(), crds));
    tasks::spawn("discovery", refresh(client, crd_names, catalog, unserved));
    let _ = receiver.wait_for(|catalog| catalog.is_complete()).await;
    receiver
}

async fn follow_crds(client: Client, names: watch::Sender<CrdNames>) {
    let api = Api::<Metadata>::all_with(client, &ApiResource::erase::<CustomResourceDefinition>(&()));
    let mut changes = changes(api, in_pages_of(CRD_PAGE_SIZE));
    let mut listing = None;
    while let Some(change) = changes.next().await {
        match (change, &mut listing) {
            (Change::Gap, _) => listing = Some(CrdNames::new()),
            (Change::Put(crd), Some(listing)) => _ = listing.insert(crd.name().to_owned()),
            (Change::Put(crd), None) => names.send_modify(|names| _ = names.insert(crd.name().into())),
            (Change::Removed(crd), _) => names.send_modify(|names| _ = names.remove(crd.name())),
            (Change::Listed, _) => _ = names.send_replace(listing.take().unwrap_or_default()),
        }
    }
}

async fn refresh(
    client: Client,
    mut crds: watch::Receiver<CrdNames>,
    catalog: watch::Sender<Arc<Catalog>>,
    unserved: Unserved,
) {
    while crds.changed().await.is_ok() {
        let mut round = 0;
        loop {
            let names = crds.borrow_and_update().clone();
            let is_partial = read(&client, &names, &catalog, &unserved).await.unwrap_or_else(|cause| {
                tracing::warn!(cause, "discovery failed; trying again");
                round = 2;
                true
            });
            let pause = PAUSES.get(round).copied().or(is_partial.then_some(PAUSE_WHILE_PARTIAL));
            let Some(pause) = pause else { break };
            // The first pause gathers a burst of CRDs into one reading.
            tokio::time::sleep(PAUSES[0]).await;
            let has_changed = matches!(timeout(pause - PAUSES[0], crds.changed()).await, Ok(Ok(())));
            round = if has_changed { 0 } else { round + 1 };
        }
    }
}

/// Publishes one reading, and returns whether it lacked something.
async fn read(
    client: &Client,
    crds: &CrdNames,
    catalog: &watch::Sender<Arc<Catalog>>,
    unserved: &Unserved,
) -> Result<bool, String> {
    let found = timeout(DEADLINE, discover(client, |name| crds.contains(name))).await;
    let found = found.map_err(|_| "no answer")?.map_err(|error| cause(&error))?;
    if !found.is_aggregated() {
        return Err("the answer is not aggregated discovery, which Kubernetes 1.30 and later serve".into());
    }
    let served: CrdNames = found.catalog.kinds().map(|kind| kind.resource_name()).collect();
    unserved.send_replace(crds.difference(&served).chain(&found.stale).cloned().collect());
    let (next, is_partial) = merge(&catalog.borrow(), &found, crds);
    if **catalog.borrow() != next {
        catalog.send_replace(Arc::new(next));
    }
    Ok(is_partial)
}

/// An API server that is starting leaves CRDs out, and an aggregated one that is down all its kinds. They
/// stay: a kind that leaves the catalog leaves the webhooks' rules, and its orphaning deletes go unseen.
fn merge(known: &Catalog, found: &Discovery, crds: &CrdNames) -> (Catalog, bool) {
    let served: BTreeSet<_> = found.catalog.kinds().map(|kind| kind.resource_name()).collect();
    let kept = known.kinds().filter(|kind| {
        let name = kind.resource_name();
        !served.contains(&name) && (crds.contains(&name) || found.stale.contains(&kind.group))
    });
    let kinds = found.catalog.kinds().chain(kept).map(|kind| Kind::clone(kind));
    (Catalog::new(kinds, Some(found.minor_version)), !(found.stale.is_empty() && crds.is_subset(&served)))
}

#[cfg(test)]
mod tests {
    use axum::Router;

    use super::*;

    #[test]
    fn a_kind_stays_while_its_crd_exists_or_its_api_is_down() {
        let known = Catalog::new([Kind::guess("example.com", "v1", "Widget", true)], Some(34));
        let stays_and_is_partial = |crds: &[&str], stale: &[&str]| {
            let set = |names: &[&str]| names.iter().map(ToString::to_string).collect();
            let catalog = Catalog::new([], Some(34));
            let found = Discovery { catalog, minor_version: 34, stale: set(stale), uncollected: set(&[]) };
            let (next, is_partial) = merge(&known, &found, &set(crds));
            (next == known, is_partial)
        };
        assert_eq!(stays_and_is_partial(&["widgets.example.com"], &[]), (true, true));
        assert_eq!(stays_and_is_partial(&[], &["example.com"]), (true, true));
        assert_eq!(stays_and_is_partial(&[], &["metrics.k8s.io"]), (false, true));
        assert_eq!(stays_and_is_partial(&[], &[]), (false, false));
    }

    #[tokio::test]
    async fn an_answer_in_the_old_format_is_not_a_cluster_without_kinds() {
        let server =
            Router::new().fallback(async || r#"{"kind": "APIGroupList", "groups": [], "minor": "34"}"#);
        let catalog = watch::Sender::new(Arc::new(Catalog::new([], None)));
        let failure = read(&Client::new(server, "default"), &CrdNames::new(), &catalog, &Unserved::default())
            .await
            .unwrap_err();
        assert!(failure.contains("not aggregated discovery") && !catalog.borrow().is_complete(), "{failure}");
    }
}
