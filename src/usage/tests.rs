use serde_json::{Value, json};

use super::*;
use crate::kinds::Catalog;

fn kind(name: &str) -> Kind {
    let builtin = Catalog::offline([]).kinds().find(|kind| kind.kind == name).map(|kind| Kind::clone(kind));
    builtin.unwrap_or_else(|| Kind::guess("example.com", "v1", name, true))
}

fn usage(objects: &[(&str, Value)]) -> Usage {
    let mut usage = Usage::default();
    for (name, object) in objects {
        usage.add(&kind(name), &Object::parse(&object.to_string()).unwrap()).unwrap();
    }
    usage
}

fn target(of: &str, object: Value) -> Option<Target> {
    Target::of(&kind(of), &Object::parse(&object.to_string()).unwrap())
}

fn uses(usage: &Usage, of: &str, name: &str) -> bool {
    usage.user_of(&target(of, json!({"metadata": {"name": name}})).unwrap()).is_some()
}

fn pod(spec: Value) -> (&'static str, Value) {
    ("Pod", json!({"metadata": {"name": "web-1", "labels": {"app": "web"}}, "spec": spec}))
}

fn template(spec: Value) -> Value {
    json!({"template": {"metadata": {"labels": {"app": "web"}}, "spec": spec}})
}

fn workload(name: &str, spec: Value) -> Value {
    json!({"metadata": {"name": name}, "spec": spec})
}

fn mounting(name: &str) -> Value {
    json!({"containers": [], "volumes": [{"name": "other", "configMap": {"name": name}}]})
}

#[test]
fn a_reference_counts_for_its_own_kind_and_name_only() {
    let usage = usage(&[pod(mounting("settings"))]);
    assert!(uses(&usage, "ConfigMap", "settings"));
    assert!(!uses(&usage, "Secret", "settings") && !uses(&usage, "ConfigMap", "other"));
}

#[test]
fn a_pod_spec_is_found_wherever_its_kind_keeps_it() {
    let spec = || template(mounting("settings"));
    let objects = [
        ("Deployment", workload("a", spec())),
        ("CronJob", workload("b", json!({"jobTemplate": {"spec": spec()}}))),
        ("ControllerRevision", json!({"metadata": {"name": "c"}, "data": {"spec": spec()}})),
        ("Widget", workload("d", json!({"roles": [{"pods": spec()["template"]}]}))),
    ];
    let service = target("Service", workload("web", json!({"selector": {"app": "web"}}))).unwrap();
    for object in objects {
        let usage = usage(std::slice::from_ref(&object));
        assert!(uses(&usage, "ConfigMap", "settings") && usage.user_of(&service).is_some(), "{}", object.0);
    }
}

#[test]
fn only_a_pod_or_job_that_has_finished_uses_nothing() {
    for (phase, is_used) in [("Pending", true), ("Unknown", true), ("Succeeded", false), ("Failed", false)] {
        let mut pod = pod(mounting("settings"));
        pod.1["status"] = json!({"phase": phase});
        assert_eq!(uses(&usage(&[pod]), "ConfigMap", "settings"), is_used, "{phase}");
    }
    let conditions = [("Suspended", "True", true), ("Failed", "False", true), ("Complete", "True", false)];
    for (condition, status, is_used) in conditions {
        let mut job = workload("migrate", template(mounting("settings")));
        job["status"] = json!({"conditions": [{"type": condition, "status": status}]});
        assert_eq!(uses(&usage(&[("Job", job)]), "ConfigMap", "settings"), is_used, "{condition}");
    }
}

#[test]
fn any_mention_counts_only_for_a_name_with_a_hash() {
    let args = ["--from=ns/app-5g7m6hd98k,plain", "é/etc/pre.db-2456789bcd-suffix", "-t4é"];
    let usage = usage(&[pod(json!({"containers": [{"args": args}]}))]);
    assert!(uses(&usage, "ConfigMap", "app-5g7m6hd98k") && uses(&usage, "Secret", "db-2456789bcd"));
    assert!(!uses(&usage, "ConfigMap", "plain") && !uses(&usage, "ConfigMap", "web-5g7m6hd98k"));
}

#[test]
fn the_last_applied_annotation_is_no_use_but_an_ingress_controllers_annotation_is() {
    let annotations = json!({
        "kubectl.kubernetes.io/last-applied-configuration": "old-5g7m6hd98k",
        "nginx.ingress.kubernetes.io/auth-secret": "shop/login",
    });
    let ingress = json!({"metadata": {"annotations": annotations}, "spec": {"tls": [{"secretName": "tls"}]}});
    let usage = usage(&[("Ingress", ingress)]);
    assert!(uses(&usage, "Secret", "login") && uses(&usage, "Secret", "tls"));
    assert!(!uses(&usage, "Secret", "old-5g7m6hd98k"));
}

