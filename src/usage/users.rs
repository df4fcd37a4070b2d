//! The objects that use others.

use std::fmt;

use serde::Deserialize;

use super::UsedKind;
use crate::{
    kinds::{Kind, split_api_version},
    object::{Object, OwnerReference, Text},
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
    /// The group and kind of a Pod's or Job's controller.
    controller: Option<Box<(String, String)>>,
}

const MADE_BY: &str = ", made by a ";

impl User {
    pub fn new(kind: &Kind, name: &str, references: &[OwnerReference]) -> Self {
        let is_a_run = lifespan(kind) == Some(Lifespan::Run);
        let controller = references.iter().find(|it| is_a_run && it.controller == Some(true));
        Self {
            lifespan: lifespan(kind).unwrap_or(Lifespan::Lasting),
            kind: kind.kind.clone(),
            name: name.into(),
            controller: controller
                .map(|it| Box::new((split_api_version(&it.api_version).0.into(), it.kind.clone()))),
        }
    }

    /// As an Anchor stores it: `KIND/NAME`, and the kind of its controller if `is_read` says that this is not read.
    pub fn to_stored(&self, is_read: impl Fn(&str, &str) -> bool) -> String {
        match self.controller.as_deref().filter(|(group, kind)| !is_read(group, kind)) {
            Some((_, kind)) => format!("{self}{MADE_BY}{kind}"),
            None => self.to_string(),
        }
    }

    /// Whether a stored user came from a workload that is not read, and that may make another any day.
    pub fn may_come_again(text: &str) -> bool {
        text.contains(MADE_BY)
    }

    /// Whether two stored users are one, which may have lost its controller in between.
    pub fn is_the_same(a: &str, b: &str) -> bool {
        a.split(MADE_BY).next() == b.split(MADE_BY).next()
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
