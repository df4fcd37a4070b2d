//! The scripts that make test clusters harm nothing that is not theirs.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use super::*;

fn script(name: &str, verb: &str, dir: &Path) -> Command {
    let mut command = Command::new(repository("scripts").join(name));
    command.arg(verb).arg(dir);
    command
}

fn sandbox(verb: &str, dir: &Path) -> Command {
    script("sandbox", verb, dir)
}

#[test]
fn a_foreign_folder_is_neither_filled_nor_deleted() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("etcd.pid"), "").unwrap();

    for verb in ["up", "bare"] {
        assert_refuses(&mut sandbox(verb, dir.path()), "not an empty folder");
        assert_refuses(&mut sandbox(verb, &dir.path().join("etcd.pid")), "not an empty folder");
    }
    for verb in ["down", "install", "start", "stop", "sync"] {
        assert_refuses(&mut sandbox(verb, dir.path()), "not a sandbox");
    }
    assert_refuses(&mut script("node", "up", dir.path()), "not an empty folder");
    for verb in ["down", "reboot", "exec", "load", "_init"] {
        assert_refuses(&mut script("node", verb, dir.path()), "not a node");
    }
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 1);
}

#[test]
fn a_missing_folder_or_an_unknown_verb_gets_the_usage() {
    let dir = tempfile::tempdir().unwrap();
    assert_refuses(sandbox("down", Path::new("")).current_dir(&dir), "sandbox up DIR");
    assert_refuses(&mut sandbox("restart", dir.path()), "sandbox up DIR");
    assert_refuses(script("node", "down", Path::new("")).current_dir(&dir), "node up DIR");
    assert_refuses(&mut script("node", "restart", dir.path()), "node up DIR");
}

#[test]
fn down_spares_a_process_that_merely_has_a_recorded_id() {
    for (name, process) in [("sandbox", "etcd"), ("node", "node")] {
        let mut bystander = Command::new("cat").stdin(Stdio::piped()).process_group(0).spawn().unwrap();
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join(format!(".ownerstamp-{name}")), "").unwrap();
        fs::write(dir.path().join(format!("{process}.pid")), bystander.id().to_string()).unwrap();
        fs::write(dir.path().join(format!("{process}.started")), format!("{}@1", bystander.id())).unwrap();

        stdout(&mut script(name, "down", dir.path()));

        assert!(!dir.path().exists());
        assert!(bystander.wait().unwrap().success(), "it should end with its input, not by a signal");
    }
}

#[test]
fn test_pods_says_why_it_cannot_run() {
    for words in ["needs root", "NOT RUN"] {
        // Bash takes this variable from its environment.
        assert_refuses(Command::new(repository("scripts/test-pods")).env("EUID", "1000"), words);
    }
}

#[test]
fn test_pods_never_takes_the_current_context() {
    let kubeconfig = tempfile::NamedTempFile::new().unwrap();
    let contexts = "{current-context: production, contexts: [{name: production, context: {}}]}";
    fs::write(&kubeconfig, contexts).unwrap();
    let test_pods = |flags: &[&str]| {
        let mut command = Command::new(repository("scripts/test-pods"));
        command.env("KUBECONFIG", kubeconfig.path()).args(["--image", "a:1", "--toolbox", "b:1"]).args(flags);
        command
    };

    for flags in [&[][..], &["--context", ""], &["--kubeconfig", kubeconfig.path().to_str().unwrap()]] {
        assert_refuses(&mut test_pods(flags), "Usage: scripts/test-pods");
    }
    assert_refuses(&mut test_pods(&["--context", "misspelt"]), "misspelt");
}
