//! Everything that needs a real control plane, as one binary so that tests can share sandboxes.

pub mod support;

mod anchored_owners;
mod calls;
mod chart_certificates;
mod chart_guard;
mod chart_lifecycle;
mod chart_monitoring;
mod chart_rights;
mod checks;
mod declarations;
mod demo;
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
