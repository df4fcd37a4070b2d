//! Every way to write an object gives the same stamps, with no rollout and no diff.

use crate::support::*;

const ALL_BUT_DELETE: &[&str] = &["create", "get", "list", "watch", "update", "patch"];

/// The admin, who sets the scene, and a user who may not delete, which matters where the cluster
/// enforces permissions on owner references.
struct Scene<'a> {
    admin: Session<'a>,
    user: Session<'a>,
}

impl<'a> Scene<'a> {
    fn new(sandbox: &'a Sandbox) -> Self {
        let admin = sandbox.namespace("writes");
        admin.create(&service("owner"));
        Scene { user: admin.new_account("writer", ALL_BUT_DELETE), admin }
    }

    /// A workload with a direct reference and a custom resource with an anchored one.
    fn manifests() -> [Value; 2] {
        [
            deployment("web").delete_with("service/owner").delay("0s"),
            widget("web").delete_with("service/owner"),
        ]
    }

    #[track_caller]
    fn assert_stamped(&self, stored: &Value) {
        assert!(stored.is_stamped(), "{stored}");
        assert_eq!(stored.annotation(CREATOR), Some(&*self.admin.user_name("writer")));
        assert_eq!((stored.label(OWNER_KIND), stored.label(OWNER_NAME)), (Some("Service"), Some("owner")));
        if stored.kind() == "Deployment" {
            assert_eq!(stored.owners(), ["Service/owner"]);
            assert_eq!(stored.history_limit(), Some(2));
            let template = &stored["spec"]["template"]["metadata"];
            assert_eq!(template["labels"], json!({"pods-of": "web"}));
            assert_eq!(template["annotations"], Value::Null);
            assert_eq!(stored["spec"]["selector"], deployment("web")["spec"]["selector"]);
        } else {
            assert!(matches!(&stored.owners()[..], [only] if only.starts_with("Anchor/")), "{stored}");
        }
    }

    /// Writes the manifests with `first`, then three times with `again`.
    fn repeat(&self, first: impl Fn(&[Value]), again: impl Fn(&[Value])) {
        let manifests = Self::manifests();
        let read = || manifests.each_ref().map(|manifest| self.admin.read(manifest));
        first(&manifests);
        self.admin.roll_out(&manifests[0]);
        let created = read();
        created.iter().for_each(|stored| self.assert_stamped(stored));

        // The first repeat may hand fields to another field manager.
        again(&manifests);
        // A replace fails if the Deployment's controller is still writing.
        self.admin.roll_out(&manifests[0]);
        let settled = read();
        again(&manifests);
        self.admin.roll_out(&manifests[0]);
        let last = read();
        for (created, last) in created.iter().zip(&last) {
            assert_eq!(last.stamps(), created.stamps());
            assert_eq!(last["spec"], created["spec"]);
        }
        assert_eq!(last[1], settled[1], "a repeated write was stored");
        assert_eq!(self.admin.list("apps/v1", "ReplicaSet").len(), 1, "a stamp caused a rollout");
        assert_eq!(self.admin.anchors().len(), 1);
    }

    fn kubectl(&self, args: &'static [&'static str]) -> impl Fn(&[Value]) {
        move |items| {
            self.user
                .kubectl_with(args, &json!({"apiVersion": "v1", "kind": "List", "items": items}))
                .success();
        }
    }

    fn helm(&self, flags: &'static [&'static str]) -> impl Fn(&[Value]) {
        move |manifests| {
            self.user.helm_upgrade(manifests, flags).success();
        }
    }
}

fn create_and_replace(scene: Scene) {
    scene.repeat(scene.kubectl(&["create"]), scene.kubectl(&["replace"]));
}

fn create_and_patch(scene: Scene) {
    let patch =
        |manifests: &[Value]| manifests.iter().for_each(|it| drop(scene.user.try_patch(it, it).quiet()));
    scene.repeat(scene.kubectl(&["create"]), patch);
}

fn client_side_apply(scene: Scene) {
    scene.repeat(scene.kubectl(&["apply"]), scene.kubectl(&["apply"]));
    scene.kubectl(&["diff"])(&Scene::manifests());
}

fn server_side_apply(scene: Scene) {
    scene.repeat(scene.kubectl(&["apply", "--server-side"]), scene.kubectl(&["apply", "--server-side"]));
    scene.kubectl(&["diff", "--server-side"])(&Scene::manifests());
}

