use super::*;

#[test]
fn objects_of_every_sort_go_by_either_deadline_and_their_events_say_why() {
    let ns = Sandbox::shared().namespace("expiring");
    let sorts = |prefix: &str| {
        let global = format!("{}-{prefix}", ns.namespace);
        [
            deployment(prefix),
            secret("").generate_name(&format!("{prefix}-")),
            widget(prefix),
            cluster_role(&format!("Odd:{global}")),
            object("example.com/v1", "ClusterWidget", &global),
        ]
    };
    let create = |prefix, key, value: &dyn Fn() -> String| {
        sorts(prefix).map(|it| ns.try_create(&it.with_annotation(key, &value())).quiet())
    };
    let idle = create("idle", DELETE_AFTER, &|| "3s".into());
    let dated = create("dated", DELETE_AT, &|| in_seconds(8));
    let young = create("young", DELETE_AFTER, &|| "1h".into());
    let never = create("never", DELETE_AT, &|| "never".into());

    for (objects, key) in [(&idle, DELETE_AFTER), (&dated, DELETE_AT)] {
        for stored in objects {
            ns.assert_goes(stored);
            assert!(ns.await_event(stored, "Collected").contains(key));
            assert!(ns.await_event(stored, "Expiring").contains(stored.name()));
            assert_eq!(ns.events(stored, "Expiring")[0]["type"], "Warning");
            assert_eq!(ns.events(stored, "Kept"), [Value::Null; 0]);
        }
    }
    never.iter().for_each(Value::assert_unowned);
    ns.assert_stay(&young.iter().chain(&never).collect::<Vec<_>>());
}

#[test]
fn beside_an_owner_whichever_comes_first_deletes() {
    let ns = Sandbox::shared().namespace("whichever");
    let [_, short_lived] = ["living", "short-lived"].map(|name| ns.create(&service(name)));
    let create = |name, owner: &str, after, at| {
        let manifest = config_map(name).delete_with(&format!("service/{owner}")).delay("0s");
        ns.create(&manifest.delete_after(after).with_annotation(DELETE_AT, &in_seconds(at)))
    };
    let by_idling = create("by-idling", "living", "2s", 3600);
    let by_date = create("by-date", "living", "1h", 8);
    let never_owned = create("never-owned", "misspelt", "2s", 3600);
    let by_owner = create("by-owner", "short-lived", "1h", 3600);
    let by_neither = create("by-neither", "living", "1h", 3600);
    ns.await_anchor(&by_owner, "Bound");
    ns.delete(&short_lived);

    for (stored, cause) in [
        (&by_idling, "not been deployed"),
        (&by_date, "time was up"),
        (&never_owned, "not been"),
        (&by_owner, "is gone"),
    ] {
        ns.assert_goes(stored);
        assert!(ns.await_event(stored, "Collected").contains(cause), "{}", stored.name());
    }
    ns.assert_stay(&[&by_neither]);
}

#[test]
fn a_second_create_that_fails_does_not_keep_the_first_from_going() {
    let ns = Sandbox::shared().namespace("created-twice");
    let stored = ns.create(&settings("a", 0).delete_after("8s"));
    assert_eq!(ns.try_create(&config_map("a").delete_after("8s")).status, 409);
    let twin = ns.create(&config_map("twin").delete_after("1h"));
    ns.assert_goes(&stored);
    ns.await_event(&stored, "Expiring");
    assert_eq!(ns.events(&stored, "Kept"), [Value::Null; 0]);
    ns.assert_stay(&[&twin]);
}

#[test]
fn a_manager_that_takes_fields_over_or_scales_does_not_start_the_time_anew() {
    let ns = Sandbox::shared().namespace("taken-over");
    let manifest = |name| deployment(name).with(json!({"spec": {"replicas": 1}})).delete_after("20s");
    let [applied, scaled] = ["applied", "scaled"].map(|name| ns.create(&manifest(name)));
    let twin = ns.create(&deployment("twin").delete_after("1h"));
    ns.kubectl_with(&["apply", "--server-side"], &manifest("applied")).success();
    ns.kubectl(&["scale", "deployment/scaled", "--replicas=0"]).success();
    let written_by = Timestamp::now() + SignedDuration::from_secs(2);

    for stored in [&applied, &scaled] {
        let message = ns.await_event(stored, "Collected");
        let since = message.split_once("since ").unwrap().1.split(',').next().unwrap();
        assert!(time(&json!(since)) <= written_by, "{message}");
    }
    ns.assert_stay(&[&twin]);
}

#[test]
fn kubectl_get_anchors_shows_what_expires_when() {
    let ns = Sandbox::shared().namespace("columns");
    ns.create(&config_map("dated").with_annotation(DELETE_AT, "2099-02-01"));
    let table = ns.kubectl(&["get", "anchors"]).success();
    assert!(table.contains("ConfigMap/dated") && table.contains("2099-02-02T00:00:00Z"), "{table}");
}

#[test]
fn an_anchor_goes_once_its_object_is_deleted_or_has_another_deadline() {
    let ns = Sandbox::shared().namespace("unused-deadlines");
    let [deleted, extended, again] =
        ["deleted", "extended", "again"].map(|name| ns.create(&config_map(name).delete_after("1h")));
    let unused = [ns.anchor_of(&deleted), ns.anchor_of(&extended)];
    ns.delete(&again);
    let again = ns.create(&config_map("again").delete_after("1h"));
    ns.delete(&deleted);
    let extended = ns.annotate(&extended, DELETE_AFTER, "2h");

    unused.iter().for_each(|anchor| ns.assert_goes(anchor));
    for stored in [&extended, &again] {
        assert_eq!(deadline_of(&ns, &ns.read(stored))["uid"], stored.uid());
    }
    assert_eq!(ns.anchors().len(), 2);
}

#[test]
fn a_rule_expires_new_objects_by_name_unless_they_say_otherwise() {
    let rule = |after| {
        format!("rules: [{{name: scratch, match: {{kinds: [cm], names: ['tmp-*']}}, deleteAfter: {after}}}]")
    };
    let sandbox = Sandbox::exclusive("{}");
    let ns = sandbox.namespace("expiry-rule");
    let owner = ns.create(&service("app"));
    let older = ns.create(&config_map("tmp-older").delete_with("service/app").delay("1s"));
    sandbox.set_policy(&rule("2s"));

    let kept = [
        config_map("other"),
        config_map("tmp-never").delete_after("never"),
        config_map("tmp-none").delete_with("none"),
        config_map("tmp-dated").with_annotation(DELETE_AT, "2099-01-01"),
        config_map("tmp-kept").with_annotation("helm.sh/resource-policy", "keep"),
        config_map("tmp-tracked").with_annotation("meta.helm.sh/release-name", "app"),
        secret("tmp-secret"),
    ]
    .map(|manifest| ns.create(&manifest));
    assert_eq!(ns.patch(&older, &settings("tmp-older", 1)).owners(), older.owners());
    let own_deadline = config_map("tmp-own").delete_with("none").delete_after("1s");
    for manifest in [config_map("tmp-a"), config_map("").generate_name("tmp-"), own_deadline] {
        ns.assert_goes(&ns.create(&manifest));
    }
    ns.assert_stay(&kept.iter().chain([&older]).collect::<Vec<_>>());
    ns.delete(&owner);
    ns.assert_goes(&older);
}
