//! From a desired owner to an ownerReference: a direct one, or one to an Anchor.

use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::{
    Facts, Need, Tie,
    context::{Context, Evaluation},
    declarations,
    desired::DesiredTie,
    request::service_account,
    scope,
};
use crate::{
    anchor::{AnchorSpec, Expiry},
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
    #[error("its deadline, {0}, has passed")]
    Passed(Timestamp),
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
    desired: &DesiredTie,
    sound: &[OwnerReference],
) -> Result<(Tie, OwnerReference), Unresolved> {
    let expiry = expiry(context, desired)?;
    check_right_to_delete(context)?;
    let owners = identify_all(context, desired)?;
    if matches!(desired.with, DeleteWith::Owners(_)) {
        check_access(context, owners.iter().map(|(_, owner)| owner))?;
    }
    let rule = rule(context, desired)?;
    if let [(kind, owner)] = &owners[..] {
        let is_near = owner.namespace.is_none() || owner.namespace.as_deref() == context.request.namespace;
        let can_be_direct = is_near
            && rule.is_none()
            && expiry.is_none()
            && desired.delay.0 == 0
            && desired.basis.apply.is_none();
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
    anchor(context, desired, rule, owners.into_iter().map(|(_, owner)| owner).collect(), expiry, sound)
}

fn expiry(context: &Context, desired: &DesiredTie) -> Result<Option<Expiry>, Unresolved> {
    let (request, now) = (context.request, context.facts.now);
    let Some(basis) = &desired.basis.expiry else { return Ok(None) };
    if let Some(at) = basis.at.filter(|at| *at <= now) {
        return Err(Unresolved::Passed(at));
    }
    let prefix = request.object.meta.generate_name.as_deref().filter(|_| request.object.name().is_empty());
    Ok(Some(Expiry {
        object: OwnerId::new(request.kind, request.namespace, prefix.unwrap_or(request.object.name())),
        generated: prefix.map(|_| format!("{:x}", now.as_nanosecond())),
        after_seconds: basis.after,
        at: basis.at.map(Time),
        unused: desired.unused.clone(),
        rule: basis.rule.clone(),
    }))
}

fn is_a_declaring_namespace(context: &Context) -> bool {
    context.request.kind.is_namespace() && declarations::bear_on_its_owner(context.new.object)
}

/// Many may annotate a Namespace who may not delete it.
fn check_right_to_delete(context: &Context) -> Result<(), Unresolved> {
    let id = || OwnerId::new(context.request.kind, None, context.new.object.name());
    match &context.facts.may_delete {
        _ if !is_a_declaring_namespace(context) => Ok(()),
        None => Err(Need::MayDelete(Box::new(id())).into()),
        Some(Ok(true)) => Ok(()),
        Some(Ok(false)) => unresolved(format!(
            "the requester may not delete {}, so it now has no owner and no deadline; ask someone who may to declare one",
            id()
        )),
        Some(Err(cause)) => retry(cause),
    }
}

/// The rule that the reference must not outlast. That includes one without which neither the
/// object's updates nor the last check of its delete would reach the webhook.
fn rule<'a>(context: &Context<'a>, desired: &DesiredTie<'a>) -> Result<Option<&'a Rule>, Unresolved> {
    let (kind, namespace) = (context.request.kind, context.request.namespace);
    if desired.rule.or(desired.expiry_rule).is_some()
        || kind.custom
        || kind.is_plain()
        || HistoryField::builtin(kind).is_some()
    {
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
    desired: &DesiredTie,
    rule: Option<&Rule>,
    mut owners: Vec<OwnerId>,
    expiry: Option<Expiry>,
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
        expiry: expiry.map(Box::new),
    };
    let mut reference = spec.reference(context.request.namespace.is_some(), Facts::NO_UID);
    if let Some(sound) = sound.iter().find(|it| it.kind == reference.kind && it.name == reference.name) {
        reference = sound.clone();
    } else if context.evaluation == Evaluation::Real {
        match context.facts.anchors.get(&reference.name) {
            None => return Err(Need::Anchor(Box::new(spec)).into()),
            Some(Err(cause)) => return retry(cause),
            Some(Ok(uid)) => reference.uid.clone_from(uid),
        }
    }
    Ok((Tie::Anchored(spec), reference))
}

pub(super) fn identify_all(
    context: &Context,
    desired: &DesiredTie,
) -> Result<Vec<(Arc<Kind>, OwnerId)>, Unresolved> {
    specs(context, desired)?.iter().map(|spec| identify(context, spec)).collect()
}

/// What the tie asks of whoever declared it, if anything.
pub(super) fn right_to_review(context: &Context, desired: &DesiredTie) -> Option<&'static str> {
    if is_a_declaring_namespace(context) {
        return Some("whoever declared when a Namespace goes has to be allowed to delete it");
    }
    let owners = identify_all(context, desired).ok()?;
    (owners.iter().any(|(_, owner)| is_far(context, owner)))
        .then_some("whoever named an owner outside the namespace has to be allowed to get it")
}

fn is_far(context: &Context, owner: &OwnerId) -> bool {
    owner.namespace.is_none() || owner.namespace.as_deref() != context.request.namespace
}

fn specs(context: &Context, desired: &DesiredTie) -> Result<Vec<OwnerSpec>, Unresolved> {
    let account = context.creator().and_then(service_account);
    let (kind, namespace, name) = match (&desired.with, account, context.request.user.pod) {
        (DeleteWith::Nothing, ..) => return Ok(Vec::new()),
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
            // The controller manager may read far more than whoever wrote the template.
            _ if scope::is_control_plane(context.request.user.name) => {
                return retry(&format!(
                    "a claim's template cannot name {owner}, which is outside its namespace"
                ));
            }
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
