//! Whatever the API server accepts is stamped or let through, never failed.

use crate::support::*;

const ANNOTATIONS_LIMIT: usize = 256 * 1024;

#[test]
fn a_review_of_six_megabytes_is_answered() {
    let ns = Sandbox::shared().namespace("large");
    ns.create(&service("owner"));
    // The API server writes `<` as six bytes, and an update's review holds the object twice.
    let manifest = config_map("large").with(json!({"data": {"text": "<".repeat(520_000)}}));
    let manifest = manifest.delete_with("service/owner").delay("0s");
    assert_eq!(ns.create(&manifest).owners(), ["Service/owner"]);
    assert_eq!(ns.replace(&manifest).owners(), ["Service/owner"]);
    ns.delete(&manifest);
}

#[test]
fn a_custom_resource_thousands_of_levels_deep_is_stamped() {
    #[derive(serde::Deserialize)]
    struct Shallow {
        metadata: Value,
    }

    let sandbox = Sandbox::exclusive(
        "historyFields: {Widget.example.com: {path: /spec/keep, default: 10}}
rules: [{name: widgets, match: {kinds: [Widget.example.com]}, deleteWith: {kind: Service, nameFrom: $.spec.app}}]",
    );
    let ns = sandbox.namespace("deep");
    ns.create(&service("owner"));
    for depth in [200, 5000] {
        let ruled = widget("deep").with(json!({"spec": {"app": "owner", "nest": "NEST"}}));
        let declared = ruled.clone().delete_with("service/owner");
        for (manifest, must_be_tied) in [(declared, true), (ruled, false)] {
            let nest = "[".repeat(depth) + &"]".repeat(depth);
            let body = manifest.to_string().replace(r#""NEST""#, &nest);
            let created = ns.request("POST", &ns.collection(&manifest), "application/json", &body);
            let updated =
                ns.try_patch(&manifest, &json!({"spec": {"size": 2}, "metadata": {"labels": {"a": "b"}}}));
            for reply in [created, updated] {
                assert!(reply.is_success(), "depth {depth}: {}", reply.message());
                let stored =
                    json!({"metadata": serde_json::from_str::<Shallow>(&reply.body).unwrap().metadata});
                assert!(stored.is_stamped(), "depth {depth}");
                assert!(!must_be_tied || stored.owners().len() == 1, "depth {depth}");
            }
            assert!(ns.try_delete(&manifest, "Background").is_success());
        }
    }
}

#[test]
fn a_key_that_is_special_to_the_json_library_is_ordinary_content() {
    let ns = Sandbox::shared().namespace("special-key").dry_run();
    let manifest = widget("w").with(json!({"spec": {"a": {"$serde_json::private::RawValue": "1"}}}));
    assert!(ns.create(&manifest).is_stamped());
}

#[test]
fn objects_with_no_name_no_labels_or_an_unusual_spec_are_stamped() {
    let ns = Sandbox::shared().namespace("sparse").dry_run();
    let rollout = object("argoproj.io/v1alpha1", "Rollout", "r");
    let mut with_nulls = widget("w");
    with_nulls["metadata"] =
        json!({"name": "w", "labels": null, "annotations": null, "ownerReferences": null});
    let specs = [
        json!("text"),
        json!([1]),
        json!({"revisionHistoryLimit": "3"}),
        json!({"revisionHistoryLimit": 1e30}),
    ];
    let mut manifests = vec![
        deployment("web").generate_name("web-"),
        object("example.com/v1", "Widget", "").generate_name("w-"),
        widget("w").with(json!({"metadata": {"labels": {}, "annotations": {}, "ownerReferences": []}})),
        widget("w").with_label("app", ""),
        with_nulls,
        rollout.clone(),
    ];
    manifests.extend(specs.map(|spec| rollout.clone().with(json!({"spec": spec}))));
    for manifest in manifests {
        let stored = ns.create(&manifest);
        assert!(stored.is_stamped(), "{manifest}");
        if manifest.kind() == "Rollout" && !manifest["spec"].is_null() {
            assert_eq!(stored["spec"], manifest["spec"]);
        }
    }
}

/// Pads the annotations until `room` bytes are left.
fn padded(manifest: Value, room: usize) -> Value {
    let manifest = manifest.with_annotation("padding", "");
    let annotations = manifest["metadata"]["annotations"].as_object().unwrap();
    let used: usize = annotations.iter().map(|(key, value)| key.len() + value.as_str().unwrap().len()).sum();
    manifest.with_annotation("padding", &"x".repeat(ANNOTATIONS_LIMIT - used - room))
}

#[test]
fn annotations_at_the_size_limit_are_admitted_and_never_get_an_unrecorded_reference() {
    let ns = Sandbox::shared().namespace("full");
    ns.create(&service("owner"));
    let declared = widget("w").delete_with("service/owner").delay("0s");
    for room in [0, 1, 30, 60, 100, 150, 200, 300, 2000] {
        ns.dry_run().create(&padded(deployment("web"), room));
        let reply = ns.dry_run().try_create(&padded(declared.clone(), room));
        let stored = reply.accepted();
        if stored.owners().is_empty() {
            assert!(room < 2000);
            reply.warned(&["annotations"]);
        } else {
            assert!(stored.annotation(STAMPED).is_some(), "with room for {room} bytes");
        }
    }
}

#[test]
fn a_replace_that_leaves_no_room_to_put_our_annotations_back_is_admitted() {
    let ns = Sandbox::shared().namespace("filled-later");
    ns.create(&service("owner"));
    let declared = widget("w").delete_with("service/owner").delay("0s");
    ns.create(&declared);
    ns.replace(&padded(declared, 0)).assert_unowned();
}
