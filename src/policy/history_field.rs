//! Where a kind keeps its history limit. It is never guessed: for some kinds 0 means "keep all".

use std::{
    str::FromStr,
    sync::{Arc, LazyLock},
};

use json_patch::jsonptr::Pointer;
use serde::Deserialize;

use super::Limit;
use crate::{
    kinds::Kind,
    object::Object,
    values::{Invalid, deserialize_from_str},
};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HistoryField {
    path: FieldPath,
    /// What the field holds when the manifest leaves it out.
    pub default: Option<Limit>,
    /// The lowest value that is stamped.
    #[serde(default)]
    pub min: Limit,
    /// The fields that name a number of revisions which the object needs.
    #[serde(skip)]
    pub floors: &'static [&'static [&'static str]],
}

#[derive(Debug)]
struct FieldPath(Arc<[String]>);

deserialize_from_str!(FieldPath);

impl FromStr for FieldPath {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let pointer = Pointer::parse(text.trim()).ok();
        let keys: Vec<String> =
            pointer.iter().flat_map(|p| p.tokens()).map(|key| key.decoded().into()).collect();
        match keys.first().map(String::as_str) {
            None | Some("metadata" | "status" | "kind" | "apiVersion") => {}
            Some(_) if keys.iter().any(String::is_empty) => {}
            Some(_) => return Ok(Self(keys.into())),
        }
        Err(Invalid::new("write a JSON pointer outside metadata and status, such as /spec/keep"))
    }
}

static REVISION_HISTORY_LIMIT: LazyLock<HistoryField> = LazyLock::new(|| HistoryField {
    path: FieldPath(["spec".into(), "revisionHistoryLimit".into()].into()),
    default: Some(Limit(10)),
    min: Limit(0),
    floors: &[],
});

/// Its CRD fills in no default, so any value is the manifest's.
static ROLLOUT: LazyLock<HistoryField> = LazyLock::new(|| HistoryField {
    path: FieldPath(REVISION_HISTORY_LIMIT.shared_path()),
    default: None,
    min: Limit(0),
    floors: &[
        &["spec", "strategy", "blueGreen", "scaleDownDelayRevisionLimit"],
        &["spec", "strategy", "canary", "scaleDownDelayRevisionLimit"],
        &["spec", "rollbackWindow", "revisions"],
    ],
});

impl HistoryField {
    pub fn builtin(kind: &Kind) -> Option<&'static Self> {
        match (&*kind.group, &*kind.kind) {
            ("apps", "Deployment" | "StatefulSet" | "DaemonSet")
            | ("apps.kruise.io", "CloneSet" | "StatefulSet" | "DaemonSet")
            | ("apps.openshift.io", "DeploymentConfig") => Some(&REVISION_HISTORY_LIMIT),
            ("argoproj.io", "Rollout") => Some(&ROLLOUT),
            _ => None,
        }
    }

    /// The lowest limit with which this object is valid and works.
    pub fn floor(&self, object: &Object) -> i64 {
        let needed = self.floors.iter().filter_map(|path| object.get::<i32, _>(path));
        needed.fold(0, i32::max).into()
    }

    /// A limit of 2 there would delete the object after two seconds.
    pub fn is_a_ttl(&self) -> bool {
        self.path().last().is_some_and(|key| key.to_ascii_lowercase().starts_with("ttl"))
    }

    pub fn shared_path(&self) -> Arc<[String]> {
        Arc::clone(&self.path.0)
    }

    pub fn path(&self) -> &[String] {
        &self.path.0
    }
}
