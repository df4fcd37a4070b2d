//! `scripts/demo`, which makes its own sandbox.

use std::fs;
use std::process::Command;

use crate::common::examples::example;
use crate::support::*;

#[test]
fn the_demo_counts_leftovers_without_ownerstamp_and_none_with_it() {
    let temporary = tempfile::tempdir().unwrap();
    let commands = example("README.md", "scripts/demo");
    let mut demo = Command::new("bash");
    demo.args(["-c", commands.lines().find(|line| line.starts_with("scripts/demo")).unwrap()]);
    demo.current_dir(repository(""));
    demo.env("OWNERSTAMP_BIN", env!("CARGO_BIN_EXE_ownerstamp")).env("TMPDIR", temporary.path());

    let table = run(&mut demo, "").success();

    let counts = table.trim().lines().map(|row| {
        let words: Vec<_> = row.split_whitespace().collect();
        words[words.len() - 2..].join(" ")
    });
    let (leftovers, in_use) = (["5 0", "1 0", "1 0", "5 0", "20 0", "3 0"], ["7 7", "3 3", "1 1"]);
    assert_eq!(counts.collect::<Vec<_>>(), [&["without with"][..], &leftovers, &in_use].concat());
    assert_eq!(table.trim(), example("README.md", "without  with").trim());
    assert_eq!(fs::read_dir(&temporary).unwrap().count(), 0, "the sandbox is gone");
}
