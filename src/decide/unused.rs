//! The terms of `delete-when: unused`.

use jiff::SignedDuration;

use super::{
    Note, Reason,
    context::{Context, Side},
    declarations,
    record::UnusedBasis,
};
use crate::{
    anchor::{ExpiryStatus, Unused},
    object::{KeepMarker, Object},
    policy::Rule,
    usage::Target,
    values::{Delay, Invalid, digest},
};

const DELAY: Delay = Delay(3600);
const CLAIMS_DELAY: Delay = Delay(7 * 24 * 3600);
/// The server keeps each selector in memory.
const LONGEST_SELECTOR: usize = 2048;

/// `None` for an object that always counts as in use.
pub(super) fn terms<'a>(
    context: &Context<'a>,
    side: &Side<'a>,
) -> Result<Option<(Unused, UnusedBasis)>, Invalid> {
    let own_delay = declarations::delete_delay(side.object).transpose()?;
    let Some(Target { selector, .. }) = Target::of(context.request.kind, side.object) else {
        return Ok(None);
    };
    let text = selector.as_ref().and_then(|selector| serde_json::to_string(selector).ok());
    if text.as_ref().is_some_and(|text| text.len() > LONGEST_SELECTOR) {
        return Ok(None);
    }
    let unused =
        Unused { delay_seconds: delay(context, side).0, selector: selector.map(Box::new), is_due: false };
    let basis = UnusedBasis { delay: own_delay.map(|it| it.0), selector: text.map(|text| digest(&text, 8)) };
    Ok(Some((unused, basis)))
}

pub(super) fn always_in_use(is_declared: bool) -> Note {
    let message = "no ownerReference: it has no selector, or one over 2 KiB, so it always counts as in use";
    if is_declared { Reason::AlwaysInUse.warn(message) } else { Reason::AlwaysInUse.skip(message) }
}

/// A delay that was not written for this trigger, or for a claim not for its kind, can only lengthen the wait.
fn delay<'a>(context: &Context<'a>, side: &Side<'a>) -> Delay {
    let kind = context.request.kind;
    let of_rules = |is_for_it: &dyn Fn(&Rule) -> bool| {
        context.rules(side).filter(|rule| is_for_it(rule)).find_map(|rule| rule.delete_delay)
    };
    let default = if kind.is_claim() { CLAIMS_DELAY } else { DELAY }.max(context.policy.delete_delay);
    let meant = of_rules(&|rule| !kind.is_claim() || rule.matcher.names(kind)).unwrap_or(default);
    let own = declarations::delete_delay(side.object).and_then(Result::ok);
    own.unwrap_or(meant.max(of_rules(&|_| true).unwrap_or(meant)))
}

/// Whether it has been unused for the delay that it would get today.
pub(super) fn has_waited(context: &Context, status: &ExpiryStatus) -> bool {
    let delay = SignedDuration::from_secs(delay(context, &context.new).0.into());
    status.last_used.as_ref().is_some_and(|since| context.facts.now.duration_since(since.0) >= delay)
}

/// Whether Flux or Argo CD is told not to prune it, or tracks it, and nothing else says to keep it.
pub(super) fn is_spared_for_rollbacks(object: &Object) -> bool {
    object.keep_markers().all(KeepMarker::only_stops_pruning)
        && (object.keep_marker().is_some() || object.is_tracked_by_argo_cd())
}
