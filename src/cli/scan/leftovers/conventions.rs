//! The objects that are used without being named.

use super::helm;
use crate::{kinds::Kind, names, object::Object};

const CONFIG_NAMES: [&str; 5] = [
    "kube-root-ca.crt",
    "aws-auth",
    "openshift-service-ca.crt",
    "istio-ca-root-cert",
    "linkerd-identity-trust-roots",
];
const LOCK_ENDINGS: [&str; 4] = ["-lock", "-leader", "-election", "-leaderelection"];

/// The beginnings of annotations on leader-election locks, tokens, and the sources and copies of replicators.
const CONFIG_ANNOTATIONS: [&str; 7] = [
    "control-plane.alpha.kubernetes.io/leader",
    "kubernetes.io/service-account.",
    "replicator.v1.mittwald.de/",
    "reflector.v1.k8s.emberstack.com/",
    "kubed.appscode.com/",
    "sealedsecrets.bitnami.com/",
    "cert-manager.io/allow-direct-injection",
];

/// Kubernetes and OpenShift create these in every namespace.
const ACCOUNTS: [&str; 4] = ["default", "builder", "deployer", "pipeline"];

const PLATFORM_PREFIXES: [&str; 7] = ["system:", "kubeadm:", "eks:", "gce:", "gke:", "aks-", "k3s-"];
const PLATFORM_LABELS: [&str; 4] = [
    "kubernetes.io/bootstrapping",
    "addonmanager.kubernetes.io/mode",
    "kubernetes.io/cluster-service",
    "kube-aggregator.kubernetes.io/automanaged",
];

/// The labels, by what follows any prefix, that say which application an object is of.
const APPLICATION: [&str; 4] = ["app", "name", "instance", "part-of"];
/// Others that describe an object. Any label beyond these may be there for some software to select it by.
const DESCRIPTIVE: [&str; 20] = [
    "application",
    "chart",
    "component",
    "cost-center",
    "created-by",
    "department",
    "env",
    "environment",
    // cert-manager's, on the Secret of a Certificate.
    "fao",
    "heritage",
    "managed-by",
    "namespace",
    "owner",
    "project",
    "release",
    "service",
    "stage",
    "team",
    "tier",
    "version",
];

pub(super) fn needs_no_reference(kind: &Kind, object: &Object) -> bool {
    let name = object.name();
    match &*kind.kind {
        "ConfigMap" | "Secret" => {
            let mut labels = object.meta.labels.keys_under("");
            CONFIG_NAMES.contains(&name)
                || LOCK_ENDINGS.iter().any(|ending| name.ends_with(ending))
                || helm::is_record(object)
                || CONFIG_ANNOTATIONS
                    .iter()
                    .any(|key| object.meta.annotations.keys_under(key).next().is_some())
                || labels.any(|key| !only_describes(key))
        }
        "ServiceAccount" => ACCOUNTS.contains(&name) || is_the_platforms(object),
        _ => is_the_platforms(object),
    }
}

/// Whether Kubernetes or the cluster's provider put it there.
pub(super) fn is_the_platforms(object: &Object) -> bool {
    PLATFORM_PREFIXES.iter().any(|prefix| object.name().starts_with(prefix))
        || PLATFORM_LABELS.iter().any(|key| object.label(key).is_some())
}

/// The values of the labels that name its application.
pub(super) fn applications<'a>(object: &'a Object) -> impl Iterator<Item = &'a str> {
    let labels = object.meta.labels.iter();
    labels.filter(|(key, _)| APPLICATION.contains(&without_prefix(key))).map(|(_, value)| value)
}

fn only_describes(key: &str) -> bool {
    let word = without_prefix(key);
    key.starts_with(names::PREFIX) || APPLICATION.contains(&word) || DESCRIPTIVE.contains(&word)
}

fn without_prefix(key: &str) -> &str {
    key.rsplit('/').next().unwrap_or(key)
}
