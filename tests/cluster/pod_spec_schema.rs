//! `Usage` knows every reference in the API server's own schema of a pod spec, whichever Kubernetes that is.
//!
//! `Usage` goes by the names of fields. This goes by their descriptions too, so it finds a field of any name.

use std::collections::BTreeSet;

use ownerstamp::kinds::Kind;
use ownerstamp::usage::{Target, Usage, UsedKind};

use crate::support::*;

const POD_SPEC: &str = "io.k8s.api.core.v1.PodSpec";
const NAME: &str = "the-one-in-use";

/// How descriptions speak of each kind, in lower case and without spaces.
const KINDS: [(&str, &[&str]); 4] = [
    ("ConfigMap", &["configmap"]),
    ("Secret", &["secret"]),
    ("PersistentVolumeClaim", &["persistentvolumeclaim", "pvc"]),
    ("ServiceAccount", &["serviceaccount"]),
];

/// The ends of the paths whose descriptions speak of one of those kinds, and what they hold instead of its name.
const NO_REFERENCES: [(&str, &str); 8] = [
    ("secretKeyRef.key", "a key in the Secret"),
    ("volumeDevices[].name", "the name of one of the pod's volumes"),
    ("securityContext.fsGroupChangePolicy", "a keyword"),
    ("cephfs.secretFile", "a path on the node"),
    ("image.reference", "an image"),
    ("volumeClaimTemplate.metadata.name", "nothing: it has to be empty"),
    ("volumeClaimTemplate.metadata.ownerReferences[].name", "nothing: it has to be empty"),
    ("volumeClaimTemplate.spec.volumeAttributesClassName", "the name of a class"),
];

/// A field that holds text.
struct Field {
    /// As in `volumes[].secret.secretName`. A map's key is `*`.
    path: String,
    /// All that the schema says of it.
    description: String,
    /// It is the `name` beside a `kind`, and so can name an object of any kind.
    is_typed: bool,
}

struct Schemas(Value);

impl Schemas {
    fn served() -> Self {
        let mut document = Sandbox::shared().admin().request("GET", "/openapi/v3/api/v1", "", "").accepted();
        Schemas(document["components"]["schemas"].take())
    }

    fn fields(&self) -> Vec<Field> {
        let mut fields = Vec::new();
        self.walk(&self.0[POD_SPEC], "", "", false, &mut fields);
        fields
    }

    /// `said` is what the schema has said of this place on the way here.
    fn walk(&self, schema: &Value, path: &str, said: &str, is_typed: bool, found: &mut Vec<Field>) {
        let said = format!("{said} {}", schema["description"].as_str().unwrap_or_default());
        if let Some(reference) = schema["$ref"].as_str() {
            let name = reference.rsplit('/').next().unwrap();
            self.walk(&self.0[name], path, &format!("{said} {name}"), is_typed, found);
        } else if let Some(parts) = ["allOf", "oneOf", "anyOf"].iter().find_map(|key| schema[key].as_array())
        {
            parts.iter().for_each(|part| self.walk(part, path, &said, is_typed, found));
        } else if let Some(properties) = schema["properties"].as_object() {
            for (key, property) in properties {
                // A bare `name` gets its meaning from the object that it is in.
                let said = if key == "name" { &said } else { key };
                let is_typed = key == "name" && properties.contains_key("kind");
                self.walk(property, format!("{path}.{key}").trim_start_matches('.'), said, is_typed, found);
            }
        } else if schema["items"].is_object() {
            self.walk(&schema["items"], &format!("{path}[]"), &said, false, found);
        } else if schema["additionalProperties"].is_object() {
            self.walk(&schema["additionalProperties"], &format!("{path}.*"), &said, false, found);
        } else if schema["type"] == "string" {
            found.push(Field { path: path.into(), description: said, is_typed });
        } else {
            assert!(schema["type"].is_string(), "{path} has a schema that this test cannot follow: {schema}");
        }
    }
}

