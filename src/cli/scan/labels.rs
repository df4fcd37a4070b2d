//! Labels of the admin's that we added, and that have gone out of date.

use super::{Check, Finding, Scene, trial::Adoption};
use crate::{
    inventory::{Index, Node},
    names,
    object::Object,
};

/// An adoption changes only the labels that are ours, so whatever it would change is stale.
pub(super) fn stale(
    scene: &Scene,
    index: Index,
    node: &Node,
    object: &Object,
    adoption: &Adoption,
) -> Option<Finding> {
    let edits = &adoption.decision.edits;
    let (mut reasons, mut changes) = (Vec::new(), Vec::new());
    for (key, wanted) in edits.labels.iter().filter(|(key, _)| !key.starts_with(names::PREFIX)) {
        let Some(stale) = object.label(key) else { continue };
        let change = wanted.as_ref().map_or(format!("{key}-"), |value| format!("{key}={value}"));
        let today = match wanted.as_deref() {
            None => "its namespace no longer has that label".into(),
            value if value == adoption.namespace_labels.get(key) => format!("its namespace has {change}"),
            _ => format!("the policy gives {change}"),
        };
        reasons.push(format!("it has {key}={stale}, but {today}"));
        changes.push(change);
    }
    // Labels of a namespace that could not be read would all seem to be gone.
    if changes.is_empty() || scene.installation.namespace_gap().is_some() {
        return None;
    }
    // Adopting keeps the label ours, but nobody expects a label's cure to delete anything.
    let (name, namespace) = (node.short(), node.namespace.as_deref());
    let cure = if edits.references.is_none() && edits.history_limit.is_none() {
        scene.shell.ownerstamp(&["adopt", "--apply", &name], namespace)
    } else {
        scene.shell.kubectl(&[vec!["label".into(), "--overwrite".into(), name], changes].concat(), namespace)
    };
    Some(Check::StaleLabel.finds(index, reasons.join("; "), cure))
}
