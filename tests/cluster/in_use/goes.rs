use super::*;
use crate::common::examples::example;

#[test]
fn each_kind_goes_once_its_workload_has_and_its_events_say_why() {
    let ns = Sandbox::shared().namespace("unused");
    let selecting = |name| json!({"pods-of": name});
    let objects = |name| {
        let budget = object("policy/v1", "PodDisruptionBudget", name)
            .with(json!({"spec": {"minAvailable": 1, "selector": {"matchLabels": selecting(name)}}}));
        let service = service(name).with(json!({"spec": {"selector": selecting(name)}}));
        [config_map(name), secret(name), claim(name), service_account(name), service, budget]
            .map(|manifest| ns.try_create(&when_unused(manifest, "2s")).quiet())
    };
    let workload = |name| {
        let volumes = json!([
            {"name": "a", "configMap": {"name": name}},
            {"name": "b", "secret": {"secretName": name}},
            {"name": "c", "persistentVolumeClaim": {"claimName": name}},
        ]);
        let pod = json!({"volumes": volumes, "serviceAccountName": name});
        ns.create(&idle(deployment(name)).with(json!({"spec": {"template": {"spec": pod}}})))
    };
    let (removed, living) = (objects("removed"), objects("living"));
    let [web, _] = ["removed", "living"].map(workload);
    removed.iter().for_each(|stored| await_user(&ns, stored, "Deployment/removed"));
    assert!(ns.kubectl(&["get", "anchors"]).success().contains("Deployment/removed"));

    ns.delete(&web);
    for stored in &removed {
        ns.assert_goes(stored);
        let why = ns.await_event(stored, "Collected");
        assert!(why.contains("nothing has used it since") && why.contains(DELETE_WHEN), "{why}");
        assert!(ns.await_event(stored, "Expiring").contains("use it again"));
    }
    ns.assert_stay(&living.each_ref());
    assert!(ns.sandbox.metric("ownerstamp_collected_total", &[("trigger", "unused")]) >= 6.0);
}

