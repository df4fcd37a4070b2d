//! `release`.

use std::{
    process::Stdio,
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use crate::support::*;

#[test]
fn a_released_object_outlives_its_owner_and_its_neighbour_does_not() {
    let ns = Sandbox::shared().namespace("release-one");
    let owner = ns.create(&service("web"));
    let tied = |name: &str, delay: &str| ns.create(&config_map(name).delete_with("svc/web").delay(delay));
    let [anchored, neighbour, direct] = [tied("a", "1s"), tied("b", "1s"), tied("c", "0s")];
    let keeper = ns.create(&config_map("keeper"));
    let alone = ns.create(&config_map("d").delete_with("svc/web").delay("1h").owned_by(&keeper));
    let [shared, own] = [&anchored, &alone].map(|it| ns.await_anchor(it, "Bound"));

    let preview = ns.ownerstamp(&["release", "cm", "a", "c", "d"]).success();
    assert!(preview.contains("3 to release, 1 Anchor to remove"), "{preview}");
    assert_eq!((ns.read(&anchored), ns.anchors().len()), (anchored.clone(), 2));

    ns.ownerstamp(&["release", "cm", "a", "c", "d", "--apply"]).success();
    assert_eq!(ns.read(&anchored)["metadata"]["labels"], json!({MANAGED: "false"}));
    assert_eq!(ns.read(&alone).owners(), ["ConfigMap/keeper"]);
    assert!(ns.exists(&shared) && !ns.exists(&own));
    ns.delete(&owner);
    ns.assert_goes(&neighbour);
    ns.assert_stay(&[&anchored, &direct, &alone]);
}

#[test]
fn a_custom_resource_loses_our_references_but_keeps_its_labels_unless_its_kind_is_named() {
    let ns = Sandbox::shared().namespace("release-custom");
    let owner = ns.create(&service("web"));
    let widgets = ["0s", "1s"]
        .map(|delay| ns.create(&widget(&format!("w{delay}")).delete_with("svc/web").delay(delay)));

    ns.ownerstamp(&["release", "--apply"]).success();
    for widget in &widgets {
        let updated = ns.patch(widget, &json!({"spec": {"size": 2}}));
        updated.assert_unowned();
        assert!(
            ["labels", "annotations"].iter().all(|map| updated["metadata"][map] == widget["metadata"][map]),
            "{updated}"
        );
    }
    ns.delete(&owner);
    ns.assert_stay(&widgets.each_ref());

    ns.ownerstamp(&["release", "--apply", "--kind=widgets"]).success();
    assert!(widgets.iter().all(|it| ns.read(it)["metadata"]["labels"] == json!({MANAGED: "false"})));
}

#[test]
fn no_object_is_lost_that_is_created_while_its_anchor_is_being_removed() {
    let ns = Sandbox::shared().namespace("release-race");
    ns.create(&service("web"));
    let dependent = || config_map("").generate_name("d-").delete_with("svc/web");
    let first = ns.create(&dependent());
    let anchor = ns.await_anchor(&first, "Bound");
    ns.delete(&first);

    let is_done = AtomicBool::new(false);
    let created = thread::scope(|scope| {
        let writer = scope.spawn(|| {
            eventually("the hold", || {
                ns.get(&anchor).is_none_or(|it| it["metadata"]["finalizers"] != json!(["orphan"]))
            });
            let more = (0..200).take_while(|_| !is_done.load(Ordering::Relaxed));
            Vec::from_iter([0].into_iter().chain(more).map(|_| ns.create(&dependent())))
        });
        ns.ownerstamp(&["release", "--apply"]);
        is_done.store(true, Ordering::Relaxed);
        writer.join().unwrap()
    });
    assert!(ns.get(&anchor).is_none_or(|it| it.uid() != anchor.uid()));
    ns.assert_stay(&Vec::from_iter(&created));
}

#[test]
fn an_interrupted_release_is_finished_by_the_next() {
    let ns = Sandbox::shared().namespace("release-twice");
    let dependent = ns.create(&config_map("a").delete_with("svc/web"));
    let anchor = ns.anchor_of(&dependent);
    let mut command = ns.sandbox.command(env!("CARGO_BIN_EXE_ownerstamp"));
    let mut first = command
        .args(["release", "cm/a", "--apply", "-n", &ns.namespace])
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    eventually("the Anchor to be held", || ns.get(&anchor).is_none_or(|it| it.is_terminating()));
    first.kill().unwrap();
    first.wait().unwrap();

    ns.ownerstamp(&["release", "cm/a", "--apply"]).success();
    assert_eq!(ns.anchors(), [Value::Null; 0]);
    ns.assert_stay(&[&dependent]);
}

#[test]
fn releasing_everything_leaves_nothing_of_ours_and_loses_nothing_before_or_after_an_uninstall() {
    let sandbox = Sandbox::private().policy("presets: [routes]").start();
    sandbox.await_collector();
    let (apps, mesh) = (sandbox.namespace("apps"), sandbox.namespace("mesh"));
    let web = apps.create(&deployment("web"));
    apps.roll_out(&web);
    let far = format!("{}/deploy/web", apps.namespace);
    let mut objects = vec![
        apps.create(&service("web")),
        apps.create(&virtual_service("web", &["web"])),
        apps.create(&secret("direct").delete_with("deploy/web").delay("0s")),
        apps.create(&config_map("waiting").delete_with("deploy/never")),
        mesh.create(&widget("far").delete_with(&far)),
        mesh.create(&cluster_role("far").delete_with(&far)),
    ];
    objects.extend(apps.list("v1", "Pod"));
    let terminating = apps.create(&config_map("terminating").delete_with("deploy/web").with_finalizer());
    apps.delete(&terminating);
    mesh.opt_out();
    let later = sandbox.namespace("later");
    let assert_clean = |objects: &[Value]| {
        for kind in ["Anchor", "ClusterAnchor"] {
            assert_eq!(apps.within("").list("ownerstamp.io/v1alpha1", kind), [Value::Null; 0]);
        }
        objects.iter().filter(|it| it.kind() != "Pod").for_each(|it| apps.read(it).assert_unowned());
        apps.assert_not_collected(&Vec::from_iter(objects));
    };

    sandbox.ownerstamp(&["release", "-A", "--apply"]).success();
    assert_clean(&objects);
    apps.read(&terminating).assert_unowned();

    objects.extend([config_map("late"), widget("late")].map(|it| later.create(&it.delete_with(&far))));
    sandbox.stop_server();
    let down = sandbox.ownerstamp(&["release", "-A", "--apply"]);
    assert!(down.code == Some(1) && down.stdout.contains("no webhook answered"), "{down:?}");
    assert_eq!(later.anchors().len(), 1);

    apps.within("ownerstamp").helm(&["uninstall", "ownerstamp"]).success();
    eventually("the webhook to be forgotten", || {
        later.dry_run().try_create(&widget("probe").delete_with(&far)).is_success()
    });
    assert!(sandbox.ownerstamp(&["release", "-A", "--apply"]).success().contains("no webhook answered"));
    assert_clean(&objects);
    assert!(objects.iter().all(|it| apps.read(it).annotation(ADOPT).is_none()));
}
