//! Which objects a rule matches, the owners that it gives, and reloading the policy.

use crate::support::*;

const WIDGETS_GO_WITH_THEIR_APP: &str = "deleteDelay: 1s
rules:
  - name: widgets
    match: {kinds: [Widget.example.com]}
    deleteWith: {kind: Deployment, nameFrom: $.spec.app}";

fn widget_of(app: impl Into<Value>, name: &str) -> Value {
    widget(name).with(json!({"spec": {"app": app.into()}}))
}

#[test]
fn a_rule_applies_only_where_every_part_of_its_match_holds() {
    let sandbox = Sandbox::exclusive(
        "rules:
  - name: previews
    match:
      kinds: [Deployment]
      namespaces: [preview-*]
      namespaceSelector: {matchLabels: {env: dev}}
      selector: {matchExpressions: [{key: tier, operator: In, values: [web, api]}]}
      creators: ['system:serviceaccount:*:ci']
    historyLimit: 0",
    );
    let [preview, production, unlabelled] =
        ["preview", "production", "preview"].map(|name| sandbox.namespace(name));
    for ns in [&production, &preview] {
        ns.label(&ns.namespace_object(), "env", "dev");
    }
    let [ci, ci_in_production, ci_in_unlabelled] =
        [&preview, &production, &unlabelled].map(|ns| ns.new_account("ci", &["create"]));
    let limit = |user: &Session, manifest: &Value| user.dry_run().create(manifest).history_limit().unwrap();
    let web = deployment("web").with_label("tier", "web");

    eventually_eq("the rule to match", 0, || limit(&ci, &web));
    assert_eq!(limit(&ci, &daemon_set("web").with_label("tier", "web")), 2);
    assert_eq!(limit(&ci_in_production, &web), 2);
    assert_eq!(limit(&ci_in_unlabelled, &web), 2);
    assert_eq!(limit(&ci, &web.clone().with_label("tier", "db")), 2);
    assert_eq!(limit(&preview, &web), 2);

    // `creators` tests who created the object, not who writes it now.
    let (by_ci, by_admin) = (ci.create(&web), preview.create(&web.named("by-admin")));
    preview.grant(&preview.user_name("ci"), &["patch"], "deployments");
    assert_eq!(preview.annotate(&by_ci, ADOPT, "true").history_limit(), Some(0));
    assert_eq!(ci.annotate(&by_admin, ADOPT, "true").history_limit(), Some(2));
}

#[test]
fn a_rule_ties_an_object_to_the_owner_that_one_of_its_fields_names() {
    let sandbox = Sandbox::exclusive(WIDGETS_GO_WITH_THEIR_APP);
    let ns = sandbox.namespace("name-from");
    let [shop, _] = ["shop", "blog"].map(|name| ns.create(&deployment(name)));
    let [goes, stays, moved] = [("shop", "goes"), ("blog", "stays"), ("shop", "moved")]
        .map(|(app, name)| ns.create(&widget_of(app, name)));
    let moved = ns.patch(&moved, &json!({"spec": {"app": "blog"}}));
    let declared = ns.create(&widget_of("shop", "declared").delete_with("deployment/blog"));
    let exempt = ns.create(&widget_of("shop", "exempt").delete_with("none"));
    assert_eq!(ns.await_anchor(&goes, "Bound")["spec"]["rule"]["name"], "widgets");

    ns.delete(&shop);
    ns.assert_goes(&goes);
    ns.assert_stay(&[&stays, &moved, &declared, &exempt]);
}

#[test]
fn a_field_that_is_missing_or_no_name_gives_no_owner() {
    let sandbox = Sandbox::exclusive(WIDGETS_GO_WITH_THEIR_APP);
    let ns = sandbox.namespace("no-name");
    for app in [
        Value::Null,
        json!(""),
        json!(7),
        json!({"name": "shop"}),
        json!("../shop"),
        json!("a/b"),
        json!("a?b"),
    ] {
        ns.create(&widget_of(app, "").generate_name("w-")).assert_unowned();
    }
    let owned = ns.create(&widget_of("shop", "owned"));
    assert_eq!(owned.owners().len(), 1);
    ns.patch(&owned, &json!({"spec": {"app": null}})).assert_unowned();
}

