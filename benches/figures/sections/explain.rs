//! `ownerstamp explain`, from start to exit.

use std::process::Command;

use crate::{
    OWNERSTAMP,
    load::file_with,
    median,
    process::cost_of,
    report::{Goal, row, seconds, table},
    reviews::MANIFEST,
    scaled,
    support::*,
};

pub fn run() {
    let small = |n: usize| match n % 4 {
        0 => deployment(&format!("app-{n}")),
        1 => service(&format!("app-{n}")),
        2 => widget(&format!("app-{n}")),
        _ => config_map(&format!("app-{n}")).delete_with(&format!("deployment/app-{}", n - 3)),
    };
    let many = scaled(10_000);
    let mixed: Vec<_> = (0..many).map(|n| serde_saphyr::to_string(&small(n)).unwrap()).collect();
    let large: Vec<_> = (0..many).map(|n| MANIFEST.replacen("checkout", &format!("app-{n}"), 1)).collect();

    table("explain");
    row("one file", seconds, time(&[MANIFEST.into()], 21), Goal::AtMost(0.02));
    for (name, documents) in [("small documents of four kinds", mixed), ("full Deployments", large)] {
        let megabytes = documents.iter().map(String::len).sum::<usize>() as f64 / 1e6;
        row(&format!("{many} {name}, {megabytes:.1} MB"), seconds, time(&documents, 3), Goal::AtMost(1.0));
    }
}

fn time(documents: &[String], runs: usize) -> f64 {
    let file = file_with(&documents.join("---\n"));
    let explain =
        |flags: &[&str]| cost_of(Command::new(OWNERSTAMP).arg("explain").args(flags).arg(file.path()));

    let list: Value = serde_json::from_str(&explain(&["-o", "json"]).stdout).unwrap();
    let items = list["items"].as_array().unwrap();
    assert_eq!(items.len(), documents.len());
    assert!(items[0].is_stamped() && items[0].history_limit() == Some(2), "{}", items[0]);
    median((0..runs).map(|_| explain(&[]).seconds))
}
