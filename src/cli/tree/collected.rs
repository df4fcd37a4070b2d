//! The Event that says why an object is gone.

use serde::Serialize;

use crate::{
    inventory::{Failure, Query, Survey},
    kinds::{Kind, split_api_version},
    values::OwnerId,
};

#[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Collected {
    pub time: String,
    pub message: String,
}

/// The latest `Collected` Event of an object of this name. Whoever may not list Events gets none.
pub(super) async fn event(survey: &Survey, id: &OwnerId) -> Result<Option<Collected>, Failure> {
    // A cluster-scoped object's Events are in `default`.
    let namespace = Some(id.namespace.as_deref().unwrap_or("default"));
    let query = Query { namespace, fields: Some("reason=Collected"), whole: true, ..Query::default() };
    let mut latest = None;
    let listed = survey
        .remote
        .list(&Kind::guess("", "v1", "Event", true), query, |event, _| {
            let text = |path: &[&str]| event.get::<String, _>(path).unwrap_or_default();
            let [api_version, kind, name] =
                ["apiVersion", "kind", "name"].map(|key| text(&["involvedObject", key]));
            if (split_api_version(&api_version).0, &kind, &name) == (&id.group, &id.kind, &id.name) {
                latest = latest
                    .take()
                    .max(Some(Collected { time: text(&["eventTime"]), message: text(&["message"]) }));
            }
        })
        .await;
    listed.err().map(Failure::survive).transpose()?;
    Ok(latest)
}
