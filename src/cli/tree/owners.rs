//! What an object goes with, and by which annotation or rule.

use std::collections::{HashMap, HashSet};

use crate::{
    decide::Record,
    inventory::{Graph, Index},
    names,
    object::OwnerReference,
    values::{Delay, OwnerId},
};

pub(super) struct Ties<'a> {
    pub graph: &'a Graph,
    /// Of the objects that have a reference of ours.
    pub records: HashMap<Index, Record>,
}

/// An owner, which may not be in the graph.
pub(super) struct Owner {
    pub index: Option<Index>,
    pub name: String,
    pub depth: usize,
    pub notes: Vec<String>,
}

impl Ties<'_> {
    /// The owners of `root`, their owners and so on, depth first.
    pub fn owners(&self, root: Index) -> Vec<Owner> {
        let (mut all, mut followed) = (Vec::new(), HashSet::from([root]));
        let mut pending = self.owners_of(root, 1);
        while let Some(owner) = pending.pop() {
            if let Some(index) = owner.index.filter(|index| followed.insert(*index)) {
                pending.extend(self.owners_of(index, owner.depth + 1));
            }
            all.push(owner);
        }
        all
    }

    /// Last first.
    fn owners_of(&self, dependent: Index, depth: usize) -> Vec<Owner> {
        let (graph, node) = (self.graph, &self.graph[dependent]);
        let absence =
            |id: &OwnerId| if graph.would_hold(id) { "it does not exist" } else { "it was not read" };
        let referenced = node.references.iter().map(|reference| {
            let target = graph.target(node, reference);
            let index = graph.with_uid(&reference.uid).filter(|_| target.is_ok());
            let mut notes = vec![self.how(dependent, reference)];
            notes
                .extend(index.is_none().then(|| target.as_ref().map_or_else(|cause| *cause, absence).into()));
            let name = target.map_or(format!("{} {}", reference.kind, reference.name), |id| id.to_string());
            Owner { index, name, depth, notes }
        });
        let anchored = node.anchor().into_iter().flat_map(|(spec, _)| &spec.owners).map(|id| {
            let index = graph.named(id);
            Owner {
                index,
                name: id.to_string(),
                depth,
                notes: Vec::from_iter(index.is_none().then(|| absence(id).into())),
            }
        });
        referenced.chain(anchored).rev().collect()
    }

    /// Where a reference comes from.
    pub fn how(&self, dependent: Index, reference: &OwnerReference) -> String {
        let record = self.records.get(&dependent).filter(|record| record.claims(reference));
        match record.and_then(|record| record.basis.as_ref()) {
            Some(basis) => match &basis.rule {
                Some(rule) => format!("by rule {}", rule.name),
                None => format!("by {}: {}", names::DELETE_WITH, basis.with),
            },
            None if reference.controller == Some(true) => "by a controller reference".into(),
            None => "by an owner reference".into(),
        }
    }

    /// An Anchor's state and terms.
    pub fn terms(&self, index: Index) -> Option<String> {
        let (spec, status) = self.graph[index].anchor()?;
        let terms = [
            Some(status.state.name().into()),
            Some(format!("delay {}", Delay(spec.delay_seconds))),
            spec.apply_number.map(|number| format!("apply {number}")),
            status.delete_at.as_ref().map(|time| format!("due {:.0}", time.0)),
            status.held.as_ref().map(|why| format!("held as {why}")),
        ];
        Some(terms.into_iter().flatten().collect::<Vec<String>>().join(", "))
    }
}
