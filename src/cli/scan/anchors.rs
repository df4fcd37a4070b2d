//! Anchors that wait in vain, or that nothing uses.

use std::collections::HashSet;

use jiff::Timestamp;

use super::{Check, Finding, Scene};
use crate::{
    anchor::State,
    inventory::{Failure, Graph, Index, Node, Query},
    names,
    object::Object,
    values::OwnerId,
};

/// A longer command would not be read. The next scan names the rest.
const MOST_NAMED: usize = 20;

/// Each Anchor, and when it was created.
#[derive(Default)]
pub(super) struct Notes(Vec<(Index, Timestamp)>);

impl Notes {
    pub fn note(&mut self, index: Index, node: &Node, object: &Object) {
        let created = node.anchor().and_then(|_| object.meta.creation_timestamp.as_ref()?.parse().ok());
        self.0.extend(created.map(|created| (index, created)));
    }
}

pub(super) async fn find(scene: &Scene<'_>, graph: &Graph, notes: Notes) -> Result<Vec<Finding>, Failure> {
    let age = i64::from(scene.options.anchor_age.0);
    let is_old = |time: Timestamp| Timestamp::now().duration_since(time).as_secs() >= age;
    let (mut findings, mut unused) = (Vec::new(), Vec::new());
    for (index, created) in notes.0 {
        let (node, dependents) = (&graph[index], graph.dependents(index));
        let Some((spec, status)) = node.anchor() else { continue };
        let since = status.since.as_ref().map_or(created, |since| since.0);
        if dependents.is_empty() {
            unused.extend(is_old(created).then_some(index));
        } else if status.state == State::Waiting && is_old(since) {
            let reason = format!(
                "it has waited for {} since {since:.0}; create that, correct the owner's name, or release what depends on it",
                OwnerId::list(&spec.owners)
            );
            let names: Vec<_> = dependents.iter().take(MOST_NAMED).map(|it| graph[*it].short()).collect();
            let words: Vec<_> =
                ["release", "--apply"].into_iter().chain(names.iter().map(String::as_str)).collect();
            let cure = scene.shell.ownerstamp(&words, node.namespace.as_deref());
            findings.push(Check::WaitingAnchor.finds(index, reason, cure));
        }
    }
    if !unused.is_empty()
        && graph.gaps.is_empty()
        && scene.survey.hidden_group().is_none()
        && let Some(used) = used_now(scene).await?
    {
        for index in unused.into_iter().filter(|index| !used.contains(&*graph[*index].uid)) {
            let node = &graph[index];
            let cure = scene
                .shell
                .kubectl(&["delete", "--cascade=orphan", &node.short()], node.namespace.as_deref());
            findings.push(Check::UnusedAnchor.finds(index, "no object references it", cure));
        }
    }
    Ok(findings)
}

/// The owners of objects with our owner label, which any has that came after its kind was listed.
async fn used_now(scene: &Scene<'_>) -> Result<Option<HashSet<String>>, Failure> {
    let namespace = scene.options.namespace.as_deref();
    let query = Query { namespace, labels: Some(names::OWNER_KIND), ..Query::default() };
    let lists = scene.survey.kinds(namespace).map(|kind| (kind, query));
    let mut used = HashSet::new();
    let gaps = scene
        .survey
        .list(lists, |_, object, _| used.extend(object.references().iter().map(|it| it.uid.clone())))
        .await?;
    Ok(gaps.is_empty().then_some(used))
}
