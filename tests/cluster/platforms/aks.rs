//! AKS adds to every namespace selector, and without RBAC has a name of its own for the controller manager.

use super::*;

const MANAGED_BY: &str = "kubernetes.azure.com/managedby";

/// With today's first expression, and the older form of the second.
fn enforce(configuration: &mut Value) {
    for list in entries(configuration).iter_mut().map(namespace_expressions) {
        for added in
            [not_in(MANAGED_BY, &["aks"]), json!({"key": "control-plane", "operator": "DoesNotExist"})]
        {
            if !list.contains(&added) {
                list.push(added);
            }
        }
    }
}

#[test]
fn its_selectors_are_kept_and_only_the_namespaces_that_they_hide_are_left_alone() {
    let sandbox = Sandbox::private().helm_flags(&["--set=drainSeconds=0"]).bare();
    Editor::beside(&sandbox, enforce, |editor| {
        sandbox.install(&[]);
        sandbox.await_collector();
        let [open, hidden, older] =
            ["open", "hidden", "older"].map(|name| Tied::new(sandbox.namespace(name)));
        let far =
            |name| config_map(name).delete_with(&format!("{}/svc/app", hidden.ns.namespace)).delay("1s");
        let across = open.ns.create(&far("across"));
        open.ns.await_anchor(&across, "Bound");
        let role = cluster_role("tied").delete_with(&format!("{}/svc/app", open.ns.namespace)).delay("1s");
        let role = open.ns.create(&role);

        hidden.ns.label(&hidden.ns.namespace_object(), MANAGED_BY, "aks");
        older.ns.label(&older.ns.namespace_object(), "control-plane", "kubeflow");
        // An upgrade changes the server's own part of the selectors.
        sandbox.install(&["--set=excludedNamespaces={for-a-while}"]);
        sandbox.install(&["--set=excludedNamespaces={for-good}"]);
        assert!(!json!(sandbox.webhooks()).to_string().contains("for-a-while"));
        editor.assert_no_fight();
        assert_eq!(editor.writes(), configurations().len());

        assert!(hidden.ns.create(&dependent("new", "0s")).owners().is_empty());
        assert!(open.ns.try_create(&far("new")).warned(&["leaves alone"]).owners().is_empty());
        let report = hidden.ns.ownerstamp(&["scan", "--only=unresolved-declaration", "--output=json"]).json();
        assert_eq!(report["findings"], json!([]), "no adopt could put that right");
        hidden.assert_stays_without_its_owner();
        older.assert_stays_without_its_owner();
        open.ns.await_anchor(&across, "Waiting");
        open.assert_goes_with_its_owner();
        open.ns.assert_goes(&role);
        open.ns.assert_stay(&[&across]);

        // Its owner may have gone by an orphaning delete, so only the direct dependent is still due.
        older.ns.label(&older.ns.namespace_object(), "control-plane", None);
        older.ns.assert_goes(&older.direct);
        older.ns.assert_stay(&[&older.anchored, &hidden.direct, &hidden.anchored]);
    });
}

#[test]
fn its_collector_meets_the_last_check_in_a_cluster_without_rbac() {
    let sandbox = Sandbox::private().env("MANAGER_FLAGS", "--use-service-account-credentials=false").bare();
    let users = std::fs::read_to_string(sandbox.dir().join("pki/users.csv")).unwrap();
    sandbox.write("pki/users.csv", &users.replace("system:kube-controller-manager", "aksService"));
    sandbox.kill("apiserver");
    sandbox.script("start", &["apiserver"]).success();
    sandbox.install(&[]);
    sandbox.await_collector();
    let [due, paused] = ["due", "paused"].map(|name| Tied::new(sandbox.namespace(name)));
    paused.ns.opt_out();

    paused.ns.delete(&service("app"));
    due.assert_goes_with_its_owner();

    assert!(paused.ns.await_event(&paused.direct, "Kept").contains("opted out"));
    paused.ns.assert_stay(&[&paused.direct, &paused.anchored]);
    paused.ns.delete(&paused.ns.namespace_object());
    paused.ns.assert_goes(&paused.ns.namespace_object());
}
