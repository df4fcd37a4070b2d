//! The objects of which it can be said whether they are in use.

pub use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use crate::{kinds::Kind, object::Object};

const HASH_LENGTH: usize = 10;
const HASH_ALPHABET: &[u8] = b"2456789bcdfghkmt";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum UsedKind {
    ConfigMap,
    Secret,
    Claim,
    ServiceAccount,
    Service,
    DisruptionBudget,
}

impl UsedKind {
    /// For messages.
    pub const ALL_IN_WORDS: &str =
        "ConfigMaps, Secrets, PersistentVolumeClaims, ServiceAccounts, Services and PodDisruptionBudgets";

    pub fn of(kind: &Kind) -> Option<Self> {
        Self::named(&kind.group, &kind.kind)
    }

    pub fn named(group: &str, kind: &str) -> Option<Self> {
        match (group, kind) {
            ("", "ConfigMap") => Some(Self::ConfigMap),
            ("", "Secret") => Some(Self::Secret),
            ("", "PersistentVolumeClaim") => Some(Self::Claim),
            ("", "ServiceAccount") => Some(Self::ServiceAccount),
            ("", "Service") => Some(Self::Service),
            ("policy", "PodDisruptionBudget") => Some(Self::DisruptionBudget),
            _ => None,
        }
    }

    /// Whether a pod cannot start without it. The others select their pods.
    pub fn is_needed_by_pods(self) -> bool {
        !matches!(self, Self::Service | Self::DisruptionBudget)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Target {
    pub kind: UsedKind,
    pub name: String,
    /// Of a Service or PodDisruptionBudget.
    pub selector: Option<LabelSelector>,
}

impl Target {
    /// `None` for an object that never counts as unused: one of another kind, or one that lacks its selector.
    /// Only a Service and a PodDisruptionBudget need more than their metadata.
    pub fn of(kind: &Kind, object: &Object) -> Option<Self> {
        let kind = UsedKind::of(kind)?;
        let path = ["spec", "selector"];
        let selector = match kind {
            UsedKind::Service => {
                Some(LabelSelector { match_labels: object.get(&path), ..Default::default() })
            }
            UsedKind::DisruptionBudget => Some(object.get(&path)?),
            _ => None,
        };
        let is_empty = |it: &LabelSelector| {
            it.match_labels.iter().flatten().count() + it.match_expressions.iter().flatten().count() == 0
        };
        (!selector.as_ref().is_some_and(is_empty)).then(|| Self {
            kind,
            name: object.name().into(),
            selector,
        })
    }
}

/// The hash that kustomize puts at the end of a generated name, if this name has one.
pub fn kustomize_hash(name: &str) -> Option<&str> {
    name.rsplit_once('-').map(|(_, hash)| hash).filter(|hash| is_hash(hash.as_bytes()))
}

/// Each hash in a text, with the longest name that could end in it.
pub(super) fn hashed_words(text: &str) -> impl Iterator<Item = (&str, &str)> {
    const LONGEST_NAME: usize = 253;
    let is_of_a_name =
        |byte: &&u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-.".contains(byte);
    text.match_indices('-').filter_map(move |(hyphen, _)| {
        let end = hyphen + 1 + HASH_LENGTH;
        let hash = text.get(hyphen + 1..end).filter(|hash| is_hash(hash.as_bytes()))?;
        let length = text.as_bytes()[..end].iter().rev().take(LONGEST_NAME).take_while(is_of_a_name).count();
        Some((&text[end - length..end], hash))
    })
}

fn is_hash(text: &[u8]) -> bool {
    text.len() == HASH_LENGTH && text.iter().all(|byte| HASH_ALPHABET.contains(byte))
}
