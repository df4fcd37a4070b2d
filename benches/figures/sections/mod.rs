//! A section is what `scripts/bench NAME` runs.

mod anchors;
mod clean;
mod cpu;
mod expiry;
mod explain;
mod latency;
mod outage;
mod owners;
mod scan;
mod size;
mod usage;
mod wide;

pub const ALL: &[(&str, fn())] = &[
    ("cpu", cpu::run),
    ("latency", latency::run),
    ("owners", owners::run),
    ("wide", wide::run),
    ("anchors", anchors::run),
    ("expiry", expiry::run),
    ("usage", usage::run),
    ("outage", outage::run),
    ("size", size::run),
    ("clean", clean::run),
    ("scan", scan::run),
    ("explain", explain::run),
];
