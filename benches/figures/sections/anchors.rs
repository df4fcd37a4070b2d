//! The Anchor controller: its memory, its idleness and how soon dependents go.

use std::{
    thread,
    time::{Duration, Instant},
};

use crate::{
    audit::Audit,
    in_parallel,
    process::{Pid, seconds_until},
    report::{Goal, MIB, bytes, count, row, seconds, table},
    scaled,
    support::*,
};

const DELAY_SECONDS: f64 = 1.0;

pub fn run() {
    let (audit, sandbox) = Audit::sandbox();
    sandbox.await_collector();
    let (kept, doomed) = (sandbox.namespace("kept"), sandbox.namespace("doomed"));
    let (all, owners) = (scaled(10_000), scaled(1000));
    let await_bound = |anchors: usize| {
        let bound = || sandbox.metric("ownerstamp_anchors", &[("state", "Bound")]);
        eventually_eq("every Anchor to be Bound", anchors as f64, bound);
    };

    let empty = Pid::of(&sandbox).peak_memory();
    in_parallel(0..all, |n| drop(tie(if n < owners { &doomed } else { &kept }, &n.to_string())));
    await_bound(all);
    let grown = Pid::of(&sandbox).peak_memory();
    sandbox.stop_server();
    sandbox.start_server();
    await_bound(all);
    // Past the sweep, the controller has seen every owner.
    sandbox.await_sweep();
    let restarted = Pid::of(&sandbox).peak_memory();

    table(&format!("{all} Anchors"));
    row("peak memory without Anchors", bytes, empty, Goal::None);
    row("more, once they are made", bytes, grown - empty, Goal::AtMost(32.0 * MIB));
    row("more, after a restart", bytes, restarted - empty, Goal::AtMost(32.0 * MIB));

    // A start reads discovery a few times, the last of them after a pause of 5 s.
    eventually("the start to settle", || audit.calls_during(|| thread::sleep(Duration::from_secs(7))) == 0.0);
    let idle = Duration::from_secs(scaled(60) as u64);
    let calls = audit.calls_during(|| thread::sleep(idle));
    row(&format!("requests beyond watches in {idle:?} of idleness"), count, calls, Goal::AtMost(0.0));

    let tries = scaled(10);
    let slowest = (0..tries).map(|n| lateness(&kept, &format!("late-{n}"))).fold(0.0, f64::max);
    row(
        &format!("from the delay's end until the dependent is gone, worst of {tries}"),
        seconds,
        slowest,
        Goal::AtMost(2.0),
    );

    delete_at_once(&doomed, owners);
    assert_eq!(kept.list("v1", "Secret").len(), all - owners, "a dependent went while its owner lives");
}

/// An owner and its dependent, with an Anchor of their own.
fn tie(session: &Session, name: &str) -> (Value, Value) {
    let owner = session.create(&config_map(name).with_label("role", "owner"));
    let dependent =
        secret(name).delete_with(&format!("configmap/{name}")).delay(&format!("{DELAY_SECONDS}s"));
    (owner, session.try_create(&dependent).quiet())
}

fn lateness(session: &Session, name: &str) -> f64 {
    let (owner, dependent) = tie(session, name);
    session.await_anchor(&dependent, "Bound");
    let started = Instant::now();
    session.delete(&owner);
    let is_gone = || !session.exists(&dependent);
    seconds_until("the dependent to go", started, Duration::from_millis(10), is_gone) - DELAY_SECONDS
}

fn delete_at_once(session: &Session, owners: usize) {
    let started = Instant::now();
    in_parallel(0..owners, |n| session.delete(&config_map(&n.to_string())));
    let until_none = |example: Value| {
        let first = format!("{}?limit=1", session.collection(&example));
        let is_empty = || session.request("GET", &first, "", "").accepted()["items"] == json!([]);
        seconds_until("the clean-up", started, Duration::from_millis(200), is_empty)
    };
    let anchors = until_none(object("ownerstamp.io/v1alpha1", "Anchor", ""));
    let dependents = until_none(secret(""));
    row(&format!("{owners} owners deleted at once: their Anchors are gone"), seconds, anchors, Goal::None);
    row("and their dependents", seconds, dependents, Goal::AtMost(60.0));
}
