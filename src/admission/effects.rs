//! Records what a decision means for the cluster, before the review's deadline.

use k8s_openapi::api::core::v1::ObjectReference;
use tokio::time::timeout_at;

use super::fetch::{Fetcher, TOO_SLOW};
use crate::{
    controller::{
        Controller,
        events::{self, EventReason},
    },
    decide::{Decision, Effect, Level, Note, Reason},
    metrics::Metrics,
};

impl Fetcher<'_> {
    /// A write whose effect the Anchors do not know of would delete what is to stay, so it is refused.
    pub async fn record(&self, decision: &mut Decision, metrics: &Metrics) {
        let Some(anchors) = self.anchors.filter(|_| !self.review.is_dry_run()) else { return };
        for effect in std::mem::take(&mut decision.effects) {
            let note = match effect {
                Effect::Orphan { owner, uid } => match self.in_time(anchors.record_orphaning(&owner, &uid)).await {
                    Ok(0) => continue,
                    Ok(count) => Reason::OrphanRecorded.change(format!("{count} Anchors now wait for a new {owner}")),
                    Err(cause) => Reason::OrphanNotRecorded.at(
                        Level::Deny,
                        format!("the dependents of {owner} could not be freed, and would be deleted with it: {cause}; try again"),
                    ),
                },
                Effect::RollBack { owner, prune_below } => {
                    match self.in_time(anchors.record_rollback(&owner, prune_below)).await {
                        Ok(0) => continue,
                        Ok(_) => Reason::RollbackRecorded.warn(format!(
                            "this apply number is below the prune-below of {owner}, so that prunes nothing more until it is raised"
                        )),
                        Err(cause) => Reason::RollbackNotRecorded.at(
                            Level::Deny,
                            format!("the pruning by {owner} could not be called off for this rollback: {cause}; try again"),
                        ),
                    }
                }
                // The last check makes up for a renewal that is lost, so none fails its write.
                Effect::Renew { anchor, object } => {
                    log_failure(self.in_time(anchors.renew(self.request.namespace, &anchor, &object)).await);
                    continue;
                }
                Effect::Withdraw { anchor, name } => {
                    log_failure(self.in_time(anchors.withdraw(self.request.namespace, &anchor, &name)).await);
                    continue;
                }
                Effect::RenewNamespace(name) => {
                    log_failure(self.in_time(anchors.renew_namespace(&name)).await);
                    continue;
                }
                Effect::Spare { object, uid, user, terms } => {
                    log_failure(self.in_time(anchors.spare(object, &uid, &user, terms)).await);
                    continue;
                }
                Effect::Collect(trigger) => {
                    metrics.collected(trigger.code());
                    continue;
                }
            };
            decision.notes.push(note);
        }
        for note in &decision.notes {
            if note.reason == Reason::Collected {
                self.publish(anchors, EventReason::Collected, note).await;
            } else if Reason::KEPT.contains(&note.reason) {
                metrics.kept(note.reason.code());
                // A read that failed is tried again within moments, and says nothing about the object.
                if note.reason != Reason::KeptUnverified {
                    self.publish(anchors, EventReason::Kept, note).await;
                }
            }
        }
    }

    async fn in_time<T>(&self, call: impl Future<Output = Result<T, String>>) -> Result<T, String> {
        timeout_at(self.deadline, call).await.unwrap_or_else(|_| Err(TOO_SLOW.into()))
    }

    async fn publish(&self, anchors: &Controller, reason: EventReason, note: &Note) {
        let (request, client) = (self.request, anchors.cluster().client.clone());
        let regarding = ObjectReference {
            api_version: Some(request.kind.api_version()),
            kind: Some(request.kind.kind.clone()),
            namespace: request.namespace.map(Into::into),
            name: Some(request.object.name().into()),
            uid: request.object.meta.uid.as_deref().map(Into::into),
            ..ObjectReference::default()
        };
        // The answer waits for the Event only until the deadline. The write goes on without it.
        let note = note.to_string();
        let write = tokio::spawn(async move { events::publish(&client, regarding, reason, &note).await });
        let _ = timeout_at(self.deadline, write).await;
    }
}

fn log_failure(written: Result<(), String>) {
    if let Err(cause) = written {
        tracing::warn!(cause, "a deadline could not be brought up to date");
    }
}
