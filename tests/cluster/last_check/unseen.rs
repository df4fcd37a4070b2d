//! Writes that the webhook never saw.

use super::*;

/// Each way to say that an object is no longer to go with its owner, as a merge patch of its metadata.
fn withdrawals() -> [Value; 8] {
    [
        json!({"annotations": {KEEP: "keep"}}),
        json!({"labels": {MANAGED: "false"}}),
        json!({"annotations": {DELETE_WITH: "none"}}),
        json!({"annotations": {DELETE_WITH: "svc/other"}}),
        json!({"annotations": {DELETE_WITH: null}}),
        json!({"annotations": {DELETE_DELAY: "1h"}}),
        json!({"annotations": {APPLY_NUMBER: "2"}}),
        json!({"annotations": null}),
    ]
}

fn changes_while_away_count(go_away: impl Fn(&Sandbox)) {
    let sandbox = setup().start();
    sandbox.await_collector();
    let fleet = Fleet::new(&sandbox);
    let ns = &fleet.ns;
    let twins = fleet.dependents();
    let [untouched, updated] = [(); 2].map(|()| withdrawals().map(|_| fleet.dependents()));

    go_away(&sandbox);
    sandbox.kill("ownerstamp");
    for all in [&untouched, &updated] {
        for (change, dependents) in withdrawals().iter().zip(all) {
            for dependent in dependents {
                eventually("the write to pass", || {
                    ns.try_patch(dependent, &json!({"metadata": change})).is_success()
                });
            }
        }
    }
    sandbox.install(&[]);
    fleet.await_bound();
    let updated = updated.concat().iter().map(|it| ns.label(it, "edited", "later")).collect::<Vec<_>>();
    fleet.delete_owners();

    fleet.assert_collected(&twins);
    fleet.assert_kept(&untouched.concat(), "kept-unwanted");
    // With a new apply number it asks for the same owner, and so goes once it is tied anew.
    let stay = updated.iter().filter(|it| it.annotation(APPLY_NUMBER).is_none());
    ns.assert_stay(&Vec::from_iter(stay));
}

#[test]
fn changes_while_it_is_uninstalled_count() {
    changes_while_away_count(|sandbox| {
        drop(sandbox.admin().within("ownerstamp").helm(&["uninstall", "ownerstamp"]).success())
    });
}

#[test]
fn changes_while_its_configurations_are_deleted_count() {
    changes_while_away_count(|sandbox| {
        configurations()[..2].iter().for_each(|it| sandbox.admin().delete(it))
    });
}

#[test]
fn changes_by_a_later_webhook_count() {
    let sandbox = setup().start();
    sandbox.await_collector();
    later_webhook::install(&sandbox);
    let fleet = Fleet::new(&sandbox);
    let twins = fleet.dependents();
    let change = |change: Value| {
        let patch = later_webhook::asking_for(&json!({"metadata": change}), json!({}));
        Vec::from_iter(fleet.dependents().iter().map(|it| fleet.ns.patch(it, &patch)))
    };
    let kept = withdrawals().map(change).concat();
    fleet.delete_owners();

    fleet.assert_collected(&twins);
    fleet.assert_kept(&kept, "kept-unwanted");
}

#[test]
fn a_direct_reference_deletes_nothing_once_its_namespace_is_excluded() {
    let sandbox = setup().start();
    sandbox.await_collector();
    let [excluded, twin] = [(); 2].map(|()| Fleet::new(&sandbox));
    let (direct, twins) = (excluded.dependents().swap_remove(0), twin.dependents());
    sandbox.install(&["--set", &format!("excludedNamespaces={{{}}}", excluded.ns.namespace)]);
    twin.await_bound();
    excluded.delete_owners();
    twin.delete_owners();

    twin.assert_collected(&twins);
    excluded.assert_kept(&[direct], "kept-by-policy");
}

#[test]
fn a_keep_marker_that_is_written_through_the_status_counts() {
    let ns = Sandbox::shared().namespace("by-status");
    let owner = ns.create(&config_map("app"));
    let dependent = |name, delay| ns.create(&service(name).delete_with("cm/app").delay(delay));
    let [twin, kept @ ..] = [dependent("twin", "1s"), dependent("direct", "0s"), dependent("anchored", "1s")];
    let marker = json!({"metadata": {"annotations": {KEEP: "keep"}}}).to_string();
    for object in &kept {
        let stored = ns.request(
            "PATCH",
            &format!("{}/status", ns.path(object)),
            "application/merge-patch+json",
            &marker,
        );
        assert_eq!(stored.accepted().owners(), object.owners());
    }
    ns.delete(&owner);

    ns.assert_goes(&twin);
    kept.iter().for_each(|object| assert!(ns.await_event(object, "Kept").contains(KEEP)));
    ns.assert_alive(&kept.each_ref());
}

