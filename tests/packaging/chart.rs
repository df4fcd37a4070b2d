//! What the chart renders. What an API server makes of it is shown in `tests/cluster`.

use std::sync::LazyLock;
use std::{env, fs};

use serde_json::{Value, json};

use super::examples::example;
use super::*;

static PATH: LazyLock<String> = LazyLock::new(|| {
    format!("{}:{}", stdout(&mut Command::new(repository("scripts/tools"))).trim(), env::var("PATH").unwrap())
});

const EVERY_OPTION: [&str; 2] = ["--values", "tests/fixtures/every-chart-option.yaml"];

fn helm(args: &[&str]) -> Command {
    let mut command = Command::new("helm");
    command.env("PATH", &*PATH).current_dir(repository("")).args(args);
    command
}

fn template(flags: &[&str]) -> Command {
    let mut command = helm(&["template", "ownerstamp", "charts/ownerstamp", "--namespace", "webhooks"]);
    command.args(flags);
    command
}

struct Rendered(Vec<Value>);

impl Rendered {
    fn with(flags: &[&str]) -> Rendered {
        let text = stdout(&mut template(flags));
        Rendered(text.split("\n---\n").map(|document| serde_saphyr::from_str(document).unwrap()).collect())
    }

    fn all(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.0.iter().filter(move |object| object["kind"] == kind)
    }

    #[track_caller]
    fn get(&self, kind: &str, name: &str) -> &Value {
        self.all(kind).find(|object| object["metadata"]["name"] == name).expect(kind)
    }

    fn pod(&self) -> &Value {
        &self.get("Deployment", "ownerstamp")["spec"]["template"]["spec"]
    }

    fn has_argument(&self, prefix: &str) -> bool {
        let arguments = self.pod()["containers"][0]["args"].as_array().unwrap();
        arguments.iter().any(|argument| argument.as_str().unwrap().starts_with(prefix))
    }

    fn policy(&self) -> &str {
        self.get("ConfigMap", "ownerstamp")["data"]["policy.yaml"].as_str().unwrap()
    }
}

#[test]
fn it_renders_the_same_every_time_and_on_upgrade() {
    for flags in [&[][..], &EVERY_OPTION] {
        let first = stdout(&mut template(flags));
        assert_eq!(stdout(&mut template(flags)), first);
        assert_eq!(stdout(template(flags).arg("--is-upgrade")), first);
    }
}

#[test]
fn the_packaged_chart_renders_as_its_folder_does() {
    let dir = tempfile::tempdir().unwrap();
    stdout(helm(&["package", "charts/ownerstamp", "--destination"]).arg(dir.path()));
    let package = dir.path().join(format!("ownerstamp-{}.tgz", env!("CARGO_PKG_VERSION")));

    let mut packaged = helm(&["template", "ownerstamp", "--namespace", "webhooks"]);
    assert_eq!(stdout(packaged.arg(package).args(EVERY_OPTION)), stdout(&mut template(&EVERY_OPTION)));
}

#[test]
fn by_default_two_hardened_replicas_run_this_version() {
    let chart = Rendered::with(&[]);
    let container = &chart.pod()["containers"][0];
    assert_eq!(chart.get("Deployment", "ownerstamp")["spec"]["replicas"], 2);
    assert_eq!(chart.get("PodDisruptionBudget", "ownerstamp")["spec"]["maxUnavailable"], 1);
    assert_eq!(chart.pod()["topologySpreadConstraints"][0]["topologyKey"], "kubernetes.io/hostname");
    assert_eq!(container["image"], format!("ownerstamp:{}", env!("CARGO_PKG_VERSION")));
    assert_eq!(container["securityContext"]["readOnlyRootFilesystem"], true);
    assert_eq!(container["resources"]["limits"]["memory"], "256Mi");
}

#[test]
fn nothing_is_intercepted_until_the_server_registers() {
    let chart = Rendered::with(&[]);
    for kind in ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"] {
        for hook in chart.get(kind, "ownerstamp")["webhooks"].as_array().unwrap() {
            assert!(hook["rules"].is_null() && hook["clientConfig"]["caBundle"].is_null(), "{hook}");
            assert!(hook["clientConfig"]["service"]["path"].is_null(), "{hook}");
        }
    }
}

