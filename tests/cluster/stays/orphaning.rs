//! A delete that orphans keeps anchored dependents, as it keeps native ones.

use super::*;

fn delete(ns: &Session, path: &str, options: &str) {
    ns.request("DELETE", path, "application/json", options).accepted();
}

/// Deletes one owner like `manifest` with `orphan`, and its twin as kubectl does by default.
fn keeps_the_dependent(manifest: Value, orphan: impl Fn(&Session, &Value)) {
    let ns = Sandbox::shared().namespace("orphaning");
    let [kept, twin] = ["kept", "twin"].map(|name| pair(&ns, manifest.clone().named(name)));

    orphan(&ns, &kept.owner);
    ns.delete(&twin.owner);

    ns.assert_goes(&kept.owner);
    ns.assert_goes(&twin.dependent);
    ns.assert_stay(&[&kept.dependent]);
    ns.await_anchor(&kept.dependent, "Waiting");
}

#[test]
fn by_kubectls_option() {
    keeps_the_dependent(stateful_set("app"), |ns, owner| {
        ns.kubectl(&["delete", "statefulset", owner.name(), "--cascade=orphan"]).success();
    });
}

#[test]
fn by_an_option_in_the_url() {
    keeps_the_dependent(widget("app"), |ns, owner| {
        delete(ns, &format!("{}?propagationPolicy=Orphan", ns.path(owner)), "");
    });
}

