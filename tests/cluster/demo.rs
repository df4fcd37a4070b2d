//! `scripts/demo`, which makes its own sandbox.

use std::fs;
use std::process::Command;

use crate::support::*;

#[test]
fn the_demo_counts_leftovers_without_ownerstamp_and_none_with_it() {
    let temporary = tempfile::tempdir().unwrap();
    let mut demo = Command::new(repository("scripts/demo"));
    demo.env("OWNERSTAMP_BIN", env!("CARGO_BIN_EXE_ownerstamp")).env("TMPDIR", temporary.path());

    let table = run(&mut demo, "").success();

    let counts = table.trim().lines().map(|row| {
        let words: Vec<_> = row.split_whitespace().collect();
        words[words.len() - 2..].join(" ")
    });
    assert_eq!(counts.collect::<Vec<_>>(), ["without with", "5 0", "1 0", "1 0", "5 0", "20 0", "7 7"]);
    let readme = fs::read_to_string(repository("README.md")).unwrap();
    assert!(readme.contains(table.trim()), "the README shows this output:\n{table}");
    assert_eq!(fs::read_dir(&temporary).unwrap().count(), 0, "the sandbox is gone");
}
