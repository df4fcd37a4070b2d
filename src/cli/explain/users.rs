//! Which objects in the input use which.

use std::{collections::HashMap, sync::OnceLock};

use crate::{
    kinds::{Catalog, split_api_version},
    manifests::Manifest,
    object::Object,
    settings::Settings,
    usage::{self, Target, Usage, User},
};

pub(super) struct Users<'a> {
    manifests: &'a [Manifest],
    /// Of the objects that name none.
    namespace: &'a str,
    /// By namespace. Most inputs have nothing that is tied, and never need it.
    usage: OnceLock<HashMap<String, Usage>>,
}

impl<'a> Users<'a> {
    pub fn new(manifests: &'a [Manifest], namespace: &'a str) -> Self {
        Self { manifests, namespace, usage: OnceLock::new() }
    }

    pub fn of(&self, namespace: &str, target: &Target, catalog: &Catalog, settings: &Settings) -> Vec<&User> {
        let usage = self.usage.get_or_init(|| self.read(catalog, settings));
        usage.get(namespace).map(|usage| usage.users_of(target)).unwrap_or_default()
    }

    fn read(&self, catalog: &Catalog, settings: &Settings) -> HashMap<String, Usage> {
        let mut all = HashMap::<_, Usage>::new();
        for manifest in self.manifests {
            let kind = catalog.get(split_api_version(&manifest.api_version).0, &manifest.kind);
            if let Some(kind) = kind.filter(|kind| usage::is_user(kind, settings))
                && let Ok(object) = Object::parse(&manifest.json)
            {
                let namespace = object.meta.namespace.as_deref().filter(|name| !name.is_empty());
                // Nothing is deleted on this reading's word, so one that fails only leaves a user unnamed.
                let _ = all.entry(namespace.unwrap_or(self.namespace).into()).or_default().add(kind, &object);
            }
        }
        all
    }
}
