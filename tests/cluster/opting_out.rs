//! Opt-outs, keep markers and audit mode stop adding, never removing.

use crate::support::*;

const HELM_KEEP: (&str, &str) = ("helm.sh/resource-policy", "keep");

fn declared(name: &str) -> Value {
    deployment(name).delete_with("service/owner").delay("0s")
}

#[test]
fn an_object_that_opts_out_is_stored_as_sent() {
    let ns = Sandbox::shared().namespace("object-out");
    ns.create(&service("owner"));
    let stored = ns.create(&declared("web").with_label(MANAGED, "false"));
    assert_eq!(stored["metadata"]["labels"], json!({MANAGED: "false"}));
    assert_eq!((stored.history_limit(), stored.annotation(STAMPED)), (Some(10), None));
    stored.assert_unowned();
}

#[test]
fn opting_out_later_takes_off_our_references_and_labels_until_adopt() {
    let ns = Sandbox::shared().namespace("released");
    let [owner, foreign] = ["owner", "foreign"].map(|name| ns.create(&service(name)));
    let stored = ns.create(&declared("web").with_label("tier", "web").owned_by(&foreign));

    let released = ns.label(&stored, MANAGED, "false");
    assert_eq!(released["metadata"]["labels"], json!({MANAGED: "false", "tier": "web"}));
    assert_eq!(released.owners(), ["Service/foreign"]);
    assert_eq!(ns.label(&stored, MANAGED, None).owners(), ["Service/foreign"]);

    let adopted = ns.annotate(&stored, ADOPT, "true");
    assert!(adopted.is_stamped());
    assert_eq!(adopted.owner_references()[1]["uid"], owner.uid());
}

#[test]
fn every_keep_marker_wins_over_a_declaration_from_the_start_or_added_later() {
    let ns = Sandbox::shared().namespace("keep-markers");
    let owner = ns.create(&service("owner"));
    let markers = [
        ("annotations", HELM_KEEP),
        ("annotations", ("argocd.argoproj.io/sync-options", "Prune=false")),
        ("annotations", ("argocd.argoproj.io/sync-options", "Validate=false, Delete=false")),
        ("annotations", ("kustomize.toolkit.fluxcd.io/prune", "disabled")),
        ("labels", ("kustomize.toolkit.fluxcd.io/prune", "disabled")),
        ("annotations", ("kapp.k14s.io/delete-strategy", "orphan")),
    ];
    let manifest = secret("").generate_name("s-").delete_with("service/owner").delay("0s");
    let mut kept = Vec::new();
    for (place, (key, value)) in markers {
        let marker = json!({"metadata": {place: {key: value}}});
        kept.push(ns.create(&manifest.clone().with(marker.clone())));
        kept.push(ns.patch(&ns.create(&manifest), &marker));
    }
    kept.iter().for_each(Object::assert_unowned);
    let lookalike = ns.create(&manifest.with_annotation("argocd.argoproj.io/sync-options", "Validate=false"));

    ns.delete(&owner);
    ns.assert_goes(&lookalike);
    ns.assert_stay(&kept.iter().collect::<Vec<_>>());
}

/// Objects stamped before `stop_adding` keep a reference only while it is called for, and new ones get nothing.
fn stops_adding_but_not_removing(ns: &Session, stop_adding: impl FnOnce()) {
    for name in ["owner", "other"] {
        ns.create(&service(name));
    }
    let [marked, undeclared, moved, released, untouched] =
        ["marked", "undeclared", "moved", "released", "untouched"].map(|name| ns.create(&declared(name)));
    stop_adding();

    ns.create(&deployment("plain")).assert_unstamped();
    ns.create(&declared("new")).assert_unstamped();
    ns.create(&widget("anchored").delete_with("service/owner")).assert_unstamped();
    assert!(ns.anchors().is_empty());

    ns.annotate(&marked, HELM_KEEP.0, HELM_KEEP.1).assert_unowned();
    ns.annotate(&undeclared, DELETE_WITH, None).assert_unowned();
    ns.annotate(&moved, DELETE_WITH, "service/other").assert_unowned();
    ns.label(&released, MANAGED, "false").assert_unowned();
    assert_eq!(ns.label(&untouched, "tier", "web").owners(), ["Service/owner"]);
}

#[test]
fn a_namespace_that_opts_out_gets_nothing_new_but_can_still_shed_references() {
    let ns = Sandbox::shared().namespace("namespace-out");
    stops_adding_but_not_removing(&ns, || ns.opt_out());
}

#[test]
fn audit_mode_adds_nothing_but_still_takes_references_off() {
    let sandbox = Sandbox::exclusive("{}");
    stops_adding_but_not_removing(&sandbox.namespace("audit"), || sandbox.set_policy("mode: audit"));
}

#[test]
fn audit_mode_says_what_would_happen_and_denies_nothing() {
    let sandbox = Sandbox::exclusive(
        "mode: audit\nrules: [{name: teams, match: {kinds: [Secret]}, require: {labels: {team: .+}}}]",
    );
    let ns = sandbox.namespace("audit-reports");
    ns.create(&service("owner"));
    ns.try_create(&declared("web")).warned(&["audit", "owner"]);
    ns.try_create(&widget("malformed").delete_with("nonsense")).warned(&["nonsense"]);
    ns.try_create(&secret("teamless")).warned(&["team"]);
}

#[test]
fn one_rule_can_be_tried_in_audit_mode_while_the_rest_is_enforced() {
    let sandbox = Sandbox::exclusive(
        "rules:
  - name: trial
    mode: audit
    match: {kinds: [Deployment]}
    historyLimit: 0
    labels: {tier: trial}
    deleteWith: {kind: Service, nameFrom: $.metadata.name}
    require: {labels: {cost-center: .+}}
  - {name: teams, labels: {team: a}}",
    );
    let stored = sandbox.namespace("trial").try_create(&deployment("web")).warned(&["trial"]);
    assert_eq!(
        (stored.history_limit(), stored.label("team"), stored.label("tier")),
        (Some(2), Some("a"), None)
    );
    stored.assert_unowned();
}
