//! What the server writes into its webhook configurations.

mod authenticator;
pub mod condition;
mod configuration;
mod endpoint;
mod hook;
mod hooks;
mod plan;
pub mod probe;
mod refusals;
mod selectors;
mod service;
pub mod sync;
mod target;
#[cfg(test)]
mod tests;
mod ties;
mod token;
mod writes;

pub use authenticator::Authenticator;
pub use configuration::Configuration;
pub use endpoint::Endpoint;
pub use hook::Hook;
pub use hooks::wanted;
