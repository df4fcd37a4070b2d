//! Which objects are named anywhere else. Software that reads them through the API has to be told their names,
//! in a custom resource, a command line or a file of settings.

use std::{
    collections::{HashMap, HashSet},
    rc::Rc,
    sync::Arc,
};

use super::words::{values_below, words};
use crate::{inventory::Node, kinds::Kind, names, object::Object};

/// The fields of Kubernetes' own kinds that can hold a name which no pod spec's reference shows.
const FREE_TEXT: [&str; 12] = [
    "annotations",
    "args",
    "command",
    "dataSource",
    "dataSourceRef",
    "options",
    "paramRef",
    "parameters",
    "resource",
    "resourceNames",
    "value",
    "volumeAttributes",
];

/// These describe the object that bears them.
const BOOKKEEPING: [&str; 7] = [
    names::LAST_APPLIED,
    names::PREFIX,
    "kubernetes.io/change-cause",
    "kubernetes.io/description",
    "meta.helm.sh/",
    "argocd.argoproj.io/tracking-id",
    "kapp.k14s.io/original",
];

const MOST_DOTS: usize = 3;

/// The objects that nothing has named so far. Keeping these, and not the cluster's words, bounds the memory.
#[derive(Default)]
pub(super) struct Unnamed {
    by_name: HashMap<Box<str>, Vec<Place>>,
    namespaces: HashSet<Rc<str>>,
}

struct Place {
    kind: Arc<Kind>,
    namespace: Option<Rc<str>>,
}

/// Whether Kubernetes does not know what the fields of this kind mean.
pub(super) fn is_foreign(kind: &Kind) -> bool {
    (kind.custom || kind.is_aggregated()) && kind.group != names::GROUP
}

/// Whether this kind can hold a name outside its metadata. Those left out are many or large.
pub(super) fn reads(kind: &Kind) -> bool {
    let groups = ["apiextensions.k8s.io", "coordination.k8s.io", "discovery.k8s.io", names::GROUP];
    !groups.contains(&&*kind.group) && !["Secret", "Node", "Endpoints"].iter().any(|name| kind.is("", name))
}

impl Unnamed {
    pub fn add(&mut self, kind: &Arc<Kind>, object: &Object) {
        let namespace = object.meta.namespace.as_deref().map(|name| {
            let shared = self.namespaces.get(name).cloned().unwrap_or_else(|| name.into());
            self.namespaces.insert(Rc::clone(&shared));
            shared
        });
        let places = self.by_name.entry(object.name().into()).or_insert_with(|| Vec::with_capacity(1));
        places.push(Place { kind: Arc::clone(kind), namespace });
    }

    pub fn holds(&self, node: &Node) -> bool {
        let mut places = self.by_name.get(&node.name).into_iter().flatten();
        places.any(|it| it.kind == node.kind && it.namespace.as_deref() == node.namespace.as_deref())
    }

    /// Strikes off what this object names.
    pub fn note(&mut self, kind: &Kind, object: &Object) {
        if self.by_name.is_empty() {
            return;
        }
        let (mut named, mut namespaces) = (HashSet::new(), HashSet::new());
        let by_name = &self.by_name;
        each_text(kind, object, |text| {
            named.extend(words(text).flat_map(with_endings).filter(|word| by_name.contains_key(*word)));
        });
        if named.is_empty() {
            return;
        }
        each_text(kind, object, |text| {
            namespaces.extend(words(text).filter(|word| self.namespaces.contains(*word)));
        });
        let own = object.meta.namespace.as_deref();
        // Istio looks for a credential where the gateway's pods run, which the object does not say.
        let mut credentials = Vec::new();
        if let Some(spec) = object.at(&["spec"]).filter(|_| kind.group == "networking.istio.io") {
            values_below(spec.get(), |key| key.starts_with("credentialName"), |name| credentials.push(name));
        }
        for name in named {
            let Some(places) = self.by_name.get_mut(name) else { continue };
            places.retain(|place| {
                let namespace = place.namespace.as_deref();
                let is_itself = name == object.name() && namespace == own && *place.kind == *kind;
                let is_in_reach = own.is_none()
                    || credentials.contains(&name)
                    || namespace == own
                    || namespace.is_none_or(|it| namespaces.contains(it));
                is_itself || !is_in_reach
            });
        }
    }
}

/// A property's key can end in a name, as `spark.kubernetes.driver.secrets.NAME` does.
fn with_endings(word: &str) -> impl Iterator<Item = &str> {
    let endings = word.rmatch_indices('.').map(|(dot, _)| &word[dot + 1..]);
    endings.take(MOST_DOTS).chain([word])
}

fn each_text<'a>(kind: &Kind, object: &'a Object, mut found: impl FnMut(&'a str)) {
    if kind.group == names::GROUP {
        return;
    }
    let annotations = &object.meta.annotations;
    // By key first, since a Secret's last-applied annotation holds its values.
    let keys = annotations.keys_under("").filter(|key| !BOOKKEEPING.iter().any(|it| key.starts_with(it)));
    keys.filter_map(|key| annotations.get(key)).for_each(&mut found);
    let is_foreign = is_foreign(kind);
    if is_foreign {
        object.meta.labels.iter().for_each(|(_, value)| found(value));
    }
    for (field, json) in object.fields().filter(|(field, _)| !matches!(*field, "apiVersion" | "kind")) {
        if is_foreign {
            found(json.get());
        } else if is_free_text(field) || (field == "data" && kind.is("", "ConfigMap")) {
            values_below(json.get(), |_| true, &mut found);
        } else if field != "status" {
            values_below(json.get(), is_free_text, &mut found);
        }
    }
}

/// References to Secrets and ConfigMaps count outside a running pod too, as in a volume or a finished Job.
fn is_free_text(key: &str) -> bool {
    FREE_TEXT.contains(&key)
        || key.starts_with("configMap")
        || key.starts_with("secret")
        || key.contains("Secret")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_can_end_a_dotted_word_but_not_start_one() {
        let names = Vec::from_iter(with_endings("spark.driver.secrets.s3-creds"));
        assert!(names.contains(&"s3-creds") && !names.contains(&"spark"));
    }
}
