//! The kinds that a cluster serves.

use std::sync::Arc;

use super::{Kind, KindName, builtin, split_api_version};
use crate::object::OwnerReference;

/// The first minor version whose API server lets a StatefulSet's history limit change.
const STATEFUL_SET_LIMIT_SINCE: u32 = 33;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Catalog {
    /// Sorted by kind and group.
    kinds: Vec<Arc<Kind>>,
    /// The API server's minor version. `None` when there is no cluster to ask.
    minor_version: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Unknown {
    #[error("the cluster serves no kind {0}; check the spelling, or install its CRD first")]
    NotServed(KindName),
    #[error("{0} could mean {1} or {2}; write the one that you mean")]
    Ambiguous(KindName, String, String),
}

impl Catalog {
    pub fn new(kinds: impl IntoIterator<Item = Kind>, minor_version: Option<u32>) -> Self {
        let mut kinds: Vec<_> = kinds.into_iter().map(Arc::new).collect();
        kinds.sort_by(|a, b| (&a.kind, &a.group).cmp(&(&b.kind, &b.group)));
        kinds.dedup_by(|a, b| a.is(&b.group, &b.kind));
        Self { kinds, minor_version }
    }

    /// What is known with no cluster: the built-in kinds, then `more`. The first of a name counts.
    pub fn offline(more: impl IntoIterator<Item = Kind>) -> Self {
        Self::new(builtin::ALL.iter().map(builtin::Builtin::to_kind).chain(more), None)
    }

    /// Whether a kind that is missing here is really not served.
    pub fn is_complete(&self) -> bool {
        self.minor_version.is_some()
    }

    pub fn can_change_stateful_set_limit(&self) -> bool {
        self.minor_version.is_none_or(|minor| minor >= STATEFUL_SET_LIMIT_SINCE)
    }

    pub fn kinds(&self) -> impl Iterator<Item = &Arc<Kind>> {
        self.kinds.iter()
    }

    pub fn get(&self, group: &str, kind: &str) -> Option<&Arc<Kind>> {
        let found = self.kinds.binary_search_by(|known| (&*known.kind, &*known.group).cmp(&(kind, group)));
        self.kinds.get(found.ok()?)
    }

    /// The kind that the garbage collector takes a reference to mean. It knows each in lower case too.
    pub fn referenced(&self, reference: &OwnerReference) -> Option<&Arc<Kind>> {
        let (group, version) = split_api_version(&reference.api_version);
        let in_lower_case =
            |kind: &&Arc<Kind>| kind.group == group && kind.kind.to_lowercase() == reference.kind;
        let kind = self.get(group, &reference.kind).or_else(|| self.kinds().find(in_lower_case))?;
        kind.versions.iter().any(|served| served == version).then_some(kind)
    }

    /// The one kind that a user means. Where kubectl would pick one of several, this refuses.
    pub fn find(&self, name: &KindName) -> Result<Arc<Kind>, Unknown> {
        let mut found: Vec<_> = self.kinds.iter().filter(|kind| name.matches(kind)).collect();
        if found.iter().any(|kind| name.group() == Some(&kind.group)) {
            found.retain(|kind| name.group() == Some(&kind.group));
        }
        match (&found[..], name.group()) {
            ([kind], _) => Ok(Arc::clone(kind)),
            ([a, b, ..], _) => Err(Unknown::Ambiguous(name.clone(), a.resource_name(), b.resource_name())),
            ([], Some(group)) if !self.is_complete() => {
                let guessed = Kind::guess(group, "v1", name.name(), true);
                let plural =
                    if name.name().ends_with('s') { name.name().into() } else { guessed.plural.clone() };
                Ok(Arc::new(Kind { plural, ..guessed }))
            }
            ([], _) => Err(Unknown::NotServed(name.clone())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_two_groups_share_is_not_guessed() {
        let gateways = ["a.example.com", "b.example.com"].map(|group| Kind::guess(group, "v1", "Gate", true));
        let catalog = Catalog::new(gateways, Some(34));
        let find = |name: &str| catalog.find(&name.parse().unwrap());
        assert!(matches!(find("gate"), Err(Unknown::Ambiguous(..))));
        assert_eq!(find("gate.b.example.com").unwrap().group, "b.example.com");
        assert!(matches!(find("gate.c.example.com"), Err(Unknown::NotServed(_))));
    }
}
