//! `scripts/sandbox down` ends its own processes, and only those.

use std::fs;

use crate::support::*;

/// A zombie has no command line.
fn is_alive(pid: &str) -> bool {
    fs::read(format!("/proc/{}/cmdline", pid.trim())).is_ok_and(|line| !line.is_empty())
}

#[test]
fn down_ends_every_process_of_one_sandbox_and_none_of_another() {
    let (other, sandbox) = (Sandbox::shared(), Sandbox::private().start());
    let pids = |sandbox: &Sandbox| {
        ["etcd", "apiserver", "manager", "volumes", "ownerstamp"]
            .map(|name| fs::read_to_string(sandbox.dir().join(format!("{name}.pid"))).unwrap())
    };
    let own = pids(&sandbox);
    assert!(own.iter().all(|pid| is_alive(pid)));
    assert!(sandbox.script("up", &[]).failure().contains("a sandbox already"));
    assert!(sandbox.script("start", &[]).failure().contains("running already"));
    assert!(sandbox.script("start", &["second", "localhost"]).failure().contains("loopback IP"));

    sandbox.script("down", &[]).success();

    assert!(!sandbox.dir().exists());
    assert!(!own.iter().any(|pid| is_alive(pid)));
    assert!(pids(other).iter().all(|pid| is_alive(pid)));
}
