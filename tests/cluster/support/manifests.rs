//! Small valid manifests, and the keys that users write. The keys are spelled out here, not
//! imported, so that a change to one in the product fails the tests.

use super::*;

pub const DELETE_WITH: &str = "ownerstamp.io/delete-with";
pub const DELETE_AFTER: &str = "ownerstamp.io/delete-after";
pub const DELETE_AT: &str = "ownerstamp.io/delete-at";
pub const DELETE_WHEN: &str = "ownerstamp.io/delete-when";
pub const DELETE_DELAY: &str = "ownerstamp.io/delete-delay";
pub const HISTORY_LIMIT: &str = "ownerstamp.io/history-limit";
pub const APPLY_NUMBER: &str = "ownerstamp.io/apply-number";
pub const PRUNE_BELOW: &str = "ownerstamp.io/prune-below";
pub const ADOPT: &str = "ownerstamp.io/adopt";
pub const CREATOR: &str = "ownerstamp.io/creator";
pub const STAMPED: &str = "ownerstamp.io/stamped";
pub const MANAGED: &str = "ownerstamp.io/managed";
pub const APP: &str = "ownerstamp.io/app";
pub const CREATED_BY: &str = "ownerstamp.io/created-by";
pub const OWNER_KIND: &str = "ownerstamp.io/owner-kind";
pub const OWNER_NAME: &str = "ownerstamp.io/owner-name";

pub const ISTIO: &str = "networking.istio.io/v1";
pub const GATEWAY_API: &str = "gateway.networking.k8s.io/v1";

/// The CRDs of every sandbox. Widgets may be owners, Gadgets may not.
pub const TEST_KINDS: &[(&str, &str)] = &[
    ("example.com/v1", "Widget"),
    ("example.com/v1", "Gadget"),
    ("example.com/v1", "ClusterWidget"),
    ("argoproj.io/v1alpha1", "Rollout"),
    (ISTIO, "VirtualService"),
    (ISTIO, "DestinationRule"),
    (ISTIO, "WorkloadEntry"),
    (GATEWAY_API, "HTTPRoute"),
    (GATEWAY_API, "GRPCRoute"),
];

#[track_caller]
pub fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

pub fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

/// An owner to refer to that does not exist.
pub(super) fn never_stored(owner: Value) -> Value {
    owner.with(json!({"metadata": {"uid": "11111111-1111-1111-1111-111111111111"}}))
}

pub fn plural(kind: &str) -> String {
    match kind.to_lowercase() {
        kind if kind.ends_with('s') => kind + "es",
        kind if kind.ends_with('y') && !kind.ends_with("ay") => format!("{}ies", &kind[..kind.len() - 1]),
        kind => kind + "s",
    }
}

/// A CRD that accepts any content. It is cluster-scoped if the kind's name starts with `Cluster`.
pub fn crd(api_version: &str, kind: &str) -> Value {
    let (group, version) = api_version.split_once('/').unwrap();
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("{}.{group}", plural(kind)))
        .with_annotation("api-approved.kubernetes.io", "unapproved, a stand-in for tests")
        .with(json!({"spec": {
            "group": group,
            "scope": if kind.starts_with("Cluster") { "Cluster" } else { "Namespaced" },
            "names": {"kind": kind, "plural": plural(kind)},
            "versions": [
                {"name": version, "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}},
            ],
        }}))
}

pub(super) fn pod_spec(version: u32) -> Value {
    // A sandbox's nodes never report ready, so they stay tainted.
    json!({"containers": [{"name": "app", "image": format!("app:{version}")}], "tolerations": [{"operator": "Exists"}]})
}

fn workload(kind: &str, name: &str) -> Value {
    object("apps/v1", kind, name).with(json!({"spec": {
        "selector": {"matchLabels": {"pods-of": name}},
        "template": {"metadata": {"labels": {"pods-of": name}}, "spec": pod_spec(0)},
    }}))
}

pub fn deployment(name: &str) -> Value {
    workload("Deployment", name)
}

pub fn stateful_set(name: &str) -> Value {
    workload("StatefulSet", name).with(json!({"spec": {"serviceName": name}}))
}

pub fn daemon_set(name: &str) -> Value {
    workload("DaemonSet", name)
}

pub fn job(name: &str) -> Value {
    let pod = pod_spec(0).with(json!({"restartPolicy": "Never"}));
    object("batch/v1", "Job", name).with(json!({"spec": {"template": {"spec": pod}}}))
}

pub fn pod(name: &str) -> Value {
    object("v1", "Pod", name).with(json!({"spec": pod_spec(0)}))
}

pub fn service(name: &str) -> Value {
    object("v1", "Service", name).with(json!({"spec": {"clusterIP": "None", "ports": [{"port": 80}]}}))
}

pub fn service_account(name: &str) -> Value {
    object("v1", "ServiceAccount", name)
}

pub fn config_map(name: &str) -> Value {
    object("v1", "ConfigMap", name)
}

pub fn secret(name: &str) -> Value {
    object("v1", "Secret", name)
}

pub fn claim(name: &str) -> Value {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    object("v1", "PersistentVolumeClaim", name).with(json!({"spec": spec}))
}

pub fn lease(name: &str) -> Value {
    object("coordination.k8s.io/v1", "Lease", name)
}

pub fn event(name: &str, namespace: &str) -> Value {
    object("v1", "Event", name)
        .with(json!({"involvedObject": {"kind": "Pod", "name": "p", "namespace": namespace}}))
}

pub fn cluster_role(name: &str) -> Value {
    object("rbac.authorization.k8s.io/v1", "ClusterRole", name)
}

pub fn widget(name: &str) -> Value {
    object("example.com/v1", "Widget", name).with(json!({"spec": {"size": 1}}))
}

pub fn gadget(name: &str) -> Value {
    widget(name).with(json!({"kind": "Gadget"}))
}

pub fn virtual_service(name: &str, hosts: &[&str]) -> Value {
    let route: Vec<Value> = hosts.iter().map(|host| json!({"destination": {"host": host}})).collect();
    object(ISTIO, "VirtualService", name).with(json!({"spec": {"hosts": ["*"], "http": [{"route": route}]}}))
}
