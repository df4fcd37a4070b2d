use super::*;

const MERGE_PATCH: &str = "application/merge-patch+json";

/// Each object has one user besides a StatefulSet, which goes.
#[test]
fn any_one_user_keeps_an_object() {
    let ns = Sandbox::shared().namespace("one-user");
    let mut kept = Vec::new();
    let mut used_by = |name: &str, user: &str, make: &dyn Fn(&Value)| {
        let stored = ns.create(&when_unused(secret(name), "1s"));
        let first = ns.create(&using(idle(stateful_set(&format!("first-{name}"))), &stored));
        await_user(&ns, &stored, "StatefulSet/first");
        make(&stored);
        ns.delete(&first);
        kept.push((stored, user.to_owned()));
    };
    let container = |stored: &Value| json!([{"name": "helper", "image": "a", "envFrom": [{"secretRef": {"name": stored.name()}}]}]);
    let without_it = json!({"spec": {"template": {"spec": {"volumes": null}}}});
    // Only its old revision is left, since no pod becomes ready here.
    let revised = |workload: Value, stored: &Value, revisions: &str, change: Value| {
        let workload = ns.create(&using(workload, stored));
        eventually("its revision", || {
            ns.list("apps/v1", revisions).iter().any(|it| it.name().starts_with(workload.name()))
        });
        ns.patch(&workload, &change);
        ns.patch(&workload, &without_it);
    };

    used_by("nightly", "CronJob/", &|stored| {
        let spec = json!({"schedule": "0 0 29 2 *", "jobTemplate": {"spec": using(job(""), stored)["spec"]}});
        ns.create(&object("batch/v1", "CronJob", "nightly").with(json!({"spec": spec})));
    });
    used_by("migrate", "Job/", &|stored| _ = ns.create(&using(job("migrate"), stored)));
    used_by("zero", "Deployment/", &|stored| _ = ns.create(&using(idle(deployment("zero")), stored)));
    used_by("init", "DaemonSet/", &|stored| {
        let pod = json!({"initContainers": container(stored), "nodeSelector": {"no": "node"}});
        ns.create(&daemon_set("init").with(json!({"spec": {"template": {"spec": pod}}})));
    });
    used_by("debug", "Pod/", &|stored| {
        let path = format!("{}/ephemeralcontainers", ns.path(&ns.create(&pod("debug"))));
        let patch = json!({"spec": {"ephemeralContainers": container(stored)}});
        ns.request("PATCH", &path, MERGE_PATCH, &patch.to_string()).accepted();
    });
    used_by("stuck", "ReplicaSet/", &|stored| {
        revised(deployment("stuck").with_history_limit(0), stored, "ReplicaSet", json!({}));
    });
    used_by("paused", "ReplicaSet/", &|stored| {
        revised(idle(deployment("paused")), stored, "ReplicaSet", json!({"spec": {"paused": true}}));
    });
    used_by("partitioned", "ControllerRevision/", &|stored| {
        let partition = json!({"spec": {"updateStrategy": {"rollingUpdate": {"partition": 5}}}});
        revised(stateful_set("partitioned").with_history_limit(0), stored, "ControllerRevision", partition);
    });
    used_by("tls", "Ingress/", &|_| {
        let backend = json!({"service": {"name": "web", "port": {"number": 80}}});
        let spec = json!({"defaultBackend": backend, "tls": [{"secretName": "tls"}]});
        ns.create(&object("networking.k8s.io/v1", "Ingress", "tls").with(json!({"spec": spec})));
    });
    used_by("pull", "ServiceAccount/", &|_| {
        ns.create(&service_account("pull").with(json!({"imagePullSecrets": [{"name": "pull"}]})));
    });
    used_by("custom", "Widget/", &|stored| _ = ns.create(&using(widget("custom"), stored)));
    used_by("arg-5g7m6hd98k", "Deployment/", &|_| {
        let pod = json!({"containers": [{"name": "app", "image": "a", "args": ["--from=arg-5g7m6hd98k"]}]});
        ns.create(&idle(deployment("arg")).with(json!({"spec": {"template": {"spec": pod}}})));
    });

    kept.iter().for_each(|(stored, user)| await_user(&ns, stored, user));
    await_a_twins_end(&ns, "2s");
    ns.assert_stay(&kept.iter().map(|(stored, _)| stored).collect::<Vec<_>>());
}

#[test]
fn a_name_that_comes_back_into_use_stays_although_nothing_writes_the_object() {
    let ns = Sandbox::shared().namespace("used-again");
    let [back, briefly, twin] =
        ["back", "briefly", "twin"].map(|name| ns.create(&when_unused(config_map(name), DELAY)));
    let user = |stored: &Value| using(idle(stateful_set(stored.name())), stored);
    for stored in [&back, &briefly, &twin] {
        ns.create(&user(stored));
        await_user(&ns, stored, "StatefulSet/");
    }
    for stored in [&back, &briefly, &twin] {
        ns.delete(&user(stored));
        await_unused(&ns, stored);
    }
    ns.create(&user(&back));
    // No list would show this pod.
    let last_used = || ns.anchor_of(&briefly)["status"]["expiry"]["lastUsed"].clone();
    let first_end = last_used();
    ns.delete(&ns.create(&pod("brief").with(json!({"spec": needing(&briefly)}))));
    eventually("its delay to start over", || last_used() != first_end);

    ns.assert_goes(&twin);
    ns.assert_stay(&[&back]);
    assert_eq!(ns.read(&back)["metadata"]["resourceVersion"], back["metadata"]["resourceVersion"]);
}

