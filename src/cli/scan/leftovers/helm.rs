//! Helm's records of its releases: the revisions that pile up, and which objects a deployment tool still wants.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    rc::Rc,
};

use super::{Check, Finding, Scene, Seen};
use crate::{
    inventory::{Graph, Index},
    kinds::Kind,
    object::Object,
    values::OwnerId,
};

const RELEASE_NAME: &str = "meta.helm.sh/release-name";
const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";
/// Flux may keep a release's records in another namespace.
const FLUX_RELEASE: &str = "helm.toolkit.fluxcd.io/name";
const REVISIONS_KEPT: usize = 3;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Release {
    namespace: Box<str>,
    name: Box<str>,
}

struct Revision {
    index: Index,
    number: u64,
    status: Box<str>,
    is_suspect: bool,
}

enum Source {
    Helm(Rc<Release>),
    /// Helm does not say which release a hook is of.
    Hook,
    OtherTool,
}

#[derive(Default)]
pub(super) struct Releases {
    revisions: HashMap<Release, Vec<Revision>>,
    sources: HashMap<Index, Source>,
    named: HashSet<Rc<Release>>,
    with_workloads: HashSet<Rc<Release>>,
}

/// What the deployment tools still want.
pub(super) struct Tools<'a> {
    releases: &'a Releases,
    graph: &'a Graph,
    half_removed: HashSet<&'a Release>,
    with_releases: HashSet<&'a str>,
}

/// Helm keeps its records in Secrets, or in ConfigMaps if told to.
pub(super) fn is_record(object: &Object) -> bool {
    object.label("owner").is_some_and(|owner| owner == "helm" || owner == "TILLER")
}

impl Releases {
    pub fn note(&mut self, seen @ Seen { node, object, .. }: &Seen) {
        if node.kind.is("", "Secret") || node.kind.is("", "ConfigMap") {
            self.note_record(seen);
        }
        let release = object.annotation(RELEASE_NAME).zip(object.annotation(RELEASE_NAMESPACE));
        let source = match (object.tracker(), release) {
            _ if node.controller().is_some() => return,
            (Some(RELEASE_NAME), Some((name, namespace))) if object.label(FLUX_RELEASE).is_none() => {
                let release = Release { namespace: namespace.into(), name: name.into() };
                let release = self.named.get(&release).cloned().unwrap_or_else(|| Rc::new(release));
                self.named.insert(Rc::clone(&release));
                if node.kind.is_workload() || node.kind.is("batch", "CronJob") {
                    self.with_workloads.insert(Rc::clone(&release));
                }
                Source::Helm(release)
            }
            (Some(_), _) => Source::OtherTool,
            (None, _) if object.annotation("helm.sh/hook").is_some() => Source::Hook,
            (None, _) => return,
        };
        self.sources.insert(seen.index, source);
    }

    fn note_record(&mut self, seen @ Seen { node, object, .. }: &Seen) -> Option<()> {
        let (name, number) = (object.label("name")?, object.label("version")?.parse().ok()?);
        if is_record(object) && *node.name == format!("sh.helm.release.v1.{name}.v{number}") {
            let release = Release { namespace: node.namespace.clone()?, name: name.into() };
            let status = object.label("status")?.into();
            let revision = Revision { index: seen.index, number, status, is_suspect: seen.is_suspect() };
            self.revisions.entry(release).or_default().push(revision);
        }
        Some(())
    }

    /// `dead` are the findings that show a workload to be missing.
    pub fn after<'a>(&'a self, graph: &'a Graph, dead: &[Finding]) -> Tools<'a> {
        let half_removed = dead.iter().filter_map(|it| match self.sources.get(&it.object)? {
            Source::Helm(release) if !self.with_workloads.contains(release) => Some(&**release),
            _ => None,
        });
        let with_releases = self.revisions.keys().filter(|it| self.is_installed(it)).map(|it| &*it.namespace);
        Tools {
            releases: self,
            graph,
            half_removed: half_removed.collect(),
            with_releases: with_releases.collect(),
        }
    }

    fn is_installed(&self, release: &Release) -> bool {
        let newest = self.revisions.get(release).and_then(|all| all.iter().max_by_key(|it| it.number));
        newest.is_some_and(|it| &*it.status != "uninstalled")
    }

    pub fn old_revisions(&self, scene: &Scene, graph: &Graph) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (release, revisions) in self.revisions.iter().filter(|_| scene.criteria.wants(Check::HelmHistory))
        {
            let mut revisions = Vec::from_iter(revisions);
            revisions.sort_by_key(|it| Reverse(it.number));
            let superseded = revisions.iter().enumerate().filter(|(_, it)| &*it.status == "superseded");
            // After failed upgrades, the last one that worked may be further back.
            for (_, old) in superseded.skip(1).filter(|(place, it)| *place >= REVISIONS_KEPT && it.is_suspect)
            {
                let (name, newest) = (&release.name, revisions[0].number);
                let reason = format!(
                    "revision {} of release {name}, which is at {newest}; helm upgrade --history-max {REVISIONS_KEPT} keeps fewer",
                    old.number
                );
                findings.push(scene.left_over(Check::HelmHistory, graph, old.index, reason));
            }
        }
        findings
    }
}

impl Tools<'_> {
    /// Whether the object is part of something that a tool keeps deployed, and so is meant to be there.
    pub fn still_deploy(&self, index: Index) -> bool {
        match self.releases.sources.get(&index) {
            None => false,
            Some(Source::OtherTool) => true,
            Some(Source::Hook) => match self.graph[index].namespace.as_deref() {
                Some(namespace) => self.with_releases.contains(namespace) || !self.sees_records_in(namespace),
                None => true,
            },
            Some(Source::Helm(release)) => {
                !self.half_removed.contains(&**release)
                    && (self.releases.is_installed(release) || !self.sees_records_in(&release.namespace))
            }
        }
    }

    /// Other tools than Helm are often told not to prune.
    pub fn may_not_prune(&self, index: Index) -> bool {
        matches!(self.releases.sources.get(&index), Some(Source::OtherTool))
    }

    fn sees_records_in(&self, namespace: &str) -> bool {
        let secret = Kind::guess("", "v1", "Secret", true);
        self.graph.would_hold(&OwnerId::new(&secret, Some(namespace), ""))
    }
}
