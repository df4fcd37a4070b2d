//! The Events that say what went or stayed, and why.
//!
//! kube's `Recorder` names an Event after its object and the time. That name is invalid for a Role with a
//! colon in it, and would make a new Event at each of the garbage collector's retries on another replica.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::{
    api::{core::v1::ObjectReference, events::v1::Event},
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
};
use kube::{Api, Client, api::PostParams};
use tokio::time::timeout;

use super::index::CachedAnchor;
use crate::{
    anchor::{AnchorStatus, Ending, Expiry, ExpiryStatus},
    cluster::{Cluster, cause},
    names,
    values::digest,
};

const REPORTER: &str = "ownerstamp.io/anchor-controller";
const DEADLINE: Duration = Duration::from_secs(20);
const LONGEST_NOTE: usize = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EventReason {
    Leaving,
    Deleted,
    Collected,
    Kept,
    Expiring,
}

pub(super) async fn leaving(
    client: &Client,
    anchor: &CachedAnchor,
    status: &AnchorStatus,
    held: Option<&str>,
) {
    let fate = match held {
        None => format!("the Anchor and its dependents go at {}", time(status.delete_at.as_ref())),
        Some(why) => format!("the Anchor and its dependents stay while {why}"),
    };
    report(client, anchor, EventReason::Leaving, &format!("{}; {fate}", departure(status))).await;
}

pub(super) async fn deleted(client: &Client, anchor: &CachedAnchor, why: &str) {
    let note = format!("{why}; the Anchor is deleted, and its dependents with it");
    report(client, anchor, EventReason::Deleted, &note).await;
}

/// The notice of a deadline, on the object that has it.
pub(super) async fn expiring(
    cluster: &Cluster,
    anchor: &CachedAnchor,
    expiry: &Expiry,
    status: &ExpiryStatus,
) {
    let to_keep_it = match expiry.ending(status) {
        Some(Ending::Unused) => format!("use it again, or label it {}=false", names::MANAGED),
        Some(Ending::NotDeployed) => {
            let deploy = if expiry.object.is_namespace() {
                "a workload in it"
            } else {
                "more of it than its metadata"
            };
            format!("change {deploy}, or give it a longer {}", names::DELETE_AFTER)
        }
        Some(Ending::Time) | None => format!("give it a later {}", names::DELETE_AT),
    };
    let at = status.at.as_ref().map(|at| at.0.to_string()).unwrap_or_default();
    let note = format!("{} will be deleted at {at}; to keep it, {to_keep_it}", status.object);
    let namespace = expiry.object.namespace.clone();
    tracing::info!(namespace, anchor = anchor.key.name(), note, "Anchor Expiring");
    let regarding = ObjectReference {
        api_version: cluster.kind_of(&expiry.object).map(|kind| kind.api_version()),
        kind: Some(expiry.object.kind.clone()),
        namespace,
        name: Some(expiry.name(Some(status)).into()),
        uid: status.uid.clone(),
        ..ObjectReference::default()
    };
    // Those who work in a Namespace seldom may read the Events of `default`.
    if expiry.object.is_namespace() {
        let inside = ObjectReference { namespace: regarding.name.clone(), ..regarding.clone() };
        publish(&cluster.client, inside, EventReason::Expiring, &note).await;
    }
    publish(&cluster.client, regarding, EventReason::Expiring, &note).await;
}

/// Which owners went, and when.
pub(super) fn departure(status: &AnchorStatus) -> String {
    format!(
        "since {}, {}",
        time(status.since.as_ref()),
        status.message.as_deref().unwrap_or("no owner holds")
    )
}

fn time(time: Option<&MicroTime>) -> String {
    time.map(|time| format!("{:.0}", time.0)).unwrap_or_default()
}

async fn report(client: &Client, anchor: &CachedAnchor, reason: EventReason, note: &str) {
    let (namespace, name) = (anchor.key.namespace(), anchor.key.name());
    tracing::info!(namespace, anchor = name, reason = ?reason, note, "Anchor {reason:?}");
    let resource = anchor.key.role().api_resource(namespace.is_some());
    let regarding = ObjectReference {
        api_version: Some(resource.api_version),
        kind: Some(resource.kind),
        namespace: namespace.map(Into::into),
        name: Some(name.into()),
        uid: Some(anchor.uid.clone()),
        ..ObjectReference::default()
    };
    publish(client, regarding, reason, note).await;
}

/// Writes the Event, unless the object already has one that says the same.
pub async fn publish(client: &Client, regarding: ObjectReference, reason: EventReason, note: &str) {
    let name = format!("ownerstamp.{}", digest(&format!("{:?} {reason:?} {note}", regarding.uid), 16));
    let namespace = regarding.namespace.clone().unwrap_or_else(|| "default".into());
    let event = Event {
        metadata: ObjectMeta { name: Some(name), ..ObjectMeta::default() },
        regarding: Some(regarding),
        event_time: Some(MicroTime(Timestamp::now())),
        type_: Some(
            if matches!(reason, EventReason::Kept | EventReason::Expiring) { "Warning" } else { "Normal" }
                .into(),
        ),
        action: Some("Delete".into()),
        reason: Some(format!("{reason:?}")),
        note: Some(note[..note.floor_char_boundary(LONGEST_NOTE)].into()),
        reporting_controller: Some(REPORTER.into()),
        reporting_instance: Some("ownerstamp".into()),
        ..Event::default()
    };
    let (events, params) = (Api::namespaced(client.clone(), &namespace), PostParams::default());
    let cause = match timeout(DEADLINE, events.create(&params, &event)).await {
        Ok(Ok(_)) => return,
        Ok(Err(kube::Error::Api(status))) if status.code == 409 => return,
        Ok(Err(error)) => cause(&error),
        Err(_) => "no answer in time".into(),
    };
    tracing::warn!(namespace, cause, "an Event could not be written");
}
