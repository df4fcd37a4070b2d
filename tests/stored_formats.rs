//! What release 0.1.0 stored opens whole today. The fixtures are what its own binary left in a real cluster;
//! `tests/cluster/upgrade/fixtures.rs` recorded them. If a test here fails, change the code and not them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ownerstamp::anchor::{Anchor, owner_label};
use ownerstamp::decide::{Decision, Edits, Facts, Note, Reason, Record, User};
use ownerstamp::kinds::{Catalog, Kind, split_api_version};
use ownerstamp::object::Object;
use ownerstamp::policy::Policy;
use ownerstamp::rehearsal::Rehearsal;
use ownerstamp::settings::Settings;
use serde_json::{Value, json};

const STAMPED: &str = "ownerstamp.io/stamped";
/// They still have the very reference that they were sent with, and 0.1.0 did not note that it was right.
const COPIES: [&str; 3] = ["adopted-copy", "copy", "copy-direct"];

fn objects() -> Vec<Value> {
    serde_json::from_str(include_str!("fixtures/0.1.0/objects.json")).unwrap()
}

fn anchors() -> Vec<Value> {
    serde_json::from_str(include_str!("fixtures/0.1.0/anchors.json")).unwrap()
}

fn policy() -> Policy {
    Policy::parse("policy.yaml", include_bytes!("fixtures/0.1.0/policy.yaml")).unwrap()
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

fn record(object: &Value) -> Option<&str> {
    object["metadata"]["annotations"][STAMPED].as_str()
}

fn kind(object: &Value) -> Kind {
    let (group, version) = split_api_version(object["apiVersion"].as_str().unwrap());
    Kind::guess(group, version, object["kind"].as_str().unwrap(), object["metadata"]["namespace"].is_string())
}

/// The decision on an update from `old` to `new`, and why the last check would keep `old` in any case.
fn review(old: &Value, new: &Value) -> (Decision, Option<Note>) {
    let catalog = Arc::new(Catalog::offline(objects().iter().map(kind).filter(|kind| kind.custom)));
    let kind = kind(old);
    let rehearsal = Rehearsal {
        policy: &policy(),
        settings: &Settings {
            owner_kinds: vec!["widgets.example.com".parse().unwrap()],
            ..Settings::default()
        },
        kind: catalog.get(&kind.group, &kind.kind).unwrap(),
        namespace: old["metadata"]["namespace"].as_str(),
        user: User { name: "admin", pod: None },
    };
    let texts = [old, new].map(Value::to_string);
    let [old, new] = texts.each_ref().map(|text| Object::parse(text).unwrap());
    let mut facts = Facts::new(catalog.clone());
    let kept = (!old.references().is_empty()).then(|| rehearsal.unwanted_tie(&old, &mut facts)).flatten();
    (rehearsal.mutate(&new, Some(&old), &mut facts), kept)
}

#[test]
fn every_record_is_written_back_as_it_was_read() {
    for object in objects() {
        let stored = record(&object).unwrap_or_else(|| panic!("{} has no record", name(&object)));
        assert_eq!(Record::parse(stored).map(|it| it.to_text()).as_deref(), Some(stored));
    }
}

#[test]
fn every_anchor_keeps_its_spec_status_name_and_labels() {
    let mut states = BTreeSet::new();
    for stored in anchors() {
        let anchor: Anchor = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!(json!(anchor), stored);
        assert_eq!(anchor.spec.name(), name(&stored));
        // An orphaning delete finds an owner's Anchors by these.
        let labels: BTreeMap<_, _> =
            anchor.spec.owners.iter().map(|owner| (owner_label(owner), "")).collect();
        assert_eq!(json!(labels), stored["metadata"]["labels"]);
        states.insert(anchor.status.unwrap().state.name());
    }
    assert_eq!(Vec::from_iter(states), ["Bound", "Leaving", "Waiting"]);
}

#[test]
fn every_rule_has_the_digest_that_it_had() {
    let records = objects().into_iter().filter_map(|it| Record::parse(record(&it)?)?.basis?.rule);
    let stored: BTreeSet<_> = records.map(|id| (id.name, id.digest)).collect();
    let today: BTreeSet<_> = policy().rules.into_iter().map(|rule| (rule.id.name, rule.id.digest)).collect();
    assert_eq!(today, stored);
}

#[test]
fn an_unchanged_update_gets_no_patch_and_the_last_check_finds_the_tie_wanted() {
    for object in objects().iter().filter(|it| !COPIES.contains(&name(it))) {
        let (decision, kept) = review(object, object);
        assert!(!decision.is_denied(), "{}: {decision:?}", name(object));
        assert_eq!(decision.edits, Edits::default(), "{}", name(object));
        // Its rule no longer matches its namespace.
        let expected = (name(object) == "held").then_some(Reason::KeptUnwanted);
        assert_eq!(kept.map(|note| note.reason), expected, "{}", name(object));
    }
}

#[test]
fn a_keep_marker_takes_off_every_reference_that_0_1_0_made() {
    for object in objects().iter().filter(|it| it["metadata"]["ownerReferences"].is_array()) {
        let mut marked = object.clone();
        marked["metadata"]["annotations"]["helm.sh/resource-policy"] = json!("keep");
        assert_eq!(review(object, &marked).0.edits.references, Some(Vec::new()), "{}", name(object));
    }
}

#[test]
fn a_copy_is_kept_until_an_update_vouches_for_it() {
    let objects = objects();
    for copy in COPIES.map(|copy| objects.iter().find(|it| name(it) == copy).unwrap()) {
        let (decision, kept) = review(copy, copy);
        assert_eq!(kept.map(|note| note.reason), Some(Reason::KeptCopy), "{}", name(copy));

        let mut updated = copy.clone();
        let text = copy.to_string();
        ownerstamp::admission::apply(&mut updated, &Object::parse(&text).unwrap(), &decision.edits).unwrap();
        assert_eq!(review(&updated, &updated).1, None, "{}", name(copy));
    }
}