#[test]
fn a_pods_object_goes_once_that_has_finished() {
    let ns = Sandbox::shared().namespace("unused-by-pod");
    let [finished, running] = ["finished", "running"].map(|name| {
        let stored = ns.create(&when_unused(config_map(name), "1s"));
        ns.create(&pod(name).with(json!({"spec": needing(&stored)})));
        await_user(&ns, &stored, &format!("Pod/{name}"));
        stored
    });
    let (path, status) =
        (format!("{}/status", ns.path(&pod("finished"))), r#"{"status":{"phase":"Succeeded"}}"#);
    ns.request("PATCH", &path, "application/merge-patch+json", status).accepted();
    ns.assert_goes(&finished);
    ns.assert_stay(&[&running]);
}

#[test]
fn the_presets_reach_generated_config_and_stateful_sets_claims_alone_with_their_own_delays() {
    let sandbox = Sandbox::exclusive("{}");
    let ns = sandbox.namespace("unused-presets");
    ns.create(&with_claims(stateful_set("older"), claim("")));
    let older = claim_of(&ns, "older", 0);
    let delay_of = |stored: &Value| ns.anchor_of(stored)["spec"]["expiry"]["unused"]["delaySeconds"].clone();

    sandbox.set_policy(&example("docs/in-use.md", "# hashed config, and volumes"));
    assert_eq!(delay_of(&ns.create(&secret("login-5g7m6hd98k"))), 3600);
    ns.create(&with_claims(stateful_set("db"), claim("")));
    assert_eq!(delay_of(&claim_of(&ns, "db", 0)), 7 * 24 * 3600);
    let by_helm = config_map("chart-5g7m6hd98k").with_annotation("meta.helm.sh/release-name", "app");
    for passed_over in [config_map("settings"), config_map("a-0123456789"), claim("data-by-hand-0"), by_helm]
    {
        ns.try_create(&passed_over).quiet().assert_unowned();
    }
    ns.label(&older, "a", "b").assert_unowned();
    sandbox.ownerstamp(&["adopt", "pvc/data-older-0", "-n", &ns.namespace, "--apply"]).success();
    await_user(&ns, &ns.read(&older), "StatefulSet/older");

    sandbox.set_policy("presets: [generated-config, statefulset-claims]\nrules: [{deleteDelay: 5s}]");
    assert_eq!(delay_of(&ns.create(&config_map("app-5g7m6hd98k"))), 5);
    ns.create(&with_claims(stateful_set("cache"), claim("")));
    assert_eq!(delay_of(&claim_of(&ns, "cache", 0)), 7 * 24 * 3600);
}

#[test]
fn a_removed_stateful_sets_claims_go_but_not_when_it_is_scaled_down_replaced_or_reinstalled() {
    let sandbox = Sandbox::exclusive(&example("docs/in-use.md", "deleteDelay: 24h").replace("24h", DELAY));
    let ns = sandbox.namespace("unused-claims");
    let manifest = |name| with_claims(stateful_set(name), claim(""));
    let names = ["removed", "scaled", "replaced", "reinstalled"];
    ns.helm_upgrade(&[manifest("reinstalled")], &[]).success();
    for name in &names[..3] {
        ns.roll_out(&ns.create(&manifest(name).with(json!({"spec": {"replicas": 2}}))));
    }
    let claims = names.map(|name| claim_of(&ns, name, u32::from(name != "reinstalled")));
    claims.iter().for_each(|stored| await_user(&ns, stored, "StatefulSet/"));
    names.into_iter().for_each(|name| scale_to_zero(&ns, &manifest(name)));

    ns.delete(&manifest("replaced"));
    ns.helm(&["uninstall", "app"]).success();
    claims[2..].iter().for_each(|stored| await_unused(&ns, stored));
    ns.create(&idle(manifest("replaced")));
    ns.helm_upgrade(&[idle(manifest("reinstalled"))], &[]).success();

    let first = claim_of(&ns, "removed", 0);
    ns.delete(&manifest("removed"));
    await_unused(&ns, &claims[0]);
    ns.assert_alive(&[&claims[0]]);
    [&first, &claims[0]].into_iter().for_each(|stored| ns.assert_goes(stored));
    ns.assert_stay(&claims[1..].iter().collect::<Vec<_>>());
}

#[test]
fn a_longer_delay_in_the_policy_holds_for_what_is_tied_already() {
    let policy = |delay| {
        format!(
            "presets: [generated-config]\nrules: [{{match: {{names: [longer-*]}}, deleteDelay: {delay}}}, {{deleteDelay: 1s}}]"
        )
    };
    let sandbox = Sandbox::exclusive(&policy("1s"));
    let ns = sandbox.namespace("longer-delay");
    let [(longer, first), (twin, second)] = ["longer", "twin"].map(|name| {
        let stored = ns.create(&config_map(&format!("{name}-5g7m6hd98k")));
        let user = ns.create(&using(idle(stateful_set(name)), &stored));
        await_user(&ns, &stored, "StatefulSet/");
        (stored, user)
    });
    sandbox.set_policy(&policy("1h"));
    [first, second].iter().for_each(|user| ns.delete(user));
    ns.assert_goes(&twin);
    assert!(ns.await_event(&longer, "Kept").contains("[kept-in-use]"));
    ns.assert_stay(&[&longer]);
}

#[test]
fn a_new_delay_counts_from_its_change_for_what_was_seen_in_use_and_for_nothing_else() {
    let ns = Sandbox::shared().namespace("new-delay");
    let [seen, never] = ["seen", "never"].map(|name| ns.create(&when_unused(config_map(name), "1h")));
    let user = ns.create(&using(idle(stateful_set("web")), &seen));
    await_user(&ns, &seen, "StatefulSet/");
    ns.delete(&user);
    await_unused(&ns, &seen);
    let [seen, never] = [seen, never].map(|stored| ns.annotate(&stored, DELETE_DELAY, "1s"));
    ns.assert_goes(&seen);
    ns.assert_stay(&[&never]);
}
