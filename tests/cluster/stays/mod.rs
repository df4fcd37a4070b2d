//! What must stay through ordinary operations. Each test has a twin that goes, which shows that
//! the object could have been deleted.

mod holds;
mod orphaning;
mod owners;
mod removal;
mod reports;
mod restores;
mod undo;
mod unreadable;
mod withdrawal;

use crate::support::*;

const KEEP: &str = "helm.sh/resource-policy";

/// A dependent that goes a second after `owners`.
fn dependent_of(owners: &str) -> Value {
    secret("").generate_name("dependent-").delete_with(owners).delay("1s")
}

/// Creates the dependent, and waits until its Anchor is Bound.
#[track_caller]
fn bound(ns: &Session, dependent: Value) -> Value {
    let dependent = ns.create(&dependent);
    ns.await_anchor(&dependent, "Bound");
    dependent
}

/// A stored owner, and a stored dependent that goes a second after it.
struct Pair {
    owner: Value,
    dependent: Value,
}

#[track_caller]
fn pair(ns: &Session, owner: Value) -> Pair {
    let owner = ns.create(&owner);
    Pair { dependent: bound(ns, dependent_of(&format!("{}/{}", owner.kind(), owner.name()))), owner }
}

/// Waits until the server's watches have shown it every earlier change to an Anchor, and to an owner of
/// this one's kind. Admission alone makes a pair Bound, so that shows nothing.
#[track_caller]
fn await_watches(ns: &Session, owner: Value) {
    let probe = ns.create(&dependent_of(&format!("{}/{}", owner.kind(), owner.name())).delay("1h"));
    ns.create(&owner);
    ns.await_anchor(&probe, "Bound");
    ns.delete(&owner);
    ns.await_anchor(&probe, "Leaving");
}

/// Waits until the dependent's Anchor says that it is held, with a cause that holds `words`.
#[track_caller]
fn await_held(ns: &Session, dependent: &Value, words: &str) {
    eventually(&format!("the Anchor of {} to be held for: {words}", dependent.name()), || {
        ns.anchor_of(dependent)["status"]["held"].as_str().is_some_and(|held| held.contains(words))
    });
}

fn list_of(items: &[Value]) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": items})
}

/// Waits until a change to the server's ClusterRole has taken effect.
#[track_caller]
fn await_server_may(ns: &Session, verb: &str, resource: &str, may: bool) {
    let question = ["auth", "can-i", verb, resource, "--as=system:serviceaccount:ownerstamp:ownerstamp"];
    eventually_eq("the server's rights", may, || ns.kubectl(&question).code == Some(0));
}
