//! Objects that go once unused: their memory, the controller's idleness, and what reading a namespace costs.

use std::{
    thread,
    time::{Duration, Instant},
};

use jiff::Timestamp;

use crate::{
    audit::Audit,
    in_parallel, median,
    process::Pid,
    report::{Goal, MIB, bytes, count, row, seconds, table},
    scaled,
    support::*,
};

/// In each namespace.
const OBJECTS: usize = 50;
const PODS: usize = 100;
const APPS: usize = 5;

const ROLLOUTS: usize = 5;
const MINUTE: Duration = Duration::from_secs(60);
/// Longer than the checks of a namespace share one read.
const PAUSE: Duration = Duration::from_millis(2100);
/// A last check that has no verdict after tries for this long counts as endless.
const PATIENCE: Duration = Duration::from_secs(10);

pub fn run() {
    let (audit, sandbox) = Audit::sandbox();
    sandbox.await_collector();
    let empty = Pid::of(&sandbox).peak_memory();

    let teams = Vec::from_iter((0..scaled(100).max(2)).map(|_| sandbox.namespace("team")));
    // Only pods are the users in every tenth.
    in_parallel(0..teams.len(), |n| populate(&teams[n], n % 10 != 0));
    in_parallel(0..teams.len(), |n| await_seen_in_use(&teams[n], OBJECTS));
    let grown = Pid::of(&sandbox).peak_memory();
    let (objects, pods) = (teams.len() * OBJECTS, teams.len() * PODS);
    table(&format!("{objects} objects in use, in {} namespaces with {pods} pods", teams.len()));
    row("peak memory without them", bytes, empty, Goal::None);
    row("more, with their Anchors", bytes, grown - empty, Goal::AtMost(16.0 * MIB));

    // A read that a pod has caused can still be a minute off.
    thread::sleep(MINUTE);
    // A start reads discovery a few times, the last of them after a pause of 5 s. Only a trial is that quick.
    let quiet = Duration::from_secs(if teams.len() < 100 { 7 } else { 3 });
    eventually("the requests to end", || audit.calls_during(|| thread::sleep(quiet)) == 0.0);
    let idle = Duration::from_secs(scaled(15) as u64);
    let calls = audit.calls_during(|| thread::sleep(idle));
    row(&format!("requests beyond watches in {idle:?} of idleness"), count, calls, Goal::AtMost(0.0));

    // Lists are counted by namespace, so the minute of churn has room for the rest.
    let (audit, crowded, crowd) = (&audit, sandbox.namespace("crowded"), scaled(3000));
    thread::scope(|scope| {
        let churns = [("workloads", &teams[1]), ("only pods", &teams[0])]
            .map(|(users, team)| (users, scope.spawn(move || churn(audit, team))));
        let [one, all] = [1, OBJECTS].map(|changed| lists_per_rollout(audit, &sandbox, changed));
        let measure =
            |changed| format!("lists of each kind per rollout that replaces {changed} of {OBJECTS} objects");
        row(&measure(1), count, one, Goal::None);
        row(&measure(OBJECTS), count, all, Goal::Within(2.0, "one object", one));
        in_parallel(0..crowd, |n| drop(crowded.create(&app_pod(n))));
        for (users, churn) in churns {
            let (replaced, lists) = churn.join().unwrap();
            let measure = format!(
                "lists of each kind in a minute that replaces {replaced} pods, where {users} are the users"
            );
            row(&measure, count, lists, Goal::AtMost(1.0));
        }
    });
    let churned = Pid::of(&sandbox).peak_memory();
    row("more memory, after the rollouts and the churn", bytes, churned - empty, Goal::AtMost(16.0 * MIB));

    last_checks(&sandbox, [(&teams[1], PODS), (&crowded, crowd)]);
    for team in &teams {
        let left = team.list("v1", "ConfigMap").into_iter().filter(|it| it.annotation(DELETE_WHEN).is_some());
        assert_eq!(left.count(), OBJECTS, "an object in use went");
    }
}

/// The pod spec of the other sections' Deployment, with these ConfigMaps as further volumes.
fn pod_spec(config: impl Iterator<Item = String>) -> Value {
    let mut spec = yaml(include_str!("../inputs/deployment.yaml"))["spec"]["template"]["spec"].take();
    let volumes = config.map(|name| json!({"name": name, "configMap": {"name": name}}));
    spec["volumes"].as_array_mut().unwrap().extend(volumes);
    spec.with(json!({"serviceAccountName": null}))
}

/// Each application has its share of a namespace's objects.
fn app_spec(app: usize) -> Value {
    pod_spec((app..OBJECTS).step_by(APPS).map(|n| format!("config-{n}")))
}

