//! ownerstamp stamps owners and history limits on Kubernetes objects, so that garbage collection leaves no leftovers.

pub mod admission;
pub mod anchor;
pub mod certs;
pub mod cli;
pub mod cluster;
pub mod controller;
pub mod decide;
mod files;
pub mod inventory;
pub mod kinds;
pub mod manifests;
pub mod metrics;
pub mod names;
pub mod object;
pub mod policy;
pub mod readiness;
pub mod register;
pub mod rehearsal;
pub mod server;
pub mod settings;
mod tasks;
pub mod usage;
pub mod values;
