//! Who wrote a field, from `managedFields` and kubectl's last-applied annotation.

use serde::Deserialize;

use super::{Json, Object, OwnerReference, Place, Text, descend};
use crate::names;

/// The typed resources of Terraform's provider. They send a default limit, and plan a change on any other.
const TERRAFORM: &str = "HashiCorp";
/// Its `kubernetes_manifest`, and its resources that patch others' objects.
const TERRAFORM_APPLY: &str = "Terraform";
/// Rancher and Fleet compare a manifest's limit with the stored one, and nothing shows whether it has one.
const RANCHER_LABEL: &str = "objectset.rio.cattle.io/hash";
pub(super) const CONTROLLER_MANAGER: &str = "kube-controller-manager";
const ARGO_CD: [&str; 2] = ["argocd-controller", "argocd-application-controller"];
/// Tools that apply manifests through a patch or an update.
const CLIENT_SIDE_APPLIERS: [&str; 7] = [
    "kubectl-client-side-apply",
    "kubectl-replace",
    "helm",
    "helm-controller",
    ARGO_CD[0],
    ARGO_CD[1],
    TERRAFORM,
];

/// Tools that patch in only what a manifest or a person says. Every `kubectl` command but these two does too.
const PATCHERS: [&str; 6] =
    ["helm", "helm-controller", "kustomize-controller", ARGO_CD[0], ARGO_CD[1], "cluster-version-operator"];
const KUBECTL_WHOLE_WRITES: [&str; 2] = ["kubectl-create", "kubectl-replace"];

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct ManagedFields<'a> {
    #[serde(borrow)]
    pub(super) manager: Text<'a>,
    operation: Text<'a>,
    #[serde(rename = "fieldsV1")]
    pub(super) fields: Option<Json<'a>>,
    pub(super) subresource: Text<'a>,
    pub(super) time: Option<Text<'a>>,
}

impl ManagedFields<'_> {
    fn is_apply(&self) -> bool {
        &*self.operation == "Apply"
    }

    fn applies(&self) -> bool {
        self.is_apply() || CLIENT_SIDE_APPLIERS.contains(&&*self.manager)
    }

    fn owns<K: AsRef<str>>(&self, path: &[K]) -> bool {
        let may_own = |fields: &Json| last_word(path).is_some_and(|word| fields.get().contains(word));
        self.fields.filter(may_own).is_some_and(|fields| {
            let path: Vec<_> = path.iter().map(|key| format!("f:{}", key.as_ref())).collect();
            descend(fields, &path).is_some()
        })
    }
}

/// The end of a path that no JSON writer escapes. A search for it spares parsing in the usual case.
fn last_word<K: AsRef<str>>(path: &[K]) -> Option<&str> {
    path.last()?.as_ref().rsplit(|character: char| !character.is_ascii_alphanumeric()).next()
}

