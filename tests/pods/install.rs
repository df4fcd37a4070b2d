//! The first moments after an install, and the last ones of an uninstall.

use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;
use std::thread;

use crate::common::examples::example;
use crate::support::*;

const INSTALLS: usize = 20;

#[test]
#[ignore = "needs scripts/test-pods"]
fn the_first_writes_after_each_of_20_installs_are_stamped_and_tied() {
    let cluster = Cluster::empty();
    let ns = cluster.workspace("first-write");
    ns.create(&service("owner"));
    let mut harmed = Vec::new();

    for install in 1..=INSTALLS {
        let dependent = |kind| config_map(&format!("{kind}-{install}")).delete_with("service/owner");
        let manifests = [
            deployment(&format!("workload-{install}")).with(json!({"spec": {"replicas": 0}})),
            dependent("direct").delay("0s"),
            dependent("anchored"),
        ];

        // The drain comes after all that is tried here, and would add 5 s to each round.
        cluster.helm(Helm::V4, "install", &["--create-namespace", "--set=drainSeconds=0"]).success();
        // All at once, so that each is a first write.
        let replies = thread::scope(|scope| {
            manifests.each_ref().map(|it| scope.spawn(|| ns.try_create(it))).map(|it| it.join().unwrap())
        });

        for (manifest, reply) in manifests.iter().zip(replies) {
            if !reply.is_success() {
                harmed.push(format!("{} failed: {}", manifest.name(), reply.message()));
            } else if !is_complete(&reply.accepted()) {
                harmed.push(format!("{} was missed; warnings: {:?}", manifest.name(), reply.warnings));
            }
        }
        cluster.remove_release();
    }

    assert!(harmed.is_empty(), "in {INSTALLS} installs:\n{}", harmed.join("\n"));
}

fn is_complete(stored: &Value) -> bool {
    match stored.kind() {
        "Deployment" => stored.history_limit() == Some(2),
        _ => stored.owners().len() == 1,
    }
}

#[test]
#[ignore = "needs scripts/test-pods"]
fn the_documented_uninstall_logs_no_error_and_keeps_every_object() {
    let cluster = Cluster::installed();
    let ns = cluster.workspace("uninstall");
    let family = Family::create(&ns, "app", "1s");
    // A pod's log goes with it, so each is followed from before the uninstall.
    let followers = cluster.replicas().into_iter().map(|pod| {
        let mut kubectl = cluster.command("kubectl");
        kubectl.args(["logs", "--namespace=ownerstamp", "--follow", pod.name()]);
        let mut child = kubectl.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap());
        lines.read_line(&mut String::new()).unwrap();
        thread::spawn(move || {
            let mut log = String::new();
            lines.read_to_string(&mut log).unwrap();
            assert!(child.wait().unwrap().success());
            log
        })
    });
    let followers: Vec<_> = followers.collect();
    let before =
        cluster.own().kubectl(&["logs", "-l", "app.kubernetes.io/name=ownerstamp", "--tail=-1"]).success();

    let steps =
        format!("ownerstamp() {{ \"$0\" \"$@\"; }}\n{}", example("docs/install.md", "helm uninstall"));
    run(cluster.command("bash").args(["-ec", &steps, env!("CARGO_BIN_EXE_ownerstamp")]), "").success();

    assert_eq!(followers.len(), 2);
    for log in followers.into_iter().map(|follower| follower.join().unwrap()) {
        assert!(log.contains(r#""stopped""#), "the log should reach the pod's end:\n{log}");
        let errors = log.lines().filter(|line| line.contains("ERROR") && !before.contains(line));
        assert_eq!(Vec::from_iter(errors), [""; 0]);
    }
    family.delete_owner();
    ns.assert_not_collected(&[&family.direct, &family.anchored]);
}
