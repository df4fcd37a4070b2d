//! The objects that use others.

use std::fmt;

use serde::Deserialize;

use super::UsedKind;
use crate::{
    kinds::Kind,
    object::{Object, Text},
    settings::Settings,
};

/// Kubernetes' own kinds that have a pod spec, or name a Secret for pods' sake.
const USERS: [(&str, &str, Lifespan); 11] = [
    ("apps", "Deployment", Lifespan::Lasting),
    ("apps", "StatefulSet", Lifespan::Lasting),
    ("apps", "DaemonSet", Lifespan::Lasting),
    ("batch", "CronJob", Lifespan::Lasting),
    ("", "ReplicationController", Lifespan::Lasting),
    ("networking.k8s.io", "Ingress", Lifespan::Lasting),
    ("", "ServiceAccount", Lifespan::Lasting),
    ("apps", "ReplicaSet", Lifespan::Revision),
    ("apps", "ControllerRevision", Lifespan::Revision),
    ("batch", "Job", Lifespan::Run),
    ("", "Pod", Lifespan::Run),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Lifespan {
    Lasting,
    Revision,
    Run,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct User {
    lifespan: Lifespan,
    pub kind: String,
    pub name: String,
}

impl User {
    pub fn new(kind: &Kind, name: &str) -> Self {
        Self {
            lifespan: lifespan(kind).unwrap_or(Lifespan::Lasting),
            kind: kind.kind.clone(),
            name: name.into(),
        }
    }

    /// Whether a user, written as `KIND/NAME`, is of a kind that comes and goes all day.
    pub fn is_a_run(text: &str) -> bool {
        let kind = text.split('/').next();
        USERS.iter().any(|(_, name, lifespan)| *lifespan == Lifespan::Run && Some(*name) == kind)
    }
}

impl fmt::Display for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

fn lifespan(kind: &Kind) -> Option<Lifespan> {
    USERS.iter().find(|(group, name, _)| kind.is(group, name)).map(|(.., lifespan)| *lifespan)
}

/// Whether a namespace's objects of this kind have to be read before anything in it counts as unused.
pub fn is_user(kind: &Kind, settings: &Settings) -> bool {
    lifespan(kind).is_some()
        || (kind.namespaced && settings.lists_owner(kind) && UsedKind::of(kind).is_none())
}

/// These can name a Secret that is needed to delete a volume, after every pod has gone.
pub fn is_storage(kind: &Kind) -> bool {
    kind.is("", "PersistentVolume") || kind.is("storage.k8s.io", "StorageClass")
}

pub(super) fn has_finished(kind: &Kind, object: &Object) -> bool {
    #[derive(Deserialize)]
    struct Condition<'a> {
        #[serde(borrow, rename = "type")]
        name: Text<'a>,
        status: Text<'a>,
    }
    if kind.is("", "Pod") {
        return object
            .get(&["status", "phase"])
            .is_some_and(|it: Text| matches!(&*it, "Succeeded" | "Failed"));
    }
    let is_final = |it: &Condition| matches!(&*it.name, "Complete" | "Failed") && &*it.status == "True";
    kind.is("batch", "Job")
        && object.get(&["status", "conditions"]).is_some_and(|all: Vec<Condition>| all.iter().any(is_final))
}
