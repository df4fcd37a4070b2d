//! Owners that a native reference cannot name: late, several, elsewhere, or the creator.

use crate::support::*;

#[test]
fn a_dependent_that_helm_applies_before_its_owner_goes_with_it_and_so_does_the_anchor() {
    let ns = Sandbox::shared().namespace("late-owner");
    let settings = |name: &str| config_map(name).delete_with(&format!("deployment/{name}")).delay("1s");
    // Helm creates ConfigMaps before Deployments.
    ns.helm_upgrade(&[deployment("web"), settings("web"), settings("never-installed")], &[]).success();
    let [dependent, waiting] = ["web", "never-installed"].map(|name| ns.read(&config_map(name)));
    let anchor = ns.await_anchor(&dependent, "Bound");
    ns.assert_stay(&[&dependent]);

    ns.delete(&deployment("web"));
    ns.assert_goes(&dependent);
    ns.assert_goes(&anchor);
    ns.assert_stay(&[&waiting]);
    assert_eq!(ns.anchors(), [ns.await_anchor(&waiting, "Waiting")]);
}

#[test]
fn a_dependent_in_another_namespace_and_a_cluster_role_go_with_their_deployment() {
    let (apps, mesh) = (Sandbox::shared().namespace("apps"), Sandbox::shared().namespace("mesh"));
    let [removed, _] = ["removed", "kept"].map(|name| apps.create(&deployment(name)));
    let namesake = mesh.create(&deployment("removed"));
    let [going, staying] = ["removed", "kept"].map(|name| {
        let owner = format!("{}/deployment/{name}", apps.namespace);
        [virtual_service(name, &[name]), cluster_role(&format!("{}-{name}", apps.namespace))]
            .map(|manifest| mesh.try_create(&manifest.delete_with(&owner).delay("1s")).quiet())
    });
    let anchors = going.each_ref().map(|dependent| mesh.await_anchor(dependent, "Bound"));
    assert_eq!(anchors.each_ref().map(Object::kind), ["Anchor", "ClusterAnchor"]);
    mesh.assert_stay(&going.each_ref());

    apps.delete(&removed);
    going.iter().chain(&anchors).for_each(|object| mesh.assert_goes(object));
    mesh.assert_stay(&[&staying[0], &staying[1], &namesake]);
}

#[test]
fn a_cluster_scoped_object_must_say_in_which_namespace_its_owner_lives() {
    let admin = Sandbox::shared().admin().dry_run();
    admin
        .try_create(&cluster_role("vague").delete_with("deployment/web"))
        .warned(&["namespace"])
        .assert_unowned();
}

#[test]
fn dependents_of_the_same_owners_share_an_anchor_and_go_when_all_are_gone() {
    let ns = Sandbox::shared().namespace("several");
    let [a, b] = ["a", "b"].map(|name| ns.create(&service(name)));
    let first = ns.create(&widget("first").delete_with("svc/a, svc/b").delay("0s"));
    let second = ns.create(&secret("second").delete_with("services/b,Service/a").delay("0m"));
    assert_eq!(first.owner_references(), second.owner_references());
    let reference = &first.owner_references()[0];
    assert_eq!((&reference["controller"], &reference["blockOwnerDeletion"]), (&Value::Null, &Value::Null));
    ns.await_anchor(&first, "Bound");

    ns.delete(&a);
    ns.assert_stay(&[&first, &second]);
    ns.delete(&b);
    ns.assert_goes(&first);
    ns.assert_goes(&second);
}

#[test]
fn by_default_an_owner_must_stay_gone_for_a_minute() {
    let ns = Sandbox::shared().namespace("default-delay");
    let owner = ns.create(&service("owner"));
    let dependent = ns.create(&widget("w").delete_with("service/owner"));
    ns.await_anchor(&dependent, "Bound");
    ns.delete(&owner);
    let status = &ns.await_anchor(&dependent, "Leaving")["status"];
    let second =
        |field: &str| status[field].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_second();
    assert!((60..=61).contains(&(second("deleteAt") - second("since"))), "{status}");
}

