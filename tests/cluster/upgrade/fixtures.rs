//! Makes the objects of `tests/fixtures/0.1.0`, which `tests/stored_formats.rs` opens without a cluster.

use std::collections::BTreeMap;
use std::{env, fs};

use super::tenant::Tenant;
use super::*;

/// With `UPDATE=1`. Call it while no later release has run.
pub fn record_if_asked([first, others @ ..]: &[Tenant; 3]) {
    if env::var_os("UPDATE").is_none() {
        return;
    }
    // Tools differ only in the managedFields and annotations that they leave, so a few of theirs will do.
    let samples = ["direct", "bound", "our-limit", "own-ten"];
    let sampled = others.iter().flat_map(|tenant| samples.map(|state| tenant.get(state)));
    let objects: Vec<_> = first.objects.values().chain(sampled).collect();
    let anchored = objects.iter().filter(|it| it.owners().iter().any(|owner| owner.contains("Anchor/")));
    let anchors: BTreeMap<_, _> =
        anchored.map(|it| first.ns.anchor_of(it)).map(|it| (first.ns.path(&it), it)).collect();
    write("objects.json", objects);
    write("anchors.json", anchors.values());
}

/// An array with one object to a line.
fn write<'a>(file: &str, objects: impl IntoIterator<Item = &'a Value>) {
    let lines: Vec<_> = objects.into_iter().map(Value::to_string).collect();
    fs::write(repository("tests/fixtures/0.1.0").join(file), format!("[\n{}\n]\n", lines.join(",\n")))
        .unwrap();
}
