//! One entry of `rules`.

use std::{collections::BTreeMap, str::FromStr};

use regex::bytes::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::{Action, DeleteWhen, Limit, Match, Mode, RuleOwner};
use crate::{
    names,
    object::Map,
    values::{self, Delay, Invalid, LabelKey, LabelValue, Lifetime, deserialize_from_str},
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
    pub delete_after: Option<Lifetime>,
    pub delete_when: Option<DeleteWhen>,
    pub finished_job_ttl: Option<Lifetime>,
    pub labels_from_namespace: Vec<LabelKey>,
    pub labels: BTreeMap<LabelKey, LabelValue>,
    pub require: Option<Require>,
}

/// A rule as it stood when it gave an owner or a deadline.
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

    pub fn has_labels(&self) -> bool {
        !self.labels.is_empty() || !self.labels_from_namespace.is_empty()
    }

    pub fn expires_after(&self) -> Option<Delay> {
        self.delete_after?.0
    }

    /// Whether it deletes by time or by use.
    pub fn gives_a_deadline(&self) -> bool {
        self.expires_after().is_some() || self.delete_when.is_some()
    }

    /// As `gives_a_deadline`, or it shuts out the later rules that do, by `deleteAfter: never`.
    pub fn settles_the_deadline(&self) -> bool {
        self.delete_after.is_some() || self.delete_when.is_some()
    }

    pub fn bears_on_ties(&self) -> bool {
        self.delete_with.is_some() || self.settles_the_deadline()
    }

    pub fn name(&self) -> &str {
        &self.id.name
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
