//! A rule's `deleteWith`, and the owners that it finds in an object.

use std::fmt;

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, MapAccess, Visitor, value::MapAccessDeserializer},
};
use serde_json::Value;

use super::{name_path::NamePath, route_services};
use crate::{
    kinds::{Kind, KindName, split_api_version},
    object::Object,
    values::{DeleteWith, Invalid, MAX_OWNERS, OwnerId, OwnerSpec},
};

const EXAMPLES: &str =
    "creator, creator-pod, {kind: Deployment, nameFrom: $.spec.app} or {refFrom: $.spec.scaleTargetRef}";

/// Its JSON is part of a rule's digest, which Anchors store.
#[derive(Debug, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum RuleOwner {
    Creator,
    CreatorPod,
    Named {
        kind: KindName,
        #[serde(rename = "nameFrom")]
        name_from: NamePath,
    },
    /// The path finds kind and name together.
    RefFrom(NamePath),
    /// The Services that a route points at.
    Routes,
    /// What an autoscaler scales.
    ScaleTarget,
}

impl RuleOwner {
    pub fn of(&self, kind: &Kind, object: &Object) -> Result<DeleteWith, Invalid> {
        let owners: Vec<_> = match self {
            Self::Creator => return Ok(DeleteWith::Creator),
            Self::CreatorPod => return Ok(DeleteWith::CreatorPod),
            Self::Named { kind, name_from } => {
                let names = name_from.names(object)?;
                names.iter().map(|name| OwnerSpec::new(None, kind.clone(), name)).collect::<Result<_, _>>()?
            }
            Self::RefFrom(path) => {
                path.values(object)?.iter().map(|it| referenced(kind, it)).collect::<Result<_, _>>()?
            }
            Self::Routes => route_services(kind, object)
                .ok_or_else(|| Invalid::new("not all of it points at Services in this cluster"))?,
            Self::ScaleTarget => {
                let target =
                    ["scaleTargetRef", "targetRef"].iter().find_map(|key| object.get(&["spec", key]));
                vec![referenced(kind, &target.unwrap_or_default())?]
            }
        };
        if owners.len() > MAX_OWNERS {
            return Err(Invalid(format!("it names more than {MAX_OWNERS} owners")));
        }
        Ok(DeleteWith::Owners(owners))
    }

    /// Whether it gives owners of this one's kind.
    pub fn could_give(&self, owner: &OwnerId) -> bool {
        let kind = owner.to_kind();
        match self {
            Self::Creator => kind.is("", "ServiceAccount"),
            Self::CreatorPod => kind.is("", "Pod"),
            Self::Named { kind: named, .. } => named.matches(&kind),
            Self::Routes => kind.is("", "Service"),
            Self::RefFrom(_) | Self::ScaleTarget => true,
        }
    }
}

/// The owner that a reference in an object of this kind names.
fn referenced(holder: &Kind, reference: &Value) -> Result<OwnerSpec, Invalid> {
    let field = |key: &str| reference[key].as_str().filter(|text| !text.is_empty());
    let default_kind = (holder.group == "keda.sh").then_some("Deployment");
    let (Some(kind), Some(name)) = (field("kind").or(default_kind), field("name")) else {
        return Err(Invalid::new("its reference lacks a kind or a name"));
    };
    let group = field("apiVersion").map(|version| split_api_version(version).0);
    let kind = match group.or(reference["apiGroup"].as_str()).or(reference["group"].as_str()) {
        Some(group) if !group.is_empty() => format!("{kind}.{group}").parse()?,
        _ => kind.parse()?,
    };
    OwnerSpec::new(field("namespace"), kind, name)
}

impl<'de> Deserialize<'de> for RuleOwner {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(RuleOwnerVisitor)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Written {
    kind: Option<KindName>,
    name_from: Option<NamePath>,
    ref_from: Option<NamePath>,
}

struct RuleOwnerVisitor;

impl<'de> Visitor<'de> for RuleOwnerVisitor {
    type Value = RuleOwner;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(EXAMPLES)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<RuleOwner, E> {
        match text.parse() {
            Ok(DeleteWith::Creator) => Ok(RuleOwner::Creator),
            Ok(DeleteWith::CreatorPod) => Ok(RuleOwner::CreatorPod),
            _ => Err(E::invalid_value(de::Unexpected::Str(text), &self)),
        }
    }

    fn visit_map<M: MapAccess<'de>>(self, map: M) -> Result<RuleOwner, M::Error> {
        match Written::deserialize(MapAccessDeserializer::new(map))? {
            Written { kind: Some(kind), name_from: Some(name_from), ref_from: None } => {
                Ok(RuleOwner::Named { kind, name_from })
            }
            Written { kind: None, name_from: None, ref_from: Some(path) } => Ok(RuleOwner::RefFrom(path)),
            _ => Err(de::Error::custom("deleteWith takes either kind and nameFrom, or refFrom alone")),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn target(group: &str, spec: Value) -> Result<String, Invalid> {
        let json = json!({"spec": spec}).to_string();
        let owner = RuleOwner::ScaleTarget
            .of(&Kind::guess(group, "v1", "Scaler", true), &Object::parse(&json).unwrap());
        owner.map(|owner| owner.to_string())
    }

    #[test]
    fn a_reference_names_its_kind_in_its_own_group() {
        let to = |version, kind| json!({"apiVersion": version, "kind": kind, "name": "web"});
        let hpa = |reference| target("autoscaling", json!({"scaleTargetRef": reference}));
        assert_eq!(hpa(to("apps/v1", "StatefulSet")).unwrap(), "statefulsets.apps/web");
        assert_eq!(
            hpa(to("apps.kruise.io/v1beta1", "StatefulSet")).unwrap(),
            "statefulset.apps.kruise.io/web"
        );
        assert_eq!(
            target("autoscaling.k8s.io", json!({"targetRef": to("batch/v1", "Job")})).unwrap(),
            "jobs.batch/web"
        );
        for odd in [json!({"name": "web"}), json!("web"), to("apps/v1", "a/b"), Value::Null] {
            assert!(hpa(odd.clone()).is_err(), "{odd}");
        }
    }

    #[test]
    fn kedas_default_kind_is_deployment() {
        assert_eq!(
            target("keda.sh", json!({"scaleTargetRef": {"name": "web"}})).unwrap(),
            "deployments.apps/web"
        );
    }
}
