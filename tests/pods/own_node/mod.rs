//! Tests that need the node of `scripts/node`, and are left out on any other cluster.

mod isolation;
mod reboot;

use std::path::Path;
use std::process::Command;

use crate::support::*;

#[track_caller]
fn node(verb: &str, dir: &Path, args: &[&str]) -> String {
    run(Command::new(repository("scripts/node")).arg(verb).arg(dir).args(args), "").success()
}
