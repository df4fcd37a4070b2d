//! The checks for objects that are left over, whether or not ownerstamp is installed.

mod autoscalers;
mod claims;
mod conventions;
mod helm;
mod jobs;
mod mentions;
mod namespaces;
mod pods;
mod quantity;
mod rbac;
mod rollouts;
mod selectors;
mod unused;
mod uses;
mod volumes;
mod webhooks;
mod words;

pub(super) use jobs::runs_again;

use std::collections::HashSet;

use jiff::Timestamp;

use super::{Check, Finding, Fix, Scene};
use crate::{
    anchor::{AnchorSpec, AnchorStatus, State},
    decide::our_references,
    inventory::{Failure, Gap, Graph, Index, Node, Observation},
    kinds::Kind,
    names,
    object::Object,
    usage::{Target, UsedKind, User},
    values::{DeleteWith, OwnerId, is_never},
};

/// A namespace, and a name in it.
type Key = (Option<Box<str>>, Box<str>);

/// An object as it passes.
pub(super) struct Seen<'a> {
    pub index: Index,
    pub node: &'a Node,
    pub object: &'a Object<'a>,
    pub json: &'a str,
    /// Whether any check may report it. What it refers to counts in any case.
    pub is_in_scope: bool,
}

impl Seen<'_> {
    /// In scope, and nobody has said that it is meant to stay.
    fn is_unclaimed(&self) -> bool {
        let declared = self.object.annotation(names::DELETE_WITH).map(str::parse);
        self.is_in_scope
            && self.object.keep_marker().is_none()
            && !names::TRIGGERS.iter().any(|key| self.object.annotation(key).is_some_and(is_never))
            && !matches!(declared, Some(Ok(DeleteWith::Nothing)))
    }

    /// Unclaimed, and without an owner of someone else's, which would take it along.
    fn is_suspect(&self) -> bool {
        let ours = || our_references(self.object).count();
        (self.node.references.is_empty() || self.node.references.len() == ours()) && self.is_unclaimed()
    }
}

/// The parts that no chosen check needs are `None`, and cost no reads.
pub(super) struct Notes {
    pods: Option<pods::Notes>,
    uses: Option<uses::Uses>,
    unused: Option<unused::Notes>,
    selectors: Option<selectors::Notes>,
    autoscalers: Option<autoscalers::Notes>,
    rbac: Option<rbac::Notes>,
    volumes: Option<volumes::Notes>,
    webhooks: Option<webhooks::Notes>,
    namespaces: Option<namespaces::Notes>,
    jobs: Option<jobs::Notes>,
    rollouts: Option<rollouts::Notes>,
    releases: helm::Releases,
}

impl Notes {
    pub async fn start(scene: &Scene<'_>) -> Result<Self, Failure> {
        fn when<T: Default>(is_needed: bool) -> Option<T> {
            is_needed.then(T::default)
        }
        let wants = |check| scene.criteria.wants(check);
        // Whether an object is unused depends on the rest of its application too.
        let by_names = scene.criteria.wants_any(&unused::CHECKS);
        let by_labels = by_names || wants(Check::DeadService) || wants(Check::DeadBudget);
        Ok(Self {
            pods: when(wants(Check::TerminatedPod) || wants(Check::OwnerlessReplicaSet)),
            uses: when(by_labels || wants(Check::Held)),
            unused: if by_names { Some(unused::Notes::start(scene).await?) } else { None },
            selectors: when(by_labels),
            autoscalers: when(by_names || wants(Check::DeadAutoscaler)),
            rbac: when(by_labels || wants(Check::DeadBinding)),
            volumes: when(wants(Check::ReleasedVolume)),
            webhooks: when(wants(Check::DeadWebhook) || wants(Check::IdleNamespace)),
            namespaces: when(wants(Check::IdleNamespace)),
            jobs: when(wants(Check::FinishedJob)),
            rollouts: when(wants(Check::StuckRollout) || wants(Check::OldHistory)),
            releases: helm::Releases::default(),
        })
    }

    /// Whether the metadata of this kind is not enough.
    pub fn needs_whole(&self, scene: &Scene, kind: &Kind) -> bool {
        (self.uses.is_some() && uses::reads(scene, kind))
            || (self.unused.is_some() && mentions::reads(kind))
            || (self.selectors.is_some() && selectors::reads(kind))
            || (self.autoscalers.is_some() && autoscalers::reads(kind))
            || (self.rbac.is_some() && rbac::reads(kind))
            || (self.jobs.is_some() && kind.is_workload())
            || (self.volumes.is_some() && volumes::reads(kind))
            || (self.webhooks.is_some() && webhooks::reads(kind))
            || (self.namespaces.is_some() && namespaces::reads(kind))
    }

    pub fn note(&mut self, scene: &Scene, seen: &Seen) {
        self.pods.iter_mut().for_each(|it| it.note(seen));
        self.uses.iter_mut().for_each(|it| it.note(scene, seen));
        self.unused.iter_mut().for_each(|it| it.note(seen));
        self.selectors.iter_mut().for_each(|it| it.note(seen));
        self.autoscalers.iter_mut().for_each(|it| it.note(scene, seen));
        self.rbac.iter_mut().for_each(|it| it.note(seen));
        self.volumes.iter_mut().for_each(|it| it.note(seen));
        self.webhooks.iter_mut().for_each(|it| it.note(seen));
        self.namespaces.iter_mut().for_each(|it| it.note(scene, seen));
        self.jobs.iter_mut().for_each(|it| it.note(seen));
        self.rollouts.iter_mut().for_each(|it| it.note(seen));
        self.releases.note(seen);
    }

