use super::*;

const REQUIRE: &str =
    "rules: [{name: teams, labels: {site: a}, require: {labels: {team: '[a-z]+', site: a}}}]";

#[test]
fn a_malformed_value_is_denied_when_written_and_blocks_no_later_update() {
    for key in names::DECLARATIONS {
        let bad = widget().annotated(key, "-1");
        assert_eq!(world("").create(&bad).said(Level::Deny), [Reason::MalformedDeclaration]);
        assert!(world("").create(&bad.labelled(names::MANAGED, "false")).decision.is_denied());
        assert!(!world("").decide(mutate, &bad.labelled("a", "b"), Some(&bad)).decision.is_denied());
    }
}

#[test]
fn a_malformed_delay_that_got_in_gives_no_owner() {
    let old = Stored::unstamped(widget().declaring("svc/a").annotated(names::DELETE_DELAY, "1 fortnight"));
    assert!(world("").update(&old, &old.annotated(names::ADOPT, "true")).references().is_empty());
}

#[test]
fn require_denies_new_objects_and_updates_that_take_away() {
    let denies = |new: &Value, old| world(REQUIRE).decide(validate, new, old).decision.is_denied();
    let (bare, good) = (widget(), widget().labelled("team", "blue").labelled("site", "a"));
    assert!(
        denies(&bare, None) && denies(&good.labelled("team", "blue2"), None) && denies(&bare, Some(&good))
    );
    assert!(denies(&bare.labelled(names::MANAGED, "false"), None));
    assert!(!denies(&good, None) && !denies(&bare.labelled("a", "b"), Some(&bare)));
}

#[test]
fn audit_mode_does_not_miss_a_label_that_it_would_have_added() {
    let audit = world(&format!("mode: audit\n{REQUIRE}"));
    assert_eq!(audit.create(&widget()).said(Level::Warn), [Reason::Labelled, Reason::RequiredLabel]);
    assert_eq!(audit.create(&widget().labelled("team", "blue")).said(Level::Warn), [Reason::Labelled]);
}

#[test]
fn a_new_reference_is_broken_only_when_that_is_certain() {
    let warns = |presence, uid| {
        let new = widget().with(json!({"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "Service", "name": "a", "uid": uid}]}}));
        !world("").seeing(owner("", "Service", "a"), presence).create(&new).said(Level::Warn).is_empty()
    };
    let living = || Presence::Exists(Living { uid: "a".into(), ..Living::default() });
    assert!(warns(Presence::Gone, "a") && warns(living(), "stale"));
    assert!(!warns(living(), "a") && !warns(Presence::Unknown("403".into()), "a"));
}

#[test]
fn a_reference_to_an_owner_that_is_gone_is_harmless_beside_another_owner() {
    let to = |name| json!({"apiVersion": "v1", "kind": "Service", "name": name, "uid": name});
    let world = ["a", "b"]
        .into_iter()
        .fold(world(""), |it, name| it.seeing(owner("", "Service", name), Presence::Gone));
    let warnings = |new: &Value| world.create(new).said(Level::Warn).len();
    let owned_by = |names: [_; 2]| deployment().with(json!({"metadata": {"ownerReferences": names.map(to)}}));
    assert_eq!(warnings(&owned_by(["a", "b"])), 2);
    assert_eq!(warnings(&owned_by(["a", "living"])), 0);
    assert_eq!(warnings(&owned_by(["a", "b"]).declaring("svc/living")), 0);
}

#[test]
fn audit_mode_checks_the_limit_that_it_would_have_stamped() {
    let audit = world("{mode: audit, checks: {historyAbove: {max: 5, action: deny}}}");
    let finds = |new: &Value| audit.create(new).said(Level::Warn).contains(&Reason::HistoryAbove);
    assert!(!finds(&deployment()));
    assert!(finds(&deployment().with(json!({"spec": {"revisionHistoryLimit": 6}}))));
    assert!(finds(&deployment().annotated(names::HISTORY_LIMIT, "6")));
}

#[test]
fn the_cure_for_a_high_limit_names_its_source_and_loses_no_history() {
    let cure = |policy, new: &Value| {
        let notes = world(policy).create(new).decision.notes;
        notes.into_iter().find(|note| note.reason == Reason::HistoryAbove).unwrap().message
    };
    let own = deployment().with(json!({"spec": {"revisionHistoryLimit": 50}}));
    assert!(cure("", &own).ends_with(r#"also annotate ownerstamp.io/history-limit: "10""#));
    assert!(
        cure("", &deployment().annotated(names::HISTORY_LIMIT, "50"))
            .contains("set ownerstamp.io/history-limit")
    );
    assert!(cure("rules: [{name: big, historyLimit: 50}]", &deployment()).contains("of rule big"));
}
