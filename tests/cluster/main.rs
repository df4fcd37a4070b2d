//! Everything that needs a real control plane, as one binary so that tests can share sandboxes.

#[path = "../common/mod.rs"]
pub mod common;
pub mod support;

mod adopt;
mod anchored_owners;
mod calls;
mod certificates;
mod chart_certificates;
mod chart_guard;
mod chart_lifecycle;
mod chart_monitoring;
mod chart_rights;
mod checks;
mod collector_rules;
mod declarations;
mod demo;
mod direct_owners;
mod explain;
mod faults;
mod harness;
mod history;
mod juju;
mod kubeconfig;
mod labels;
mod made_up_reviews;
mod manual;
mod model;
mod odd_objects;
mod opting_out;
mod outage;
mod partial_discovery;
mod pruning;
mod quota;
mod reasons;
mod registration;
mod release;
mod routes;
mod rules;
mod sandbox_script;
mod scan;
mod scope;
mod stays;
mod tree;
mod updates;
mod write_paths;
