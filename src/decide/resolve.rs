//! From a desired owner to an ownerReference: a direct one, or one to an Anchor.

use std::sync::Arc;

use super::{
    Facts, Need, Tie,
    context::{Context, Evaluation},
    desired::DesiredOwner,
    request::service_account,
};
use crate::{
    anchor::AnchorSpec,
    kinds::{Kind, KindName},
    object::OwnerReference,
    policy::{HistoryField, ROUTES, Rule},
    values::{DeleteWith, OwnerId, OwnerSpec, Presence},
};

#[derive(Debug, thiserror::Error)]
pub(super) enum Unresolved {
    #[error("a fact has yet to be looked up")]
    Lacks(Need),
    #[error("the requesting {0} is gone or terminating")]
    PodGone(OwnerId),
    /// The cause and its fix.
    #[error("{0}")]
    Because(String),
}

impl From<Need> for Unresolved {
    fn from(need: Need) -> Self {
        Self::Lacks(need)
    }
}

fn unresolved<T>(cause: impl Into<String>) -> Result<T, Unresolved> {
    Err(Unresolved::Because(cause.into()))
}

fn retry<T>(cause: &str) -> Result<T, Unresolved> {
    unresolved(format!("{cause}; to try again, run ownerstamp adopt"))
}

/// `sound` are our references on the old object: an Anchor among them needs no look-up.
pub(super) fn resolve(
    context: &Context,
    desired: &DesiredOwner,
    sound: &[OwnerReference],
) -> Result<(Tie, OwnerReference), Unresolved> {
    let owners = identify_all(context, desired)?;
    if matches!(desired.with, DeleteWith::Owners(_)) {
        check_access(context, owners.iter().map(|(_, owner)| owner))?;
    }
    let rule = rule(context, desired)?;
    if let [(kind, owner)] = &owners[..] {
        let is_near = owner.namespace.is_none() || owner.namespace.as_deref() == context.request.namespace;
        let can_be_direct =
            is_near && rule.is_none() && desired.delay.0 == 0 && desired.basis.apply.is_none();
        let token = context.request.user.pod.filter(|_| desired.with == DeleteWith::CreatorPod);
        if can_be_direct || token.is_some() {
            let living = match context.facts.owner(owner)? {
                Presence::Exists(living) => Some(living).filter(|living| !living.terminating),
                Presence::Gone => None,
                Presence::Unknown(cause) => return retry(cause),
            };
            if token
                .is_some_and(|(_, uid)| living.is_none_or(|pod| pod.uid != uid && pod.uid != Facts::NO_UID))
            {
                return Err(Unresolved::PodGone(owner.clone()));
            }
            if let Some(living) = living.filter(|_| can_be_direct) {
                let reference = OwnerReference {
                    api_version: kind.api_version(),
                    kind: kind.kind.clone(),
                    name: owner.name.clone(),
                    uid: living.uid.clone(),
                    ..OwnerReference::default()
                };
                return Ok((Tie::Direct(owner.clone()), reference));
            }
        }
    }
    anchor(context, desired, rule, owners.into_iter().map(|(_, owner)| owner).collect(), sound)
}

/// The rule that the reference must not outlast. That includes one without which neither the
/// object's updates nor the last check of its delete would reach the webhook.
fn rule<'a>(context: &Context<'a>, desired: &DesiredOwner<'a>) -> Result<Option<&'a Rule>, Unresolved> {
    let (kind, namespace) = (context.request.kind, context.request.namespace);
    if desired.rule.is_some() || kind.custom || kind.is_plain() || HistoryField::builtin(kind).is_some() {
        return Ok(desired.rule);
    }
    let names_it = |rule: &&Rule| {
        rule.matcher.names(kind) && rule.matcher.matches_namespace(namespace, context.namespace_labels)
    };
    match context.policy.rules.iter().find(names_it) {
        None => retry(&format!("kind {} can have an owner only where a rule names it", kind.kind)),
        rule => Ok(rule),
    }
}

