//! The kinds of finding.

use clap::{ValueEnum, builder::PossibleValue};

use super::Confidence;

/// In the order in which they are shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Check {
    OldHistory,
    HistoryAbove,
    StuckRollout,
    HelmHistory,
    UnusedConfig,
    UnusedClaim,
    ReleasedVolume,
    FinishedJob,
    DeadAutoscaler,
    DeadBudget,
    DeadService,
    DeadRoute,
    UnusedAccount,
    DeadBinding,
    UnusedRole,
    DeadWebhook,
    IdleNamespace,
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

    /// `unstamped` measures coverage, and what it finds is not left over.
    pub fn finds_leftovers(self) -> bool {
        self != Self::Unstamped
    }

    /// Whether some of its findings are fixed by a delete.
    pub fn can_delete(self) -> bool {
        !matches!(
            self,
            Self::OldHistory
                | Self::HistoryAbove
                | Self::IdleNamespace
                | Self::BrokenReference
                | Self::UnwantedReference
                | Self::Held
                | Self::UnresolvedDeclaration
                | Self::Unstamped
                | Self::StaleLabel
                | Self::WaitingAnchor
        )
    }

    /// That of its findings, unless one says otherwise.
    pub(super) fn confidence(self) -> Confidence {
        match self {
            Self::UnusedConfig
            | Self::UnusedClaim
            | Self::ReleasedVolume
            | Self::DeadService
            | Self::DeadRoute
            | Self::UnusedAccount
            | Self::UnusedRole
            | Self::IdleNamespace => Confidence::Likely,
            _ => Confidence::Certain,
        }
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::OldHistory => ("old-history", "Revisions past what the policy would keep"),
            Self::HistoryAbove => {
                ("history-above", "Workloads that chose a history limit above the policy's")
            }
            Self::StuckRollout => ("stuck-rollout", "ReplicaSets behind a rollout that never finished"),
            Self::HelmHistory => ("helm-history", "Helm revisions past the last three"),
            Self::UnusedConfig => ("unused-config", "ConfigMaps and Secrets that nothing uses"),
            Self::UnusedClaim => ("unused-claim", "PersistentVolumeClaims that nothing uses"),
            Self::ReleasedVolume => ("released-volume", "PersistentVolumes whose PVC is gone"),
            Self::FinishedJob => ("finished-job", "Finished Jobs that nothing will remove"),
            Self::DeadAutoscaler => ("dead-autoscaler", "Autoscalers whose target is gone"),
            Self::DeadBudget => ("dead-budget", "PodDisruptionBudgets that select nothing"),
            Self::DeadService => ("dead-service", "Services that select nothing"),
            Self::DeadRoute => ("dead-route", "Routes whose Services are gone"),
            Self::UnusedAccount => ("unused-account", "ServiceAccounts that nothing uses"),
            Self::DeadBinding => ("dead-binding", "Bindings whose role or ServiceAccounts are gone"),
            Self::UnusedRole => ("unused-role", "Roles that nothing binds"),
            Self::DeadWebhook => ("dead-webhook", "Webhooks and APIServices whose Service is gone"),
            Self::IdleNamespace => ("idle-namespace", "Namespaces where nothing has been deployed for long"),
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
}

impl ValueEnum for Check {
    fn value_variants<'a>() -> &'a [Self] {
        &[
            Self::OldHistory,
            Self::HistoryAbove,
            Self::StuckRollout,
            Self::HelmHistory,
            Self::UnusedConfig,
            Self::UnusedClaim,
            Self::ReleasedVolume,
            Self::FinishedJob,
            Self::DeadAutoscaler,
            Self::DeadBudget,
            Self::DeadService,
            Self::DeadRoute,
            Self::UnusedAccount,
            Self::DeadBinding,
            Self::UnusedRole,
            Self::DeadWebhook,
            Self::IdleNamespace,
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