#[test]
fn a_dry_run_refers_to_the_anchor_if_it_exists_and_creates_none() {
    let ns = Sandbox::shared().namespace("dry-anchor");
    let manifest = widget("w").delete_with("service/owner");
    let preview = ns.dry_run().create(&manifest);
    assert_eq!(preview.owner_references()[0]["uid"], "00000000-0000-0000-0000-000000000000");
    assert!(ns.anchors().is_empty());

    let stored = ns.create(&manifest);
    assert_eq!(stored.owners(), preview.owners());
    assert_eq!(ns.dry_run().create(&manifest.named("second")).owner_references(), stored.owner_references());
}

#[test]
fn creator_ties_an_object_to_the_service_account_that_made_it_in_any_namespace() {
    let (ns, other) = (Sandbox::shared().namespace("creator"), Sandbox::shared().namespace("creator-other"));
    let [removed, kept] = ["removed", "kept"].map(|name| ns.new_account(name, &["create", "get", "patch"]));
    other.grant(&ns.user_name("removed"), &["create"], "widgets");
    let manifest = |name| widget(name).delete_with("creator").delay("1s");
    let going =
        [removed.create(&manifest("near")), removed.within(&other.namespace).create(&manifest("far"))];
    let staying = kept.create(&manifest("staying"));
    going.iter().for_each(|dependent| drop(ns.await_anchor(dependent, "Bound")));
    removed.patch(&staying, &json!({"spec": {"size": 2}}));
    ns.replace(&manifest("near"));

    ns.delete(&service_account("removed"));
    going.iter().for_each(|dependent| ns.assert_goes(dependent));
    ns.assert_stay(&[&staying]);
}

#[test]
fn creator_gives_no_owner_for_a_person_or_after_the_create() {
    let ns = Sandbox::shared().namespace("no-creator");
    ns.try_create(&widget("by-admin").delete_with("creator")).warned(&["creator"]).assert_unowned();
    let charm = ns.new_account("charm", &["patch"]);
    charm
        .try_annotate(&ns.create(&widget("existing")), DELETE_WITH, "creator")
        .warned(&["creator"])
        .assert_unowned();
}

#[test]
fn an_owner_elsewhere_needs_the_right_to_get_it_and_a_refusal_does_not_tell_if_it_exists() {
    let (ns, private) = (Sandbox::shared().namespace("tenant"), Sandbox::shared().namespace("private"));
    private.create(&deployment("real"));
    let tenant = ns.new_account("tenant", &["create"]);
    let declare = |name: &str| {
        let owner = format!("{}/deployment/{name}", private.namespace);
        tenant.try_create(&widget("").generate_name("w-").delete_with(&owner))
    };
    let (real, fake) = (declare("real"), declare("fake"));
    real.warned(&["get", &private.namespace]).assert_unowned();
    assert_eq!(real.warnings.concat().replace("/real", "/fake"), fake.warnings.concat());
    assert!(ns.anchors().is_empty());
    assert_eq!(tenant.create(&widget("near").delete_with("deployment/unseen")).owners().len(), 1);

    private.grant(&ns.user_name("tenant"), &["get"], "deployments");
    ns.await_anchor(&declare("real").quiet(), "Bound");
}

#[test]
fn past_its_limit_of_anchors_a_namespace_gets_objects_without_a_reference() {
    let sandbox = Sandbox::private().helm_flags(&["--set=maxAnchors=3"]).start();
    let (ns, other) = (sandbox.namespace("greedy"), sandbox.namespace("modest"));
    let declare = |ns: &Session, owner: &str| {
        ns.try_create(&widget("").generate_name("w-").delete_with(&format!("service/{owner}")).delay("1s"))
    };
    let owner = ns.create(&service("a"));
    let [first, ..] = ["a", "b", "c"].map(|owner| declare(&ns, owner).quiet());
    ns.await_anchor(&first, "Bound");
    // The limit rests on the server's watch, as this gauge does.
    eventually_eq("the server to count them", 3.0, || sandbox.metric("ownerstamp_anchors", &[]));

    declare(&ns, "d").warned(&["3", "Anchors"]).assert_unowned();
    assert_eq!(ns.anchors().len(), 3);
    assert_eq!(declare(&ns, "a").quiet().owners(), first.owners());
    assert_eq!(declare(&other, "d").quiet().owners().len(), 1);

    ns.delete(&owner);
    eventually("room for another Anchor", || declare(&ns, "d").accepted().owners().len() == 1);
}
