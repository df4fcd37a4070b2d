//! An installation's life, by the README, `docs/install.md` and `docs/troubleshooting.md`.

use super::commands::Cluster;
use super::*;

/// Runs a block that builds an image and installs the chart, and returns what it prints.
fn install(sandbox: &Sandbox, block: &str) -> String {
    let printed = follow(&sandbox.admin(), &format!("REGISTRY=team\n{block}")).success();
    let installed = sandbox.admin().within("ownerstamp").read(&deployment("ownerstamp"));
    let image = installed["spec"]["template"]["spec"]["containers"][0]["image"].as_str().unwrap();
    assert_says(&printed, &[&format!("--tag {image} ")]);
    start_pods(sandbox);
    printed
}

#[test]
fn an_admin_can_install_clean_up_upgrade_learn_why_an_object_went_and_uninstall() {
    let sandbox = checkout();
    let cluster = Cluster::with_leftovers(&sandbox);
    assert_says(&install(&sandbox, &example("README.md", "helm install")), &["old-history"]);

    cluster.completions();
    cluster.explain();
    cluster.scan();
    cluster.adopt_one_namespace();
    cluster.adopt_all_and_release_all();

    let user = sandbox.namespace("manual");
    upgrade_to_the_routes_preset(&user);
    cluster.tree();
    learn_why_a_route_went(&user);
    cluster.release();
    uninstall(&user);
}

fn route(name: &str) -> Value {
    virtual_service(name, &[name]).delay("1s")
}

/// A stored route whose Anchor is Bound to the Service of its name.
fn bound_route(user: &Session, name: &str) -> Value {
    user.create(&service(name));
    let route = user.create(&route(name));
    user.await_anchor(&route, "Bound");
    route
}

fn upgrade_to_the_routes_preset(user: &Session) {
    let upgrade = example("docs/install.md", "helm upgrade");
    user.sandbox.write("some-manifest.yaml", &route("probe").to_string());
    user.sandbox.write("policy.yaml", "presets: [rootes]");
    assert_says(&follow(user, &upgrade).failure(), &["policy.yaml:1"]);

    user.sandbox.write("policy.yaml", "presets: [routes]");
    follow(user, &upgrade).success();
    eventually("the new policy", || !user.dry_run().create(&route("probe")).owners().is_empty());
}

fn learn_why_a_route_went(user: &Session) {
    let gone = bound_route(user, "gone");
    user.delete(&service("gone"));
    user.assert_goes(&gone);

    for command in lines::<2>(&example("docs/troubleshooting.md", "ownerstamp tree")) {
        let script = format!("KIND=virtualservice NAME=gone NAMESPACE={}\n{command}", user.namespace);
        eventually(&command, || {
            follow(user, &script).stdout.contains("/gone is gone, by rule preset:routes")
        });
    }

    user.sandbox.write("manifest.yaml", &route("gone").to_string());
    fs::remove_file(user.sandbox.dir().join("policy.yaml")).unwrap();
    let explained = follow(user, &example("docs/troubleshooting.md", "ownerstamp explain")).success();
    assert_says(&explained, &["preset:routes"]);
}

fn uninstall(user: &Session) {
    let kept = bound_route(user, "kept");

    follow(user, &example("docs/install.md", "helm uninstall")).success();

    user.delete(&service("kept"));
    user.assert_not_collected(&[&kept]);
    assert!(user.read(&kept).owners().is_empty());
    let kinds =
        "crd,validatingadmissionpolicy,validatingadmissionpolicybinding,validatingwebhookconfiguration";
    assert!(!user.kubectl(&["get", kinds, "-o", "name"]).success().contains("ownerstamp"));
}

#[test]
fn the_emergency_exit_frees_writes_and_the_way_back_loses_nothing() {
    let sandbox = checkout();
    install(&sandbox, &example("docs/install.md", "helm install"));
    let user = sandbox.namespace("emergency");
    let declaring = |name| config_map(name).delete_with("svc/app").delay("1s");
    let (owner, dependent) = (user.create(&service("app")), user.create(&declaring("old")));
    user.await_anchor(&dependent, "Bound");
    replace_the_ca(&user);
    sandbox.await_collector();
    sandbox.stop_server();
    assert!(user.try_delete(&owner, "Orphan").message().contains("failed calling webhook"));
    let seen = follow(&user, &example("docs/troubleshooting.md", "kubectl get pods")).success();
    assert_says(&seen, &["\nownerstamp-", r#""level":"#]);

    follow(&user, &example("docs/troubleshooting.md", "kubectl delete mutating")).success();
    eventually("the delete to pass", || user.try_delete(&owner, "Orphan").is_success());
    user.create(&declaring("new"));
    user.assert_goes(&owner);

    // With no kubelet to bring the pods back, the server starts only after this block.
    let report = follow(&user, &example("docs/troubleshooting.md", "--reuse-values")).success();
    assert!(report.contains("new"), "scan should list what was missed: {report}");
    assert_eq!(user.within("ownerstamp").read(&deployment("ownerstamp"))["spec"]["replicas"], 2);
    sandbox.start_server();
    user.await_anchor(&dependent, "Waiting");
    user.assert_stay(&[&dependent]);
}

fn replace_the_ca(user: &Session) {
    let old = user.sandbox.stored_ca();

    follow(user, &example("docs/certificates.md", "patch secret")).success();

    let new = eventually_some("a CA", || Some(user.sandbox.stored_ca()).filter(|ca| !ca.is_empty()));
    assert_ne!(new, old);
    eventually("it to be trusted", || user.sandbox.ca_bundles().iter().all(|it| it.contains(new.trim())));
}