impl Field {
    /// The kinds that it may name. A reference that does not say to what may name any.
    fn kinds(&self) -> Vec<&'static str> {
        let text = self.description.to_lowercase().replace(char::is_whitespace, "");
        let spoken_of = KINDS.iter().filter(|(_, words)| words.iter().any(|word| text.contains(word)));
        let kinds: Vec<_> = spoken_of.map(|(kind, _)| *kind).collect();
        let is_open = self.is_typed || (kinds.is_empty() && text.contains("objectreference"));
        if is_open { KINDS.map(|(kind, _)| kind).into() } else { kinds }
    }

    /// A pod spec in which this field alone names an object of that kind.
    fn pod_spec(&self, kind: &str) -> Value {
        let mut steps = self.path.rsplit('.');
        let wrap = |inner: Value, step: &str| {
            let lists = 0..step.matches("[]").count();
            json!({step.trim_end_matches("[]"): lists.fold(inner, |item, _| json!([item]))})
        };
        let innermost = wrap(json!(NAME), steps.next().unwrap());
        steps.fold(innermost.with(json!({"kind": self.is_typed.then_some(kind)})), wrap)
    }

    /// Both in a Pod and in a workload's template.
    fn is_known_to_name(&self, kind: &str) -> bool {
        let spec = self.pod_spec(kind);
        let target = Target { kind: UsedKind::named("", kind).unwrap(), name: NAME.into(), selector: None };
        let users = [("", "Pod", spec.clone()), ("apps", "Deployment", json!({"template": {"spec": spec}}))];
        users.into_iter().all(|(group, kind, spec)| {
            let text = json!({"metadata": {"name": "user"}, "spec": spec}).to_string();
            let (mut usage, user) = (Usage::default(), ownerstamp::object::Object::parse(&text).unwrap());
            usage.add(&Kind::guess(group, "v1", kind, true), &user).unwrap();
            usage.user_of(&target).is_some()
        })
    }
}

/// The known references and the unknown ones, each as `PATH: KIND`.
fn references(schemas: &Schemas) -> [BTreeSet<String>; 2] {
    let [mut known, mut unknown] = <[BTreeSet<String>; 2]>::default();
    for field in schemas.fields() {
        if !NO_REFERENCES.iter().any(|(end, _)| field.path.ends_with(end)) {
            for kind in field.kinds() {
                let set = if field.is_known_to_name(kind) { &mut known } else { &mut unknown };
                set.insert(format!("{}: {kind}", field.path));
            }
        }
    }
    [known, unknown]
}

#[test]
fn every_reference_in_a_pod_spec_is_known() {
    let [known, unknown] = references(&Schemas::served());

    assert!(
        unknown.is_empty(),
        "teach these to src/usage/references.rs, or add those that name no object to NO_REFERENCES: {unknown:#?}"
    );
    // A walk that got nowhere would find nothing unknown either.
    for reference in [
        "serviceAccountName: ServiceAccount",
        "imagePullSecrets[].name: Secret",
        "ephemeralContainers[].env[].valueFrom.configMapKeyRef.name: ConfigMap",
        "volumes[].csi.nodePublishSecretRef.name: Secret",
        "volumes[].persistentVolumeClaim.claimName: PersistentVolumeClaim",
        "volumes[].ephemeral.volumeClaimTemplate.spec.dataSource.name: PersistentVolumeClaim",
    ] {
        assert!(known.contains(reference), "the walk missed {reference}: {known:#?}");
    }
}

#[test]
fn a_reference_that_a_later_kubernetes_adds_is_found_whatever_its_name() {
    let mut schemas = Schemas::served();
    let [_, before] = references(&schemas);
    let text = |description: &str| json!({"type": "string", "description": description});
    let reference = json!({"$ref": "#/components/schemas/io.k8s.api.core.v1.LocalObjectReference"});
    let added = json!({"properties": {
        "credentials": text("The name of a Secret."),
        "identities": {"type": "array", "description": "Further service accounts.", "items": {"type": "string"}},
        "settings": {"description": "A config map to read.", "allOf": [reference]},
        "source": reference,
        "tlsSecretName": text("The name of a Secret."),
        "zone": text("Where it runs."),
    }});
    json_patch::merge(&mut schemas.0["io.k8s.api.core.v1.Container"], &added);

    let [_, after] = references(&schemas);

    let found = after.difference(&before).filter_map(|it| it.strip_prefix("containers[]."));
    let wanted = [
        "credentials: Secret",
        "identities[]: ServiceAccount",
        "settings.name: ConfigMap",
        "source.name: ConfigMap",
        "source.name: PersistentVolumeClaim",
        "source.name: Secret",
        "source.name: ServiceAccount",
    ];
    assert_eq!(found.collect::<Vec<_>>(), wanted);
}
