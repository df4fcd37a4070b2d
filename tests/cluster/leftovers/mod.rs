//! The checks of `scan` for leftovers: that they find them all, and nothing else.

mod kubelet;
pub mod mess;
mod rights;
mod ties;
mod twins;
mod whole;

use std::collections::BTreeSet;

use crate::support::*;

pub const RBAC: &str = "rbac.authorization.k8s.io/v1";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Leftover {
    pub check: String,
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    pub kind: String,
    pub name: String,
}

impl Leftover {
    pub fn new(check: &str, stored: &Value) -> Self {
        let namespace = stored["metadata"]["namespace"].as_str().unwrap_or("").into();
        Self { check: check.into(), namespace, kind: stored.kind().into(), name: stored.name().into() }
    }

    /// The findings of a report, other than `unstamped`.
    pub fn all_in(report: &Value) -> BTreeSet<Self> {
        let leftover = |it: &Value| {
            let [check, namespace, kind, name] =
                ["check", "namespace", "kind", "name"].map(|key| it[key].as_str().unwrap_or("").to_owned());
            Self { check, namespace, kind, name }
        };
        report["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(leftover)
            .filter(|it| it.check != "unstamped")
            .collect()
    }
}

impl std::fmt::Debug for Leftover {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}/{}/{}", self.check, self.namespace, self.kind, self.name)
    }
}

/// Scans until just these are found, and returns that report. An object whose status has just changed is
/// passed over, so one may be missing for a moment. None may ever be too many.
#[track_caller]
pub fn await_findings(expected: &BTreeSet<Leftover>, scan: impl Fn() -> Value) -> Value {
    let mut report = Value::Null;
    eventually_eq("the scan to miss nothing", Vec::<Leftover>::new(), || {
        report = scan();
        let found = Leftover::all_in(&report);
        let (wrong, missed) = (Vec::from_iter(found.difference(expected)), expected.difference(&found));
        let missed = Vec::from_iter(missed.cloned());
        assert!(wrong.is_empty(), "reported, but not left over: {wrong:#?}\nmissed: {missed:#?}");
        missed
    });
    report
}

/// The one finding about the object of this kind and name.
#[track_caller]
fn finding<'a>(report: &'a Value, kind: &str, name: &str) -> &'a Value {
    let mut all = report["findings"].as_array().unwrap().iter();
    all.find(|it| it["kind"] == kind && it["name"] == name && it["check"] != "unstamped")
        .unwrap_or_else(|| panic!("no finding about {kind}/{name}: {report:#}"))
}

fn selecting(name: &str, pods_of: &str) -> Value {
    service(name).with(json!({"spec": {"selector": {"pods-of": pods_of}}}))
}

fn budget(name: &str, pods_of: &str) -> Value {
    let spec = json!({"maxUnavailable": 1, "selector": {"matchLabels": {"pods-of": pods_of}}});
    object("policy/v1", "PodDisruptionBudget", name).with(json!({"spec": spec}))
}

fn autoscaler(name: &str, target: &Value) -> Value {
    let target = json!({"apiVersion": target["apiVersion"], "kind": target.kind(), "name": target.name()});
    object("autoscaling/v2", "HorizontalPodAutoscaler", name)
        .with(json!({"spec": {"scaleTargetRef": target, "maxReplicas": 3}}))
}

fn role(name: &str) -> Value {
    object(RBAC, "Role", name)
        .with(json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}))
}

fn binding(name: &str, role: &Value, subjects: Value) -> Value {
    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": role.kind(), "name": role.name()});
    object(RBAC, "RoleBinding", name).with(json!({"roleRef": role, "subjects": subjects}))
}

fn account(name: &str) -> Value {
    json!({"kind": "ServiceAccount", "name": name})
}

fn with_pod_spec(workload: Value, spec: Value) -> Value {
    workload.with(json!({"spec": {"template": {"spec": spec}}}))
}

fn mounting(config_map: &str) -> Value {
    json!({"volumes": [{"name": "v", "configMap": {"name": config_map}}]})
}

fn with_claims(name: &str, replicas: u32) -> Value {
    let template = json!({"metadata": {"name": "data"}, "spec": claim("")["spec"]});
    stateful_set(name).with(json!({"spec": {"replicas": replicas, "volumeClaimTemplates": [template]}}))
}

/// A retained volume for this claim.
fn volume(name: &str, claim: &Value, ns: &Session) -> Value {
    object("v1", "PersistentVolume", name).with(json!({"spec": {
        "capacity": {"storage": "5Gi"},
        "accessModes": ["ReadWriteOnce"],
        "csi": {"driver": "disks.example.com", "volumeHandle": name},
        "claimRef": {"namespace": ns.namespace, "name": claim.name()},
    }}))
}

#[track_caller]
fn await_phase(ns: &Session, object: &Value, phase: &str) {
    eventually_eq(&format!("the phase of {}", object.name()), phase, || {
        ns.read(object)["status"]["phase"].take()
    });
}

/// A volume that was bound, and whose claim has been deleted.
fn released_volume(ns: &Session, name: &str) -> Value {
    let volume = ns.create(&volume(&format!("{}-{name}", ns.namespace), &claim(name), ns));
    let claim = ns.create(&claim(name).with(json!({"spec": {"volumeName": volume.name()}})));
    await_phase(ns, &claim, "Bound");
    ns.delete(&claim);
    await_phase(ns, &volume, "Released");
    volume
}
