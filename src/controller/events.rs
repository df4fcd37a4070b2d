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
use crate::{anchor::AnchorStatus, cluster::cause, values::digest};

const REPORTER: &str = "ownerstamp.io/anchor-controller";
const DEADLINE: Duration = Duration::from_secs(20);
const LONGEST_NOTE: usize = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EventReason {
    Leaving,
    Deleted,
    Collected,
    Kept,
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
    report(client, anchor, status, EventReason::Leaving, &fate).await;
}

pub(super) async fn deleted(client: &Client, anchor: &CachedAnchor) {
    let fate = "the Anchor is deleted, and its dependents with it";
    report(client, anchor, &anchor.status, EventReason::Deleted, fate).await;
}

fn time(time: Option<&MicroTime>) -> String {
    time.map(|time| format!("{:.0}", time.0)).unwrap_or_default()
}

async fn report(
    client: &Client,
    anchor: &CachedAnchor,
    status: &AnchorStatus,
    reason: EventReason,
    fate: &str,
) {
    let (namespace, name) = (anchor.key.namespace(), anchor.key.name());
    let departure = status.message.as_deref().unwrap_or("no owner holds");
    let note = format!("since {}, {departure}; {fate}", time(status.since.as_ref()));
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
    publish(client, regarding, reason, &note).await;
}

/// Writes the Event, unless the object already has one that says the same.
pub async fn publish(client: &Client, regarding: ObjectReference, reason: EventReason, note: &str) {
    let name = format!("ownerstamp.{}", digest(&format!("{:?} {reason:?} {note}", regarding.uid), 16));
    let namespace = regarding.namespace.clone().unwrap_or_else(|| "default".into());
    let event = Event {
        metadata: ObjectMeta { name: Some(name), ..ObjectMeta::default() },
        regarding: Some(regarding),
        event_time: Some(MicroTime(Timestamp::now())),
        type_: Some(if reason == EventReason::Kept { "Warning" } else { "Normal" }.into()),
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
