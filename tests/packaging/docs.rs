//! No example in the docs goes untested. Those that need a cluster run in `tests/cluster/manual`.

use std::fs;

use regex::bytes::Regex;
use walkdir::WalkDir;

use super::examples::{blocks, example};
use super::*;

/// What no test runs: the page, words of the block, and why.
const NOT_RUN: &[(&str, &str, &str)] = &[
    ("README.md", "scripts/test", "this line is the test suite"),
    ("README.md", "cargo install", "this line is a release build"),
    ("README.md", "docker buildx", "this line needs a Docker engine and a registry"),
    ("docs/install.md", "docker buildx", "this line needs a Docker engine and a registry"),
    ("docs/cli.md", "--listen 0.0.0.0", "this line is for a pod, and is only parsed"),
    ("CONTRIBUTING.md", "cargo fuzz", "it is the fuzzer"),
    ("docs/performance.md", "scripts/bench", "it is the benchmark"),
    ("docs/architecture.md", "API server <---", "it is a diagram"),
];

/// The files with this ending, by their path from the repository's root.
fn files(folder: &str, depth: usize, ending: &str) -> Vec<String> {
    let entries = WalkDir::new(repository(folder)).max_depth(depth).into_iter().map(Result::unwrap);
    let paths = entries.map(|it| it.path().strip_prefix(repository("")).unwrap().display().to_string());
    paths.filter(|path| path.ends_with(ending)).collect()
}

#[test]
fn every_block_in_the_docs_is_taken_by_a_test_or_listed_as_not_run() {
    let mut known: Vec<_> =
        NOT_RUN.iter().map(|(page, words, _)| (page.to_string(), example(page, words))).collect();
    let call = Regex::new(r#"(?-u)\bexample\(\s*"([^"]+)",\s*"([^"]+)""#).unwrap();
    for source in files("tests", usize::MAX, ".rs") {
        for found in call.captures_iter(&fs::read(repository(&source)).unwrap()) {
            let [page, words] = found.extract().1.map(|text| str::from_utf8(text).unwrap());
            known.push((page.into(), example(page, words)));
        }
    }

    for page in [files("", 1, ".md"), files("certs", 1, ".md"), files("docs", usize::MAX, ".md")].concat() {
        for block in blocks(&page) {
            assert!(
                known.contains(&(page.clone(), block.clone())),
                "no test runs this block of {page}; take it with `example(PAGE, WORDS)`:\n{block}"
            );
        }
    }
}

#[test]
fn the_fuzz_example_names_a_target_and_its_seeds() {
    let block = example("CONTRIBUTING.md", "cargo fuzz");
    let words: Vec<_> = block.split_whitespace().take_while(|word| *word != "--").collect();
    let [.., target, _corpus, seeds] = words[..] else { panic!("{block}") };
    assert!(repository(&format!("fuzz/fuzz_targets/{target}.rs")).is_file(), "{target}");
    assert!(repository(seeds).is_dir(), "{seeds}");
}
