//! PersistentVolumes whose claim is gone.

use std::collections::HashSet;

use jiff::Timestamp;

use super::{Check, Finding, Scene, Seen, quantity};
use crate::{
    cli::scan::Size,
    inventory::{Graph, Index},
    kinds::Kind,
    object::Text,
};

#[derive(Default)]
pub(super) struct Notes {
    released: Vec<Released>,
    /// The volumes that a claim asks for by name, as one does to get its data back.
    asked_for: HashSet<String>,
}

struct Released {
    index: Index,
    reason: String,
    since: Option<Timestamp>,
    size: Option<Size>,
}

pub(super) fn reads(kind: &Kind) -> bool {
    kind.is("", "PersistentVolume") || kind.is_claim()
}

impl Notes {
    pub fn note(&mut self, seen @ Seen { node, object, .. }: &Seen) {
        let text = |path: &[&str]| object.get::<Text, _>(path).unwrap_or_default();
        if node.kind.is_claim() {
            self.asked_for.extend(object.get(&["spec", "volumeName"]));
        } else if reads(&node.kind)
            && matches!(&*text(&["status", "phase"]), "Released" | "Failed")
            && seen.is_suspect()
        {
            let [namespace, name] = ["namespace", "name"].map(|key| text(&["spec", "claimRef", key]));
            let storage = match &*text(&["spec", "persistentVolumeReclaimPolicy"]) {
                "Retain" => "is retained",
                _ => "has not been reclaimed",
            };
            self.released.push(Released {
                index: seen.index,
                reason: format!(
                    "its PVC {}/{} is gone; the storage {storage}, and has to be deleted at its provider",
                    &*namespace, &*name
                ),
                since: object.get(&["status", "lastPhaseTransitionTime"]),
                size: quantity::storage(object),
            });
        }
    }

    pub fn find(&self, scene: &Scene, graph: &Graph) -> Vec<Finding> {
        let knows_claims = scene.has_listed(graph, Kind::is_claim);
        let is_left = |it: &&Released| knows_claims && !self.asked_for.contains(&*graph[it.index].name);
        let finding = |it: &Released| Finding {
            since: it.since,
            size: it.size,
            ..scene.left_over(Check::ReleasedVolume, graph, it.index, &it.reason)
        };
        self.released.iter().filter(is_left).map(finding).collect()
    }
}
