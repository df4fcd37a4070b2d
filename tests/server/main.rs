//! The real `ownerstamp serve` on loopback, without a cluster.

#[path = "../common/mod.rs"]
pub mod common;
#[path = "../cluster/support/wait.rs"]
pub mod wait;

mod certificates;
mod logging;
mod overload;
mod policy_reload;
mod requests;
mod shutdown;
mod support;
