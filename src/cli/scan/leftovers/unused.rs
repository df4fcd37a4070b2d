//! ConfigMaps, Secrets, PVCs, ServiceAccounts and roles that nothing uses and nothing names.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use super::{
    Check, Finding, Key, Scene, Seen, autoscalers,
    claims::StatefulSets,
    conventions, goes_by_its_tie,
    helm::Tools,
    mentions::{self, Unnamed},
    quantity, rbac,
    uses::Uses,
    webhooks,
};
use crate::{
    cli::scan::{Size, spared::Ownership},
    inventory::{Failure, Gap, Graph, Index, Query},
    kinds::Kind,
    object::Object,
    usage::{Target, UsedKind, is_storage, kustomize_hash},
    values::OwnerId,
};

pub(super) const CHECKS: [Check; 4] =
    [Check::UnusedConfig, Check::UnusedClaim, Check::UnusedAccount, Check::UnusedRole];

/// Any other type of Secret is there for the software that defined it. The type is not in the metadata.
const SPECIAL_TYPES: &str = "type!=Opaque,type!=kubernetes.io/tls,type!=kubernetes.io/dockerconfigjson,\
    type!=kubernetes.io/dockercfg,type!=kubernetes.io/basic-auth,type!=kubernetes.io/ssh-auth";

#[derive(Default)]
pub(super) struct Notes {
    unnamed: Unnamed,
    suspects: Vec<Suspect>,
    stateful_sets: StatefulSets,
    /// By namespace and name, the applications that have a workload.
    applications: HashSet<Key>,
    gaps: Vec<Gap>,
}

struct Suspect {
    index: Index,
    check: Check,
    applications: Box<[Box<str>]>,
    size: Option<Size>,
    is_tracked: bool,
    is_of_a_stateful_set: bool,
    has_an_owner: bool,
}

pub(super) struct Evidence<'a> {
    pub scene: &'a Scene<'a>,
    pub graph: &'a Graph,
    pub uses: &'a Uses,
    pub rbac: &'a rbac::Notes,
    pub autoscalers: &'a autoscalers::Notes,
    pub tools: &'a Tools<'a>,
}

/// A finding, and whether an object of a kind that could not be read might contradict it.
struct Verdict {
    finding: Finding,
    rests_on_all_kinds: bool,
}

fn check_of(kind: &Kind) -> Option<Check> {
    match UsedKind::of(kind) {
        Some(UsedKind::ConfigMap | UsedKind::Secret) => Some(Check::UnusedConfig),
        Some(UsedKind::Claim) => Some(Check::UnusedClaim),
        Some(UsedKind::ServiceAccount) => Some(Check::UnusedAccount),
        _ => rbac::is_role(kind).then_some(Check::UnusedRole),
    }
}

impl Notes {
    /// Lists the names to look out for. So an object is only reported if it was there before its users were read.
    pub async fn start(scene: &Scene<'_>) -> Result<Self, Failure> {
        let (namespace, mut unnamed) = (scene.criteria.namespace, Unnamed::default());
        let kinds = scene.survey.kinds(namespace);
        let lists = kinds.filter(|kind| check_of(kind).is_some_and(|check| scene.criteria.wants(check)));
        let note = |kind: &Arc<Kind>, object: &Object, _: &str| {
            if scene.is_old(object.created()) && !conventions::needs_no_reference(kind, object) {
                unnamed.add(kind, object);
            }
        };
        let query = Query { namespace, ..Query::default() };
        let gaps = scene.survey.list(lists.map(|kind| (kind, query)), note).await?;
        Ok(Self { unnamed, gaps, ..Self::default() })
    }

