//! Which kinds a cluster has, and reading many of them at once.

use std::{cell::RefCell, collections::HashSet, sync::Arc};

use futures::{StreamExt, stream};
use indicatif::ProgressBar;
use serde::Serialize;

use super::{Failure, Query, Remote};
use crate::{
    cluster::{Discovery, discover},
    kinds::{Catalog, Kind},
    object::Object,
};

pub struct Survey {
    pub remote: Remote,
    pub catalog: Arc<Catalog>,
    pub progress: ProgressBar,
    /// The groups whose aggregated API server does not answer.
    pub stale: Vec<String>,
    /// The kinds whose objects can own and be owned, and that can be listed now.
    collected: Vec<Arc<Kind>>,
}

/// Something that could not be read.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Gap {
    /// A resource name, such as `deployments.apps`, or words.
    pub what: String,
    pub cause: String,
}

const FORBIDDEN: &str = "forbidden";

impl Gap {
    pub fn is_forbidden(&self) -> bool {
        self.cause == FORBIDDEN
    }

    pub fn new(what: impl Into<String>, failure: &Failure) -> Self {
        let cause = if failure.code() == Some(403) { FORBIDDEN.into() } else { failure.to_string() };
        Self { what: what.into(), cause }
    }
}

impl Survey {
    /// So many requests are under way at once.
    pub const PARALLEL: usize = 8;

    pub async fn start(remote: Remote, progress: ProgressBar) -> Result<Self, Failure> {
        let definitions = Kind::guess("apiextensions.k8s.io", "v1", "CustomResourceDefinition", false);
        let mut crds = HashSet::new();
        let listed =
            remote.list(&definitions, Query::default(), |crd, _| _ = crds.insert(crd.name().to_owned()));
        let sees_crds = match listed.await {
            Err(Failure::Refused(_)) => false,
            listed => listed.map(|()| true)?,
        };
        let is_crd = |name: &str| match name.split_once('.') {
            Some((_, group)) if !sees_crds => Kind::guess(group, "", "", true).custom,
            _ => crds.contains(name),
        };
        let found = remote.ask(async || discover(&remote.client, is_crd).await).await?;
        if !found.is_aggregated() {
            return Err(Failure::Fatal(format!("{} is not Kubernetes 1.30 or later", remote.server)));
        }
        let Discovery { catalog, stale, uncollected, .. } = found;
        let is_event = |kind: &Kind| kind.is("", "Event") || kind.is("events.k8s.io", "Event");
        let collected = (catalog.kinds())
            .filter(|kind| !is_event(kind) && !stale.contains(&kind.group))
            .filter(|kind| !uncollected.contains(&kind.resource_name()))
            .cloned()
            .collect();
        Ok(Self { remote, catalog: Arc::new(catalog), progress, stale: Vec::from_iter(stale), collected })
    }

    /// The kinds as they are now, without regard to which are custom.
    pub async fn discover_again(&self) -> Result<Discovery, Failure> {
        self.remote.ask(async || discover(&self.remote.client, |_| false).await).await
    }

    /// The kinds in a namespace, or with `None` in the whole cluster.
    pub fn kinds(&self, namespace: Option<&str>) -> impl Iterator<Item = &Arc<Kind>> + use<'_> {
        let is_whole_cluster = namespace.is_none();
        self.collected.iter().filter(move |kind| kind.namespaced || is_whole_cluster)
    }

    pub fn stale_gaps(&self) -> impl Iterator<Item = Gap> {
        self.stale
            .iter()
            .map(|group| Gap { what: group.clone(), cause: "its API server does not answer".into() })
    }

    /// A group that is down and whose objects may reference an Anchor. Discovery does not say which kinds it
    /// has, but the metrics APIs, which are often down, store nothing.
    pub fn hidden_group(&self) -> Option<&str> {
        self.hidden_groups().next()
    }

    pub fn hidden_groups(&self) -> impl Iterator<Item = &str> {
        let is_metrics = |group: &str| group == "metrics.k8s.io" || group.ends_with(".metrics.k8s.io");
        self.stale.iter().map(String::as_str).filter(move |group| !is_metrics(group))
    }

    /// Lists side by side, and returns what could not be listed whole.
    pub async fn list<'a>(
        &self,
        lists: impl IntoIterator<Item = (&'a Arc<Kind>, Query<'a>)>,
        each: impl FnMut(&Arc<Kind>, &Object, &str),
    ) -> Result<Vec<Gap>, Failure> {
        let lists: Vec<_> = lists.into_iter().collect();
        self.begin("listing", lists.len());
        let each = &RefCell::new(each);
        let list = |(kind, query): (&'a Arc<Kind>, _)| async move {
            (kind, self.remote.list(kind, query, |object, json| each.borrow_mut()(kind, object, json)).await)
        };
        let mut results = stream::iter(lists).map(list).buffer_unordered(Self::PARALLEL);
        let mut gaps = Vec::new();
        while let Some((kind, result)) = results.next().await {
            self.progress.inc(1);
            if let Err(failure) = result {
                // An aggregated API server can answer 401, or hang up, on its own account.
                let failure = if kind.is_aggregated() { failure } else { failure.survive()? };
                gaps.push(Gap::new(kind.resource_name(), &failure));
            }
        }
        gaps.sort();
        gaps.dedup();
        Ok(gaps)
    }

    /// Starts the progress bar anew.
    pub fn begin(&self, work: &'static str, steps: usize) {
        self.progress.set_position(0);
        self.progress.set_length(steps as u64);
        self.progress.set_message(work);
    }
}
