//! `scripts/sandbox` harms nothing that is not a sandbox's.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use super::*;

fn sandbox(verb: &str, dir: &Path) -> Command {
    let mut command = Command::new(repository("scripts/sandbox"));
    command.arg(verb).arg(dir);
    command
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
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 1);
}

#[test]
fn a_missing_folder_or_an_unknown_verb_gets_the_usage() {
    let dir = tempfile::tempdir().unwrap();
    assert_refuses(sandbox("down", Path::new("")).current_dir(&dir), "sandbox up DIR");
    assert_refuses(&mut sandbox("restart", dir.path()), "sandbox up DIR");
}

#[test]
fn down_spares_a_process_that_merely_has_a_recorded_id() {
    let mut bystander = Command::new("cat").stdin(Stdio::piped()).process_group(0).spawn().unwrap();
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join(".ownerstamp-sandbox"), "").unwrap();
    fs::write(dir.path().join("etcd.pid"), bystander.id().to_string()).unwrap();
    fs::write(dir.path().join("etcd.started"), format!("{}@1", bystander.id())).unwrap();

    stdout(&mut sandbox("down", dir.path()));

    assert!(!dir.path().exists());
    assert!(bystander.wait().unwrap().success(), "it should end with its input, not by a signal");
}
