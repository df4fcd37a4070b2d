//! A mutating or validating webhook configuration: the server's fields typed, the chart's kept as they are.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use k8s_openapi::{
    ByteString,
    api::admissionregistration::v1::{MatchCondition, RuleWithOperations},
    apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta},
};
use kube::{
    Resource, ResourceExt,
    core::{ApiResource, ClusterResourceScope},
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{
    Endpoint, Hook,
    hooks::ORPHANS,
    probe,
    selectors::{Selectors, additions},
    token::{Token, Tokens},
};
use crate::{certs::Bundle, settings::PlatformLimits};

/// `DIGEST RANK`: what a server last wrote, and how new that server's policy is.
const SIGNATURE: &str = "ownerstamp.io/registered";
/// The configuration's generation when its rules last came into force after a gap.
const IN_FORCE_SINCE: &str = "ownerstamp.io/in-force-since";

/// The generation after a server's last write. A later one shows edits that may have been undone since.
const GENERATION: &str = "ownerstamp.io/generation";
/// `DIGEST JSON`: the server's part of each entry's selectors. The digest is the signature's, so that a write
/// by 0.1.0, which knows nothing of this annotation, voids it.
const OWN_SELECTORS: &str = "ownerstamp.io/own-selectors";
const REFUSED_KINDS: &str = "ownerstamp.io/refused-kinds";
const RETIRED_TOKENS: &str = "ownerstamp.io/retired-tokens";

/// When a replica loaded its policy, in Unix microseconds. Between replicas that disagree, the highest wins.
pub type Rank = i64;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Configuration {
    pub metadata: ObjectMeta,
    #[serde(default)]
    webhooks: Vec<Entry>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    name: String,
    rules: Vec<RuleWithOperations>,
    namespace_selector: LabelSelector,
    object_selector: LabelSelector,
    match_conditions: Vec<MatchCondition>,
    client_config: ClientConfig,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure_policy: Option<String>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClientConfig {
    #[serde(skip_serializing_if = "Option::is_none")]
    ca_bundle: Option<ByteString>,
    #[serde(skip_serializing_if = "Option::is_none")]
    service: Option<Map<String, Value>>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

/// By the entry's name.
type OwnSelectors = BTreeMap<String, Selectors>;

impl Entry {
    fn selectors(&self) -> Selectors {
        Selectors(self.namespace_selector.clone(), self.object_selector.clone())
    }

    /// With no record, selectors beside rules are taken for a server's. A platform adds its part again.
    fn own_selectors(&self, recorded: &OwnSelectors) -> Selectors {
        let unrecorded = || if self.rules.is_empty() { Selectors::default() } else { self.selectors() };
        recorded.get(&self.name).cloned().unwrap_or_else(unrecorded)
    }

    fn path(&self) -> Option<&str> {
        self.client_config.service.as_ref()?.get("path")?.as_str()
    }

    fn token(&self) -> Option<Token> {
        Token::parse(self.path()?.rsplit_once('/')?.1)
    }

    fn bundle(&self) -> Bundle {
        self.client_config
            .ca_bundle
            .as_ref()
            .and_then(|pem| Bundle::from_pem(&pem.0).ok())
            .unwrap_or_default()
    }
}

impl Configuration {
    pub fn has_entry(&self, name: &str) -> bool {
        self.webhooks.iter().any(|entry| entry.name == name)
    }

    /// Whether it intercepts anything but the probe.
    pub fn has_rules(&self) -> bool {
        self.webhooks.iter().any(|entry| entry.name != probe::ENTRY && !entry.rules.is_empty())
    }

    pub fn has_probe_rule(&self) -> bool {
        self.webhooks.iter().any(|entry| entry.name == probe::ENTRY && !entry.rules.is_empty())
    }

    pub(super) fn tokens(&self) -> Tokens {
        let retired = self.annotations().get(RETIRED_TOKENS).into_iter().flat_map(|list| list.split(' '));
        Tokens {
            current: self.webhooks.iter().find_map(Entry::token),
            retired: retired.filter_map(Token::parse).collect(),
        }
    }

    /// Gives the entries that `hooks` names the endpoint's path. Another version's stay as they are.
    pub(super) fn set_tokens(&mut self, tokens: &Tokens, endpoint: Endpoint, hooks: &[Hook]) {
        let is_ours = |entry: &Entry| hooks.iter().any(|hook| hook.name == entry.name);
        // After a rollback to 0.1.0 the paths are that chart's, and its replicas answer no others.
        let is_plain =
            self.webhooks.iter().any(|it| !is_ours(it) && it.path().is_some() && it.token().is_none());
        let Some(current) = tokens.current.filter(|_| !is_plain) else { return };
        let ours = self.webhooks.iter_mut().filter(|entry| is_ours(entry));
        for service in ours.filter_map(|entry| entry.client_config.service.as_mut()) {
            service.insert("path".into(), format!("/{}/{}", endpoint.name(), current.expose()).into());
        }
        let retired: Vec<_> = tokens.retired.iter().map(|token| token.expose()).collect();
        self.annotate(RETIRED_TOKENS, retired.join(" "));
    }

    /// An empty value removes the annotation.
    fn annotate(&mut self, key: &str, value: String) {
        if !value.is_empty() {
            self.annotations_mut().insert(key.to_owned(), value);
        } else if let Some(annotations) = &mut self.metadata.annotations {
            annotations.remove(key);
        }
    }

    /// The `caBundle` of each entry that has rules.
    pub fn bundles_in_force(&self) -> impl Iterator<Item = Bundle> {
        self.webhooks.iter().filter(|entry| !entry.rules.is_empty()).map(Entry::bundle)
    }

    /// Entries that `hooks` does not name are another version's, and stay as they are.
    pub fn with_hooks(&self, hooks: &[Hook]) -> Self {
        let (mut filled, mut recorded) = (self.clone(), self.own_selectors());
        for entry in &mut filled.webhooks {
            if let Some(hook) = hooks.iter().find(|hook| hook.name == entry.name) {
                let own = Selectors::new(&hook.namespace_selector, &hook.object_selector);
                Selectors(entry.namespace_selector, entry.object_selector) =
                    entry.selectors().replace(&entry.own_selectors(&recorded), &own);
                recorded.insert(entry.name.clone(), own);
                entry.rules.clone_from(&hook.rules);
                entry.match_conditions = hook.match_conditions();
            }
        }
        recorded.retain(|name, _| self.has_entry(name));
        filled.set_own_selectors(&recorded);
        filled
    }

    fn own_selectors(&self) -> OwnSelectors {
        let record = self.annotations().get(OWN_SELECTORS).and_then(|it| it.split_once(' '));
        let valid = record.filter(|(digest, _)| *digest == self.signed_digest());
        valid.and_then(|(_, json)| serde_json::from_str(json).ok()).unwrap_or_default()
    }

    fn set_own_selectors(&mut self, own: &OwnSelectors) {
        let record = format!("{} {}", self.signed_digest(), serde_json::to_string(own).unwrap_or_default());
        self.annotate(OWN_SELECTORS, if own.is_empty() { String::new() } else { record });
    }

    /// What the platform keeps from any entry of these.
    pub fn platform_limits<'a>(configurations: impl IntoIterator<Item = &'a Self>) -> PlatformLimits {
        let mut limits = PlatformLimits::default();
        for configuration in configurations {
            let recorded = configuration.own_selectors();
            for entry in configuration.webhooks.iter().filter(|entry| !entry.rules.is_empty()) {
                limits
                    .exclusions
                    .extend(additions(&entry.namespace_selector, &entry.own_selectors(&recorded).0));
            }
            let refused = configuration.annotations().get(REFUSED_KINDS);
            limits.refused_kinds.extend(refused.into_iter().flat_map(|list| list.split(' ')).map(Into::into));
        }
        limits
    }

    pub fn set_refused_kinds(&mut self, names: &BTreeSet<String>) {
        self.annotate(REFUSED_KINDS, Vec::from_iter(names.iter().map(String::as_str)).join(" "));
    }

    pub fn holds(&self, hooks: &[Hook]) -> bool {
        self.with_hooks(hooks) == *self
    }

    /// Whether its rules are this replica's, or as another replica wrote them.
    pub fn has_our_rules(&self, hooks: &[Hook]) -> bool {
        self.has_rules() && (self.signed_rank().is_some() || self.holds(hooks))
    }

    /// Whether an entry that has to fail closed lets requests pass unseen.
    pub fn fails_open(&self, hooks: &[Hook]) -> bool {
        let must_fail_closed =
            |entry: &Entry| hooks.iter().any(|hook| hook.name == entry.name && hook.must_fail_closed);
        self.webhooks
            .iter()
            .any(|entry| must_fail_closed(entry) && entry.failure_policy.as_deref() == Some("Ignore"))
    }

    /// Whether an orphaning delete passes unseen for the owner's own labels, which no Anchor knows.
    pub fn hides_owners(&self) -> bool {
        let mut orphans = self.webhooks.iter().filter(|entry| entry.name == ORPHANS);
        orphans.any(|entry| entry.object_selector != LabelSelector::default())
    }

    /// Whether it was edited after a server last wrote it. A single edit may pass unnoticed, but opening a
    /// gap and closing it again takes two.
    pub fn has_later_edits(&self) -> bool {
        let written = self.annotations().get(GENERATION);
        written.is_some_and(|written| self.metadata.generation > written.parse().ok())
    }

    pub fn needs_its_generation_noted(&self) -> bool {
        self.metadata.generation.is_some()
            && (self.has_later_edits() || !self.annotations().contains_key(GENERATION))
    }

    /// Notes the highest generation that writing this can give it.
    pub fn note_generation(&mut self) {
        if let Some(generation) = self.metadata.generation {
            self.annotations_mut().insert(GENERATION.to_owned(), (generation + 1).to_string());
        }
    }

    pub fn in_force_since(&self) -> &str {
        self.annotations().get(IN_FORCE_SINCE).map_or("", String::as_str)
    }

    /// `None` starts anew.
    pub fn set_in_force_since(&mut self, since: Option<String>) {
        let since = since.unwrap_or_else(|| self.metadata.generation.unwrap_or_default().to_string());
        self.annotations_mut().insert(IN_FORCE_SINCE.to_owned(), since);
    }

    pub fn set_bundle(&mut self, bundle: &Bundle) {
        let pem = ByteString(bundle.to_pem());
        self.webhooks.iter_mut().for_each(|entry| entry.client_config.ca_bundle = Some(pem.clone()));
    }

    pub fn sign(&mut self, rank: Rank) {
        let own = self.own_selectors();
        self.annotate(SIGNATURE, format!("{} {rank}", self.digest()));
        self.set_own_selectors(&own);
    }

    fn signed_digest(&self) -> &str {
        self.annotations().get(SIGNATURE).and_then(|it| it.split(' ').next()).unwrap_or_default()
    }

    /// The rank of the server that wrote this, unless someone has changed it since.
    pub fn signed_rank(&self) -> Option<Rank> {
        let (digest, rank) = self.annotations().get(SIGNATURE)?.split_once(' ')?;
        rank.parse().ok().filter(|_| digest == self.digest())
    }

    /// A platform's additions do not change it. Where there are none, and no refused kinds, it is 0.1.0's.
    fn digest(&self) -> String {
        let recorded = self.own_selectors();
        let fields = self.webhooks.iter().map(|it| {
            let (stored, own) = (it.selectors(), it.own_selectors(&recorded));
            let selectors = if stored.replace(&own, &own) == stored { own } else { stored };
            (&it.name, &it.rules, selectors, &it.match_conditions, &it.client_config.ca_bundle)
        });
        let mut json = serde_json::to_vec(&fields.collect::<Vec<_>>()).unwrap_or_default();
        json.extend(self.annotations().get(REFUSED_KINDS).into_iter().flat_map(|list| list.bytes()));
        BASE64_URL_SAFE_NO_PAD.encode(ring::digest::digest(&ring::digest::SHA256, &json))
    }
}

impl Resource for Configuration {
    type DynamicType = ApiResource;
    type Scope = ClusterResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
