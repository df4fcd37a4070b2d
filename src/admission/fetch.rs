//! Supplies the facts that a decision lacks, before the review's deadline.

use std::sync::Arc;

use futures::future::join_all;
use tokio::time::{Instant, timeout_at};

use super::{Endpoint, review::Review};
use crate::{
    controller::Controller,
    decide::{AnchorFate, Facts, Need, Request},
    object::Map,
};

pub(super) const TOO_SLOW: &str = "the API server did not answer in time";

pub(super) struct Fetcher<'a> {
    pub anchors: Option<&'a Controller>,
    pub review: &'a Review<'a>,
    pub request: &'a Request<'a>,
    pub endpoint: Endpoint,
    pub deadline: Instant,
}

impl Fetcher<'_> {
    /// No deletion rests on a cache, so the last check gets none.
    pub fn cached_namespace(&self) -> Option<Arc<Map<'static>>> {
        let name = self.request.namespace.filter(|_| self.endpoint != Endpoint::LastCheck)?;
        match self.anchors {
            Some(anchors) => anchors.cluster().cached_namespace(name),
            None => Some(Arc::default()),
        }
    }

    /// Afterwards `facts` holds the fact, or why it could not be had.
    pub async fn supply(&self, need: Need, facts: &mut Facts) {
        let Some(anchors) = self.anchors else {
            return facts.fail(need, "the server runs without a cluster");
        };
        if timeout_at(self.deadline, self.fetch(anchors, &need, facts)).await.is_err() {
            facts.fail(need, TOO_SLOW);
        }
    }

    async fn fetch(&self, anchors: &Controller, need: &Need, facts: &mut Facts) {
        let (cluster, namespace, dry_run) =
            (anchors.cluster(), self.request.namespace, self.review.is_dry_run());
        match need {
            Need::Namespace(name) => {
                let live = cluster.live_namespace(name).await;
                facts.namespace_is_terminating = live.as_ref().is_ok_and(|live| live.is_terminating);
                facts.namespace = Some(live.map(|live| live.labels));
            }
            Need::Owner(owner) => _ = facts.owners.insert(owner.clone(), cluster.presence(owner).await),
            Need::Access(owners) => {
                let user = self.review.user_info();
                let answers = join_all(owners.iter().map(|owner| cluster.may(&user, "get", owner))).await;
                facts.access.extend(owners.iter().cloned().zip(answers));
            }
            Need::MayDelete(id) => {
                facts.may_delete = Some(cluster.may(&self.review.user_info(), "delete", id).await)
            }
            Need::LastDeploy(name) => facts.last_deploy = Some(cluster.last_deployed(name).await),
            Need::Use(target, uid) => {
                facts.in_use = Some(anchors.use_of(namespace.unwrap_or_default(), target, uid, dry_run).await)
            }
            Need::Anchor(spec) => {
                let uid = anchors
                    .ensure(namespace, spec, self.request.old().map_or(&[], |old| old.references()), dry_run)
                    .await;
                facts.anchors.insert(spec.name(), uid);
            }
            Need::Fate(reference) => {
                let fate = if self.endpoint != Endpoint::LastCheck && anchors.has_cached(namespace, reference)
                {
                    Ok(AnchorFate::Exists)
                } else {
                    anchors.fate(namespace, reference, dry_run).await
                };
                facts.fates.insert(reference.uid.clone(), fate);
            }
        }
    }
}
