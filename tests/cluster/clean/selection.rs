//! Which objects `clean` takes, and what its backup holds.

use std::os::unix::fs::PermissionsExt;

use super::*;

#[test]
fn by_default_only_certain_leftovers_go_that_nobody_keeps_tracks_or_depends_on() {
    let [ns, other] = ["clean-default", "clean-other"].map(|it| Sandbox::shared().namespace(it));
    let annotated = |key: &str, value| json!({}).with_annotation(key, value);
    let [dead_autoscaler] = autoscalers(&ns, ["removed"]);
    let one_off = ns.create(&job("one-off"));
    let pod = finish(&ns, &one_off);
    let going = [
        dead_autoscaler,
        dead_budget(&ns, "removed", json!({})),
        ns.create(&binding("removed", "removed")),
        one_off,
    ];

    let (applied, owner) = (ns.apply(&job("applied")), ns.create(&job("owner")));
    let named = ns.create(&job("named"));
    let staying = [
        finish(&ns, &applied),
        finish(&ns, &owner),
        finish(&ns, &named),
        ns.create(&config_map("result").owned_by(&owner)),
        ns.create(&job("running")),
        ns.create(&deployment("web").with(json!({"spec": {"replicas": 0}}))),
        dead_budget(&ns, "web", json!({})),
        dead_budget(&ns, "kept", annotated("helm.sh/resource-policy", "keep")),
        dead_budget(&ns, "declared", annotated(DELETE_WITH, "none")),
        dead_budget(&ns, "tracked", annotated("meta.helm.sh/release-name", "shop")),
        dead_budget(&ns, "opted-out", json!({}).with_label(MANAGED, "false")),
        ns.create(&binding("living", "default")),
        ns.create(&config_map("not-asked-for")),
        applied,
        owner,
        named,
    ];
    let elsewhere = [
        dead_budget(&other, "removed", json!({})),
        other.create(&config_map("distant").delete_with(&format!("{}/job/named", ns.namespace))),
    ];
    other.await_anchor(&elsewhere[1], "Bound");

    let too_young = ns.ownerstamp(&["clean", "--apply", "--backup", &backup(&ns)]).success();
    assert!(too_young.starts_with("0 deleted in namespace"), "{too_young}");
    let preview = clean(&ns, &[]).success();
    assert!(
        preview.contains("\n4 to delete, ") && preview.contains("1 Job: the backup cannot bring back"),
        "{preview}"
    );
    assert_row(&preview, "tracked", "a deployment tool tracks it");
    assert_row(&preview, "owner", "other objects would go with it");
    assert_row(&preview, "named", "other objects would go with it");
    assert!(!fs::exists(backup(&ns)).unwrap());

    fs::write(backup(&ns), "an earlier backup").unwrap();
    assert_eq!(clean(&ns, &["--apply"]).code, Some(2));
    assert_eq!(fs::read_to_string(backup(&ns)).unwrap(), "an earlier backup");
    let unwritable = ns.ownerstamp(&["clean", "--older-than=0s", "--apply", "--backup=/nonexistent/a.json"]);
    assert!(unwritable.failure().contains("nothing was deleted"));
    assert_eq!(clean(&ns, &["--apply", "--only=unstamped"]).code, Some(2));
    ns.assert_alive(&going.each_ref());

    fs::remove_file(backup(&ns)).unwrap();
    let done = clean(&ns, &["--apply"]).success();
    assert!(done.contains("\n4 deleted, "), "{done}");
    going.iter().chain([&pod]).for_each(|object| ns.assert_goes(object));
    ns.assert_not_collected(&staying.each_ref());
    other.assert_alive(&elsewhere.each_ref());

    assert_eq!(fs::metadata(backup(&ns)).unwrap().permissions().mode() & 0o777, 0o600);
    ns.kubectl(&["create", "-f", &backup(&ns)]).success();
    going[..3].iter().for_each(|object| assert_eq!(ns.read(object)["spec"], object["spec"]));
    eventually("the restored Job to be suspended", || ns.read(&going[3]).has_condition("Suspended"));
    assert!(ns.list("v1", "Pod").iter().all(|pod| pod.owners() != ["Job/one-off"]));
}

