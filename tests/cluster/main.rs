//! Everything that needs a real control plane, as one binary so that tests can share sandboxes.

pub mod support;

mod harness;
