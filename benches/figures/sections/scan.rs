//! `scan` with every check at work, on a cluster whose objects are all old enough to be reported.

use std::collections::BTreeMap;

use crate::{
    OWNERSTAMP, in_parallel, interleaved,
    process::{Cost, cost_of},
    report::{Goal, MIB, bytes, count, row, seconds, table},
    reviews::MANIFEST,
    scaled,
    support::*,
};

/// The kinds of an application's objects, as kubectl is asked for them.
const KINDS: &str = "deployments,replicasets,pods,services,virtualservices,horizontalpodautoscalers,\
    poddisruptionbudgets,serviceaccounts,roles,rolebindings,configmaps,secrets,persistentvolumeclaims,jobs,widgets";
const OBJECTS_PER_APP: usize = 20;
const APPS_PER_NAMESPACE: usize = 50;
/// One in so many has an autoscaler, a PodDisruptionBudget and a Service that lead nowhere.
const HALF_REMOVED: usize = 10;
const RBAC: &str = "rbac.authorization.k8s.io/v1";

pub fn run() {
    let sandbox = Sandbox::private().bare();
    // The applications bring their own ReplicaSets and pods, and no controller competes for the cores.
    sandbox.script("stop", &["manager"]).success();
    let apps = scaled(2500);
    for first in (0..apps).step_by(APPS_PER_NAMESPACE) {
        sandbox.admin().create(&object("v1", "Namespace", &namespace(first)));
    }
    in_parallel(0..apps, |app| add_app(&sandbox.admin().within(&namespace(app)), app));

    let scan =
        |flags: &[&str]| cost_of(sandbox.command(OWNERSTAMP).args(["scan", "--older-than=0s"]).args(flags));
    let as_json = scan(&["-o", "json"]);
    let report: Value = serde_json::from_str(&as_json.stdout).unwrap();
    let of_each = ["old-history", "unused-config", "unused-claim", "finished-job"].map(|check| (check, apps));
    let of_some =
        ["dead-autoscaler", "dead-budget", "dead-service"].map(|check| (check, apps.div_ceil(HALF_REMOVED)));
    let leftovers = BTreeMap::from_iter(of_each.into_iter().chain(of_some));
    assert_eq!(report["totals"]["checks"].clone().with(json!({"unstamped": null})), json!(leftovers));

    let commands: [&dyn Fn() -> Cost; 2] =
        [&|| cost_of(sandbox.command("kubectl").args(["get", "-A", "-o", "json", KINDS])), &|| scan(&[])];
    let [kubectl, ours] = interleaved(scaled(3), &commands, |command| command().seconds);
    table(&format!("`scan` with all checks, {} objects", apps * OBJECTS_PER_APP));
    row("leftovers found", count, leftovers.values().sum::<usize>() as f64, Goal::None);
    row("`kubectl get`", seconds, kubectl, Goal::None);
    row("`scan`", seconds, ours, Goal::Beats(5.0, "kubectl", kubectl));
    row("`scan`: peak memory", bytes, scan(&[]).peak_memory, Goal::AtMost(100.0 * MIB));
    row("`scan -o json`: peak memory", bytes, as_json.peak_memory, Goal::AtMost(100.0 * MIB));
}

fn namespace(app: usize) -> String {
    format!("team-{}", app / APPS_PER_NAMESPACE)
}

fn add_app(ns: &Session, app: usize) {
    let name = format!("app-{app}");
    ns.create(&service_account(&name));
    add_workload(ns, &name);
    add_finished_job(ns, &name);

    let target = if app.is_multiple_of(HALF_REMOVED) { "gone" } else { &name };
    let selector = json!({"app.kubernetes.io/name": target});
    let scaling = json!({"maxReplicas": 5, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": target}});
    let settings = json!({"data": {"settings": "key = value\n".repeat(80)}});
    let bound = json!({"roleRef": {"kind": "Role", "name": name}, "subjects": [{"kind": "ServiceAccount", "name": name}]});
    let others = [
        service(&name).with(json!({"spec": {"selector": selector}})),
        virtual_service(&name, &[&name]),
        object("autoscaling/v2", "HorizontalPodAutoscaler", &name).with(json!({"spec": scaling})),
        object("policy/v1", "PodDisruptionBudget", &name)
            .with(json!({"spec": {"maxUnavailable": 1, "selector": {"matchLabels": selector}}})),
        object(RBAC, "Role", &name)
            .with(json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]})),
        object(RBAC, "RoleBinding", &name).with(bound),
        config_map(&name).with(settings.clone()),
        config_map(&format!("{name}-old")).with(settings),
        secret(&name).with(json!({"stringData": {"database-password": "x".repeat(32)}})),
        claim(&format!("{name}-old")),
        widget(&name),
    ];
    others.iter().for_each(|object| drop(ns.create(object)));
}

/// A Deployment with four ReplicaSets and two pods.
fn add_workload(ns: &Session, name: &str) {
    let manifest = yaml(&MANIFEST.replace("checkout", name));
    let workload = ns.create(&manifest);
    for revision in 1..=4 {
        let labels = json!({"metadata": {"labels": {"pod-template-hash": format!("hash{revision}")}}});
        let pods = if revision == 4 { 2 } else { 0 };
        let set = (manifest.clone().named(&format!("{name}-{revision}")).controlled_by(&workload))
            .with(json!({"kind": "ReplicaSet", "spec": {"replicas": pods, "template": labels}}))
            .with_annotation("deployment.kubernetes.io/revision", &revision.to_string());
        let set = ns.create(&set);
        for n in 0..pods {
            let pod =
                object("v1", "Pod", &format!("{}-{n}", set.name())).with(set["spec"]["template"].clone());
            ns.create(&pod.controlled_by(&set));
        }
    }
}

fn add_finished_job(ns: &Session, name: &str) {
    let job = ns.create(&job(&format!("{name}-migration")));
    let now = &job["metadata"]["creationTimestamp"];
    let conditions = ["SuccessCriteriaMet", "Complete"]
        .map(|it| json!({"type": it, "status": "True", "lastTransitionTime": now}));
    let status = json!({"status": {"startTime": now, "completionTime": now, "succeeded": 1, "conditions": conditions}});
    ns.request(
        "PATCH",
        &format!("{}/status", ns.path(&job)),
        "application/merge-patch+json",
        &status.to_string(),
    )
    .accepted();
}
