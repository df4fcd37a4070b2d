//! The installed chart asks for as little as it can.

use std::collections::BTreeSet;

use crate::support::*;

/// What a ServiceAccount of the release's namespace may do there, as `VERB RESOURCE.GROUP/NAME`.
fn rights(sandbox: &Sandbox, account: &str) -> BTreeSet<String> {
    let user = sandbox.admin().within("ownerstamp").as_account(account);
    let path = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews";
    let review = user.request("POST", path, "application/json", r#"{"spec": {"namespace": "ownerstamp"}}"#);
    let mut rights = BTreeSet::new();
    for rule in review.accepted()["status"]["resourceRules"].as_array().unwrap() {
        let list = |key| serde_json::from_value(rule[key].clone()).unwrap_or(vec![String::new()]);
        for group in list("apiGroups") {
            for resource in list("resources") {
                let resource = format!("{resource}.{group}");
                for name in list("resourceNames") {
                    let object = format!("{}/{name}", resource.trim_end_matches('.'));
                    rights.extend(
                        list("verbs").iter().map(|verb| format!("{verb} {}", object.trim_end_matches('/'))),
                    );
                }
            }
        }
    }
    rights
}

#[test]
fn the_server_can_write_only_its_own_objects_and_read_only_its_own_secret() {
    let sandbox = Sandbox::shared();
    let rights = &rights(sandbox, "ownerstamp") - &rights(sandbox, "default");

    let configurations = "webhookconfigurations.admissionregistration.k8s.io/ownerstamp";
    let expected = [
        (
            "get list watch",
            "configmaps namespaces persistentvolumeclaims pods serviceaccounts services daemonsets.apps \
             deployments.apps statefulsets.apps cronjobs.batch jobs.batch ingresses.networking.k8s.io \
             widgets.example.com",
        ),
        (
            "list watch",
            "customresourcedefinitions.apiextensions.k8s.io replicationcontrollers replicasets.apps \
             controllerrevisions.apps",
        ),
        ("list", "persistentvolumes storageclasses.storage.k8s.io"),
        ("patch", "services/ownerstamp"),
        ("create", "subjectaccessreviews.authorization.k8s.io events.events.k8s.io"),
        (
            "get list watch create patch delete",
            "anchors.ownerstamp.io clusteranchors.ownerstamp.io tombstones.ownerstamp.io \
             clustertombstones.ownerstamp.io",
        ),
        (
            "get list watch update",
            &format!(
                "secrets/ownerstamp-ca mutating{configurations} validating{configurations} \
                 validating{configurations}-last-check"
            ),
        ),
    ]
    .iter()
    .flat_map(|(verbs, objects)| {
        verbs.split(' ').flat_map(|verb| objects.split(' ').map(move |object| format!("{verb} {object}")))
    })
    .collect();
    assert_eq!(rights, expected);
}

#[test]
fn its_pods_are_admitted_at_the_restricted_level() {
    let sandbox = Sandbox::shared();
    let deployment = sandbox.admin().within("ownerstamp").read(&deployment("ownerstamp"));
    let ours = object("v1", "Pod", "ours").with(json!({"spec": deployment["spec"]["template"]["spec"]}));
    let user = sandbox.namespace("restricted");
    user.create(&service_account("ownerstamp"));
    user.label(&user.namespace_object(), "pod-security.kubernetes.io/enforce", "restricted");

    eventually("an ordinary pod to be refused", || {
        user.dry_run().try_create(&pod("ordinary")).message().contains("violates PodSecurity")
    });
    assert_eq!(user.dry_run().create(&ours)["spec"]["priority"], 1_000_000_000);
}

#[test]
fn the_api_server_accepts_every_option() {
    let sandbox = Sandbox::private().bare();
    let admin = sandbox.admin().within("ownerstamp");
    admin.create(&admin.namespace_object());
    let operator = "monitoring.coreos.com/v1";
    for (version, kind) in
        [(operator, "ServiceMonitor"), (operator, "PrometheusRule"), ("cert-manager.io/v1", "Certificate")]
    {
        admin.await_established(&admin.create(&crd(version, kind)));
    }
    let path = |file| repository(file).display().to_string();
    let (chart, values) = (path("charts/ownerstamp"), path("tests/fixtures/every-chart-option.yaml"));
    let rendered = admin.helm(&["template", "ownerstamp", &chart, "--values", &values]).success();

    let applied = admin.kubectl(&["apply", "--validate=strict", "-f", &sandbox.write("all.yaml", &rendered)]);

    applied.success();
    assert_eq!(applied.stderr, "", "no warning");
    eventually("two pods", || admin.list("v1", "Pod").len() == 2);
}
