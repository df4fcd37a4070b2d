//! What creating one manifest comes to.

use std::sync::Arc;

use anyhow::{Context, bail};
use serde_json::{Value, json};

use super::{Format, learn::Learned};
use crate::{
    admission,
    decide::{Decision, Facts, Record, User},
    kinds::{Kind, split_api_version},
    manifests::{BadManifest, Manifest},
    object::Object,
    policy::Policy,
    rehearsal::Rehearsal,
    settings::Settings,
    values::{OwnerId, quoted},
};

pub(super) struct Explainer<'a> {
    pub policy: Policy,
    pub settings: Settings,
    pub learned: Learned,
    pub namespace: Option<&'a str>,
    pub user: User<'a>,
    pub format: Option<Format>,
}

pub(super) struct Outcome {
    /// The object, and where it was read.
    pub title: String,
    pub decision: Decision,
    /// The stamped object in the chosen format, unless it is denied.
    pub stamped: Option<String>,
    /// Helm would mark it as tracked, which its rendered manifest does not show.
    pub is_for_helm: bool,
}

impl Explainer<'_> {
    pub fn explain(&self, manifest: &Manifest) -> Result<Outcome, BadManifest> {
        self.try_explain(manifest).map_err(|cause| manifest.place.bad(cause))
    }

    fn try_explain(&self, manifest: &Manifest) -> anyhow::Result<Outcome> {
        let group = split_api_version(&manifest.api_version).0;
        let kind = self.learned.catalog.get(group, &manifest.kind).context("its kind is unknown")?;
        self.learned.check_spelling(kind)?;
        let mut written = Object::parse(&manifest.json).map_err(|_| {
            anyhow::anyhow!(
                "its metadata has a list or a field of the wrong type; check ownerReferences and finalizers"
            )
        })?;
        written.assume_a_writer();
        let namespace = self.namespace_of(kind, &written)?;
        self.check_limit(kind, &written)?;

        let applied = self.as_applied(kind, &written, manifest);
        let sent = applied.as_deref().map(Object::parse).transpose()?;
        let mut facts = Facts::new(Arc::clone(&self.learned.catalog));
        facts.namespace = namespace.map(|name| Ok(Arc::new(self.learned.namespace_labels(name))));
        let rehearsal =
            Rehearsal { policy: &self.policy, settings: &self.settings, kind, namespace, user: self.user };
        let mut decision = rehearsal.mutate(sent.as_ref().unwrap_or(&written), None, &mut facts);
        let denials = rehearsal.validate(|| manifest.to_value(), &written, &decision, &mut facts)?;
        decision.notes.extend(denials);

        let stamped = match self.format.filter(|_| !decision.is_denied()) {
            Some(format) => {
                let mut value = manifest.to_value()?;
                admission::apply(&mut value, &written, &decision.edits)?;
                drop_made_up_references(&mut value);
                if let Some(namespace) = self.namespace.filter(|_| kind.namespaced) {
                    value["metadata"]["namespace"] = namespace.into();
                }
                Some(format.write(&value)?)
            }
            None => None,
        };
        let name = written.meta.name.as_ref().or(written.meta.generate_name.as_ref());
        let id = OwnerId::new(kind, namespace, name.map_or("", |name| name));
        // Helm does not mark its hooks.
        let is_for_helm = manifest.is_from_helm && written.annotation("helm.sh/hook").is_none();
        Ok(Outcome { title: format!("{id} ({})", manifest.place), decision, stamped, is_for_helm })
    }

    fn namespace_of<'a>(&'a self, kind: &Kind, object: &'a Object) -> anyhow::Result<Option<&'a str>> {
        match (object.meta.namespace.as_deref().filter(|name| !name.is_empty()), self.namespace) {
            _ if !kind.namespaced => Ok(None),
            (Some(own), Some(chosen)) if own != chosen => {
                bail!("its namespace is {}, but --namespace says {}", quoted(own), quoted(chosen))
            }
            (own, chosen) => Ok(own.or(chosen).or(Some("default"))),
        }
    }

    fn check_limit(&self, kind: &Kind, object: &Object) -> anyhow::Result<()> {
        match self.policy.history_field(kind).filter(|_| kind.is_workload()).map(|field| field.path()) {
            Some(path) if object.at(path).is_some() && object.get::<Option<i64>, _>(path).is_none() => {
                bail!("{} is not a whole number; write it without quotes or a decimal point", path.join("."))
            }
            _ => Ok(()),
        }
    }

    /// An apply shows that the manifest set a limit. That matters only where it equals the default.
    fn as_applied(&self, kind: &Kind, object: &Object, manifest: &Manifest) -> Option<String> {
        let field = self.policy.history_field(kind)?;
        let limit = object.get::<i64, _>(field.path())?;
        if field.default?.0 != limit || Record::of(object).is_some_and(|ours| ours.limit == Some(limit)) {
            return None;
        }
        let fields = field.path().iter().rfold(json!({}), |inner, key| json!({format!("f:{key}"): inner}));
        let mut applied = manifest.to_value().ok()?;
        applied["metadata"]["managedFields"] = json!([{"operation": "Apply", "fieldsV1": fields}]);
        Some(applied.to_string())
    }
}

/// The garbage collector deletes an object at once whose owner's UID does not exist.
fn drop_made_up_references(value: &mut Value) -> Option<()> {
    let metadata = value.get_mut("metadata")?.as_object_mut()?;
    let references = metadata.get_mut("ownerReferences")?.as_array_mut()?;
    references.retain(|reference| reference["uid"] != Facts::NO_UID);
    if references.is_empty() {
        metadata.remove("ownerReferences");
    }
    Some(())
}