#[test]
fn a_rule_gives_no_owner_to_what_has_one_or_what_a_deployment_tool_tracks() {
    let sandbox = Sandbox::exclusive(WIDGETS_GO_WITH_THEIR_APP);
    let ns = sandbox.namespace("tracked");
    let manifest = widget_of("shop", "w");
    let dry = ns.dry_run();
    assert_eq!(dry.create(&manifest.clone().with_label("app.kubernetes.io/instance", "x")).owners().len(), 1);

    for key in
        ["argocd.argoproj.io/tracking-id", "meta.helm.sh/release-name", "config.k8s.io/owning-inventory"]
    {
        dry.create(&manifest.clone().with_annotation(key, "x")).assert_unowned();
    }
    for key in [
        "kustomize.toolkit.fluxcd.io/name",
        "helm.toolkit.fluxcd.io/name",
        "applyset.kubernetes.io/part-of",
        "kapp.k14s.io/app",
    ] {
        dry.create(&manifest.clone().with_label(key, "x")).assert_unowned();
    }
    let as_argo =
        ["apply", "--server-side", "--field-manager=argocd-controller", "--dry-run=server", "-o=json"];
    ns.kubectl_with(&as_argo, &manifest).json().assert_unowned();
    assert_eq!(dry.create(&manifest.owned_by(&ns.create(&service("other")))).owners(), ["Service/other"]);
}

#[test]
fn a_rule_ties_data_only_when_it_names_the_kind() {
    let sandbox = Sandbox::exclusive(
        "rules:
  - {name: in-scope, match: {kinds: [Secret, PersistentVolumeClaim]}, labels: {team: a}}
  - {name: broad, match: {selector: {matchLabels: {by: broad}}}, deleteWith: creator}
  - {name: named, match: {kinds: [Secret, PersistentVolumeClaim], selector: {matchLabels: {by: named}}}, deleteWith: creator}",
    );
    let ns = sandbox.namespace("data");
    let charm = ns.new_account("charm", &["create"]).dry_run();
    let owners = |manifest: Value, rule| charm.create(&manifest.with_label("by", rule)).owners().len();
    assert_eq!([secret("s"), claim("c"), widget("w")].map(|manifest| owners(manifest, "broad")), [0, 0, 1]);
    assert_eq!([secret("s"), claim("c")].map(|manifest| owners(manifest, "named")), [1, 1]);
}

#[test]
fn a_delay_comes_from_the_annotation_then_the_rule_then_the_policy() {
    let sandbox = Sandbox::exclusive(
        "deleteDelay: 2m
rules: [{name: slow, match: {kinds: [Gadget.example.com]}, deleteWith: creator, deleteDelay: 5m}]",
    );
    let ns = sandbox.namespace("delays");
    let charm = ns.new_account("charm", &["create"]);
    let delay = |manifest: Value| ns.anchor_of(&charm.create(&manifest))["spec"]["delaySeconds"].clone();
    assert_eq!(delay(widget("policy").delete_with("creator")), 120);
    assert_eq!(delay(gadget("rule")), 300);
    assert_eq!(delay(gadget("annotation").delete_with("creator").delay("1h30m")), 5400);
}

#[test]
fn a_bad_policy_leaves_the_last_good_one_in_force_until_it_is_mended() {
    let sandbox = Sandbox::exclusive("historyLimit: 4");
    let ns = sandbox.namespace("reload").dry_run();
    let limit = || ns.create(&deployment("web")).history_limit();
    assert_eq!(limit(), Some(4));

    sandbox.write_policy("historyLimit: 5\nhistroyFields: {}\n");
    eventually("the policy to be refused", || sandbox.metric("ownerstamp_policy_valid", &[]) == 0.0);
    assert_eq!(limit(), Some(4));
    eventually("line and cause in the log", || {
        sandbox.log().lines().any(|line| line.contains("histroyFields") && line.contains("policy.yaml:2:"))
    });

    sandbox.write_policy("\u{feff}historyLimit: 6\r\n");
    eventually_eq("the mended policy", (Some(6), 1.0), || {
        (limit(), sandbox.metric("ownerstamp_policy_valid", &[]))
    });
}
