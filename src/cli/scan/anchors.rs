//! Anchors that wait in vain, that are kept although they are due, or that nothing uses.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};

use super::{Check, Finding, Fix, Scene};
use crate::{
    anchor::{AnchorSpec, AnchorStatus, State},
    cli::deadline,
    inventory::{Failure, Graph, Index, Node, Query},
    names,
    object::Object,
    policy::is_route,
    values::OwnerId,
};

/// A longer command would not be read. The next scan names the rest.
const MOST_NAMED: usize = 20;
const TIME_TO_REMOVE: SignedDuration = SignedDuration::from_mins(2);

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
    let age = i64::from(scene.criteria.thresholds.anchor_age.0);
    let is_old = |time: Timestamp| Timestamp::now().duration_since(time).as_secs() >= age;
    let (mut findings, mut unused) = (Vec::new(), Vec::new());
    for (index, created) in notes.0 {
        let (node, dependents) = (&graph[index], graph.dependents(index));
        let Some((spec, status)) = node.anchor() else { continue };
        let since = status.since.as_ref().map_or(created, |since| since.0);
        if dependents.is_empty() {
            let deadline = status.expiry.as_deref();
            // The server removes an Anchor that its object has given up, unless it is down.
            let is_being_removed = (deadline.and_then(|it| it.withdrawn_at.as_ref()))
                .is_some_and(|since| Timestamp::now().duration_since(since.0) < TIME_TO_REMOVE);
            unused.extend((is_old(created) && !is_being_removed).then_some(index));
        } else if let Some(finding) = held(scene, graph, index, spec, status, is_old(since)) {
            findings.push(finding);
        } else if status.state == State::Waiting && is_old(since) && !spec.owners.is_empty() {
            let expires = spec
                .expiry
                .as_deref()
                .map(|expiry| format!(", which otherwise expires {}", deadline::of_anchor(expiry)));
            // Releasing a dead route or autoscaler would opt it out, and hide it for good.
            let serve_the_owner =
                spec.rule.is_some() || dependents.iter().all(|it| is_route(&graph[*it].kind));
            let namespace = node.namespace.as_deref();
            let (advice, cure) = if serve_the_owner {
                let words = with_dependents(&["delete", "--interactive"], graph, index);
                (
                    "if that is gone for good, what depends on it is left over",
                    scene.shell.kubectl(&words, namespace),
                )
            } else {
                let words = with_dependents(&["release", "--apply"], graph, index);
                (
                    "create that, correct the owner's name, or release what depends on it",
                    scene.shell.ownerstamp(&words, namespace),
                )
            };
            let owners = OwnerId::list(&spec.owners);
            let reason = format!(
                "it has waited for {owners} since {since:.0}; {advice}{}",
                expires.unwrap_or_default()
            );
            findings.push(Check::WaitingAnchor.finds(index, reason, cure));
        }
    }
    if !unused.is_empty()
        && scene.criteria.wants(Check::UnusedAnchor)
        && graph.gaps.is_empty()
        && scene.survey.hidden_group().is_none()
        && let Some(used) = used_now(scene).await?
    {
        for index in unused.into_iter().filter(|index| !used.contains(&*graph[*index].uid)) {
            let node = &graph[index];
            let cure = scene
                .shell
                .kubectl(&["delete", "--cascade=orphan", &node.short()], node.namespace.as_deref());
            let reason = match node.anchor().is_some_and(|(spec, _)| spec.expiry.is_some()) {
                true => "no object references it, so its deadline deletes nothing",
                false => "no object references it",
            };
            findings.push(Check::UnusedAnchor.finds(index, reason, cure).fixed_by(Fix::DeleteOrphaning));
        }
    }
    Ok(findings)
}

fn with_dependents(command: &[&str], graph: &Graph, anchor: Index) -> Vec<String> {
    let names = graph.dependents(anchor).iter().take(MOST_NAMED).map(|it| graph[*it].short());
    command.iter().map(ToString::to_string).chain(names).collect()
}

fn held(
    scene: &Scene,
    graph: &Graph,
    index: Index,
    spec: &AnchorSpec,
    status: &AnchorStatus,
    is_old: bool,
) -> Option<Finding> {
    let (shell, namespace) = (scene.shell, graph[index].namespace.as_deref());
    let unconfirmed = spec.owners.iter().filter_map(|id| Some(&graph[graph.named(id)?])).find_map(|owner| {
        let below = owner.unconfirmed_prune_below.filter(|below| !status.is_kept_by(spec, Some(*below)))?;
        Some((owner, below)).filter(|_| status.state == State::Bound)
    });
    let holds_the_deadline =
        status.held.is_some() && status.held == status.expiry.as_ref().and_then(|it| it.held.clone());
    let unseen = if holds_the_deadline { Vec::new() } else { status.unseen(spec) };
    let (reason, cure) = match (&status.held, &unseen[..], unconfirmed) {
        (held, [owner, ..], _) if held.is_some() || (is_old && status.state == State::Bound) => (
            format!(
                "{owner} has never been seen to exist; create it, or take it out of {}",
                names::DELETE_WITH
            ),
            shell.kubectl(&with_dependents(&["edit"], graph, index), namespace),
        ),
        (Some(why), ..) => {
            let cure = match spec.rule.as_ref().or_else(|| spec.expiry.as_ref()?.rule.as_ref()) {
                Some(_) => shell.ownerstamp(&with_dependents(&["adopt", "--apply"], graph, index), namespace),
                None => shell.kubectl(&["describe", &graph[index].short()], namespace),
            };
            let what = if holds_the_deadline { "its object does not expire" } else { "its dependents stay" };
            (format!("{what} while {why}"), cure)
        }
        (None, _, Some((owner, below))) => {
            let annotate = |change: String| {
                shell.kubectl(&["annotate", &owner.short(), &change], owner.namespace.as_deref())
            };
            let key = names::PRUNE_BELOW;
            (
                format!(
                    "the prune-below of {} does not count, as ownerstamp did not see it raised",
                    owner.id()
                ),
                format!("{} && {}", annotate(format!("{key}-")), annotate(format!("{key}={below}"))),
            )
        }
        (None, _, None) => return None,
    };
    Some(Check::Held.finds(index, reason, cure))
}

/// The owners of objects with our owner label, which any has that came after its kind was listed.
async fn used_now(scene: &Scene<'_>) -> Result<Option<HashSet<String>>, Failure> {
    let namespace = scene.criteria.namespace;
    let query = Query { namespace, labels: Some(names::OWNER_KIND), ..Query::default() };
    let lists = scene.survey.kinds(namespace).map(|kind| (kind, query));
    let mut used = HashSet::new();
    let gaps = scene
        .survey
        .list(lists, |_, object, _| used.extend(object.references().iter().map(|it| it.uid.clone())))
        .await?;
    Ok(gaps.is_empty().then_some(used))
}
