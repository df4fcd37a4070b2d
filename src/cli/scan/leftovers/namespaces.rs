//! Namespaces where nothing has been deployed for long.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::{
    Check, Finding, Scene, Seen, goes_by_its_tie, mentions::is_foreign, quantity, selectors, webhooks,
};
use crate::{
    cli::scan::Size,
    inventory::{Failure, Graph, Index, Node},
    kinds::Kind,
    object::{Object, opts_out},
};

#[derive(Default)]
pub(super) struct Notes {
    suspects: Vec<Index>,
    contents: HashMap<Box<str>, Contents>,
}

#[derive(Default)]
struct Contents {
    last_deployed: Option<Timestamp>,
    sizes: Vec<(Index, Size)>,
}

pub(super) fn reads(kind: &Kind) -> bool {
    kind.is_claim() || kind.is("", "Service")
}

impl Notes {
    pub fn note(&mut self, scene: &Scene, seen @ Seen { node, object, .. }: &Seen) {
        let Some(namespace) = &node.namespace else {
            self.suspects.extend((node.kind.is_namespace() && seen.is_suspect()).then_some(seen.index));
            return;
        };
        // An operator's resource stands for the workloads that it makes.
        let is_deployed = (scene.installation.settings.is_deployed(&node.kind)
            && object.counts_as_deployed(&node.kind))
            || (is_foreign(&node.kind) && node.references.is_empty());
        if is_deployed || reads(&node.kind) {
            let contents = self.contents.entry(namespace.clone()).or_default();
            let size = match node.kind.is_claim() {
                true => object.at(&["spec", "volumeName"]).and_then(|_| quantity::storage(object)),
                false => reads(&node.kind).then(|| selectors::size(object)).flatten(),
            };
            contents.sizes.extend(size.map(|size| (seen.index, size)));
            contents.last_deployed =
                contents.last_deployed.max(is_deployed.then(|| object.last_deployed()).flatten());
        }
    }

    /// The sizes of the `others` are not counted again.
    pub async fn find(
        mut self,
        scene: &Scene<'_>,
        graph: &mut Graph,
        webhooks: &webhooks::Notes,
        others: &[Finding],
    ) -> Result<Vec<Finding>, Failure> {
        let settings = &scene.installation.settings;
        if !scene
            .has_listed(graph, |kind| settings.is_deployed(kind) || (kind.namespaced && is_foreign(kind)))
        {
            return Ok(Vec::new());
        }
        let idle = i64::from(scene.criteria.thresholds.idle.0);
        let idle_since = |namespace: &Node| {
            let since =
                namespace.created.max(self.contents.get(&namespace.name).and_then(|it| it.last_deployed))?;
            let is_idle =
                Timestamp::now().duration_since(since).as_secs() >= idle && scene.is_old(Some(since));
            (is_idle && !settings.protects(&namespace.name) && !webhooks.calls_into(&namespace.name))
                .then_some(since)
        };
        if let Some(node) = scanned_namespace(scene).await?.filter(|node| idle_since(node).is_some()) {
            self.suspects.push(graph.add(node));
        }
        let counted: HashSet<_> =
            others.iter().filter(|it| scene.criteria.wants(it.check)).map(|it| it.object).collect();
        let finding = |index: &Index| {
            let node = &graph[*index];
            let since = idle_since(node).filter(|_| !goes_by_its_tie(graph, *index))?;
            let sizes = self.contents.get(&node.name).into_iter().flat_map(|it| &it.sizes);
            let size: Size = sizes.filter(|(of, _)| !counted.contains(of)).map(|(_, size)| *size).sum();
            let reason =
                format!("nothing has been deployed in it since {since:.0}, though it may still serve");
            // No backup brings a namespace back, so this is not for `clean`.
            let cure = scene.shell.kubectl(&["delete", "--interactive", &node.short()], None);
            Some(Finding {
                since: Some(since),
                size: Some(size).filter(|it| *it != Size::default()),
                ..Check::IdleNamespace.finds(*index, reason, cure)
            })
        };
        Ok(self.suspects.iter().filter_map(finding).collect())
    }
}

/// The Namespace of `-n`, which is in none of its lists, unless it must not be reported.
async fn scanned_namespace(scene: &Scene<'_>) -> Result<Option<Node>, Failure> {
    let Some((name, kind)) = scene.criteria.namespace.zip(scene.survey.catalog.get("", "Namespace")) else {
        return Ok(None);
    };
    let json = match scene.survey.remote.get(kind, None, name).await {
        Ok(json) => json,
        // The installation has read it too, and has said so.
        Err(failure) => return failure.survive().map(|_| None),
    };
    let object = Object::parse(&json)?;
    let node = Node::new(kind, &object);
    let is_in_scope = !node.is_terminating && !opts_out(&object.meta.labels);
    let is_suspect = Seen { index: 0, node: &node, object: &object, json: &json, is_in_scope }.is_suspect();
    Ok(is_suspect.then_some(node))
}
