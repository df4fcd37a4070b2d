//! `Anchor` and `Tombstone`, and their twins for cluster-scoped dependents. All four share one schema.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use kube::{
    CustomResource,
    core::{ApiResource, GroupVersionKind},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Expiry, ExpiryStatus};
use crate::{
    kinds::split_api_version,
    names,
    object::OwnerReference,
    policy::RuleId,
    values::{OwnerId, digest},
};

const VERSION: &str = "v1alpha1";

pub type Anchor = kube::core::Object<AnchorSpec, AnchorStatus>;

/// When this Anchor, and so everything that references it, is to be deleted. It never changes.
#[derive(CustomResource, Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "ownerstamp.io",
    version = "v1alpha1",
    kind = "Anchor",
    root = "AnchorSchema",
    namespaced,
    status = "AnchorStatus"
)]
#[kube(
    doc = "Stands in for the owners of the objects that reference it. ownerstamp deletes it once they are gone, or at its deadline."
)]
#[serde(rename_all = "camelCase")]
pub struct AnchorSpec {
    /// The Anchor goes when all of these are gone. One that has a deadline may have none.
    #[schemars(length(max = 64))]
    pub owners: Vec<OwnerId>,
    /// How long the owners must stay gone.
    #[schemars(range(max = 31_536_000))]
    pub delay_seconds: u32,
    /// An owner whose prune-below is higher than this counts as gone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub apply_number: Option<i64>,
    /// The rule that gave these owners. The Anchor is deleted only while a rule still gives such owners.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<RuleId>,
    /// The Anchor waits until all its owners exist at once, and not just one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub binds_to_all: bool,
    /// The deadline of the one object that references this Anchor. It goes then, even if an owner exists.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expiry: Option<Box<Expiry>>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum State {
    #[default]
    Waiting,
    Bound,
    Leaving,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AnchorStatus {
    /// Waiting for an owner, Bound to one, or Leaving because none holds.
    #[serde(default)]
    pub state: State,
    /// The owners, in words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owners: Option<String>,
    /// When the state was entered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<MicroTime>,
    /// Why the state was entered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// When a Leaving Anchor is due to be deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delete_at: Option<MicroTime>,
    /// Why it is not deleted although no owner is seen to hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held: Option<String>,
    /// The UIDs of owners whose delete was to keep the dependents. They never bind this Anchor again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub orphaned: Vec<String>,
    /// The installation of ownerstamp that last saw an owner hold.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub installation: Option<String>,
    /// Of several owners, those that have been seen to exist. The Anchor stays until all have.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub seen: Vec<String>,
    /// A prune-below that an apply of a lower number has called off. Only a higher one prunes again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rolled_back: Option<i64>,
    /// When the last check last needed this tombstone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub needed_at: Option<MicroTime>,
    /// How near its deadline is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expiry: Option<Box<ExpiryStatus>>,
}

impl State {
    pub const ALL: [Self; 3] = [Self::Waiting, Self::Bound, Self::Leaving];

    pub fn name(self) -> &'static str {
        match self {
            Self::Waiting => "Waiting",
            Self::Bound => "Bound",
            Self::Leaving => "Leaving",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    Anchor,
    /// Proves to the last check that we deleted an Anchor because it was due. It is named after that
    /// Anchor's UID and goes on following the owners, since the garbage collector may come much later.
    Tombstone,
}

impl Role {
    pub const ALL: [Self; 2] = [Self::Anchor, Self::Tombstone];

