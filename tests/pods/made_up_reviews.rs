//! With default values, a pod that sends a review to the Service learns nothing and changes nothing.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::common::https::review;
use crate::support::*;

const COLLECTOR: &str = "system:serviceaccount:kube-system:generic-garbage-collector";

/// POSTs from a pod to ownerstamp's Service, and returns the status and the body.
fn post(ns: &Session, pod: &Value, path: &str, review: &Value) -> (u16, String) {
    let service = ns.sandbox.own().read(&service("ownerstamp"));
    let url = format!("https://{}{path}", service["spec"]["clusterIP"].as_str().unwrap());
    let curl = ["curl", "-sS", "--insecure", "--max-time", "30", "--write-out", "\n%{http_code}", &url];
    let body = ["--header", "content-type: application/json", "--data-raw", &review.to_string()];
    let printed = ns.kubectl(&[&["exec", pod.name(), "--"][..], &curl, &body].concat()).success();
    let (body, status) = printed.rsplit_once('\n').unwrap();
    (status.parse().unwrap(), body.into())
}

/// The path at which the API server calls the mutating webhook, which only an admin can read.
fn registered_path(ns: &Session) -> String {
    let configuration =
        object("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "ownerstamp");
    ns.read(&configuration)["webhooks"][0]["clientConfig"]["service"]["path"].as_str().unwrap().into()
}

fn create_of(ns: &Session, owner: &str, delay: &str) -> Value {
    let dependent = config_map("made-up").delete_with(&format!("service/{owner}")).delay(delay);
    review(&dependent.with(json!({"metadata": {"namespace": ns.namespace}})))
}

fn delete_of(stored: &Value, user: &str, propagation: &str) -> Value {
    review(stored).with(json!({"request": {
        "operation": "DELETE",
        "userInfo": {"username": user},
        "object": null,
        "oldObject": stored,
        "options": {"kind": "DeleteOptions", "propagationPolicy": propagation, "preconditions": {"uid": stored.uid()}},
    }}))
}

#[test]
#[ignore = "needs scripts/test-pods"]
fn a_pod_learns_nothing_and_changes_nothing() {
    let cluster = Cluster::installed();
    let ns = cluster.workspace("made-up");
    let (family, pod) = (Family::create(&ns, "app", "1s"), ns.start_pod("caller"));
    let anchors = ns.anchors();
    // If answered, these would show whether an owner exists, make an Anchor, unbind one, and leave an Event.
    let (ask_for_uid, make_anchor) = (create_of(&ns, "app", "0s"), create_of(&ns, "missing", "1s"));
    let reviews = [
        ("/mutate", &ask_for_uid),
        ("/mutate", &make_anchor),
        ("/validate", &delete_of(&family.owner, "admin", "Orphan")),
        ("/last-check", &delete_of(&family.direct, COLLECTOR, "Background")),
    ];

    let mut answers = Vec::new();
    for (path, review) in reviews {
        for path in [path.into(), format!("{path}/{}", "0".repeat(32))] {
            answers.push(post(&ns, &pod, &path, review));
        }
    }

    assert!(answers.iter().all(|it| it.0 == 403 && *it == answers[0]), "{answers:#?}");
    family.assert_stays();
    assert_eq!(ns.anchors(), anchors);
    assert_eq!([ns.events(&family.direct, "Kept"), ns.events(&family.direct, "Collected")].concat().len(), 0);

    // The reviews were sound: with the registered path, the same pod gets what it was after.
    let (_, answer) = post(&ns, &pod, &registered_path(&ns), &ask_for_uid);
    let patch = BASE64_STANDARD.decode(yaml(&answer)["response"]["patch"].as_str().unwrap()).unwrap();
    assert!(String::from_utf8(patch).unwrap().contains(family.owner.uid()));
    post(&ns, &pod, &registered_path(&ns), &make_anchor);
    assert_eq!(ns.anchors().len(), anchors.len() + 1);

    family.delete_owner();
    family.assert_goes();
}

/// The error of a call that fails in an outage shows the path to whoever made the write.
#[test]
#[ignore = "needs scripts/test-pods"]
fn a_path_from_before_a_restart_is_of_no_use_after_it() {
    let cluster = Cluster::installed();
    let ns = cluster.workspace("old-path");
    let (pod, review, old) = (ns.start_pod("caller"), create_of(&ns, "app", "0s"), registered_path(&ns));
    assert_eq!(post(&ns, &pod, &old, &review).0, 200);

    cluster.restart_replicas();

    eventually_eq("the old path to be refused", 403, || post(&ns, &pod, &old, &review).0);
    assert_eq!(post(&ns, &pod, &registered_path(&ns), &review).0, 200);
}
