//! The second look, and the delete.

use std::{
    collections::{HashMap, VecDeque},
    iter,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};
use kube::api::{DeleteParams, Preconditions};

use super::{Job, Outcome, Report, Target, review::Review};
use crate::{
    cli::scan::Fix,
    inventory::{Node, Survey},
};

/// How long a scan is acted on. One that took longer lasts as long as it took, so that deleting gets half of the time.
const SHELF_LIFE: Duration = Duration::from_secs(2);

impl Job<'_> {
    pub(super) async fn remove(
        &self,
        targets: Vec<Target<'_>>,
        report: &mut Report<'_>,
    ) -> anyhow::Result<()> {
        let (total, mut pending) = (targets.len(), VecDeque::from(targets));
        while !pending.is_empty() {
            let started = Instant::now();
            let review = self.review().await?;
            let confirmed: HashMap<_, _> =
                review.targets().map(|target| (&*target.node.uid, target)).collect();
            self.survey.begin("deleting", total);
            self.survey.progress.set_position((total - pending.len()) as u64);

            let stale_at = Instant::now() + started.elapsed().max(SHELF_LIFE);
            let batch = iter::from_fn(|| pending.pop_front_if(|_| Instant::now() < stale_at));
            let (review, confirmed) = (&review, &confirmed);
            let mut outcomes = stream::iter(batch)
                .map(|target| async move {
                    let outcome = match confirmed.get(&*target.node.uid) {
                        Some(now) if now.node.version != target.node.version => Outcome::changed(),
                        Some(now) => self.delete(*now, review).await,
                        None if review.shows_gone(target.node) => Outcome::Gone,
                        None => Outcome::Skipped("a second look no longer finds it left over".into()),
                    };
                    (target, outcome)
                })
                .buffer_unordered(Survey::PARALLEL);
            while let Some((target, outcome)) = outcomes.next().await {
                report.row(target, outcome)?;
                self.survey.progress.inc(1);
            }
        }
        Ok(())
    }

    async fn delete(&self, target: Target<'_>, review: &Review) -> Outcome {
        if let Some(why) = self.objection(target) {
            return Outcome::Skipped(why);
        }
        let Target { finding, node } = target;
        // A cascade could take what was not read, so then only the dependents that were seen go.
        let cascades = finding.fix == Fix::Delete && review.sees_all_dependents;
        let params = if cascades { DeleteParams::background() } else { DeleteParams::orphan() };
        let as_judged = Preconditions {
            uid: Some(node.uid.to_string()),
            resource_version: Some(node.version.to_string()),
        };
        match self.survey.remote.delete(node.address(), &params.preconditions(as_judged)).await {
            Ok(_) if cascades || finding.fix != Fix::Delete => Outcome::Deleted(String::new()),
            Ok(_) => {
                let graph = &review.found.graph;
                let mut remarks = Vec::new();
                for dependent in graph.dependents(finding.object) {
                    remarks.extend(self.delete_dependent(&graph[*dependent]).await);
                }
                Outcome::Deleted(remarks.join("; "))
            }
            Err(failure) if failure.is_gone(&node.kind, &node.name) => Outcome::Gone,
            Err(failure) if failure.code() == Some(409) => Outcome::changed(),
            Err(failure) => Outcome::Failed(failure.to_string()),
        }
    }

    /// Says so if it stays. Its version is no precondition, as the garbage collector is taking its owner off.
    async fn delete_dependent(&self, node: &Node) -> Option<String> {
        let only_this = Preconditions { uid: Some(node.uid.to_string()), resource_version: None };
        let params = DeleteParams::orphan().preconditions(only_this);
        let failure = self.survey.remote.delete(node.address(), &params).await.err()?;
        let cause = if failure.code() == Some(403) { "forbidden".into() } else { failure.to_string() };
        (!failure.is_gone(&node.kind, &node.name)).then(|| format!("{} stays: {cause}", node.short()))
    }
}

impl Review {
    fn shows_gone(&self, node: &Node) -> bool {
        let graph = &self.found.graph;
        graph.would_hold(&node.id())
            && graph.with_uid(&node.uid).is_none_or(|index| graph[index].is_terminating)
    }
}

impl Outcome {
    pub(super) fn changed() -> Self {
        Self::Skipped("it has changed since it was scanned".into())
    }
}
