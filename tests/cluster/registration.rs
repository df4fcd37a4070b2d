//! The server fills in its webhook configurations, repairs them, and otherwise leaves them alone.

use crate::support::*;

fn intercepts(sandbox: &Sandbox, resource: &str) -> bool {
    sandbox.webhooks().iter().any(|entry| entry["rules"].to_string().contains(&format!("\"{resource}\"")))
}

/// The entries, with the token cut off each path.
fn entries(sandbox: &Sandbox) -> Vec<Value> {
    let mut entries = sandbox.webhooks();
    for path in entries.iter_mut().map(|entry| &mut entry["clientConfig"]["service"]["path"]) {
        *path = json!(path.as_str().and_then(|path| path.rsplit_once('/')).map(|(endpoint, _)| endpoint));
    }
    entries
}

#[test]
fn wiped_or_edited_configurations_are_repaired_and_the_charts_fields_kept() {
    let sandbox = Sandbox::exclusive("{}");
    let filled = entries(&sandbox);
    sandbox.wipe_webhooks();
    eventually("the rules to be back", || entries(&sandbox) == filled);

    for edit in [
        json!({"rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["nodes"], "operations": ["CONNECT"]}]}),
        json!({"objectSelector": {"matchLabels": {"never": "true"}}}),
        json!({"namespaceSelector": {"matchLabels": {"never": "true"}}}),
        json!({"matchConditions": [{"name": "never", "expression": "false"}]}),
        json!({"clientConfig": {"service": {"path": "/validate"}}}),
        json!({"clientConfig": {"caBundle": to_base64("no certificate")}}),
    ] {
        sandbox.edit_webhooks(|entry| *entry = entry.take().with(edit.clone()));
        eventually(&format!("{edit} to be undone"), || entries(&sandbox) == filled);
    }
    eventually("stamps", || sandbox.admin().dry_run().create(&deployment("probe")).is_stamped());
    sandbox.assert_registration_at_rest();
}

#[test]
fn a_crd_is_intercepted_while_it_exists() {
    let sandbox = Sandbox::exclusive("{}");
    let ns = sandbox.namespace("new-kind");
    let definition = ns.create(&crd("registration.example.com/v1", "Sprocket"));
    eventually("the kind to be registered", || intercepts(&sandbox, "sprockets"));
    ns.delete(&definition);
    eventually("the kind to be unregistered", || !intercepts(&sandbox, "sprockets"));
    assert!(intercepts(&sandbox, "widgets"));
}

#[test]
fn the_newer_of_two_policies_stands_until_its_replica_leaves() {
    let sandbox = Sandbox::private().start();
    let other = sandbox.write("other.yaml", "rules: [{name: pods, match: {kinds: [Pod]}, labels: {a: b}}]");
    let rules_on_pods = || intercepts(&sandbox, "pods");
    assert!(!rules_on_pods());

    // As in a rollout that has started one new pod.
    let own = sandbox.admin().within("ownerstamp");
    let mut rollout = own.read(&deployment("ownerstamp"));
    let args = rollout["spec"]["template"]["spec"]["containers"][0]["args"].as_array_mut().unwrap();
    *args.iter_mut().find(|arg| arg.as_str().unwrap().starts_with("--policy=")).unwrap() =
        json!(format!("--policy={other}"));
    own.replace(&rollout);
    let [first, second, _, fourth] = sandbox.service_address().ip().octets();
    sandbox.script("start", &["newer", &format!("{first}.{second}.1.{fourth}")]).success();
    eventually("the newer policy's rules", rules_on_pods);
    sandbox.await_collector();
    sandbox.assert_registration_at_rest();
    assert!(rules_on_pods());

    own.create(&crd("registration.example.com/v1", "Sprocket"));
    eventually("both changes", || intercepts(&sandbox, "sprockets") && rules_on_pods());

    sandbox.script("stop", &["newer"]).success();
    eventually("the older policy's rules", || !rules_on_pods());
    sandbox.assert_registration_at_rest();
}

#[test]
fn no_anchor_is_deleted_while_or_because_the_rules_are_away() {
    let sandbox = Sandbox::private().start();
    sandbox.await_collector();
    let ns = sandbox.namespace("unregistered");
    let bound_pair = |name: &str| {
        let owner = ns.create(&service(name));
        let dependent = ns.create(&config_map(name).delete_with(&format!("service/{name}")).delay("1s"));
        ns.await_anchor(&dependent, "Bound");
        (owner, dependent)
    };

    let (owner, dependent) = bound_pair("paused");
    let mutating = ns.read(&configurations()[0]);
    ns.delete(&mutating);
    eventually_eq("the gauge", 0.0, || sandbox.metric("ownerstamp_registered", &[]));
    ns.delete(&owner);
    ns.assert_not_collected(&[&dependent]);
    assert_eq!(ns.anchor_of(&dependent)["status"]["state"], "Bound");
    ns.create(&mutating.exported());
    ns.assert_goes(&dependent);

    // An admin empties the rules to get an orphaning delete through an outage.
    let ((orphaning, orphan), (leaving, follower)) = (bound_pair("orphaned"), bound_pair("deleted"));
    sandbox.kill("ownerstamp");
    sandbox.wipe_webhooks();
    eventually("the delete to pass", || ns.try_delete(&orphaning, "Orphan").is_success());
    ns.assert_goes(&orphaning);
    sandbox.start_server();
    ns.await_anchor(&orphan, "Waiting");
    let installation = |dependent| ns.anchor_of(dependent)["status"]["installation"].take();
    eventually("the other Anchor to be bound anew", || installation(&follower) != installation(&orphan));
    ns.delete(&leaving);
    ns.assert_goes(&follower);
    ns.assert_stay(&[&orphan]);
}
