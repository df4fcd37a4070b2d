//! Operators copy their resource's annotations to what they create. Those tie nothing, while a restore's do.

use crate::support::*;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const ALL_VERBS: &[&str] = &["create", "get", "patch", "update"];

fn declaring(manifest: Value) -> Value {
    manifest.delete_with("service/app").delay("1s")
}

/// What an operator passes on from its stored resource.
fn metadata_of(parent: &Value) -> Value {
    json!({"metadata": {"labels": parent["metadata"]["labels"], "annotations": parent["metadata"]["annotations"]}})
}

/// The stored object with its record as release 0.1.0 wrote it.
fn without_a_kind(stored: &Value) -> Value {
    let record: Value = serde_json::from_str(stored.annotation(STAMPED).unwrap()).unwrap();
    stored.clone().with_annotation(STAMPED, &record.with(json!({"kind": null})).to_string())
}

/// Deletes the owner: `twins` go with it, and `heirs` stay.
#[track_caller]
fn only_the_twins_go(ns: &Session, twins: &[&Value], heirs: &[&Value]) {
    twins.iter().for_each(|twin| _ = ns.await_anchor(twin, "Bound"));
    heirs.iter().for_each(|heir| ns.read(heir).assert_unowned());
    ns.delete(&service("app"));
    twins.iter().for_each(|twin| ns.assert_goes(twin));
    ns.assert_stay(heirs);
}

/// As External Secrets does under its policies `Orphan` and `Merge`.
#[test]
fn a_secret_that_gets_its_resources_annotations_stays_whether_it_is_created_or_merged_into() {
    let ns = Sandbox::shared().namespace("external-secrets");
    ns.create(&service("app"));
    let operator = ns.new_account("operator", ALL_VERBS);
    let parent = ns.create(&declaring(gadget("parent")));
    let passed_on = metadata_of(&parent);

    let created = operator.try_create(&secret("created").with(passed_on.clone()));
    let created = created.warned(&["Gadget.example.com", "[inherited-declaration]"]);
    let merged = operator.patch(&ns.create(&secret("shared")), &passed_on);
    let was_tied = operator.patch(&ns.create(&declaring(secret("was-tied"))), &passed_on);
    for heir in [&created, &merged, &was_tied] {
        heir.assert_unowned();
        assert_eq!(heir["metadata"]["annotations"], parent["metadata"]["annotations"]);
    }
    let resynced = operator.try_patch(&created, &passed_on).quiet();
    assert_eq!(resynced["metadata"]["resourceVersion"], created["metadata"]["resourceVersion"]);

    let parent = ns.annotate(&parent, DELETE_DELAY, "0s");
    operator.patch(&created, &metadata_of(&parent)).assert_unowned();
    operator.annotate(&merged, STAMPED, None).assert_unowned();
    ns.patch(&merged, &json!({"stringData": {"key": "value"}})).assert_unowned();
    ns.ownerstamp(&["adopt", "--apply", "secret/created", "secret/shared", "secret/was-tied"]).success();

    let own = ns.create(&declaring(secret("own")));
    only_the_twins_go(&ns, &[&own], &[&created, &merged, &was_tied]);
}

/// As Istio does with a Gateway's Deployment and Service.
#[test]
fn a_workload_with_inherited_annotations_gets_our_limit_and_goes_with_its_parent_alone() {
    let ns = Sandbox::shared().namespace("gateway");
    ns.create(&service("app"));
    let operator = ns.new_account("istiod", ALL_VERBS);
    let gateways = [widget("plain"), declaring(widget("declaring"))].map(|it| ns.create(&it));
    let children = gateways.each_ref().map(|gateway| {
        let child = |manifest: Value| manifest.with(metadata_of(gateway)).owned_by(gateway);
        let children =
            [deployment(gateway.name()), service(gateway.name())].map(|it| operator.apply(&child(it)));
        assert_eq!(children[0].history_limit(), Some(2));
        for stored in &children {
            assert_eq!(stored.owners(), [format!("Widget/{}", gateway.name())]);
            assert_eq!(stored.annotation(STAMPED), gateway.annotation(STAMPED));
        }
        children
    });

    ns.delete(&gateways[1]);
    children[1].iter().for_each(|child| ns.assert_goes(child));
    ns.assert_stay(&children[0].each_ref());
}