fn app_pod(n: usize) -> Value {
    pod(&format!("pod-{n}")).with(json!({"spec": app_spec(n % APPS)}))
}

fn tie(session: &Session, name: &str) {
    let stored = session.try_create(&config_map(name).with_annotation(DELETE_WHEN, "unused")).quiet();
    assert_eq!(stored.owner_references().len(), 1, "it is not tied: {stored}");
}

/// The pods are created here, since the ReplicaSet controller is slower at it.
fn populate(team: &Session, has_workloads: bool) {
    for app in (0..APPS).filter(|_| has_workloads) {
        let spec = json!({"spec": {"replicas": 0, "template": {"spec": app_spec(app)}}});
        team.create(&deployment(&format!("app-{app}")).with(spec));
    }
    (0..OBJECTS).for_each(|n| tie(team, &format!("config-{n}")));
    (0..PODS).for_each(|n| drop(team.create(&app_pod(n))));
}

fn await_seen_in_use(session: &Session, objects: usize) {
    let has_been_used = |anchor: &&Value| {
        ["usedBy", "lastUsed"].iter().any(|key| anchor["status"]["expiry"][key].is_string())
    };
    eventually_eq("every object to be seen in use", objects, || {
        session.anchors().iter().filter(has_been_used).count()
    });
}

/// Replaces the oldest pod twice a second for a minute. Returns how many that were, and the lists.
fn churn(audit: &Audit, team: &Session) -> (usize, f64) {
    let (start, mut replaced) = (Timestamp::now(), 0);
    while Timestamp::now() < start + MINUTE {
        team.create(&app_pod(PODS + replaced));
        team.delete(&app_pod(replaced));
        replaced += 1;
        thread::sleep(Duration::from_millis(500));
    }
    (replaced, audit.lists_in(&team.namespace, start..start + MINUTE))
}

/// A Deployment of three pods uses all the objects of a new namespace, and each rollout replaces some.
fn lists_per_rollout(audit: &Audit, sandbox: &Sandbox, changed: usize) -> f64 {
    let session = sandbox.namespace("rollouts");
    let roll_out = |version: usize| {
        let name = |n| format!("config-{n}-{}", if n < changed { version } else { 0 });
        (0..if version == 0 { OBJECTS } else { changed }).for_each(|n| tie(&session, &name(n)));
        let spec = json!({"spec": {"replicas": 3, "template": {"spec": pod_spec((0..OBJECTS).map(name))}}});
        session.roll_out(&session.apply(&deployment("app").with(spec)));
        await_seen_in_use(&session, OBJECTS + version * changed);
        thread::sleep(PAUSE);
    };
    roll_out(0);
    let start = Timestamp::now();
    (1..=ROLLOUTS).for_each(roll_out);
    audit.lists_in(&session.namespace, start..Timestamp::now()) / ROLLOUTS as f64
}

/// Dry runs of the garbage collector's delete of the ConfigMap that every pod mounts, until one is refused for that.
fn last_checks(sandbox: &Sandbox, namespaces: [(&Session, usize); 2]) {
    let collector = sandbox.admin().within("kube-system").as_account("generic-garbage-collector");
    // The real one's tries would share their reads with these.
    sandbox.script("stop", &["manager"]).success();
    let objects = namespaces.map(|(session, _)| {
        let owner = session.create(&config_map("owner"));
        let object = session.create(&config_map("checkout").delete_with("configmap/owner").delay("0s"));
        session.delete(&owner);
        object
    });
    let time = |object: &Value| {
        let options = json!({"preconditions": {"uid": object.uid()}, "dryRun": ["All"]}).to_string();
        let start = Instant::now();
        while start.elapsed() < PATIENCE {
            let reply = collector.request("DELETE", &collector.path(object), "application/json", &options);
            assert!(!reply.is_success(), "the delete of an object in use was allowed");
            if reply.message().contains("[kept-in-use]") {
                return start.elapsed().as_secs_f64();
            }
        }
        f64::INFINITY
    };
    let rounds = Vec::from_iter((0..scaled(3)).map(|_| {
        thread::sleep(PAUSE);
        objects.each_ref().map(time)
    }));
    for (place, (_, pods)) in namespaces.iter().enumerate() {
        let time = median(rounds.iter().map(|round| round[place]));
        row(&format!("a last check that reads a namespace of {pods} pods"), seconds, time, Goal::AtMost(1.0));
    }
    row("peak memory after those", bytes, Pid::of(sandbox).peak_memory(), Goal::None);
}
