//! What the input tells of the cluster that it is meant for.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinitionNames;
use serde::Deserialize;

use crate::{
    cli::spelling,
    kinds::{Catalog, Kind, split_api_version},
    manifests::Manifest,
    names,
    object::{Map, Object},
    policy::Rule,
};

pub(super) struct Learned {
    pub catalog: Arc<Catalog>,
    builtin: Catalog,
    namespaces: HashMap<String, Vec<(String, String)>>,
}

impl Learned {
    pub fn from(manifests: &[Manifest]) -> Self {
        let objects = |group, kind| {
            let is_wanted =
                move |it: &&Manifest| it.kind == kind && split_api_version(&it.api_version).0 == group;
            manifests.iter().filter(is_wanted).filter_map(|manifest| Object::parse(&manifest.json).ok())
        };
        let defined = objects("apiextensions.k8s.io", "CustomResourceDefinition").filter_map(defined_kind);
        let used: BTreeSet<_> = manifests.iter().map(|it| (&it.api_version, &it.kind)).collect();
        let guessed = used.into_iter().map(|(api_version, kind)| {
            let (group, version) = split_api_version(api_version);
            Kind::guess(group, version, kind, true)
        });
        let labelled = |namespace: Object| {
            let labels = namespace.meta.labels.iter().map(|(key, value)| (key.into(), value.into()));
            (namespace.name().to_owned(), labels.collect())
        };
        Self {
            catalog: Arc::new(Catalog::offline(defined.chain(guessed))),
            builtin: Catalog::offline([]),
            namespaces: objects("", "Namespace").map(labelled).collect(),
        }
    }

    /// A built-in kind in other letter case would pass for a kind that is never stamped.
    pub fn check_spelling(&self, kind: &Kind) -> anyhow::Result<()> {
        let is_meant =
            |known: &&Arc<Kind>| known.group == kind.group && known.kind.eq_ignore_ascii_case(&kind.kind);
        match self.builtin.kinds().find(is_meant).filter(|known| known.kind != kind.kind) {
            Some(known) => anyhow::bail!("kind {} is spelled {}", kind.kind, known.kind),
            None => Ok(()),
        }
    }

    /// A name that has a group, or is far from every built-in one, may be a custom kind's.
    pub fn misspellings<'a>(&'a self, rule: &'a Rule) -> impl Iterator<Item = String> {
        spelling::unknown_kinds(rule, &self.catalog).filter(|name| name.group().is_none()).filter_map(
            |name| {
                let (meant, distance) = spelling::nearest(name, &self.builtin)?;
                (distance <= (name.name().len() / 3).min(2)).then(|| {
                    let (rule, meant) = (rule.name(), &meant.kind);
                    format!(
                        "rule {rule}: kind {name} is neither built in nor in the input; did you mean {meant}?"
                    )
                })
            },
        )
    }

    pub fn namespace_labels(&self, name: &str) -> Map<'static> {
        let written = self.namespaces.get(name).into_iter().flatten().cloned();
        written.chain([(names::NAMESPACE_NAME.into(), name.into())]).collect()
    }
}

fn defined_kind(crd: Object) -> Option<Kind> {
    #[derive(Deserialize)]
    struct Spec {
        group: String,
        names: CustomResourceDefinitionNames,
        scope: Option<String>,
        #[serde(default)]
        versions: Vec<Version>,
    }
    #[derive(Deserialize)]
    struct Version {
        name: String,
    }

    let Spec { group, names, scope, versions } = crd.get(&["spec"])?;
    Some(Kind {
        group,
        versions: versions.into_iter().map(|version| version.name).collect(),
        kind: names.kind,
        plural: names.plural,
        aliases: names.short_names.into_iter().flatten().chain(names.singular).collect(),
        namespaced: scope.as_deref() != Some("Cluster"),
        custom: true,
    })
}
