//! What an object goes with, and by which annotation or rule.

use std::collections::{HashMap, HashSet};

use super::expiry::Expires;
use crate::{
    cli::deadline,
    decide::Record,
    inventory::{Graph, Index, Installation},
    names,
    object::OwnerReference,
    values::{Delay, OwnerId},
};

pub(super) struct Ties<'a> {
    pub graph: &'a Graph,
    pub installation: &'a Installation,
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
        all.extend(self.tied_namespace(root));
        all
    }

    /// No reference shows that an object goes when its Namespace does.
    fn tied_namespace(&self, index: Index) -> Option<Owner> {
        let name =
            self.graph[index].namespace.as_deref().filter(|it| self.installation.ties_namespace(it))?;
        let note = format!("it is in there, and that has an owner or a deadline; see tree namespace/{name}");
        Some(Owner { index: None, name: format!("Namespace {name}"), depth: 1, notes: vec![note] })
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
            let cause = match graph.tombstone(node, reference) {
                Some(_) => "it was deleted as due, and its tombstone keeps its terms",
                None => target.as_ref().map_or_else(|cause| *cause, absence),
            };
            notes.extend(index.is_none().then(|| cause.into()));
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
            Some(basis) => {
                let mut sources = Vec::from_iter((!basis.with.is_empty()).then(|| match &basis.rule {
                    Some(rule) => format!("rule {}", rule.name),
                    None => format!("{}: {}", names::DELETE_WITH, basis.with),
                }));
                if let Some(rule) = basis.expiry_rule() {
                    sources.push(format!("rule {}", rule.name));
                } else if let Some(expiry) = &basis.expiry {
                    sources.extend(expiry.after.map(|it| format!("{}: {}", names::DELETE_AFTER, Delay(it))));
                    sources.extend(expiry.at.map(|it| format!("{}: {it:.0}", names::DELETE_AT)));
                    sources.extend(expiry.unused.as_ref().map(|_| format!("{}: unused", names::DELETE_WHEN)));
                }
                sources.dedup();
                format!("by {}", sources.join(" and "))
            }
            None if reference.controller == Some(true) => "by a controller reference".into(),
            None => "by an owner reference".into(),
        }
    }

    pub fn expires(&self, index: Index) -> Option<Expires> {
        Expires::of(self.graph, index, self.installation)
    }

    /// An Anchor's state and terms.
    pub fn terms(&self, index: Index) -> Option<String> {
        let (spec, status) = self.graph[index].anchor()?;
        let has_owners = !spec.owners.is_empty();
        let terms = [
            has_owners.then(|| status.state.name().into()),
            has_owners.then(|| format!("delay {}", Delay(spec.delay_seconds))),
            spec.apply_number.map(|number| format!("apply {number}")),
            status.delete_at.as_ref().map(|time| format!("due {:.0}", time.0)),
            spec.expiry.as_ref().map(|expiry| match status.expiry.as_ref().and_then(|it| it.at.as_ref()) {
                Some(at) => format!("expires {:.0}", at.0),
                None => format!("expires {}", deadline::of_anchor(expiry)),
            }),
            status.held.as_ref().map(|why| format!("held as {why}")),
        ];
        Some(terms.into_iter().flatten().collect::<Vec<String>>().join(", "))
    }
}
