use proptest::{
    collection::btree_map,
    option,
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};

use super::*;

const POLICIES: [&str; 5] = [
    "rules: [{name: r, match: {selector: {matchLabels: {team: t}}}, deleteAfter: 3h}]",
    "",
    "mode: audit",
    "rules: [{labels: {team: none}, historyLimit: 1}, {match: {controlled: true}, historyLimit: 3}]",
    "rules: [{name: r, deleteWith: {kind: Service, nameFrom: $.spec.app}}]",
];

fn entries(choices: &'static [(&str, &[&str])], other_value: &'static str) -> impl Strategy<Value = Value> {
    let known = choices
        .iter()
        .map(|(key, values)| option::weighted(0.25, (Just(*key), select(*values))))
        .collect::<Vec<_>>();
    (known, btree_map("([a-z~]{1,3}/)?[a-z]{1,3}", other_value, 0..3), any::<bool>()).prop_map(
        |(known, others, is_absent)| {
            let known = known.into_iter().flatten().map(|(key, value)| (key.to_owned(), value.to_owned()));
            let map: serde_json::Map<_, _> =
                known.chain(others).map(|(key, value)| (key, value.into())).collect();
            if map.is_empty() && is_absent { Value::Null } else { map.into() }
        },
    )
}

pub fn objects() -> impl Strategy<Value = Value> {
    let labels = entries(
        &[
            ("app", &["a", ""]),
            ("juju-app", &["j"]),
            ("team", &["t"]),
            (names::MANAGED, &["true", "false", "x"]),
            (names::APP, &["forged"]),
            (names::LIMIT, &["2", "manifest", "x"]),
        ],
        "[a-z]{0,5}",
    );
    let annotations = entries(
        &[
            (names::DELETE_WITH, &["svc/a", "svc/a, other/deploy/b", "none", "gadget/g", "clusterrole/a:b"]),
            (names::DELETE_AFTER, &["1h", "2h", "never"]),
            (names::DELETE_AT, &["2099-01-01", "2001-01-01", "never"]),
            (names::DELETE_DELAY, &["0s", "5m"]),
            (names::HISTORY_LIMIT, &["0", "10"]),
            (names::APPLY_NUMBER, &["1", "2"]),
            (names::PRUNE_BELOW, &["1", "2"]),
            (
                names::STAMPED,
                &[
                    "garbled",
                    r#"{"v":1,"limit":5,"labels":["team"],"uids":["o"]}"#,
                    r#"{"v":1,"kind":"Parent"}"#,
                ],
            ),
            (names::CREATOR, &["forged"]),
            ("helm.sh/resource-policy", &["keep"]),
        ],
        ".{0,10}",
    );
    let references = option::weighted(0.2, any::<bool>()).prop_map(|controller| {
        json!(controller.map(|controller| [
            json!({"apiVersion": "v1", "kind": "Other", "name": "o", "uid": "o", "controller": controller})
        ]))
    });
    let name = option::of("[a-z0-9]([-.a-z0-9]{0,250}[a-z0-9])?");
    (labels, annotations, references, name, select(&[0, 2, 5, 10][..]), select(&["a", "b"][..])).prop_map(
        |(labels, annotations, references, name, limit, app)| {
            let metadata = json!({"name": name, "labels": labels, "annotations": annotations, "ownerReferences": references});
            let spec = json!({"revisionHistoryLimit": limit, "app": app, "selector": {"matchLabels": {"a": "b"}}});
            deployment().with(json!({"metadata": metadata, "spec": spec}))
        },
    )
}

fn worlds() -> impl Strategy<Value = (&'static str, String)> {
    (
        select(&POLICIES[..]),
        prop_oneof![
            ".{0,300}",
            "system:serviceaccount:[a-z-]{1,63}:[a-z.-]{1,253}",
            "system:serviceaccount:ns:[ab]"
        ],
    )
}

/// The API server's rule, written out apart from `LabelValue`.
fn has_legal_labels(stored: &Stored) -> bool {
    let legal = regex::bytes::Regex::new("(?-u)^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$").unwrap();
    let mut values =
        stored.object["metadata"]["labels"].as_object().into_iter().flat_map(|labels| labels.values());
    values.all(|value| legal.is_match(value.as_str().unwrap().as_bytes()))
}

fn without_limit(object: &Value) -> Value {
    object["spec"].with(json!({"revisionHistoryLimit": null}))
}

proptest! {
    #![proptest_config(Config { cases: 512, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_create_is_legal_leaves_the_pods_alone_and_is_stamped_once((policy, user) in worlds(), new in objects()) {
        let world = World { user, ..world(policy) };
        let stored = world.create(&new);
        prop_assert!(has_legal_labels(&stored));
        prop_assert_eq!(without_limit(&stored.object), without_limit(&new));
        prop_assert_eq!(&world.create(&stored.object).object, &stored.object);
        prop_assert_eq!(&world.update(&stored, &stored.object).object, &stored.object);
    }

    #[test]
    fn an_update_is_legal_leaves_the_pods_alone_and_is_stamped_once((policy, user) in worlds(), old in objects(), new in objects()) {
        let world = World { user, ..world(policy) };
        let old = world.create(&old);
        let stored = world.update(&old, &new);
        prop_assert!(has_legal_labels(&stored));
        prop_assert_eq!(without_limit(&stored.object), without_limit(&new));
        prop_assert_eq!(&world.update(&stored, &stored.object).object, &stored.object);
    }

    #[test]
    fn what_goes_when_unused_is_stamped_once_and_never_against_a_firm_marker((policy, user) in worlds(), old in objects(), new in objects(), is_flux in any::<bool>()) {
        let world = World { user, ..world(policy) };
        let [old, new] = [old, new].map(|it| {
            let metadata = it["metadata"].with(json!({"labels": {names::LIMIT: null}}));
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
        });
        let new = new.annotated(names::DELETE_WHEN, "unused").annotated("kustomize.toolkit.fluxcd.io/prune", if is_flux { "disabled" } else { "enabled" });
        for stored in [world.create(&new), world.update(&world.create(&old), &new)] {
            prop_assert_eq!(&world.update(&stored, &stored.object).object, &stored.object);
            let is_kept = new["metadata"]["annotations"]["helm.sh/resource-policy"].is_string();
            prop_assert!(!is_kept || stored.owner_kinds().iter().all(|kind| *kind == "Other"));
        }
    }

    #[test]
    fn a_kept_object_never_has_a_reference_of_ours((policy, user) in worlds(), old in objects(), change in objects()) {
        let world = World { user, ..world(policy) };
        let old = world.create(&old);
        let stored = world.update(&old, &old.with(change).annotated("helm.sh/resource-policy", "keep"));
        prop_assert!(stored.owner_kinds().iter().all(|kind| *kind == "Other"));
    }
}
