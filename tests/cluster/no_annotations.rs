//! What a ServiceAccount creates gets labels and a limit but no annotation, and behaves as if it had a record.

use crate::support::*;

const LIMIT: &str = "ownerstamp.io/stamped-limit";
const ALL_VERBS: &[&str] = &["create", "get", "patch", "update"];

fn has_annotations_of_ours(stored: &Value) -> bool {
    stored["metadata"]["annotations"].to_string().contains("\"ownerstamp.io/")
}

/// Zalando's postgres-operator replaces a StatefulSet that has an annotation unknown to it.
#[test]
fn an_operator_finds_no_annotation_of_ours_however_it_writes() {
    let ns = Sandbox::shared().namespace("postgres");
    let operator = ns.new_account("operator", ALL_VERBS);
    for manifest in [stateful_set("db"), deployment("pooler"), widget("cluster")] {
        let created = operator.try_create(&manifest).quiet();
        assert_eq!(created.label(CREATED_BY), Some(&*format!("{}.operator", ns.namespace)));
        let later = [
            operator.replace(&manifest),
            operator.patch(&manifest, &json!({"spec": {"replicas": 2}})),
            ns.label(&manifest, CREATED_BY, "someone.else"),
            ns.annotate(&manifest, ADOPT, "true"),
        ];
        for stored in later.iter().chain([&created]) {
            assert!(stored.is_stamped() && !has_annotations_of_ours(stored), "{stored}");
            assert_eq!(stored.stamps(), created.stamps());
        }
    }
    let pooler = ns.read(&deployment("pooler"));
    assert_eq!((pooler.history_limit(), pooler.label(LIMIT)), (Some(2), Some("2")));
    assert!(ns.ownerstamp(&["tree", "deployment/pooler"]).success().contains(&ns.user_name("operator")));
    assert_eq!(ns.ownerstamp(&["scan", "-o=name", "--only=unstamped"]).stdout, "");
}

#[test]
fn a_person_a_declaration_and_a_name_that_no_label_can_spell_get_annotations() {
    let ns = Sandbox::shared().namespace("annotated");
    let long_name = "x".repeat(63);
    let [operator, long] = ["operator", &long_name].map(|name| ns.new_account(name, ALL_VERBS));
    let declaring = deployment("declaring").with_annotation(HISTORY_LIMIT, "4");
    for (stored, creator) in [
        (ns.create(&deployment("by-a-person")), "admin".into()),
        (long.create(&deployment("long")), ns.user_name(&long_name)),
        (operator.create(&declaring), ns.user_name("operator")),
    ] {
        assert_eq!((stored.annotation(CREATOR), stored.label(LIMIT)), (Some(&*creator), None));
    }
}

#[test]
fn a_declaration_that_comes_with_a_rollout_ties_it_and_keeps_its_creator_and_limit() {
    let ns = Sandbox::shared().namespace("declared-later");
    ns.create(&service("app"));
    let ci = ns.new_account("ci", ALL_VERBS);
    let [_, plain] = ["web", "plain"].map(|name| ci.apply(&deployment(name)));
    let tied = ci.try_apply(&deployment("web").version(1).delete_with("service/app").delay("1s")).quiet();
    assert_eq!((tied.annotation(CREATOR), tied.label(LIMIT)), (Some(&*ns.user_name("ci")), None));
    assert_eq!(
        ci.replace(&deployment("web").delete_with("service/app").delay("1s")).history_limit(),
        Some(2)
    );

    ns.await_anchor(&tied, "Bound");
    ns.delete(&service("app"));
    ns.assert_goes(&tied);
    ns.assert_stay(&[&plain]);
}

#[test]
fn a_10_that_was_chosen_survives_adoption_and_a_restore_and_one_that_was_not_does_not() {
    let ns = Sandbox::shared().namespace("chosen");
    let ci = ns.new_account("ci", ALL_VERBS);
    let explicit = ci.apply(&deployment("explicit").with_history_limit(10));
    let ours = ci.create(&deployment("ours"));
    let patched = ci.create(&deployment("patched"));
    ns.kubectl(&["patch", "deployment/patched", "-p", r#"{"spec":{"revisionHistoryLimit":10}}"#]).success();
    let patched = ns.annotate(&patched, ADOPT, "true");

    let restored = [explicit, patched, ours].map(|stored| {
        assert!(!has_annotations_of_ours(&stored), "{stored}");
        ci.dry_run().create(&stored.exported().named("restored").with_history_limit(10)).history_limit()
    });
    assert_eq!(restored, [Some(10), Some(10), Some(2)]);
}

#[test]
fn a_later_rule_knows_the_creator_and_a_restore_does_not_go_with_whoever_restored_it() {
    let sandbox = Sandbox::exclusive("{}");
    let ns = sandbox.namespace("later-rule");
    let [ci, other] = ["ci", "other"].map(|name| ns.new_account(name, ALL_VERBS));
    let [by_ci, by_other] = [(&ci, "a"), (&other, "b")].map(|(user, name)| user.create(&deployment(name)));
    let widget_backup = ci.create(&widget("w")).exported().named("restored");

    sandbox.set_policy(
        "rules:
  - {match: {creators: ['*:ci']}, historyLimit: 1}
  - {name: own, match: {kinds: [Widget]}, deleteWith: creator}",
    );
    let limits = [by_ci, by_other].map(|stored| ns.annotate(&stored, ADOPT, "true").history_limit());
    assert_eq!(limits, [Some(1), Some(2)]);
    other.try_create(&widget_backup).warned(&["[copy]"]).assert_unowned();
    assert_eq!(other.create(&widget("new")).owners().len(), 1);
}

/// Some operators put their resource's labels into a StatefulSet's selector, which can never change.
#[test]
fn a_custom_resource_keeps_its_labels_through_a_restore_and_a_change_of_its_application() {
    let ns = Sandbox::shared().namespace("settled");
    let original = ns.create(&widget("redis").with_label("app.kubernetes.io/name", "redis"));
    let restored = ns.new_account("velero", ALL_VERBS).create(&original.clone().exported().named("restored"));
    assert_eq!(restored["metadata"]["labels"], original["metadata"]["labels"]);
    let renamed = ns.label(&restored, "app.kubernetes.io/name", "cache");
    assert_eq!((renamed.label(APP), renamed.label(CREATED_BY)), (Some("redis"), Some("admin")));

    let workload = ns.create(&deployment("redis").with_label("app.kubernetes.io/name", "redis"));
    assert_eq!(ns.label(&workload, "app.kubernetes.io/name", "cache").label(APP), Some("cache"));
}

#[test]
fn release_and_adopt_work_on_labels_alone() {
    let ns = Sandbox::shared().namespace("bare-release");
    let web = ns.new_account("ci", ALL_VERBS).create(&deployment("web"));
    ns.ownerstamp(&["release", "--apply"]).success();
    assert_eq!(ns.read(&web)["metadata"]["labels"], json!({MANAGED: "false"}));
    ns.ownerstamp(&["adopt", "--apply", "--include-opted-out"]).success();
    let adopted = ns.read(&web);
    assert!(adopted.is_stamped() && adopted.history_limit() == Some(2), "{adopted}");
}
