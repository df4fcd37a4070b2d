//! Reads a cluster once, and runs the checks on it.

use std::{
    collections::{HashMap, HashSet},
    rc::Rc,
    sync::Arc,
};

use super::{
    Check, Criteria, Finding, Fix, Spared, anchors, history,
    leftovers::{self, Seen},
    references, routes,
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
    usage::UsedKind,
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
    history: history::Notes,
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
        let (mut notes, mut leftovers) = (Notes::default(), leftovers::Notes::start(self).await?);
        let query = |kind: &Kind| {
            // Whatever a rule reads, a Secret's values stay in the cluster.
            let whole =
                !kind.is("", "Secret") && (self.needs_whole(kind) || leftovers.needs_whole(self, kind));
            Query { namespace, whole, ..Query::default() }
        };
        let lists = Vec::from_iter(survey.kinds(namespace).map(|kind| (kind, query(kind))));
        let mut graph = Graph::read(survey, lists, |index, node, object, json| {
            self.note(&mut notes, index, node, object, json);
            leftovers.note(self, &Seen { index, node, object, json, is_in_scope: notes.in_scope[index] });
        })
        .await?;

        if graph.nodes.is_empty() && graph.gaps.iter().any(Gap::is_forbidden) {
            let hint =
                if namespace.is_none() { "; with rights in one namespace, name it with -n" } else { "" };
            return Err(Failure::Fatal(format!("no object could be listed: forbidden{hint}")));
        }
        let mut gaps = graph.gaps.clone();
        gaps.extend(survey.stale_gaps().chain(self.installation.namespace_gap()));
        // Whoever may not read the policy gets what the default one says, and is told so.
        let policy_gap = self.installation.policy_gap.iter().filter(|gap| !gap.is_forbidden());
        gaps.extend(
            policy_gap
                .map(|gap| Gap { what: "old history".into(), cause: format!("{}: {}", gap.what, gap.cause) }),
        );

        let mut suspects = Vec::new();
        if self.criteria.wants_any(&[Check::BrokenReference, Check::Held]) {
            suspects.extend(references::find(self, &graph, &notes.in_scope, &leftovers).await?);
        }
        suspects.extend(routes::find(self, &graph, notes.routes).await?);
        suspects.extend(anchors::find(self, &graph, notes.anchors).await?);
        // What an opt-out holds back goes when that ends, so it is shown all the same.
        suspects.retain(|it| notes.in_scope[it.object] || it.check == Check::Held);
        suspects.extend(leftovers.find(self, &mut graph, &mut gaps).await?);
        // No limit is applied to the ReplicaSets of a stuck rollout, so a lower one would not help.
        let stuck: HashSet<_> =
            suspects.iter().filter(|it| it.check == Check::StuckRollout).map(|it| it.object).collect();
        suspects.retain(|it| self.criteria.wants(it.check));
        let mut findings = self.unchanged(&graph, suspects).await?;
        let of_history = notes.history.find(self, &graph);
        findings.extend(of_history.into_iter().filter(|it| !stuck.contains(&it.object)));
        findings.append(&mut notes.stamps.findings);

        findings.retain(|it| self.criteria.wants(it.check));
        findings.sort_by(|a, b| (a.check, graph[a.object].order()).cmp(&(b.check, graph[b.object].order())));
        let mut effects = notes.effects.all;
        effects.sort_by_key(|effect| graph[effect.object].order());
        let ownership = Ownership::of(&graph);
        for finding in &mut findings {
            finding.team = self.team(&graph, &notes.teams, finding.object);
            finding.since = finding.since.or(graph[finding.object].created);
            if finding.fix == Fix::Delete {
                finding
                    .spare(notes.spared.get(&finding.object).copied(), ownership.owns_others(finding.object));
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
        let has_a_selector = UsedKind::of(kind).is_some_and(|kind| !kind.is_needed_by_pods());
        Node::needs_whole(kind)
            || is_route(kind)
            || (self.rehearses() && (policy.history_field(kind).is_some() || reads_a_name || has_a_selector))
    }

    /// Whether a chosen check asks what `adopt` would do.
    fn rehearses(&self) -> bool {
        let checks = [
            Check::OldHistory,
            Check::HistoryAbove,
            Check::UnwantedReference,
            Check::UnresolvedDeclaration,
            Check::Unstamped,
            Check::StaleLabel,
        ];
        self.criteria.is_trial || self.criteria.wants_any(&checks)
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
        if self.rehearses()
            && let Some(adoption) = trial::Adoption::of(self, node, object, creator.as_deref(), json, labels)
        {
            if self.criteria.is_trial {
                adoption.note_effects(&mut notes.effects, index, object, json);
            }
            notes.stamps.note(self, index, node, object, &adoption);
            notes.history.note(self, index, node, object, &adoption);
        }
        notes.anchors.note(index, node, object);
        if is_in_scope && self.criteria.wants(Check::DeadRoute) {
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
