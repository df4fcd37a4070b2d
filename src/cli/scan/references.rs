//! Owner references that the garbage collector does not act on.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{Check, Finding, Scene, leftovers};
use crate::{
    anchor::State,
    inventory::{Failure, Graph, Index, Node, Observation, Tombstone},
    kinds::{Catalog, split_api_version},
    object::OwnerReference,
    values::OwnerId,
};

/// Time for the garbage collector to deal with an owner that has only just gone.
const GRACE: Duration = Duration::from_secs(3);

/// The most that the garbage collector waits between two tries.
const LONGEST_BACKOFF: SignedDuration = SignedDuration::from_secs(1000);

enum Doubt {
    Missing(OwnerId),
    Unreachable(&'static str),
}

fn doubt(graph: &Graph, node: &Node, reference: &OwnerReference) -> Option<Doubt> {
    match graph.target(node, reference) {
        Err(cause) => Some(Doubt::Unreachable(cause)),
        Ok(id) if graph.named(&id).is_some_and(|owner| *graph[owner].uid == reference.uid) => None,
        Ok(_) if graph.tombstone(node, reference).is_some_and(|it| counts_down_again(it, node)) => None,
        Ok(id) => Some(Doubt::Missing(id)),
    }
}

/// Whether the last check found the object renewed. It then goes at its new deadline, by the tombstone.
fn counts_down_again(Tombstone { anchor: (spec, status), created }: &Tombstone, node: &Node) -> bool {
    let Some((expiry, time)) = spec.expiry.as_deref().zip(status.expiry.as_deref()) else { return false };
    status.state != State::Leaving
        && expiry.is_for(time, &node.name)
        && time.held.is_none()
        && time
            .at
            .as_ref()
            .is_some_and(|at| at.0 > *created && Timestamp::now().duration_since(at.0) < LONGEST_BACKOFF)
}

pub(super) async fn find(
    scene: &Scene<'_>,
    graph: &Graph,
    in_scope: &[bool],
    leftovers: &leftovers::Notes,
) -> Result<Vec<Finding>, Failure> {
    let doubts = |index: Index| graph[index].references.iter().map(move |it| doubt(graph, &graph[index], it));
    let missing = |index| {
        doubts(index).filter_map(|it| if let Some(Doubt::Missing(id)) = it { Some(id) } else { None })
    };
    let is_wanted = |index: Index| in_scope[index] || (graph[index].is_tied && !graph[index].is_terminating);
    let is_doubted = |index: &Index| is_wanted(*index) && doubts(*index).any(|doubt| doubt.is_some());
    let doubted: Vec<_> = (0..graph.nodes.len()).filter(is_doubted).collect();
    if doubted.is_empty() {
        return Ok(Vec::new());
    }
    let seen = scene.survey.look_up(doubted.iter().copied().flat_map(missing)).await?;
    let later = scene.survey.discover_again().await?;

    let finding = |index: Index| {
        let node = &graph[index];
        let (mut reasons, mut removals) = (Vec::new(), Vec::new());
        for (place, (reference, doubt)) in node.references.iter().zip(doubts(index)).enumerate() {
            let owner = format!("{} {}", reference.kind, reference.name);
            let (group, _) = split_api_version(&reference.api_version);
            reasons.push(match doubt {
                None => continue,
                // With one owner unknown, taking off the others' references could get the object deleted.
                Some(Doubt::Missing(id)) => match seen.get(&id)? {
                    Observation::Here { uid, .. } if *uid == reference.uid => continue,
                    _ => format!("its owner {owner} is gone, but the garbage collector has not acted"),
                },
                Some(Doubt::Unreachable(cause)) => {
                    let serves = |catalog: &Catalog| catalog.referenced(reference).is_some();
                    let is_stale =
                        later.stale.contains(group) || scene.survey.stale.iter().any(|it| it == group);
                    if is_stale || serves(&later.catalog) != serves(&scene.survey.catalog) {
                        return None;
                    }
                    format!("it cannot go with {owner} ({}): {cause}", reference.api_version)
                }
            });
            let path = format!("/metadata/ownerReferences/{place}");
            removals.push([
                json!({"op": "test", "path": format!("{path}/uid"), "value": reference.uid}),
                json!({"op": "remove", "path": path}),
            ]);
        }
        let release =
            || scene.shell.ownerstamp(&["release", "--apply", &node.short()], node.namespace.as_deref());
        let is_refused = node.is_tied
            && removals.len() == node.references.len()
            && missing(index).count() == removals.len();
        if is_refused {
            // The last check leaves a tombstone of the object's own while it is, or lately was, in use.
            let spared = graph.tombstone_of(node, &node.uid).and_then(|it| it.anchor.1.expiry.as_deref());
            let user = leftovers.user_of(node).map(ToString::to_string).or_else(|| spared?.used_by.clone());
            let reason = match (user, spared) {
                (Some(user), _) => {
                    format!("it is due, but {user} uses it; it goes once nothing has used it for its delay")
                }
                (None, Some(_)) => "it is due, and goes once nothing has used it for its delay".into(),
                (None, None) => format!(
                    "{} is gone, and its delete is refused; a Kept Event says why, or else the last check is down, fails open, or leaves its kind or namespace out",
                    OwnerId::list(&Vec::from_iter(missing(index)))
                ),
            };
            return Some(Check::Held.finds(index, reason, release()));
        }
        let patch = json!(removals.into_iter().rev().flatten().collect::<Vec<_>>()).to_string();
        // The webhook puts back a reference of ours that a patch takes off.
        let cure = match node.is_tied && node.references.len() == 1 {
            true => release(),
            false => scene.shell.kubectl(
                &["patch", &node.short(), "--type", "json", "-p", &patch],
                node.namespace.as_deref(),
            ),
        };
        (!reasons.is_empty()).then(|| Check::BrokenReference.finds(index, reasons.join("; "), cure))
    };
    let findings: Vec<_> = doubted.into_iter().filter_map(finding).collect();
    if findings.iter().any(|it| missing(it.object).next().is_some()) {
        tokio::time::sleep(GRACE).await;
    }
    Ok(findings)
}
