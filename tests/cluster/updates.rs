//! What an UPDATE changes and what it leaves, adoption, and copies.

use crate::support::*;

fn tied_to(owner: &str) -> Value {
    widget("w").delete_with(&format!("service/{owner}")).delay("0s")
}

#[test]
fn a_changed_declaration_moves_the_object_to_its_new_owner() {
    let ns = Sandbox::shared().namespace("moved");
    let [old, new] = ["old", "new"].map(|name| ns.create(&service(name)));
    ns.apply(&tied_to("old"));
    let moved = ns.apply(&tied_to("new"));
    assert_eq!((moved.owners(), moved.label(OWNER_NAME)), (vec!["Service/new".into()], Some("new")));
    ns.delete(&old);
    ns.assert_stay(&[&moved]);
    ns.delete(&new);
    ns.assert_goes(&moved);
}

#[test]
fn however_a_declaration_is_dropped_only_our_reference_goes_with_it() {
    let ns = Sandbox::shared().namespace("dropped");
    let [_, foreign] = ["owner", "foreign"].map(|name| ns.create(&service(name)));
    let undeclared = |name| widget(name).owned_by(&foreign);
    let declared = |name| ns.apply(&tied_to("owner").named(name).owned_by(&foreign));
    for name in ["applied", "replaced", "patched", "none"] {
        assert_eq!(declared(name).owners(), ["Service/foreign", "Service/owner"]);
    }
    for stored in [
        ns.apply(&undeclared("applied")),
        ns.replace(&undeclared("replaced")),
        ns.annotate(&undeclared("patched"), DELETE_WITH, None),
        ns.annotate(&undeclared("none"), DELETE_WITH, "none"),
    ] {
        assert_eq!(stored.owners(), ["Service/foreign"], "{}", stored.name());
    }
}

#[test]
fn a_reference_that_the_user_wrote_to_the_declared_owner_stays_theirs() {
    let ns = Sandbox::shared().namespace("same-owner");
    let owner = ns.create(&service("owner"));
    let stored = ns.create(&tied_to("owner").owned_by(&owner));
    assert_eq!(stored.owners(), ["Service/owner"]);
    assert_eq!(ns.annotate(&stored, DELETE_WITH, None).owners(), ["Service/owner"]);
}

#[test]
fn the_record_counts_only_as_the_old_object_has_it() {
    let ns = Sandbox::shared().namespace("record");
    let owner = ns.create(&service("owner"));
    let ours = ns.create(&tied_to("owner"));
    for edited in [None, Some("garbage")] {
        assert_eq!(ns.annotate(&ours, STAMPED, edited).stamps(), ours.stamps());
    }
    let theirs = ns.create(&widget("theirs").owned_by(&owner));
    assert_eq!(ns.annotate(&theirs, STAMPED, ours.annotation(STAMPED)).stamps(), theirs.stamps());
}

#[test]
fn the_application_label_follows_the_label_that_it_derives_from() {
    let ns = Sandbox::shared().namespace("derived");
    let stored = ns.create(&deployment("web").with_label("app", "shop"));
    assert_eq!(ns.label(&stored, "unrelated", "x").label(APP), Some("shop"));
    assert_eq!(ns.label(&stored, "app", "store").label(APP), Some("store"));
}

#[test]
fn a_new_policy_reaches_an_existing_object_only_through_adopt() {
    let sandbox = Sandbox::exclusive("{}");
    let ns = sandbox.namespace("new-policy");
    let manifest = deployment("web");
    let created = ns.create(&manifest);
    sandbox.set_policy(
        "historyLimit: 1
rules: [{name: new, match: {kinds: [Deployment]}, labels: {team: a}, deleteWith: {kind: Service, nameFrom: $.metadata.name}}]",
    );
    assert_eq!(ns.patch(&manifest, &manifest.clone().version(1)).stamps(), created.stamps());
    assert_eq!(ns.replace(&manifest).stamps(), created.stamps());

    let adopted = ns.annotate(&manifest, ADOPT, "true");
    assert_eq!((adopted.history_limit(), adopted.label("team")), (Some(1), Some("a")));
    assert_eq!((adopted.label(OWNER_NAME), adopted.annotation(ADOPT)), (Some("web"), None));
    assert_eq!(adopted["spec"]["template"], created["spec"]["template"]);
}

#[test]
fn an_unstamped_object_stays_so_until_an_update_declares_something() {
    let sandbox = Sandbox::exclusive("{}");
    let ns = sandbox.namespace("unstamped");
    ns.create(&service("owner"));
    sandbox.stop_server();
    let stored = [deployment("limited"), widget("owned"), deployment("adopted")].map(|it| ns.create(&it));
    sandbox.start_server();

    for object in &stored {
        ns.label(object, "app", "shop").assert_unstamped();
    }
    let [limited, owned, adopted] = &stored;
    assert_eq!(ns.annotate(limited, HISTORY_LIMIT, "3").history_limit(), Some(3));
    assert_eq!(ns.annotate(owned, DELETE_WITH, "service/owner").label(OWNER_NAME), Some("owner"));
    let adopted = ns.annotate(adopted, ADOPT, "true");
    assert_eq!((adopted.history_limit(), adopted.label(APP)), (Some(2), Some("shop")));
    assert_eq!(adopted.label(CREATED_BY), None, "whoever adopts an object did not create it");
}

