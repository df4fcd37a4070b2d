//! A node leaves the machine as it found it. For the one that is started here, the network namespace of the
//! tests is the machine's.

use std::fs;
use std::process::Stdio;

use super::*;

fn machine() -> String {
    let script = "iptables-save | grep -v '^#'; ip link; cat /proc/sys/net/ipv4/ip_forward /proc/self/cgroup
                  find /sys/fs/cgroup -name 'ownerstamp-node-*' -prune -o -name kubepods -print 2>/dev/null
                  grep -E 'kubelet|containerd|cgroup' /proc/self/mounts";
    run(Command::new("bash").args(["-c", script]), "").success()
}

#[test]
#[ignore = "needs scripts/test-pods"]
fn a_node_changes_nothing_outside_and_goes_down_when_its_owner_is_killed() {
    let (dir, before) = (tempfile::tempdir().unwrap().keep(), machine());
    let mut owner = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();

    node("up", &dir, &[&owner.id().to_string()]);

    assert_eq!(machine(), before);
    let pid = fs::read_to_string(dir.join("node.pid")).unwrap();
    let mounts = fs::read_to_string(format!("/proc/{}/mounts", pid.trim())).unwrap();
    assert!(mounts.contains(" /proc/sys proc ro,"), "it can write the machine's sysctls:\n{mounts}");
    let listed = fs::read_to_string(dir.join("cgroups")).unwrap();
    let cgroups: Vec<_> = listed.lines().map(|line| Path::new(line.split_once(' ').unwrap().1)).collect();
    assert!(cgroups.iter().any(|cgroup| cgroup.join("kubepods").is_dir()), "{listed}");

    owner.kill().unwrap();
    owner.wait().unwrap();

    eventually("the node's folder to go", || !dir.exists());
    // A cgroup cannot be removed while a process is in it.
    assert!(!cgroups.iter().any(|cgroup| cgroup.exists()), "{listed}");
    assert_eq!(machine(), before);
    let cluster = Cluster::empty();
    assert!(cluster.admin().exists(&object("v1", "Node", "node")), "the tests' own node should stay");
}
