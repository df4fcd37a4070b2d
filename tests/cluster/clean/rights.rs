//! `clean` with less than a cluster admin's rights.

use super::*;

#[test]
fn a_namespaces_admin_can_clean_and_restore_and_takes_along_nothing_that_is_hidden_from_them() {
    let ns = Sandbox::shared().namespace("clean-tenant");
    ns.kubectl(&["create", "rolebinding", "tenant", "--clusterrole=admin", "--user=tenant"]).success();
    eventually("the tenant's rights", || {
        ns.kubectl(&["auth", "can-i", "delete", "jobs", "--as=tenant"]).code == Some(0)
    });
    let one_off = ns.create(&job("one-off"));
    let pod = finish(&ns, &one_off);
    let hidden = ns.create(&widget("result").owned_by(&one_off));
    ns.sandbox.await_known_to_collector(&hidden);
    let going = [one_off, ns.create(&binding("removed", "removed"))];
    // A Widget could have a template that it selects.
    let budget = dead_budget(&ns, "doubtful", json!({}));

    let output = clean(&ns, &["--apply", "--as=tenant"]).success();
    assert!(output.contains("\n2 deleted") && output.contains("widgets.example.com"), "{output}");
    going.iter().chain([&pod]).for_each(|object| ns.assert_goes(object));
    assert_row(&output, "doubtful", "--only dead-budget deletes it");
    ns.assert_not_collected(&[&hidden, &budget]);
    ns.read(&hidden).assert_unowned();

    ns.kubectl(&["create", "-f", &backup(&ns), "--as=tenant"]).success();
    assert!(going.iter().all(|object| ns.exists(object)));

    fs::remove_file(backup(&ns)).unwrap();
    let selecting =
        ns.create(&service("removed").with(json!({"spec": {"selector": {"pods-of": "removed"}}})));
    eventually("its EndpointSlice", || !ns.list("discovery.k8s.io/v1", "EndpointSlice").is_empty());
    let config = ns.create(&config_map("old-settings"));
    let output =
        clean(&ns, &["--only=dead-budget,dead-service,unused-config", "--apply", "--as=tenant"]).success();
    assert_row(&output, "removed", "stays: forbidden");
    [&selecting, &budget].into_iter().for_each(|object| ns.assert_goes(object));
    // A Widget could name it.
    ns.assert_alive(&[&config]);
}

#[test]
fn it_goes_on_past_an_object_that_it_may_not_delete() {
    let ns = Sandbox::shared().namespace("clean-failure");
    ns.grant("janitor", &["list", "get"], "*");
    ns.grant("janitor", &["delete"], "rolebindings");
    let (refused, allowed) = (dead_budget(&ns, "first", json!({})), ns.create(&binding("second", "removed")));

    let output = clean(&ns, &["--apply", "--as=janitor"]);
    assert_eq!(output.code, Some(1), "{output:?}");
    assert!(
        output.stdout.contains(&format!("failed: PodDisruptionBudget {}/first", ns.namespace)),
        "{output:?}"
    );
    ns.assert_goes(&allowed);
    ns.assert_alive(&[&refused]);
    assert!(clean(&ns, &["--as=misspelt"]).failure().contains("no object could be listed"));
}
