//! The two things that the controller manager creates and that get stamps: claims, and Pods for their cost labels.

use crate::common::examples::example;
use crate::support::*;

fn with_claims(name: &str, template: Value) -> Value {
    stateful_set(name).with(json!({"spec": {"volumeClaimTemplates": [template.named("data")]}}))
}

#[track_caller]
fn claim_of(ns: &Session, set: &str) -> Value {
    eventually_some("the claim", || ns.get(&claim(&format!("data-{set}-0"))))
}

#[track_caller]
fn pod_of(ns: &Session, workload: &str) -> Value {
    eventually_some("the pod", || {
        ns.list("v1", "Pod").into_iter().find(|pod| pod.name().starts_with(workload))
    })
}

#[test]
fn controllers_pods_and_claims_get_the_namespaces_team_and_nothing_restarts() {
    let sandbox = Sandbox::exclusive("{}");
    let admin = sandbox.admin();
    let ns = admin.within("cost-labels");
    admin.create(&ns.namespace_object().with_label("team", "blue"));
    ns.roll_out(&ns.create(&deployment("earlier")));
    let earlier = pod_of(&ns, "earlier");
    let configurations = configurations().map(|it| admin.read(&it)["webhooks"].to_string()).concat();
    assert!(!configurations.contains("\"pods\""));

    sandbox.set_policy(&example("docs/policy.md", "controlled: true"));
    let deleting = json!({"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}});
    let own_team = json!({"spec": {"template": {"metadata": {"labels": {"team": "own"}}}}});
    let manifests = [
        deployment("web"),
        with_claims("db", claim("")),
        with_claims("cache", claim("")).with(deleting),
        deployment("own").with(own_team),
    ];
    let workloads = manifests.each_ref().map(|manifest| ns.create(manifest));
    ns.create(&job("batch"));

    let created = ["web", "db", "cache", "batch"].map(|name| pod_of(&ns, name));
    for stored in created.iter().chain(&["db", "cache"].map(|name| claim_of(&ns, name))) {
        assert_eq!(stored.label("team"), Some("blue"), "{}", stored.name());
    }
    assert_eq!(pod_of(&ns, "own").label("team"), Some("own"));
    assert!(created.iter().all(|pod| !pod["metadata"].to_string().contains("ownerstamp.io/")));
    for (stored, manifest) in workloads.iter().zip(&manifests) {
        ns.roll_out(stored);
        let live = ns.read(stored);
        assert_eq!(live["metadata"]["generation"], 1);
        assert_eq!(
            live["spec"]["template"]["metadata"]["labels"],
            manifest["spec"]["template"]["metadata"]["labels"]
        );
    }
    ns.assert_alive(&created.iter().chain([&earlier]).collect::<Vec<_>>());
    assert_eq!(ns.read(&earlier).label("team"), None);
}

#[test]
fn a_claim_goes_by_its_templates_annotations_or_a_rule_and_a_bad_one_stops_no_pod() {
    let sandbox = Sandbox::exclusive(
        "rules: [{name: claims, match: {kinds: [pvc], names: ['*-ruled-*']}, deleteWith: {kind: sts, nameFrom: \"$.metadata.labels['pods-of']\"}, deleteDelay: 1s}]",
    );
    let ns = sandbox.namespace("claim-templates");
    let declaring =
        |name| with_claims(name, claim("").delete_with(&format!("statefulset/{name}")).delay("1s"));
    let sets = [
        declaring("declared"),
        with_claims("ruled", claim("")),
        with_claims("plain", claim("")),
        with_claims("malformed", claim("").delete_after("forever")),
        with_claims("far", claim("").delete_with("default/serviceaccount/default")),
    ]
    .map(|manifest| ns.create(&manifest));
    let living = ns.create(&declaring("living"));
    let [declared, ruled, plain, malformed, far] = sets.each_ref().map(|set| claim_of(&ns, set.name()));
    let living = claim_of(&ns, living.name());
    [&declared, &ruled, &living].into_iter().for_each(|stored| _ = ns.await_anchor(stored, "Bound"));
    [&plain, &malformed, &far].into_iter().for_each(Value::assert_unowned);
    pod_of(&ns, "malformed");

    sets.iter().for_each(|set| ns.delete(set));
    [&declared, &ruled].into_iter().for_each(|stored| ns.assert_goes(stored));
    ns.assert_stay(&[&plain, &malformed, &far, &living]);
}