    pub fn note(&mut self, seen @ Seen { node, object, .. }: &Seen) {
        self.unnamed.note(&node.kind, object);
        self.stateful_sets.note(seen);
        if node.kind.is_workload() {
            let names = conventions::applications(object);
            self.applications.extend(names.map(|name| (node.namespace.clone(), name.into())));
        }
        let Some(check) = check_of(&node.kind) else { return };
        // A StatefulSet's retention policy can make it the owner of a claim that it no longer uses.
        let is_of_a_set =
            || node.kind.is_claim() && node.references.iter().any(|it| it.kind == "StatefulSet");
        let has_an_owner = !seen.is_suspect();
        if self.unnamed.holds(node) && (!has_an_owner || (is_of_a_set() && seen.is_unclaimed())) {
            self.suspects.push(Suspect {
                index: seen.index,
                check,
                applications: conventions::applications(object).map(Into::into).collect(),
                // One that is not bound takes no storage.
                size: object.at(&["spec", "volumeName"]).and_then(|_| quantity::storage(object)),
                is_tracked: object.tracker().is_some(),
                is_of_a_stateful_set: node.kind.is_claim() && object.is_a_controllers_claim(),
                has_an_owner,
            });
        }
    }

    pub async fn find(
        mut self,
        evidence: &Evidence<'_>,
        gaps: &mut Vec<Gap>,
    ) -> Result<Vec<Finding>, Failure> {
        let Evidence { scene, graph, .. } = *evidence;
        let mut verdicts = self.judge(evidence);
        let mut unread = Vec::from_iter(graph.gaps.iter().filter(|gap| can_name(scene, gap)).cloned());
        unread.extend(webhooks::apis_that_are_down(scene, graph).await?);
        let mut is_partial = false;
        if let Some(namespace) = scene.criteria.namespace.filter(|_| !verdicts.is_empty()) {
            // Whoever may read only the namespace is told so in each reason.
            let (forbidden, failed): (Vec<_>, Vec<_>) =
                self.read_elsewhere(scene, namespace).await?.into_iter().partition(Gap::is_forbidden);
            is_partial = !forbidden.is_empty();
            unread.extend(failed.iter().filter(|gap| can_name(scene, gap)).cloned());
            self.gaps.extend(failed);
        }
        verdicts.retain(|it| self.unnamed.holds(&graph[it.finding.object]));
        self.spare_special_secrets(scene, graph, &mut verdicts).await?;

        let (mut findings, mut withheld) = (Vec::new(), BTreeSet::new());
        for Verdict { mut finding, rests_on_all_kinds } in verdicts {
            if rests_on_all_kinds && !unread.is_empty() {
                withheld.insert(finding.check);
                continue;
            }
            if rests_on_all_kinds && is_partial {
                finding.reason += ", as far as your rights show outside the namespace";
            }
            findings.push(finding);
        }
        for check in withheld {
            let cause = format!("{} could not be read, and may name what seems unused", unread[0].what);
            self.gaps.push(Gap { what: check.code().into(), cause });
        }
        self.gaps.retain(|gap| !gaps.iter().any(|known| known.what == gap.what));
        gaps.append(&mut self.gaps);
        Ok(findings)
    }

    fn judge(&self, evidence: &Evidence) -> Vec<Verdict> {
        let Evidence { scene, graph, rbac, tools, .. } = *evidence;
        let (bound, ownership) = (rbac.bound_roles(), Ownership::of(graph));
        let readers = rbac.namespaces_that_read_config(graph);
        let knows_uses = Uses::are_complete(scene, graph);
        let knows_bindings = scene.has_listed(graph, rbac::reads);
        let judge = |suspect: &Suspect| {
            let node = &graph[suspect.index];
            let is_generated = suspect.check == Check::UnusedConfig && kustomize_hash(&node.name).is_some();
            let is_wanted =
                tools.still_deploy(suspect.index) && !(is_generated && tools.may_not_prune(suspect.index));
            // Controllers read their own settings through the API, under names that are compiled in.
            let may_be_read = || {
                let is_running =
                    |name: &_| self.applications.contains(&(node.namespace.clone(), Box::clone(name)));
                (!knows_bindings || node.namespace.as_deref().is_some_and(|it| readers.contains(it)))
                    && suspect.applications.iter().any(is_running)
            };
            if is_wanted || !self.unnamed.holds(node) || ownership.owns_others(suspect.index) {
                return None;
            }
            match suspect.check {
                Check::UnusedRole => knows_bindings.then(|| unbound(evidence, suspect, &bound))?,
                Check::UnusedConfig if !is_generated && may_be_read() => None,
                _ => knows_uses.then(|| self.unused(evidence, suspect, is_generated))?,
            }
        };
        self.suspects.iter().filter_map(judge).collect()
    }

