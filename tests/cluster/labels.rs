//! Ownership labels, and the admin's own.

use crate::support::*;

#[test]
fn the_application_comes_from_well_known_labels_or_a_workloads_name() {
    let ns = Sandbox::shared().namespace("app").dry_run();
    for key in ["juju-app", "app.kubernetes.io/name", "app"] {
        assert_eq!(ns.create(&widget("w").with_label(key, "shop")).label(APP), Some("shop"), "{key}");
    }
    assert_eq!(
        ns.create(&deployment("web").with_label("juju-app", "a").with_label("app", "b")).label(APP),
        Some("a")
    );
    assert_eq!(ns.create(&deployment("web")).label(APP), Some("web"));
    assert_eq!(ns.create(&widget("w")).label(APP), None);
}

#[test]
fn the_creator_is_recorded_once_and_no_later_writer_changes_it() {
    let ns = Sandbox::shared().namespace("creator-label");
    let created = ns.new_account("ci", &["create"]).create(&widget("w"));
    assert_eq!(created.label(CREATED_BY), Some(&*format!("{}.ci", ns.namespace)));

    let later = [
        ns.replace(&widget("w")),
        ns.label(&created, CREATED_BY, "someone"),
        ns.annotate(&created, CREATOR, "someone"),
        ns.annotate(&created, ADOPT, "true"),
    ];
    later.iter().for_each(|stored| assert_eq!(stored.stamps(), created.stamps()));
}

#[test]
fn any_user_name_gives_a_legal_label_of_its_own_and_is_kept_exactly_in_the_annotation() {
    let ns = Sandbox::shared().namespace("user-names");
    let long = "x".repeat(100);
    let users = [
        "ann@example.com",
        "https://id.example.com/#a b",
        "陈",
        "-",
        &format!("{long}1"),
        &format!("{long}2"),
    ];
    let labels = users.map(|user| {
        let args = ["create", "--dry-run=server", "-o=json", "--as", user, "--as-group=system:masters"];
        let stored = ns.kubectl_with(&args, &widget("w")).json();
        assert_eq!(stored.annotation(CREATOR), Some(user));
        stored.label(CREATED_BY).unwrap().to_owned()
    });
    assert_eq!(labels.iter().collect::<std::collections::HashSet<_>>().len(), users.len(), "{labels:?}");
}

#[test]
fn the_longest_names_are_shortened_into_legal_labels() {
    let ns = Sandbox::shared().namespace("long-names");
    let name = ["a.b"; 63].join("-");
    ns.create(&config_map(&name));
    let stored =
        ns.dry_run().create(&deployment("web").named(&name).delete_with(&format!("cm/{name}")).delay("0s"));
    assert_eq!(stored.owners(), [format!("ConfigMap/{name}")]);
    for key in [APP, OWNER_NAME] {
        assert!(stored.label(key).unwrap().starts_with("a.b-a.b"), "{stored}");
    }
}

#[test]
fn what_a_client_sends_under_our_keys_is_overwritten_and_its_other_keys_are_kept() {
    let ns = Sandbox::shared().namespace("forged");
    let honest =
        widget("w").with_label("example.com/tier", "web").with_annotation("example.com/note", "a/b~c");
    let keys = [MANAGED, APP, CREATED_BY, OWNER_KIND, OWNER_NAME];
    let forged = keys.iter().fold(honest.clone(), |it, key| it.with_label(key, "forged"));
    let expected = ns.dry_run().create(&honest);
    assert_eq!(expected.label("example.com/tier"), Some("web"));
    assert_eq!(expected.annotation("example.com/note"), Some("a/b~c"));
    assert_eq!(ns.create(&forged).stamps(), expected.stamps());
    assert_eq!(ns.replace(&forged).stamps(), expected.stamps());
}

#[test]
fn the_owner_labels_name_the_first_owner_and_go_with_the_declaration() {
    let ns = Sandbox::shared().namespace("owner-labels");
    let stored = ns.create(&widget("w").delete_with("svc/b, deploy/a"));
    assert_eq!((stored.label(OWNER_KIND), stored.label(OWNER_NAME)), (Some("Service"), Some("b")));
    let stored = ns.annotate(&stored, DELETE_WITH, None);
    assert_eq!((stored.label(OWNER_KIND), stored.label(OWNER_NAME)), (None, None));
}

#[test]
fn an_admins_label_comes_from_the_object_then_its_namespace_then_the_rule() {
    let sandbox = Sandbox::exclusive(
        "rules: [{name: teams, labelsFromNamespace: [team, example.com/cost-center], labels: {team: unassigned}}]",
    );
    let (bare, labelled) = (sandbox.namespace("no-team"), sandbox.namespace("team"));
    labelled.label(&labelled.namespace_object(), "team", "payments");
    labelled.label(&labelled.namespace_object(), "example.com/cost-center", "42");
    let labels = |ns: &Session, manifest: Value| {
        let stored = ns.dry_run().create(&manifest);
        json!([stored.label("team"), stored.label("example.com/cost-center")])
    };
    eventually_eq("the namespace's labels", json!(["payments", "42"]), || labels(&labelled, widget("w")));
    assert_eq!(labels(&labelled, widget("w").with_label("team", "own")), json!(["own", "42"]));
    assert_eq!(labels(&bare, widget("w")), json!(["unassigned", null]));

    let created = labelled.create(&deployment("web"));
    assert_eq!(created["spec"]["template"]["metadata"]["labels"], json!({"pods-of": "web"}));
    assert_eq!(labelled.replace(&deployment("web")).stamps(), created.stamps());
}

#[test]
fn an_update_that_drops_the_objects_own_label_gets_the_rules() {
    let sandbox = Sandbox::exclusive("rules: [{labels: {team: unassigned}}]");
    let ns = sandbox.namespace("own-label");
    let stored = ns.create(&widget("w").with_label("team", "blue"));
    assert_eq!(ns.label(&stored, "other", "x").label("team"), Some("blue"));
    assert_eq!(ns.label(&stored, "team", None).label("team"), Some("unassigned"));
}
