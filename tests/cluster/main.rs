//! Everything that needs a real control plane, as one binary so that tests can share sandboxes.

pub mod support;

mod anchored_owners;
mod calls;
mod checks;
mod declarations;
mod direct_owners;
mod harness;
mod history;
mod juju;
mod labels;
mod odd_objects;
mod opting_out;
mod outage;
mod pruning;
mod reasons;
mod routes;
mod rules;
mod scope;
mod updates;
mod write_paths;