fn set_failure_policy(sandbox: &Sandbox, policy: &str) {
    sandbox.edit_webhooks(|entry| {
        if entry["reinvocationPolicy"].is_null() {
            entry["failurePolicy"] = policy.into();
        }
    });
}

#[test]
fn nothing_goes_while_or_because_the_hooks_fail_open() {
    let sandbox = setup().start();
    sandbox.await_collector();
    for is_seen_by_a_replica in [true, false] {
        let [marked, orphaned, twin] = [(); 3].map(|()| Fleet::new(&sandbox));
        let [kept, freed, twins] = [&marked, &orphaned, &twin].map(Fleet::dependents);
        freed.iter().for_each(|it| sandbox.await_known_to_collector(it));
        if is_seen_by_a_replica {
            set_failure_policy(&sandbox, "Ignore");
            eventually_eq("the gauge", 0.0, || sandbox.metric("ownerstamp_registered", &[]));
            sandbox.kill("ownerstamp");
        } else {
            sandbox.kill("ownerstamp");
            set_failure_policy(&sandbox, "Ignore");
        }
        for dependent in &kept {
            eventually("the write to pass", || marked.ns.try_annotate(dependent, KEEP, "keep").is_success());
        }
        for owner in &orphaned.owners {
            orphaned.ns.try_delete(owner, "Orphan").accepted();
            orphaned.ns.assert_goes(owner);
        }
        let direct: Vec<_> = kept.iter().step_by(2).cloned().collect();
        let by_the_collector =
            sandbox.admin().within("kube-system").as_account("generic-garbage-collector").dry_run();
        let options = json!({"preconditions": {"uid": direct[0].uid()}, "dryRun": ["All"]}).to_string();
        eventually("the policy to stand in", || {
            by_the_collector
                .request("DELETE", &marked.ns.path(&direct[0]), "application/json", &options)
                .body
                .contains("[no-last-check]")
        });
        marked.delete_owners();
        await_refused(&sandbox, &direct, "[no-last-check]");

        set_failure_policy(&sandbox, "Fail");
        sandbox.start_server();
        twin.ns.await_anchor(&twins[1], "Bound");
        twin.await_bound();
        twin.delete_owners();
        twin.assert_collected(&twins);
        marked.ns.assert_stay(&Vec::from_iter(&kept));
        orphaned.ns.assert_alive(&Vec::from_iter(&freed));
        orphaned.ns.await_anchor(&freed[1], "Waiting");
    }
}

/// Writes to pods reach the server only while a rule names them.
#[test]
fn a_keep_marker_counts_that_a_pod_got_while_its_rule_was_away() {
    let rule = "rules: [{name: pods, match: {kinds: [Pod]}}]";
    let sandbox = Sandbox::exclusive(rule);
    let ns = sandbox.namespace("pod-rule");
    let owner = ns.create(&service("app"));
    let manifest = |name| pod(name).delete_with("svc/app").delay("1s");
    let is_intercepted = || ns.dry_run().create(&manifest("probe")).is_stamped();
    eventually("pods to be intercepted", is_intercepted);
    let [kept, twin] = ["kept", "twin"].map(|name| ns.create(&manifest(name)));

    sandbox.set_policy("{}");
    eventually("pods to be left alone", || !is_intercepted());
    assert_eq!(ns.annotate(&kept, KEEP, "keep").owners(), kept.owners());
    ns.delete(&owner);
    ns.assert_stay(&[&kept, &twin]);
    sandbox.set_policy(rule);

    ns.assert_goes(&twin);
    assert!(ns.await_event(&kept, "Kept").contains(KEEP));
    ns.assert_alive(&[&kept]);
}

/// The collector's delete is sent here, as that of Kubernetes 1.30 would come just after the release.
#[test]
fn an_object_that_is_freed_after_the_collector_has_read_it_stays() {
    let ns = Sandbox::shared().namespace("freed-late");
    let collector = ns.within("kube-system").as_account("generic-garbage-collector");
    let collect = |object: &Value| {
        let options = json!({"preconditions": {"uid": object.uid()}}).to_string();
        collector.request("DELETE", &ns.path(object), "application/json", &options)
    };
    let [released, marked] =
        ["released", "marked"].map(|name| ns.create(&secret(name).delete_with("svc/app")));
    ns.ownerstamp(&["release", "secret/released", "--apply"]).success();
    ns.annotate(&marked, KEEP, "keep");

    for object in [&released, &marked] {
        collect(object).denied(&["[kept-unverified]"]);
    }
    collect(&ns.create(&secret("never-ours"))).accepted();
    ns.assert_alive(&[&released, &marked]);
}
