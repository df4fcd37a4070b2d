//! Any pod can send the server a review. None of them deletes anything or reveals an object's contents.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::common::https::{Caller, review};
use crate::support::*;

const CONTENT: &str = "hunter2";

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
fn made_up_reviews_delete_nothing_and_reveal_no_contents() {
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
    for (path, review) in
        ["/mutate", "/validate"].iter().flat_map(|path| all.iter().map(move |it| (path, it)))
    {
        let response = connection.post(path, review.to_string().as_bytes()).unwrap().response();
        let patch = BASE64_STANDARD.decode(response["patch"].as_str().unwrap_or_default()).unwrap();
        revealed += &format!("{response}{}", String::from_utf8(patch).unwrap());
    }

    // The reviews were acted on: a direct reference shows its owner's UID, as SECURITY.md says.
    assert!(revealed.contains(owner.uid()));
    assert!(
        !revealed.contains(CONTENT) && !revealed.contains(vault.uid()) && !sandbox.log().contains(CONTENT)
    );
    ns.assert_stay(&[&owner, &vault].into_iter().chain(&dependents).collect::<Vec<_>>());
}
