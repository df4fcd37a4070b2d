//! Our keys outside objects' metadata: in pod templates and selectors. A purge changes none of those, and has
//! to leave what they rest on, or pods would restart.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::bail;
use serde_json::Value;

use super::purge;
use crate::{
    inventory::{Installation, Node, Query, Survey},
    kinds::Kind,
    names,
    object::Object,
    usage,
    values::OwnerId,
};

#[derive(Default)]
pub(super) struct Mentions {
    /// Who selects by each key.
    selectors: HashMap<String, Vec<OwnerId>>,
    /// Who has each key, with this value.
    copies: HashMap<(String, String), Vec<OwnerId>>,
    /// The keys that stay in each object's spec.
    pub holders: BTreeMap<OwnerId, BTreeSet<String>>,
}

impl Mentions {
    pub async fn read(
        survey: &Survey,
        namespace: Option<&str>,
        installation: &Installation,
    ) -> anyhow::Result<Self> {
        let query = Query { namespace, whole: true, ..Query::default() };
        let lists = survey.kinds(namespace).filter(|kind| can_mention(kind)).map(|kind| (kind, query));
        let (mut mentions, mut unread) = (Self::default(), Vec::new());
        let note = |kind: &_, object: &Object, _: &str| {
            let node = Node::new(kind, object);
            let is_a_copy = node.controller().is_some() && (node.is_revision() || kind.is("batch", "Job"));
            if is_a_copy || purge::is_part_of_ownerstamp(&node, object, installation) {
                return;
            }
            let fields =
                object.fields().filter(|(key, json)| *key != "status" && json.get().contains(names::PREFIX));
            for (key, json) in fields {
                match serde_json::from_str(json.get()) {
                    Ok(value) => mentions.walk(&node, &mut vec![key], &value),
                    Err(_) => unread.push(format!("{} is nested too deep", node.id())),
                }
            }
        };
        let gaps = survey.list(lists, note).await?;
        let bears_on_pods =
            |kind: &Kind| usage::is_user(kind, &installation.settings) || kind.is("", "Service");
        let needed =
            survey.kinds(namespace).filter(|kind| bears_on_pods(kind)).map(|kind| kind.resource_name());
        let needed = BTreeSet::from_iter(needed);
        unread.extend(
            gaps.iter()
                .filter(|gap| needed.contains(&gap.what))
                .map(|it| format!("{}: {}", it.what, it.cause)),
        );
        if let Some(cause) = unread.first() {
            bail!("--purge has to read pod templates and selectors first, so that no pod restarts; {cause}");
        }
        Ok(mentions)
    }

    /// An object that selects by this key, where it could mean this one.
    pub fn selector_of(&self, node: &Node, key: &str) -> Option<&OwnerId> {
        beside(node, self.selectors.get(key)?)
    }

    /// An object with a template that an operator may have filled from this one's labels or annotations.
    pub fn copy_of(&self, node: &Node, object: &Object) -> Option<&OwnerId> {
        let entries = object.meta.labels.iter().chain(object.meta.annotations.iter());
        let mut ours = entries.filter(|(key, _)| key.starts_with(names::PREFIX));
        ours.find_map(|(key, value)| beside(node, self.copies.get(&(key.into(), value.into()))?))
    }

    fn walk<'a>(&mut self, holder: &Node, path: &mut Vec<&'a str>, value: &'a Value) {
        match value {
            // `matchExpressions` and selectors that are written as text.
            Value::String(text) if is_in_a_selector(path) => {
                let words = text.split(|it: char| !it.is_ascii_alphanumeric() && !"-_./".contains(it));
                words
                    .filter(|word| word.starts_with(names::PREFIX))
                    .for_each(|key| self.note(holder, path, key, ""));
            }
            Value::Array(items) => items.iter().for_each(|item| self.walk(holder, path, item)),
            Value::Object(_) if purge::reaches(&holder.kind, path) => {}
            Value::Object(fields) => {
                for (key, value) in fields {
                    if let Some(text) = value.as_str().filter(|_| key.starts_with(names::PREFIX)) {
                        self.note(holder, path, key, text);
                    }
                    path.push(key);
                    self.walk(holder, path, value);
                    path.pop();
                }
            }
            _ => {}
        }
    }

    fn note(&mut self, holder: &Node, path: &[&str], key: &str, value: &str) {
        match is_in_a_selector(path) {
            true => self.selectors.entry(key.into()).or_default().push(holder.id()),
            false => self.copies.entry((key.into(), value.into())).or_default().push(holder.id()),
        }
        self.holders.entry(holder.id()).or_default().insert(key.into());
    }
}

/// The others are large or secret, and have no template or selector of their own.
fn can_mention(kind: &Kind) -> bool {
    let others = ["Secret", "ConfigMap", "Pod", "ControllerRevision", "CustomResourceDefinition"];
    kind.group != names::GROUP && (kind.custom || !others.contains(&&*kind.kind))
}

fn is_in_a_selector(path: &[&str]) -> bool {
    path.iter().any(|key| key.to_ascii_lowercase().contains("selector"))
}

fn beside<'a>(node: &Node, holders: &'a [OwnerId]) -> Option<&'a OwnerId> {
    let home = node.namespace.as_deref();
    holders.iter().find(|it| home.is_none() || it.namespace.is_none() || it.namespace.as_deref() == home)
}