#[test]
fn exactly_the_crds_their_guard_and_the_last_check_outlive_the_release() {
    let chart = Rendered::with(&EVERY_OPTION);
    let kept = chart.0.iter().filter(|it| it["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep");
    let mut names: Vec<_> = kept.map(|object| object["metadata"]["name"].as_str().unwrap()).collect();
    names.sort();
    let (guard, check) = ("ownerstamp-anchors", "ownerstamp-last-check");
    let crds =
        ["anchors", "clusteranchors", "clustertombstones"].map(|plural| format!("{plural}.ownerstamp.io"));
    assert_eq!(names[..3], crds);
    assert_eq!(
        names[3..],
        [guard, guard, "ownerstamp-installed", check, check, check, "tombstones.ownerstamp.io"]
    );
}

#[test]
fn every_option_reaches_its_object() {
    let chart = Rendered::with(&EVERY_OPTION);
    let pod = chart.pod();
    assert_eq!(pod["containers"][0]["image"], format!("team/ownerstamp@sha256:{}", "a".repeat(64)));
    assert_eq!(pod["imagePullSecrets"], json!([{"name": "pull"}]));
    assert_eq!(pod["tolerations"][0]["key"], "control-plane");
    assert!(pod["affinity"]["nodeAffinity"].is_object());
    assert_eq!(pod["topologySpreadConstraints"][0]["topologyKey"], "rack");
    assert_eq!((&pod["hostNetwork"], &pod["dnsPolicy"]), (&json!(true), &json!("ClusterFirstWithHostNet")));
    assert_eq!(pod["securityContext"]["runAsUser"], Value::Null);
    assert_eq!(pod["priorityClassName"], "system-cluster-critical");
    assert_eq!(chart.all("PriorityClass").count(), 0);
    for argument in [
        "--listen=0.0.0.0:10443",
        "--namespace=webhooks",
        "--max-anchors=2000000",
        "--owner-kind=widgets.example.com",
        "--exclude-namespace=123",
        "--client-ca=/etc/ownerstamp/config/client-ca.crt",
        "--client-name=api: server #1",
    ] {
        assert!(chart.has_argument(argument), "{argument}");
    }

    let labels = &chart.get("Deployment", "ownerstamp")["spec"]["template"]["metadata"]["labels"];
    assert_eq!(
        (&labels["team"], &labels["app.kubernetes.io/name"]),
        (&json!("platform"), &json!("ownerstamp"))
    );
    assert_eq!(
        chart.get("NetworkPolicy", "ownerstamp")["spec"]["ingress"],
        json!([
            {"ports": [{"port": 10080, "protocol": "TCP"}]},
            {"ports": [{"port": 10443, "protocol": "TCP"}], "from": [{"ipBlock": {"cidr": "192.0.2.0/24"}}]},
        ])
    );
    assert_eq!(chart.get("ServiceMonitor", "ownerstamp")["metadata"]["labels"]["release"], "prometheus");
    assert_eq!(chart.get("PrometheusRule", "ownerstamp")["spec"]["groups"][0]["name"], "ownerstamp");
    let dashboard = fs::read_to_string(repository("charts/ownerstamp/monitoring/dashboard.json")).unwrap();
    let shipped = &chart.get("ConfigMap", "ownerstamp-dashboard")["data"]["ownerstamp.json"];
    assert_eq!(shipped.as_str().unwrap().trim(), dashboard.trim());
}

#[test]
fn the_monitoring_example_gives_what_the_operator_and_the_sidecar_look_for() {
    let values = tempfile::NamedTempFile::new().unwrap();
    fs::write(&values, example("docs/monitoring.md", "serviceMonitor")).unwrap();

    let chart = Rendered::with(&["--values", values.path().to_str().unwrap()]);

    for kind in ["ServiceMonitor", "PrometheusRule"] {
        assert_eq!(chart.get(kind, "ownerstamp")["metadata"]["labels"]["release"], "prometheus");
    }
    assert_eq!(
        chart.get("ConfigMap", "ownerstamp-dashboard")["metadata"]["labels"]["grafana_dashboard"],
        "1"
    );
}

#[test]
fn only_the_self_managed_mode_has_a_right_to_a_secret() {
    for (mode, rights, mounted, registers_ca) in
        [("selfManaged", 1, false, false), ("certManager", 0, true, false), ("existingSecret", 0, true, true)]
    {
        let chart = Rendered::with(&["--set", &format!("certificates.mode={mode}")]);
        assert_eq!(chart.get("Role", "ownerstamp").to_string().matches("secrets").count(), rights, "{mode}");
        assert_eq!(chart.has_argument("--ca-secret="), !mounted, "{mode}");
        assert_eq!(chart.has_argument("--tls-cert="), mounted, "{mode}");
        assert_eq!(chart.has_argument("--tls-ca="), registers_ca, "{mode}");
    }
}

#[test]
fn the_default_issuer_is_the_one_in_certs() {
    let chart = Rendered::with(&["--set", "certificates.mode=certManager"]);
    let wanted = &chart.get("Certificate", "ownerstamp")["spec"]["issuerRef"];
    let manifests = fs::read_to_string(repository("certs/cert-manager.yaml")).unwrap();
    let certs = Rendered(serde_saphyr::from_multiple(&manifests).unwrap());

    let issuer = certs.get(wanted["kind"].as_str().unwrap(), wanted["name"].as_str().unwrap());
    let ca = &certs.all("Certificate").next().unwrap()["spec"];
    assert_eq!((&ca["isCA"], &ca["secretName"]), (&json!(true), &issuer["spec"]["ca"]["secretName"]));
}

#[test]
fn a_policy_file_arrives_as_written_and_restarts_no_pod() {
    let text = "\u{feff}  # {{ .Release.Name }} <é> \"q\"\r\nmode: audit\r\n---\r\n";
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();

    let chart = Rendered::with(&["--set-file", &format!("policy={}", file.path().display())]);

    assert_eq!(chart.policy(), text);
    assert_eq!(chart.get("Deployment", "ownerstamp"), Rendered::with(&[]).get("Deployment", "ownerstamp"));
}

#[test]
fn an_empty_policy_file_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    assert_refuses(&mut template(&["--set-file", &format!("policy={}", file.path().display())]), "empty");
}

