//! What 0.1.0 tied goes with its owner after the upgrade, and nothing else goes.

use std::fs;

use super::installation::POLICY;
use super::tenant::{PREVIEWS, Tenant, Tool};
use super::*;

/// These outlive their owners. Every other object of a tenant goes.
const STAYING: &[&str] = &[
    "waiting-in-vain",
    "leaving",
    "orphaned",
    "kept",
    "released",
    "pruning",
    // What 0.1.0 stored does not prove that these may go.
    "one-gone",
    "anchor-gone",
    "copy",
    "copy-direct",
];

#[test]
#[ignore = "builds 0.1.0 from git history"]
fn every_state_of_0_1_0_carries_over_and_an_unchanged_apply_writes_nothing() {
    let installation = Installation::old();
    let sandbox = &installation.sandbox;
    installation.restart_collector();
    let tenants = [Tool::ClientSide, Tool::ServerSide, Tool::Helm].map(|tool| Tenant::new(sandbox, tool));
    fixtures::record_if_asked(&tenants);
    let ca = ca_secret(sandbox);
    let deadlines =
        || tenants.each_ref().map(|it| it.ns.anchor_of(it.get("leaving"))["status"]["deleteAt"].take());
    let promised = deadlines();

    // 0.1.0 deletes an Anchor, and the garbage collector does not get to the dependent before the upgrade.
    sandbox.kill("manager");
    for Tenant { ns, objects, .. } in &tenants {
        let anchor = ns.anchor_of(&objects["anchor-gone"]);
        ns.delete(&service("anchor-gone"));
        ns.assert_goes(&anchor);
    }
    installation.helm_upgrade(Release::New);
    installation.await_stand_in(tenants[0].get("anchor-gone"));
    sandbox.script("start", &["manager"]).success();
    installation.roll_to(Release::New);
    sandbox.await_sweep();

    assert_eq!(ca_secret(sandbox), ca);
    let policy = sandbox.admin().within("ownerstamp").read(&config_map("ownerstamp"));
    assert_eq!(policy["data"]["policy.yaml"], fs::read_to_string(repository(POLICY)).unwrap());
    assert_eq!(sandbox.admin().dry_run().create(&deployment("probe")).history_limit(), Some(3));
    for tenant in &tenants {
        let limits = ["our-limit", "own-limit", "own-ten"].map(|it| tenant.get(it).history_limit().unwrap());
        assert_eq!(limits, [3, 7, 10]);
        tenant.apply();
        assert_untouched(tenant);
    }
    assert_eq!(deadlines(), promised, "a Leaving Anchor keeps its time");

    // Each tenant is the twin of those before it.
    for (index, tenant) in tenants.iter().enumerate() {
        assert_goes_with_its_owners(tenant);
        tenants[index + 1..].iter().for_each(assert_untouched);
    }
}

fn ca_secret(sandbox: &Sandbox) -> (String, Value) {
    let mut stored = sandbox.admin().within("ownerstamp").read(&secret("ownerstamp-ca"));
    assert!(stored["data"]["ca.crt"].is_string());
    (stored.uid().into(), stored["data"].take())
}

/// The whole object, and so its resourceVersion, is as 0.1.0 left it.
fn assert_untouched(tenant: &Tenant) {
    for (state, stored) in &tenant.objects {
        assert_eq!(tenant.ns.get(stored).as_ref(), Some(stored), "{state} in {}", tenant.ns.namespace);
    }
}

fn assert_goes_with_its_owners(tenant: &Tenant) {
    let ns = &tenant.ns;
    let all = |states: &[&str]| states.iter().map(|state| tenant.get(state)).collect::<Vec<_>>();
    assert_eq!(
        kept_by_scan(ns),
        [
            "held anchor-gone",
            "held held",
            "held pruning",
            "unwanted-reference adopted-copy",
            "unwanted-reference copy",
            "unwanted-reference copy-direct",
            "unwanted-reference held",
        ]
    );
    ns.ownerstamp(&["adopt", "--apply", "secret/adopted-copy"]).success();

    // First what takes less than the last owner's delete.
    ns.await_anchor(tenant.get("pruning"), "Bound");
    ns.annotate(&service("pruning"), PRUNE_BELOW, None);
    ns.annotate(&service("pruning"), PRUNE_BELOW, "2");
    ns.await_anchor(tenant.get("pruning"), "Leaving");
    ns.annotate(&service("numbered"), PRUNE_BELOW, "2");
    ns.annotate(&service("raised"), PRUNE_BELOW, "3");
    ns.label(&ns.namespace_object(), PREVIEWS.0, PREVIEWS.1);
    ns.delete(&service("several-a"));
    ns.delete(&pod("first"));
    ns.create(&service("waiting"));
    ns.await_anchor(tenant.get("waiting"), "Bound");
    let early = ["numbered", "raised", "held", "one-pod", "rule-pod"];
    all(&early).into_iter().for_each(|object| ns.assert_goes(object));
    let late = tenant.objects.iter().filter(|(state, _)| !early.contains(&state.as_str()));
    ns.assert_stay(&late.map(|(_, object)| object).collect::<Vec<_>>());

    let owners = [tenant.owners(), vec![service("waiting"), pod("second"), service_account("creator")]];
    owners.concat().iter().filter(|owner| ns.exists(owner)).for_each(|owner| ns.delete(owner));
    let going = tenant.objects.iter().filter(|(state, _)| !STAYING.contains(&state.as_str()));
    going.for_each(|(_, object)| ns.assert_goes(object));
    assert_refused(ns, &all(&["anchor-gone", "copy", "copy-direct"]));
    ns.assert_stay(&all(STAYING));
    assert_eq!(
        kept_by_scan(ns),
        [
            "held anchor-gone",
            "held copy",
            "held copy-direct",
            "held one-gone-a",
            "unwanted-reference copy",
            "unwanted-reference copy-direct"
        ]
    );
}
