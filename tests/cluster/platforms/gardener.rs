//! Gardener sets entries that fail closed to `Ignore`, unless their configuration has opted out.

use super::*;

fn set_to_ignore(configuration: &mut Value) {
    entries(configuration).iter_mut().for_each(|entry| entry["failurePolicy"] = "Ignore".into());
}

/// Stricter than Gardener, which spares entries for kinds that the control plane does not need.
fn remediate(configuration: &mut Value) {
    if configuration.label("remediation.webhook.shoot.gardener.cloud/exclude") != Some("true") {
        set_to_ignore(configuration);
    }
}

#[test]
fn its_remediator_passes_the_configurations_over() {
    let sandbox = Sandbox::private().bare();
    Editor::beside(&sandbox, remediate, |editor| {
        sandbox.install(&[]);
        sandbox.await_collector();
        let [due, idle] = ["due", "idle"].map(|name| Tied::new(sandbox.namespace(name)));
        due.assert_goes_with_its_owner();
        editor.assert_no_fight();
        assert_eq!(editor.writes(), 0);
        idle.ns.assert_alive(&[&idle.direct, &idle.anchored]);
    });
}

#[test]
fn one_that_allows_no_opt_out_fails_the_install_with_its_cause_and_nothing_is_deleted() {
    let sandbox = Sandbox::private().bare();
    install_chart(&sandbox, &[]);
    let original = sandbox.webhooks();
    let ns = sandbox.namespace("ignored");
    let mut stored = Value::Null;
    thread::scope(|scope| {
        Editor::beside(&sandbox, set_to_ignore, |editor| {
            editor.await_content();
            scope.spawn(|| sandbox.start_server());
            await_not_ready(&sandbox, &["failurePolicy", "Ignore"]);
            let owner = ns.create(&service("app"));
            stored = ns.create(&dependent("direct", "0s"));
            ns.delete(&owner);
            await_stand_in(&ns, &stored);
            assert_eq!(editor.writes(), configurations().len());
        });
        sandbox.edit_webhooks(|entry| {
            let before = original.iter().find(|it| it["name"] == entry["name"]).unwrap();
            entry["failurePolicy"] = before["failurePolicy"].clone();
        });
    });
    ns.assert_goes(&stored);
}