#[test]
fn a_restore_of_the_same_kind_is_tied_anew_and_one_in_doubt_once_a_person_says_so() {
    let ns = Sandbox::shared().namespace("restores");
    ns.create(&service("app"));
    let velero = ns.new_account("velero", ALL_VERBS);
    let original = ns.create(&declaring(secret("original")));
    let backup = |stored: &Value, name| stored.clone().exported().named(name);

    let restored = velero.try_create(&backup(&original, "restored")).quiet();
    let by_hand = ns.try_create(&backup(&without_a_kind(&original), "by-hand")).quiet();
    let [in_doubt, vouched_for] = ["in-doubt", "vouched-for"]
        .map(|name| velero.try_create(&backup(&without_a_kind(&original), name)).warned(&[STAMPED]));
    velero.annotate(&in_doubt, STAMPED, None).assert_unowned();
    let found = ns.ownerstamp(&["scan", "-o=name", "--only=unresolved-declaration"]).stdout;
    assert_eq!(found.lines().collect::<Vec<_>>(), ["secret/in-doubt", "secret/vouched-for"]);
    let vouched_for = ns.annotate(&vouched_for, STAMPED, None);

    only_the_twins_go(&ns, &[&restored, &by_hand, &vouched_for], &[&in_doubt]);
}

#[test]
fn a_resource_that_was_never_stamped_gives_itself_away_by_what_else_its_operator_writes() {
    let ns = Sandbox::shared().namespace("last-applied");
    ns.create(&service("app"));
    let operator = ns.new_account("operator", ALL_VERBS);
    let applied =
        |name, manifest: Value| declaring(secret(name)).with_annotation(LAST_APPLIED, &manifest.to_string());
    let heir = operator.try_create(&applied("heir", gadget("parent"))).warned(&["Gadget", LAST_APPLIED]);
    let own = operator.try_create(&applied("own", secret("own"))).quiet();
    let synced = declaring(secret("synced")).with_annotation("reconcile.external-secrets.io/data-hash", "x");
    let synced = operator.try_create(&synced).warned(&["ExternalSecret"]);
    only_the_twins_go(&ns, &[&own], &[&heir, &synced]);
}

#[test]
fn a_restore_of_an_object_that_was_left_untied_stays_so_until_it_is_adopted() {
    let ns = Sandbox::shared().namespace("restored-untied");
    ns.create(&service("app"));
    ns.create(&declaring(secret("original")).with_annotation("helm.sh/resource-policy", "keep"));
    let backup = ns.replace(&declaring(secret("original"))).exported();
    let [restored, adopted] = ["restored", "adopted"]
        .map(|name| ns.try_create(&backup.clone().named(name)).warned(&["original had none"]));
    only_the_twins_go(&ns, &[&ns.annotate(&adopted, ADOPT, "true")], &[&restored]);
}

/// As Knative does, which then compares the two.
#[test]
fn a_raise_of_prune_below_is_passed_on_as_it_is() {
    let ns = Sandbox::shared().namespace("passed-on");
    let operator = ns.new_account("operator", ALL_VERBS);
    let parent = ns.create(&widget("parent"));
    let child = operator.create(&gadget("child").with(metadata_of(&parent)).controlled_by(&parent));
    let parent = ns.annotate(&parent, PRUNE_BELOW, "2");
    let child = operator.try_patch(&child, &metadata_of(&parent)).quiet();
    assert!(parent.annotation("ownerstamp.io/prune-confirmed").is_some());
    assert_eq!(metadata_of(&child), metadata_of(&parent));
}