#[test]
fn a_stateful_set_uses_its_claims_at_any_ordinal() {
    let spec = json!({"replicas": 0, "volumeClaimTemplates": [{"metadata": {"name": "data"}}]});
    let usage = usage(&[("StatefulSet", workload("db", spec))]);
    assert!(uses(&usage, "PersistentVolumeClaim", "data-db-17"));
    for other in ["data-db", "data-db-old", "data-db-2-0", "logs-db-0"] {
        assert!(!uses(&usage, "PersistentVolumeClaim", other), "{other}");
    }
}

#[test]
fn a_pod_uses_the_default_account_and_its_ephemeral_claims_without_naming_them() {
    let unnamed = usage(&[pod(json!({"containers": [], "volumes": [{"name": "tmp", "ephemeral": {}}]}))]);
    assert!(
        uses(&unnamed, "ServiceAccount", "default") && uses(&unnamed, "PersistentVolumeClaim", "web-1-tmp")
    );
    let named = usage(&[pod(json!({"containers": [], "serviceAccountName": "web"}))]);
    assert!(uses(&named, "ServiceAccount", "web") && !uses(&named, "ServiceAccount", "default"));
}

#[test]
fn a_selector_is_used_by_what_it_selects_and_an_empty_one_always() {
    let usage = usage(&[pod(json!({}))]);
    let budget = |values| {
        let expressions = json!([{"key": "app", "operator": "In", "values": values}]);
        target("PodDisruptionBudget", workload("b", json!({"selector": {"matchExpressions": expressions}})))
    };
    assert!(usage.user_of(&budget(["api", "web"]).unwrap()).is_some());
    assert!(usage.user_of(&budget(["api", "db"]).unwrap()).is_none());
    for spec in [json!({}), json!({"selector": {}}), json!({"selector": null})] {
        assert_eq!(target("Service", workload("s", spec.clone())), None);
        assert_eq!(target("PodDisruptionBudget", workload("s", spec)), None);
    }
}

#[test]
fn a_service_for_one_pod_is_used_by_that_pods_stateful_set_alone() {
    let usage = usage(&[("StatefulSet", workload("db", template(json!({}))))]);
    let service = |pod| target("Service", workload("s", json!({"selector": {POD_NAME: pod}}))).unwrap();
    assert!(usage.user_of(&service("db-3")).is_some() && usage.user_of(&service("cache-3")).is_none());
}

#[test]
fn a_stateful_set_uses_a_service_that_also_asks_for_a_label_that_its_pods_get_later() {
    let is_used = |kind, selector: Value| {
        let service = target("Service", workload("s", json!({"selector": selector}))).unwrap();
        usage(&[(kind, workload("db", template(json!({}))))]).user_of(&service).is_some()
    };
    assert!(is_used("StatefulSet", json!({"app": "web", "role": "primary"})));
    assert!(!is_used("StatefulSet", json!({"app": "api", "role": "primary"})));
    assert!(!is_used("StatefulSet", json!({"role": "primary"})));
    assert!(!is_used("Deployment", json!({"app": "web", "role": "primary"})));
}

#[test]
fn workloads_are_named_before_revisions_and_pods() {
    let spec = || template(mounting("settings"));
    let objects = [
        pod(mounting("settings")),
        ("ReplicaSet", workload("a", spec())),
        ("StatefulSet", workload("z", spec())),
    ];
    let usage = usage(&objects);
    let users = usage.users_of(&target("ConfigMap", json!({"metadata": {"name": "settings"}})).unwrap());
    let users: Vec<_> = users.iter().map(ToString::to_string).collect();
    assert_eq!(users, ["StatefulSet/z", "ReplicaSet/a", "Pod/web-1"]);
}

#[test]
fn an_object_that_is_nested_too_deep_to_read_is_an_error() {
    let json = format!(r#"{{"spec":{}1{}}}"#, "[".repeat(500), "]".repeat(500));
    assert!(Usage::default().add(&kind("Widget"), &Object::parse(&json).unwrap()).is_err());
}

#[test]
fn thousands_of_pods_fit_and_endless_names_are_an_error() {
    let mut usage = Usage::default();
    let mut add = |object: Value| usage.add(&kind("Pod"), &Object::parse(&object.to_string()).unwrap());
    let labels = |pod: u32| {
        Value::from_iter((0..12).map(|key| (format!("example.com/label-{key}"), format!("pod-{pod}"))))
    };
    let pods = (0..3000)
        .map(|pod| json!({"metadata": {"labels": labels(pod)}, "spec": mounting(&format!("of-{pod}"))}));
    assert!(pods.map(&mut add).all(|added| added.is_ok()));
    assert!(add(json!({"secrets": Vec::from_iter((0..100_000).map(|name| name.to_string()))})).is_err());
}
