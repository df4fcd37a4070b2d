//! The one decision that the server, `explain` and `scan` share. It is pure and synchronous:
//! request, policy and facts go in; a [`Decision`], or a fact that it still [`Need`]s, comes out.

mod checks;
mod context;
mod decision;
mod declarations;
mod facts;
mod history;
mod labels;
mod orphaning;
mod owners;
mod reason;
mod record;
mod references;
mod request;
mod require;
mod resolve;
mod scope;
mod stamp;
#[cfg(test)]
mod tests;
mod tying;
mod wish;

pub use decision::{Decision, Edits, KeyEdit, Tie};
pub use declarations::prune_below;
pub use facts::{Facts, Living, Need, Presence};
pub use reason::{Level, Note, Reason};
pub use record::Record;
pub use request::{DeleteOptions, Operation, Request, User};
pub use scope::control_plane_users;

use context::{Context, Stance};

use crate::{
    names,
    policy::{Mode, Policy},
    settings::Settings,
};

/// What to stamp on the object. A malformed declaration is denied here already, which spares a second call.
pub fn mutate(
    request: &Request,
    policy: &Policy,
    settings: &Settings,
    facts: &Facts,
) -> Result<Decision, Need> {
    if matches!(request.operation, Operation::Delete(_)) {
        return Ok(Decision::default());
    }
    if let Some(note) = scope::exemption(request, policy, settings) {
        return Ok(Decision::from(note));
    }
    let context = Context::new(request, policy, settings, facts)?;
    let notes = declarations::check(&context);
    if notes.iter().any(|note| note.level == Level::Deny) {
        return Ok(Decision { notes, ..Decision::default() });
    }

    let mut decision = stamp::stamp(&context)?;
    if policy.mode == Mode::Audit || context.rules_on_trial() {
        let rehearsal = stamp::stamp(&context.with(Stance::Rehearse))?;
        let would = rehearsal.notes.into_iter().filter(|note| !decision.notes.contains(note));
        let would: Vec<_> = would.filter(|note| note.level > Level::Skip).map(Note::audited).collect();
        decision.notes.extend(would);
        // The API server would not ask for a check of a limit that was never stamped.
        let limit = history::rehearsed(&context);
        decision.notes.extend(limit.and_then(|_| checks::history_above(&context, limit)));
    }
    decision.notes.extend(notes);
    decision.notes.extend(declarations::unknown_keys(request));
    if request.old().is_none() && policy.has_shortcut(request.kind) {
        decision.notes.extend(checks::warnings(&context, &decision.edits)?);
    }
    Ok(decision)
}

/// As `mutate`, for the webhook entry that fails open and has no condition. It leaves a declared owner to
/// the entry that fails closed, which has more time, so that no such request is decided on twice.
pub fn mutate_undeclared(
    request: &Request,
    policy: &Policy,
    settings: &Settings,
    facts: &Facts,
) -> Result<Decision, Need> {
    let object = request.object;
    if !object.is_controlled() && names::OWNER_DECLARATIONS.iter().any(|key| object.annotation(key).is_some())
    {
        return Ok(Reason::PassedOn.skip("another webhook entry decides on declared owners").into());
    }
    mutate(request, policy, settings, facts)
}

/// What the checks say about the object as it is about to be stored, or about its delete.
pub fn validate(
    request: &Request,
    policy: &Policy,
    settings: &Settings,
    facts: &Facts,
) -> Result<Decision, Need> {
    if let Operation::Delete(options) = &request.operation {
        return orphaning::check(request, options, policy, settings, facts);
    }
    if let Some(note) = scope::exemption(request, policy, settings) {
        return Ok(Decision::from(note));
    }
    let context = Context::new(request, policy, settings, facts)?;
    let mut notes = declarations::check(&context);
    notes.extend(checks::broken_references(&context, request.object.references())?);
    notes.extend(checks::history_above(&context, history::rehearsed(&context)));
    notes.extend(require::check(&context));
    Ok(Decision { notes, ..Decision::default() })
}

/// Runs `mutate` or `validate` with no cluster: each fact that it needs is taken to be favourable.
pub fn assuming(facts: &mut Facts, decide: impl Fn(&Facts) -> Result<Decision, Need>) -> Decision {
    loop {
        match decide(facts) {
            Ok(decision) => return decision,
            Err(need) => facts.assume(need),
        }
    }
}
