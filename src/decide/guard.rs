//! The end of the last check: what a workload uses, or can roll back to, does not go.

use super::{
    Decision, Effect, Need, Note, Reason, Use,
    context::Context,
    desired::{self, DesiredTie},
    wanted::kept,
};
use crate::{
    anchor::{Trigger, Unused},
    usage::Target,
    values::{Delay, OwnerId},
};

/// The refusal for an object that is due by this trigger, if it is or may be in use.
pub(super) fn check(context: &Context, tie: &DesiredTie, trigger: Trigger) -> Result<Option<Decision>, Need> {
    let (request, object) = (context.request, context.new.object);
    let target = Target::of(request.kind, object);
    let Some(target) = target.filter(|it| it.kind.is_needed_by_pods() || trigger == Trigger::Unused) else {
        return Ok(None);
    };
    let uid = object.meta.uid.as_deref().unwrap_or_default().to_owned();
    let user = match &context.facts.in_use {
        None => return Err(Need::Use(Box::new(target), uid)),
        Some(Err(cause)) => {
            return Ok(Some(kept(Reason::KeptUnverified, format!("it may be in use: {cause}")).into()));
        }
        Some(Ok(Use::Nothing)) => return Ok(None),
        Some(Ok(Use::Recent)) => return Ok(Some(in_use(None).into())),
        Some(Ok(Use::By(user))) => user.clone(),
    };
    // Without a wait, the garbage collector's next try could fall into the moment in which its user is replaced.
    let due = |delay: Delay| Unused { delay_seconds: delay.0, selector: None, is_due: true };
    let terms = match (trigger, &tie.unused) {
        (Trigger::Unused, Some(terms)) => terms.clone(),
        (Trigger::Expired, _) => due(desired::delay(context, &context.new)),
        _ => due(tie.delay),
    };
    let mut refusal = Decision::from(in_use(Some(&user)));
    if terms.delay_seconds > 0 {
        let object = OwnerId::new(request.kind, request.namespace, object.name());
        refusal.effects.push(Effect::Spare { object, uid, user, terms });
    }
    Ok(Some(refusal))
}

pub(super) fn in_use(user: Option<&str>) -> Note {
    let message = match user {
        Some(user) => format!("{user} uses it; it goes once nothing has used it for its delay"),
        None => "it was in use until lately; it goes once nothing has used it for its delay".into(),
    };
    kept(Reason::KeptInUse, message)
}
