use super::*;

#[test]
fn what_kubectl_helm_or_an_apply_changes_in_time_stays_and_goes_once_that_ends() {
    let ns = Sandbox::shared().namespace("renewed");
    let manifest = |name, version| settings(name, version).delete_after(LIFETIME);
    let deploy = |version| {
        ns.helm_upgrade(&[manifest("by-helm", version)], &[]).success();
        ns.kubectl_with(&["apply"], &manifest("by-kubectl", version)).success();
        ns.apply(&manifest("by-apply", version));
    };
    deploy(0);
    let renewed = ["by-helm", "by-kubectl", "by-apply"].map(|name| ns.read(&config_map(name)));
    let twin = ns.apply(&manifest("unchanged", 0));

    until_it_goes(&ns, &twin, |version| {
        deploy(version);
        // Neither a label nor an apply that changes nothing is a deploy.
        ns.try_label(&twin, "touched", &*version.to_string());
        ns.try_apply(&manifest("unchanged", 0).with(json!({"metadata": {"uid": twin.uid()}})));
    });
    ns.assert_stay(&renewed.each_ref());
    for stored in &renewed {
        assert_eq!(ns.read(stored).stamps(), stored.stamps());
    }
    renewed.iter().for_each(|stored| ns.assert_goes(stored));
}

#[test]
fn a_renewal_is_one_write_to_the_anchor_and_any_other_update_none() {
    let ns = Sandbox::shared().namespace("one-write");
    let stored = ns.create(&settings("a", 0).delete_after("1h"));
    let writes = || ns.anchor_of(&stored)["metadata"]["generation"].as_i64().unwrap();
    let (before, renewed_at) = (writes(), time(&deadline_of(&ns, &stored)["renewedAt"]));
    ns.label(&stored, "team", "a");
    ns.dry_run().patch(&stored, &settings("a", 1));
    assert_eq!(writes(), before);
    ns.patch(&stored, &settings("a", 2));
    assert_eq!(writes(), before + 1);
    assert!(time(&deadline_of(&ns, &stored)["renewedAt"]) > renewed_at);
}

#[test]
fn what_is_changed_while_the_server_is_down_stays_for_its_whole_time() {
    let sandbox = Sandbox::exclusive("{}");
    let ns = sandbox.namespace("renewed-unseen");
    let manifest = |name, version| settings(name, version).delete_after(LIFETIME);
    let space = ns.within(&format!("{}-preview", ns.namespace));
    let preview = ns.create(&space.namespace_object().delete_after(LIFETIME));
    space.apply(&deployment("web"));
    let deploy = |version| {
        ns.helm_upgrade(&[manifest("by-helm", version)], &[]).success();
        ns.kubectl_with(&["apply"], &manifest("by-kubectl", version)).success();
        ns.apply(&manifest("by-apply", version));
        space.apply(&deployment("web").version(version));
    };
    deploy(0);
    let shrunk = ns.create(&manifest("shrunk", 0).with(json!({"data": {"more": "x"}})));
    let twin = ns.create(&manifest("unchanged", 0));
    let due = time(&deadline_of(&ns, &twin)["at"]);

    sandbox.stop_server();
    eventually("the twin's time to be up", || Timestamp::now() > due);
    deploy(1);
    // This leaves no time in managedFields.
    ns.patch(&shrunk, &json!({"data": {"more": null}}));
    let changed_at = Timestamp::now();
    let renewed = ["by-helm", "by-kubectl", "by-apply", "shrunk"].map(|name| ns.read(&config_map(name)));
    sandbox.start_server();

    ns.assert_goes(&twin);
    for stored in renewed.iter().chain([&preview]) {
        ns.assert_goes(stored);
        let collected =
            time(&eventually_some("its Event", || ns.events(stored, "Collected").pop())["eventTime"]);
        // The writes before the last took a moment.
        assert!(
            collected.duration_since(changed_at).as_secs() >= 10,
            "{} went at {collected}",
            stored.name()
        );
        assert!(collected > time(&ns.events(&twin, "Collected")[0]["eventTime"]));
    }
}

/// With the garbage collector stopped, the last second lasts as long as the test needs.
#[test]
fn what_is_extended_or_deployed_after_its_anchor_has_gone_stays() {
    let sandbox = Sandbox::private().start();
    let ns = sandbox.namespace("last-second");
    let space = ns.within(&format!("{}-preview", ns.namespace));
    sandbox.await_collector();
    sandbox.kill("manager");
    let [extended, deployed, labelled] =
        ["extended", "deployed", "labelled"].map(|name| ns.create(&settings(name, 0).delete_after(LIFETIME)));
    let moved = ns.create(&config_map("moved").with_annotation(DELETE_AT, &in_seconds(10)));
    let preview = ns.create(&space.namespace_object().delete_after(LIFETIME));
    let anchors = [&extended, &deployed, &labelled, &moved, &preview].map(|stored| ns.anchor_of(stored));
    anchors.iter().for_each(|anchor| ns.assert_goes(anchor));

    assert!(space.list("v1", "Event").iter().any(|event| event["reason"] == "Expiring"));
    ns.annotate(&extended, DELETE_AFTER, "1h");
    ns.annotate(&moved, DELETE_AT, &*in_seconds(3600));
    ns.label(&labelled, "team", "a");
    let deploy = |version| {
        ns.patch(&deployed, &settings("deployed", version));
        space.apply(&deployment("web").version(version));
    };
    deploy(100);
    sandbox.script("start", &["manager"]).success();

    until_it_goes(&ns, &labelled, deploy);
    assert!(ns.await_event(&preview, "Kept").contains("[kept-renewed]"));
    ns.assert_alive(&[&extended, &moved, &deployed, &preview]);
    [&deployed, &preview].into_iter().for_each(|stored| ns.assert_goes(stored));
    ns.assert_stay(&[&extended, &moved]);
}
