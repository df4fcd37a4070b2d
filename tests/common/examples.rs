//! The fenced blocks of the docs.

use std::{fs, path::Path};

/// The text of each block of a page, whose path is from the repository's root.
pub fn blocks(page: &str) -> Vec<String> {
    let text = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(page)).expect(page);
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let is_fence = |line: &&str| ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence));
    lines.split(is_fence).skip(1).step_by(2).map(|block| block.concat()).collect()
}

/// The page's one block that holds `words`. Pass both as plain literals: `tests/packaging/docs.rs` reads
/// the calls to learn which blocks are tested.
#[track_caller]
pub fn example(page: &str, words: &str) -> String {
    let mut found: Vec<_> = blocks(page).into_iter().filter(|block| block.contains(words)).collect();
    assert_eq!(found.len(), 1, "exactly one block of {page} should hold {words:?}");
    found.remove(0)
}