#[test]
fn adopt_on_a_create_is_consumed() {
    let stored =
        Sandbox::shared().namespace("adopt-create").create(&widget("w").with_annotation(ADOPT, "true"));
    assert_eq!((stored.is_stamped(), stored.annotation(ADOPT)), (true, None));
}

#[test]
fn a_copy_in_another_namespace_goes_with_the_owner_there() {
    let (ns, other) = (Sandbox::shared().namespace("original"), Sandbox::shared().namespace("copy"));
    let (owner, other_owner) = (ns.create(&service("owner")), other.create(&service("owner")));
    let original = ns.create(&tied_to("owner"));
    let copy =
        other.try_create(&original.clone().exported().with(json!({"metadata": {"namespace": null}}))).quiet();
    assert_eq!(copy.owners(), ["Service/owner"]);
    assert_eq!(copy.owner_references()[0]["uid"], other_owner.uid());

    ns.delete(&owner);
    ns.assert_goes(&original);
    other.assert_stay(&[&copy]);
    other.delete(&other_owner);
    other.assert_goes(&copy);
}

#[test]
fn a_copy_without_the_declaration_loses_our_reference_and_our_limit_is_derived_anew() {
    let ns = Sandbox::shared().namespace("bare-copy");
    ns.create(&service("owner"));
    let original = ns.create(&deployment("web").with_label("juju-app", "web").delete_with("service/owner"));
    let dropped = json!({"metadata": {"labels": {"juju-app": null}, "annotations": {DELETE_WITH: null}}});
    let copy = ns.create(&original.exported().named("copy").with(dropped));
    copy.assert_unowned();
    assert_eq!((copy.history_limit(), copy.label(APP)), (Some(2), Some("copy")));
}

#[test]
fn whoever_restores_an_object_does_not_become_its_owner() {
    let ns = Sandbox::shared().namespace("restored");
    ns.grant(&ns.user_name("default"), &["create"], "widgets");
    let [charm, backup_tool] = ["charm", "backup-tool"].map(|name| ns.as_pod(&ns.create(&pod(name))));
    for declaration in ["creator", "creator-pod"] {
        let original = charm.create(&widget(declaration).delete_with(declaration));
        assert_eq!(original.owners().len(), 1);
        ns.delete(&original);
        backup_tool.create(&original.exported()).assert_unowned();
    }
}

#[test]
fn an_old_export_written_over_the_object_does_not_bring_back_a_dead_owner() {
    let ns = Sandbox::shared().namespace("old-export");
    let [blue, orphaning, _] = ["blue", "orphaning", "green"].map(|name| ns.create(&service(name)));
    let [moved, orphaned] = ["blue", "orphaning"].map(|owner| ns.create(&tied_to(owner).named(owner)));
    ns.annotate(&moved, DELETE_WITH, "service/green");
    ns.sandbox.await_known_to_collector(&orphaned);
    ns.delete(&blue);
    ns.try_delete(&orphaning, "Orphan").accepted();
    ns.assert_goes(&orphaning);

    for export in [&moved, &orphaned] {
        ns.replace(&export.clone().exported()).assert_unowned();
    }
    ns.assert_stay(&[&moved, &orphaned]);
}

#[test]
fn applying_an_export_again_and_again_changes_nothing() {
    let (ns, other) = (Sandbox::shared().namespace("exported"), Sandbox::shared().namespace("reapplied"));
    ns.create(&service("owner"));
    other.create(&service("owner"));
    let export = ns.create(&tied_to("owner")).exported().with(json!({"metadata": {"namespace": null}}));
    for (name, args) in
        [("client", &["apply"][..]), ("server", &["apply", "--server-side", "--force-conflicts"])]
    {
        let manifest = export.clone().named(name);
        let [first, _, last] = [(); 3].map(|()| {
            other.kubectl_with(args, &manifest).success();
            other.read(&manifest)
        });
        assert_eq!(last.stamps(), first.stamps(), "{args:?}");
        other.assert_stay(&[&first]);
    }
}

#[test]
fn a_helm_rollback_brings_the_earlier_declaration_back() {
    let ns = Sandbox::shared().namespace("rolled-back");
    for owner in ["blue", "green"] {
        ns.create(&service(owner));
        ns.helm_upgrade(&[tied_to(owner)], &[]).success();
        assert_eq!(ns.read(&widget("w")).owners(), [format!("Service/{owner}")]);
    }
    ns.helm(&["rollback", "app"]).success();
    assert_eq!(ns.read(&widget("w")).owners(), ["Service/blue"]);
}
