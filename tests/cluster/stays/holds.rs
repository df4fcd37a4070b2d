//! What keeps an Anchor whose owners are gone and whose delay is over.

use super::*;

const RULE: &str = "name: apps, deleteDelay: 1s";
const MATCH: &str = "match: {kinds: [Gadget.example.com]}";
const OWNER: &str = "deleteWith: {kind: Service, nameFrom: $.spec.app}";

fn policy(parts: &[&str]) -> String {
    format!("rules: [{{{}}}]", parts.join(", "))
}

fn gadget_of(app: &str) -> Value {
    gadget("g").with(json!({"spec": {"app": app}}))
}

/// Under `changed` the rule's dependent outlives its owner and a declared twin, until the rule is back.
fn holds_the_rules_anchors(changed: &str, cause: &str) {
    let original = policy(&[RULE, MATCH, OWNER]);
    let sandbox = Sandbox::exclusive(&original);
    let ns = sandbox.namespace("rule-held");
    let twin = pair(&ns, service("app"));
    let dependent = bound(&ns, gadget_of("app"));

    sandbox.set_policy(changed);
    ns.delete(&twin.owner);
    ns.assert_goes(&twin.dependent);
    await_held(&ns, &dependent, cause);
    assert!(ns.await_event(&ns.anchor_of(&dependent), "Leaving").contains("stay while"));
    assert!(ns.ownerstamp(&["scan", "--only=held"]).success().contains(cause), "{cause}");
    ns.assert_not_collected(&[&dependent]);

    sandbox.set_policy(&original);
    ns.assert_goes(&dependent);
}

#[test]
fn a_rule_that_was_removed() {
    holds_the_rules_anchors("{}", "left the policy");
}

#[test]
fn a_rule_that_was_narrowed() {
    let narrowed = "match: {kinds: [Gadget.example.com], namespaces: [elsewhere]}";
    holds_the_rules_anchors(&policy(&[RULE, narrowed, OWNER]), "no longer matches");
}

#[test]
fn a_rule_that_names_another_owner() {
    let other = "deleteWith: {kind: Deployment, nameFrom: $.spec.app}";
    holds_the_rules_anchors(&policy(&[RULE, MATCH, other]), "has changed");
}

#[test]
fn a_rule_that_was_put_in_audit_mode() {
    holds_the_rules_anchors(&policy(&[RULE, MATCH, OWNER, "mode: audit"]), "audit mode");
}

#[test]
fn but_not_a_rule_that_still_gives_the_same_owner() {
    let by_label = "deleteWith: {kind: Service, nameFrom: $.metadata.labels.app}";
    let sandbox =
        Sandbox::exclusive(&policy(&[RULE, "match: {kinds: [Gadget.example.com, Secret]}", by_label]));
    let ns = sandbox.namespace("rule-edited");
    let owner = ns.create(&service("app"));
    let [gadget, dropped] = [gadget("g"), secret("s")].map(|it| bound(&ns, it.with_label("app", "app")));

    let widened = "match: {kinds: [Gadget.example.com, Widget.example.com]}";
    sandbox.set_policy(&policy(&[RULE, widened, by_label]));
    assert_eq!(ns.ownerstamp(&["scan", "--only=unwanted-reference", "-o=name"]).success().trim(), "secret/s");
    assert_eq!(ns.label(&gadget, "edited", "later").owner_references(), gadget.owner_references());
    ns.delete(&owner);

    ns.assert_goes(&gadget);
    assert!(ns.await_event(&dropped, "Kept").ends_with("[kept-unwanted]"));
    ns.label(&dropped, "edited", "later").assert_unowned();
}

#[test]
fn a_preset_that_was_switched_off() {
    let sandbox = Sandbox::exclusive("{presets: [routes], deleteDelay: 1s}");
    let ns = sandbox.namespace("preset-off");
    let twin = pair(&ns, service("app"));
    let route = bound(&ns, virtual_service("route", &["app"]));

    sandbox.set_policy("{}");
    ns.delete(&twin.owner);
    ns.assert_goes(&twin.dependent);
    await_held(&ns, &route, "left the policy");
    ns.assert_not_collected(&[&route]);
}