fn helm_upgrade(scene: Scene) {
    scene.repeat(scene.helm(&[]), scene.helm(&[]));
}

fn helm_upgrade_by_force(scene: Scene) {
    scene.repeat(
        scene.helm(&["--server-side=false"]),
        scene.helm(&["--server-side=false", "--force-replace"]),
    );
}

fn dry_run(scene: Scene) {
    for manifest in Scene::manifests() {
        scene.assert_stamped(&scene.user.dry_run().try_create(&manifest).quiet());
        assert!(!scene.admin.exists(&manifest));
    }
    assert!(scene.admin.anchors().is_empty());
}

fn generate_name(scene: Scene) {
    for manifest in Scene::manifests() {
        let created = scene.user.try_create(&manifest.clone().generate_name("web-")).quiet();
        scene.assert_stamped(&created);
        assert_eq!(scene.user.replace(&manifest.named(created.name())).stamps(), created.stamps());
    }
}

fn orphaning_delete(scene: Scene) {
    let admin = &scene.admin;
    admin.create(&service("twin"));
    let dependent = |name: &str, owner| scene.user.create(&widget(name).delete_with(owner).delay("0s"));
    let (kept, twin) = (dependent("kept", "service/owner"), dependent("twin", "service/twin"));
    admin.sandbox.await_known_to_collector(&kept);
    admin.assert_alive(&[&kept, &twin]);

    admin.kubectl(&["delete", "service/owner", "--cascade=orphan"]).success();
    admin.kubectl(&["delete", "service/twin"]).success();
    admin.assert_goes(&twin);
    admin.read(&kept).assert_unowned();
    scene.user.patch(&kept, &json!({"spec": {"size": 2}})).assert_unowned();
    admin.assert_stay(&[&kept]);
}

fn replace_beside_a_foreign_reference(scene: Scene) {
    let foreign = scene.admin.create(&config_map("foreign"));
    let [_, manifest] = Scene::manifests();
    let ours_first = scene.admin.replace(&scene.user.create(&manifest).owned_by(&foreign));
    assert_eq!(ours_first.owners().len(), 2);
    assert_eq!(scene.user.replace(&manifest.owned_by(&foreign)).owners(), ours_first.owners());
}

macro_rules! on_each_cluster {
    ($($test:ident: $scenario:ident,)*) => {
        $(#[test]
        fn $test() {
            $scenario(Scene::new(Sandbox::shared()));
        })*

        #[test]
        fn all_of_it_holds_where_the_cluster_enforces_permissions_on_owner_references() {
            let flags = "--enable-admission-plugins=OwnerReferencesPermissionEnforcement";
            let sandbox = Sandbox::private().apiserver_flags(flags).start();
            changing_owners_needs_the_right_to_delete(Scene::new(&sandbox));
            sandbox.await_collector();
            $($scenario(Scene::new(&sandbox));)*
        }
    };
}

on_each_cluster! {
    a_replace_keeps_the_stamps_of_the_create: create_and_replace,
    a_patch_keeps_the_stamps_of_the_create: create_and_patch,
    a_client_side_apply_is_stamped_and_shows_no_diff: client_side_apply,
    a_server_side_apply_is_stamped_and_shows_no_diff: server_side_apply,
    a_helm_upgrade_keeps_the_stamps: helm_upgrade,
    a_forced_helm_upgrade_gets_the_stamps_back: helm_upgrade_by_force,
    a_dry_run_shows_the_stamps_and_stores_nothing: dry_run,
    an_object_with_a_generated_name_is_stamped: generate_name,
    an_orphaning_delete_keeps_the_dependents: orphaning_delete,
    a_replace_keeps_the_order_of_references: replace_beside_a_foreign_reference,
}

fn changing_owners_needs_the_right_to_delete(scene: Scene) {
    let unowned = scene.user.create(&widget("w"));
    let refused = scene.user.try_annotate(&unowned, DELETE_WITH, "service/owner");
    assert!(refused.message().contains("cannot set an ownerRef"), "{refused:?}");
    scene.admin.grant(&scene.admin.user_name("writer"), &["delete"], "widgets");
    assert_eq!(scene.user.annotate(&unowned, DELETE_WITH, "service/owner").owners().len(), 1);
}
