//! `scan` and `tree` read references and finalizers as the garbage collector does.

use crate::support::*;

fn said_to_go(ns: &Session, root: &Value) -> Vec<String> {
    let tree = ns.ownerstamp(&["tree", root.kind(), root.name(), "-ojson"]).json();
    let going = tree["dependents"].as_array().unwrap().iter().filter(|it| it["fate"] == "goes");
    going.map(|it| it["name"].as_str().unwrap().into()).collect()
}

#[test]
fn a_kind_in_lower_case_is_followed_and_one_in_upper_case_is_not() {
    let ns = Sandbox::shared().namespace("kind-case");
    let owner = ns.create(&service("web"));
    let [lower, upper] = [("lower", "service"), ("upper", "SERVICE")].map(|(name, kind)| {
        ns.create(&config_map(name).owned_by(&owner.clone().with(json!({"kind": kind}))))
    });

    let warns = |stored: &Value| {
        !ns.dry_run().try_create(&stored.clone().exported().named("new")).warnings.is_empty()
    };
    assert!(warns(&upper) && !warns(&lower));
    let broken = ns.ownerstamp(&["scan", "-oname", "--only=broken-reference"]).success();
    assert_eq!(broken, "configmap/upper\n");
    assert_eq!(said_to_go(&ns, &owner), ["lower"]);

    ns.delete(&owner);
    ns.assert_goes(&lower);
    ns.assert_not_collected(&[&upper]);
}

#[test]
fn the_orphan_finalizer_ends_a_cascade_anywhere_but_at_its_root() {
    let ns = Sandbox::shared().namespace("mid-orphan");
    let orphaning = |name| config_map(name).with(json!({"metadata": {"finalizers": ["orphan"]}}));
    let root = ns.create(&orphaning("root"));
    let [middle, plain] = [orphaning("middle"), config_map("plain")].map(|it| ns.create(&it.owned_by(&root)));
    let kept = ns.create(&config_map("kept").owned_by(&middle));
    let twin = ns.create(&config_map("twin").owned_by(&plain));
    // The collector frees only the dependents that it has heard of.
    ns.assert_not_collected(&[&kept]);

    assert_eq!(said_to_go(&ns, &root), ["middle", "plain", "twin"]);

    ns.delete(&root);
    [&middle, &twin].into_iter().for_each(|object| ns.assert_goes(object));
    ns.assert_not_collected(&[&kept]);
}
