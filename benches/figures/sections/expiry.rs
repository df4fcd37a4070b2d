//! Objects that wait to expire: their memory, the controller's idleness, renewals, and how soon they go.

use std::{
    thread,
    time::{Duration, Instant},
};

use jiff::Timestamp;

use crate::{
    audit::Audit,
    in_parallel, median,
    process::{Pid, seconds_until},
    report::{Goal, MIB, bytes, count, row, seconds, table},
    scaled,
    support::*,
};

/// Far fewer than the garbage collector can delete.
const DUE_PER_SECOND: usize = 10;
/// Time to create all that fall due before the first does.
const LEAD_SECONDS: usize = 4;

pub fn run() {
    let (audit, sandbox) = Audit::sandbox();
    sandbox.await_collector();
    let (waiting, due) = (sandbox.namespace("waiting"), sandbox.namespace("due"));
    let all = scaled(10_000);

    let empty = Pid::of(&sandbox).peak_memory();
    in_parallel(0..all, |n| {
        drop(tie(&waiting, &secret(&n.to_string()).with_annotation(DELETE_AFTER, "72h")))
    });
    eventually("the controller to know every Anchor", || {
        sandbox.metric("ownerstamp_anchors", &[]) >= all as f64
    });
    let grown = Pid::of(&sandbox).peak_memory();
    table(&format!("{all} objects that wait to expire"));
    row("peak memory without them", bytes, empty, Goal::None);
    row("more, with their Anchors", bytes, grown - empty, Goal::AtMost(32.0 * MIB));

    // A start reads discovery a few times, the last of them after a pause of 5 s. Only a trial is that quick.
    let quiet = Duration::from_secs(if all < 10_000 { 7 } else { 1 });
    eventually("the requests to end", || audit.calls_during(|| thread::sleep(quiet)) == 0.0);
    let idle = Duration::from_secs(scaled(15) as u64);
    let calls = audit.calls_during(|| thread::sleep(idle));
    row(&format!("requests beyond watches in {idle:?} of idleness"), count, calls, Goal::AtMost(0.0));

    renewals(&audit, &waiting);
    deadlines(&due);
    assert_eq!(waiting.list("v1", "Secret").len(), all, "an object went before its time");
}

fn tie(session: &Session, manifest: &Value) -> Value {
    let stored = session.try_create(manifest).quiet();
    assert_eq!(stored.owner_references().len(), 1, "it has no deadline: {stored}");
    stored
}

fn renewals(audit: &Audit, session: &Session) {
    let preview = session.within("preview");
    let namespace = tie(&preview, &preview.namespace_object().with_annotation(DELETE_AFTER, "72h"));
    let workload = preview.create(&deployment("app").with(json!({"spec": {"paused": true}})));
    let object = session.read(&secret("0"));

    let times = scaled(50);
    let measure = |what: &str, expiring: &Value, renews: bool, write: &dyn Fn(usize) -> Value| {
        let renewed_at = || session.anchor_of(expiring)["status"]["expiry"]["renewedAt"].take();
        let writes = audit.writes_during(|| {
            for n in 1..=times {
                let before = renewed_at();
                write(n);
                assert_eq!(renewed_at() != before, renews, "whether {what} renew");
            }
            // For any write that the controller makes in answer.
            thread::sleep(Duration::from_millis(500));
        });
        let goal = Goal::AtMost(if renews { times as f64 } else { 0.0 });
        row(&format!("writes for {times} {what}"), count, writes, goal);
    };
    measure("changes of an object's data", &object, true, &|n| {
        session.patch(&object, &json!({"stringData": {"n": n.to_string()}}))
    });
    measure("changes of its labels alone", &object, false, &|n| {
        session.label(&object, "n", n.to_string().as_str())
    });
    measure("deploys in an expiring Namespace", &namespace, true, &|n| {
        // A patch that crosses the controller's write of the status is admitted twice.
        let is_at_rest = || preview.read(&workload)["status"]["observedGeneration"] == n;
        seconds_until("the Deployment's status", Instant::now(), Duration::from_millis(10), is_at_rest);
        preview.patch(&workload, &json!({}).version(n as u32))
    });
}

fn deadlines(session: &Session) {
    let objects = scaled(150);
    let lateness: Vec<f64> = thread::scope(|scope| {
        let watch = |n| {
            let (stored, time) = falling_due(session, n);
            scope.spawn(move || lateness(session, &stored, time))
        };
        let watchers = Vec::from_iter((0..objects).map(watch));
        watchers.into_iter().map(|watcher| watcher.join().unwrap()).collect()
    });
    let measure = format!("from its time until an object is gone, median of {objects}");
    row(&measure, seconds, median(lateness.clone()), Goal::None);
    row("and the worst", seconds, lateness.into_iter().fold(0.0, f64::max), Goal::AtMost(2.0));
}

/// A new object, and its time.
fn falling_due(session: &Session, n: usize) -> (Value, Instant) {
    let (started, now) = (Instant::now(), Timestamp::now());
    let lifetime = LEAD_SECONDS + n / DUE_PER_SECOND;
    let (key, value, left) = if n.is_multiple_of(2) {
        (DELETE_AFTER, format!("{lifetime}s"), Duration::from_secs(lifetime as u64))
    } else {
        let at = Timestamp::from_second(now.as_second() + lifetime as i64).unwrap();
        (DELETE_AT, at.to_string(), at.duration_since(now).unsigned_abs())
    };
    (tie(session, &secret(&n.to_string()).with_annotation(key, &value)), started + left)
}

fn lateness(session: &Session, stored: &Value, time: Instant) -> f64 {
    const PAUSE: Duration = Duration::from_millis(20);
    thread::sleep((time - 5 * PAUSE).saturating_duration_since(Instant::now()));
    let late = seconds_until("an object to expire", time, PAUSE, || !session.exists(stored));
    assert!(late > 0.0, "{} went before its time", stored.name());
    late
}
