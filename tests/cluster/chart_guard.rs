//! The chart's ValidatingAdmissionPolicy: nobody else deletes objects by deleting their Anchor.

use crate::support::*;

const ANCHORS: &str = "ownerstamp.io/v1alpha1";

/// A dependent of an owner that lives, and its Anchor.
fn anchored(user: &Session, dependent: Value) -> (Value, Value) {
    user.apply(&service("app"));
    let dependent = user.create(&dependent.delete_with(&format!("{}/svc/app", user.namespace)));
    let anchor = user.await_anchor(&dependent, "Bound");
    (dependent, anchor)
}

fn delete(user: &Session, path: &str, options: &str) -> Reply {
    user.request("DELETE", path, "application/json", options)
}

#[test]
fn every_way_to_cascade_is_refused() {
    let user = Sandbox::shared().namespace("guard");
    for dependent in [config_map("settings"), cluster_role(&user.namespace)] {
        let (dependent, anchor) = anchored(&user, dependent);
        let one = user.path(&anchor);
        let collection =
            format!("{}?fieldSelector=metadata.name={}", user.collection(&anchor), anchor.name());
        for path in [&one, &collection] {
            for options in [
                r#"{"propagationPolicy": "Background"}"#,
                r#"{"propagationPolicy": "Foreground"}"#,
                r#"{"orphanDependents": false}"#,
            ] {
                delete(&user, path, options).denied(&["--cascade=orphan", "[anchor-guard]"]);
            }
        }
        delete(&user, &format!("{one}?propagationPolicy=Background"), "").denied(&["[anchor-guard]"]);
        user.assert_stay(&[&dependent, &anchor]);
    }
}

#[test]
fn without_its_finalizer_a_plain_delete_would_cascade_and_is_refused() {
    let sandbox = Sandbox::exclusive("{}");
    let user = sandbox.namespace("guard");
    let (_, anchor) = anchored(&user, config_map("settings"));
    sandbox.stop_server();
    let bare = user.create(&object(ANCHORS, "Anchor", "bare").with(json!({"spec": anchor["spec"]})));

    delete(&user, &user.path(&bare), "").denied(&["[anchor-guard]"]);
    user.try_delete(&bare, "Orphan").accepted();
}

#[test]
fn others_may_label_an_anchor_but_not_change_its_status_or_drop_its_finalizer() {
    let user = Sandbox::shared().namespace("guard");
    let (_, anchor) = anchored(&user, config_map("settings"));

    for finalizers in [json!(null), json!(["example.com/other"])] {
        user.try_patch(&anchor, &json!({"metadata": {"finalizers": finalizers}}))
            .denied(&["orphan finalizer"]);
    }
    for status in [json!(null), json!({"state": "Leaving", "deleteAt": "2020-01-01T00:00:00Z"})] {
        user.try_patch(&anchor, &json!({"status": status})).denied(&["status", "[anchor-guard]"]);
    }
    assert_eq!(user.label(&anchor, "backup", "daily")["status"]["state"], "Bound");
}

#[test]
fn every_way_to_orphan_is_let_through() {
    for options in [r#"{"propagationPolicy": "Orphan"}"#, r#"{"orphanDependents": true}"#, ""] {
        let user = Sandbox::shared().namespace("guard");
        let (dependent, anchor) = anchored(&user, config_map("settings"));
        user.assert_not_collected(&[&dependent]);

        delete(&user, &user.path(&anchor), options).accepted();

        user.assert_goes(&anchor);
        user.assert_not_collected(&[&dependent]);
    }
}

#[test]
fn a_namespace_with_anchors_can_be_deleted() {
    let user = Sandbox::shared().namespace("guard");
    anchored(&user, config_map("settings"));
    user.delete(&user.namespace_object());
    user.assert_goes(&user.namespace_object());
}
