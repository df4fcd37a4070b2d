//! Planned changes fail no write, miss no stamp and lose no object, and cleanup goes on through them.

use crate::support::*;

/// Makes a change under steady writes, with one owner deleted as it begins and another after it.
fn assert_harmless(name: &str, change: impl FnOnce(&Cluster, &Traffic)) {
    let cluster = Cluster::installed();
    let ns = cluster.workspace("rollout");
    let [kept, early, late] = ["kept", "early", "late"].map(|name| Family::create(&ns, name, "1s"));

    let tally = cluster.under_writes(name, |traffic| {
        early.delete_owner();
        change(&cluster, traffic);
    });

    tally.assert_unharmed();
    early.assert_goes();
    late.assert_stays();
    late.delete_owner();
    late.assert_goes();
    kept.assert_stays();
}

#[test]
#[ignore = "needs scripts/test-pods"]
fn a_rolling_restart_is_harmless() {
    assert_harmless("rolling restart", |cluster, _| cluster.restart_replicas());
}

#[test]
#[ignore = "needs scripts/test-pods"]
fn an_upgrade_that_replaces_the_pods_is_harmless_and_so_is_its_rollback() {
    assert_harmless("upgrade and rollback", |cluster, _| {
        cluster.replace_replicas(|| {
            cluster.helm(Helm::V4, "upgrade", &["--set=podAnnotations.version=next"]).success();
        });
        cluster.replace_replicas(|| {
            cluster.helm(Helm::V4, "rollback", &[]).success();
        });
    });
}

#[test]
#[ignore = "needs scripts/test-pods"]
fn a_policy_change_is_harmless_and_restarts_no_pod() {
    assert_harmless("policy change", |cluster, traffic| {
        let replicas = cluster.replicas();
        let reloads = |pod: &Value| {
            cluster.own().kubectl(&["logs", pod.name()]).success().matches("policy reloaded").count()
        };
        let await_reloads = |change: &dyn Fn() -> Output| {
            let before: Vec<_> = replicas.iter().map(reloads).collect();
            change().success();
            for (pod, before) in replicas.iter().zip(before) {
                eventually("a reload", || reloads(pod) > before);
            }
        };
        // The rule changes what is registered, too.
        let policy = "{historyLimit: 4, rules: [{match: {kinds: [ConfigMap]}, labels: {team: a}}]}";

        await_reloads(&|| cluster.helm(Helm::V4, "upgrade", &[&cluster.policy_flag(policy)]));
        assert_eq!(cluster.stamped_limit(), Some(4));
        eventually("the rule", || traffic.ns.dry_run().create(&config_map("probe")).label("team").is_some());

        await_reloads(&|| cluster.helm(Helm::V4, "upgrade", &[]));
        assert_eq!(cluster.stamped_limit(), Some(2));
        cluster.own().assert_alive(&Vec::from_iter(&replicas));
    });
}
