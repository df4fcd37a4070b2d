//! What goes when one object is deleted.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::{Graph, Index, Installation, Node};
use crate::{
    anchor::{self, AnchorSpec, AnchorStatus, State},
    kinds::Kind,
    object::OwnerReference,
    values::OwnerId,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Fate {
    Goes,
    Stays,
}

/// An object that depends on one that goes.
pub struct Link {
    pub index: Index,
    /// 1 for those that depend on the deleted object itself.
    pub depth: usize,
    pub fate: Fate,
    /// Why it stays, or why it goes where no reference says so.
    pub why: Option<String>,
}

struct Fallout<'a> {
    graph: &'a Graph,
    installation: &'a Installation,
    root: Index,
    anchors_of: HashMap<Index, Vec<Index>>,
    gone: HashSet<Index>,
}

impl Graph {
    /// Everything that a background delete of `root` reaches, depth first and each object once.
    pub fn fallout(&self, root: Index, installation: &Installation) -> Vec<Link> {
        let mut anchors_of = HashMap::<_, Vec<_>>::new();
        for index in self.anchors() {
            let owners = self[index].anchor().into_iter().flat_map(|(spec, _)| &spec.owners);
            owners
                .filter_map(|id| self.named(id))
                .for_each(|owner| anchors_of.entry(owner).or_default().push(index));
        }
        let mut fallout =
            Fallout { graph: self, installation, root, anchors_of, gone: HashSet::from([root]) };
        let mut pending = vec![root];
        while let Some(owner) = pending.pop() {
            for (index, regardless) in fallout.reached_by(owner) {
                if (regardless.is_some() || fallout.keeper(index).is_none()) && fallout.gone.insert(index) {
                    pending.push(index);
                }
            }
        }
        fallout.links()
    }
}

impl Fallout<'_> {
    fn links(&self) -> Vec<Link> {
        let (mut links, mut shown) = (Vec::new(), HashSet::new());
        let mut pending = vec![(self.root, 0, None)];
        while let Some((index, depth, regardless)) = pending.pop() {
            if !shown.insert(index) {
                continue;
            }
            if self.gone.contains(&index) {
                pending.extend(
                    self.reached_by(index).into_iter().rev().map(|(next, why)| (next, depth + 1, why)),
                );
                links.push(Link { index, depth, fate: Fate::Goes, why: regardless.map(Into::into) });
            } else {
                links.push(Link { index, depth, fate: Fate::Stays, why: self.keeper(index) });
            }
        }
        links.split_off(1)
    }

    /// The objects that depend on `owner`, each with a reason where it goes whatever else owns it.
    fn reached_by(&self, owner: Index) -> Vec<(Index, Option<&'static str>)> {
        let (graph, node) = (self.graph, &self.graph[owner]);
        let all = |why, is_reached: &dyn Fn(&Node) -> bool| {
            let mut reached =
                Vec::from_iter((0..graph.nodes.len()).filter(|index| is_reached(&graph[*index])));
            reached.sort_by_key(|index| graph[*index].order());
            reached.into_iter().map(|index| (index, Some(why))).collect()
        };
        let mut reached = match (&*node.kind.group, &*node.kind.kind) {
            _ if node.is_absent() => Vec::new(),
            ("", "Namespace") => all("in the namespace", &|it| it.namespace.as_ref() == Some(&node.name)),
            ("apiextensions.k8s.io", "CustomResourceDefinition") => {
                all("of this kind", &|it| it.kind.resource_name() == *node.name)
            }
            ("", "Service") => {
                let endpoints = graph.named(&OwnerId { kind: "Endpoints".into(), ..node.id() });
                Vec::from_iter(endpoints.map(|index| (index, Some("the Service's endpoints"))))
            }
            _ => Vec::new(),
        };
        if !self.orphans(owner) {
            let anchors = self.anchors_of.get(&owner).into_iter().flatten();
            reached.extend(graph.dependents(owner).iter().chain(anchors).map(|index| (*index, None)));
        }
        reached
    }

    /// Whether the `orphan` finalizer keeps an object's dependents. The garbage collector and the removal of
    /// a CRD honour it; kubectl, the namespace controller and the Anchors' controller override it.
    fn orphans(&self, index: Index) -> bool {
        let node = &self.graph[index];
        let goes = |group, kind, name: &str| {
            let id = OwnerId::new(&Kind::guess(group, "v1", kind, false), None, name);
            self.graph.named(&id).is_some_and(|index| self.gone.contains(&index))
        };
        if node.anchor().is_some() {
            return goes("apiextensions.k8s.io", "CustomResourceDefinition", &node.kind.resource_name());
        }
        node.has_orphan_finalizer
            && index != self.root
            && !node.namespace.as_deref().is_some_and(|name| goes("", "Namespace", name))
    }

    /// What keeps an object, given all that has gone so far.
    fn keeper(&self, index: Index) -> Option<String> {
        let node = &self.graph[index];
        match node.anchor() {
            Some((spec, status)) => self.anchor_keeper(node, spec, status),
            None => node.references.iter().find_map(|reference| self.reference_keeper(node, reference)),
        }
    }

    fn reference_keeper(&self, node: &Node, reference: &OwnerReference) -> Option<String> {
        match self.graph.target(node, reference) {
            Err(cause) => {
                Some(format!("kept by its reference to {} {}: {cause}", reference.kind, reference.name))
            }
            Ok(owner) => match self.graph.with_uid(&reference.uid) {
                Some(index) => (!self.gone.contains(&index)).then(|| format!("kept by {owner}")),
                None => self.unseen(&owner),
            },
        }
    }

    fn anchor_keeper(&self, node: &Node, spec: &AnchorSpec, status: &AnchorStatus) -> Option<String> {
        if status.state == State::Waiting {
            let or_expires = if spec.expiry.is_some() { " before its deadline" } else { "" };
            return Some(format!("it is Waiting, and only a Bound Anchor goes{or_expires}"));
        }
        let holder = spec.owners.iter().find_map(|owner| match self.graph.named(owner) {
            Some(index) if self.gone.contains(&index) => None,
            Some(index) => {
                status.is_kept_by(spec, self.graph[index].prune_below).then(|| format!("kept by {owner}"))
            }
            None => self.unseen(owner),
        });
        let unseen = status.unseen(spec).first().map(|owner| format!("{owner} has never been seen to exist"));
        let hold = self.installation.hold(anchor::hold, spec, node.namespace.as_deref());
        holder.or(unseen).or(hold.map(Into::into))
    }

    /// An owner that is not in the graph is gone, unless its kind was not read.
    fn unseen(&self, owner: &OwnerId) -> Option<String> {
        (!self.graph.would_hold(owner)).then(|| format!("kept by {owner}, if that exists"))
    }
}
