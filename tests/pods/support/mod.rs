//! The harness. A test starts with `use crate::support::*`, and takes the cluster in one of two states:
//! [`Cluster::installed`] or [`Cluster::empty`]. The client and the assertions are those of `tests/cluster`.

#[path = "../../cluster/support/api.rs"]
mod api;
#[path = "../../cluster/support/cli.rs"]
mod cli;
#[path = "../../cluster/support/collector.rs"]
mod collector;
#[path = "../../cluster/support/manifests.rs"]
mod manifests;
#[path = "../../cluster/support/object.rs"]
mod object;
#[path = "../../cluster/support/reply.rs"]
mod reply;
#[path = "../../cluster/support/traffic.rs"]
mod traffic;
#[path = "../../cluster/support/wait.rs"]
mod wait;

mod cluster;
mod family;
mod pods;
mod release;

pub use api::Session;
pub use cli::{Output, run};
pub use cluster::{Cluster, repository};
pub use family::Family;
pub use manifests::*;
pub use object::Object;
pub use release::Helm;
pub use reply::Reply;
pub use serde_json::{Value, json};
pub use traffic::{Tally, Traffic, Write, Writer};
pub use wait::{eventually, eventually_eq, eventually_some};

/// What the files of `tests/cluster` call the cluster.
type Sandbox = Cluster;
