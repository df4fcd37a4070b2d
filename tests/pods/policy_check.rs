//! The chart's hook stops a bad policy before any replica sees it.

use crate::support::*;

const BAD: &str = "mode: enforce\npresets: [rootes]\n";
const CAUSE: [&str; 2] = ["bad policy: policy.yaml:2: ", "rootes"];

#[track_caller]
fn assert_stopped(cluster: &Cluster, helm: &Output) {
    let printed = helm.failure();
    assert!(CAUSE.iter().all(|words| printed.contains(words)), "no cause in:\n{printed}");
    assert_no_leftovers(cluster);
}

#[track_caller]
fn assert_no_leftovers(cluster: &Cluster) {
    let args =
        ["get", "job,pod,configmap", "-l", "app.kubernetes.io/name=ownerstamp-policy-check", "-o", "name"];
    eventually_eq("the hook's objects to go", "", || cluster.own().kubectl(&args).success());
}

fn only_a_good_policy_gets_in(helm: Helm) {
    let cluster = Cluster::empty();
    let own = cluster.own();
    own.apply(&own.namespace_object().with_label("pod-security.kubernetes.io/enforce", "restricted"));
    let with =
        |verb, policy| cluster.helm(helm, verb, &[&cluster.policy_flag(policy), "--set=drainSeconds=0"]);

    assert_stopped(&cluster, &with("install", BAD));
    assert!(!own.exists(&deployment("ownerstamp")) && !own.exists(&config_map("ownerstamp")));
    // The second try is an upgrade, which would create this only after the CRDs.
    let last_check =
        object("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "ownerstamp-last-check");
    assert!(own.exists(&last_check));

    with("upgrade", "historyLimit: 4").success();
    assert_no_leftovers(&cluster);
    eventually_eq("the good policy", Some(4), || cluster.stamped_limit());
    let stored = own.read(&config_map("ownerstamp"));

    assert_stopped(&cluster, &with("upgrade", BAD));
    // Revision 1 is the install that failed.
    assert_stopped(&cluster, &cluster.helm(helm, "rollback", &["1"]));

    assert_eq!(own.read(&stored), stored, "the replicas' ConfigMap was written");
    assert_eq!(cluster.stamped_limit(), Some(4));
}

#[test]
#[ignore = "needs scripts/test-pods"]
fn helm_3_shows_why_a_policy_is_bad_and_takes_a_good_one() {
    only_a_good_policy_gets_in(Helm::V3);
}

#[test]
#[ignore = "needs scripts/test-pods"]
fn helm_4_shows_why_a_policy_is_bad_and_takes_a_good_one() {
    only_a_good_policy_gets_in(Helm::V4);
}

#[test]
#[ignore = "needs scripts/test-pods"]
fn the_hook_runs_where_and_as_the_replicas_do_and_is_rendered_only_for_helm_itself() {
    let cluster = Cluster::empty();
    let options = format!("--values={}", repository("tests/fixtures/every-chart-option.yaml").display());
    // The other options need CRDs that this cluster lacks.
    let plain = "--set=certificates.mode=selfManaged,monitoring.serviceMonitor.enabled=false,\
                 monitoring.prometheusRule.enabled=false";
    let render = |flags: &[&str]| -> Vec<Value> {
        let policy = cluster.policy_flag("mode: audit");
        let output = cluster.helm(Helm::V4, "template", &[&[&options, plain, &policy], flags].concat());
        serde_saphyr::from_multiple(&output.success()).unwrap()
    };
    let template = |objects: &[Value], kind| {
        objects.iter().find(|it| it.kind() == kind).map(|it| it["spec"]["template"].clone())
    };

    let objects = render(&["--dry-run=server"]);

    let [hook, replica] = ["Job", "Deployment"].map(|kind| template(&objects, kind).unwrap());
    let of_pod =
        "imagePullSecrets nodeSelector tolerations affinity/nodeAffinity priorityClassName securityContext";
    let of_container = ["image", "imagePullPolicy", "resources", "securityContext"];
    let fields =
        of_pod.split(' ').map(String::from).chain(of_container.map(|it| format!("containers/0/{it}")));
    for path in fields.map(|field| format!("/spec/{field}")).chain(["/metadata/labels/team".into()]) {
        assert_eq!(hook.pointer(&path), Some(replica.pointer(&path).expect(&path)), "{path}");
    }
    assert_ne!(hook.label("app.kubernetes.io/name"), replica.label("app.kubernetes.io/name"));
    assert_eq!(template(&render(&[]), "Job"), None);
    assert_eq!(template(&render(&["--dry-run=server", "--set=policyCheck=false"]), "Job"), None);
}
