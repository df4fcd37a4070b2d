//! The entries as the API server chains them, against one decision, over generated writes.

use std::collections::BTreeMap;

use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};
use serde_json::{Value, json};

use super::{Hook, condition::Attributes, wanted};
use crate::{
    decide::{
        Level, mutate,
        tests::{Edit, Stored, World, properties::objects, world},
        validate,
    },
    kinds::{Catalog, Kind, split_api_version},
    names,
};

/// In the chart's order.
const MUTATING: [&str; 3] = ["creates.ownerstamp.io", "stamps.ownerstamp.io", "excluded.ownerstamp.io"];

const POLICIES: [&str; 7] = [
    "rules: [{name: r, match: {kinds: [cm, deploy], selector: {matchLabels: {team: t}}}, deleteAfter: 3h}]",
    "",
    "mode: audit",
    "rules: [{labels: {team: none}, historyLimit: 1}, {match: {controlled: true}, historyLimit: 3}]",
    "rules: [{name: r, deleteWith: {kind: Service, nameFrom: $.spec.app}}]",
    "rules: [{name: r, match: {kinds: [ConfigMap]}, deleteWith: {kind: Service, nameFrom: $.spec.app}, require: {labels: {team: t}, action: warn}}]",
    "{checks: {historyAbove: {max: 4, action: deny}, brokenOwnerReference: deny}, rules: [{match: {namespaces: ['n*']}, require: {labels: {team: t}, deleteWith: true}}]}",
];
const KINDS: [(&str, &str); 3] =
    [("apps/v1", "Deployment"), ("v1", "ConfigMap"), ("example.com/v1", "Widget")];

struct Cluster {
    world: World,
    hooks: Vec<Hook>,
}

impl Cluster {
    fn new(policy: &str) -> Self {
        let world = world(policy);
        let catalog = Catalog::offline([Kind::guess("example.com", "v1", "Widget", true)]);
        Self { hooks: wanted(&world.policy, &catalog, &world.settings), world }
    }

    /// Whether the write meets the entry's condition, and whether that holds.
    fn offer(&self, name: &str, new: &Value, old: Option<&Value>) -> (bool, bool) {
        let hook = self.hooks.iter().find(|hook| hook.name == name).unwrap();
        let (group, version) = split_api_version(new["apiVersion"].as_str().unwrap());
        let kind = Kind::guess(group, version, new["kind"].as_str().unwrap(), true);
        let namespace = new["metadata"]["namespace"].as_str().unwrap();
        let request = json!({
            "operation": if old.is_some() { "UPDATE" } else { "CREATE" },
            "resource": {"group": group, "resource": kind.plural},
            "namespace": namespace,
            "userInfo": {"username": self.world.user},
        });
        let attributes =
            Attributes { object: new, old_object: old.unwrap_or(&Value::Null), request: &request };
        let is_selected = hook
            .selects(attributes, Some(&BTreeMap::from([(names::NAMESPACE_NAME.into(), namespace.into())])));
        (is_selected, is_selected && hook.condition.holds(attributes))
    }

    /// Each entry is offered the object as the earlier ones have patched it.
    fn chain(&self, new: &Value, old: Option<&Value>) -> (Stored, usize) {
        let (mut stored, mut calls) = (Stored::unstamped(new.clone()), 0);
        for name in MUTATING {
            if self.offer(name, &stored.object, old).1 {
                (stored, calls) = (self.world.decide(mutate, &stored.object, old), calls + 1);
            }
        }
        (stored, calls)
    }

