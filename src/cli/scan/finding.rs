//! What a scan finds.

use clap::{ValueEnum, builder::PossibleValue};

use crate::inventory::Index;

pub(super) struct Finding {
    pub check: Check,
    pub object: Index,
    pub reason: String,
    /// A command.
    pub cure: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Check {
    OldHistory,
    DeadRoute,
    OwnerlessReplicaSet,
    TerminatedPod,
    BrokenReference,
    UnwantedReference,
    Held,
    UnresolvedDeclaration,
    Unstamped,
    StaleLabel,
    WaitingAnchor,
    UnusedAnchor,
}

impl Check {
    pub fn code(self) -> &'static str {
        self.words().0
    }

    pub fn title(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::OldHistory => ("old-history", "Revisions past what the policy would keep"),
            Self::DeadRoute => ("dead-route", "Routes whose Services are gone"),
            Self::OwnerlessReplicaSet => ("ownerless-replicaset", "ReplicaSets without an owner"),
            Self::TerminatedPod => ("terminated-pod", "Terminated pods that pile up"),
            Self::BrokenReference => {
                ("broken-reference", "References to owners that are gone or out of reach")
            }
            Self::UnwantedReference => {
                ("unwanted-reference", "Objects with an ownerReference of ours that nothing calls for")
            }
            Self::Held => ("held", "Objects whose deletion is held back"),
            Self::UnresolvedDeclaration => ("unresolved-declaration", "Declarations without a reference"),
            Self::Unstamped => ("unstamped", "Objects without stamps"),
            Self::StaleLabel => ("stale-label", "Labels of the admin's that are out of date"),
            Self::WaitingAnchor => ("waiting-anchor", "Anchors that have long been Waiting"),
            Self::UnusedAnchor => ("unused-anchor", "Anchors that nothing points to"),
        }
    }

    pub fn finds(self, object: Index, reason: impl Into<String>, cure: String) -> Finding {
        let mut finding = Finding { check: self, object, reason: reason.into(), cure };
        // Every object of a cluster may have one.
        finding.reason.shrink_to_fit();
        finding.cure.shrink_to_fit();
        finding
    }
}

impl ValueEnum for Check {
    fn value_variants<'a>() -> &'a [Self] {
        &[
            Self::OldHistory,
            Self::DeadRoute,
            Self::OwnerlessReplicaSet,
            Self::TerminatedPod,
            Self::BrokenReference,
            Self::UnwantedReference,
            Self::Held,
            Self::UnresolvedDeclaration,
            Self::Unstamped,
            Self::StaleLabel,
            Self::WaitingAnchor,
            Self::UnusedAnchor,
        ]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(self.code().into())
    }
}
