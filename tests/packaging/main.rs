//! The chart's rendering and the scripts, as far as they need no cluster.

#[path = "../common/examples.rs"]
mod examples;

mod certs;
mod chart;
mod docs;
mod sandbox;
mod tools;

use std::path::{Path, PathBuf};
use std::process::Command;

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The output of a command that must succeed.
#[track_caller]
fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The command fails, prints nothing that a pipe would take for a result, and names the cause.
#[track_caller]
fn assert_refuses(command: &mut Command, cause: &str) {
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        !output.status.success() && stderr.contains(cause),
        "{command:?} did not say {cause:?}: {stderr}"
    );
    assert_eq!(String::from_utf8_lossy(&output.stdout), "");
}
