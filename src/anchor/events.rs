//! The Event and the log line that say which owner went, and when.

use jiff::Timestamp;
use k8s_openapi::{
    api::{core::v1::ObjectReference, events::v1::Event},
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
};
use kube::{Api, Client, api::PostParams};

use super::{AnchorStatus, api_resource, index::Known};
use crate::cluster::cause;

const REPORTER: &str = "ownerstamp.io/anchor-controller";
const LONGEST_NOTE: usize = 1024;

pub(super) async fn leaving(client: &Client, known: &Known, status: &AnchorStatus) {
    let note = format!(
        "{}; the Anchor and its dependents go at {}",
        departure(status),
        time(status.delete_at.as_ref())
    );
    report(client, known, "Leaving", note).await;
}

pub(super) async fn deleted(client: &Client, known: &Known) {
    report(
        client,
        known,
        "Deleted",
        format!("{}; the Anchor is deleted, and its dependents with it", departure(&known.status)),
    )
    .await;
}

fn departure(status: &AnchorStatus) -> String {
    format!(
        "since {}, {}",
        time(status.since.as_ref()),
        status.message.as_deref().unwrap_or("no owner holds")
    )
}

fn time(time: Option<&MicroTime>) -> String {
    time.map(|time| format!("{:.0}", time.0)).unwrap_or_default()
}

async fn report(client: &Client, known: &Known, reason: &str, mut note: String) {
    let (namespace, name) = (known.key.namespace(), known.key.name());
    tracing::info!(namespace, anchor = name, reason, note, "Anchor {reason}");
    note.truncate(note.floor_char_boundary(LONGEST_NOTE));
    let resource = api_resource(namespace.is_some());
    let event = Event {
        metadata: ObjectMeta { generate_name: Some(format!("{name}-")), ..ObjectMeta::default() },
        regarding: Some(ObjectReference {
            api_version: Some(resource.api_version),
            kind: Some(resource.kind),
            namespace: namespace.map(Into::into),
            name: Some(name.into()),
            uid: Some(known.uid.clone()),
            ..ObjectReference::default()
        }),
        event_time: Some(MicroTime(Timestamp::now())),
        type_: Some("Normal".into()),
        action: Some("Delete".into()),
        reason: Some(reason.into()),
        note: Some(note),
        reporting_controller: Some(REPORTER.into()),
        reporting_instance: Some("ownerstamp".into()),
        ..Event::default()
    };
    let events = Api::namespaced(client.clone(), namespace.unwrap_or("default"));
    if let Err(error) = events.create(&PostParams::default(), &event).await {
        tracing::warn!(namespace, anchor = name, cause = cause(&error), "an Event could not be written");
    }
}
