//! The claims that the StatefulSet controller creates from `volumeClaimTemplates`.

use serde_json::{Value, json};

use crate::{manifests::Manifest, object::Object};

/// The first pod's claim of each template. The other pods' get the same.
pub(super) fn of(manifest: &Manifest) -> Vec<Manifest> {
    let is_a_set = manifest.kind == "StatefulSet" && manifest.api_version.starts_with("apps/");
    let Some(set) = is_a_set.then(|| Object::parse(&manifest.json).ok()).flatten() else { return Vec::new() };
    let ordinal: u32 = set.get(&["spec", "ordinals", "start"]).unwrap_or(0);
    let selected: serde_json::Map<String, Value> =
        set.get(&["spec", "selector", "matchLabels"]).unwrap_or_default();
    let claim = |(place, template): (usize, &Value)| {
        let metadata = &template["metadata"];
        let mut labels = metadata["labels"].as_object().cloned().unwrap_or_default();
        labels.extend(selected.clone());
        let metadata = json!({
            "name": format!("{}-{}-{ordinal}", metadata["name"].as_str()?, set.name()),
            "namespace": set.meta.namespace.as_deref(),
            "labels": labels,
            "annotations": metadata["annotations"],
        });
        Some(Manifest {
            place: manifest.place.within(&format!(".spec.volumeClaimTemplates[{place}]")),
            api_version: "v1".into(),
            kind: "PersistentVolumeClaim".into(),
            json: json!({"metadata": metadata, "spec": template["spec"]}).to_string(),
            // Helm does not track them.
            is_from_helm: false,
        })
    };
    let templates: Vec<Value> = set.get(&["spec", "volumeClaimTemplates"]).unwrap_or_default();
    templates.iter().enumerate().filter_map(claim).collect()
}

/// Whether the controller goes on to make the StatefulSet their owner.
pub(super) fn are_owned_by(set: &Manifest) -> bool {
    let policy = ["spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted"];
    Object::parse(&set.json).is_ok_and(|set| set.get::<String, _>(&policy).as_deref() == Some("Delete"))
}
