//! Only a live 404 that names the owner means that it is gone.

use super::*;

/// A sandbox in which Parts, which have the versions v1 and v2, may be owners.
fn with_parts() -> Sandbox {
    let sandbox = Sandbox::private().helm_flags(&["--set=ownerKinds={parts.example.com}"]).bare();
    create_parts(&sandbox.admin());
    sandbox.install(&[]);
    sandbox.await_collector();
    sandbox
}

fn create_parts(admin: &Session) {
    admin.await_established(&admin.create(&parts_served_at(&["v1"])));
}

fn parts_served_at(served: &[&str]) -> Value {
    let definition = crd("example.com/v1", "Part");
    let version = |name| {
        let fields = json!({"name": name, "served": served.contains(&name), "storage": name == "v1"});
        definition["spec"]["versions"][0].clone().with(fields)
    };
    let versions = ["v1", "v2"].map(version);
    definition.with(json!({"spec": {"versions": versions}}))
}

fn part(version: &str, name: &str) -> Value {
    object(&format!("example.com/{version}"), "Part", name)
}

#[test]
fn an_owner_whose_version_is_no_longer_served_is_followed_at_another() {
    let sandbox = with_parts();
    let ns = sandbox.namespace("versions");
    let [kept, orphaned, twin] = ["kept", "orphaned", "twin"].map(|name| pair(&ns, part("v1", name)));
    // The collector asks for an owner that it has not heard of, and takes any 404 for gone.
    sandbox.await_known_to_collector(&kept.owner);
    let direct = ns.create(&dependent_of("part/kept").delay("0s"));
    let all = [&kept.dependent, &orphaned.dependent, &twin.dependent, &direct];

    ns.replace(&parts_served_at(&[]));
    eventually("v1 not to be served", || !ns.exists(&kept.owner));
    sandbox.kill("ownerstamp");
    sandbox.start_server();
    // A Part could use a ConfigMap, so none goes while Parts cannot be read.
    let guarded = ns.create(&config_map("guarded").delete_after("1s"));
    let refusals = || sandbox.metric("ownerstamp_kept_total", &[("reason", "kept-unverified")]);
    sandbox.await_sweep_of(service(""));
    eventually("the garbage collector to be refused", || refusals() > 5.0);
    ns.assert_alive(&[&all[..], &[&guarded]].concat());

    ns.replace(&parts_served_at(&["v2"]));
    let probe = dependent_of("part/kept");
    eventually("v2 to be known", || ns.dry_run().create(&probe).owners().len() == 1);
    ns.await_intercepted(&part("v2", "probe"));
    ns.assert_stay(&all);
    ns.try_delete(&part("v2", "orphaned"), "Orphan").accepted();
    // The collector may still know the owner at v1, and then never takes its finalizer off.
    ns.try_patch(&part("v2", "orphaned"), &json!({"metadata": {"finalizers": null}}));
    ns.delete(&part("v2", "twin"));

    ns.assert_goes(&guarded);
    ns.assert_goes(&twin.dependent);
    ns.assert_goes(&part("v2", "orphaned"));
    ns.assert_stay(&[&kept.dependent, &orphaned.dependent, &direct]);
}

/// The collector first hears of the dependent when v1 is no longer served, and the loss of a second owner
/// makes it check every reference. A native one to the Part would count as dead then.
#[test]
fn the_collector_cannot_take_an_anchored_dependents_unserved_owner_for_gone() {
    let sandbox = with_parts();
    let ns = sandbox.namespace("unheard-of");
    sandbox.signal("manager", "STOP");
    let [owner, second] = [part("v1", "app"), config_map("second")].map(|it| ns.create(&it));
    let dependent = bound(&ns, service("dependent").delete_with("part/app").delay("1s").owned_by(&second));
    ns.delete(&second);
    ns.replace(&parts_served_at(&[]));
    eventually("v1 not to be served", || !ns.exists(&owner));
    sandbox.signal("manager", "CONT");

    eventually("the collector to check it", || ns.get(&dependent).is_none_or(|it| it.owners().len() == 1));
    // A Part could use a ConfigMap or a Secret, so those stay anyway.
    sandbox.await_sweep_of(service(""));
    ns.assert_alive(&[&dependent]);

    ns.await_established(&ns.replace(&parts_served_at(&["v1"])));
    ns.delete(&owner);
    ns.assert_goes(&dependent);
}

