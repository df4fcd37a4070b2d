//! Kubernetes' own kinds, and what ownerstamp does with each.

use super::Kind;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// Always stamped.
    Workload,
    /// Stamped when it declares an owner or a rule names it.
    Plain,
    /// Written so often that it is intercepted only when a rule names it.
    Busy,
    Never,
}

pub(super) struct Builtin {
    pub group: &'static str,
    version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
    short: &'static str,
    namespaced: bool,
    pub role: Role,
    /// The chart's ClusterRole lists the same kinds.
    pub owns: bool,
}

const fn namespaced(
    group: &'static str,
    kind: &'static str,
    plural: &'static str,
    short: &'static str,
    role: Role,
) -> Builtin {
    Builtin { group, version: "v1", kind, plural, short, namespaced: true, role, owns: false }
}

const fn global(
    group: &'static str,
    kind: &'static str,
    plural: &'static str,
    short: &'static str,
    role: Role,
) -> Builtin {
    Builtin { namespaced: false, ..namespaced(group, kind, plural, short, role) }
}

const fn owner(builtin: Builtin) -> Builtin {
    Builtin { owns: true, ..builtin }
}

const RBAC: &str = "rbac.authorization.k8s.io";
const NETWORKING: &str = "networking.k8s.io";
const ADMISSION: &str = "admissionregistration.k8s.io";

use Role::{Busy, Never, Plain, Workload};

pub(super) static ALL: &[Builtin] = &[
    owner(namespaced("apps", "Deployment", "deployments", "deploy", Workload)),
    owner(namespaced("apps", "StatefulSet", "statefulsets", "sts", Workload)),
    owner(namespaced("apps", "DaemonSet", "daemonsets", "ds", Workload)),
    owner(namespaced("", "Service", "services", "svc", Plain)),
    owner(namespaced("", "ServiceAccount", "serviceaccounts", "sa", Plain)),
    owner(namespaced("", "ConfigMap", "configmaps", "cm", Plain)),
    owner(namespaced("", "PersistentVolumeClaim", "persistentvolumeclaims", "pvc", Plain)),
    owner(namespaced("batch", "Job", "jobs", "", Plain)),
    owner(namespaced("batch", "CronJob", "cronjobs", "cj", Plain)),
    owner(namespaced(NETWORKING, "Ingress", "ingresses", "ing", Plain)),
    owner(namespaced("", "Pod", "pods", "po", Busy)),
    owner(global("", "Namespace", "namespaces", "ns", Plain)),
    namespaced("", "Secret", "secrets", "", Plain),
    namespaced("", "LimitRange", "limitranges", "limits", Plain),
    namespaced("", "ResourceQuota", "resourcequotas", "quota", Plain),
    namespaced("", "PodTemplate", "podtemplates", "", Plain),
    namespaced("", "ReplicationController", "replicationcontrollers", "rc", Plain),
    global("", "PersistentVolume", "persistentvolumes", "pv", Plain),
    Builtin {
        version: "v2",
        ..namespaced("autoscaling", "HorizontalPodAutoscaler", "horizontalpodautoscalers", "hpa", Plain)
    },
    namespaced("policy", "PodDisruptionBudget", "poddisruptionbudgets", "pdb", Plain),
    namespaced(NETWORKING, "NetworkPolicy", "networkpolicies", "netpol", Plain),
    global(NETWORKING, "IngressClass", "ingressclasses", "", Plain),
    namespaced(RBAC, "Role", "roles", "", Plain),
    namespaced(RBAC, "RoleBinding", "rolebindings", "", Plain),
    global(RBAC, "ClusterRole", "clusterroles", "", Plain),
    global(RBAC, "ClusterRoleBinding", "clusterrolebindings", "", Plain),
    global("storage.k8s.io", "StorageClass", "storageclasses", "sc", Plain),
    global("scheduling.k8s.io", "PriorityClass", "priorityclasses", "pc", Plain),
    global("node.k8s.io", "RuntimeClass", "runtimeclasses", "", Plain),
    namespaced("apps", "ReplicaSet", "replicasets", "rs", Busy),
    namespaced("apps", "ControllerRevision", "controllerrevisions", "", Busy),
    namespaced("", "Endpoints", "endpoints", "ep", Busy),
    namespaced("discovery.k8s.io", "EndpointSlice", "endpointslices", "", Busy),
    namespaced("coordination.k8s.io", "Lease", "leases", "", Never),
    namespaced("", "Event", "events", "ev", Never),
    namespaced("events.k8s.io", "Event", "events", "ev", Never),
    global("", "Node", "nodes", "no", Never),
    global("apiextensions.k8s.io", "CustomResourceDefinition", "customresourcedefinitions", "crd", Never),
    // The API server never sends these to a webhook.
    global(ADMISSION, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", "", Never),
    global(ADMISSION, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", "", Never),
    global(ADMISSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies", "", Never),
    global(ADMISSION, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", "", Never),
];

/// Built-in groups that have no kind above.
const OTHER_GROUPS: [&str; 9] = [
    "apiregistration.k8s.io",
    "authentication.k8s.io",
    "authorization.k8s.io",
    "certificates.k8s.io",
    "flowcontrol.apiserver.k8s.io",
    "internal.apiserver.k8s.io",
    "resource.k8s.io",
    "storagemigration.k8s.io",
    "extensions",
];

/// The cluster-scoped kinds that are not above. Unlike those, they leave their names free for custom kinds.
const OTHER_GLOBALS: [(&str, &[&str]); 12] = [
    ("", &["ComponentStatus"]),
    (ADMISSION, &["MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding"]),
    ("apiregistration.k8s.io", &["APIService"]),
    ("authentication.k8s.io", &["SelfSubjectReview", "TokenReview"]),
    ("authorization.k8s.io", &["SelfSubjectAccessReview", "SelfSubjectRulesReview", "SubjectAccessReview"]),
    ("certificates.k8s.io", &["CertificateSigningRequest", "ClusterTrustBundle"]),
    ("flowcontrol.apiserver.k8s.io", &["FlowSchema", "PriorityLevelConfiguration"]),
    ("internal.apiserver.k8s.io", &["StorageVersion"]),
    (NETWORKING, &["IPAddress", "ServiceCIDR"]),
    ("resource.k8s.io", &["DeviceClass", "DeviceTaintRule", "ResourceSlice"]),
    ("storage.k8s.io", &["CSIDriver", "CSINode", "VolumeAttachment", "VolumeAttributesClass"]),
    ("storagemigration.k8s.io", &["StorageVersionMigration"]),
];

pub(super) fn is_group(group: &str) -> bool {
    OTHER_GROUPS.contains(&group) || ALL.iter().any(|builtin| builtin.group == group)
}

pub(super) fn is_another_global(group: &str, kind: &str) -> bool {
    OTHER_GLOBALS.iter().any(|(known, kinds)| *known == group && kinds.contains(&kind))
}

pub(super) fn of(kind: &Kind) -> Option<&'static Builtin> {
    if kind.custom { None } else { ALL.iter().find(|builtin| kind.is(builtin.group, builtin.kind)) }
}

impl Builtin {
    pub fn is_called(&self, name: &str) -> bool {
        [self.kind, self.plural, self.short].iter().any(|known| known.eq_ignore_ascii_case(name))
    }

    pub fn to_kind(&self) -> Kind {
        Kind {
            group: self.group.into(),
            versions: vec![self.version.into()],
            kind: self.kind.into(),
            plural: self.plural.into(),
            aliases: [self.short].into_iter().filter(|short| !short.is_empty()).map(Into::into).collect(),
            namespaced: self.namespaced,
            custom: false,
        }
    }
}
