//! ownerstamp as pods, under a real kubelet and kube-proxy. `scripts/test-pods` provides the cluster, so
//! every test here is marked `#[ignore]`.

#[path = "../common/mod.rs"]
pub mod common;
pub mod support;

mod cleanup;
mod install;
mod made_up_reviews;
mod own_node;
mod policy_check;
mod rollback;
mod rollouts;
