//! Whether a stored object still asks for the tie that it has.

use super::{
    Level, Note, Reason,
    context::Context,
    desired::{Desire, DesiredTie, FromRules},
    our_references,
    record::Basis,
};

/// What the object asks for now, and by which parts of it our references may delete it.
pub(super) struct Wanted<'a> {
    pub tie: DesiredTie<'a>,
    pub by_owners: bool,
    pub by_expiry: bool,
}

impl<'a> Wanted<'a> {
    /// Fails unless our references were made for this object, and for a part of what it asks for.
    pub fn of(context: &Context<'a>) -> Result<Self, Note> {
        let object = context.new.object;
        let tie = match Desire::of(context, &context.new, FromRules::in_update(context)) {
            Desire::Tie(tie) => *tie,
            Desire::Declined(why) => return Err(unwanted(&why.message)),
            Desire::Nothing if object.opts_out() => return Err(unwanted("it has opted out")),
            Desire::Nothing => {
                return Err(unwanted("no annotation or rule gives it an owner or a deadline any more"));
            }
        };
        let record = context.stored.clone().unwrap_or_default();
        let (recorded, desired) = (record.basis.as_ref(), Some(&tie.basis));
        let by_owners = !tie.basis.with.is_empty() && Basis::have_the_same_owners(recorded, desired);
        let by_expiry = tie.basis.expiry.is_some() && Basis::allow_the_expiry(recorded, desired);
        if !by_owners && !by_expiry {
            return Err(made_for_other_terms());
        }
        if !our_references(object).all(|reference| record.was_made_for(object, reference)) {
            return Err(copied());
        }
        Ok(Self { tie, by_owners, by_expiry })
    }
}

pub(super) fn made_for_other_terms() -> Note {
    unwanted("its ownerReference was made for another owner, delay, deadline or apply number")
}

fn unwanted(cause: &str) -> Note {
    kept(
        Reason::KeptUnwanted,
        format!("{cause}; its next update, or ownerstamp adopt, puts its ownerReference right"),
    )
}

pub(super) fn copied() -> Note {
    kept(
        Reason::KeptCopy,
        "its ownerReference was made for another object, as in a copy or a restore; its next update, or ownerstamp adopt, ties it anew",
    )
}

pub(super) fn kept(reason: Reason, message: impl Into<String>) -> Note {
    reason.at(Level::Deny, message.into())
}
