//! Objects as the command line names them.

use std::sync::Arc;

use anyhow::{bail, ensure};
use serde::Serialize;

use crate::{
    inventory::{Node, Survey},
    kinds::{Kind, KindName},
    values::{OwnerId, quoted},
};

pub struct Named {
    pub kind: Arc<Kind>,
    pub id: OwnerId,
}

/// An object in JSON output.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Identity<'a> {
    api_version: String,
    kind: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<&'a str>,
    name: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    uid: &'a str,
}

impl<'a> From<&'a Node> for Identity<'a> {
    fn from(node: &'a Node) -> Self {
        let (kind, namespace, name) = node.address();
        Self { api_version: kind.api_version(), kind: &kind.kind, namespace, name, uid: &node.uid }
    }
}

/// `deployment.apps/web`, as kubectl prints it.
pub fn short(kind: &Kind, name: &str) -> String {
    let dot = if kind.group.is_empty() { "" } else { "." };
    format!("{}{dot}{}/{name}", kind.kind.to_lowercase(), kind.group)
}

impl Node {
    pub(super) fn short(&self) -> String {
        short(&self.kind, &self.name)
    }
}

/// Reads `[NAMESPACE/]KIND/NAME ...`, or `KIND NAME ...`.
pub fn objects(words: &[String], namespace: Option<&str>, survey: &Survey) -> anyhow::Result<Vec<Named>> {
    let one = |own: Option<&str>, kind: &str, name: &str| {
        let kind = survey.catalog.find(&kind.parse::<KindName>()?)?;
        let place = own.or(namespace).unwrap_or(survey.remote.client.default_namespace());
        ensure!(
            namespace.is_none_or(|chosen| chosen == place),
            "{} is not in the namespace of -n",
            quoted(name)
        );
        Ok(Named { id: OwnerId::new(&kind, Some(place), name), kind })
    };
    match words {
        [kind, names @ ..] if !names.is_empty() && !words.iter().any(|word| word.contains('/')) => {
            names.iter().map(|name| one(None, kind, name)).collect()
        }
        _ => (words.iter())
            .map(|word| match word.split('/').collect::<Vec<_>>()[..] {
                [kind, name] => one(None, kind, name),
                [own, kind, name] if !own.is_empty() => one(Some(own), kind, name),
                _ => {
                    bail!("{} does not name an object; write KIND/NAME, such as deployment/web", quoted(word))
                }
            })
            .collect(),
    }
}

/// An empty one, as from an unset variable, must not come to mean every namespace or object.
pub fn not_empty(text: &str) -> Result<String, &'static str> {
    Some(text.trim()).filter(|text| !text.is_empty()).map(Into::into).ok_or("it is empty")
}