#[test]
fn a_named_check_is_cleaned_and_restored_and_no_value_of_a_secret_is_printed() {
    let ns = Sandbox::shared().namespace("clean-named");
    let value = to_base64("hunter2");
    let selecting = json!({"spec": {"clusterIP": null, "selector": {"pods-of": "removed"}}});
    let pod = ns.create(&pod("ended").with(json!({"spec": {"nodeName": "node-1"}})));
    end(&ns, &pod);
    let going = [
        ns.create(&secret("old-password").with(json!({"data": {"password": value}}))),
        ns.create(&claim("old-data")),
        ns.create(&service("removed").with(selecting)),
        ns.create(&virtual_service("dead", &["gone"])),
        pod,
    ];
    let dependent = ns.create(&config_map("dependent").delete_with("svc/missing"));
    let anchor = ns.await_anchor(&dependent, "Waiting");
    ns.delete(&dependent);
    let not_named = dead_budget(&ns, "removed", json!({}));

    let checks = "--only=unused-config,unused-claim,dead-service,dead-route,terminated-pod,unused-anchor";
    let flags = [checks, "--pod-pile=1", "--anchor-age=0s"];
    let preview = clean(&ns, &flags).success();
    assert!(preview.contains("1 PersistentVolumeClaim: the backup cannot bring back the data"), "{preview}");
    let done = clean(&ns, &[&flags[..], &["--apply"]].concat()).success();
    assert!(done.contains("\n6 deleted"), "{done}");
    assert!(![preview, done].iter().any(|it| it.contains(value.as_str().unwrap()) || it.contains("hunter2")));
    going.iter().chain([&anchor]).for_each(|object| ns.assert_goes(object));
    eventually("the EndpointSlice to go", || ns.list("discovery.k8s.io/v1", "EndpointSlice").is_empty());
    ns.assert_alive(&[&not_named]);

    assert_eq!(saved(&backup(&ns)).len(), going.len());
    ns.kubectl(&["create", "-f", &backup(&ns)]).success();
    for object in &going[..4] {
        let restored = ns.read(object);
        assert_eq!([&restored["spec"], &restored["data"]], [&object["spec"], &object["data"]]);
    }
    let spec = &ns.read(&going[4])["spec"];
    assert!(spec["nodeName"].is_null() && spec["schedulingGates"].is_array(), "{spec}");
}

#[test]
fn a_restored_claim_waits_for_its_retained_volume() {
    let ns = Sandbox::shared().namespace("clean-volume");
    let volume = ns.create(&object("v1", "PersistentVolume", &ns.namespace).with(json!({"spec": {
        "capacity": {"storage": "5Gi"},
        "accessModes": ["ReadWriteOnce"],
        "csi": {"driver": "disks.example.com", "volumeHandle": ns.namespace},
        "claimRef": {"namespace": ns.namespace, "name": "retained-data"},
    }})));
    let claim = ns.create(&claim("retained-data"));
    let await_phase =
        |object, phase| eventually_eq("the phase", phase, || ns.read(object)["status"]["phase"].take());
    await_phase(&claim, "Bound");

    let output = clean(&ns, &["--only=unused-claim", "--apply"]).success();
    assert!(output.contains("1 deleted (5 GiB)"), "{output}");
    await_phase(&volume, "Released");
    ns.assert_goes(&claim);
    ns.kubectl(&["create", "-f", &backup(&ns)]).success();
    await_phase(&claim, "Pending");
    ns.patch(&volume, &json!({"spec": {"claimRef": {"uid": null}}}));
    await_phase(&claim, "Bound");
}

#[test]
fn by_default_a_budget_stays_whose_pods_may_come_later_and_a_job_that_a_workload_waits_for() {
    let [ns, runners] = ["clean-doubts", "clean-runners"].map(|it| Sandbox::shared().namespace(it));
    let [awaited, one_off] = ["migrate-v42", "migrate-v41"].map(|name| ns.create(&job(name)));
    [&awaited, &one_off].into_iter().for_each(|job| drop(finish(&ns, job)));
    let waiting = json!({"initContainers": [{"name": "wait", "image": "a", "args": ["job", "migrate-v42"]}]});
    ns.create(&deployment("redis").with(json!({"spec": {"replicas": 0, "template": {"spec": waiting}}})));
    ns.create(&widget("hibernated"));
    let by_role = json!({"spec": {"selector": {"matchLabels": {"role": "primary"}}}});
    let doubted = ["redis", "hibernated"]
        .map(|name| dead_budget(&ns, name, if name == "redis" { by_role.clone() } else { json!({}) }));
    let dead = dead_budget(&ns, "removed", json!({}));
    runners
        .kubectl(&[
            "create",
            "rolebinding",
            "runner",
            "--clusterrole=edit",
            &format!("--serviceaccount={}:default", runners.namespace),
        ])
        .success();
    let of_builds = dead_budget(&runners, "builds", json!({}));

    let output = clean(&ns, &["--apply"]).success();
    assert_row(&output, "redis", "Deployment/redis lack only some");
    assert_row(&output, "hibernated", "a custom resource has");
    assert_row(&clean(&runners, &["--apply"]).success(), "builds", "may create pods");
    [&dead, &one_off].into_iter().for_each(|object| ns.assert_goes(object));
    ns.assert_alive(&[&awaited, &doubted[0], &doubted[1], &of_builds]);
}
