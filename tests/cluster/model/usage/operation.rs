//! What is done to workloads and to the objects that they use, and how often.

use fastrand::Rng;

use crate::model::operation::one_of;

/// An object that can be in use.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Target {
    ConfigMap,
    /// Its name ends in kustomize's hash, so a mention is enough.
    Generated,
    /// It has the ConfigMap's name.
    Secret,
    Claim,
    ServiceAccount,
    Service,
}

pub const TARGETS: [Target; 6] = [
    Target::ConfigMap,
    Target::Generated,
    Target::Secret,
    Target::Claim,
    Target::ServiceAccount,
    Target::Service,
];

/// A world has at most one of each. None but the Pod has pods.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum User {
    Deployment,
    StatefulSet,
    CronJob,
    Pod,
}

pub const USERS: [User; 4] = [User::Deployment, User::StatefulSet, User::CronJob, User::Pod];

/// What a target is to go by. The times are in seconds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Trigger {
    Unused { delay: f64 },
    Owner { delay: f64 },
    After(f64),
}

#[derive(Debug, Clone)]
pub enum OnUse {
    Create(usize, Trigger),
    Delete(usize),
    /// Each target has an owner of its own, which never comes back.
    DeleteOwner(usize),
    /// Creates the user, or gives it a new pod spec, that uses just these targets.
    Deploy(User, Vec<usize>),
    Remove(User),
    FinishPod,
}

impl User {
    /// The kind of its revisions, if it keeps any.
    pub fn revision_kind(self) -> Option<&'static str> {
        match self {
            User::Deployment => Some("ReplicaSet"),
            User::StatefulSet => Some("ControllerRevision"),
            User::CronJob | User::Pod => None,
        }
    }

    pub fn history_limit(self) -> usize {
        self.revision_kind().map_or(0, |_| 1)
    }
}

impl OnUse {
    pub fn draw(rng: &mut Rng) -> Self {
        let (target, user) = (rng.usize(..TARGETS.len()), one_of(rng, USERS));
        match rng.u8(..100) {
            0..38 => Self::Create(target, draw_trigger(rng)),
            38..41 => Self::Delete(target),
            41..62 => Self::DeleteOwner(target),
            62..84 => {
                // The API server refuses a Pod whose ServiceAccount is missing.
                let can_use = |it: &usize| user != User::Pod || TARGETS[*it] != Target::ServiceAccount;
                Self::Deploy(user, (0..TARGETS.len()).filter(can_use).filter(|_| rng.u8(..4) == 0).collect())
            }
            84..96 => Self::Remove(user),
            _ => Self::FinishPod,
        }
    }
}

fn draw_trigger(rng: &mut Rng) -> Trigger {
    match rng.u8(..10) {
        0..5 => Trigger::Unused { delay: one_of(rng, [1.0, 4.0]) },
        5..9 => Trigger::Owner { delay: one_of(rng, [0.0, 4.0]) },
        _ => Trigger::After(4.0),
    }
}
