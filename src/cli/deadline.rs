//! A deadline as the commands word it.

use jiff::Timestamp;

use crate::{anchor::Expiry, values::Delay};

/// `after 72h without a deploy, or at 2030-02-01T18:00:00Z`. `unused` holds that trigger's delay, if it is known.
pub fn in_words(after_seconds: Option<u32>, at: Option<Timestamp>, unused: Option<Option<u32>>) -> String {
    let terms = [
        after_seconds.map(|seconds| format!("after {} without a deploy", Delay(seconds))),
        at.map(|at| format!("at {at:.0}")),
        unused.map(|delay| match delay {
            Some(seconds) => format!("{} after its last use", Delay(seconds)),
            None => "when unused".into(),
        }),
    ];
    Vec::from_iter(terms.into_iter().flatten()).join(", or ")
}

pub fn of_anchor(expiry: &Expiry) -> String {
    let unused = expiry.unused.as_ref().map(|unused| Some(unused.delay_seconds));
    in_words(expiry.after_seconds, expiry.at.as_ref().map(|at| at.0), unused)
}
