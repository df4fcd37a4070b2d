//! Whatever an admin does to the release, stamping resumes and no object is lost.

use crate::common::examples::example;
use crate::manual::{checkout, follow};
use crate::support::*;

/// Puts the chart's archive into the sandbox's folder.
fn package(sandbox: &Sandbox) {
    let mut helm = sandbox.command("helm");
    run(helm.arg("package").arg(repository("charts/ownerstamp")).current_dir(sandbox.dir()), "").success();
}

/// Helm, on the release, with that archive and away from the checkout. It starts and stops no server.
fn helm(sandbox: &Sandbox, verb: &str, flags: &[&str]) -> Output {
    let archive = concat!("ownerstamp-", env!("CARGO_PKG_VERSION"), ".tgz");
    let mut helm = sandbox.command("helm");
    helm.args([verb, "ownerstamp", archive, "--namespace=ownerstamp", "--values=values.yaml"]).args(flags);
    run(helm.current_dir(sandbox.dir()), "")
}

/// The history limit that a new Deployment would get, if the write is answered.
fn stamped_limit(user: &Session) -> Option<i64> {
    let reply = user.dry_run().try_create(&deployment("probe"));
    reply.is_success().then(|| reply.accepted().history_limit()).flatten()
}

/// A stored owner, and a dependent whose Anchor is Bound.
fn bound_pair(user: &Session, name: &str) -> (Value, Value) {
    let owner = user.create(&service(name));
    let dependent = user.create(&config_map(name).delete_with(&format!("svc/{name}")).delay("1s"));
    user.await_anchor(&dependent, "Bound");
    (owner, dependent)
}

#[test]
fn the_packaged_chart_works_through_upgrade_rollback_and_force_replace() {
    let sandbox = Sandbox::private().bare();
    package(&sandbox);
    helm(&sandbox, "install", &["--create-namespace"]).success();
    sandbox.start_server();
    let user = sandbox.namespace("upgrade");
    eventually_eq("the default policy", Some(2), || stamped_limit(&user));
    let (owner, dependent) = bound_pair(&user, "app");
    let (_, bystander) = bound_pair(&user, "other");
    let first_ca = sandbox.stored_ca();

    helm(&sandbox, "upgrade", &["--set", "policy.historyLimit=4"]).success();
    assert!(matches!(stamped_limit(&user), Some(2 | 4)), "an upgrade leaves no gap");
    eventually_eq("the upgraded policy", Some(4), || stamped_limit(&user));

    user.within("ownerstamp").helm(&["rollback", "ownerstamp"]).success();
    assert!(matches!(stamped_limit(&user), Some(2 | 4)), "a rollback leaves no gap");
    eventually_eq("the earlier policy", Some(2), || stamped_limit(&user));
    assert_eq!(sandbox.stored_ca(), first_ca);

    let force = || {
        helm(&sandbox, "upgrade", &["--force-replace", "--server-side=false", "--set=policy.historyLimit=6"])
    };
    // As the manual says, for a Helm that is slower than the server's pause.
    Some(force()).filter(|first| !first.stderr.contains("has been modified")).unwrap_or_else(force).success();
    eventually_eq("the emptied configurations to be repaired", Some(6), || stamped_limit(&user));
    eventually("the emptied Secret to be refilled", || !sandbox.stored_ca().is_empty());

    sandbox.await_collector();
    user.assert_stay(&[&dependent, &bystander]);
    user.delete(&owner);
    user.assert_goes(&dependent);
    user.assert_stay(&[&bystander]);
}

#[test]
fn uninstall_keeps_every_object_and_a_reinstall_takes_over() {
    let sandbox = Sandbox::private().helm_flags(&["--set", "drainSeconds=0"]).start();
    let user = sandbox.namespace("uninstall");
    let (owner, dependent) = bound_pair(&user, "app");
    let (early_owner, survivor) = bound_pair(&user, "early");
    sandbox.await_collector();
    sandbox.assert_registration_at_rest();

    user.within("ownerstamp").helm(&["uninstall", "ownerstamp"]).success();
    eventually("the server to notice", || sandbox.log().contains("the CA's Secret was deleted"));
    sandbox.stop_server();
    assert!(!sandbox.log().contains("ERROR"), "{}", sandbox.log());

    eventually("writes to pass unstamped", || {
        let reply = user.dry_run().try_create(&deployment("probe").delete_with("svc/app"));
        reply.is_success() && !reply.accepted().is_stamped()
    });
    let kinds = "deploy,svc,sa,cm,secret,pdb,role,rolebinding,clusterrole,clusterrolebinding,priorityclass,\
                 mutatingwebhookconfiguration,validatingwebhookconfiguration";
    let left = user.kubectl(&["get", kinds, "-A", "-l", "app.kubernetes.io/name=ownerstamp", "-o", "name"]);
    assert_eq!(
        left.success().trim(),
        "validatingwebhookconfiguration.admissionregistration.k8s.io/ownerstamp-last-check"
    );
    user.try_delete(&user.anchor_of(&dependent), "Background").denied(&["[anchor-guard]"]);
    user.delete(&early_owner);
    user.assert_not_collected(&[&dependent, &survivor]);

    sandbox.install(&[]);

    user.await_anchor(&survivor, "Waiting");
    user.assert_stay(&[&dependent, &survivor]);
    user.delete(&owner);
    user.assert_goes(&dependent);
}

#[test]
fn template_and_apply_installs_it_and_shows_no_drift() {
    let sandbox = checkout();
    let (admin, install) = (sandbox.admin(), example("docs/install.md", "helm template"));

    follow(&admin, &install).success();
    sandbox.start_server();

    let user = sandbox.namespace("template");
    eventually_eq("the default policy", Some(2), || stamped_limit(&user));
    let (owner, dependent) = bound_pair(&user, "app");
    let first_ca = sandbox.stored_ca();
    for way in ["--server-side=false", "--server-side=true"] {
        let apply = format!("{} {way}", install.lines().last().unwrap());
        follow(&admin, &apply).success();
        assert_eq!(follow(&admin, &apply.replace("kubectl apply", "kubectl diff")).success(), "");
        assert_eq!(stamped_limit(&user), Some(2));
        assert_eq!(sandbox.stored_ca(), first_ca);
    }
    user.delete(&owner);
    user.assert_goes(&dependent);
}
