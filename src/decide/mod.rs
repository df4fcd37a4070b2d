//! The one decision that the server, `explain` and `scan` share. It is pure and synchronous:
//! request, policy and facts go in; a [`Decision`], or a fact that it still [`Need`]s, comes out.

mod checks;
mod context;
mod decision;
mod declarations;
mod desired;
mod facts;
mod guard;
mod history;
mod inheritance;
mod jobs;
mod labels;
mod last_check;
mod orphaning;
mod owners;
mod pods;
mod prune;
mod reason;
mod record;
mod references;
mod refusals;
mod renewal;
mod request;
mod require;
mod resolve;
mod scope;
mod stamp;
mod storage;
#[cfg(test)]
pub(crate) mod tests;
mod undo;
mod unknown_keys;
mod unused;
mod verdict;
mod wanted;

pub use decision::{Decision, Edits, Effect, KeyEdit, Tie};
pub use facts::{AnchorFate, Facts, Need, Tombstone, Use};
pub use jobs::{TTL as JOB_TTL, our_ttl};
pub use last_check::{last_check, unwanted_tie};
pub use reason::{Level, Note, Reason};
pub use record::Record;
pub use references::our_references;
pub use request::{DeleteOptions, Operation, Request, User};
pub use scope::{COLLECTORS, control_plane_users, ttl_controllers};
pub use storage::creator;

use context::{Context, Evaluation};

use crate::{
    policy::{Action, Mode, Policy},
    settings::Settings,
};

/// One of the ways to decide on a request.
pub type Decide = fn(&Request, &Policy, &Settings, &Facts) -> Result<Decision, Need>;

/// What to stamp on the object, and all that there is to warn of, so that the usual write takes one call.
pub fn mutate(
    request: &Request,
    policy: &Policy,
    settings: &Settings,
    facts: &Facts,
) -> Result<Decision, Need> {
    if matches!(request.operation, Operation::Delete(_)) {
        return Ok(Decision::default());
    }
    if let Some(exempt) = scope::exemption(request, policy, settings) {
        return Ok(exempt);
    }
    let context = Context::new(request, policy, settings, facts)?;
    let notes = declarations::check(&context);
    if notes.iter().any(|note| note.level == Level::Deny) {
        return Ok(Decision { notes, ..Decision::default() });
    }

    let mut decision = stamp::stamp(&context)?;
    let mut rehearsed = None;
    if policy.mode == Mode::Audit || context.rules_on_trial() {
        let rehearsal = stamp::stamp(&context.with(Evaluation::Rehearsal))?;
        let would = rehearsal.notes.into_iter().filter(|note| !decision.notes.contains(note));
        let would: Vec<_> = would.filter(|note| note.level > Level::Skip).map(Note::audited).collect();
        decision.notes.extend(would);
        rehearsed = Some(rehearsal.edits);
    }
    decision.notes.extend(notes);
    decision.notes.extend(unknown_keys::check(request));
    // Nobody reads the controller manager's warnings, and a check may cost a look-up for each pod.
    if scope::is_control_plane(request.user.name) {
        return Ok(decision);
    }
    let warnings =
        checks::run(&context, Action::Warn, &decision.edits, rehearsed.as_ref().unwrap_or(&decision.edits))?;
    decision.notes.extend(warnings);
    Ok(decision)
}

/// What the checks that deny say about the object as it is about to be stored, or about its delete, and
/// what that means for deadlines.
pub fn validate(
    request: &Request,
    policy: &Policy,
    settings: &Settings,
    facts: &Facts,
) -> Result<Decision, Need> {
    let mut decision = deny(request, policy, settings, facts)?;
    if !decision.is_denied() {
        decision.effects.extend(renewal::effects(request, settings, facts));
    }
    Ok(decision)
}

fn deny(request: &Request, policy: &Policy, settings: &Settings, facts: &Facts) -> Result<Decision, Need> {
    if let Operation::Delete(options) = &request.operation {
        return orphaning::check(request, options, policy, settings, facts);
    }
    let excluded = scope::excluded(request, settings).map(Decision::from);
    if let Some(exempt) = excluded.or_else(|| scope::exemption(request, policy, settings)) {
        return Ok(exempt);
    }
    if scope::is_control_plane(request.user.name) {
        return Ok(Reason::ControlPlane.skip("no check refuses the controller manager").into());
    }
    let context = Context::new(request, policy, settings, facts)?;
    let notes = checks::run(&context, Action::Deny, &Edits::default(), &Edits::default())?;
    Ok(Decision { notes, ..Decision::default() })
}

/// What every check says about a stored object if it were created again as it is.
pub fn recheck(
    request: &Request,
    policy: &Policy,
    settings: &Settings,
    facts: &Facts,
) -> Result<Decision, Need> {
    let mut decision = validate(request, policy, settings, facts)?;
    if scope::exemption(request, policy, settings).is_none() {
        let (context, unedited) = (Context::new(request, policy, settings, facts)?, Edits::default());
        decision.notes.extend(declarations::check(&context));
        decision.notes.extend(checks::run(&context, Action::Warn, &unedited, &unedited)?);
    }
    Ok(decision)
}

/// Decides with no cluster: each fact that it needs is taken to be favourable.
pub fn assuming(facts: &mut Facts, decide: impl Fn(&Facts) -> Result<Decision, Need>) -> Decision {
    loop {
        match decide(facts) {
            Ok(decision) => return decision,
            Err(need) => facts.assume(need),
        }
    }
}