    fn unused(&self, evidence: &Evidence, suspect: &Suspect, is_generated: bool) -> Option<Verdict> {
        let Evidence { scene, graph, uses, .. } = *evidence;
        let node = &graph[suspect.index];
        let target = Target { kind: UsedKind::of(&node.kind)?, name: node.name.to_string(), selector: None };
        let users = uses.users_of(node.namespace.as_deref(), &target)?;
        let finds = |reason: &str| Finding {
            size: suspect.size,
            ..scene.left_over(suspect.check, graph, suspect.index, reason)
        };
        if !users.is_empty() {
            let reason = node.kind.is_claim().then(|| self.stateful_sets.left(evidence, node, &users))??;
            return Some(Verdict { finding: finds(&reason), rests_on_all_kinds: false });
        }
        if suspect.has_an_owner || goes_by_its_tie(graph, suspect.index) {
            return None;
        }
        let preset = is_generated
            .then_some("generated-config")
            .or(suspect.is_of_a_stateful_set.then_some("statefulset-claims"));
        let finding = Finding {
            preset: preset.filter(|_| !suspect.is_tracked),
            ..finds(match suspect.check {
                Check::UnusedAccount => {
                    "no workload uses it, though a binding may name it and a CI system may hold its token"
                }
                _ => "no workload uses it, and no other object names it",
            })
        };
        // Only what was applied together with a generated object knows its name.
        Some(Verdict { finding, rests_on_all_kinds: !is_generated })
    }

    /// A volume, a cluster-scoped custom resource or a controller in another namespace can name an object too.
    async fn read_elsewhere(&mut self, scene: &Scene<'_>, namespace: &str) -> Result<Vec<Gap>, Failure> {
        let others = format!("metadata.namespace!={namespace}");
        let query = |kind: &Kind| Query {
            fields: kind.namespaced.then_some(&*others),
            whole: mentions::reads(kind),
            ..Query::default()
        };
        let lists = scene.survey.kinds(None).map(|kind| (kind, query(kind)));
        scene.survey.list(lists, |kind, object, _| self.unnamed.note(kind, object)).await
    }

    async fn spare_special_secrets(
        &mut self,
        scene: &Scene<'_>,
        graph: &Graph,
        verdicts: &mut Vec<Verdict>,
    ) -> Result<(), Failure> {
        let is_secret = |it: &Verdict| graph[it.finding.object].kind.is("", "Secret");
        let query =
            Query { namespace: scene.criteria.namespace, fields: Some(SPECIAL_TYPES), ..Query::default() };
        let kind = scene.survey.catalog.get("", "Secret").filter(|_| verdicts.iter().any(is_secret));
        let mut special = HashSet::new();
        let note = |_: &_, secret: &Object, _: &str| {
            special.extend(secret.meta.uid.as_deref().and_then(|uid| graph.with_uid(uid)));
        };
        let gaps = scene.survey.list(kind.map(|kind| (kind, query)), note).await?;
        verdicts.retain(|it| !is_secret(it) || (gaps.is_empty() && !special.contains(&it.finding.object)));
        self.gaps.extend(gaps);
        Ok(())
    }
}

fn unbound(evidence: &Evidence, suspect: &Suspect, bound: &HashSet<&OwnerId>) -> Option<Verdict> {
    let Evidence { scene, graph, rbac, .. } = *evidence;
    let node = &graph[suspect.index];
    let is_used = bound.contains(&node.id()) || (!node.kind.namespaced && rbac.is_aggregated(suspect.index));
    let reason = "nothing binds or aggregates it, and no other object names it";
    (!is_used).then(|| Verdict {
        finding: scene.left_over(Check::UnusedRole, graph, suspect.index, reason),
        rests_on_all_kinds: true,
    })
}

/// Whether objects of the kind that could not be listed are apt to name what no workload uses.
fn can_name(scene: &Scene, gap: &Gap) -> bool {
    scene.survey.kinds(None).filter(|kind| kind.resource_name() == gap.what).any(|kind| {
        mentions::is_foreign(kind) || is_storage(kind) || check_of(kind) == Some(Check::UnusedConfig)
    })
}
