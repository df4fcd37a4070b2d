//! The harness. A scenario starts with `use crate::support::*` and one of three sandboxes:
//!
//! | sandbox | for a test that | costs |
//! |---|---|---|
//! | [`Sandbox::shared`] | keeps to its own namespace, under the default policy | nothing |
//! | [`Sandbox::exclusive`] | needs its own policy, stops the server or counts its calls | a reload |
//! | [`Sandbox::private`] | changes the installation or the control plane | a control plane |

mod api;
mod cli;
mod collector;
mod existing;
mod kubelet;
pub mod later_webhook;
mod manifests;
mod object;
mod proxy;
mod registration;
mod replicas;
mod reply;
mod sandbox;
mod server;
mod traffic;
mod users;
mod wait;

pub use api::Session;
pub use cli::{Output, run};
pub use manifests::*;
pub use object::Object;
pub use proxy::Proxy;
pub use registration::{configurations, to_base64};
pub use replicas::{REPLICAS, Replicas};
pub use reply::Reply;
pub use sandbox::{Sandbox, Setup, repository};
pub use serde_json::{Value, json};
pub use traffic::{Tally, Traffic, Write, Writer};
pub use wait::{eventually, eventually_eq, eventually_some};
