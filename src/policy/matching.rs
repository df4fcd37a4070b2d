//! A rule's `match`.

use std::{collections::BTreeMap, str::FromStr};

use kube::core::{self as kube_core, SelectorExt};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use wildmatch::WildMatch;

use super::words::keywords;
use crate::{
    kinds::{Kind, KindName},
    names,
    object::{Map, Object},
    usage::kustomize_hash,
    values::{Invalid, LabelKey, LabelValue, OwnerId, deserialize_from_str},
};

/// Every criterion that is given has to hold. Its JSON is part of a rule's digest, which Anchors
/// store, so a new criterion must be left out of the JSON while it is unset.
#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Match {
    #[serde(deserialize_with = "not_empty", skip_serializing_if = "Vec::is_empty")]
    pub kinds: Vec<KindName>,
    #[serde(deserialize_with = "not_empty", skip_serializing_if = "Vec::is_empty")]
    pub namespaces: Vec<Glob>,
    #[serde(skip_serializing_if = "Selector::is_empty")]
    pub namespace_selector: Selector,
    #[serde(skip_serializing_if = "Selector::is_empty")]
    pub selector: Selector,
    #[serde(deserialize_with = "not_empty", skip_serializing_if = "Vec::is_empty")]
    pub creators: Vec<Glob>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub controlled: bool,
    #[serde(rename = "names", deserialize_with = "not_empty", skip_serializing_if = "Vec::is_empty")]
    pub object_names: Vec<Glob>,
    /// Only presets have this.
    #[serde(skip)]
    pub generator: Option<Generator>,
}

/// What made an object, and will make others like it.
#[derive(Debug, Clone, Copy)]
pub enum Generator {
    Kustomize,
    StatefulSet,
}

impl Generator {
    pub const STATEFUL_SET_CONTROLLER: &str = "system:serviceaccount:kube-system:statefulset-controller";

    fn made(self, Subject { object, creator, .. }: &Subject) -> bool {
        match self {
            Self::Kustomize => kustomize_hash(object.name()).is_some(),
            // Nothing records the creator of a claim that is older than ownerstamp.
            Self::StatefulSet => {
                *creator == Some(Self::STATEFUL_SET_CONTROLLER) || object.is_a_controllers_claim()
            }
        }
    }
}

/// What a rule can ask about an object.
pub struct Subject<'a> {
    pub kind: &'a Kind,
    pub namespace: Option<&'a str>,
    pub namespace_labels: &'a Map<'a>,
    pub object: &'a Object<'a>,
    pub creator: Option<&'a str>,
}

impl Subject<'_> {
    /// Whether a StatefulSet controls its claims depends on its retention policy, which no rule is about.
    fn matches_either_way(&self) -> bool {
        let mut controllers = self.object.references().iter().filter(|it| it.controller == Some(true));
        self.kind.is_claim() && controllers.all(|controller| controller.kind == "StatefulSet")
    }
}

fn not_empty<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    let list = Option::<Vec<T>>::deserialize(deserializer)?.filter(|list| !list.is_empty());
    list.ok_or_else(|| {
        D::Error::custom("an empty list could mean all or none; fill it, or leave the key out")
    })
}

impl Match {
    pub fn names(&self, kind: &Kind) -> bool {
        self.kinds.iter().any(|name| name.matches(kind))
    }

    pub fn matches(&self, subject: &Subject) -> bool {
        // The prefix of a generated name is all that a create shows.
        let meta = &subject.object.meta;
        let name = [&meta.name, &meta.generate_name].into_iter().flatten().find(|name| !name.is_empty());
        (self.controlled == subject.object.is_controlled() || subject.matches_either_way())
            && (self.kinds.is_empty() || self.names(subject.kind))
            && self.matches_namespace(subject.namespace, subject.namespace_labels)
            && Glob::admit(&self.object_names, name.map(|name| &**name))
            && self.selector.matches(&meta.labels)
            && Glob::admit(&self.creators, subject.creator)
            && self.generator.is_none_or(|generator| generator.made(subject))
    }

    /// Whether an object of this kind and name could match.
    pub fn could_match(&self, object: &OwnerId) -> bool {
        (self.kinds.is_empty() || self.names(&object.to_kind()))
            && Glob::admit(&self.object_names, Some(&object.name))
    }

    /// Whether an object has to have been given a certain name or label to match.
    pub(super) fn singles_out(&self) -> bool {
        let is_particular = |glob: &Glob| glob.text.contains(|character| !matches!(character, '*' | '?'));
        let asks_for_a_label = |it: &Expression| match it.operator {
            Operator::In => true,
            Operator::Exists => ![names::NAMESPACE_NAME, names::MANAGED].contains(&it.key.as_str()),
            Operator::NotIn | Operator::DoesNotExist => false,
        };
        (!self.object_names.is_empty() && self.object_names.iter().all(is_particular))
            || self.selector.0.iter().any(asks_for_a_label)
    }