#[test]
fn a_namespace_that_the_rule_no_longer_selects() {
    let selects = "match: {kinds: [Gadget.example.com], namespaceSelector: {matchLabels: {env: preview}}}";
    let sandbox = Sandbox::exclusive(&policy(&[RULE, selects, OWNER]));
    let [(promoted, kept), (preview, twin)] = ["promoted", "preview"].map(|name| {
        let ns = sandbox.namespace(name);
        ns.label(&ns.namespace_object(), "env", "preview");
        eventually("the label to count", || !ns.dry_run().create(&gadget_of("app")).owners().is_empty());
        ns.create(&service("app"));
        let dependent = bound(&ns, gadget_of("app"));
        (ns, dependent)
    });

    promoted.label(&promoted.namespace_object(), "env", "production");
    promoted.delete(&service("app"));
    preview.delete(&service("app"));

    preview.assert_goes(&twin);
    await_held(&promoted, &kept, "no longer matches");
    promoted.assert_not_collected(&[&kept]);
}

#[test]
fn an_object_that_changes_while_its_rule_is_away_is_free_when_the_rule_returns() {
    let selects = "match: {kinds: [Gadget.example.com], selector: {matchLabels: {tied: rule}}}";
    let original = policy(&[RULE, selects, OWNER]);
    let sandbox = Sandbox::exclusive(&original);
    let ns = sandbox.namespace("rule-away");
    let owner = ns.create(&service("app"));
    let [moved, unselected, twin] = ["moved", "unselected", "twin"]
        .map(|name| bound(&ns, gadget_of("app").named(name).with_label("tied", "rule")));

    sandbox.set_policy("{}");
    ns.patch(&moved, &json!({"spec": {"app": "other"}}));
    ns.label(&unselected, "tied", None);
    sandbox.set_policy(&original);
    ns.delete(&owner);

    ns.assert_goes(&twin);
    ns.assert_stay(&[&moved, &unselected]);
}

#[test]
fn an_object_that_a_deployment_tool_takes_over_leaves_its_rules_owner() {
    let sandbox = Sandbox::exclusive(&policy(&[RULE, MATCH, OWNER]));
    let ns = sandbox.namespace("taken-over");
    let owner = ns.create(&service("app"));
    let [tracked, twin] = ["tracked", "twin"].map(|name| bound(&ns, gadget_of("app").named(name)));

    ns.annotate(&tracked, "meta.helm.sh/release-name", "app");
    ns.delete(&owner);

    ns.assert_goes(&twin);
    ns.assert_stay(&[&tracked]);
}

#[test]
fn audit_mode_until_it_ends_unless_the_owner_is_back_by_then() {
    let sandbox = Sandbox::exclusive("{}");
    let ns = sandbox.namespace("audit-held");
    let [kept, twin] = ["kept", "twin"].map(|name| pair(&ns, service(name)));

    sandbox.set_policy("mode: audit");
    for Pair { owner, dependent } in [&kept, &twin] {
        ns.delete(owner);
        await_held(&ns, dependent, "audit mode");
    }
    ns.assert_not_collected(&[&kept.dependent, &twin.dependent]);

    ns.create(&service("kept"));
    sandbox.set_policy("{}");
    ns.assert_goes(&twin.dependent);
    ns.assert_stay(&[&kept.dependent]);
}

#[test]
fn an_opt_out_of_the_dependents_namespace_but_not_of_the_owners() {
    let (ns, other) = (Sandbox::shared().namespace("opts-out"), Sandbox::shared().namespace("stays-in"));
    let Pair { owner, dependent } = pair(&ns, service("app"));
    let twin = bound(&other, dependent_of(&format!("{}/svc/app", ns.namespace)));
    let direct = ns.create(&widget("direct").delete_with("svc/app").delay("0s"));

    ns.label(&ns.namespace_object(), MANAGED, "false");
    ns.delete(&owner);

    other.assert_goes(&twin);
    await_held(&ns, &dependent, "opted out");
    assert!(ns.await_event(&direct, "Kept").ends_with("[kept-by-policy]"));
    let held = ns.ownerstamp(&["scan", "-o=name"]).success();
    assert!(held.contains("/direct") && held.contains(ns.anchor_of(&dependent).name()), "{held}");
    ns.assert_stay(&[&dependent, &direct]);
}
