//! The writes that ownerstamp never touches. The webhook configurations filter by the same lists.

use super::{Note, Reason, Request};
use crate::{policy::Policy, settings::Settings};

const CONTROLLER_MANAGER: &str = "system:kube-controller-manager";
const KUBE_SYSTEM: &str = "system:serviceaccount:kube-system:";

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
    "ttl-after-finished-controller",
];

pub fn control_plane_users() -> impl Iterator<Item = String> {
    CONTROLLERS.iter().map(|name| format!("{KUBE_SYSTEM}{name}")).chain([CONTROLLER_MANAGER.into()])
}

pub(super) fn is_control_plane(user: &str) -> bool {
    user == CONTROLLER_MANAGER
        || user.strip_prefix(KUBE_SYSTEM).is_some_and(|name| CONTROLLERS.contains(&name))
}

/// Why this create or update is none of our business, if so.
pub(super) fn exemption(request: &Request, policy: &Policy, settings: &Settings) -> Option<Note> {
    let kind = &request.kind.kind;
    if let Some(namespace) = request.namespace.filter(|namespace| settings.excludes(namespace)) {
        Some(Reason::ExcludedNamespace.skip(format!("nothing in namespace {namespace} is stamped")))
    } else if request.kind.is_never_stamped() {
        Some(Reason::OutOfScope.skip(format!("kind {kind} is never stamped")))
    } else if !policy.intercepts(request.kind) {
        Some(Reason::OutOfScope.skip(format!("kind {kind} is stamped only when a rule names it")))
    } else if is_control_plane(request.user.name) {
        // The garbage collector orphans by taking references off; putting one back would delete the object.
        Some(Reason::ControlPlane.skip("the controller manager's writes are left alone"))
    } else if request.old().is_some_and(|old| old.is_terminating()) {
        Some(Reason::Terminating.skip("the object is being deleted"))
    } else {
        None
    }
}
