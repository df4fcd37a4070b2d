//! What an installation fixes, as opposed to the policy, which can be reloaded.

use crate::{
    kinds::{Kind, KindName},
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

    /// A further kind that can own, such as widgets.example.com (repeatable)
    #[arg(long = "owner-kind", value_name = "KIND")]
    pub owner_kinds: Vec<KindName>,

    /// The most Anchors that one namespace can hold
    #[arg(long, value_name = "N", default_value_t = DEFAULT_MAX_ANCHORS)]
    pub max_anchors: usize,

    /// How long a tombstone stays after the last check has last needed it
    #[arg(long, value_name = "DURATION", default_value_t = DEFAULT_TOMBSTONE_LIFETIME)]
    pub tombstone_lifetime: Delay,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            namespace: DEFAULT_NAMESPACE.into(),
            excluded_namespaces: Vec::new(),
            owner_kinds: Vec::new(),
            max_anchors: DEFAULT_MAX_ANCHORS,
            tombstone_lifetime: DEFAULT_TOMBSTONE_LIFETIME,
        }
    }
}

impl Settings {
    /// The namespaces that are never intercepted.
    pub fn excluded(&self) -> impl Iterator<Item = &str> {
        let chosen = self.excluded_namespaces.iter().map(String::as_str);
        SYSTEM_NAMESPACES.into_iter().chain([self.namespace.as_str()]).chain(chosen)
    }

    pub fn excludes(&self, namespace: &str) -> bool {
        self.excluded().any(|excluded| excluded == namespace)
    }

    /// Whether the server may read this kind, and so can follow an owner of it.
    pub fn can_own(&self, kind: &Kind) -> bool {
        !kind.is("", "Secret") && (kind.owns_by_default() || self.lists_owner(kind))
    }

    pub fn lists_owner(&self, kind: &Kind) -> bool {
        self.owner_kinds.iter().any(|name| name.matches(kind))
    }
}
