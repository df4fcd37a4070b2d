//! `clean --apply`, with its two scans and its backup, against `kubectl delete` of the same objects.

use crate::{
    OWNERSTAMP, in_parallel, interleaved,
    process::cost_of,
    report::{Goal, row, seconds, table},
    scaled,
    support::*,
};

pub fn run() {
    let sandbox = Sandbox::private().start();
    let objects = scaled(1000);
    let settings = json!({"data": {"settings": "key = value\n".repeat(80)}});
    let is_left = |it: &&Value| it.label("app") == Some("removed");

    let time = |(program, arguments): &(&str, &[&str])| {
        let (ns, folder) = (sandbox.namespace("clean"), tempfile::tempdir().unwrap());
        in_parallel(0..objects, |n| {
            ns.create(&config_map(&format!("old-{n}")).with(settings.clone()).with_label("app", "removed"));
        });
        let cost = cost_of(
            sandbox.command(program).args(*arguments).args(["-n", &ns.namespace]).current_dir(&folder),
        );
        assert_eq!(ns.list("v1", "ConfigMap").iter().filter(is_left).count(), 0, "{}", cost.stdout);
        cost.seconds
    };
    let commands: [(_, &[_]); 2] = [
        ("kubectl", &["delete", "configmaps", "--selector=app=removed", "--wait=false"]),
        (OWNERSTAMP, &["clean", "--only=unused-config", "--older-than=0s", "--apply"]),
    ];
    let [hasty, clean] = interleaved(scaled(5), &commands, time);
    // It confirms five deletes a second whatever the machine, so one round will do.
    let kubectl = time(&("kubectl", &["delete", "configmaps", "--selector=app=removed"]));

    table(&format!("Deleting {objects} unused ConfigMaps"));
    row("`kubectl delete`", seconds, kubectl, Goal::None);
    row("`kubectl delete --wait=false`", seconds, hasty, Goal::None);
    row("`clean --apply`", seconds, clean, Goal::Beats(2.0, "`kubectl delete`", kubectl));
}