    /// Returns the object as it is stored.
    fn assert_as_one_decision(&self, new: &Value, old: Option<&Value>) -> Value {
        let (chained, calls) = self.chain(new, old);
        let decided = self.world.decide(mutate, new, old);
        assert!(calls <= 1, "{calls} entries decided");
        // In an excluded namespace only the label selects, and the last check stands behind what it misses.
        let is_selectable = [Some(new), old]
            .iter()
            .flatten()
            .any(|it| it["metadata"]["labels"][names::OWNER_KIND].is_string());
        if new["metadata"]["namespace"] == "kube-system" && !is_selectable {
            return chained.object;
        }
        assert_eq!(chained.object, decided.object);
        assert_eq!(chained.said(Level::Deny), decided.said(Level::Deny));
        // These repeat what an earlier write was told.
        let is_repeated = old.is_some_and(|old| old["metadata"] == new["metadata"]);
        assert!(
            is_repeated || chained.said(Level::Warn) == decided.said(Level::Warn),
            "{:?}",
            decided.decision.notes
        );

        let is_denied = self.world.decide(validate, &chained.object, old).decision.is_denied();
        assert!(
            !is_denied || self.offer("denials.ownerstamp.io", &chained.object, old).1,
            "a denial is skipped"
        );
        chained.object
    }
}

/// Three versions of one object.
fn histories() -> impl Strategy<Value = (&'static str, [Value; 3])> {
    let namespaces = select(&["ns", "ns", "ns", "kube-system"][..]);
    let versions = [objects(), objects(), objects()];
    (select(&POLICIES[..]), select(&KINDS[..]), namespaces, versions).prop_map(|(policy, (version, kind), namespace, all)| {
        let identity = json!({"apiVersion": version, "kind": kind, "metadata": {"name": "x", "namespace": namespace}});
        (policy, all.map(|it| it.with(identity.clone())))
    })
}

proptest! {
    #![proptest_config(Config { cases: 768, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_chain_of_entries_gives_the_same_object_as_one_decision((policy, [first, second, third]) in histories()) {
        let cluster = Cluster::new(policy);
        let created = cluster.assert_as_one_decision(&first, None);
        let patched = cluster.assert_as_one_decision(&created.with(second.clone()), Some(&created));
        let respecified = patched.with(json!({"spec": third["spec"]}));
        let respecified = cluster.assert_as_one_decision(&respecified, Some(&patched));
        cluster.assert_as_one_decision(&third, Some(&respecified));

        let elsewhere = json!({"metadata": {"namespace": "kube-system"}});
        cluster.assert_as_one_decision(&patched, None);
        cluster.assert_as_one_decision(&patched.with(elsewhere), None);
    }

    #[test]
    fn an_untied_object_meets_one_condition_at_most_and_none_that_fails_closed((_, [first, second, _]) in histories()) {
        let cluster = Cluster::new("presets: [routes]");
        for (new, old) in [(&first, None), (&second, Some(&first))] {
            let offers = cluster.hooks.iter().map(|hook| (hook, cluster.offer(hook.name, new, old).0));
            let met: Vec<_> = offers.filter(|(_, is_met)| *is_met).map(|(hook, _)| hook.name).collect();
            prop_assert!(met.len() <= 1 && met.iter().all(|name| MUTATING.contains(name)), "{met:?}");
        }
    }

    /// With the server down, the write reaches the validating entries as it was sent.
    #[test]
    fn a_write_that_would_change_a_declared_tie_fails_closed((_, [first, second, _]) in histories()) {
        let cluster = Cluster::new("");
        let old = cluster.chain(&first, None).0;
        let new = old.with(json!({"metadata": {"labels": second["metadata"]["labels"], "annotations": second["metadata"]["annotations"]}}));
        let is_tied = old.label(names::OWNER_KIND).is_some();
        let is_changed = cluster.chain(&new, Some(&old.object)).0.references() != old.references();
        prop_assert!(!(is_tied && is_changed) || cluster.offer("ties.ownerstamp.io", &new, Some(&old.object)).1);
        let redeployed = old.with(json!({"spec": second["spec"], "metadata": {"labels": {"version": "2"}}}));
        prop_assert!(!cluster.offer("ties.ownerstamp.io", &redeployed, Some(&old.object)).1);
    }
}
