//! The commands in `docs/install.md` and `docs/troubleshooting.md`, run as they are written.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::*;

/// A sandbox whose folder can stand for an admin's checkout.
fn checkout() -> Sandbox {
    let sandbox = Sandbox::private().helm_flags(&["--set", "drainSeconds=0"]).start();
    symlink(repository("charts"), sandbox.dir().join("charts")).unwrap();
    sandbox
}

/// Runs the page's first block that holds `words`, less what needs running pods.
#[track_caller]
fn follow(user: &Session, page: &str, words: &str) -> String {
    follow_with(user, page, words, &[])
}

#[track_caller]
fn follow_with(user: &Session, page: &str, words: &str, variables: &[(&str, &str)]) -> String {
    let text = fs::read_to_string(repository("docs").join(page)).unwrap();
    let mut blocks = text.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let block = blocks.find(|block| block.contains(words)).expect(words).replace(" --wait", "");
    let lines: Vec<_> = block.lines().filter(|line| !line.starts_with("kubectl logs")).collect();
    let script = format!("ownerstamp() {{ \"$0\" \"$@\"; }}\n{}", lines.join("\n"));
    let mut bash = user.sandbox.command("bash");
    bash.args(["-euo", "pipefail", "-c", &script, env!("CARGO_BIN_EXE_ownerstamp")]);
    bash.envs(variables.iter().copied());
    run(bash.current_dir(user.sandbox.dir()).env("NAMESPACE", &user.namespace), "").success()
}

#[test]
fn an_admin_can_upgrade_learn_why_an_object_went_and_uninstall() {
    let sandbox = checkout();
    let user = sandbox.namespace("manual");
    let route = |name| virtual_service(name, &[name]);
    sandbox.write("policy.yaml", "presets: [routes]\ndeleteDelay: 1s\n");
    for file in ["some-manifest.yaml", "manifest.yaml"] {
        sandbox.write(file, &route("gone").to_string());
    }

    follow(&user, "install.md", "helm upgrade");
    eventually("the new policy", || !user.dry_run().create(&route("gone")).owners().is_empty());
    let [gone, kept] = ["gone", "kept"].map(|name| {
        user.create(&service(name));
        let route = user.create(&route(name));
        user.await_anchor(&route, "Bound");
        route
    });
    let anchor = user.anchor_of(&gone);
    user.delete(&service("gone"));
    user.assert_goes(&gone);

    eventually("the Events", || {
        let events =
            follow_with(&user, "troubleshooting.md", "kubectl get events", &[("ANCHOR", anchor.name())]);
        ["Leaving", "Deleted", "/gone"].iter().all(|word| events.contains(word))
    });
    fs::remove_file(sandbox.dir().join("policy.yaml")).unwrap();
    assert!(follow(&user, "troubleshooting.md", "ownerstamp explain").contains("routes"));

    follow(&user, "install.md", "helm uninstall");
    user.delete(&service("kept"));
    user.assert_not_collected(&[&kept]);
    assert!(user.read(&kept).owners().is_empty());
    let kinds = "crd,validatingadmissionpolicy,validatingadmissionpolicybinding";
    assert!(!user.kubectl(&["get", kinds, "-o", "name"]).success().contains("ownerstamp"));
}

#[test]
fn the_emergency_exit_frees_writes_and_the_way_back_loses_nothing() {
    let sandbox = checkout();
    let user = sandbox.namespace("emergency");
    let declaring = |name| config_map(name).delete_with("svc/app").delay("1s");
    let (owner, dependent) = (user.create(&service("app")), user.create(&declaring("old")));
    user.await_anchor(&dependent, "Bound");
    sandbox.await_collector();
    sandbox.stop_server();
    assert!(user.try_create(&declaring("new")).message().contains("failed calling webhook"));

    follow(&user, "troubleshooting.md", "kubectl delete mutating");
    eventually("writes to pass", || user.try_create(&declaring("new")).is_success());
    user.try_delete(&owner, "Orphan").accepted();
    user.assert_goes(&owner);

    // With no kubelet to bring the pods back, the server starts only after this block.
    let report = follow(&user, "troubleshooting.md", "--reuse-values");
    assert!(report.contains("new"), "scan should list what was missed: {report}");
    assert_eq!(user.within("ownerstamp").read(&deployment("ownerstamp"))["spec"]["replicas"], 2);
    sandbox.start_server();
    user.await_anchor(&dependent, "Waiting");
    user.assert_stay(&[&dependent]);
}