/// The same order, in which the collector does take a direct dependent's living owner for gone.
#[test]
fn the_last_check_keeps_a_direct_dependent_whose_owners_version_is_no_longer_served() {
    let sandbox = with_parts();
    let ns = sandbox.namespace("unserved-direct");
    sandbox.signal("manager", "STOP");
    let owner = ns.create(&part("v1", "app"));
    let manifest = dependent_of("part/app").delay("0s");
    let direct = ns.create(&manifest);
    ns.await_established(&ns.replace(&parts_served_at(&["v2"])));
    let version_of = |it: Value| it["metadata"]["ownerReferences"][0]["apiVersion"].clone();
    eventually_eq("v2 to be known", "example.com/v2", || version_of(ns.dry_run().create(&manifest)));
    assert!(!ns.exists(&owner));

    // Whether the collector hears of the owner first is a race, so its delete is sent here too.
    let collector = ns.within("kube-system").as_account("generic-garbage-collector");
    let options = json!({"preconditions": {"uid": direct.uid()}}).to_string();
    collector.request("DELETE", &ns.path(&direct), "application/json", &options).denied(&["[kept-not-due]"]);
    sandbox.signal("manager", "CONT");
    ns.assert_stay(&[&direct]);

    assert_eq!(version_of(ns.label(&direct, "edited", "later")), "example.com/v2");
    sandbox.kill("manager");
    sandbox.script("start", &["manager"]).success();
    ns.delete(&part("v2", "app"));
    ns.assert_goes(&direct);
}

#[test]
fn owners_that_went_with_their_crd_in_an_outage_may_have_orphaned() {
    let sandbox = with_parts();
    let ns = sandbox.namespace("crd-unseen");
    let kept = pair(&ns, part("v1", "app").with(json!({"metadata": {"finalizers": ["orphan"]}})));
    let twin = pair(&ns, service("twin"));
    sandbox.await_known_to_collector(&kept.owner);
    sandbox.stop_server();

    ns.delete(&twin.owner);
    ns.delete(&parts_served_at(&[]));
    ns.assert_goes(&parts_served_at(&[]));
    create_parts(&ns);
    sandbox.start_server();

    ns.assert_goes(&twin.dependent);
    ns.await_anchor(&kept.dependent, "Waiting");
    ns.assert_stay(&[&kept.dependent]);
}

/// Removing a CRD deletes its objects without asking a webhook, and orphans where they have the finalizer.
#[test]
fn owners_that_go_with_their_crd_count_as_gone_once_it_is_back_unless_they_orphan() {
    let sandbox = with_parts();
    let ns = sandbox.namespace("crd-removed");
    let other = sandbox.namespace("crd-removed");
    let twin = pair(&other, part("v1", "plain")).dependent;
    let orphaning = json!({"metadata": {"finalizers": ["orphan"]}});
    let kept: Vec<_> = (0..30)
        .map(|number| pair(&ns, part("v1", &format!("part-{number}")).with(orphaning.clone())).dependent)
        .collect();
    await_watches(&ns, part("v1", "probe"));

    // The CRD outlives its objects by a while, in which the twin's owner is rightly seen to be gone.
    other.label(&other.namespace_object(), MANAGED, "false");
    ns.delete(&parts_served_at(&[]));
    ns.assert_goes(&parts_served_at(&[]));
    eventually("Parts not to be served", || {
        ns.request("GET", &ns.collection(&part("v1", "")), "", "").status == 404
    });
    other.label(&other.namespace_object(), MANAGED, None);
    await_held(&ns, &twin, "cannot be read");
    ns.assert_stay(&[&twin]);

    create_parts(&ns);
    ns.assert_goes(&twin);
    ns.assert_stay(&kept.iter().collect::<Vec<_>>());
}

#[test]
fn an_owner_that_the_server_may_no_longer_read_is_not_gone() {
    let sandbox = Sandbox::exclusive("{}");
    let ns = sandbox.namespace("forbidden");
    // A Secret would stay anyway, since a Widget could use it.
    let [living, twin] = ["living", "twin"].map(|name| Pair {
        owner: ns.create(&widget(name)),
        dependent: bound(&ns, service(name).delete_with(&format!("widget/{name}")).delay("1s")),
    });

    let restore = sandbox.revoke("get", "widgets");
    let _restored_with_get = sandbox.revoke("list", "widgets");
    await_server_may(&ns, "list", "widgets.example.com", false);
    sandbox.stop_server();
    ns.delete(&twin.owner);
    sandbox.start_server();
    sandbox.await_sweep_of(service(""));
    ns.assert_alive(&[&living.dependent, &twin.dependent]);

    restore();
    ns.assert_goes(&twin.dependent);
    ns.assert_stay(&[&living.dependent]);
}

/// The watch, which stays open, has said that the owner is gone, and the delay is over.
#[test]
fn the_owner_is_asked_for_again_just_before_the_delete() {
    let sandbox = Sandbox::exclusive("{}");
    let ns = sandbox.namespace("asked-again");
    let Pair { owner, dependent } = pair(&ns, widget("app"));
    ns.label(&ns.namespace_object(), MANAGED, "false");
    ns.delete(&owner);
    await_held(&ns, &dependent, "opted out");

    let restore = sandbox.revoke("get", "widgets");
    await_server_may(&ns, "get", "widgets.example.com", false);
    ns.label(&ns.namespace_object(), MANAGED, None);
    await_held(&ns, &dependent, "cannot be read");
    ns.assert_stay(&[&dependent]);

    restore();
    ns.assert_goes(&dependent);
}
