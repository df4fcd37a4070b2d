//! GKE Autopilot refuses webhooks that name certain resources, and adds its namespaces to selectors.

use super::*;

const NAME: &str = "kubernetes.io/metadata.name";
const MESSAGE: &str = "these (group,resource) pairs are not allowed in webhook rules";

/// Has the API server refuse a webhook configuration with a rule for which `forbidden` holds of `r`.
/// Returns what lifts that.
fn refuse(sandbox: &Sandbox, forbidden: &str) -> Value {
    let (admin, api) = (sandbox.admin(), "admissionregistration.k8s.io/v1");
    admin.create(&object(api, "ValidatingAdmissionPolicy", "platform").with(json!({"spec": {
        "matchConstraints": {"resourceRules": [{
            "apiGroups": ["admissionregistration.k8s.io"],
            "apiVersions": ["v1"],
            "resources": ["mutatingwebhookconfigurations", "validatingwebhookconfigurations"],
            "operations": ["CREATE", "UPDATE"],
        }]},
        "validations": [{
            "expression": format!("!object.webhooks.exists(w, has(w.rules) && w.rules.exists(r, {forbidden}))"),
            "message": MESSAGE,
        }],
    }})));
    let binding = json!({"spec": {"policyName": "platform", "validationActions": ["Deny"]}});
    let binding = admin.create(&object(api, "ValidatingAdmissionPolicyBinding", "platform").with(binding));
    let sample = object(api, "ValidatingWebhookConfiguration", "sample").with(json!({"webhooks": [{
        "name": "sample.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"namespace": "default", "name": "sample"}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["persistentvolumes"], "operations": ["DELETE"]}],
    }]}));
    eventually("the policy to be in force", || {
        admin.dry_run().try_create(&sample).message().contains(MESSAGE)
    });
    binding
}

/// Into the entry's own list where it has one, which is the harder case.
fn add_namespaces(configuration: &mut Value) {
    for list in entries(configuration).iter_mut().map(namespace_expressions) {
        if !list.iter().any(|it| it["key"] == NAME && it["operator"] == "NotIn") {
            list.push(not_in(NAME, &[]));
        }
        let own = list.iter_mut().find(|it| it["key"] == NAME && it["operator"] == "NotIn").unwrap();
        let values = own["values"].as_array_mut().unwrap();
        for name in ["kube-system", "gke-gmp-system"].map(Value::from) {
            if !values.contains(&name) {
                values.push(name);
            }
        }
    }
}

fn is_named(sandbox: &Sandbox, resource: &str) -> bool {
    sandbox.webhooks().iter().any(|entry| entry["rules"].to_string().contains(&format!("\"{resource}\"")))
}

#[test]
fn refused_resources_are_left_out_and_the_rest_works() {
    let sandbox = Sandbox::private().helm_flags(&["--set=drainSeconds=0"]).bare();
    let ban = refuse(&sandbox, "r.resources.exists(it, it in ['nodes', 'persistentvolumes', 'widgets'])");
    Editor::beside(&sandbox, add_namespaces, |editor| {
        sandbox.install(&[]);
        assert!(sandbox.log().contains(r#""resources":"persistentvolumes widgets.example.com""#));
        assert!(!is_named(&sandbox, "persistentvolumes") && is_named(&sandbox, "persistentvolumeclaims"));
        sandbox.await_collector();
        let [due, idle] = ["due", "idle"].map(|name| Tied::new(sandbox.namespace(name)));
        let ns = &due.ns;
        assert_eq!(ns.create(&deployment("web")).history_limit(), Some(2));
        let untied = ns.create(&widget("untied").delete_with("svc/app"));
        ns.try_create(&config_map("ownerless").delete_with("widget/untied")).warned(&["left out"]);
        due.assert_goes_with_its_owner();

        editor.await_content();
        let before = editor.writes();
        sandbox.stop_server();
        sandbox.start_server();
        editor.assert_no_fight();
        assert_eq!(editor.writes(), before);
        ns.assert_alive(&[&untied, &idle.direct, &idle.anchored]);
    });

    sandbox.admin().delete(&ban);
    eventually("a restart to bring the kinds back", || {
        sandbox.stop_server();
        sandbox.start_server();
        is_named(&sandbox, "widgets")
    });
    sandbox.admin().await_intercepted(&widget("probe"));
}

#[test]
fn a_server_that_can_never_register_is_not_ready_and_says_why() {
    let sandbox = Sandbox::private().bare();
    let ban = refuse(&sandbox, "'DELETE' in r.operations");
    install_chart(&sandbox, &[]);
    while_starting(&sandbox, *sandbox.service_address().ip(), || {
        await_not_ready(&sandbox, &["cannot register", "ownerstamp-last-check", MESSAGE]);
        assert!(!is_named(&sandbox, "deployments"), "nothing may be tied without the last check");
        sandbox.admin().delete(&ban);
    });
    assert!(sandbox.admin().dry_run().create(&deployment("web")).is_stamped());
    assert!(is_named(&sandbox, "persistentvolumes"));
}

#[test]
fn what_was_tied_before_its_kind_or_its_owners_was_excluded_stays() {
    let sandbox = Sandbox::private().start();
    sandbox.await_collector();
    let twins = Tied::new(sandbox.namespace("excluded-kind"));
    let ns = &twins.ns;
    let owner = ns.create(&widget("owner"));
    let [direct, anchored, direct_follower, follower] = [
        widget("direct").delete_with("svc/app").delay("0s"),
        widget("anchored").delete_with("svc/app").delay("1s"),
        config_map("direct-follower").delete_with("widget/owner").delay("0s"),
        config_map("follower").delete_with("widget/owner").delay("1s"),
    ]
    .map(|manifest| ns.create(&manifest));
    ns.await_anchor(&follower, "Bound");

    sandbox.install(&["--set=excludedKinds={widgets.example.com}"]);
    assert!(!is_named(&sandbox, "widgets"));
    eventually("new ones to pass unseen", || !ns.dry_run().create(&widget("new")).is_stamped());
    ns.delete(&owner);
    twins.assert_goes_with_its_owner();

    await_stand_in(ns, &direct);
    await_stand_in(ns, &anchored);
    assert!(ns.await_event(&direct_follower, "Kept").contains("left out"));
    ns.await_anchor(&follower, "Waiting");
    ns.assert_stay(&[&direct, &anchored, &direct_follower, &follower]);
}
