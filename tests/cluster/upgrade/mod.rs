//! From release 0.1.0 to this one and back, with that release's own binary and chart.
//!
//! These tests build it from git history, which a shallow clone or a source archive lacks. Run them with
//! `scripts/test --test cluster upgrade:: -- --ignored`, as `.ci/run` does.

mod fixtures;
mod installation;
mod mid_rollout;
mod rollback;
mod states;
mod tenant;

use crate::support::*;
use installation::{Installation, Release};

const KEEP: &str = "helm.sh/resource-policy";

/// A Secret that goes with the Service of its own name.
fn dependent(name: &str, delay: &str) -> Value {
    secret(name).delete_with(&format!("svc/{name}")).delay(delay)
}

/// Creates a Service and its dependent, which is returned once it is tied. `0s` ties it directly.
#[track_caller]
fn tied(ns: &Session, name: &str, delay: &str) -> Value {
    ns.create(&service(name));
    let dependent = ns.create(&dependent(name, delay));
    match delay {
        "0s" => assert_eq!(dependent.owners(), [format!("Service/{name}")]),
        _ => drop(ns.await_anchor(&dependent, "Bound")),
    }
    dependent
}

/// Waits until the garbage collector has tried to delete each of these stored objects, and failed.
#[track_caller]
fn assert_refused(ns: &Session, objects: &[&Value]) {
    for object in objects {
        eventually(&format!("the delete of {} to be refused", object.name()), || {
            ns.assert_alive(objects);
            let log = std::fs::read_to_string(ns.sandbox.dir().join("manager.log")).unwrap();
            let mut errors = log.lines().filter(|line| line.starts_with('E') && line.contains(object.uid()));
            errors.any(|line| line.contains("last-check"))
        });
    }
    ns.assert_alive(objects);
}

/// What today's `scan` says that the last check or an Anchor keeps, as `CHECK NAME` in order. An Anchor
/// goes by its first owner's name.
#[track_caller]
fn kept_by_scan(ns: &Session) -> Vec<String> {
    let report = ns.ownerstamp(&["scan", "--only=held,unwanted-reference", "--output=json"]).json();
    let describe = |finding: &Value| {
        let name = finding["name"].as_str().unwrap();
        let name = if finding.kind() == "Anchor" { name.rsplit_once('-').unwrap().0 } else { name };
        format!("{} {name}", finding["check"].as_str().unwrap())
    };
    let mut found: Vec<_> = report["findings"].as_array().unwrap().iter().map(describe).collect();
    found.sort();
    found
}