fn anchor(
    context: &Context,
    desired: &DesiredOwner,
    rule: Option<&Rule>,
    mut owners: Vec<OwnerId>,
    sound: &[OwnerReference],
) -> Result<(Tie, OwnerReference), Unresolved> {
    let mut seen = std::collections::BTreeSet::new();
    owners.retain(|owner| seen.insert(owner.key()));
    let spec = AnchorSpec {
        // A route's host may name something else than a Service, which then never shows up.
        binds_to_all: owners.len() > 1 && desired.rule.is_some_and(|rule| rule.name() == ROUTES),
        owners,
        delay_seconds: desired.delay.0,
        apply_number: desired.basis.apply,
        rule: rule.map(|rule| rule.id.clone()),
    };
    let mut reference = spec.reference(context.request.namespace.is_some(), Facts::NO_UID);
    if let Some(sound) = sound.iter().find(|it| it.kind == reference.kind && it.name == reference.name) {
        reference = sound.clone();
    } else if context.evaluation == Evaluation::Real {
        match context.facts.anchors.get(&reference.name) {
            None => return Err(Need::Anchor(spec).into()),
            Some(Err(cause)) => return retry(cause),
            Some(Ok(uid)) => reference.uid.clone_from(uid),
        }
    }
    Ok((Tie::Anchored(spec), reference))
}

pub(super) fn identify_all(
    context: &Context,
    desired: &DesiredOwner,
) -> Result<Vec<(Arc<Kind>, OwnerId)>, Unresolved> {
    specs(context, desired)?.iter().map(|spec| identify(context, spec)).collect()
}

pub(super) fn needs_access_review(context: &Context, desired: &DesiredOwner) -> bool {
    identify_all(context, desired).is_ok_and(|owners| owners.iter().any(|(_, owner)| is_far(context, owner)))
}

fn is_far(context: &Context, owner: &OwnerId) -> bool {
    owner.namespace.is_none() || owner.namespace.as_deref() != context.request.namespace
}

fn specs(context: &Context, desired: &DesiredOwner) -> Result<Vec<OwnerSpec>, Unresolved> {
    let account = context.creator().and_then(service_account);
    let (kind, namespace, name) = match (&desired.with, account, context.request.user.pod) {
        (DeleteWith::Owners(owners), ..) => return Ok(owners.clone()),
        (DeleteWith::Creator, Some((namespace, name)), _) => ("ServiceAccount", namespace, name),
        (DeleteWith::CreatorPod, Some((namespace, _)), Some((pod, _))) => ("Pod", namespace, pod),
        (DeleteWith::CreatorPod, ..) => {
            return unresolved("creator-pod needs a request made with a pod's own token");
        }
        _ => {
            return unresolved(
                "creator needs a request made by a ServiceAccount; name the owner as KIND/NAME instead",
            );
        }
    };
    OwnerSpec::new(Some(namespace), KindName::of("", kind), name)
        .map(|spec| vec![spec])
        .or_else(|cause| unresolved(cause.0))
}

fn identify(context: &Context, spec: &OwnerSpec) -> Result<(Arc<Kind>, OwnerId), Unresolved> {
    let request = context.request;
    let kind = context.facts.catalog.find(&spec.kind).or_else(|unknown| retry(&unknown.to_string()))?;
    let namespace = spec.namespace.as_deref().or(request.namespace);
    if kind.namespaced && namespace.is_none() {
        return unresolved(format!(
            "a cluster-scoped object has to name its owner's namespace: NAMESPACE/{spec}"
        ));
    }
    let owner = OwnerId::new(&kind, namespace, &spec.name);
    if owner == OwnerId::new(request.kind, request.namespace, request.object.name()) {
        return unresolved("an object cannot own itself; name another owner");
    }
    if kind.is("", "Secret") {
        return unresolved("ownerstamp may not read Secrets; name another owner");
    }
    if context.settings.excludes_kind(&kind) {
        return unresolved(format!(
            "kind {} is left out of this installation; name another owner",
            kind.kind
        ));
    }
    if !context.settings.can_own(&kind) {
        return retry(&format!(
            "ownerstamp may not read {0}; add {0} to the chart's ownerKinds",
            kind.resource_name()
        ));
    }
    // An orphaning delete there would go unseen.
    if owner.home().is_some_and(|home| context.settings.excludes(home)) {
        return unresolved(format!(
            "{owner} is in a namespace that ownerstamp leaves alone; name another owner"
        ));
    }
    Ok((kind, owner))
}

/// Without this, anyone could learn from their own object's fate what exists in other namespaces.
fn check_access<'a>(context: &Context, owners: impl Iterator<Item = &'a OwnerId>) -> Result<(), Unresolved> {
    let mut lacking = Vec::new();
    for owner in owners.filter(|owner| is_far(context, owner)) {
        match context.facts.access.get(owner) {
            None => lacking.push(owner.clone()),
            Some(Ok(true)) => {}
            Some(Ok(false)) => {
                return retry(&format!("the requester may not get {owner}; grant it that permission"));
            }
            Some(Err(cause)) => return retry(cause),
        }
    }
    if lacking.is_empty() { Ok(()) } else { Err(Need::Access(lacking).into()) }
}
