//! Objects, and the owner references between them.

use std::{collections::HashMap, ops, sync::Arc};

use super::{Detail, Failure, Gap, Node, Query, Survey, Tombstone};
use crate::{
    anchor::Role,
    kinds::{Catalog, Kind},
    object::{Object, OwnerReference},
    values::OwnerId,
};

pub type Index = usize;

pub struct Graph {
    /// In the order in which they were read.
    pub nodes: Vec<Node>,
    pub gaps: Vec<Gap>,
    catalog: Arc<Catalog>,
    /// The kinds that were listed, each with its namespace or `None` for all.
    listed: Vec<(Arc<Kind>, Option<String>)>,
    by_uid: Vec<Index>,
    by_name: Vec<Index>,
    dependents: HashMap<Index, Vec<Index>>,
}

fn name_key(node: &Node) -> (&str, Option<&str>, &str, &str) {
    (&node.name, node.namespace.as_deref(), &node.kind.kind, &node.kind.group)
}

impl Graph {
    /// `each` sees every object as it passes, with its place in the graph and its JSON.
    pub async fn read<'a>(
        survey: &Survey,
        lists: impl IntoIterator<Item = (&'a Arc<Kind>, Query<'a>)>,
        mut each: impl FnMut(Index, &Node, &Object, &str),
    ) -> Result<Self, Failure> {
        let lists = Vec::from_iter(lists);
        let listed =
            lists.iter().map(|(kind, query)| (Arc::clone(kind), query.namespace.map(Into::into))).collect();
        let mut nodes = Vec::new();
        let keep = |kind: &Arc<Kind>, object: &Object, json: &str| {
            let node = Node::new(kind, object);
            each(nodes.len(), &node, object, json);
            nodes.push(node);
        };
        let gaps = survey.list(lists, keep).await?;

        let (mut by_uid, mut by_name) = (Vec::from_iter(0..nodes.len()), Vec::from_iter(0..nodes.len()));
        by_uid.sort_unstable_by_key(|index| &nodes[*index].uid);
        by_name.sort_unstable_by_key(|index| name_key(&nodes[*index]));
        let catalog = Arc::clone(&survey.catalog);
        let mut graph = Self { nodes, gaps, catalog, listed, by_uid, by_name, dependents: HashMap::new() };
        let mut dependents = HashMap::<_, Vec<_>>::new();
        for &index in &graph.by_name {
            for owner in graph[index].references.iter().filter_map(|reference| graph.with_uid(&reference.uid))
            {
                dependents.entry(owner).or_default().push(index);
            }
        }
        graph.dependents = dependents;
        Ok(graph)
    }

    pub fn is_named_by_an_anchor(&self, id: &OwnerId) -> bool {
        let anchors = self.nodes.iter().filter_map(Node::anchor);
        anchors.flat_map(|(spec, _)| &spec.owners).any(|owner| owner.key() == id.key())
    }

    /// Adds a stand-in for an object that does not exist.
    pub fn add_absent(&mut self, kind: &Arc<Kind>, id: &OwnerId) -> Index {
        self.add(Node::absent(kind, id))
    }

    /// Adds an object that was in no list. It can be found by its name, and has no dependents.
    pub fn add(&mut self, node: Node) -> Index {
        let index = self.nodes.len();
        let place = self.by_name.partition_point(|other| name_key(&self[*other]) < name_key(&node));
        self.by_name.insert(place, index);
        self.nodes.push(node);
        index
    }

    pub fn with_uid(&self, uid: &str) -> Option<Index> {
        let found = self.by_uid.binary_search_by_key(&uid, |index| &self[*index].uid);
        Some(self.by_uid[found.ok()?])
    }

    pub fn named(&self, id: &OwnerId) -> Option<Index> {
        let key = (&*id.name, id.namespace.as_deref(), &*id.kind, &*id.group);
        Some(self.by_name[self.by_name.binary_search_by_key(&key, |index| name_key(&self[*index])).ok()?])
    }

    /// The objects that reference this one, by name.
    pub fn dependents(&self, owner: Index) -> &[Index] {
        self.dependents.get(&owner).map_or(&[], Vec::as_slice)
    }

    pub fn anchors(&self) -> impl Iterator<Item = Index> {
        self.by_name.iter().copied().filter(|index| self[*index].anchor().is_some())
    }

    /// What is left of the Anchor that this reference names, if we deleted it.
    pub fn tombstone(&self, dependent: &Node, reference: &OwnerReference) -> Option<&Tombstone> {
        self.tombstone_of(dependent, &reference.uid)
    }

    /// The tombstone beside this object that is named after this UID.
    pub fn tombstone_of(&self, dependent: &Node, uid: &str) -> Option<&Tombstone> {
        let resource = Role::Tombstone.api_resource(dependent.namespace.is_some());
        let kind = self.catalog.get(&resource.group, &resource.kind)?;
        match &self[self.named(&OwnerId::new(kind, dependent.namespace.as_deref(), uid))?].detail {
            Detail::Tombstone(tombstone) => Some(tombstone),
            _ => None,
        }
    }

    /// Whether an object that existed all along would be in the graph.
    pub fn would_hold(&self, id: &OwnerId) -> bool {
        self.listed.iter().any(|(kind, namespace)| {
            let is_in_reach = namespace.is_none() || !kind.namespaced || *namespace == id.namespace;
            kind.is(&id.group, &id.kind) && is_in_reach && !self.could_not_list(kind)
        })
    }

    pub fn could_not_list(&self, kind: &Kind) -> bool {
        let name = kind.resource_name();
        self.gaps.iter().any(|gap| gap.what == name)
    }

    /// The owner that the garbage collector looks for, or why it never finds an answer.
    pub fn target(&self, dependent: &Node, reference: &OwnerReference) -> Result<OwnerId, &'static str> {
        match self.catalog.referenced(reference) {
            None => Err("the cluster serves no such kind and version"),
            Some(kind) if kind.namespaced && dependent.namespace.is_none() => {
                Err("a cluster-scoped object cannot have a namespaced owner")
            }
            Some(kind) => Ok(OwnerId::new(kind, dependent.namespace.as_deref(), &reference.name)),
        }
    }
}

impl ops::Index<Index> for Graph {
    type Output = Node;

    fn index(&self, index: Index) -> &Node {
        &self.nodes[index]
    }
}
