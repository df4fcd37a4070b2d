//! Tombstones carry an Anchor's state on until the garbage collector comes.

use super::*;

fn tombstone_of(anchor: &Value) -> Value {
    object("ownerstamp.io/v1alpha1", "Tombstone", anchor.uid())
}

#[test]
fn an_owner_that_comes_back_before_the_collector_does_saves_its_dependents() {
    let sandbox = setup().start();
    sandbox.await_collector();
    let ns = sandbox.namespace("late-collector");
    let [back, orphaned, twin] = ["back", "orphaned", "twin"].map(|name| {
        ns.create(&service(name));
        ns.create(&secret(name).delete_with(&format!("svc/{name}")).delay("3s"))
    });
    let anchors = [&back, &orphaned, &twin].map(|it| ns.await_anchor(it, "Bound"));
    let await_state = |anchor, state: &str| {
        eventually_eq("the tombstone", state, || ns.read(&tombstone_of(anchor))["status"]["state"].take());
        ns.read(&tombstone_of(anchor))["status"].take()
    };

    sandbox.signal("manager", "STOP");
    for (name, anchor) in ["back", "orphaned", "twin"].iter().zip(&anchors) {
        ns.delete(&service(name));
        ns.assert_goes(anchor);
        // An orphaning delete or a rollback finds it by these, before any watch has shown it.
        assert_eq!(ns.read(&tombstone_of(anchor))["metadata"]["labels"], anchor["metadata"]["labels"]);
    }
    assert!(ns.anchors().is_empty());
    for (name, anchor) in ["back", "orphaned"].iter().zip(&anchors) {
        ns.create(&service(name));
        await_state(anchor, "Bound");
    }
    ns.try_delete(&service("orphaned"), "Orphan").accepted();
    sandbox.signal("manager", "CONT");

    ns.assert_goes(&twin);
    assert!(ns.await_event(&back, "Kept").contains("an owner is back"));
    assert!(ns.await_event(&orphaned, "Kept").contains("orphaned"));
    ns.delete(&service("back"));
    let due: jiff::Timestamp =
        await_state(&anchors[0], "Leaving")["deleteAt"].as_str().unwrap().parse().unwrap();
    ns.assert_goes(&back);
    let collected = &ns.events(&back, "Collected")[0]["eventTime"];
    assert!(
        collected.as_str().unwrap().parse::<jiff::Timestamp>().unwrap() >= due,
        "it got less than its delay"
    );
    ns.assert_stay(&[&orphaned]);
}

#[test]
fn an_anchor_that_someone_else_deletes_takes_nothing_along() {
    let sandbox = setup().helm_flags(&["--set=extraArgs={--tombstone-lifetime=9s}"]).start();
    sandbox.await_collector();
    let ns = sandbox.namespace("unguarded");
    let [kept, twin] = ["kept", "twin"].map(|name| {
        ns.create(&service(name));
        ns.create(&secret(name).delete_with(&format!("svc/{name}")).delay("1s"))
    });
    let tombstone = tombstone_of(&ns.await_anchor(&twin, "Bound"));
    ns.delete(&service("twin"));
    ns.assert_goes(&twin);
    assert!(ns.exists(&tombstone));

    ns.delete(&object(
        "admissionregistration.k8s.io/v1",
        "ValidatingAdmissionPolicyBinding",
        "ownerstamp-anchors",
    ));
    let anchor = ns.anchor_of(&kept);
    eventually("the guard to be gone", || ns.try_delete(&anchor, "Background").is_success());
    assert!(ns.await_event(&kept, "Kept").ends_with("[kept-no-tombstone]"));
    let found = ns.ownerstamp(&["scan", "--only=held", "-o=name"]).success();
    assert_eq!(found.trim(), "secret/kept");

    ns.assert_goes(&tombstone);
    let updated = ns.label(&kept, "edited", "later");
    assert_ne!(ns.await_anchor(&updated, "Bound").uid(), anchor.uid());
    ns.assert_stay(&[&kept]);
    ns.delete(&service("kept"));
    ns.assert_goes(&kept);
}
