//! What other tools and users put on an object to say that it must stay, or is theirs.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use super::{Map, Object};
use crate::names;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Label,
    Annotation,
}

impl Place {
    /// Its field in the metadata.
    pub fn map(self) -> &'static str {
        match self {
            Self::Label => "labels",
            Self::Annotation => "annotations",
        }
    }
}

#[derive(Debug)]
pub struct KeepMarker {
    pub place: Place,
    pub key: &'static str,
    /// Searched for in the value, in any letter case. The API server runs it too, so it keeps to RE2.
    pub pattern: &'static str,
}

impl KeepMarker {
    /// People set these so that their tool leaves the config that a rollback needs, as `delete-when` does too.
    pub fn only_stops_pruning(&self) -> bool {
        self.key == FLUX_PRUNE || self.pattern == ARGO_CD_NO_PRUNE
    }
}

const FLUX_PRUNE: &str = "kustomize.toolkit.fluxcd.io/prune";
const FLUX_RECONCILE: &str = "kustomize.toolkit.fluxcd.io/reconcile";
const FLUX_APPLY: &str = "kustomize.toolkit.fluxcd.io/ssa";
const ARGO_CD_OPTIONS: &str = "argocd.argoproj.io/sync-options";
const ARGO_CD_NO_PRUNE: &str = r"prune\s*=\s*false";
const ARGO_CD_TRACKING: &str = "argocd.argoproj.io/tracking-id";
const ARGO_CD_INSTANCE: &str = "argocd.argoproj.io/instance";

pub static KEEP_MARKERS: [KeepMarker; 13] = [
    // Helm reads only the annotation, but whoever writes the label means the same.
    KeepMarker { place: Place::Label, key: "helm.sh/resource-policy", pattern: "keep" },
    KeepMarker { place: Place::Annotation, key: "helm.sh/resource-policy", pattern: "keep" },
    KeepMarker { place: Place::Annotation, key: ARGO_CD_OPTIONS, pattern: ARGO_CD_NO_PRUNE },
    KeepMarker {
        place: Place::Annotation,
        key: ARGO_CD_OPTIONS,
        pattern: r"delete\s*=\s*false|(prune|delete)\s*=\s*confirm",
    },
    KeepMarker { place: Place::Annotation, key: FLUX_PRUNE, pattern: "disabled" },
    KeepMarker { place: Place::Label, key: FLUX_PRUNE, pattern: "disabled" },
    KeepMarker { place: Place::Annotation, key: FLUX_RECONCILE, pattern: "disabled" },
    KeepMarker { place: Place::Label, key: FLUX_RECONCILE, pattern: "disabled" },
    KeepMarker { place: Place::Annotation, key: FLUX_APPLY, pattern: "ignore" },
    KeepMarker { place: Place::Label, key: FLUX_APPLY, pattern: "ignore" },
    KeepMarker { place: Place::Annotation, key: "kapp.k14s.io/delete-strategy", pattern: "orphan" },
    KeepMarker { place: Place::Annotation, key: "cli-utils.sigs.k8s.io/on-remove", pattern: "keep" },
    KeepMarker {
        place: Place::Annotation,
        key: "client.lifecycle.config.k8s.io/deletion",
        pattern: "detach",
    },
];

const TRACKING_KEYS: [(Place, &str); 8] = [
    (Place::Label, ARGO_CD_INSTANCE),
    (Place::Annotation, ARGO_CD_TRACKING),
    (Place::Annotation, "meta.helm.sh/release-name"),
    (Place::Label, "kustomize.toolkit.fluxcd.io/name"),
    (Place::Label, "helm.toolkit.fluxcd.io/name"),
    (Place::Label, "applyset.kubernetes.io/part-of"),
    (Place::Label, "kapp.k14s.io/app"),
    // kpt and Config Sync.
    (Place::Annotation, "config.k8s.io/owning-inventory"),
];

/// For label selectors, which cannot ignore letter case.
pub const OPT_OUT_SPELLINGS: [&str; 3] = ["false", "False", "FALSE"];

/// Whether the labels of an object or a namespace opt out.
pub fn opts_out(labels: &Map) -> bool {
    labels.get(names::MANAGED).is_some_and(|value| value.eq_ignore_ascii_case("false"))
}

static KEEP_PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let compile = |marker: &KeepMarker| {
        let pattern = RegexBuilder::new(marker.pattern).unicode(false).case_insensitive(true).build();
        pattern.expect("the keep markers' patterns are constant and tested")
    };
    KEEP_MARKERS.iter().map(compile).collect()
});

impl Object<'_> {
    pub fn opts_out(&self) -> bool {
        opts_out(&self.meta.labels)
    }

    /// The key of the first keep marker on the object.
    pub fn keep_marker(&self) -> Option<&'static str> {
        self.keep_markers().next().map(|marker| marker.key)
    }

    pub fn keep_markers(&self) -> impl Iterator<Item = &'static KeepMarker> {
        let is_set = |(index, marker): &(usize, &KeepMarker)| {
            self.value(marker.place, marker.key)
                .is_some_and(|value| KEEP_PATTERNS[*index].is_match(value.as_bytes()))
        };
        KEEP_MARKERS.iter().enumerate().filter(is_set).map(|(_, marker)| marker)
    }

    /// What shows that a deployment tool tracks the object, and so does its own pruning.
    pub fn tracker(&self) -> Option<&'static str> {
        let key = TRACKING_KEYS.iter().find(|(place, key)| self.value(*place, key).is_some());
        (key.map(|(_, key)| *key))
            .or_else(|| self.is_written_by_argo_cd().then_some("Argo CD's field manager"))
            .or_else(|| self.is_written_by_terraform().then_some("Terraform's field manager"))
    }

    pub fn is_tracked_by_argo_cd(&self) -> bool {
        self.annotation(ARGO_CD_TRACKING).is_some()
            || self.label(ARGO_CD_INSTANCE).is_some()
            || self.is_written_by_argo_cd()
    }

    /// Juju's webhook also puts its labels on whatever a charm writes, and then names that charm. A charm's own
    /// workload bears the charm's name.
    pub fn is_managed_by_juju(&self) -> bool {
        let is_labelled = self.label(names::JUJU_APP).is_some()
            || self.label(names::MANAGED_BY).is_some_and(|tool| tool.eq_ignore_ascii_case("juju"));
        is_labelled && self.label(names::JUJU_WRITER).is_none_or(|charm| charm == self.name())
    }

    fn value(&self, place: Place, key: &str) -> Option<&str> {
        match place {
            Place::Label => self.label(key),
            Place::Annotation => self.annotation(key),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_kept(key: &str, value: &str) -> bool {
        let json = serde_json::json!({"metadata": {"annotations": {key: value}}}).to_string();
        Object::parse(&json).unwrap().keep_marker().is_some()
    }

    #[test]
    fn keep_markers_count_in_any_case_and_spacing() {
        assert!(is_kept("helm.sh/resource-policy", " Keep\n"));
        assert!(is_kept("argocd.argoproj.io/sync-options", "Validate=false, Prune = false"));
        assert!(is_kept("argocd.argoproj.io/sync-options", "Delete=confirm"));
        assert!(!is_kept("argocd.argoproj.io/sync-options", "Validate=false,PruneLast=true"));
        assert!(!is_kept(FLUX_PRUNE, "enabled"));
    }
}
