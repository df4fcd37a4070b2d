//! Deadlines: what goes by them, and what must not.

mod goes;
mod namespaces;
mod notice;
mod renewals;
mod stays;

use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};

use crate::support::*;

/// Long enough to be renewed in time on a starved machine.
const LIFETIME: &str = "15s";

fn in_seconds(seconds: i64) -> String {
    format!("{:.0}", Timestamp::now() + SignedDuration::from_secs(seconds))
}

fn settings(name: &str, version: u32) -> Value {
    config_map(name).with(json!({"data": {"version": version.to_string()}}))
}

/// Calls `deploy` with a new version every second, until `twin` has gone.
#[track_caller]
fn until_it_goes(ns: &Session, twin: &Value, mut deploy: impl FnMut(u32)) {
    let (mut version, mut last) = (0, Instant::now());
    eventually("the twin to go", || {
        if last.elapsed() > Duration::from_secs(1) {
            (version, last) = (version + 1, Instant::now());
            deploy(version);
        }
        ns.get(twin).is_none_or(|live| live.is_terminating())
    });
    deploy(version + 1);
}

/// The status of the deadline that this copy of the object references.
#[track_caller]
fn deadline_of(ns: &Session, stored: &Value) -> Value {
    ns.anchor_of(stored)["status"]["expiry"].clone()
}

#[track_caller]
fn time(value: &Value) -> Timestamp {
    value.as_str().unwrap().parse().unwrap()
}
