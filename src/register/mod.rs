//! What the server writes into its webhook configurations.

pub mod condition;
mod configuration;
mod hook;
mod hooks;
mod plan;
pub mod sync;
mod target;
#[cfg(test)]
mod tests;
mod ties;
mod writes;

pub use hook::Hook;
pub use hooks::wanted;
