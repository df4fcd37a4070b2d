//! What the last check costs the rest of the cluster while no replica answers.

use std::time::{Duration, Instant};

use crate::{
    process::seconds_until,
    report::{Goal, row, seconds, table},
    support::*,
};

const DUE: usize = 100;

pub fn run() {
    table(&format!("An unrelated Deployment's cleanup, with {DUE} tied objects due"));
    for (server, signal) in [("refuses connections", "KILL"), ("hangs", "STOP")] {
        let sandbox = Sandbox::private().start();
        sandbox.await_collector();
        let [tied, before, during] = ["tied", "before", "during"].map(|name| sandbox.namespace(name));
        let owner = tied.create(&service("app"));
        let dependent = |n| tied.create(&secret(&format!("s{n}")).delete_with("svc/app").delay("0s"));
        let dependents = Vec::from_iter((0..DUE).map(dependent));
        sandbox.await_known_to_collector(&dependents[DUE - 1]);
        let [first, second] = [&before, &during].map(running_deployment);

        let usual = cleanup(&before, &first);
        sandbox.signal("ownerstamp", signal);
        tied.delete(&owner);
        let late = cleanup(&during, &second) - usual;

        row(&format!("later than usual, while the server {server}"), seconds, late, Goal::AtMost(15.0));
        assert_eq!(tied.list("v1", "Secret").len(), DUE, "a tied object went unchecked");
    }
}

fn running_deployment(session: &Session) -> Value {
    let deployment = session.create(&deployment("web"));
    eventually("its pod", || !session.list("v1", "Pod").is_empty());
    deployment
}

/// The seconds until its ReplicaSet and then its pod are gone.
fn cleanup(session: &Session, deployment: &Value) -> f64 {
    let started = Instant::now();
    session.delete(deployment);
    let is_gone = || session.list("v1", "Pod").is_empty();
    seconds_until("the pod to go", started, Duration::from_millis(50), is_gone)
}
