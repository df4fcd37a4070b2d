//! Between `helm upgrade` and the first new pod, 0.1.0 serves under today's chart.

use super::*;

#[test]
#[ignore = "builds 0.1.0 from git history"]
fn nothing_is_deleted_until_the_new_server_is_ready_and_then_only_what_is_due() {
    let installation = Installation::old();
    let ns = installation.sandbox.namespace("mid-rollout");
    let [direct, marked_direct, idle_direct] =
        ["direct", "marked-direct", "idle-direct"].map(|name| tied(&ns, name, "0s"));
    let [anchored, marked, orphaned, idle] =
        ["anchored", "marked", "orphaned", "idle"].map(|name| tied(&ns, name, "1s"));

    installation.helm_upgrade(Release::New);
    installation.await_stand_in(&direct);
    installation.restart_collector();
    for object in [&marked, &marked_direct] {
        ns.annotate(object, KEEP, "keep");
    }
    // The entry has lost its path, so 0.1.0 cannot answer.
    eventually("an orphaning delete to fail", || {
        ns.dry_run().try_delete(&service("orphaned"), "Orphan").message().contains("failed calling webhook")
    });
    for object in [&direct, &anchored, &marked, &marked_direct] {
        ns.delete(&service(object.name()));
    }
    let newcomer = ns.create(&dependent("idle", "1s").named("newcomer"));
    assert_refused(&ns, &[&direct]);
    ns.assert_not_collected(&[&anchored, &marked, &marked_direct, &orphaned, &idle, &idle_direct]);

    installation.roll_to(Release::New);

    ns.try_delete(&service("orphaned"), "Orphan").accepted();
    ns.assert_goes(&direct);
    ns.assert_goes(&anchored);
    ns.assert_stay(&[&marked, &marked_direct, &orphaned, &idle, &idle_direct, &newcomer]);
    // Whether or not 0.1.0 was asked about its create, an update ties it.
    ns.await_anchor(&ns.label(&newcomer, "touched", "yes"), "Bound");
    ns.delete(&service("idle"));
    ns.assert_goes(&newcomer);
}
