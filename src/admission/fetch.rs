//! Supplies the facts that a decision lacks, before the review's deadline.

use std::sync::Arc;

use futures::future::join_all;
use tokio::time::{Instant, timeout_at};

use super::review::Review;
use crate::{
    anchor::Controller,
    decide::{Facts, Level, Need, Note, Reason},
    object::Map,
    values::OwnerId,
};

const TOO_SLOW: &str = "the API server did not answer in time";

pub(super) struct Fetcher<'a> {
    pub anchors: Option<&'a Controller>,
    pub review: &'a Review<'a>,
    pub deadline: Instant,
}

impl Fetcher<'_> {
    pub fn cached_namespace(&self, name: &str) -> Option<Arc<Map<'static>>> {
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
        let cluster = anchors.cluster();
        match need {
            Need::Namespace(name) => facts.namespace = Some(cluster.live_namespace(name).await),
            Need::Owner(owner) => _ = facts.owners.insert(owner.clone(), cluster.presence(owner).await),
            Need::Access(owners) => {
                let user = self.review.user_info();
                let answers = join_all(owners.iter().map(|owner| cluster.may_get(&user, owner))).await;
                facts.access.extend(owners.iter().cloned().zip(answers));
            }
            Need::Anchor(spec) => {
                let uid = anchors.ensure(self.review.namespace(), spec, self.review.is_dry_run()).await;
                facts.anchors.insert(spec.name(), uid);
            }
        }
    }

    /// An orphaning delete that the Anchors do not know of would delete the dependents, so it is refused.
    pub async fn record_orphaning(&self, owner: &OwnerId, uid: &str) -> Option<Note> {
        let anchors = self.anchors.filter(|_| !self.review.is_dry_run())?;
        let recorded = timeout_at(self.deadline, anchors.record_orphaning(owner, uid)).await;
        match recorded.unwrap_or_else(|_| Err(TOO_SLOW.into())) {
            Ok(0) => None,
            Ok(count) => Some(Reason::OrphanRecorded.change(format!("{count} Anchors now wait for a new {owner}"))),
            Err(cause) => Some(Reason::OrphanNotRecorded.at(
                Level::Deny,
                format!("the dependents of {owner} could not be freed, and would be deleted with it: {cause}; try again"),
            )),
        }
    }
}
