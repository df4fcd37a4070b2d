//! Anchors: stand-ins for owners that a native reference cannot express. A dependent references
//! its Anchor, the controller deletes the Anchor, and the garbage collector does the rest.

mod admit;
mod controller;
mod crd;
mod events;
mod hold;
mod index;
mod reconcile;
mod resource;
mod state;
mod store;

pub use controller::Controller;
pub use crd::crds;
pub use hold::hold;
pub use resource::{Anchor, AnchorSpec, AnchorStatus, State, api, api_resource, is_reference};
