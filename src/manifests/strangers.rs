//! The files that stand among manifests and hold no object: kustomizations, values, other tools' settings.

use std::path::Path;

use serde_json::Value;

use crate::kinds::{Kind, split_api_version};

const KUSTOMIZE: &str = "kustomize.config.k8s.io";

/// Whether a document is meant as an object, however faulty.
pub(super) fn is_meant_as_an_object(value: &Value) -> bool {
    let group = value["apiVersion"].as_str().map(|version| split_api_version(version).0);
    let has = |key| value.get(key).is_some();
    match group {
        _ if value.is_array() => value.get(0).is_some_and(is_meant_as_an_object),
        Some(KUSTOMIZE) => false,
        Some(group) if has("kind") && !Kind::guess(group, "", "", true).custom => true,
        _ => (has("apiVersion") || has("kind")) && (has("metadata") || has("items")),
    }
}

/// Why a file without objects is passed over, and how to see what is made from it.
pub(super) fn why(file: &str) -> String {
    let file = Path::new(file);
    let folder = file.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
    if file.file_stem().is_some_and(|name| name.eq_ignore_ascii_case("kustomization")) {
        format!("passed over; for what kustomize makes of it, run {}", piped("kubectl kustomize", folder))
    } else {
        "passed over, as it holds no Kubernetes object, which has apiVersion, kind and metadata".into()
    }
}

pub(super) fn why_a_chart(folder: &Path) -> String {
    format!("passed over, as it is a Helm chart; run {}", piped("helm template", folder))
}

fn piped(renderer: &str, folder: &Path) -> String {
    let folder = folder.to_string_lossy();
    format!("{renderer} {} | ownerstamp explain -", shlex::try_quote(&folder).unwrap_or_default())
}
