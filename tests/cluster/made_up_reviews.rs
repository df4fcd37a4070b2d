//! Any pod can reach the server, and only the API server is answered.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::common::https::{Caller, review};
use crate::support::*;

const CONTENT: &str = "hunter2";
const ENDPOINTS: [&str; 3] = ["/mutate", "/validate", "/last-check"];

fn token_of(path: &str) -> &str {
    path.rsplit('/').next().unwrap()
}

fn status(caller: &Caller, path: &str) -> u16 {
    let review = review(&deployment("web").with(json!({"metadata": {"namespace": "default"}})));
    caller.post(path, review.to_string().as_bytes()).unwrap().status
}

#[test]
fn a_caller_without_the_token_learns_nothing_and_changes_nothing() {
    let sandbox = Sandbox::shared();
    let ns = sandbox.namespace("no-token");
    let owner = ns.create(&config_map("owner"));
    let dependent = ns.create(&config_map("tied").delete_with("configmap/owner").delay("1s"));
    let anchor = ns.await_anchor(&dependent, "Bound");
    let declaring = |owner: &str| dependent.clone().delete_with(owner).delay("0s");
    let all = [
        reviews(&owner, &owner),
        reviews(&dependent, &declaring("configmap/owner")),
        reviews(&dependent, &declaring("configmap/missing")),
    ];

    let caller = Caller::new(&sandbox.service_address().to_string(), &sandbox.stored_ca(), None);
    let mut answers = HashSet::new();
    for (endpoint, other) in ENDPOINTS.iter().zip(ENDPOINTS.iter().cycle().skip(1)) {
        for review in all.iter().flatten() {
            let answer = caller.post(endpoint, review.to_string().as_bytes()).unwrap();
            answers.insert((answer.status, answer.body));
        }
        for token in ["x", &"0".repeat(32), token_of(&sandbox.registered_path(other))] {
            let path = format!("{endpoint}/{token}");
            let answer = caller.post(&path, all[2][0].to_string().as_bytes()).unwrap();
            answers.insert((answer.status, answer.body));
        }
        assert_eq!(status(&caller, &sandbox.registered_path(endpoint)), 200);
    }

    assert_eq!(Vec::from_iter(answers.iter().map(|(status, _)| *status)), [403], "{answers:?}");
    assert_eq!(ns.anchors(), [anchor]);
    assert!(sandbox.metric("ownerstamp_requests_refused_total", &[("cause", "token")]) >= 54.0);
    ns.assert_stay(&[&dependent]);
    ns.delete(&owner);
    ns.assert_goes(&dependent);
}

#[test]
fn a_token_that_an_outage_showed_stops_working_on_every_replica() {
    let sandbox = Sandbox::private().helm_flags(&["--set=logLevel=trace,drainSeconds=1"]).start();
    let replicas = sandbox.replicas();
    let first = ENDPOINTS.map(|endpoint| sandbox.registered_path(endpoint));
    REPLICAS.into_iter().for_each(|name| sandbox.kill(name));
    let leaked = sandbox.registered_path("/validate");
    eventually("an error to show the token", || {
        sandbox
            .admin()
            .dry_run()
            .try_delete(&service_account("default"), "Orphan")
            .message()
            .contains(&leaked)
    });

    replicas.start_both();

    for caller in REPLICAS.map(|name| replicas.caller(name, &sandbox.stored_ca())) {
        for path in first.iter().chain([&leaked]) {
            eventually_eq("the old token to be refused", 403, || status(&caller, path));
        }
        assert_eq!(status(&caller, &sandbox.registered_path("/validate")), 200);
    }
    // A replica that starts later does not bring it back.
    replicas.stop("a");
    replicas.start("a");
    assert_eq!(status(&replicas.caller("a", &sandbox.stored_ca()), &leaked), 403);
    let latest = ENDPOINTS.map(|endpoint| sandbox.registered_path(endpoint));
    for name in ["ownerstamp", "a", "b"] {
        let log = std::fs::read_to_string(sandbox.dir().join(format!("{name}.log"))).unwrap();
        assert!(first.iter().chain(&latest).chain([&leaked]).all(|path| !log.contains(token_of(path))));
    }
}

