//! Under `creator-pod`, another pod of the creator's ServiceAccount that updates the object owns it too.

use super::{
    Decision, Need,
    context::{Context, Evaluation},
    desired::DesiredTie,
    owners::StampMode,
    refusals::unresolved,
    resolve::{Unresolved, resolve},
};
use crate::{object::OwnerReference, values::DeleteWith};

/// An object that more pods than this write to is not any pod's own.
const MOST_PODS: usize = 100;

/// Adds the requesting pod to `ours`. One that cannot be added relies on the object all the same,
/// which then must not go with the others.
pub(super) fn join(
    context: &Context,
    owner: &DesiredTie,
    mode: StampMode,
    ours: &mut Vec<OwnerReference>,
    decision: &mut Decision,
) -> Result<(), Need> {
    let user = context.request.user;
    let is_sibling =
        owner.with == DeleteWith::CreatorPod && context.creator() == Some(user.name) && !ours.is_empty();
    if !is_sibling || user.pod.is_none_or(|(_, uid)| ours.iter().any(|reference| reference.uid == uid)) {
        return Ok(());
    }
    let evaluation = if mode == StampMode::Remove { Evaluation::Rehearsal } else { context.evaluation };
    match resolve(&context.with(evaluation), owner, ours) {
        Err(Unresolved::Lacks(need)) => return Err(need),
        // A pod on its way out has no claim.
        Err(Unresolved::PodGone(_)) => {}
        Ok((_, reference)) if ours.contains(&reference) => {}
        Ok(_) if mode == StampMode::Remove => ours.clear(),
        Ok((tie, reference)) if ours.len() < MOST_PODS => {
            decision.notes.extend(tie.notes(owner));
            ours.push(reference);
        }
        Ok(_) => {
            decision.notes.push(unresolved(&format!("more than {MOST_PODS} pods write to it")));
            ours.clear();
        }
        Err(cause) => {
            decision.notes.push(unresolved(&cause.to_string()));
            ours.clear();
        }
    }
    Ok(())
}
