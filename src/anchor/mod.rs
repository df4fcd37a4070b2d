//! Anchors: stand-ins for owners that an ownerReference cannot express. A dependent references its
//! Anchor, the controller deletes the Anchor, and the garbage collector does the rest.
//!
//! This module has the types and their rules. It makes no API call.

mod crd;
mod expiry;
mod hold;
mod resource;
mod state;

pub use crd::crds;
pub use expiry::{Ending, Expiry, ExpiryStatus, Renewal, Unused};
pub use hold::{expiry_hold, hold, pause};
#[cfg(test)]
pub use resource::tests::spec;
pub use resource::{Anchor, AnchorSpec, AnchorStatus, Role, State, is_reference, owner_label};
pub use state::{Observation, RegistrationEpoch, Trigger};