#[test]
fn what_was_never_seen_in_use_stays_and_so_does_its_namesakes_successor() {
    let ns = Sandbox::shared().namespace("never-used");
    let never = ns.create(&when_unused(config_map("never"), "0s"));
    let manifest = when_unused(config_map("again"), "1s");
    let user = ns.create(&using(idle(stateful_set("web")), &manifest));
    await_user(&ns, &ns.create(&manifest), "StatefulSet/");
    ns.delete(&manifest);
    ns.delete(&user);
    eventually("its revision to go", || ns.list("apps/v1", "ControllerRevision").is_empty());
    // The watch of its users has then shown that too.
    await_a_twins_end(&ns, "0s");
    let again = ns.create(&manifest);
    await_a_twins_end(&ns, "2s");
    ns.assert_stay(&[&never, &again]);
}

#[test]
fn a_service_follows_its_selector_and_one_without_any_is_not_tied() {
    let ns = Sandbox::shared().namespace("selectors");
    let selecting = |name| json!({"spec": {"selector": {"pods-of": name}}});
    let [blue, _] = ["blue", "green"].map(|name| ns.create(&idle(deployment(name))));
    let [moved, twin] =
        ["moved", "twin"].map(|name| ns.create(&when_unused(service(name), "1s").with(selecting("blue"))));
    [&moved, &twin].into_iter().for_each(|stored| await_user(&ns, stored, "Deployment/blue"));
    let moved = ns.try_patch(&moved, &selecting("green")).quiet();
    let manual = ns.try_create(&when_unused(service("manual"), "1s")).warned(&["no selector"]);
    manual.assert_unowned();

    ns.delete(&blue);
    ns.assert_goes(&twin);
    await_user(&ns, &moved, "Deployment/green");
    ns.assert_stay(&[&moved, &manual]);
}

#[test]
fn a_secret_that_a_volume_or_storage_class_names_outlives_its_pods() {
    let ns = Sandbox::shared().namespace("storage-secrets");
    let [by_class, by_volume, twin] = ["class", "volume", "twin"].map(|name| {
        let stored = ns.create(&when_unused(secret(&format!("{}-{name}", ns.namespace)), "1s"));
        ns.create(&using(idle(stateful_set(name)), &stored));
        await_user(&ns, &stored, "StatefulSet/");
        stored
    });
    let parameters = json!({"csi.storage.k8s.io/provisioner-secret-name": by_class.name()});
    let class = object("storage.k8s.io/v1", "StorageClass", &ns.namespace);
    ns.create(&class.with(json!({"provisioner": "example.com/disk", "parameters": parameters})));
    let reference = json!({"name": by_volume.name(), "namespace": ns.namespace});
    ns.create(&object("v1", "PersistentVolume", &ns.namespace).with(json!({"spec": {
        "accessModes": ["ReadOnlyMany"],
        "capacity": {"storage": "1Mi"},
        "csi": {"driver": "example.com", "volumeHandle": "a", "controllerPublishSecretRef": reference},
    }})));
    // Another test's read of the volumes is then too old to be shared.
    ns.sandbox.await_sweep();

    ["class", "volume", "twin"].into_iter().for_each(|name| ns.delete(&stateful_set(name)));
    ns.assert_goes(&twin);
    for (stored, kind) in [(&by_class, "StorageClass/"), (&by_volume, "PersistentVolume/")] {
        eventually("the hold", || ns.anchor_of(stored)["status"]["held"].to_string().contains(kind));
    }
    ns.assert_stay(&[&by_class, &by_volume]);
}

#[test]
fn in_an_outage_nothing_goes_and_a_use_that_began_in_it_counts() {
    let sandbox = Sandbox::exclusive("{}");
    let ns = sandbox.namespace("use-in-outage");
    let [moved, twin] = ["moved", "twin"].map(|name| {
        let manifest = when_unused(config_map(name), "1s")
            .with_annotation("kustomize.toolkit.fluxcd.io/prune", "disabled");
        let stored = ns.apply(&manifest);
        ns.create(&using(idle(stateful_set(name)), &stored));
        await_user(&ns, &stored, "StatefulSet/");
        (manifest, stored)
    });
    sandbox.stop_server();
    ["moved", "twin"].into_iter().for_each(|name| ns.delete(&stateful_set(name)));
    // Flux applies it again at every interval, and its marker does not bear on this tie.
    ns.apply(&moved.0);
    ns.create(&using(idle(deployment("web")), &moved.1));
    ns.assert_not_collected(&[&moved.1, &twin.1]);
    sandbox.start_server();
    ns.assert_goes(&twin.1);
    ns.assert_stay(&[&moved.1]);
}

#[test]
fn the_end_of_a_pod_whose_controller_is_not_read_deletes_nothing() {
    let ns = Sandbox::shared().namespace("unread-controller");
    // Only Widgets are in ownerKinds.
    let [(nightly, first), (twin, second)] = [gadget("nightly"), widget("twin")].map(|controller| {
        let (stored, controller) =
            (ns.create(&when_unused(config_map(controller.name()), "1s")), ns.create(&controller));
        let run = ns.create(
            &pod(controller.name()).with(json!({"spec": needing(&stored)})).controlled_by(&controller),
        );
        await_user(&ns, &stored, "Pod/");
        (stored, run)
    });
    [first, second].iter().for_each(|run| ns.delete(run));
    ns.assert_goes(&twin);
    eventually("its pod to be missed", || ns.anchor_of(&nightly)["status"]["expiry"]["usedBy"].is_null());
    ns.assert_stay(&[&nightly]);
}
