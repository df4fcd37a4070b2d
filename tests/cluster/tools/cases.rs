//! What the tools are given to deploy: each kind, with each thing that a manifest can ask for.

use crate::support::*;

use Ask::*;

/// The Service that a scenario deletes in the end, and one that stays.
pub const OWNER: &str = "owner";
pub const SURVIVOR: &str = "survivor";

pub const POLICY: &str = "
rules:
  - name: ties
    match:
      kinds: [Deployment, StatefulSet, DaemonSet, ConfigMap, Gizmo.example.com]
      selector: {matchLabels: {rule: ties}}
    deleteWith: {kind: Service, nameFrom: $.metadata.labels.service}
    deleteDelay: 1s
  - name: labels
    match:
      kinds: [Deployment, StatefulSet, DaemonSet, ConfigMap, Gizmo.example.com]
      selector: {matchLabels: {rule: labels}}
    labels: {team: platform}
";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ask {
    /// `delete-with`, through an Anchor.
    Anchored(&'static str),
    /// `delete-with` and no delay.
    Direct,
    /// `history-limit`.
    Annotated(i64),
    /// `revisionHistoryLimit`.
    Limit(i64),
    TyingRule,
    LabellingRule,
}

/// A name, and what each of the two revisions asks for.
type Row = (&'static str, [&'static [Ask]; 2]);

pub const FOR_EVERY_KIND: [Row; 4] = [
    ("plain", [&[]; 2]),
    ("anchored", [&[Anchored(OWNER)]; 2]),
    ("rule-tied", [&[TyingRule]; 2]),
    ("rule-labelled", [&[LabellingRule]; 2]),
];

const FOR_WORKLOADS: [Row; 2] = [("annotated", [&[Annotated(4)]; 2]), ("five", [&[Limit(5)]; 2])];

/// For a kind that is always stamped, and for one that is not.
const CHANGES_OF_OWNER: [Row; 3] = [
    ("gains-owner", [&[], &[Anchored(OWNER)]]),
    ("loses-owner", [&[Anchored(OWNER)], &[]]),
    ("moves", [&[Anchored(SURVIVOR)], &[Direct]]),
];

const FOR_DEPLOYMENTS: [Row; 8] = [
    ("direct", [&[Direct]; 2]),
    ("ten", [&[Limit(10)]; 2]),
    ("both-limits", [&[Limit(5), Annotated(4)]; 2]),
    ("bystander", [&[Limit(5), Anchored(SURVIVOR)]; 2]),
    ("gains-label", [&[Anchored(OWNER)], &[Anchored(OWNER), LabellingRule]]),
    ("gains-limit", [&[], &[Limit(5)]]),
    ("loses-limit", [&[Limit(5)], &[]]),
    ("raises-limit", [&[Annotated(4)], &[Annotated(6)]]),
];

/// One object in two revisions, 0 and 1, which always differ in their content.
pub struct Case {
    pub base: Value,
    pub asks: [&'static [Ask]; 2],
}

pub fn all(admin: &Session) -> Vec<Case> {
    let mut cases = Vec::new();
    let mut add = |make: fn(&str) -> Value, rows: &[&[Row]]| {
        let kind = make("").kind().to_lowercase();
        let case = |(name, asks)| Case { base: make(&format!("{name}-{kind}")), asks };
        cases.extend(rows.concat().into_iter().map(case));
    };
    add(deployment, &[&FOR_EVERY_KIND, &FOR_WORKLOADS, &CHANGES_OF_OWNER, &FOR_DEPLOYMENTS]);
    add(stateful_set, &[&FOR_EVERY_KIND, &FOR_WORKLOADS]);
    add(daemon_set, &[&FOR_EVERY_KIND, &FOR_WORKLOADS]);
    add(gizmo, &[&FOR_EVERY_KIND]);
    add(config_map, &[&FOR_EVERY_KIND, &CHANGES_OF_OWNER]);
    // There the annotation rightly gets a warning.
    cases.retain(|case| !case.ever(|ask| matches!(ask, Annotated(_))) || takes_a_limit(admin, &case.base));
    cases
}

/// Before Kubernetes 1.33 a StatefulSet's limit could never be changed again, so it gets none.
pub fn takes_a_limit(admin: &Session, object: &Value) -> bool {
    object.kind() != "StatefulSet" || admin.sandbox.minor_version() >= 33
}

impl Case {
    pub fn is_workload(&self) -> bool {
        self.base["apiVersion"] == "apps/v1"
    }

    pub fn ever(&self, is_it: impl Fn(Ask) -> bool) -> bool {
        self.asks.concat().into_iter().any(is_it)
    }

    pub fn declared_owner(&self, revision: usize) -> Option<&'static str> {
        self.asks[revision].iter().find_map(|ask| match ask {
            Anchored(owner) => Some(*owner),
            Direct => Some(OWNER),
            _ => None,
        })
    }

    pub fn manifest(&self, namespace: &str, revision: usize) -> Value {
        let base = self.base.clone().with(json!({"metadata": {"namespace": namespace}}));
        // No kubelet runs here, so pods would only cost time.
        let nowhere = json!({"spec": {"template": {"spec": {"nodeSelector": {"no-such": "node"}}}}});
        let content = match base.kind() {
            "ConfigMap" => base.with(json!({"data": {"size": revision.to_string()}})),
            "DaemonSet" => base
                .version(revision as u32)
                .with(nowhere)
                .with(json!({"spec": {"minReadySeconds": revision + 1}})),
            "Gizmo" => base.with(json!({"spec": {"size": revision}})),
            _ => base.version(revision as u32).with(json!({"spec": {"replicas": 0}})),
        };
        self.asks[revision].iter().fold(content, |manifest, ask| match *ask {
            Anchored(owner) => manifest.delete_with(&format!("service/{owner}")).delay("1s"),
            Direct => manifest.delete_with(&format!("service/{OWNER}")).delay("0s"),
            Annotated(limit) => manifest.with_annotation(HISTORY_LIMIT, &limit.to_string()),
            Limit(limit) => manifest.with_history_limit(limit),
            TyingRule => manifest.with_label("rule", "ties").with_label("service", OWNER),
            LabellingRule => manifest.with_label("rule", "labels"),
        })
    }
}

/// A custom resource with a schema, without which OpenTofu cannot update one.
fn gizmo(name: &str) -> Value {
    object("example.com/v1", "Gizmo", name)
}

pub fn serve_gizmos(admin: &Session) {
    let mut crd = crd("example.com/v1", "Gizmo");
    let spec = json!({"type": "object", "properties": {"size": {"type": "integer"}}});
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "properties": {"spec": spec}});
    admin.await_established(&admin.apply(&crd));
    admin.await_intercepted(&gizmo("probe"));
}