#[test]
fn a_policy_map_keeps_its_zeros() {
    assert_eq!(Rendered::with(&["--set", "policy.historyLimit=0"]).policy(), "historyLimit: 0\n");
    assert_eq!(Rendered::with(&[]).policy(), "{}\n");
}

#[test]
fn every_value_is_in_the_manual() {
    let read = |file| fs::read_to_string(repository(file)).unwrap();
    let values: Value = serde_saphyr::from_str(&read("charts/ownerstamp/values.yaml")).unwrap();
    let manual = read("docs/install.md");
    for key in values.as_object().unwrap().keys() {
        assert!(manual.contains(&format!("`{key}")), "{key}");
    }
}

#[test]
fn a_mistake_in_the_values_is_refused_by_name() {
    for (setting, named) in [
        ("replicaCount=3", "replicaCount"),
        ("replicas=two", "replicas"),
        ("image.repo=x", "repo"),
        ("policy.mode=dryrun", "mode"),
        ("policy.historylimit=1", "historylimit"),
        ("certificates.mode=cert-manager", "mode"),
        ("certificates.selfManaged.caLifetime=1year", "caLifetime"),
        ("networkPolicy.enable=true", "enable"),
        ("ownerKinds={Widget.example.com}", "ownerKinds"),
        ("ownerKinds={secrets}", "ownerKinds"),
        ("ownerKinds={secrets.}", "ownerKinds"),
        ("ownerKinds={*}", "ownerKinds"),
        ("excludedNamespaces={preview-*}", "excludedNamespaces"),
        ("excludedKinds={*}", "excludedKinds"),
        ("ports.webhook=443", "webhook"),
        ("clientAuth.name=apiserver", "needs clientAuth.ca"),
        ("clientAuth.ca=ca.crt", "clientAuth"),
    ] {
        assert_refuses(&mut template(&["--set", setting]), named);
    }
}
