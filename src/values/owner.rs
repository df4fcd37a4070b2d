//! Owners, as users write them and as they are once resolved.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Invalid, label::is_dns_name, quoted};
use crate::kinds::{Kind, KindName};

pub const MAX_OWNERS: usize = 64;

/// The value of `delete-with`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum DeleteWith {
    Nothing,
    Creator,
    CreatorPod,
    Owners(Vec<OwnerSpec>),
}

/// `[NAMESPACE/]KIND/NAME`, with the kind not yet looked up.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OwnerSpec {
    pub namespace: Option<String>,
    pub kind: KindName,
    pub name: String,
}

/// One object, by name. An owner that is deleted and created again is the same owner.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct OwnerId {
    /// The API group; empty for the core group.
    #[serde(default)]
    pub group: String,
    pub kind: String,
    /// The kind's plural, as in its URL.
    pub resource: String,
    /// Absent for a cluster-scoped owner.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub name: String,
}

impl FromStr for DeleteWith {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let keywords =
            [("none", Self::Nothing), ("creator", Self::Creator), ("creator-pod", Self::CreatorPod)];
        if let Some((_, keyword)) =
            keywords.into_iter().find(|(word, _)| text.trim().eq_ignore_ascii_case(word))
        {
            return Ok(keyword);
        }
        if text.split(',').count() > MAX_OWNERS {
            return Err(Invalid(format!("it names more than {MAX_OWNERS} owners")));
        }
        text.split(',').map(str::parse).collect::<Result<_, _>>().map(Self::Owners)
    }
}

impl fmt::Display for DeleteWith {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nothing => f.write_str("none"),
            Self::Creator => f.write_str("creator"),
            Self::CreatorPod => f.write_str("creator-pod"),
            Self::Owners(owners) => f.write_str(&join(owners)),
        }
    }
}

fn join(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

impl OwnerSpec {
    pub fn new(namespace: Option<&str>, kind: KindName, name: &str) -> Result<Self, Invalid> {
        if let Some(namespace) = namespace.filter(|text| text.contains('.') || !is_dns_name(text)) {
            return Err(Invalid(format!("{} is not a namespace's name", quoted(namespace))));
        }
        // RBAC objects have colons in their names.
        if name.len() > 253 || !name.split(':').all(is_dns_name) {
            let cause = "is not an object's name, which has lower-case letters, digits, '-' and '.'";
            return Err(Invalid(format!("{} {cause}", quoted(name))));
        }
        Ok(Self { namespace: namespace.map(Into::into), kind, name: name.into() })
    }
}

impl FromStr for OwnerSpec {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text.split('/').map(str::trim).collect::<Vec<_>>()[..] {
            // An empty entry is often a template's unset variable, and fewer owners mean an earlier delete.
            [""] => Err(Invalid::new("an owner is empty")),
            [word] if word.eq_ignore_ascii_case("unused") => {
                Err(Invalid::new("that is no owner; write ownerstamp.io/delete-when: unused"))
            }
            [kind, name] => Self::new(None, kind.parse()?, name),
            [namespace, kind, name] => Self::new(Some(namespace), kind.parse()?, name),
            _ => Err(Invalid::new("an owner is written KIND/NAME or NAMESPACE/KIND/NAME")),
        }
    }
}

impl fmt::Display for OwnerSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(namespace) = &self.namespace {
            write!(f, "{namespace}/")?;
        }
        write!(f, "{}/{}", self.kind, self.name)
    }
}

impl OwnerId {
    /// `namespace` is dropped for a cluster-scoped kind.
    pub fn new(kind: &Kind, namespace: Option<&str>, name: &str) -> Self {
        Self {
            group: kind.group.clone(),
            kind: kind.kind.clone(),
            resource: kind.plural.clone(),
            namespace: namespace.filter(|_| kind.namespaced).map(Into::into),
            name: name.into(),
        }
    }

    /// A text that is the same exactly for the same owner. Stored names derive from it.
    pub fn key(&self) -> String {
        format!("{}/{}/{}/{}", self.group, self.resource, self.namespace.as_deref().unwrap_or(""), self.name)
    }

    /// Its kind, as far as this shows it.
    pub fn to_kind(&self) -> Kind {
        Kind {
            plural: self.resource.clone(),
            ..Kind::guess(&self.group, "v1", &self.kind, self.namespace.is_some())
        }
    }

    pub fn is_namespace(&self) -> bool {
        self.group.is_empty() && self.kind == "Namespace"
    }

    /// The namespace that the owner is in, or is.
    pub fn home(&self) -> Option<&str> {
        if self.is_namespace() { Some(&self.name) } else { self.namespace.as_deref() }
    }

    pub fn list(owners: &[Self]) -> String {
        join(owners)
    }
}

impl fmt::Display for OwnerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> String {
        text.parse::<DeleteWith>().unwrap().to_string()
    }

    #[test]
    fn spellings_of_one_declaration_read_alike() {
        for text in ["deployment/argo-ui", " Deploy / argo-ui\r\n", "deployments.v1.apps/argo-ui"] {
            assert_eq!(read(text), "deployments.apps/argo-ui");
        }
        assert_eq!(read("svc/a,other/Service/b"), "services/a, other/services/b");
        assert_eq!(read("Creator-Pod "), "creator-pod");
        assert_eq!(read("widgets.example.com/w"), "widgets.example.com/w");
    }

    #[test]
    fn a_malformed_owner_is_refused() {
        let many = vec!["svc/a"; MAX_OWNERS + 1].join(",");
        let cases = ["", "argo-ui", "svc/", "/a", "svc/a,", "a/b/c/d", "svc/..", "svc/a?x=1", "svc/A"];
        for text in cases.into_iter().chain(["creator, svc/a", "svc/a svc/b", "a.b/svc/c", &many]) {
            assert!(text.parse::<DeleteWith>().is_err(), "{text}");
        }
    }
}
