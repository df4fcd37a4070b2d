//! Why a decision went as it did. The same code reaches warnings, audit annotations, logs, metrics and `explain`.

use std::{borrow::Cow, fmt};

use crate::policy::Rule;

macro_rules! reasons {
    ($($variant:ident = $code:literal,)+) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Reason { $($variant),+ }

        impl Reason {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn code(self) -> &'static str {
                match self { $(Self::$variant => $code),+ }
            }
        }
    };
}

// Among notes of one level, the one that is listed first here leads.
reasons! {
    MalformedDeclaration = "malformed-declaration",
    RequiredLabel = "required-label",
    RequiredOwner = "required-owner",
    BrokenOwnerReference = "broken-owner-reference",
    HistoryAbove = "history-above",
    KeptUnwanted = "kept-unwanted",
    KeptCopy = "kept-copy",
    KeptNoTombstone = "kept-no-tombstone",
    KeptNotDue = "kept-not-due",
    KeptRenewed = "kept-renewed",
    KeptInUse = "kept-in-use",
    KeptByPolicy = "kept-by-policy",
    KeptUnverified = "kept-unverified",
    Collected = "collected",
    OrphanNotRecorded = "orphan-not-recorded",
    RollbackNotRecorded = "rollback-not-recorded",
    OrphaningDelete = "orphaning-delete",
    OrphanRecorded = "orphan-recorded",
    RollbackRecorded = "rollback-recorded",
    PruneConfirmed = "prune-confirmed",
    OwnerDeclared = "owner-declared",
    OwnerFromRule = "owner-from-rule",
    DeadlineDeclared = "deadline-declared",
    DeadlineFromRule = "deadline-from-rule",
    JobTtl = "job-ttl",
    JobTtlRemoved = "job-ttl-removed",
    OwnerRemoved = "owner-removed",
    OwnerUnresolved = "owner-unresolved",
    OutdatedRecord = "outdated-record",
    PruneNotLast = "prune-not-last",
    Inherited = "inherited-declaration",
    TrackedByArgoCd = "tracked-by-argo-cd",
    OtherOwner = "other-owner",
    DeadlineShortened = "deadline-shortened",
    AlwaysInUse = "always-in-use",
    DeadlinePassed = "deadline-passed",
    Copy = "copy",
    KeepMarker = "keep-marker",
    NoOwner = "no-owner",
    NoJobTtl = "no-job-ttl",
    HistoryReplaced = "history-replaced",
    HistoryFromAnnotation = "history-from-annotation",
    HistoryFromRule = "history-from-rule",
    HistoryForJuju = "history-for-juju",
    HistoryForSpec = "history-for-spec",
    HistoryFromPolicy = "history-from-policy",
    HistoryFromManifest = "history-from-manifest",
    NoHistoryField = "no-history-field",
    Labelled = "labelled",
    PutBack = "put-back",
    UnknownKey = "unknown-key",
    IgnoredDeclaration = "ignored-declaration",
    AnnotationsFull = "annotations-full",
    NamespaceUnreadable = "namespace-unreadable",
    OptedOut = "opted-out",
    NamespaceOptedOut = "namespace-opted-out",
    Controlled = "controlled",
    WrittenByTerraform = "written-by-terraform",
    Unstamped = "unstamped",
    OutOfScope = "out-of-scope",
    ExcludedNamespace = "excluded-namespace",
    ControlPlane = "control-plane",
    Terminating = "terminating",
    Unchanged = "unchanged",
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Why something was left alone.
    Skip,
    /// Why something was changed.
    Change,
    Warn,
    Deny,
}

/// A reason in words for the requester. The words can hold the object's contents, so only the code is logged.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Note {
    pub level: Level,
    pub reason: Reason,
    pub message: Cow<'static, str>,
    /// The name of the rule that it comes from.
    pub rule: Option<String>,
}

impl Reason {
    /// Why the last check can refuse a delete.
    pub const KEPT: [Self; 8] = [
        Self::KeptUnwanted,
        Self::KeptCopy,
        Self::KeptNoTombstone,
        Self::KeptNotDue,
        Self::KeptRenewed,
        Self::KeptInUse,
        Self::KeptByPolicy,
        Self::KeptUnverified,
    ];

    pub fn at(self, level: Level, message: impl Into<Cow<'static, str>>) -> Note {
        Note { level, reason: self, message: message.into(), rule: None }
    }

    pub fn skip(self, message: impl Into<Cow<'static, str>>) -> Note {
        self.at(Level::Skip, message)
    }

    pub fn change(self, message: impl Into<Cow<'static, str>>) -> Note {
        self.at(Level::Change, message)
    }

    pub fn warn(self, message: impl Into<Cow<'static, str>>) -> Note {
        self.at(Level::Warn, message)
    }
}

impl Note {
    pub(super) fn by(self, rule: Option<&Rule>) -> Self {
        Self { rule: rule.map(|rule| rule.name().into()), ..self }
    }

    /// The note as audit mode reports it.
    pub(super) fn audited(self) -> Self {
        let verb = match self.level {
            Level::Deny => "deny",
            Level::Warn => "warn",
            Level::Change | Level::Skip => "stamp",
        };
        self.reason.warn(format!("audit: would {verb}: {}", self.message))
    }
}

impl fmt::Display for Note {
    /// One line: the API server drops a warning that holds a control character.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} [{}]", self.message.replace(char::is_control, " "), self.reason.code())
    }
}
