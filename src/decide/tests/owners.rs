use super::*;

const BY_APP: &str = "rules: [{name: r, deleteWith: {kind: Deployment, nameFrom: $.spec.app}}]";

fn at_once(owners: &str) -> Value {
    widget().declaring(owners).annotated(names::DELETE_DELAY, "0s")
}

#[test]
fn only_one_living_near_declared_owner_without_delay_or_number_is_direct() {
    assert_eq!(
        world("").create(&at_once("svc/a")).references(),
        [json!({"apiVersion": "v1", "kind": "Service", "name": "a", "uid": "a"})]
    );
    let terminating = Presence::Exists(Living { terminating: true, ..Living::default() });
    for stored in [
        world("").create(&widget().declaring("svc/a")),
        world("").create(&at_once("svc/a, svc/b")),
        world("").create(&at_once("other/svc/a")),
        world("").create(&at_once("svc/a").annotated(names::APPLY_NUMBER, "1")),
        world("").seeing(owner("", "Service", "a"), Presence::Gone).create(&at_once("svc/a")),
        world("").seeing(owner("", "Service", "a"), terminating).create(&at_once("svc/a")),
        world(BY_APP).create(&widget().annotated(names::DELETE_DELAY, "0s")),
    ] {
        assert_eq!(stored.owner_kinds(), ["Anchor"], "{}", stored.object);
    }
}

#[test]
fn an_owner_that_cannot_be_resolved_gives_a_warning_and_no_reference() {
    let mut forbidden = world("");
    forbidden
        .facts
        .access
        .insert(OwnerId { namespace: Some("other".into()), ..owner("", "Service", "a") }, Ok(false));
    for stored in [
        forbidden.create(&at_once("other/svc/a")),
        world("")
            .seeing(owner("", "Service", "a"), Presence::Unknown("403".into()))
            .create(&at_once("svc/a")),
        world("").create(&at_once("svc/a, gadget/b")),
        world("").create(&at_once("gadgets.example.com/b")),
        world("").create(&at_once("secret/a")),
        world("").create(&at_once("kube-system/svc/a")),
        world("").create(&at_once("creator-pod")),
        world("").create(&at_once("svc/a").with(json!({"metadata": {"namespace": null}}))),
        world("").create(&deployment().declaring("deploy/web")),
    ] {
        assert!(
            stored.references().is_empty() && stored.said(Level::Warn).contains(&Reason::OwnerUnresolved),
            "{}",
            stored.object
        );
    }
}

#[test]
fn a_rule_gives_no_owner_to_what_is_someone_elses() {
    assert_eq!(world(BY_APP).create(&widget()).anchor().owners, [owner("apps", "Deployment", "a")]);
    let other = json!([{"apiVersion": "v1", "kind": "Other", "name": "o", "uid": "o"}]);
    for new in [
        widget().with(json!({"metadata": {"ownerReferences": other}})),
        widget().with(json!({"metadata": {"managedFields": [{"manager": "argocd-controller"}]}})),
        widget().with(json!({"apiVersion": "snapshot.storage.k8s.io/v1", "kind": "VolumeSnapshot"})),
        widget().annotated("meta.helm.sh/release-name", "r"),
        widget().annotated("helm.sh/resource-policy", "keep"),
        widget().declaring("none"),
    ] {
        assert!(!world(BY_APP).create(&new).owner_kinds().contains(&"Anchor"), "{new}");
    }
}

#[test]
fn a_kind_that_only_a_rule_intercepts_is_tied_no_longer_than_that_rule_stands() {
    let pod = at_once("svc/a").with(json!({"apiVersion": "v1", "kind": "Pod"}));
    let stored = world("rules: [{name: pods, match: {kinds: [Pod]}}]").create(&pod);
    assert_eq!(stored.anchor().rule.as_ref().unwrap().name, "pods");
}

#[test]
fn a_rule_that_names_a_kind_does_not_hand_it_to_other_rules() {
    let map = widget().with(json!({"apiVersion": "v1", "kind": "ConfigMap"}));
    let beside = |rule: &str| {
        world(&format!("rules: [{{name: all, deleteWith: creator, require: {{labels: {{a: b}}}}}}, {rule}]"))
    };
    for rule in ["{mode: audit, match: {kinds: [cm]}}", "{match: {kinds: [cm], namespaces: [elsewhere]}}"] {
        assert_eq!(beside(rule).create(&map).object, map);
        assert!(!beside(rule).decide(validate, &map, None).decision.is_denied());
    }
    let stamped = beside("{match: {kinds: [cm]}}").create(&map);
    assert_eq!((stamped.label(names::MANAGED), stamped.references().len()), (Some("true"), 0));
}

#[test]
fn a_copy_is_resolved_anew_but_has_no_creator() {
    let export = world("").create(&at_once("svc/a")).object;
    let reborn = Presence::Exists(Living { uid: "new".into(), ..Living::default() });
    let restored = world("").seeing(owner("", "Service", "a"), reborn).create(&export);
    assert_eq!((restored.references().len(), &restored.references()[0]["uid"]), (1, &json!("new")));
    assert!(world("mode: audit").create(&export).references().is_empty());

    for with in ["creator", "creator-pod"] {
        let original = world("").by_pod("p").create(&widget().declaring(with));
        assert_eq!(original.references().len(), 1);
        assert!(world("").by_pod("p").create(&original.object).references().is_empty());

        // One webhook entry has taken the stamps off, and the next is called.
        let fields = json!({"f:metadata": {"f:annotations": {format!("f:{}", names::STAMPED): {}}}});
        let sent = original.with(json!({"metadata": {"managedFields": [{"fieldsV1": fields}]}}));
        let stripped = world("mode: audit").by_pod("p").create(&sent).object;
        assert!(stripped["metadata"]["annotations"][names::STAMPED].is_null());
        assert!(world("").by_pod("p").create(&stripped).references().is_empty());
    }
}

#[test]
fn another_pod_of_the_creator_joins_and_a_stranger_does_not() {
    let first = world("").by_pod("one").create(&widget().declaring("creator-pod"));
    let both = world("").by_pod("two").update(&first, &first.object);
    assert_eq!(both.owner_kinds(), ["Pod", "Pod"]);
    assert_eq!(world("").by_pod("two").update(&both, &both.object).object, both.object);
    let stranger = World { user: "system:serviceaccount:ns:other".into(), ..world("").by_pod("three") };
    assert_eq!(stranger.update(&first, &first.object).object, first.object);
}

#[test]
fn a_joining_pod_that_cannot_be_read_frees_the_object_and_a_leaving_one_does_not() {
    let first = world("").by_pod("one").create(&widget().declaring("creator-pod"));
    let joined = |presence| {
        world("").by_pod("two").seeing(owner("", "Pod", "two"), presence).update(&first, &first.object)
    };
    assert!(joined(Presence::Unknown("timeout".into())).references().is_empty());
    assert_eq!(joined(Presence::Gone).object, first.object);
    assert!(world("mode: audit").by_pod("two").update(&first, &first.object).references().is_empty());
    assert_eq!(world("mode: audit").by_pod("one").update(&first, &first.object).object, first.object);
}

#[test]
fn audit_mode_and_a_rule_on_trial_report_and_add_no_owner() {
    for policy in [format!("mode: audit\n{BY_APP}"), BY_APP.replace("name: r", "name: r, mode: audit")] {
        let stored = world(&policy).create(&widget());
        assert!(stored.references().is_empty() && stored.said(Level::Warn).contains(&Reason::OwnerFromRule));
    }
    assert_eq!(world("mode: audit").create(&deployment()).object, deployment());
}
