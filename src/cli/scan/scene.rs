//! Reads a cluster once, and runs the checks on it.

use std::{collections::HashMap, rc::Rc, sync::Arc};

use super::{
    Check, Criteria, Finding, Fix, Spared, anchors, leftovers, references, routes,
    spared::{self, Ownership},
    stamps, trial,
};
use crate::{
    cli::shell::Shell,
    decide,
    inventory::{Failure, Gap, Graph, Index, Installation, Node, Observation, Query, Survey},
    kinds::Kind,
    object::{Map, Object, opts_out},
    policy::{Policy, RuleOwner, is_route},
};

/// What every check reads.
pub struct Scene<'a> {
    pub criteria: Criteria<'a>,
    pub survey: &'a Survey,
    pub installation: &'a Installation,
    pub shell: &'a Shell,
}

pub struct Found {
    pub graph: Graph,
    /// By check, and then by namespace, kind and name.
    pub findings: Vec<Finding>,
    pub(super) effects: Vec<trial::Effect>,
    /// How many objects have opted out, or are in a namespace that has.
    pub opted_out: usize,
    pub gaps: Vec<Gap>,
}

/// What is noted of the objects as they pass, beside the graph.
#[derive(Default)]
struct Notes {
    stamps: stamps::Notes,
    routes: Vec<routes::Route>,
    leftovers: leftovers::Notes,
    anchors: anchors::Notes,
    effects: trial::Effects,
    /// How many objects have opted out, or are in a namespace that has.
    opted_out: usize,
    /// The objects that a check may report.
    in_scope: Vec<bool>,
    spared: HashMap<Index, Spared>,
    /// The team labels that objects have of their own.
    teams: HashMap<Index, Rc<str>>,
}

impl Scene<'_> {
    /// Reads the cluster anew, and runs the chosen checks.
    pub async fn find(&self) -> Result<Found, Failure> {
        let (survey, namespace) = (self.survey, self.criteria.namespace);
        let query = |kind: &Kind| Query { namespace, whole: self.needs_whole(kind), ..Query::default() };
        let mut notes = Notes::default();
        let lists = survey.kinds(namespace).map(|kind| (kind, query(kind)));
        let graph = Graph::read(survey, lists, |index, node, object, json| {
            self.note(&mut notes, index, node, object, json)
        })
        .await?;

        let mut gaps = graph.gaps.clone();
        gaps.extend(survey.stale_gaps().chain(self.installation.namespace_gap()));
        gaps.extend(
            self.installation
                .policy_gap
                .clone()
                .map(|gap| Gap { what: "old history".into(), cause: format!("{}: {}", gap.what, gap.cause) }),
        );

        let mut suspects = references::find(self, &graph, &notes.in_scope).await?;
        suspects.extend(routes::find(self, &graph, notes.routes).await?);
        suspects.extend(anchors::find(self, &graph, notes.anchors).await?);
        suspects.extend(leftovers::find(self, &graph, notes.leftovers, &mut gaps).await?);
        // What an opt-out holds back goes when that ends, so it is shown all the same.
        suspects.retain(|it| notes.in_scope[it.object] || it.check == Check::Held);
        let mut findings = self.unchanged(&graph, suspects).await?;
        findings.extend(stamps::find(self, &graph, notes.stamps));

        findings.retain(|it| self.criteria.wants(it.check));
        findings.sort_by(|a, b| (a.check, graph[a.object].order()).cmp(&(b.check, graph[b.object].order())));
        let mut effects = notes.effects.all;
        effects.sort_by_key(|effect| graph[effect.object].order());
        let ownership = Ownership::of(&graph);
        for finding in &mut findings {
            finding.team = self.team(&graph, &notes.teams, finding.object);
            finding.since = finding.since.or(graph[finding.object].created);
            if finding.fix == Fix::Delete {
                let owns = || ownership.owns_others(finding.object).then_some(Spared::OwnsOthers);
                finding.spared = notes.spared.get(&finding.object).copied().or_else(owns);
            }
        }
        Ok(Found { graph, findings, effects, opted_out: notes.opted_out, gaps })
    }

    fn team(&self, graph: &Graph, teams: &HashMap<Index, Rc<str>>, object: Index) -> Option<Rc<str>> {
        let controller = |index: &Index| graph.with_uid(&graph[*index].controller()?.uid);
        // A pod, its ReplicaSet, its Deployment and that one's operator; references can form a ring.
        let mut chain = std::iter::successors(Some(object), controller).take(4);
        chain
            .find_map(|index| teams.get(&index))
            .cloned()
            .or_else(|| self.namespace_labels(&graph[object])?.get(self.criteria.team_label).map(Into::into))
    }

    fn needs_whole(&self, kind: &Kind) -> bool {
        let policy: &Policy = &self.installation.policy;
        let reads_a_name = policy.rules.iter().any(|rule| {
            matches!(
                rule.delete_with,
                Some(RuleOwner::Named { .. } | RuleOwner::RefFrom(_) | RuleOwner::ScaleTarget)
            ) && (rule.matcher.names(kind) || (rule.matcher.kinds.is_empty() && policy.covers(kind)))
        });
        Node::needs_whole(kind) || is_route(kind) || policy.history_field(kind).is_some() || reads_a_name
    }

    fn note(&self, notes: &mut Notes, index: Index, node: &Node, object: &Object, json: &str) {
        let labels = self.namespace_labels(node).filter(|_| !node.is_terminating);
        let is_in_scope = labels.as_ref().is_some_and(|labels| !opts_out(labels) && !object.opts_out());
        notes.in_scope.push(is_in_scope);
        notes.teams.extend(object.label(self.criteria.team_label).map(|team| (index, team.into())));
        notes.spared.extend(spared::by_its_markers(node, object).map(|why| (index, why)));
        let Some(labels) = labels else { return };
        notes.opted_out += usize::from(!is_in_scope);
        let creator = decide::creator(object, &node.kind, &self.installation.policy);
        if let Some(adoption) = trial::Adoption::of(self, node, object, creator.as_deref(), json, labels) {
            if self.criteria.is_trial {
                adoption.note_effects(&mut notes.effects, index, object, json);
            }
            notes.stamps.note(self, index, node, object, &adoption);
        }
        notes.anchors.note(index, node, object);
        if is_in_scope {
            notes.leftovers.note(index, node, object);
            notes.routes.extend(routes::Route::of(index, node, object));
        }
    }

    /// `None` where nothing is reported: in a namespace that is excluded or being deleted.
    fn namespace_labels(&self, node: &Node) -> Option<Arc<Map<'static>>> {
        match node.namespace.as_deref() {
            None => Some(Arc::default()),
            Some(name) if self.installation.settings.excludes(name) => None,
            Some(name) => self.installation.labels_of(name),
        }
    }

    /// The checks have read again what they found missing. An object that was the same before and after
    /// that was so at that very moment too.
    async fn unchanged(&self, graph: &Graph, mut suspects: Vec<Finding>) -> Result<Vec<Finding>, Failure> {
        let seen = self.survey.look_up(suspects.iter().map(|it| graph[it.object].id())).await?;
        suspects.retain(|suspect| {
            let node = &graph[suspect.object];
            matches!(seen.get(&node.id()), Some(Observation::Here { version, .. }) if **version == *node.version)
        });
        Ok(suspects)
    }
}
