//! A power cut takes the control plane and both replicas at once.

use super::*;

#[test]
#[ignore = "needs scripts/test-pods"]
fn a_reboot_loses_no_object_and_what_was_due_still_goes() {
    let cluster = Cluster::installed();
    let ns = cluster.workspace("reboot");
    let [kept, late] = ["kept", "late"].map(|name| Family::create(&ns, name, "1s"));
    let [due, delayed] =
        [("due", "10s"), ("delayed", "1h")].map(|(name, delay)| Family::create(&ns, name, delay));
    // Had this policy got in, no replica would start again.
    cluster.helm(Helm::V4, "upgrade", &[&cluster.policy_flag("presets: [rootes]")]).failure();
    let restarts = |pod: &Value| pod["status"]["containerStatuses"][0]["restartCount"].as_i64();
    let before = cluster.replicas();

    // Writes fail while the API server is down. Those that were stored have to stay.
    cluster.under_writes("reboot", |_| {
        for family in [&due, &delayed] {
            family.delete_owner();
            ns.await_anchor(&family.anchored, "Leaving");
        }
        node("reboot", cluster.dir(), &[]);
        for pod in &before {
            eventually("the replica to start again", || restarts(&cluster.own().read(pod)) > restarts(pod));
        }
        cluster.await_replicas();
    });

    due.assert_goes();
    late.assert_stays();
    late.delete_owner();
    late.assert_goes();
    kept.assert_stays();
    ns.assert_alive(&[&delayed.anchored]);
}
