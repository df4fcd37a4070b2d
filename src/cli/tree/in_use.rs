//! What use changes about a deletion: a tied object stays while it has a user, and one with `delete-when: unused`
//! goes with its last.

use std::collections::HashSet;

use super::expiry::Expires;
use crate::{
    cli::users::Users,
    inventory::{Failure, Fate, Gap, Graph, Index, Installation, Link},
    usage::{Target, UsedKind, User},
};

pub(super) struct InUse<'a> {
    pub graph: &'a Graph,
    pub installation: &'a Installation,
    pub users: Users<'a>,
    pub gaps: Vec<Gap>,
}

/// The namespace, kind and name of each object that goes.
type Going<'a> = HashSet<(&'a str, &'a str, &'a str)>;

impl<'a> InUse<'a> {
    /// Everything that a delete of `root` reaches.
    pub async fn fallout(&mut self, root: Index) -> Result<Vec<Link>, Failure> {
        let mut links = self.graph.fallout(root, self.installation);
        // What goes or stays can itself be a user, as a ServiceAccount is.
        while self.add_unused(root, &mut links).await? {}
        while self.spare_used(root, &mut links).await? {}
        Ok(links)
    }

    pub async fn users_of(&mut self, namespace: &str, target: &Target) -> Result<Vec<User>, Failure> {
        let found = self.users.of(namespace, target).await?;
        let is_new = |gap: &Gap| !self.gaps.contains(gap);
        self.gaps.extend(Vec::from_iter(found.gaps.into_iter().filter(is_new)));
        Ok(found.users)
    }

    /// Adds the Anchors of the objects that lose their last user. Returns whether there are any.
    async fn add_unused(&mut self, root: Index, links: &mut Vec<Link>) -> Result<bool, Failure> {
        let (graph, going, mut has_added) = (self.graph, self.going(root, links), false);
        let namespaces: HashSet<_> = going.iter().map(|(namespace, ..)| *namespace).collect();
        for index in graph.anchors() {
            let node = &graph[index];
            let Some(namespace) = node.namespace.as_deref().filter(|it| namespaces.contains(it)) else {
                continue;
            };
            let target = node
                .anchor()
                .and_then(|(spec, status)| spec.expiry.as_ref()?.target(status.expiry.as_ref()?));
            let Some(target) = target.filter(|_| !going.contains(&(namespace, &node.kind.kind, &node.name)))
            else {
                continue;
            };
            let users = self.users_of(namespace, &target).await?;
            let is_held = Expires::of(graph, index, self.installation).is_some_and(|it| it.is_held());
            if !users.is_empty() && survivor(&users, namespace, &going).is_none() && !is_held {
                // Its owners may have kept it so far.
                links.retain(|link| link.index != index);
                let why = Some(format!("nothing would use {} any more", target.name));
                links.push(Link { index, depth: 1, fate: Fate::Goes, why });
                let below = graph.fallout(index, self.installation).into_iter();
                links.extend(below.map(|link| Link { depth: link.depth + 1, ..link }));
                has_added = true;
            }
        }
        Ok(has_added)
    }

    /// Turns the tied objects that keep a user into ones that stay. Returns whether there are any.
    async fn spare_used(&mut self, root: Index, links: &mut Vec<Link>) -> Result<bool, Failure> {
        let (graph, going, mut has_spared) = (self.graph, self.going(root, links), false);
        // The depth of the last one spared, below which nothing is reached any more.
        let mut cut = usize::MAX;
        for mut link in std::mem::take(links) {
            if link.depth > cut {
                continue;
            }
            cut = usize::MAX;
            let node = &graph[link.index];
            // The last check has no say where another's reference, or its namespace, deletes it.
            let is_checked = node.is_tied && node.references.len() == 1 && link.why.is_none();
            if let Some(kind) = UsedKind::of(&node.kind).filter(|it| it.is_needed_by_pods() && is_checked)
                && let Some(namespace) = node.namespace.as_deref()
            {
                let users = self
                    .users_of(namespace, &Target { kind, name: node.name.to_string(), selector: None })
                    .await?;
                if let Some(user) = survivor(&users, namespace, &going) {
                    (link.fate, link.why) = (Fate::Stays, Some(format!("{user} uses it")));
                    (cut, has_spared) = (link.depth, true);
                }
            }
            links.push(link);
        }
        Ok(has_spared)
    }

    fn going(&self, root: Index, links: &[Link]) -> Going<'a> {
        let graph = self.graph;
        let indexes =
            links.iter().filter(|link| link.fate == Fate::Goes).map(|link| link.index).chain([root]);
        let nodes = indexes.map(|index| &graph[index]);
        nodes.filter_map(|node| Some((node.namespace.as_deref()?, &*node.kind.kind, &*node.name))).collect()
    }
}

fn survivor<'u>(users: &'u [User], namespace: &str, going: &Going) -> Option<&'u User> {
    users.iter().find(|user| !going.contains(&(namespace, &user.kind, &user.name)))
}
