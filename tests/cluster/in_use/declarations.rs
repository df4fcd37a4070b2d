//! Which objects get the trigger.

use super::*;
use crate::common::examples::example;

#[test]
fn another_value_or_a_kind_that_cannot_be_unused_is_denied_with_the_cause() {
    let ns = Sandbox::shared().namespace("bad-delete-when").dry_run();
    for value in ["", "never", "idle", "unused, 1h"] {
        ns.try_create(&config_map("a").with_annotation(DELETE_WHEN, value))
            .denied(&[DELETE_WHEN, "only value is unused"]);
    }
    for manifest in [deployment("a"), widget("a"), job("a"), cluster_role("a")] {
        let words = [DELETE_WHEN, manifest.kind(), "only ConfigMaps, Secrets"];
        ns.try_create(&when_unused(manifest.clone(), "1h")).denied(&words);
    }
    let as_typed = config_map("a").with_annotation(DELETE_WHEN, " Unused\n");
    for manifest in [as_typed, yaml(&example("docs/in-use.md", "kind: Service"))] {
        assert_eq!(ns.try_create(&manifest).quiet().owners().len(), 1);
    }
    ns.try_create(&config_map("a").with_annotation("ownerstamp.io/delete-if-unused", "true"))
        .warned(&[DELETE_WHEN]);
}

#[test]
fn written_on_the_object_it_wins_over_what_only_stops_pruning_and_over_no_other_marker() {
    let sandbox = Sandbox::exclusive("presets: [generated-config]\nrules: [{deleteDelay: 1s}]");
    let ns = sandbox.namespace("markers-and-use");
    let (flux, argo) = ("kustomize.toolkit.fluxcd.io/prune", "argocd.argoproj.io/sync-options");
    let tracked = ("argocd.argoproj.io/tracking-id", "app");
    let owner = ns.create(&service("owner"));
    let create = |name: &str, markers: &[(&str, &str)], is_declared: bool| {
        let marked = markers.iter().fold(config_map(name), |it, (key, value)| it.with_annotation(key, value));
        let manifest =
            if is_declared { when_unused(marked, "1s").delete_with("service/owner") } else { marked };
        ns.create(&using(idle(stateful_set(name)), &manifest));
        ns.create(&manifest)
    };
    let yielding = [
        create("flux", &[(flux, "disabled")], true),
        create("argo", &[(argo, "Prune=false"), tracked], true),
        create("tracked", &[tracked], true),
    ];
    let kept = [
        create("no-delete", &[(argo, "Prune=false,Delete=false")], true),
        create("confirm", &[(argo, "Prune=confirm")], true),
        create("helm", &[(flux, "disabled"), ("helm.sh/resource-policy", "keep")], true),
        create("suspended", &[("kustomize.toolkit.fluxcd.io/reconcile", "disabled")], true),
        create("preset-5g7m6hd98k", &[(flux, "disabled")], false),
        create("none-5g7m6hd98k", &[(DELETE_WITH, "none")], false),
    ];
    kept.iter().for_each(Value::assert_unowned);
    for stored in &yielding {
        await_user(&ns, stored, "StatefulSet/");
        // The marker still wins over delete-with.
        assert_eq!(ns.anchor_of(stored)["spec"]["owners"], json!([]));
    }

    ns.delete(&owner);
    yielding.iter().chain(&kept).for_each(|stored| ns.delete(&stateful_set(stored.name())));
    yielding.iter().for_each(|stored| ns.assert_goes(stored));
    ns.assert_stay(&kept.each_ref());
}

#[test]
fn a_rule_that_keeps_or_waits_longer_needs_to_name_no_kind() {
    let sandbox = Sandbox::exclusive(&example("docs/in-use.md", "deleteAfter: never"));
    let admin = sandbox.admin();
    let [prod, staging, dev] = ["prod", "staging", "dev"].map(|name| {
        let ns = admin.within(name);
        admin.create(&ns.namespace_object());
        ns.create(&with_claims(stateful_set("db"), claim("")));
        (claim_of(&ns, "db", 0), ns.create(&config_map("app-5g7m6hd98k")), ns)
    });
    [&prod.0, &prod.1].into_iter().for_each(Value::assert_unowned);
    let days = |ns: &Session, stored| {
        ns.anchor_of(stored)["spec"]["expiry"]["unused"]["delaySeconds"].as_u64().unwrap() / 86_400
    };
    assert_eq!(
        [days(&staging.2, &staging.0), days(&staging.2, &staging.1), days(&dev.2, &dev.0)],
        [30, 30, 7]
    );

    let declared = dev.2.create(&when_unused(config_map("own-5g7m6hd98k"), "1h"));
    dev.2.try_annotate(&declared, DELETE_WHEN, None).warned(&["still goes", "preset:generated-config"]);
    dev.2.try_annotate(&declared, DELETE_WHEN, "never").denied(&["managed=false"]);
    dev.2.label(&declared, MANAGED, "false").assert_unowned();
}