    pub fn api_resource(self, namespaced: bool) -> ApiResource {
        let kind = match (self, namespaced) {
            (Self::Anchor, true) => "Anchor",
            (Self::Anchor, false) => "ClusterAnchor",
            (Self::Tombstone, true) => "Tombstone",
            (Self::Tombstone, false) => "ClusterTombstone",
        };
        ApiResource::from_gvk(&GroupVersionKind::gvk(names::GROUP, VERSION, kind))
    }
}

pub fn is_reference(reference: &OwnerReference) -> bool {
    split_api_version(&reference.api_version).0 == names::GROUP
}

/// The key of the label that every Anchor of this owner has.
pub fn owner_label(owner: &OwnerId) -> String {
    format!("{}{}", names::ANCHOR_OWNER_PREFIX, digest(&owner.key(), 10))
}

impl AnchorSpec {
    /// The same for equal specs, in whatever order they list the owners.
    pub fn name(&self) -> String {
        let mut owners: Vec<_> = self.owners.iter().map(OwnerId::key).collect();
        owners.sort();
        let rule = self.rule.as_ref().map(|rule| (&rule.name, &rule.digest));
        let mut identity =
            serde_json::json!([owners, self.delay_seconds, self.apply_number, rule, self.binds_to_all]);
        let mut first = self.owners.iter().min().map_or("", |owner| &owner.name);
        if let Some(expiry) = &self.expiry {
            identity = serde_json::json!([identity, expiry]);
            first = &expiry.object.name;
        }
        let hint: String =
            first.chars().take(40).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
        // A Role's name may have any character, but ours has to be a DNS name.
        let hint = Some(hint.trim_start_matches('-').to_ascii_lowercase()).filter(|hint| !hint.is_empty());
        format!("{}-{}", hint.as_deref().unwrap_or("anchor"), digest(&identity.to_string(), 10))
    }

    pub fn reference(&self, namespaced: bool, uid: &str) -> OwnerReference {
        let ApiResource { api_version, kind, .. } = Role::Anchor.api_resource(namespaced);
        OwnerReference { api_version, kind, name: self.name(), uid: uid.into(), ..OwnerReference::default() }
    }

    /// By these an owner's Anchors and tombstones can be listed.
    pub fn labels(&self) -> BTreeMap<String, String> {
        self.owners.iter().map(|owner| (owner_label(owner), String::new())).collect()
    }

    /// The `orphan` finalizer keeps the dependents when the CRDs are removed.
    pub fn to_anchor(&self, namespace: Option<&str>, status: AnchorStatus) -> Anchor {
        let metadata = ObjectMeta {
            name: Some(self.name()),
            namespace: namespace.map(Into::into),
            labels: Some(self.labels()),
            finalizers: Some(vec![names::ORPHAN_FINALIZER.into()]),
            ..ObjectMeta::default()
        };
        Anchor {
            metadata,
            status: Some(status),
            ..Anchor::new("", &Role::Anchor.api_resource(namespace.is_some()), self.clone())
        }
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::kinds::Kind;

    pub fn spec(names: &[&str]) -> AnchorSpec {
        let service = Kind::guess("", "v1", "Service", true);
        let owners = names.iter().map(|name| OwnerId::new(&service, Some("ns"), name)).collect();
        AnchorSpec {
            owners,
            delay_seconds: 60,
            apply_number: None,
            rule: None,
            binds_to_all: false,
            expiry: None,
        }
    }

    #[test]
    fn the_name_of_a_stored_anchor_never_changes() {
        let identity = r#"[["/services/ns/a","/services/ns/b"],60,null,null,false]"#;
        assert_eq!(spec(&["b", "a"]).name(), format!("a-{}", digest(identity, 10)));
    }

    #[test]
    fn the_name_of_a_stored_anchor_with_a_deadline_never_changes() {
        let object = OwnerId::new(&Kind::guess("", "v1", "Namespace", false), None, "pr-7");
        let expiry =
            Expiry { object, generated: None, after_seconds: Some(60), at: None, unused: None, rule: None };
        let identity = r#"[[[],60,null,null,false],{"afterSeconds":60,"object":{"group":"","kind":"Namespace","name":"pr-7","resource":"namespaces"}}]"#;
        let spec = AnchorSpec { expiry: Some(Box::new(expiry)), ..spec(&[]) };
        assert_eq!(spec.name(), format!("pr-7-{}", digest(identity, 10)));
    }

    #[test]
    fn every_part_of_the_spec_gives_another_name() {
        let rule = Some(RuleId { name: "r".into(), digest: "d".into() });
        let a = spec(&["a"]);
        let specs = [
            spec(&["a", "b"]),
            AnchorSpec { delay_seconds: 0, ..a.clone() },
            AnchorSpec { apply_number: Some(0), ..a.clone() },
            AnchorSpec { rule, ..a.clone() },
            a,
        ];
        let names: std::collections::BTreeSet<_> = specs.iter().map(AnchorSpec::name).collect();
        assert_eq!(names.len(), specs.len());
    }
}
