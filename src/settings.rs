//! What an installation fixes, as opposed to the policy, which can be reloaded.

use std::collections::BTreeSet;

use crate::{
    kinds::{Kind, KindName},
    object::Map,
    values::Delay,
};

const SYSTEM_NAMESPACES: [&str; 3] = ["kube-system", "kube-public", "kube-node-lease"];
const DEFAULT_NAMESPACE: &str = "ownerstamp";
const DEFAULT_MAX_ANCHORS: usize = 20_000;
/// Well above the 1,000 s that the garbage collector waits at most between two tries.
const DEFAULT_TOMBSTONE_LIFETIME: Delay = Delay(3600);

#[derive(Debug, Clone, clap::Args)]
pub struct Settings {
    /// The namespace that ownerstamp runs in; nothing in it is stamped
    #[arg(long, value_name = "NAME", default_value = DEFAULT_NAMESPACE)]
    pub namespace: String,

    /// A further namespace to leave alone (repeatable)
    #[arg(long = "exclude-namespace", value_name = "NAME")]
    pub excluded_namespaces: Vec<String>,

    /// A kind to leave alone, such as persistentvolumes; it is never tied and never owns (repeatable)
    #[arg(long = "exclude-kind", value_name = "KIND")]
    pub excluded_kinds: Vec<KindName>,

    /// A further kind that can own, such as widgets.example.com (repeatable)
    #[arg(long = "owner-kind", value_name = "KIND")]
    pub owner_kinds: Vec<KindName>,

    /// The most Anchors that one namespace can hold
    #[arg(long, value_name = "N", default_value_t = DEFAULT_MAX_ANCHORS)]
    pub max_anchors: usize,

    /// How long a tombstone stays after the last check has last needed it
    #[arg(long, value_name = "DURATION", default_value_t = DEFAULT_TOMBSTONE_LIFETIME)]
    pub tombstone_lifetime: Delay,

    /// Those that match [`PlatformLimits::exclusions`].
    #[arg(skip)]
    pub hidden_namespaces: BTreeSet<String>,

    #[arg(skip)]
    pub refused_kinds: BTreeSet<String>,
}

/// What a managed platform keeps from the webhooks.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct PlatformLimits {
    /// What it has added to the namespace selector of any entry.
    pub exclusions: BTreeSet<Exclusion>,
    /// The resources that it lets no rule name, like `widgets.example.com`.
    pub refused_kinds: BTreeSet<String>,
}

/// A label that keeps what has it from a webhook.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Exclusion {
    pub key: String,
    /// `None` stands for any value.
    pub values: Option<Vec<String>>,
}

impl Exclusion {
    fn hides(&self, labels: &Map) -> bool {
        let is_listed = |value| self.values.as_ref().is_none_or(|values| values.iter().any(|it| it == value));
        labels.get(&self.key).is_some_and(is_listed)
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            namespace: DEFAULT_NAMESPACE.into(),
            excluded_namespaces: Vec::new(),
            excluded_kinds: Vec::new(),
            owner_kinds: Vec::new(),
            max_anchors: DEFAULT_MAX_ANCHORS,
            tombstone_lifetime: DEFAULT_TOMBSTONE_LIFETIME,
            hidden_namespaces: BTreeSet::new(),
            refused_kinds: BTreeSet::new(),
        }
    }
}

impl Settings {
    /// These settings on a platform with these limits, and these namespaces and their labels.
    pub fn under<'a>(
        &self,
        limits: &PlatformLimits,
        namespaces: impl Iterator<Item = (&'a str, &'a Map<'static>)>,
    ) -> Self {
        let hidden = namespaces.filter(|(_, labels)| limits.exclusions.iter().any(|it| it.hides(labels)));
        Self {
            hidden_namespaces: hidden.map(|(name, _)| name.into()).collect(),
            refused_kinds: limits.refused_kinds.clone(),
            ..self.clone()
        }
    }

    pub fn is_system(namespace: &str) -> bool {
        SYSTEM_NAMESPACES.contains(&namespace)
    }

    /// Whether the Namespace of this name is never a dependent.
    pub fn protects(&self, namespace: &str) -> bool {
        namespace == "default" || namespace.starts_with("kube-") || self.excludes(namespace)
    }

    /// Whether a create of or change to an object of this kind renews its Namespace.
    pub fn is_deployed(&self, kind: &Kind) -> bool {
        let is_one = kind.is_workload() || kind.is("batch", "CronJob") || kind.is("batch", "Job");
        (is_one || (self.lists_owner(kind) && !kind.is_written_by_controllers()))
            && kind.namespaced
            && self.can_own(kind)
    }

    /// The namespaces that our own selectors leave out.
    pub fn excluded(&self) -> impl Iterator<Item = &str> {
        let chosen = self.excluded_namespaces.iter().map(String::as_str);
        SYSTEM_NAMESPACES.into_iter().chain([self.namespace.as_str()]).chain(chosen)
    }

    pub fn excludes(&self, namespace: &str) -> bool {
        self.excluded().any(|excluded| excluded == namespace) || self.hidden_namespaces.contains(namespace)
    }

    /// Whether no webhook entry names this kind, whatever the policy says.
    pub fn excludes_kind(&self, kind: &Kind) -> bool {
        self.excluded_kinds.iter().any(|name| name.matches(kind))
            || self.refused_kinds.iter().any(|name| *name == kind.resource_name())
    }

    /// Whether the server may read this kind and hears of its deletes, and so can follow an owner of it.
    pub fn can_own(&self, kind: &Kind) -> bool {
        !kind.is("", "Secret")
            && (kind.owns_by_default() || self.lists_owner(kind))
            && !self.excludes_kind(kind)
    }

    pub fn lists_owner(&self, kind: &Kind) -> bool {
        self.owner_kinds.iter().any(|name| name.matches(kind))
    }
}
