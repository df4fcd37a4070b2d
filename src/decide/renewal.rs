//! The writes that bear on a deadline without changing the object: a deploy renews it, and a delete ends it.

use super::{Effect, Facts, Operation, Request, scope};
use crate::{
    anchor::{self, Renewal},
    names,
    object::{Object, OwnerReference},
    settings::Settings,
};

/// What a write that is about to be stored means for Anchors. Only by now does a new object have its name and UID.
pub(super) fn effects(request: &Request, settings: &Settings, facts: &Facts) -> Vec<Effect> {
    let (object, old) = (request.object, request.old());
    if matches!(request.operation, Operation::Delete(_)) {
        return withdrawals(object).collect();
    }

    let renew = |anchor: &OwnerReference| {
        let is_deploy = old.is_some_and(|old| object.differs_in_content(old));
        let fields_before = old.and_then(|old| old.last_change().fields);
        let object = Renewal {
            fields_before,
            is_create: old.is_none(),
            ..seen(object, is_deploy.then_some(facts.now))
        };
        Effect::Renew { anchor: anchor.clone(), object }
    };
    let mut effects: Vec<_> = deadlines(object).map(renew).collect();
    if let Some(old) = old {
        let dropped = deadlines(old).filter(|anchor| !object.references().contains(anchor));
        effects.extend(dropped.map(|anchor| withdraw(old, anchor)));
    }
    let is_deployed = settings.is_deployed(request.kind)
        && !scope::is_control_plane(request.user.name)
        && object.counts_as_deployed(request.kind)
        && old.is_none_or(|old| object.differs_beyond_scaling(old));
    effects.extend(request.namespace.filter(|_| is_deployed).map(|name| Effect::RenewNamespace(name.into())));
    effects
}

pub(super) fn withdrawals(stored: &Object) -> impl Iterator<Item = Effect> {
    deadlines(stored).map(|anchor| withdraw(stored, anchor))
}

fn withdraw(stored: &Object, anchor: &OwnerReference) -> Effect {
    Effect::Withdraw { anchor: anchor.clone(), name: stored.name().into() }
}

pub(super) fn seen(object: &Object, at: Option<jiff::Timestamp>) -> Renewal {
    let uid = object.meta.uid.as_deref().unwrap_or_default().into();
    Renewal {
        name: object.name().into(),
        uid,
        fields: object.last_change().fields,
        fields_before: None,
        is_create: false,
        at,
    }
}

fn deadlines<'a>(object: &'a Object) -> impl Iterator<Item = &'a OwnerReference> {
    let can_expire = object.label(names::CAN_EXPIRE).is_some();
    object.references().iter().filter(move |reference| can_expire && anchor::is_reference(reference))
}
