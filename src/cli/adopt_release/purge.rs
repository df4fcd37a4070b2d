//! `release --purge`: which keys come off an object, and in which order the objects are done.

use futures::{StreamExt, stream};
use serde_json::Value;

use super::{
    Job, Target,
    mentions::Mentions,
    select::{Choice, Labels},
};
use crate::{
    cli::terminal::counted,
    inventory::{Installation, Node, Survey},
    kinds::Kind,
    names,
    object::Object,
};

/// A CronJob passes these labels and annotations on to each Job, and to no pod.
const JOB_METADATA: [&str; 3] = ["spec", "jobTemplate", "metadata"];
/// A controller's cache may lag behind the purge of the object that it copies from.
const MOST_SWEEPS: usize = 3;

/// What a purge does to one object's keys of ours.
#[derive(Default)]
pub(super) struct Keys {
    /// The path of each that comes off.
    off: Vec<Vec<String>>,
    /// Why each of the others stays.
    pub kept: Vec<String>,
}

/// The order of a purge.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    Uncontrolled,
    /// A controller would copy its own object's keys back.
    Controlled,
    /// Its opt-out may be all that keeps the objects in it.
    Namespace,
}

impl Stage {
    pub fn of(node: &Node) -> Self {
        match node.controller() {
            _ if node.kind.is_namespace() => Self::Namespace,
            Some(_) => Self::Controlled,
            None => Self::Uncontrolled,
        }
    }
}

impl Keys {
    pub fn of(node: &Node, object: &Object, mentions: &Mentions, keeps_opt_out: bool) -> Self {
        let mut keys = Self::default();
        // A pod or ReplicaSet that its selector no longer finds is replaced.
        let can_be_selected = node.kind.is("", "Pod") || Stage::of(node) != Stage::Uncontrolled;
        for key in object.meta.labels.keys_under(names::PREFIX) {
            if let Some(selector) = mentions.selector_of(node, key).filter(|_| can_be_selected) {
                keys.kept.push(format!("keeps the label {key}, which {selector} selects by"));
            } else if keeps_opt_out && key == names::MANAGED && object.opts_out() {
                keys.kept.push("keeps its opt-out until a purge with -A has freed all that is in it".into());
            } else {
                keys.take_off(&["metadata"], "labels", key);
            }
        }
        for key in object.meta.annotations.keys_under(names::PREFIX) {
            keys.take_off(&["metadata"], "annotations", key);
        }
        let of_jobs: Option<Value> = object.get(&JOB_METADATA).filter(|_| reaches(&node.kind, &JOB_METADATA));
        for map in ["labels", "annotations"] {
            let written = of_jobs.iter().filter_map(|it| it[map].as_object()).flat_map(|it| it.keys());
            written
                .filter(|key| key.starts_with(names::PREFIX))
                .for_each(|key| keys.take_off(&JOB_METADATA, map, key));
        }
        keys
    }

    fn take_off(&mut self, metadata: &[&str], map: &str, key: &str) {
        self.off.push(metadata.iter().chain([&map, &key]).map(|it| (*it).into()).collect());
    }

    pub fn count(&self) -> usize {
        self.off.len()
    }

    /// Adds their removal to a merge patch, whose own keys stay.
    pub fn add_to(&self, patch: &mut Value) {
        for path in &self.off {
            // Indexing makes a missing key null, which removes it.
            path.iter().fold(&mut *patch, |value, key| &mut value[key]);
        }
    }
}

/// Whether a purge takes keys off at this path outside the metadata.
pub(super) fn reaches(kind: &Kind, path: &[&str]) -> bool {
    kind.is("batch", "CronJob") && path == JOB_METADATA
}

/// The server keeps its state in these objects' keys, and they go with the uninstall.
pub(super) fn is_part_of_ownerstamp(node: &Node, object: &Object, installation: &Installation) -> bool {
    let is_at_home = node.namespace.as_deref().is_none_or(|name| name == installation.settings.namespace);
    let is_labelled = object.label("app.kubernetes.io/name") == Some(names::INSTALLATION);
    node.kind.group == names::GROUP || (is_at_home && is_labelled && !node.kind.is_namespace())
}

/// Purges what has inherited keys meanwhile. Returns what is left after that, if anything.
pub(super) async fn sweep(job: &Job<'_>, choice: &Choice) -> anyhow::Result<Option<String>> {
    let left = async || {
        let mut targets = choice.select(job).await?.targets;
        targets.retain(|target| matches!(target.labels, Labels::Purge { .. }));
        anyhow::Ok(targets)
    };
    for _ in 0..MOST_SWEEPS {
        let mut targets: Vec<Target> = left().await?;
        if targets.is_empty() {
            return Ok(None);
        }
        // A Namespace's turn is over, and its opt-out must not come off beside an object that is still tied.
        targets.retain(|target| Stage::of(&target.node) != Stage::Namespace);
        let changes = stream::iter(&targets).map(|target| job.change(&target.node, target.labels));
        // One that fails is found again.
        changes.buffered(Survey::PARALLEL).for_each(async |_| {}).await;
    }
    let targets = left().await?;
    Ok(targets.first().map(|first| {
        let (objects, first) = (counted(targets.len(), "object"), first.node.id());
        format!("{objects} with our keys left, such as {first}; run it again once nothing puts them back")
    }))
}
