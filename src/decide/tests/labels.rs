use super::*;

const TEAMS: &str = "rules: [{labelsFromNamespace: [team], labels: {team: unassigned}}]";

#[test]
fn what_a_client_sends_under_our_keys_is_overwritten() {
    let forged = names::LABELS.iter().fold(deployment(), |new, key| new.labelled(key, "forged"));
    let stored = world("").create(&forged.annotated(names::CREATOR, "forged"));
    assert_eq!(stored.object, world("").create(&deployment()).object);
    assert_eq!(
        (stored.label(names::APP), stored.label(names::CREATED_BY)),
        (Some("web"), Some("ns.deployer"))
    );

    let intruder = World { user: "intruder".into(), ..world("") };
    let again = stored.labelled(names::CREATED_BY, "intruder").annotated(names::CREATOR, "intruder");
    assert_eq!(intruder.update(&stored, &again).object, stored.object);
}

#[test]
fn a_generated_name_gives_the_same_app_before_and_after_it_is_known() {
    let old =
        world("").create(&deployment().with(json!({"metadata": {"name": null, "generateName": "web-"}})));
    let named = Stored::unstamped(old.with(json!({"metadata": {"name": "web-x7k2p"}})));
    assert_eq!(
        world("").update(&named, &named.annotated(names::ADOPT, "true")).label(names::APP),
        Some("web")
    );
}

#[test]
fn the_admins_label_comes_from_the_object_the_namespace_or_the_rule() {
    let in_team = world(TEAMS).in_namespace(&[("team", "blue")]);
    assert_eq!(in_team.create(&widget().labelled("team", "own")).label("team"), Some("own"));
    assert_eq!(in_team.create(&widget()).label("team"), Some("blue"));
    assert_eq!(world(TEAMS).create(&widget()).label("team"), Some("unassigned"));
}

#[test]
fn the_admins_label_is_put_back_until_a_user_takes_it_over() {
    let old = world(TEAMS).create(&widget());
    let later = world(TEAMS).in_namespace(&[("team", "blue")]);
    assert_eq!(later.update(&old, &widget()).object, old.object);
    let theirs = later.update(&old, &old.labelled("team", "own"));
    assert_eq!(later.update(&theirs, &theirs.annotated(names::ADOPT, "true")).label("team"), Some("own"));
}

#[test]
fn an_unknown_key_gets_the_nearest_known_one() {
    let stored = world("").create(&widget().annotated("ownerstamp.io/deleteWith", "svc/a"));
    assert!(
        stored
            .decision
            .at(Level::Warn)
            .any(|note| note.message.ends_with("annotation ownerstamp.io/delete-with?"))
    );
}

#[test]
fn an_opt_out_with_another_word_gets_a_warning() {
    assert_eq!(
        world("").create(&widget().labelled(names::MANAGED, "no")).said(Level::Warn),
        [Reason::IgnoredDeclaration]
    );
}

#[test]
fn an_object_at_the_limit_of_annotations_is_let_through() {
    let full = widget().annotated("a", "x".repeat(256 * 1024 - 1));
    let stored = World { user: "alice".into(), ..world("") }.create(&full);
    assert_eq!((stored.object == full, stored.said(Level::Warn)), (true, vec![Reason::AnnotationsFull]));
}
