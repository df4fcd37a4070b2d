//! `docs/juju.md`: its policy ends the three leftovers with no change to any charm, and a charm can prune.

use std::fs;

use crate::common::examples::example;
use crate::manual::follow;
use crate::support::*;

#[test]
fn the_example_policy_ends_the_three_leftovers() {
    let policy = example("docs/juju.md", "presets: [routes]");
    assert_eq!(policy, fs::read_to_string(repository("docs/examples/juju-policy.yaml")).unwrap());
    let sandbox = Sandbox::exclusive(&policy.replace("deleteDelay: 5m", "deleteDelay: 1s"));
    let model = sandbox.admin().within("kubeflow");
    model.create(&model.namespace_object());

    upgrades_leave_no_replica_sets(&model);
    what_a_charm_creates_goes_with_the_right_application(&model);
    replaced_units_leave_no_registrations(&model);
}

#[test]
fn a_charm_prunes_what_its_last_apply_left_out() {
    let model = Sandbox::shared().namespace("charm");
    model.create(&stateful_set("istio-pilot"));
    let numbered = |name| config_map(name).with(yaml(&example("docs/juju.md", "apply-number"))).delay("1s");
    let dropped = model.create(&numbered("dropped").with_annotation(APPLY_NUMBER, "7"));
    let applied = model.create(&numbered("applied"));
    for dependent in [&dropped, &applied] {
        model.await_anchor(dependent, "Bound");
    }

    follow(&model, &example("docs/juju.md", "kubectl annotate")).success();

    model.assert_goes(&dropped);
    model.assert_stay(&[&applied]);
}

/// Juju's webhook labels whatever a charm writes as Juju's, and names the charm.
#[test]
fn a_workload_that_a_charm_makes_for_its_user_keeps_history_and_the_charms_own_does_not() {
    let model = Sandbox::shared().namespace("charm-made");
    let jujus = |name| deployment(name).with_label("app.kubernetes.io/managed-by", "juju");
    let by_the_charm = json!({"metadata": {"labels": {"app.juju.is/created-by": "dashboard"}}});
    assert_eq!(model.create(&jujus("notebook").with(by_the_charm.clone())).history_limit(), Some(2));
    assert_eq!(model.patch(&model.create(&jujus("dashboard")), &by_the_charm).history_limit(), Some(0));
}

fn upgrades_leave_no_replica_sets(model: &Session) {
    for version in 0..3 {
        model.roll_out(
            &model.apply(&deployment("argo-ui").with_label("juju-app", "argo-ui").version(version)),
        );
    }
    eventually_eq("old ReplicaSets to go", 1, || model.list("apps/v1", "ReplicaSet").len());
}

fn what_a_charm_creates_goes_with_the_right_application(model: &Session) {
    let pilot = model.new_account("istio-pilot", &["create", "get"]);
    let [argo, _] =
        ["argo-ui", "dashboard"].map(|name| model.create(&service(name).with_label("juju-app", name)));
    let [argo_route, dashboard_route] = ["argo-ui", "dashboard"].map(|name| {
        let route = virtual_service(name, &[&format!("{name}.kubeflow.svc.cluster.local")]);
        pilot.create(&route.with_label("juju-app", "istio-pilot"))
    });
    let settings = pilot.create(&config_map("mesh"));
    let users_notebook = model.new_account("dashboard", &["create"]).create(&config_map("notebook"));
    for dependent in [&argo_route, &settings] {
        model.await_anchor(dependent, "Bound");
    }

    model.delete(&argo);
    model.assert_goes(&argo_route);
    model.assert_stay(&[&dashboard_route, &settings]);

    model.delete(&service_account("istio-pilot"));
    model.delete(&service_account("dashboard"));
    model.assert_goes(&settings);
    model.assert_stay(&[&dashboard_route, &users_notebook]);
}

fn replaced_units_leave_no_registrations(model: &Session) {
    model.add_nodes();
    model.grant(&model.user_name("default"), &["create"], "workloadentries");
    let upgrade_and_register = |version| {
        model.roll_out(&model.apply(&daemon_set("agent").with_label("juju-app", "agent").version(version)));
        let pods = model.list("v1", "Pod");
        let units = pods.iter().filter(|pod| pod.label("pods-of") == Some("agent"));
        units
            .map(|pod| model.as_pod(pod).create(&object(ISTIO, "WorkloadEntry", pod.name())))
            .collect::<Vec<_>>()
    };
    let (dead, living) = (upgrade_and_register(0), upgrade_and_register(1));
    assert_eq!((dead.len(), living.len()), (4, 4));

    dead.iter().for_each(|unit| model.assert_goes(unit));
    model.assert_stay(&living.iter().collect::<Vec<_>>());
    eventually_eq("old revisions to go", 1, || model.list("apps/v1", "ControllerRevision").len());
}
