//! The manifests and the policy that the docs show.

use std::time::Instant;

use super::*;

#[test]
fn the_readmes_route_goes_once_its_deployment_has_been_gone_for_a_minute() {
    let user = Sandbox::shared().namespace("readme");
    let route = user.create(&yaml(&example("README.md", "kind: VirtualService")));
    let owner = user.create(&deployment("argo-ui"));
    assert_eq!(user.await_anchor(&route, "Bound")["spec"]["delaySeconds"], 60);

    let start = Instant::now();
    user.delete(&owner);

    user.assert_goes(&route);
    // Kubernetes keeps times in whole seconds.
    assert!(start.elapsed().as_secs() >= 59, "it went after {:?}", start.elapsed());
}

#[test]
fn a_leaving_anchor_shows_in_the_list_and_the_events_while_its_delay_runs() {
    let user = Sandbox::shared().namespace("annotations");
    let owner = user.create(&deployment("argo-ui"));
    let settings = user.create(&yaml(&example("docs/annotations.md", "kind: ConfigMap")));
    user.await_anchor(&settings, "Bound");

    user.delete(&owner);

    let anchor = user.await_anchor(&settings, "Leaving");
    assert_eq!(anchor["spec"]["delaySeconds"], 600);
    let owner = format!("Deployment {}/argo-ui", user.namespace);
    let table = follow(&user, &example("docs/anchors.md", "kubectl get anchors")).success();
    assert_says(table.lines().next().unwrap(), &["OWNERS", "STATE", "GOES-AT", "HELD"]);
    let row = table.lines().find(|row| row.contains(anchor.name())).expect(&table);
    assert_says(row, &[&owner, "Leaving", anchor["status"]["deleteAt"].as_str().unwrap()]);
    let events = example("docs/anchors.md", "kubectl get events").replace("NAMESPACE", &user.namespace);
    eventually("the Event", || {
        follow(&user, &events).success().lines().any(|row| row.contains("Leaving") && row.contains(&owner))
    });
    user.assert_stay(&[&settings]);
}

/// The warning in `docs/annotations.md`.
#[test]
fn each_part_of_the_policy_reference_does_what_it_says() {
    let sandbox = Sandbox::exclusive(&example("docs/policy.md", "name: previews"));
    let admin = sandbox.admin().within("preview-manual");
    admin.create(&admin.namespace_object().with_label("env", "dev").with_label("cost-center", "42"));
    let trial = admin.dry_run();
    let web = deployment("web").with_label("tier", "web");

    eventually("the namespace's label", || trial.create(&web).label("cost-center") == Some("42"));
    assert_eq!(trial.create(&web).label("team"), Some("unassigned"));
    trial.try_create(&web.clone().with_label("team", "42")).denied(&["teams"]);

    let as_ci = ["--as=system:serviceaccount:ci:deployer", "--as-group=system:masters"];
    let preview = admin.kubectl_with(&[&["create", "--dry-run=server", "-ojson"], &as_ci[..]].concat(), &web);
    assert_eq!(preview.json().history_limit(), Some(2), "the rule is only on trial");
    assert_says(&preview.warnings().concat(), &["previews", "history limit 0"]);
    trial.try_create(&web.with_history_limit(11)).warned(&["above 10"]);

    let widget = admin.create(&widget("w").with(json!({"spec": {"app": "web"}})));
    let anchor = admin.anchor_of(&widget);
    assert_eq!(widget["spec"]["keep"], 2);
    assert_eq!((widget.label(OWNER_KIND), widget.label(OWNER_NAME)), (Some("Deployment"), Some("web")));
    assert_eq!(anchor["spec"]["delaySeconds"], 300);

    let route = admin.create(&virtual_service("web", &["web"]));
    assert_eq!(route.label(OWNER_KIND), Some("Service"));
    assert_eq!(admin.anchor_of(&route)["spec"]["delaySeconds"], 60);
}
