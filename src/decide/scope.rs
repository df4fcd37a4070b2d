//! The writes that ownerstamp never touches. The webhook configurations filter by the same lists.

use super::{Decision, Note, Reason, Request, our_references};
use crate::{policy::Policy, settings::Settings};

const CONTROLLER_MANAGER: &str = "system:kube-controller-manager";
/// What AKS calls the controller manager in a cluster without RBAC.
const AKS_SERVICE: &str = "aksService";
const SHARED_IDENTITIES: [&str; 2] = [CONTROLLER_MANAGER, AKS_SERVICE];
const KUBE_SYSTEM: &str = "system:serviceaccount:kube-system:";
const TTL_CONTROLLER: &str = "ttl-after-finished-controller";

/// Who the garbage collector is: a ServiceAccount of its own, or one identity for all controllers.
pub const COLLECTORS: [&str; 3] =
    ["system:serviceaccount:kube-system:generic-garbage-collector", CONTROLLER_MANAGER, AKS_SERVICE];

/// The controller manager's ServiceAccounts. Other tools live in `kube-system` too, so no pattern will do.
const CONTROLLERS: [&str; 24] = [
    "generic-garbage-collector",
    "namespace-controller",
    "deployment-controller",
    "replicaset-controller",
    "replication-controller",
    "statefulset-controller",
    "daemon-set-controller",
    "job-controller",
    "cronjob-controller",
    "horizontal-pod-autoscaler",
    "persistent-volume-binder",
    "pv-protection-controller",
    "pvc-protection-controller",
    "expand-controller",
    "ephemeral-volume-controller",
    "service-account-controller",
    "service-controller",
    "endpoint-controller",
    "endpointslice-controller",
    "endpointslicemirroring-controller",
    "root-ca-cert-publisher",
    "clusterrole-aggregation-controller",
    "legacy-service-account-token-cleaner",
    TTL_CONTROLLER,
];

pub fn control_plane_users() -> impl Iterator<Item = String> {
    CONTROLLERS.iter().map(|name| format!("{KUBE_SYSTEM}{name}")).chain(SHARED_IDENTITIES.map(Into::into))
}

pub(super) fn is_control_plane(user: &str) -> bool {
    is_shared_identity(user) || user.strip_prefix(KUBE_SYSTEM).is_some_and(|name| CONTROLLERS.contains(&name))
}

pub(super) fn is_collector(user: &str) -> bool {
    COLLECTORS.contains(&user)
}

/// Who deletes a Job when its TTL is over.
pub fn ttl_controllers() -> impl Iterator<Item = String> {
    [format!("{KUBE_SYSTEM}{TTL_CONTROLLER}")].into_iter().chain(SHARED_IDENTITIES.map(Into::into))
}

/// Under a shared identity, the delete of a Job that has an owner is taken for the garbage collector's.
pub(super) fn is_ttl_controller(request: &Request) -> bool {
    let user = request.user.name;
    user.strip_prefix(KUBE_SYSTEM) == Some(TTL_CONTROLLER)
        || (is_shared_identity(user) && request.object.references().is_empty())
}

pub(super) fn is_shared_identity(user: &str) -> bool {
    SHARED_IDENTITIES.contains(&user)
}

/// Why this create or update is none of our business, if so.
pub(super) fn exemption(request: &Request, policy: &Policy, settings: &Settings) -> Option<Decision> {
    let (kind, object) = (&request.kind.kind, request.object);
    // A tie that was copied into an excluded namespace, or is left from before the exclusion, can come off.
    let is_tied = || request.old().into_iter().chain([object]).any(|it| our_references(it).next().is_some());
    let out_of_scope = |cause: String| {
        let key = object.trigger().filter(|_| !object.is_controlled());
        let ignored = key.map(|key| Reason::IgnoredDeclaration.warn(format!("{key} has no effect: {cause}")));
        let notes = [Reason::OutOfScope.skip(cause)].into_iter().chain(ignored).collect();
        Decision { notes, ..Decision::default() }
    };
    if let Some(note) = excluded(request, settings).filter(|_| !is_tied()) {
        Some(if request.kind.is_namespace() { out_of_scope(note.message.into()) } else { note.into() })
    } else if request.kind.is_never_stamped() {
        Some(out_of_scope(format!("kind {kind} is never stamped")))
    } else if settings.excludes_kind(request.kind) {
        Some(out_of_scope(format!("kind {kind} is left out of this installation")))
    } else if !policy.intercepts(request.kind) {
        Some(out_of_scope(format!("kind {kind} is stamped only when a rule names it")))
    } else if is_control_plane(request.user.name)
        && !(request.old().is_none() && policy.stamps_controllers_creates(request.kind))
    {
        // The garbage collector orphans by taking references off; putting one back would delete the object.
        Some(Reason::ControlPlane.skip("the controller manager's writes are left alone").into())
    } else if request.old().is_some_and(|old| old.is_terminating()) {
        Some(Reason::Terminating.skip("the object is being deleted").into())
    } else {
        None
    }
}

pub(super) fn excluded(request: &Request, settings: &Settings) -> Option<Note> {
    let object = request.object;
    if request.kind.is_namespace() {
        let name = [object.name(), object.meta.generate_name.as_deref().unwrap_or("")]
            .into_iter()
            .find(|it| !it.is_empty());
        let name = name.filter(|name| settings.protects(name))?;
        return Some(
            Reason::ExcludedNamespace.skip(format!("Namespace {name} is protected, and never deleted")),
        );
    }
    let namespace = request.namespace.filter(|namespace| settings.excludes(namespace))?;
    Some(Reason::ExcludedNamespace.skip(format!("nothing in namespace {namespace} is stamped")))
}
