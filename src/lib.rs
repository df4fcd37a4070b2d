//! ownerstamp stamps owners and history limits on Kubernetes objects, so that garbage collection leaves no leftovers.

pub mod metrics;
pub mod register;
