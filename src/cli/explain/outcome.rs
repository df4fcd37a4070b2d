//! What creating one manifest comes to.

use std::sync::Arc;

use anyhow::{Context, bail};
use serde_json::{Value, json};

use super::{Format, claims, learn::Learned, users::Users};
use crate::{
    admission,
    decide::{Decision, Facts, Level, Reason, Record, Tie, User},
    kinds::{Kind, split_api_version},
    manifests::{BadManifest, Manifest},
    names,
    object::Object,
    policy::Policy,
    rehearsal::Rehearsal,
    settings::Settings,
    usage::Target,
    values::{OwnerId, quoted},
};

pub(super) struct Explainer<'a> {
    pub policy: Policy,
    pub settings: Settings,
    pub learned: Learned,
    pub users: Users<'a>,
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
    /// Where the cluster may do otherwise, for a cause that no manifest shows.
    pub caveats: Vec<String>,
    /// The objects in the input that keep it from going by using it.
    pub users: Vec<String>,
}

const UNDER_HELM: &str = "as no rule ties what Helm tracks; helm template | kubectl apply does";

impl Explainer<'_> {
    /// The object's outcome, and those of the claims that it leads to.
    pub fn explain(&self, manifest: &Manifest) -> Result<Vec<Outcome>, BadManifest> {
        let explain = |it: &Manifest, user| self.try_explain(it, user).map_err(|cause| it.place.bad(cause));
        let mut outcomes = vec![explain(manifest, self.user)?];
        for claim in claims::of(manifest) {
            let mut outcome =
                Outcome { stamped: None, ..explain(&claim, Rehearsal::STATEFUL_SET_CONTROLLER)? };
            if outcome.decision.tie.is_some() && claims::are_owned_by(manifest) {
                outcome.caveats.push(
                    "whenDeleted: Delete makes the StatefulSet its owner too, so it stays while that exists"
                        .into(),
                );
            }
            let is_of_interest =
                outcome.decision.outcome() != "unchanged" || claim.json.contains(names::PREFIX);
            outcomes.extend(is_of_interest.then_some(outcome));
        }
        Ok(outcomes)
    }

    fn try_explain(&self, manifest: &Manifest, user: User) -> anyhow::Result<Outcome> {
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

        let applied = self.as_sent(kind, &written, manifest)?;
        let sent = applied.as_deref().map(Object::parse).transpose()?;
        let mut facts = Facts::new(Arc::clone(&self.learned.catalog));
        facts.namespace = namespace.map(|name| Ok(Arc::new(self.learned.namespace_labels(name))));
        let rehearsal = Rehearsal { policy: &self.policy, settings: &self.settings, kind, namespace, user };
        let mut decision = rehearsal.mutate(sent.as_ref().unwrap_or(&written), None, &mut facts);
        let denials = rehearsal.validate(|| manifest.to_value(), &written, &decision, &mut facts)?;
        decision.notes.extend(denials);
        let mut caveats = caveats(kind, &written, manifest, &decision);
        caveats.extend(if_created(&rehearsal, &written, manifest, &decision, &mut facts)?);
        let users = self.users(kind, namespace, &written, &decision);
        if users.is_empty() && decision.tie.as_ref().is_some_and(goes_once_unused) {
            caveats.push(
                "nothing in the input uses it, and what is never seen in use does not go as unused".into(),
            );
        }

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
        Ok(Outcome { title: format!("{id} ({})", manifest.place), decision, stamped, caveats, users })
    }

    /// An owner that uses the object does not keep it, as it has gone by then.
    fn users(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        object: &Object,
        decision: &Decision,
    ) -> Vec<String> {
        let (Some(tie), Some(namespace)) = (&decision.tie, namespace) else { return Vec::new() };
        let is_the_trigger = goes_once_unused(tie);
        let target = Target::of(kind, object).filter(|it| is_the_trigger || it.kind.is_needed_by_pods());
        let users =
            target.iter().flat_map(|it| self.users.of(namespace, it, &self.learned.catalog, &self.settings));
        let is_an_owner =
            |kind: &str, name: &str| tie.owners().iter().any(|it| it.kind == kind && it.name == name);
        users
            .filter(|it| is_the_trigger || !is_an_owner(&it.kind, &it.name))
            .map(ToString::to_string)
            .collect()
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
                bail!("{} is not a whole number; write it as in 5, without quotes", path.join("."))
            }
            _ => Ok(()),
        }
    }

    /// The object as the webhook gets it from an apply, where that differs from the manifest and matters.
    fn as_sent(&self, kind: &Kind, object: &Object, manifest: &Manifest) -> anyhow::Result<Option<String>> {
        // What has no name cannot be applied.
        Ok(if kind.is("batch", "Job") && !object.name().is_empty() {
            Some(written_by(manifest, json!({"operation": "Apply"}))?.to_string())
        } else if kind.is_namespace() {
            let labels = object.meta.labels.iter().chain([(names::NAMESPACE_NAME, object.name())]);
            let mut sent = written_by(manifest, json!({}))?;
            sent["metadata"]["labels"] = labels.collect();
            Some(sent.to_string())
        } else {
            self.as_applied(kind, object, manifest)
        })
    }

    /// An apply shows that the manifest set a limit. That matters only where it equals the default.
    fn as_applied(&self, kind: &Kind, object: &Object, manifest: &Manifest) -> Option<String> {
        let field = self.policy.history_field(kind)?;
        let limit = object.get::<i64, _>(field.path())?;
        if field.default?.0 != limit || Record::of(object).is_some_and(|ours| ours.limit == Some(limit)) {
            return None;
        }
        let fields = field.path().iter().rfold(json!({}), |inner, key| json!({format!("f:{key}"): inner}));
        written_by(manifest, json!({"operation": "Apply", "fieldsV1": fields})).ok().map(|it| it.to_string())
    }
}

