//! Kinds of objects: what Kubernetes has built in, what a cluster serves, and how users spell them.

mod builtin;
mod catalog;
mod name;

pub use catalog::{Catalog, Unknown};
pub use name::KindName;

use builtin::Role;
use kube::core::ApiResource;

use crate::names;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Kind {
    pub group: String,
    /// The served versions, the preferred one first.
    pub versions: Vec<String>,
    pub kind: String,
    pub plural: String,
    /// The singular and the short names.
    pub aliases: Vec<String>,
    pub namespaced: bool,
    /// Defined by a CRD.
    pub custom: bool,
}

impl Kind {
    /// A kind that no catalog has, from what a manifest or a review shows of it.
    pub fn guess(group: &str, version: &str, kind: &str, namespaced: bool) -> Self {
        let gvk = kube::core::GroupVersionKind::gvk(group, version, kind);
        Self {
            group: group.into(),
            versions: vec![version.into()],
            kind: kind.into(),
            plural: ApiResource::from_gvk(&gvk).plural,
            aliases: Vec::new(),
            namespaced: namespaced && !builtin::is_another_global(group, kind),
            custom: !builtin::is_group(group),
        }
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group == group
    }

    pub fn version(&self) -> &str {
        self.versions.first().map_or("v1", String::as_str)
    }

    pub fn api_version(&self) -> String {
        kube::core::GroupVersion::gv(&self.group, self.version()).api_version()
    }

    /// `deployments.apps`, or `services`.
    pub fn resource_name(&self) -> String {
        if self.group.is_empty() { self.plural.clone() } else { format!("{}.{}", self.plural, self.group) }
    }

    pub fn api_resource(&self) -> ApiResource {
        ApiResource {
            group: self.group.clone(),
            version: self.version().into(),
            api_version: self.api_version(),
            kind: self.kind.clone(),
            plural: self.plural.clone(),
        }
    }

    pub fn is_workload(&self) -> bool {
        self.role() == Some(Role::Workload)
    }

    /// Stamped only when an object declares an owner or a rule names the kind, but always intercepted.
    pub fn is_plain(&self) -> bool {
        self.role() == Some(Role::Plain)
    }

    pub fn is_namespace(&self) -> bool {
        self.is("", "Namespace")
    }

    /// Pods, ReplicaSets, Endpoints and the like.
    pub fn is_written_by_controllers(&self) -> bool {
        self.role() == Some(Role::Busy)
    }

    /// Cost reports go by the labels of these, so they get the admin's even when a controller creates them.
    pub fn takes_cost_labels(&self) -> bool {
        self.is("", "Pod") || self.is_claim()
    }

    pub fn is_claim(&self) -> bool {
        self.is("", "PersistentVolumeClaim")
    }

    /// Served by another server than Kubernetes' own.
    pub fn is_aggregated(&self) -> bool {
        !self.custom && !builtin::is_group(&self.group)
    }

    pub fn is_never_stamped(&self) -> bool {
        self.group == names::GROUP || self.role() == Some(Role::Never)
    }

    /// Whether the chart lets the server read this kind without `ownerKinds`.
    pub fn owns_by_default(&self) -> bool {
        builtin::of(self).is_some_and(|builtin| builtin.owns)
    }

    /// Claims, volumes, snapshots and Secrets: losing one loses data.
    pub fn holds_data(&self) -> bool {
        let is_core = |kind| self.is("", kind);
        ["PersistentVolumeClaim", "PersistentVolume", "Secret"].into_iter().any(is_core)
            || self.group.ends_with("snapshot.storage.k8s.io")
    }

    /// Whether a delete with no propagation policy leaves the dependents.
    pub fn orphans_by_default(&self) -> bool {
        self.is("batch", "Job") || self.is("", "ReplicationController")
    }

    fn role(&self) -> Option<Role> {
        builtin::of(self).map(|builtin| builtin.role)
    }
}

/// The group of an `apiVersion`, and its version.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}
