//! A deadline as the commands word it.

use jiff::Timestamp;

use crate::{anchor::Expiry, values::Delay};

/// `after 72h without a deploy, or at 2030-02-01T18:00:00Z`.
pub fn in_words(after_seconds: Option<u32>, at: Option<Timestamp>) -> String {
    let after = after_seconds.map(|seconds| format!("after {} without a deploy", Delay(seconds)));
    Vec::from_iter(after.into_iter().chain(at.map(|at| format!("at {at:.0}")))).join(", or ")
}

pub fn of_anchor(expiry: &Expiry) -> String {
    in_words(expiry.after_seconds, expiry.at.as_ref().map(|at| at.0))
}