    /// One of the workloads that need this object to start.
    pub fn user_of(&self, node: &Node) -> Option<&User> {
        let kind = UsedKind::of(&node.kind).filter(|kind| kind.is_needed_by_pods())?;
        let target = Target { kind, name: node.name.to_string(), selector: None };
        self.uses.as_ref()?.users_of(node.namespace.as_deref(), &target)?.first().copied()
    }

    pub async fn find(
        self,
        scene: &Scene<'_>,
        graph: &mut Graph,
        gaps: &mut Vec<Gap>,
    ) -> Result<Vec<Finding>, Failure> {
        let mut findings = Vec::new();
        if let Some(autoscalers) = &self.autoscalers {
            findings.extend(autoscalers.find(scene, graph).await?);
        }
        if let (Some(selectors), Some(uses), Some(rbac)) = (self.selectors, &self.uses, &self.rbac) {
            gaps.extend(uses.gaps());
            findings.extend(selectors.find(scene, graph, uses, rbac));
        }
        let tools = self.releases.after(graph, &findings);
        if let (Some(unused), Some(uses), Some(rbac), Some(autoscalers)) =
            (self.unused, self.uses, &self.rbac, &self.autoscalers)
        {
            let evidence = unused::Evidence { scene, graph, uses: &uses, rbac, autoscalers, tools: &tools };
            findings.extend(unused.find(&evidence, gaps).await?);
        }
        findings.extend(self.jobs.iter().flat_map(|jobs| jobs.find(scene, graph, &tools)));
        if let Some(rbac) = self.rbac.filter(|_| scene.criteria.wants(Check::DeadBinding)) {
            findings.extend(rbac.dead_bindings(scene, graph).await?);
        }
        if let Some(webhooks) = self.webhooks.as_ref().filter(|_| scene.criteria.wants(Check::DeadWebhook)) {
            findings.extend(webhooks.find(scene, graph).await?);
        }
        findings.extend(self.volumes.iter().flat_map(|volumes| volumes.find(scene, graph)));
        findings.extend(self.rollouts.iter().flat_map(|rollouts| rollouts.find(scene, graph)));
        findings.extend(self.releases.old_revisions(scene, graph));
        findings.retain(|it| {
            scene.is_old(it.since.or(graph[it.object].created))
                && (it.check == Check::UnusedClaim || !goes_by_its_tie(graph, it.object))
        });

        if let Some((namespaces, webhooks)) = self.namespaces.zip(self.webhooks) {
            let idle = namespaces.find(scene, graph, &webhooks, &findings).await?;
            findings.extend(idle);
        }
        if let Some(pods) = self.pods {
            let piles = pods::find(scene, graph, pods, &findings, gaps).await?;
            findings.extend(piles);
        }
        Ok(findings)
    }
}

/// Whether we will delete it in time. An Anchor may wait for ever for an owner or a first use, or be held.
fn goes_by_its_tie(graph: &Graph, index: Index) -> bool {
    let is_stalled = |(spec, status): &(AnchorSpec, AnchorStatus)| {
        let follows_owners = !spec.owners.is_empty() && status.state != State::Waiting;
        let will_expire = status.expiry.as_ref().is_some_and(|it| it.at.is_some() || it.used_by.is_some());
        status.held.is_some() || !(follows_owners || will_expire)
    };
    let node = &graph[index];
    node.is_tied
        && !node.references.iter().filter_map(|it| graph[graph.with_uid(&it.uid)?].anchor()).any(is_stalled)
}

impl Scene<'_> {
    /// Whether something of this time is past `--older-than`.
    pub(super) fn is_old(&self, since: Option<Timestamp>) -> bool {
        let least = i64::from(self.criteria.thresholds.older_than.0);
        // The API server's clock may be ahead of this one.
        least == 0 || since.is_some_and(|since| Timestamp::now().duration_since(since).as_secs() >= least)
    }

    /// A finding whose cure is to delete the object.
    fn left_over(&self, check: Check, graph: &Graph, index: Index, reason: impl Into<String>) -> Finding {
        let node = &graph[index];
        let cure = self.shell.kubectl(&["delete", &node.short()], node.namespace.as_deref());
        check.finds(index, reason, cure).fixed_by(Fix::Delete)
    }

    /// Those of these objects that the lists lacked, and that a second look shows to be gone.
    async fn gone<'i>(
        &self,
        graph: &Graph,
        ids: impl IntoIterator<Item = &'i OwnerId>,
    ) -> Result<HashSet<OwnerId>, Failure> {
        let missing = ids.into_iter().filter(|id| graph.named(id).is_none()).cloned();
        let seen = self.survey.look_up(missing).await?;
        Ok(seen.into_iter().filter(|(_, it)| *it == Observation::Gone).map(|(id, _)| id).collect())
    }

    /// Whether every kind that `is_needed` picks was listed to its end.
    fn has_listed(&self, graph: &Graph, is_needed: impl Fn(&Kind) -> bool) -> bool {
        !self.survey.kinds(self.criteria.namespace).any(|kind| is_needed(kind) && graph.could_not_list(kind))
    }
}

/// `Service shop/web does not exist`.
fn do_not_exist(ids: &[OwnerId]) -> String {
    format!("{} {} not exist", OwnerId::list(ids), if ids.len() == 1 { "does" } else { "do" })
}