#[test]
fn by_the_deprecated_option() {
    keeps_the_dependent(service("app"), |ns, owner| {
        delete(ns, &ns.path(owner), r#"{"orphanDependents": true}"#)
    });
}

#[test]
fn by_the_owners_finalizer_which_a_background_delete_overrides() {
    let manifest = config_map("app").with(json!({"metadata": {"finalizers": ["orphan"]}}));
    keeps_the_dependent(manifest, |ns, owner| delete(ns, &ns.path(owner), ""));
}

#[test]
fn by_a_jobs_default() {
    keeps_the_dependent(job("app"), |ns, owner| delete(ns, &ns.path(owner), ""));
}

#[test]
fn by_deleting_a_collection() {
    for manifest in [config_map("app"), widget("app")] {
        keeps_the_dependent(manifest, |ns, owner| {
            let path = format!("{}?fieldSelector=metadata.name={}", ns.collection(owner), owner.name());
            delete(ns, &path, r#"{"propagationPolicy": "Orphan"}"#);
        });
    }
}

#[test]
fn by_deleting_a_collection_of_jobs_with_no_option() {
    keeps_the_dependent(job("app"), |ns, owner| {
        delete(ns, &format!("{}?fieldSelector=metadata.name={}", ns.collection(owner), owner.name()), "");
    });
}

#[test]
fn by_a_second_delete_of_a_terminating_owner() {
    keeps_the_dependent(service("app"), |ns, owner| {
        ns.delete(&ns.patch(owner, &json!({}).with_finalizer()));
        ns.try_delete(owner, "Orphan").accepted();
        ns.remove_finalizers(owner);
    });
}

#[test]
fn by_helm() {
    let ns = Sandbox::shared().namespace("helm-orphan");
    ns.helm_upgrade(&[service("app")], &[]).success();
    let (kept, twin) = (bound(&ns, dependent_of("svc/app")), pair(&ns, service("twin")));

    ns.helm(&["uninstall", "app", "--cascade=orphan"]).success();
    ns.delete(&twin.owner);

    ns.assert_goes(&service("app"));
    ns.assert_goes(&twin.dependent);
    ns.assert_stay(&[&kept]);
}

/// No webhook sees a pod's delete, and the collector takes the `orphan` finalizer off within moments.
#[test]
fn of_a_pod() {
    keeps_the_dependent(pod("app"), |ns, owner| {
        await_watches(ns, pod("probe"));
        ns.try_delete(owner, "Orphan").accepted();
    });
}

/// With the server down, no watch can catch the moment in which the pod has the `orphan` finalizer.
#[test]
fn of_a_pod_even_while_the_server_is_down() {
    let sandbox = Sandbox::exclusive("{}");
    let ns = sandbox.namespace("pod-orphan");
    let [kept, twin] = ["kept", "twin"].map(|name| pair(&ns, pod(name)));
    ns.assert_stay(&[&kept.dependent]);
    sandbox.stop_server();

    ns.try_delete(&kept.owner, "Orphan").accepted();
    ns.assert_goes(&kept.owner);
    sandbox.start_server();

    ns.await_anchor(&kept.dependent, "Waiting");
    ns.delete(&twin.owner);
    ns.assert_goes(&twin.dependent);
    ns.assert_stay(&[&kept.dependent]);
}

#[test]
fn of_a_namespace() {
    let ns = Sandbox::shared().namespace("outside");
    let [kept, twin] = ["kept", "twin"].map(|name| {
        let owner = Sandbox::shared().namespace(name).namespace_object();
        Pair { dependent: bound(&ns, dependent_of(&format!("namespace/{}", owner.name()))), owner }
    });

    ns.try_delete(&kept.owner, "Orphan").accepted();
    ns.delete(&twin.owner);

    ns.assert_goes(&kept.owner);
    ns.assert_goes(&twin.dependent);
    ns.assert_stay(&[&kept.dependent]);
}

#[test]
fn it_reaches_the_owners_anchors_in_every_namespace_and_in_none() {
    let (ns, other) = (Sandbox::shared().namespace("here"), Sandbox::shared().namespace("there"));
    let [kept, twins] = ["kept", "twin"].map(|name| {
        ns.create(&service(name));
        let owner = format!("{}/service/{name}", ns.namespace);
        let role = cluster_role(&format!("{}-{name}", ns.namespace)).delete_with(&owner).delay("1s");
        let numbered = dependent_of(&owner).with_annotation(APPLY_NUMBER, "1");
        [bound(&other, dependent_of(&owner)), bound(&ns, role), bound(&ns, numbered)]
    });

    ns.try_delete(&service("kept"), "Orphan").accepted();
    ns.delete(&service("twin"));

    ns.assert_goes(&service("kept"));
    twins.iter().for_each(|twin| ns.assert_goes(twin));
    ns.assert_stay(&kept.each_ref());
}

#[test]
fn the_orphaned_owner_never_binds_again_but_its_successor_does() {
    let ns = Sandbox::shared().namespace("orphaned-uid");
    let Pair { owner, dependent } = pair(&ns, service("app").with_finalizer());

    ns.try_delete(&owner, "Orphan").accepted();
    let status = ns.anchor_of(&dependent)["status"].take();
    assert_eq!((&status["state"], &status["orphaned"]), (&json!("Waiting"), &json!([owner.uid()])));
    ns.assert_stay(&[&dependent]);
    ns.remove_finalizers(&owner);
    ns.assert_stay(&[&dependent]);

    ns.create(&service("app"));
    ns.await_anchor(&dependent, "Bound");
    ns.delete(&owner);
    ns.assert_goes(&dependent);
}

#[test]
fn among_several_owners_the_last_delete_decides() {
    let ns = Sandbox::shared().namespace("last-decides");
    let delete_in_turn = |name: &str, propagations: [&str; 2]| {
        let owners = [1, 2].map(|number| ns.create(&service(&format!("{name}-{number}"))));
        let dependent = bound(&ns, dependent_of(&format!("svc/{name}-1, svc/{name}-2")));
        for (owner, propagation) in owners.iter().zip(propagations) {
            ns.await_anchor(&dependent, "Bound");
            ns.try_delete(owner, propagation).accepted();
            ns.assert_goes(owner);
            // Late news of an orphaning delete sends the Anchor back to Waiting once more.
            await_watches(&ns, service(&format!("after-{}", owner.name())));
        }
        dependent
    };
    let last = delete_in_turn("last", ["Background", "Orphan"]);
    let both = delete_in_turn("both", ["Orphan", "Orphan"]);
    let first = delete_in_turn("first", ["Orphan", "Background"]);

    ns.assert_goes(&first);
    ns.assert_stay(&[&last, &both]);
}

#[test]
fn a_dry_run_orphans_nothing() {
    let ns = Sandbox::shared().namespace("dry-orphan");
    let Pair { owner, dependent } = pair(&ns, service("app"));

    ns.dry_run().try_delete(&owner, "Orphan").accepted();
    ns.assert_stay(&[&owner, &dependent]);

    ns.delete(&owner);
    ns.assert_goes(&dependent);
}

/// The collector frees only the dependents that it knows, and learns of a new kind within 30 s.
#[test]
fn it_keeps_a_dependent_of_a_kind_that_is_seconds_old() {
    let ns = Sandbox::shared().namespace("young-kind");
    let version = format!("{}.example.com/v1", ns.namespace);
    let owners = ["kept", "twin"].map(|name| ns.create(&service(name)));
    ns.await_established(&ns.create(&crd(&version, "Sprout")));
    let manifest = |name| object(&version, "Sprout", name).delete_with(&format!("svc/{name}")).delay("1s");
    ns.await_intercepted(&manifest("probe"));
    let [kept, twin] = ["kept", "twin"].map(|name| bound(&ns, manifest(name)));

    ns.try_delete(&owners[0], "Orphan").accepted();
    ns.delete(&owners[1]);

    ns.assert_goes(&twin);
    ns.assert_stay(&[&kept]);
}

#[test]
fn it_is_refused_while_the_anchors_cannot_be_told() {
    let sandbox = Sandbox::exclusive("{}");
    let ns = sandbox.namespace("untold");
    let [kept, twin] = ["kept", "twin"].map(|name| pair(&ns, service(name)));

    let restore = sandbox.revoke("patch", "anchors");
    await_server_may(&ns, "patch", "anchors.ownerstamp.io", false);
    let refusal = ns.try_delete(&kept.owner, "Orphan");
    restore();
    refusal.denied(&["[orphan-not-recorded]", "try again"]);
    ns.assert_alive(&[&kept.owner]);

    await_server_may(&ns, "patch", "anchors.ownerstamp.io", true);
    ns.try_delete(&kept.owner, "Orphan").accepted();
    ns.delete(&twin.owner);
    ns.assert_goes(&twin.dependent);
    ns.assert_stay(&[&kept.dependent]);
}
