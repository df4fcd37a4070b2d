use super::*;

fn with_limit(object: &impl Edit, limit: i64) -> Value {
    object.with(json!({"spec": {"revisionHistoryLimit": limit}}))
}

fn managed_by(manager: &str, operation: &str) -> Value {
    let fields = json!({"f:spec": {"f:revisionHistoryLimit": {}}});
    deployment().with(json!({"metadata": {"managedFields": [{"manager": manager, "operation": operation, "fieldsV1": fields}]}}))
}

#[test]
fn the_limit_comes_from_manifest_annotation_rule_juju_and_policy_in_that_order() {
    let world = world("rules: [{match: {selector: {matchLabels: {a: b}}}, historyLimit: 4}]");
    let juju = deployment().labelled("juju-app", "web");
    let ruled = juju.labelled("a", "b");
    let annotated = ruled.annotated(names::HISTORY_LIMIT, "5");
    let limits = [with_limit(&annotated, 6), annotated, ruled, juju, deployment()]
        .map(|new| world.create(&new).limit().unwrap());
    assert_eq!(limits, [6, 5, 4, 0, 2]);
}

#[test]
fn a_10_stays_only_where_it_shows_that_the_manifest_set_it() {
    let applied = deployment().annotated(names::LAST_APPLIED, deployment().to_string());
    for new in [applied, managed_by("kubectl", "Apply"), managed_by("HashiCorp", "Update")] {
        assert_eq!(world("").create(&new).limit(), Some(10), "{new}");
    }
    assert_eq!(world("").create(&managed_by("helm", "Update")).limit(), Some(2));
}

#[test]
fn a_restore_keeps_a_10_that_was_not_ours_and_no_other() {
    let restored = |original: &Value| {
        let export = world("").create(original).with(json!({"metadata": {"managedFields": null}}));
        world("").create(&with_limit(&export, 10)).limit()
    };
    assert_eq!([managed_by("kubectl", "Apply"), deployment()].each_ref().map(restored), [Some(10), Some(2)]);
}

#[test]
fn a_10_that_leaves_the_manifest_stays_until_adoption() {
    let explicit = world("").create(&deployment().annotated(names::LAST_APPLIED, deployment().to_string()));
    let dropped = world("").update(&explicit, &explicit.annotated(names::LAST_APPLIED, "{}"));
    assert_eq!((dropped.limit(), dropped.said(Level::Warn)), (Some(10), vec![]));
    assert_eq!(world("").update(&dropped, &dropped.annotated(names::ADOPT, "true")).limit(), Some(2));
}

#[test]
fn a_10_stays_if_a_tool_patches_it_in_and_not_if_a_client_writes_the_whole_spec() {
    let old = world("").create(&deployment());
    let after = |manager| world("").update(&old, &old.with(managed_by(manager, "Update")));
    for manager in ["kubectl-patch", "kubectl-edit", "helm", "helm-controller", "argocd-controller"] {
        let patched = after(manager);
        assert_eq!((patched.limit(), patched.said(Level::Warn)), (Some(10), vec![]), "{manager}");
        assert_eq!(world("").update(&patched, &patched.annotated(names::ADOPT, "true")).limit(), Some(10));
    }
    for whole in
        [after("juju"), after("kubectl-replace"), world("").update(&old, &managed_by("helm", "Update"))]
    {
        assert_eq!((whole.limit(), whole.said(Level::Warn)), (Some(2), vec![]));
    }
}

#[test]
fn an_update_lowers_our_limit_only_by_a_lower_annotation_of_its_own() {
    let old = world("").create(&deployment().annotated(names::HISTORY_LIMIT, "5"));
    let after = |new: Value| world("").update(&old, &new).limit().unwrap();
    let undone = old.annotated(names::STAMPED, r#"{"v":1,"limit":1}"#).annotated(names::HISTORY_LIMIT, "1");
    let dropped = old.annotated(names::HISTORY_LIMIT, Value::Null);
    assert_eq!([old.annotated(names::HISTORY_LIMIT, "1"), undone, dropped].map(after), [1, 5, 5]);

    let plain = world("").create(&deployment());
    assert_eq!(world("").update(&plain, &plain.labelled("juju-app", "web")).limit(), Some(2));
}

#[test]
fn a_new_policy_changes_a_limit_only_on_adoption() {
    let (old, later) = (world("").create(&deployment()), world("historyLimit: 0"));
    let replaced = later.update(&old, &deployment());
    assert_eq!((replaced.limit(), replaced.said(Level::Warn)), (Some(2), vec![]));
    assert_eq!(later.update(&old, &old.annotated(names::ADOPT, "true")).limit(), Some(0));
}

#[test]
fn a_limit_that_a_user_sets_later_is_theirs_for_good() {
    let old = world("").create(&deployment());
    let theirs = world("").update(&old, &with_limit(&old, 7));
    assert_eq!(world("").update(&theirs, &theirs.annotated(names::ADOPT, "true")).limit(), Some(7));
}

#[test]
fn a_custom_field_is_stamped_only_where_that_keeps_the_object_valid() {
    let world = world("{historyLimit: 0, historyFields: {Widget.example.com: {path: /spec/keep, min: 1}}}");
    assert_eq!(world.create(&widget()).object["spec"]["keep"], 1);
    for spec in [Value::Null, json!("text"), json!({"keep": "all"})] {
        let new = widget().with(json!({"spec": spec}));
        assert_eq!(world.create(&new).object["spec"], new["spec"]);
    }
    assert_eq!(super::world("").create(&widget()).object["spec"], widget()["spec"]);
}

#[test]
fn a_stateful_set_gets_a_limit_only_where_it_can_be_changed_later() {
    let limit_on = |minor| {
        let mut world = world("");
        world.facts.catalog = Arc::new(Catalog::new([], Some(minor)));
        world.create(&deployment().with(json!({"kind": "StatefulSet"}))).limit()
    };
    assert_eq!([32, 33].map(limit_on), [Some(10), Some(2)]);
}

#[test]
fn a_controlled_workload_gets_a_limit_only_from_a_rule_for_such() {
    let parent = json!({"apiVersion": "v1", "kind": "Parent", "name": "p", "uid": "p", "controller": true});
    let child = deployment().with(json!({"metadata": {"ownerReferences": [parent]}})).declaring("svc/a");
    assert_eq!(world("rules: [{historyLimit: 1}]").create(&child).object, child);
    let limited = world("rules: [{match: {controlled: true}, historyLimit: 1}]").create(&child);
    assert_eq!(
        (limited.limit(), limited.label(names::MANAGED), limited.owner_kinds()),
        (Some(1), None, vec!["Parent"])
    );
}
