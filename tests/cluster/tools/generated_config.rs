//! The preset `generated-config`: what kustomize generates goes with the last revision that needs it.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::thread;
use std::time::{Duration, Instant};

use super::cases::takes_a_limit;
use super::kubectl::CLIENT_SIDE;
use super::scenario::assert_no_diff;
use super::workplace::{User, Workplace, quiet, stream};
use crate::support::*;

const POLICY: &str = "
presets: [generated-config]
rules: [{name: soon, match: {kinds: [ConfigMap, Secret]}, deleteDelay: 2s}]
";
const APPLIES: u32 = 8;
const PACE: Duration = Duration::from_secs(2);

/// They say nothing to ownerstamp. Each uses a generated ConfigMap and Secret of its own name.
fn workloads() -> [Value; 3] {
    [deployment("web"), stateful_set("db"), daemon_set("agent")].map(|workload| {
        let name = workload.name().to_owned();
        let container = json!({"name": "app", "image": "app", "envFrom": [{"secretRef": {"name": name}}]});
        let volumes = [&name, "plain"].map(|name| json!({"name": name, "configMap": {"name": name}}));
        workload
            .with(json!({"spec": {"template": {"spec": {"containers": [container], "volumes": volumes}}}}))
    })
}

/// Beside the workloads' own, it has a ConfigMap without a hash, and a generated one that nothing uses.
fn build(place: &Workplace, version: u32) -> String {
    let generate = |workload: Value| {
        let labels = json!({"of": workload.name(), "version": version.to_string()});
        json!({"name": workload.name(), "literals": [format!("VERSION={version}")], "options": {"labels": labels}})
    };
    let generators = workloads().map(generate);
    let others =
        [json!({"name": "plain", "options": {"disableNameSuffixHash": true}}), json!({"name": "spare"})];
    let config_maps = [&generators[..], &others].concat();
    let kustomization = json!({"resources": ["workloads.yaml"], "configMapGenerator": config_maps, "secretGenerator": generators});
    place.write("app/workloads.yaml", &stream(&workloads()));
    place.write("app/kustomization.yaml", &kustomization.to_string());
    quiet(place.run("kustomize", &["build", "app"], ""))
}

fn config(ns: &Session) -> Vec<Value> {
    [ns.list("v1", "ConfigMap"), ns.list("v1", "Secret")].concat()
}

/// The workloads' generated objects that are left, each as `WORKLOAD KIND VERSION`.
fn generated(ns: &Session) -> BTreeSet<String> {
    let describe = |it: &Value| Some(format!("{} {} {}", it.label("of")?, it.kind(), it.label("version")?));
    config(ns).iter().filter_map(describe).collect()
}

/// The current version and the two before it. Before Kubernetes 1.33 a StatefulSet keeps ten.
fn kept_versions(ns: &Session, workload: &Value, current: u32) -> RangeInclusive<u32> {
    let limit = if takes_a_limit(ns, workload) { 2 } else { 10 };
    current.saturating_sub(limit).max(1)..=current
}

fn needed(ns: &Session, workloads: &[Value], current: u32) -> BTreeSet<String> {
    let mut needed = BTreeSet::new();
    for workload in workloads {
        for version in kept_versions(ns, workload, current) {
            needed
                .extend(["ConfigMap", "Secret"].map(|kind| format!("{} {kind} {version}", workload.name())));
        }
    }
    needed
}

#[test]
fn exactly_the_config_of_the_kept_revisions_remains_and_goes_with_its_workload() {
    // Its nodes would give other tests' DaemonSets pods.
    let sandbox = Sandbox::private().policy(POLICY).start();
    sandbox.await_collector();
    let place = Workplace::new(sandbox.namespace("kustomize"), User::Person);
    let (ns, workloads) = (&place.admin, workloads());
    ns.add_nodes();

    for version in 1..=APPLIES {
        let next = Instant::now() + PACE;
        CLIENT_SIDE.apply_text(&place, &build(&place, version));
        workloads.iter().for_each(|workload| ns.roll_out(workload));
        thread::sleep(next.saturating_duration_since(Instant::now()));
        let (left, needed) = (generated(ns), needed(ns, &workloads, version));
        assert!(left.is_superset(&needed), "after apply {version}, only these are left: {left:#?}");
    }

    eventually_eq("the older config to go", needed(ns, &workloads, APPLIES), || generated(ns));
    sandbox.await_sweep();
    assert_eq!(generated(ns), needed(ns, &workloads, APPLIES));
    assert_no_diff(CLIENT_SIDE.diff_text(&place, &build(&place, APPLIES)), "after the last apply");

    let others: Vec<_> = config(ns).into_iter().filter(|it| it.label("of").is_none()).collect();
    assert!(["plain", "spare-"].iter().all(|name| others.iter().any(|it| it.name().starts_with(name))));
    workloads.iter().for_each(|workload| ns.delete(workload));
    eventually_eq("the workloads' config to go", BTreeSet::new(), || generated(ns));
    ns.assert_stay(&Vec::from_iter(&others));
}
