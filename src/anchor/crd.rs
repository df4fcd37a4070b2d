//! The chart's CRDs, generated from the Rust types.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceColumnDefinition, CustomResourceDefinition, CustomResourceDefinitionNames, ValidationRule,
};
use kube::CustomResourceExt;

use super::resource::{AnchorSchema, Role};

/// Name, type, path, and whether it shows only with `-o wide`.
const COLUMNS: [(&str, &str, &str, bool); 12] = [
    ("Owners", "string", ".status.owners", false),
    ("State", "string", ".status.state", false),
    ("Goes-At", "string", ".status.deleteAt", false),
    ("Object", "string", ".status.expiry.object", false),
    ("Expires", "string", ".status.expiry.at", false),
    ("Used-By", "string", ".status.expiry.usedBy", false),
    ("Held", "string", ".status.held", false),
    ("Age", "date", ".metadata.creationTimestamp", false),
    ("Delay", "integer", ".spec.delaySeconds", true),
    ("Apply", "integer", ".spec.applyNumber", true),
    ("Rule", "string", ".spec.rule.name", true),
    ("Message", "string", ".status.message", true),
];

const TOMBSTONE: &str = "Shows that ownerstamp deleted the Anchor with this UID because it was due, or that the object with this UID was due but in use. It goes by itself.";

pub fn crds() -> Vec<CustomResourceDefinition> {
    Role::ALL.into_iter().flat_map(|role| [crd(role, true), crd(role, false)]).collect()
}

fn crd(role: Role, namespaced: bool) -> CustomResourceDefinition {
    let resource = role.api_resource(namespaced);
    let mut crd = AnchorSchema::crd();
    crd.metadata.name = Some(format!("{}.{}", resource.plural, resource.group));
    crd.spec.scope = if namespaced { "Namespaced" } else { "Cluster" }.into();
    crd.spec.names =
        CustomResourceDefinitionNames { kind: resource.kind, plural: resource.plural, ..Default::default() };
    for version in &mut crd.spec.versions {
        // Without the subresource an Anchor is created together with its state, in one write.
        version.subresources = None;
        version.additional_printer_columns = Some(COLUMNS.map(column).into());
        let Some(schema) = version.schema.as_mut().and_then(|schema| schema.open_api_v3_schema.as_mut())
        else {
            continue;
        };
        schema.title = None;
        if role == Role::Tombstone {
            schema.description = Some(TOMBSTONE.into());
        }
        if let Some(spec) = schema.properties.as_mut().and_then(|properties| properties.get_mut("spec")) {
            let message =
                Some("an Anchor's spec cannot change; change the dependent's annotations instead".into());
            spec.x_kubernetes_validations =
                Some(vec![ValidationRule { rule: "self == oldSelf".into(), message, ..Default::default() }]);
        }
    }
    crd
}

fn column((name, kind, path, wide): (&str, &str, &str, bool)) -> CustomResourceColumnDefinition {
    CustomResourceColumnDefinition {
        name: name.into(),
        type_: kind.into(),
        json_path: path.into(),
        priority: wide.then_some(1),
        ..Default::default()
    }
}
