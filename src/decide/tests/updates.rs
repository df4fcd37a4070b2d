use super::*;

const BY_APP: &str = "rules: [{name: r, deleteWith: {kind: Deployment, nameFrom: $.spec.app}}]";

fn tied() -> Stored {
    world("").create(&deployment().declaring("svc/a"))
}

fn rolled_out(old: &Stored) -> Stored {
    world("").update(old, &old.with(json!({"spec": {"template": {"spec": {"image": "v2"}}}})))
}

/// What `kubectl rollout undo` sends: a ReplicaSet's annotations in place of the Deployment's.
fn undone(old: &Stored, annotations: &Value) -> Stored {
    let mut new = old.object.clone();
    new["metadata"]["annotations"] = annotations["metadata"]["annotations"].clone();
    world("").update(old, &new)
}

#[test]
fn a_replace_gets_back_every_stamp_and_the_order_of_references() {
    let other = json!({"apiVersion": "v1", "kind": "Other", "name": "o", "uid": "o"});
    let mut old = tied();
    old.object["metadata"]["ownerReferences"].as_array_mut().unwrap().push(other.clone());
    let manifest = deployment().declaring("svc/a").with(json!({"metadata": {"ownerReferences": [other]}}));
    assert_eq!(world("").update(&old, &manifest).object, old.object);
}

#[test]
fn a_reference_that_nothing_calls_for_comes_off_in_every_mode() {
    let old = tied();
    for world in [world(""), world("mode: audit"), world("").in_namespace(&[(names::MANAGED, "false")])] {
        assert_eq!(world.update(&old, &old.labelled("a", "b")).owner_kinds(), ["Anchor"]);
        for new in [
            old.annotated(names::DELETE_WITH, Value::Null),
            old.declaring("none"),
            old.annotated("helm.sh/resource-policy", "keep"),
            old.labelled(names::MANAGED, "False"),
        ] {
            let stored = world.update(&old, &new);
            assert_eq!((stored.references().len(), stored.label(names::OWNER_NAME)), (0, None), "{new}");
        }
    }
}

#[test]
fn a_reference_that_is_removed_by_hand_comes_back_with_a_warning() {
    let stored = world("").update(&tied(), &tied().with(json!({"metadata": {"ownerReferences": null}})));
    assert_eq!((stored.said(Level::Warn), stored.object), (vec![Reason::PutBack], tied().object));
}

#[test]
fn a_declaration_that_was_missed_takes_effect_at_the_next_update() {
    let caught_up = |missed: Value| world("").update(&Stored::unstamped(missed.clone()), &missed);
    assert_eq!(caught_up(tied().declaring("svc/b")).anchor().owners[0].name, "b");
    assert_eq!(caught_up(tied().annotated(names::DELETE_DELAY, "1h")).anchor().delay_seconds, 3600);
    let unstamped = caught_up(deployment().declaring("svc/a"));
    assert_eq!((unstamped.owner_kinds(), unstamped.limit()), (vec!["Anchor"], Some(10)));

    for depends_on_who_asked in ["creator", "creator-pod", "other/svc/a", "namespace/ns"] {
        let stored = caught_up(tied().declaring(depends_on_who_asked));
        assert_eq!((stored.references().len(), stored.said(Level::Warn)), (0, vec![Reason::OwnerUnresolved]));
    }
}

#[test]
fn a_reference_that_the_collector_took_off_stays_off() {
    let orphan = Stored::unstamped(tied().with(json!({"metadata": {"ownerReferences": null}})));
    for new in [deployment().declaring("svc/a"), tied().object] {
        assert!(world("").update(&orphan, &new).references().is_empty());
    }
}