    /// A cluster-scoped object matches no criterion about namespaces.
    pub fn matches_namespace(&self, namespace: Option<&str>, labels: &Map) -> bool {
        Glob::admit(&self.namespaces, namespace)
            && (self.namespace_selector.is_empty()
                || (namespace.is_some() && self.namespace_selector.matches(labels)))
    }
}

/// A pattern with `*` and `?`.
#[derive(Debug, Serialize)]
#[serde(transparent)]
pub struct Glob {
    pub text: String,
    #[serde(skip)]
    pattern: WildMatch,
}

deserialize_from_str!(Glob);

impl FromStr for Glob {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text.trim() {
            "" => Err(Invalid::new("it is empty")),
            text => Ok(Self { text: text.into(), pattern: WildMatch::new(text) }),
        }
    }
}

impl Glob {
    fn admit(globs: &[Self], text: Option<&str>) -> bool {
        globs.is_empty() || text.is_some_and(|text| globs.iter().any(|glob| glob.pattern.matches(text)))
    }
}

/// A Kubernetes label selector, with `matchLabels` turned into expressions.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "WrittenSelector")]
pub struct Selector(pub Vec<Expression>, kube_core::Selector);

/// Stored rule digests rest on the expressions as written, and kube's selector has another JSON.
impl Serialize for Selector {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct WrittenSelector {
    match_labels: BTreeMap<LabelKey, LabelValue>,
    match_expressions: Vec<Expression>,
}

#[derive(Debug, PartialEq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Expression {
    pub key: LabelKey,
    pub operator: Operator,
    #[serde(default)]
    pub values: Vec<LabelValue>,
}

keywords!(#[derive(Serialize)] Operator { In = "In", NotIn = "NotIn", Exists = "Exists", DoesNotExist = "DoesNotExist" });

impl From<&Expression> for kube_core::Expression {
    fn from(Expression { key, operator, values }: &Expression) -> Self {
        let key = key.as_str().to_owned();
        let values = values.iter().map(|value| value.as_str().to_owned()).collect();
        match operator {
            Operator::In => Self::In(key, values),
            Operator::NotIn => Self::NotIn(key, values),
            Operator::Exists => Self::Exists(key),
            Operator::DoesNotExist => Self::DoesNotExist(key),
        }
    }
}

impl TryFrom<WrittenSelector> for Selector {
    type Error = Invalid;

    fn try_from(written: WrittenSelector) -> Result<Self, Invalid> {
        let equal = |(key, value)| Expression { key, operator: Operator::In, values: vec![value] };
        let expressions: Vec<_> =
            written.match_labels.into_iter().map(equal).chain(written.match_expressions).collect();
        if expressions.is_empty() {
            return Err(Invalid::new(
                "an empty selector would match everything; fill it, or leave the key out",
            ));
        }
        for Expression { key, operator, values } in &expressions {
            if matches!(operator, Operator::In | Operator::NotIn) == values.is_empty() {
                let cause = "In and NotIn need values, and Exists and DoesNotExist take none";
                return Err(Invalid(format!("in the expression for {key}: {cause}")));
            }
        }
        let selector = expressions.iter().map(kube_core::Expression::from).collect();
        Ok(Self(expressions, selector))
    }
}

impl Selector {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn matches(&self, labels: &Map) -> bool {
        // kube wants an owned map, and an object can have a megabyte of labels, so only those named are copied.
        let keys = self.0.iter().map(|expression| expression.key.as_str());
        let named = keys.filter_map(|key| Some((key.to_owned(), labels.get(key)?.to_owned())));
        self.1.matches(&named.collect())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn each_operator_selects_as_in_kubernetes() {
        let labels = [r#"{"env":"dev"}"#, r#"{"env":"prod"}"#, r#"{"other":"dev"}"#];
        for (operator, values, selected) in [
            ("In", json!(["dev"]), [true, false, false]),
            ("NotIn", json!(["dev"]), [false, true, true]),
            ("Exists", json!([]), [true, true, false]),
            ("DoesNotExist", json!([]), [false, false, true]),
        ] {
            let expression = json!({"key": "env", "operator": operator, "values": values});
            let selector: Selector = from_value(json!({"matchExpressions": [expression]})).unwrap();
            let matches = |labels| selector.matches(&serde_json::from_str(labels).unwrap());
            assert_eq!(labels.map(matches), selected, "{operator}");
        }
    }

    #[test]
    fn the_json_for_a_digest_is_the_expressions_in_their_written_order() {
        let expression = json!({"key": "a", "operator": "NotIn", "values": ["z", "y"]});
        let written = json!({"matchExpressions": [expression], "matchLabels": {"b": "x"}});
        assert_eq!(
            serde_json::to_string(&from_value::<Selector>(written).unwrap()).unwrap(),
            r#"[{"key":"b","operator":"In","values":["x"]},{"key":"a","operator":"NotIn","values":["z","y"]}]"#
        );
    }
}
