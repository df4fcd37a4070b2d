use super::*;

#[track_caller]
fn assert_counts_from(ns: &Session, stored: &Value, start: Timestamp) {
    assert!(time(&deadline_of(ns, stored)["renewedAt"]) >= start, "{}", stored.name());
}

#[test]
fn an_old_object_a_restore_and_a_copy_get_their_whole_time() {
    let ns = Sandbox::shared().namespace("whole-time");
    let old = ns.create(&settings("old", 0));
    let original = ns.create(&settings("original", 0).delete_after("8s"));
    let dated = ns.create(&settings("dated", 0).with_annotation(DELETE_AT, &in_seconds(8)));
    [&original, &dated].into_iter().for_each(|stored| ns.assert_goes(stored));

    let start = Timestamp::now();
    let old = ns.annotate(&old, DELETE_AFTER, "8s");
    // As Velero sends it, with its old managedFields.
    let fields = json!({"metadata": {"managedFields": original["metadata"]["managedFields"]}});
    let [restored, copied] = ["original", "copy"]
        .map(|name| ns.create(&original.clone().exported().with(fields.clone()).named(name)));
    [&old, &restored, &copied].into_iter().for_each(|stored| assert_counts_from(&ns, stored, start));
    let too_late = ns.try_create(&dated.exported()).warned(&["has passed", "[deadline-passed]"]);
    too_late.assert_unowned();

    for stored in [&old, &restored, &copied] {
        ns.assert_goes(stored);
        let collected =
            time(&eventually_some("its Event", || ns.events(stored, "Collected").pop())["eventTime"]);
        assert!(collected.duration_since(start).as_secs() >= 8, "{}", stored.name());
    }
    ns.label(&too_late, "team", "a").assert_unowned();
    ns.assert_stay(&[&too_late]);
}

#[test]
fn rollout_undo_brings_no_earlier_deadline_back_and_replica_sets_inherit_none() {
    let ns = Sandbox::shared().namespace("undo-deadline");
    let [raised, dropped] = [("raised", json!("2h")), ("dropped", Value::Null)].map(|(name, later)| {
        let stored = ns.create(&deployment(name).delete_after("30s"));
        ns.roll_out(&stored);
        ns.patch(&stored, &json!({"metadata": {"annotations": {DELETE_AFTER: later}}}).version(1));
        ns.roll_out(&stored);
        ns.kubectl(&["rollout", "undo", &format!("deployment/{name}")]).success();
        ns.read(&stored)
    });
    for undone in [&raised, &dropped] {
        assert_eq!(undone.annotation(DELETE_AFTER), Some("30s"));
        undone.assert_unowned();
    }
    let revisions = ns.revisions();
    assert!(revisions.iter().any(|it| it.annotation(DELETE_AFTER).is_some()));
    assert!(revisions.iter().all(|it| it.owners().len() == 1 && it.owners()[0].starts_with("Deployment/")));

    let twin = ns.create(&deployment("twin").delete_after("30s"));
    ns.assert_goes(&twin);
    ns.assert_stay(&[&raised, &dropped].into_iter().chain(&revisions).collect::<Vec<_>>());
}

#[test]
fn what_inherits_the_annotation_has_another_owner_or_is_marked_gets_no_deadline() {
    let ns = Sandbox::shared().namespace("no-deadline");
    let operator = ns.new_account("operator", &["create"]);
    let other = ns.create(&service("other"));
    let parent = ns.create(&widget("parent").delete_after("2s"));
    let inherited = json!({"metadata": {"annotations": parent["metadata"]["annotations"]}});
    let expiring = |name| secret(name).delete_after("1s");
    let kept = [
        operator.try_create(&secret("heir").with(inherited)).warned(&["[inherited-declaration]"]),
        ns.try_create(&expiring("owned").owned_by(&other)).warned(&["[other-owner]"]),
        ns.try_create(&expiring("controlled").controlled_by(&other)).warned(&["has a controller"]),
        ns.try_create(&expiring("argo").with_annotation("argocd.argoproj.io/tracking-id", "x"))
            .warned(&["Argo CD"]),
        ns.try_create(&expiring("kept").with_annotation("helm.sh/resource-policy", "keep")).quiet(),
        ns.try_create(&expiring("opted-out").with_label(MANAGED, "false")).quiet(),
        ns.annotate(&ns.create(&secret("switched-off").delete_after(LIFETIME)), DELETE_AFTER, "never"),
    ];
    assert!(kept.iter().all(|stored| stored.owners().iter().all(|owner| owner == "Service/other")));
    ns.assert_goes(&parent);
    ns.assert_stay(&kept.each_ref());
}

#[test]
fn a_write_that_brings_a_deadline_forward_or_keeps_in_vain_gets_a_warning() {
    let ns = Sandbox::shared().namespace("warned-deadlines");
    let stored = ns.create(&config_map("a").delete_after("1h"));
    ns.try_annotate(&stored, DELETE_AFTER, "7d").quiet();
    ns.try_annotate(&stored, DELETE_AFTER, "1h").warned(&["brought forward", "1h"]);
    ns.try_annotate(&stored, DELETE_AT, "never").warned(&["still goes", DELETE_AFTER]);
    ns.try_annotate(&stored, DELETE_WITH, "none").warned(&["still goes", DELETE_AFTER]);
    ns.try_annotate(&stored, DELETE_AFTER, "never").quiet().assert_unowned();
    ns.try_annotate(&stored, DELETE_AFTER, "1h").warned(&["no longer says to keep it"]);
}

#[test]
fn a_malformed_deadline_is_denied_with_an_example_that_passes() {
    let ns = Sandbox::shared().namespace("bad-deadlines").dry_run();
    for (key, value, cause) in [
        (DELETE_AFTER, "forever", "write \"never\""),
        (DELETE_AFTER, "-5m", "not between"),
        (DELETE_AFTER, "0s", "at once"),
        (DELETE_AFTER, "1M", "minutes or months"),
        (DELETE_AFTER, "30", "with a unit"),
        (DELETE_AT, "2099-02-01T18:00:00", "no time zone"),
        (DELETE_AT, "2099-02-30", "not a date that exists"),
    ] {
        let message = ns.try_create(&config_map("a").with_annotation(key, value)).denied(&[key, cause]);
        let example = message.split_once("Example: ").unwrap().1.split('"').nth(1).unwrap();
        assert_eq!(ns.try_create(&config_map("a").with_annotation(key, example)).quiet().owners().len(), 1);
    }
}

#[test]
fn a_label_or_another_tools_word_gets_a_warning_that_names_the_annotation() {
    let ns = Sandbox::shared().namespace("wrong-keys").dry_run();
    let meant = format!("the annotation {DELETE_AFTER}");
    ns.try_create(&config_map("a").with_label(DELETE_AFTER, "1h"))
        .warned(&["label", &meant])
        .assert_unowned();
    ns.try_create(&ns.namespace_object().named("new").with_label(DELETE_AFTER, "1h")).warned(&[&meant]);
    for (key, meant) in [
        ("ttl", DELETE_AFTER),
        ("expires", DELETE_AT),
        ("expire-after", DELETE_AFTER),
        ("deleteAt", DELETE_AT),
        ("keep", "delete-with: none"),
    ] {
        let manifest = config_map("a").with_annotation(&format!("ownerstamp.io/{key}"), "1h");
        ns.try_create(&manifest).warned(&["[unknown-key]", meant]).assert_unowned();
    }
}