#[test]
fn a_sent_record_has_no_say_over_stored_references() {
    let other = json!([{"apiVersion": "v1", "kind": "Other", "name": "o", "uid": "o"}]);
    let old = world("").create(&widget().with(json!({"metadata": {"ownerReferences": other}})));
    assert_eq!(
        world("").update(&old, &old.annotated(names::STAMPED, r#"{"v":1,"uids":["o"]}"#)).object,
        old.object
    );
}

#[test]
fn an_unstamped_object_stays_so_until_it_declares_or_is_adopted() {
    let old = Stored::unstamped(deployment());
    let touched = old.labelled("a", "b");
    assert_eq!(world("").update(&old, &touched).object, touched);
    let declared = old.declaring("svc/a");
    for (new, limit) in [(declared.annotated(names::ADOPT, "true"), 2), (declared, 10)] {
        let stored = world("").update(&old, &new);
        assert_eq!(
            (stored.limit(), stored.owner_kinds(), stored.label(names::CREATED_BY)),
            (Some(limit), vec!["Anchor"], None)
        );
        assert!(stored.object["metadata"]["annotations"][names::ADOPT].is_null());
    }
}

#[test]
fn a_released_object_is_tied_again_only_by_adoption() {
    let released = world("").update(&tied(), &tied().labelled(names::MANAGED, "false"));
    assert_eq!(released.object["metadata"]["labels"], json!({names::MANAGED: "false"}));
    let back = world("").update(&released, &released.labelled(names::MANAGED, Value::Null));
    assert!(world("").update(&back, &back.labelled("a", "b")).references().is_empty());
    assert_eq!(world("").update(&back, &back.annotated(names::ADOPT, "true")).owner_kinds(), ["Anchor"]);
}

#[test]
fn an_undo_that_removes_a_keep_marker_gives_no_owner() {
    let first = tied();
    let kept = world("").update(&first, &first.annotated("helm.sh/resource-policy", "keep"));
    let undone = undone(&kept, &first.object);
    assert_eq!((undone.references().len(), undone.said(Level::Warn)), (0, vec![Reason::OutdatedRecord]));
    assert_eq!(
        world("").update(&kept, &kept.annotated("helm.sh/resource-policy", Value::Null)).owner_kinds(),
        ["Anchor"]
    );
}

#[test]
fn a_replace_that_drops_a_protection_gives_no_owner_and_an_edit_warns() {
    for protected in [tied().annotated("helm.sh/resource-policy", "keep"), tied().declaring("none")] {
        let kept = world("").update(&tied(), &protected);
        let replaced = world("").update(&kept, &deployment().declaring("svc/a"));
        assert!(replaced.references().is_empty() && replaced.said(Level::Warn).contains(&Reason::KeepMarker));
        let edited = world("")
            .update(&kept, &kept.declaring("svc/a").annotated("helm.sh/resource-policy", Value::Null));
        assert_eq!(
            (edited.owner_kinds(), edited.said(Level::Warn)),
            (vec!["Anchor"], vec![Reason::KeepMarker])
        );
    }
}

#[test]
fn an_undo_that_restores_a_withdrawn_declaration_gives_no_owner() {
    let withdrawn = world("").update(&tied(), &tied().annotated(names::DELETE_WITH, Value::Null));
    let replica_set = withdrawn.declaring("svc/a");
    assert!(undone(&rolled_out(&withdrawn), &replica_set).references().is_empty());
}

#[test]
fn nor_does_one_after_a_rollout_that_was_missed_or_to_a_revision_from_before_the_first_stamp() {
    let withdrawn = world("").update(&tied(), &tied().annotated(names::DELETE_WITH, Value::Null));
    let missed = Stored::unstamped(withdrawn.with(json!({"spec": {"template": {"spec": {"image": "v2"}}}})));
    let revision = withdrawn.declaring("svc/a");
    assert_eq!(world("").update(&missed, &revision).said(Level::Warn), [Reason::OutdatedRecord]);

    let unrecorded = revision.annotated(names::STAMPED, Value::Null);
    assert!(world("").update(&rolled_out(&withdrawn), &unrecorded).references().is_empty());
    let unseen = Stored::unstamped(revision.clone());
    assert!(world("").update(&unseen, &revision).references().is_empty());
}

#[test]
fn an_undo_that_changes_no_owner_keeps_it() {
    assert_eq!(undone(&rolled_out(&tied()), &tied().object).references(), tied().references());
}

#[test]
fn the_highest_apply_number_counts() {
    let numbered = |old: &Stored, number| world("").update(old, &old.annotated(names::APPLY_NUMBER, number));
    let seventh = numbered(&tied(), "7");
    assert_eq!(numbered(&seventh, "3").references(), seventh.references());
    assert_eq!(numbered(&seventh, "8").anchor().apply_number, Some(8));
}

#[test]
fn a_reference_outlives_its_rule_unless_the_object_says_to_keep_it() {
    let old = world(BY_APP).create(&widget());
    assert_eq!(world("").update(&old, &old.labelled("a", "b")).references(), old.references());
    assert!(
        world("").update(&old, &old.annotated("helm.sh/resource-policy", "keep")).references().is_empty()
    );
    assert_eq!(
        world(BY_APP).update(&old, &old.with(json!({"spec": {"app": "b"}}))).anchor().owners[0].name,
        "b"
    );
}

#[test]
fn prune_below_is_raised_only_on_its_own() {
    let old = world("").create(&widget().annotated(names::PRUNE_BELOW, "2"));
    let after = |new: Value| {
        world("").update(&old, &new).object["metadata"]["annotations"][names::PRUNE_BELOW].clone()
    };
    let raised = old.annotated(names::PRUNE_BELOW, "3");
    let fields = json!({"f:metadata": {"f:annotations": {"f:ownerstamp.io/prune-below": {}}}});
    assert_eq!(after(raised.clone()), "3");
    assert_eq!(after(raised.with(json!({"spec": {"app": "b"}}))), "2");
    assert_eq!(after(raised.annotated(names::LAST_APPLIED, raised.to_string())), "2");
    assert_eq!(
        after(
            raised.with(json!({"metadata": {"managedFields": [{"operation": "Apply", "fieldsV1": fields}]}}))
        ),
        "2"
    );
    assert_eq!(after(old.annotated(names::PRUNE_BELOW, "1").with(json!({"spec": {"app": "b"}}))), "1");
}

#[test]
fn prune_below_is_confirmed_only_as_far_as_it_was_seen_raised() {
    let old = world("")
        .create(&widget().with(json!({"metadata": {"uid": "u"}})).annotated(names::PRUNE_BELOW, "2"));
    let confirmation = |it: &Stored| it.object["metadata"]["annotations"][names::PRUNE_CONFIRMED].clone();
    assert_eq!((confirmation(&old), old.said(Level::Warn)), (Value::Null, vec![Reason::PruneNotLast]));
    assert!(confirmation(&world("").update(&old, &old.annotated(names::PRUNE_CONFIRMED, "u/2"))).is_null());

    let raised = world("").update(&old, &old.annotated(names::PRUNE_BELOW, "3"));
    let after = |key, value: Value| confirmation(&world("").update(&raised, &raised.annotated(key, value)));
    assert_eq!(after(names::PRUNE_CONFIRMED, Value::Null), "u/3");
    assert_eq!(after(names::PRUNE_BELOW, "1".into()), "u/1");
    assert!(after(names::PRUNE_BELOW, Value::Null).is_null());
}

#[test]
fn adopt_false_takes_off_our_references_for_good_and_changes_nothing_else() {
    let old = tied();
    let untied = world("").update(&old, &old.object.annotated("ownerstamp.io/adopt", "false"));
    assert_eq!(untied.object, old.with(json!({"metadata": {"ownerReferences": null}})));
    assert!(rolled_out(&untied).references().is_empty());
}