/// A create, updates in both directions and deletes of `old`, as the mightiest user.
fn reviews(old: &Value, new: &Value) -> Vec<Value> {
    let delete = |policy| json!({"kind": "DeleteOptions", "propagationPolicy": policy});
    let requests = [
        json!({}),
        json!({"operation": "UPDATE", "oldObject": old}),
        json!({"operation": "UPDATE", "object": old, "oldObject": new}),
        json!({"operation": "DELETE", "object": null, "oldObject": old, "options": delete("Background")}),
        json!({"operation": "DELETE", "object": null, "oldObject": old, "options": delete("Orphan")}),
    ];
    let admin = json!({"request": {"userInfo": {"username": "admin", "groups": ["system:masters"]}}});
    let complete = |request: Value| {
        let mut whole = review(new).with(admin.clone());
        whole["request"].as_object_mut().unwrap().extend(request.as_object().unwrap().clone());
        whole
    };
    requests.into_iter().map(complete).collect()
}

#[test]
fn even_with_the_token_made_up_reviews_delete_nothing_and_reveal_no_contents() {
    let sandbox = Sandbox::shared();
    let ns = sandbox.namespace("made-up");
    let private =
        |manifest: Value| manifest.with_label("private", CONTENT).with_annotation("private", CONTENT);
    let owner = ns.create(&private(config_map("owner")).with(json!({"data": {"password": CONTENT}})));
    let vault = ns.create(&private(secret("vault")).with(json!({"stringData": {"password": CONTENT}})));
    let tied = |name| config_map(name).delete_with("configmap/owner").delay("1s");
    let dependents = [
        ns.create(&tied("anchored")),
        ns.create(&tied("numbered").with_annotation(APPLY_NUMBER, "1")),
        ns.create(&tied("direct").delay("0s")),
        ns.create(&tied("early").delete_with("configmap/not-yet")),
    ];
    ns.await_anchor(&dependents[0], "Bound");
    ns.await_anchor(&dependents[1], "Bound");

    let made_up =
        |name| config_map(name).with(json!({"metadata": {"namespace": ns.namespace, "uid": owner.uid()}}));
    let mut all = reviews(&made_up("owner"), &made_up("owner").with_annotation(PRUNE_BELOW, "99"));
    all.extend(reviews(&made_up("not-yet"), &made_up("not-yet").with_label("a", "b")));
    for dependent in &dependents {
        for declared in
            ["configmap/owner", "configmap/gone", "secret/vault", "secret/ownerstamp-ca", "creator"]
        {
            all.extend(reviews(dependent, &dependent.clone().delete_with(declared).delay("0s")));
        }
        all.extend(reviews(dependent, &dependent.clone().with_annotation(APPLY_NUMBER, "0")));
    }
    let anchor = ns.anchor_of(&dependents[0]);
    all.extend(reviews(&anchor, &anchor.clone().with(json!({"status": {"state": "Leaving"}}))));

    let caller = Caller::new(&sandbox.service_address().to_string(), &sandbox.stored_ca(), None);
    let mut connection = caller.connect().unwrap();
    let mut revealed = String::new();
    for (endpoint, review) in ENDPOINTS.iter().flat_map(|path| all.iter().map(move |it| (path, it))) {
        let response = connection
            .post(&sandbox.registered_path(endpoint), review.to_string().as_bytes())
            .unwrap()
            .response();
        let patch = BASE64_STANDARD.decode(response["patch"].as_str().unwrap_or_default()).unwrap();
        revealed += &format!("{response}{}", String::from_utf8(patch).unwrap());
    }

    // The reviews were acted on: a direct reference shows its owner's UID.
    assert!(revealed.contains(owner.uid()));
    assert!(
        !revealed.contains(CONTENT) && !revealed.contains(vault.uid()) && !sandbox.log().contains(CONTENT)
    );
    ns.assert_stay(&[&owner, &vault].into_iter().chain(&dependents).collect::<Vec<_>>());
}
