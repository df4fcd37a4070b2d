//! Copies and restores bring references along that were made for other objects.

use super::*;

fn moved_to(namespace: &str, stored: &Value) -> Value {
    let namespace = stored["metadata"]["namespace"].is_string().then_some(namespace);
    stored.clone().exported().with(json!({"metadata": {"namespace": namespace}}))
}

#[test]
fn installing_it_deletes_nothing_that_was_restored_into_the_cluster_before() {
    let source = Sandbox::shared().namespace("source");
    let owners = format!("{}/deployment/web", source.namespace);
    let dependents =
        [claim("data"), widget("w"), cluster_role(&source.namespace)].map(|it| it.delete_with(&owners));
    let originals =
        [deployment("web")].iter().chain(&dependents).map(|it| source.create(it)).collect::<Vec<_>>();

    let sandbox = setup().policy("mode: audit").bare();
    let ns = sandbox.admin().within(&source.namespace);
    ns.create(&ns.namespace_object());
    let restored: Vec<_> = originals.iter().map(|it| ns.create(&it.clone().exported())).collect();
    let (chart, values) = (repository("charts/ownerstamp"), sandbox.dir().join("values.yaml"));
    let own = ns.within("ownerstamp");
    own.helm(&[
        "install",
        "ownerstamp",
        chart.to_str().unwrap(),
        "--create-namespace",
        "-f",
        values.to_str().unwrap(),
    ])
    .success();
    assert!(
        own.helm(&["get", "hooks", "ownerstamp"])
            .success()
            .contains("kind: ValidatingAdmissionPolicyBinding")
    );

    // The running garbage collector may take 30 s to learn of Anchors.
    await_refused(&sandbox, &restored[1..], "[no-last-check]");
    sandbox.install(&[]);
    restored[1..].iter().for_each(|it| assert!(ns.await_event(it, "Kept").ends_with("[kept-copy]")));
    ns.assert_alive(&Vec::from_iter(&restored));

    sandbox.set_policy("{}");
    let adopted: Vec<_> = restored[1..]
        .iter()
        .map(|it| ns.annotate(&ns.annotate(it, DELETE_DELAY, "1s"), ADOPT, "true"))
        .collect();
    ns.assert_stay(&Vec::from_iter(&adopted));
    ns.delete(&restored[0]);
    adopted[1..].iter().for_each(|it| ns.assert_goes(it));
}

#[test]
fn a_copy_in_an_excluded_namespace_loses_its_tie_or_is_kept() {
    let ns = Sandbox::shared().namespace("copied");
    let (system, owner) = (ns.within("kube-system"), ns.create(&service("app")));
    let mut originals = Vec::new();
    for (manifest, delay) in
        [secret(""), widget("")].into_iter().flat_map(|it| [(it.clone(), "0s"), (it, "1s")])
    {
        let original = ns.create(&manifest.generate_name("copied-").delete_with("svc/app").delay(delay));
        let export = moved_to("kube-system", &original);
        let copy = system.create(&export);
        copy.assert_unowned();

        // Without our labels it reaches no webhook there.
        let unlabelled = export.generate_name("unlabelled-").with(json!({"metadata": {"labels": null}}));
        let unseen = system.create(&unlabelled);
        assert!(system.await_event(&unseen, "Kept").ends_with("[kept-copy]"));
        system.assert_alive(&[&copy, &unseen]);
        [copy, unseen].iter().for_each(|it| system.delete(it));
        originals.push(original);
    }
    ns.delete(&owner);
    originals.iter().for_each(|original| ns.assert_goes(original));
}

#[test]
fn a_restore_that_it_never_saw_stays_and_its_next_update_ties_it_anew() {
    let sandbox = setup().start();
    sandbox.await_collector();
    let fleet = Fleet::new(&sandbox);
    let originals = fleet.dependents();
    fleet.delete_owners();
    fleet.assert_collected(&originals);

    sandbox.kill("ownerstamp");
    configurations()[..2].iter().for_each(|it| sandbox.admin().delete(it));
    let restore = |it: &Value| {
        eventually_some("the write to pass", || {
            Some(fleet.ns.try_create(&it.clone().exported())).filter(Reply::is_success)
        })
        .accepted()
    };
    let restored: Vec<_> = originals.iter().map(restore).collect();
    await_refused(&sandbox, &restored, "last-check.ownerstamp.io");
    sandbox.install(&[]);
    fleet.assert_kept(&restored, "kept-copy");

    fleet.owners.iter().for_each(|owner| drop(fleet.ns.create(&owner.clone().exported())));
    for dependent in &restored {
        // An owner outside the namespace needs an access review, and so an adoption.
        let key = if dependent.kind() == "ClusterRole" { ADOPT } else { "example.com/edited" };
        assert_ne!(
            fleet.ns.annotate(dependent, key, "true").owner_references(),
            dependent.owner_references()
        );
    }
    fleet.ns.assert_stay(&Vec::from_iter(&restored));
    fleet.delete_owners();
    fleet.assert_collected(&restored);
}

#[test]
fn a_copy_that_it_saw_goes_with_the_same_owner() {
    let ns = Sandbox::shared().namespace("seen-copy");
    let owner = ns.create(&service("app"));
    let copies = ["0s", "1s"].map(|delay| {
        let original = ns.create(&widget(delay).delete_with("svc/app").delay(delay));
        let copy = ns.create(&original.clone().exported().generate_name("copy-"));
        assert_eq!(copy.owner_references(), original.owner_references());
        let manifest = original.exported().named(&format!("applied-{delay}"));
        let applied = ns.apply(&manifest);
        assert_eq!(ns.apply(&manifest), applied, "an unchanged apply writes nothing");
        [copy, applied]
    });
    let copies = copies.concat();
    ns.assert_stay(&Vec::from_iter(&copies));
    ns.delete(&owner);
    copies.iter().for_each(|copy| ns.assert_goes(copy));
}

#[test]
fn an_export_that_is_written_unseen_over_an_object_without_managed_fields_stays() {
    let sandbox = Sandbox::exclusive("{}");
    let [ns, other] = ["untracked", "untracked"].map(|name| sandbox.namespace(name));
    let owner = ns.create(&service("app"));
    let [twin, empty] = [&ns, &other].map(|ns| ns.create(&config_map("empty").with(json!({"data": null}))));
    let twin = ns.patch(&twin, &json!({}).delete_with("svc/app").delay("0s"));
    assert_eq!(twin["metadata"]["managedFields"], Value::Null);

    sandbox.stop_server();
    let [labels, annotations, references] =
        ["labels", "annotations", "ownerReferences"].map(|key| &twin["metadata"][key]);
    let export = json!({"labels": labels, "annotations": annotations, "ownerReferences": references});
    let copy = other.patch(&empty, &json!({"metadata": export}));
    sandbox.start_server();

    assert!(other.await_event(&copy, "Kept").ends_with("[kept-copy]"));
    ns.delete(&owner);
    ns.assert_goes(&twin);
    other.assert_alive(&[&copy]);
}
