//! Every label and annotation key that ownerstamp reads or writes, and the name of its own objects.

pub const GROUP: &str = "ownerstamp.io";
pub const PREFIX: &str = "ownerstamp.io/";

/// The chart gives this name to its webhook configurations, its ConfigMap and its Deployment.
pub const INSTALLATION: &str = "ownerstamp";
/// The webhook configuration of the last check, which outlives the release.
pub const LAST_CHECK: &str = "ownerstamp-last-check";

// Annotations that users write.
pub const DELETE_WITH: &str = "ownerstamp.io/delete-with";
pub const DELETE_DELAY: &str = "ownerstamp.io/delete-delay";
pub const DELETE_AFTER: &str = "ownerstamp.io/delete-after";
pub const DELETE_AT: &str = "ownerstamp.io/delete-at";
pub const DELETE_WHEN: &str = "ownerstamp.io/delete-when";
pub const HISTORY_LIMIT: &str = "ownerstamp.io/history-limit";
pub const APPLY_NUMBER: &str = "ownerstamp.io/apply-number";
pub const PRUNE_BELOW: &str = "ownerstamp.io/prune-below";
pub const ADOPT: &str = "ownerstamp.io/adopt";
/// Each of these asks for a tie.
pub const TRIGGERS: [&str; 4] = [DELETE_WITH, DELETE_AFTER, DELETE_AT, DELETE_WHEN];
pub const TIE_DECLARATIONS: [&str; 6] =
    [DELETE_WITH, DELETE_AFTER, DELETE_AT, DELETE_WHEN, DELETE_DELAY, APPLY_NUMBER];
pub const DECLARATIONS: [&str; 9] = [
    DELETE_WITH,
    DELETE_AFTER,
    DELETE_AT,
    DELETE_WHEN,
    DELETE_DELAY,
    HISTORY_LIMIT,
    APPLY_NUMBER,
    PRUNE_BELOW,
    ADOPT,
];

// Annotations that ownerstamp writes.
pub const STAMPED: &str = "ownerstamp.io/stamped";
pub const CREATOR: &str = "ownerstamp.io/creator";
pub const PRUNE_CONFIRMED: &str = "ownerstamp.io/prune-confirmed";
pub const STAMPS: [&str; 3] = [STAMPED, CREATOR, PRUNE_CONFIRMED];

// Labels that ownerstamp writes.
pub const MANAGED: &str = "ownerstamp.io/managed";
pub const APP: &str = "ownerstamp.io/app";
pub const CREATED_BY: &str = "ownerstamp.io/created-by";
pub const OWNER_KIND: &str = "ownerstamp.io/owner-kind";
pub const OWNER_NAME: &str = "ownerstamp.io/owner-name";
pub const LIMIT: &str = "ownerstamp.io/stamped-limit";
pub const CAN_EXPIRE: &str = "ownerstamp.io/can-expire";
pub const LABELS: [&str; 7] = [MANAGED, APP, CREATED_BY, OWNER_KIND, OWNER_NAME, LIMIT, CAN_EXPIRE];

/// An Anchor has one label under this prefix for each owner, so that an owner's Anchors can be listed.
pub const ANCHOR_OWNER_PREFIX: &str = "owner.ownerstamp.io/";

/// On a tombstone: when its Anchor began Leaving, which tells one attempt to delete that Anchor from the next.
pub const LEFT_AT: &str = "ownerstamp.io/left-at";

/// On a tombstone: the notice that had run in full when its Anchor was deleted.
pub const EXPIRED_BY: &str = "ownerstamp.io/expired-by";

/// Holds an Anchor while `release` makes sure that nothing references it.
pub const RELEASE_FINALIZER: &str = "ownerstamp.io/release";

// Other tools' keys.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
pub const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";
pub const POD_NAME_EXTRA: &str = "authentication.kubernetes.io/pod-name";
pub const POD_UID_EXTRA: &str = "authentication.kubernetes.io/pod-uid";
pub const JUJU_APP: &str = "juju-app";
pub const JUJU_WRITER: &str = "app.juju.is/created-by";
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
pub const ORPHAN_FINALIZER: &str = "orphan";

/// The labels that name an object's application, best first.
pub const APP_SOURCES: [&str; 4] = [JUJU_APP, "app.kubernetes.io/name", "app.kubernetes.io/instance", "app"];
