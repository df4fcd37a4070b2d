//! One entry of `rules`.

use std::{collections::BTreeMap, fmt, str::FromStr};

use regex::bytes::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, MapAccess, Visitor, value::MapAccessDeserializer},
};

use super::{Action, Limit, Match, Mode, name_path::NamePath};
use crate::{
    kinds::{Kind, KindName},
    names,
    object::Map,
    values::{self, Delay, DeleteWith, Invalid, LabelKey, LabelValue, OwnerId, deserialize_from_str},
};

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Rule {
    #[serde(skip)]
    pub id: RuleId,
    pub(super) name: Option<LabelValue>,
    pub mode: Mode,
    #[serde(rename = "match", deserialize_with = "not_null")]
    pub matcher: Match,
    pub history_limit: Option<Limit>,
    pub delete_with: Option<RuleOwner>,
    pub delete_delay: Option<Delay>,
    pub labels_from_namespace: Vec<LabelKey>,
    pub labels: BTreeMap<LabelKey, LabelValue>,
    pub require: Option<Require>,
}

/// A rule as it stood when it gave an owner.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RuleId {
    pub name: String,
    /// Of the rule's `match` and `deleteWith`.
    pub digest: String,
}

/// A `match:` whose lines lost their indentation must not come to match everything.
fn not_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Match, D::Error> {
    let empty = || de::Error::custom("match is empty; fill it, or leave it out to match everything");
    Option::deserialize(deserializer)?.ok_or_else(empty)
}

impl Rule {
    /// Checks what no single key shows, and fixes the rule's identity.
    pub(super) fn finish(mut self, name: &str) -> Result<Self, Invalid> {
        let mut keys = self.labels.keys().chain(&self.labels_from_namespace);
        if let Some(key) = keys.find(|key| key.as_str().starts_with(names::PREFIX)) {
            return Err(Invalid(format!("{key} is one of ownerstamp's own keys; choose another")));
        }
        if self.matcher.controlled
            && (self.delete_with.is_some()
                || !self.labels.is_empty()
                || !self.labels_from_namespace.is_empty())
        {
            return Err(Invalid::new(
                "a rule for controlled objects can give a history limit, but no owner or labels",
            ));
        }
        let identity = serde_json::to_string(&(&self.matcher, &self.delete_with)).unwrap_or_default();
        self.id = RuleId { name: name.into(), digest: values::digest(&identity, 8) };
        Ok(self)
    }

    /// The labels that it gives in a namespace with these labels. Of two with one key, the first counts.
    pub fn labels_in<'a>(&'a self, namespace: &'a Map) -> impl Iterator<Item = (&'a str, &'a str)> {
        let keys = self.labels_from_namespace.iter().map(LabelKey::as_str);
        let inherited = keys.filter_map(|key| Some((key, namespace.get(key)?)));
        inherited.chain(self.labels.iter().map(|(key, value)| (key.as_str(), value.as_str())))
    }

    pub fn name(&self) -> &str {
        &self.id.name
    }
}

/// A rule's `deleteWith`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum RuleOwner {
    Creator,
    CreatorPod,
    Named(NamedOwner),
    /// The Services that a route points at.
    Routes,
}

impl RuleOwner {
    /// Whether it gives owners of this one's kind.
    pub fn could_give(&self, owner: &OwnerId) -> bool {
        let kind = Kind {
            plural: owner.resource.clone(),
            ..Kind::guess(&owner.group, "v1", &owner.kind, owner.namespace.is_some())
        };
        match self {
            Self::Creator => kind.is("", "ServiceAccount"),
            Self::CreatorPod => kind.is("", "Pod"),
            Self::Named(named) => named.kind.matches(&kind),
            Self::Routes => kind.is("", "Service"),
        }
    }
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NamedOwner {
    pub kind: KindName,
    pub name_from: NamePath,
}

impl<'de> Deserialize<'de> for RuleOwner {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(RuleOwnerVisitor)
    }
}

struct RuleOwnerVisitor;

impl<'de> Visitor<'de> for RuleOwnerVisitor {
    type Value = RuleOwner;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("creator, creator-pod or {kind: Deployment, nameFrom: $.spec.app}")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<RuleOwner, E> {
        match text.parse() {
            Ok(DeleteWith::Creator) => Ok(RuleOwner::Creator),
            Ok(DeleteWith::CreatorPod) => Ok(RuleOwner::CreatorPod),
            _ => Err(E::invalid_value(de::Unexpected::Str(text), &self)),
        }
    }

    fn visit_map<M: MapAccess<'de>>(self, map: M) -> Result<RuleOwner, M::Error> {
        NamedOwner::deserialize(MapAccessDeserializer::new(map)).map(RuleOwner::Named)
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Require {
    pub labels: BTreeMap<LabelKey, Pattern>,
    pub delete_with: bool,
    pub action: Action,
}

impl Default for Require {
    fn default() -> Self {
        Self { labels: BTreeMap::new(), delete_with: false, action: Action::Deny }
    }
}

/// A regular expression that a whole label value has to match.
#[derive(Debug)]
pub struct Pattern {
    pub text: String,
    whole: Regex,
}

deserialize_from_str!(Pattern);

impl FromStr for Pattern {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        // Label values are ASCII. The bare text is compiled too, or `a)|(b` would escape the anchors.
        let compile = |text: &str| RegexBuilder::new(text).unicode(false).size_limit(1 << 18).build();
        let whole = compile(text).and_then(|_| compile(&format!("^(?:{text})$"))).map_err(|error| {
            let cause = error.to_string();
            Invalid(format!("it is not a regular expression ({})", cause.lines().last().unwrap_or("")))
        })?;
        Ok(Self { text: text.into(), whole })
    }
}

impl Pattern {
    pub fn accepts(&self, value: Option<&str>) -> bool {
        value.is_some_and(|value| self.whole.is_match(value.as_bytes()))
    }
}
