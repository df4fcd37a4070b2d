//! What a workload uses stays, and what nothing uses any more goes if it asks to.

mod declarations;
mod goes;
mod guard;
mod stays;
mod unreadable;

use crate::support::*;

/// Long enough to be used again in time on a starved machine.
const DELAY: &str = "15s";

fn when_unused(manifest: Value, delay: &str) -> Value {
    manifest.with_annotation(DELETE_WHEN, "unused").delay(delay)
}

/// The part of a pod spec that mounts this object, or runs as it.
fn needing(object: &Value) -> Value {
    let name = object.name();
    let volume = match object.kind() {
        "ConfigMap" => json!({"configMap": {"name": name}}),
        "Secret" => json!({"secret": {"secretName": name}}),
        "PersistentVolumeClaim" => json!({"persistentVolumeClaim": {"claimName": name}}),
        _ => return json!({"serviceAccountName": name}),
    };
    json!({"volumes": [volume.with(json!({"name": "needed"}))]})
}

fn using(workload: Value, object: &Value) -> Value {
    workload.with(json!({"spec": {"template": {"spec": needing(object)}}}))
}

/// Without pods, whose going the server hears of only once a minute.
fn idle(workload: Value) -> Value {
    workload.with(json!({"spec": {"replicas": 0}}))
}

/// Waits until the object's Anchor names a user that starts with this.
#[track_caller]
fn await_user(ns: &Session, stored: &Value, user: &str) {
    eventually(&format!("{} to be used by {user}", stored.name()), || {
        ns.anchor_of(stored)["status"]["expiry"]["usedBy"].as_str().is_some_and(|it| it.starts_with(user))
    });
}

#[track_caller]
fn await_unused(ns: &Session, stored: &Value) {
    eventually(&format!("{} to be unused", stored.name()), || {
        ns.anchor_of(stored)["status"]["expiry"]["lastUsed"].is_string()
    });
}

/// Takes a twin through use and disuse, until it has gone.
#[track_caller]
fn await_a_twins_end(ns: &Session, delay: &str) {
    let twin = ns.create(&when_unused(config_map("").generate_name("twin-"), delay));
    let user = ns.create(&using(idle(stateful_set(twin.name())), &twin));
    await_user(ns, &twin, "StatefulSet/");
    ns.delete(&user);
    ns.assert_goes(&twin);
}

fn with_claims(set: Value, template: Value) -> Value {
    set.with(json!({"spec": {"volumeClaimTemplates": [template.named("data")]}}))
}

#[track_caller]
fn claim_of(ns: &Session, set: &str, ordinal: u32) -> Value {
    eventually_some("the claim", || ns.get(&claim(&format!("data-{set}-{ordinal}"))))
}

/// Waits until the workload's controller has removed all its pods.
#[track_caller]
fn scale_to_zero(ns: &Session, workload: &Value) {
    ns.roll_out(&ns.patch(workload, &json!({"spec": {"replicas": 0}})));
}
