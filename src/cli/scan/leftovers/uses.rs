//! What the workloads of each namespace use.

use std::collections::HashMap;

use super::{Scene, Seen, mentions::is_foreign};
use crate::{
    inventory::{Gap, Graph},
    kinds::Kind,
    usage::{Target, Usage, User, is_user},
};

/// `Err` names an object that could not be understood.
#[derive(Default)]
pub(super) struct Uses(HashMap<Box<str>, Result<Usage, String>>);

/// Any custom resource may turn out to be a workload, whether or not `ownerKinds` says so.
pub(super) fn reads(scene: &Scene, kind: &Kind) -> bool {
    is_user(kind, &scene.installation.settings)
        || (kind.namespaced && is_foreign(kind))
        || kind.is("", "PodTemplate")
}

impl Uses {
    pub fn note(&mut self, scene: &Scene, Seen { node, object, json, .. }: &Seen) {
        let has_pods = || [r#""template":"#, r#""containers":"#].iter().any(|key| json.contains(key));
        let counts =
            is_user(&node.kind, &scene.installation.settings) || (reads(scene, &node.kind) && has_pods());
        let Some(namespace) = node.namespace.as_ref().filter(|_| counts) else { return };
        let entry = self.0.entry(namespace.clone()).or_insert_with(|| Ok(Usage::default()));
        if entry.as_mut().is_ok_and(|usage| usage.add(&node.kind, object).is_err()) {
            *entry = Err(node.short());
        }
    }

    pub fn are_complete(scene: &Scene, graph: &Graph) -> bool {
        scene.has_listed(graph, |kind| is_user(kind, &scene.installation.settings))
    }

    /// `None` where that is not known.
    pub fn users_of(&self, namespace: Option<&str>, target: &Target) -> Option<Vec<&User>> {
        match self.0.get(namespace?) {
            Some(usage) => Some(usage.as_ref().ok()?.users_of(target)),
            None => Some(Vec::new()),
        }
    }

    pub fn is_unused(&self, namespace: Option<&str>, target: &Target) -> bool {
        self.users_of(namespace, target).is_some_and(|users| users.is_empty())
    }

    pub fn near_user_of(&self, namespace: Option<&str>, target: &Target) -> Option<&User> {
        self.0.get(namespace?)?.as_ref().ok()?.near_user_of(target)
    }

    pub fn gaps(&self) -> Vec<Gap> {
        let gap = |(namespace, usage): (_, &Result<_, String>)| {
            let cause = format!("{} is nested too deeply, or too much is named there", usage.as_ref().err()?);
            Some(Gap { what: format!("what is in use in {namespace}"), cause })
        };
        let mut gaps = Vec::from_iter(self.0.iter().filter_map(gap));
        gaps.sort();
        gaps
    }
}
