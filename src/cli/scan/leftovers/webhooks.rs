//! Webhook configurations and APIServices whose Service is gone.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use super::{Check, Finding, Scene, Seen, conventions, do_not_exist};
use crate::{
    inventory::{Failure, Gap, Graph, Index, Query},
    kinds::Kind,
    names,
    object::Object,
    values::OwnerId,
};

#[derive(Default)]
pub(super) struct Notes {
    /// Each with what its entries call: a Service, or `None` for a URL.
    suspects: Vec<(Index, BTreeSet<Option<OwnerId>>)>,
    namespaces: HashSet<String>,
}

pub(super) fn reads(kind: &Kind) -> bool {
    kind.is("apiregistration.k8s.io", "APIService")
        || (kind.group == "admissionregistration.k8s.io" && kind.kind.ends_with("WebhookConfiguration"))
}

fn service(caller: &Value) -> Option<OwnerId> {
    let (namespace, name) = (caller["service"]["namespace"].as_str()?, caller["service"]["name"].as_str()?);
    Some(OwnerId::new(&Kind::guess("", "v1", "Service", true), Some(namespace), name))
}

/// The aggregated APIs that do not answer, and may hold objects. One whose Service is gone is a leftover itself.
pub(super) async fn apis_that_are_down(scene: &Scene<'_>, graph: &Graph) -> Result<Vec<Gap>, Failure> {
    let hidden = HashSet::<_>::from_iter(scene.survey.hidden_groups());
    let kind =
        scene.survey.catalog.get("apiregistration.k8s.io", "APIService").filter(|_| !hidden.is_empty());
    let mut services = Vec::new();
    let note = |_: &_, api: &Object, _: &str| {
        let spec: Value = api.get(&["spec"]).unwrap_or_default();
        services
            .extend(spec["group"].as_str().and_then(|group| hidden.get(group).copied()).zip(service(&spec)));
    };
    scene.survey.list(kind.map(|kind| (kind, Query { whole: true, ..Query::default() })), note).await?;
    let gone = scene.gone(graph, services.iter().map(|(_, service)| service)).await?;
    let is_removed =
        |group: &str| services.iter().any(|(of, service)| *of == group && gone.contains(service));
    Ok(scene
        .survey
        .stale_gaps()
        .filter(|gap| hidden.contains(&*gap.what) && !is_removed(&gap.what))
        .collect())
}

impl Notes {
    pub fn note(&mut self, seen @ Seen { node, object, .. }: &Seen) {
        if !reads(&node.kind) {
            return;
        }
        let webhooks: Vec<Value> = object.get(&["webhooks"]).unwrap_or_default();
        let spec: Option<Value> = object.get(&["spec"]);
        let called =
            BTreeSet::from_iter(webhooks.iter().map(|it| &it["clientConfig"]).chain(&spec).map(service));
        self.namespaces.extend(called.iter().flatten().filter_map(|id| id.namespace.clone()));
        // While ours are there, they keep the garbage collector from deleting unchecked.
        let is_ours = [names::INSTALLATION, names::LAST_CHECK].contains(&object.name());
        if seen.is_suspect() && !is_ours && !conventions::is_the_platforms(object) {
            self.suspects.push((seen.index, called));
        }
    }

    /// Whether the API server calls a Service in this namespace.
    pub fn calls_into(&self, namespace: &str) -> bool {
        self.namespaces.contains(namespace)
    }

    pub async fn find(&self, scene: &Scene<'_>, graph: &Graph) -> Result<Vec<Finding>, Failure> {
        let gone = scene.gone(graph, self.suspects.iter().flat_map(|(_, called)| called).flatten()).await?;
        let finding = |(index, called): &(Index, BTreeSet<Option<OwnerId>>)| {
            let missing = Vec::from_iter(called.iter().flatten().filter(|id| gone.contains(id)).cloned());
            if missing.is_empty() {
                None
            } else if missing.len() == called.len() {
                Some(scene.left_over(Check::DeadWebhook, graph, *index, do_not_exist(&missing)))
            } else {
                let reason = format!("{}, but its other webhooks work", do_not_exist(&missing));
                let cure = scene.shell.kubectl(&["edit", &graph[*index].short()], None);
                Some(Check::DeadWebhook.finds(*index, reason, cure))
            }
        };
        Ok(self.suspects.iter().filter_map(finding).collect())
    }
}