/// The manifest with this one entry in `managedFields`.
fn written_by(manifest: &Manifest, entry: Value) -> serde_json::Result<Value> {
    let mut sent = manifest.to_value()?;
    sent["metadata"]["managedFields"] = json!([entry]);
    Ok(sent)
}

fn goes_once_unused(tie: &Tie) -> bool {
    matches!(tie, Tie::Anchored(spec) if spec.expiry.as_ref().is_some_and(|it| it.unused.is_some()))
}

fn is_a_helm_hook(object: &Object) -> bool {
    object.annotation("helm.sh/hook").is_some()
}

fn caveats(kind: &Kind, object: &Object, manifest: &Manifest, decision: &Decision) -> Vec<String> {
    let has = |reason| decision.notes.iter().any(|note| note.reason == reason && note.level > Level::Skip);
    // Helm marks all but its hooks as tracked, which the rendered manifest does not show.
    let is_tracked = manifest.is_from_helm && !is_a_helm_hook(object);
    let from_rules = [(Reason::OwnerFromRule, "owner"), (Reason::DeadlineFromRule, "deadline")].into_iter();
    let under_helm = from_rules.filter(|(reason, _)| is_tracked && has(*reason));
    let needs_the_right =
        kind.is_namespace() && (has(Reason::OwnerDeclared) || has(Reason::DeadlineDeclared));
    under_helm
        .map(|(_, part)| format!("helm install gives it no such {part}, {UNDER_HELM}"))
        .chain(
            needs_the_right.then(|| "it is tied only if whoever applies it may delete the Namespace".into()),
        )
        .collect()
}

/// The TTL that a Job is denied only for being applied.
fn if_created(
    rehearsal: &Rehearsal,
    object: &Object,
    manifest: &Manifest,
    applied: &Decision,
    facts: &mut Facts,
) -> anyhow::Result<Option<String>> {
    let (manager, how) = match is_a_helm_hook(object) {
        _ if !rehearsal.kind.is("batch", "Job") => return Ok(None),
        true => ("helm", "when Helm runs it as a hook"),
        false if manifest.is_from_helm => return Ok(None),
        false => ("kubectl-create", "if it is created, as by kubectl create"),
    };
    let json = written_by(manifest, json!({"manager": manager}))?.to_string();
    let created = rehearsal.mutate(&Object::parse(&json)?, None, facts);
    let ttl =
        created.notes.iter().find(|note| note.reason == Reason::JobTtl && !applied.notes.contains(note));
    Ok(ttl.map(|ttl| format!("a manifest does not show whether it will be applied; {how}: {ttl}")))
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
