//! What a kept revision needs stays, so `rollout undo` to it starts pods.

use crate::support::*;

const VERSIONS: u32 = 4;
/// The current one and the two before it.
const OLDEST_KEPT: u32 = VERSIONS - 2;

/// The ConfigMap goes once it is unused. The Secret loses its owner at once, so only its use keeps it.
fn deploy(ns: &Session, workloads: &[Value], version: u32) -> [Value; 2] {
    let (name, data) = (format!("version-{version}"), json!({"version": version.to_string()}));
    let owner = ns.create(&service(&name));
    let config = [
        config_map(&name).with(json!({"data": data})).with_annotation(DELETE_WHEN, "unused").delay("1s"),
        secret(&name).with(json!({"stringData": data})).delete_with(&format!("service/{name}")).delay("0s"),
    ]
    .map(|manifest| ns.try_create(&manifest).quiet());

    let mut spec = ns.sandbox.idle_pod_spec().with(json!({"volumes": [
        {"name": "config", "configMap": {"name": name}},
        {"name": "secret", "secret": {"secretName": name}},
    ]}));
    spec["containers"][0]["volumeMounts"] =
        json!([{"name": "config", "mountPath": "/config"}, {"name": "secret", "mountPath": "/secret"}]);
    for workload in workloads {
        let mut workload = workload.clone();
        workload["spec"]["template"]["spec"] = spec.clone();
        ns.apply(&workload);
    }
    assert_run(ns, workloads, version);

    eventually("the ConfigMap to be seen in use", || {
        ns.anchor_of(&config[0])["status"]["expiry"]["usedBy"].is_string()
    });
    ns.delete(&owner);
    ns.await_event(&config[1], "Kept");
    config
}

fn reference(workload: &Value) -> String {
    format!("{}/{}", workload.kind(), workload.name())
}

/// Each workload has rolled out, and a pod of it reads that version from both of its volumes.
#[track_caller]
fn assert_run(ns: &Session, workloads: &[Value], version: u32) {
    for workload in workloads {
        let workload = reference(workload);
        ns.kubectl(&["rollout", "status", &workload, "--timeout=3m"]).success();
        let read =
            ["exec", &workload, "--", "curl", "--silent", "file:///config/version", "file:///secret/version"];
        eventually_eq(&format!("{workload} to run"), format!("{version}{version}"), || {
            ns.kubectl(&read).stdout
        });
    }
}

#[test]
#[ignore = "needs scripts/test-pods"]
fn an_undo_to_each_kept_revision_starts_pods_after_the_older_config_has_gone() {
    let cluster = Cluster::installed();
    let ns = cluster.workspace("rollback");
    // Before Kubernetes 1.33 a StatefulSet gets no limit from ownerstamp.
    let workloads = [deployment("web"), stateful_set("db").with_history_limit(2), daemon_set("agent")];

    let config: Vec<_> = (1..=VERSIONS).map(|version| deploy(&ns, &workloads, version)).collect();

    let (older, kept) = config.split_at(OLDEST_KEPT as usize - 1);
    let kept = Vec::from_iter(kept.iter().flatten());
    older.iter().flatten().for_each(|object| ns.assert_goes(object));
    ns.assert_stay(&kept);
    for version in OLDEST_KEPT..=VERSIONS {
        for workload in &workloads {
            ns.kubectl(&["rollout", "undo", &reference(workload), &format!("--to-revision={version}")])
                .success();
        }
        assert_run(&ns, &workloads, version);
    }
    ns.assert_stay(&kept);
}