impl Object<'_> {
    /// Whether it shows that the manifest itself set this number, and not a default.
    pub fn manifest_sets<K: AsRef<str>>(&self, path: &[K], value: i64) -> bool {
        self.managers().any(|entry| (entry.is_apply() || &*entry.manager == TERRAFORM) && entry.owns(path))
            || self.last_applied(path).and_then(|json| json.get().parse().ok()) == Some(value)
    }

    /// Whether its writer would undo any other limit than the one that it sends.
    pub fn is_compared_by_rancher(&self) -> bool {
        self.label(RANCHER_LABEL).is_some()
    }

    /// `kubernetes_manifest` applies the stored object back, our stamps included.
    pub fn is_echoed_by_terraform(&self) -> bool {
        let record = ["metadata", "annotations", names::STAMPED];
        self.managers().any(|entry| &*entry.manager == TERRAFORM_APPLY && entry.owns(&record))
    }

    pub fn is_written_by_terraform(&self) -> bool {
        self.managers().any(|entry| [TERRAFORM, TERRAFORM_APPLY].contains(&&*entry.manager))
    }

    pub fn is_a_typed_terraform_resource(&self) -> bool {
        self.managers().any(|entry| &*entry.manager == TERRAFORM)
    }

    /// Whether the object shows what its manifest set, so that a field's absence there means something.
    pub fn shows_its_manifest(&self) -> bool {
        self.annotation(names::LAST_APPLIED).is_some() || self.managers().any(ManagedFields::is_apply)
    }

    /// Whether a tool applied it from a manifest, and would create it again at the next apply.
    pub fn is_applied(&self) -> bool {
        self.shows_its_manifest() || self.tracker().is_some() || self.managers().any(ManagedFields::applies)
    }

    /// Helm creates a hook anew each time. Another tool that applies Helm's output does not.
    pub fn is_a_helm_hook(&self) -> bool {
        let is_helms = |entry: &ManagedFields| ["helm", "helm-controller"].contains(&&*entry.manager);
        self.annotation("helm.sh/hook").is_some()
            && self.annotation(names::LAST_APPLIED).is_none()
            && self.managers().any(is_helms)
            && self
                .managers()
                .all(|entry| is_helms(entry) || !entry.applies() || !entry.subresource.is_empty())
    }

    /// Whether the update from `old` wrote this annotation by applying a manifest.
    pub fn applies_annotation(&self, old: &Object, key: &str) -> bool {
        let path = ["metadata", "annotations", key];
        self.managers().any(|entry| entry.applies() && entry.owns(&path))
            || (self.annotation(names::LAST_APPLIED) != old.annotation(names::LAST_APPLIED)
                && self.last_applied(&path).is_some())
    }

    /// Whether the client sent this annotation, even if an earlier webhook call has taken it off.
    pub fn was_sent_with(&self, key: &str) -> bool {
        self.annotation(key).is_some() || self.has_a_writer(Place::Annotation, key)
    }

    /// Whether a client ever wrote this key. What a webhook adds has no writer.
    pub fn has_a_writer(&self, place: Place, key: &str) -> bool {
        self.managers().any(|entry| entry.owns(&["metadata", place.map(), key]))
    }

    /// Whether the controller manager made this claim, from a template.
    pub fn is_a_controllers_claim(&self) -> bool {
        self.managers()
            .any(|entry| &*entry.manager == CONTROLLER_MANAGER && entry.owns(&["spec", "accessModes"]))
    }

    /// The kind of the manifest that kubectl last applied.
    pub fn last_applied_kind(&self) -> Option<String> {
        serde_json::from_str(self.last_applied(&["kind"])?.get()).ok()
    }

    /// Whether this field manager wrote the annotation by applying a manifest, and so applies it with each write.
    pub fn has_applied(&self, manager: &str, key: &str) -> bool {
        let is_its = |entry: &&ManagedFields| &*entry.manager == manager && entry.applies();
        self.managers().filter(is_its).any(|entry| entry.owns(&["metadata", "annotations", key]))
    }

    /// Whether the field was last changed by a tool that would not have reset it to its default by accident.
    pub fn is_patched_by_a_deployment_tool<K: AsRef<str>>(&self, path: &[K]) -> bool {
        let is_patcher = |name: &str| {
            PATCHERS.contains(&name) || (name.starts_with("kubectl") && !KUBECTL_WHOLE_WRITES.contains(&name))
        };
        self.managers().any(|entry| is_patcher(&entry.manager) && entry.owns(path))
    }

    /// Where `managedFields` shows that a client wrote this reference, as paths from the object's root.
    pub fn senders_of(&self, reference: &OwnerReference) -> impl Iterator<Item = Vec<String>> {
        let key = format!("k:{}", serde_json::json!({"uid": reference.uid}));
        self.managers().enumerate().filter_map(move |(place, entry)| {
            let field = ["f:metadata", "f:ownerReferences", &key];
            descend(entry.fields?, &field)?;
            let place = place.to_string();
            let entry = ["metadata", "managedFields", &place, "fieldsV1"];
            Some(entry.into_iter().chain(field).map(String::from).collect())
        })
    }

    /// For a manifest, whose writer the API server would record before any webhook sees it.
    pub fn assume_a_writer(&mut self) {
        if !self.tracks_its_writers() {
            self.meta.managed_fields = Some(vec![ManagedFields::default()]);
        }
    }

    pub fn tracks_its_writers(&self) -> bool {
        self.managers().next().is_some()
    }

    pub(super) fn is_written_by_argo_cd(&self) -> bool {
        self.managers().any(|entry| ARGO_CD.contains(&&*entry.manager))
    }

    pub(super) fn managers(&self) -> impl Iterator<Item = &ManagedFields<'_>> {
        self.meta.managed_fields.iter().flatten()
    }

    fn last_applied<K: AsRef<str>>(&self, path: &[K]) -> Option<Json<'_>> {
        let manifest = self.meta.annotations.get_mentioning(names::LAST_APPLIED, last_word(path)?)?;
        descend(serde_json::from_str(manifest).ok()?, path)
    }
}
