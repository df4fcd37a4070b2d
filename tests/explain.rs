//! `ownerstamp explain`, run as a user would.

#[path = "common/examples.rs"]
mod examples;

use std::{
    fs,
    io::Write,
    process::{Command, Stdio},
};

use examples::example;
use serde_json::{Value, json};

const WEB: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 1
";

struct Run {
    code: i32,
    out: String,
    err: String,
}

/// Runs in a folder that holds `files`.
fn explain_in(files: &[(&str, &str)], args: &[&str], stdin: impl AsRef<[u8]>) -> Run {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let mut command = Command::new(env!("CARGO_BIN_EXE_ownerstamp"));
    command.arg("explain").args(args).current_dir(&folder);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // It may refuse its arguments before it reads.
    let _ = child.stdin.take().unwrap().write_all(stdin.as_ref());
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Run { code: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
}

fn explain(args: &[&str], stdin: impl AsRef<[u8]>) -> Run {
    explain_in(&[], &[args, &["-"]].concat(), stdin)
}

fn under(policy: &str, args: &[&str], stdin: &str) -> Run {
    explain_in(&[("policy.yaml", policy)], &[args, &["--policy", "policy.yaml", "-"]].concat(), stdin)
}

impl Run {
    #[track_caller]
    fn items(&self) -> Vec<Value> {
        assert_eq!(self.code, 0, "{}", self.err);
        let list: Value = serde_json::from_str(&self.out).unwrap();
        assert_eq!((&list["apiVersion"], &list["kind"]), (&json!("v1"), &json!("List")));
        list["items"].as_array().unwrap().clone()
    }

    #[track_caller]
    fn says(&self, code: i32, words: &[&str]) {
        let text = if code == 2 { &self.err } else { &self.out };
        assert_eq!(self.code, code, "{}{}", self.out, self.err);
        assert!(words.iter().all(|word| text.contains(word)), "{words:?} not in:\n{text}");
    }
}

#[track_caller]
fn stamped(stdin: impl AsRef<[u8]>) -> Vec<Value> {
    explain(&["-o", "json"], stdin).items()
}

fn config_map(annotations: &str) -> String {
    format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings\n  annotations: {{{annotations}}}\n"
    )
}

#[test]
fn the_report_gives_place_stamps_and_reasons() {
    let expected = "\
Deployment shop/web (stdin:2)
  stamp    history limit 2, the policy's historyLimit [history-from-policy]
  stamp    ownership labels [labelled]
  label    ownerstamp.io/managed=true
  label    ownerstamp.io/app=web
  label    ownerstamp.io/created-by=ci.deployer
  label    ownerstamp.io/stamped-limit=2

1 object: 1 stamped, 0 unchanged, 0 warned, 0 denied
";
    let run = explain(&["-n", "shop", "--as", "system:serviceaccount:ci:deployer"], format!("---\n{WEB}"));
    assert_eq!((run.code, &*run.out, &*run.err), (0, expected, ""));
}

#[test]
fn an_explicit_ten_stays_and_an_absent_limit_is_stamped() {
    let objects = stamped(format!("{WEB}---\n{WEB}  revisionHistoryLimit: 10\n"));
    assert_eq!(objects.iter().map(|it| &it["spec"]["revisionHistoryLimit"]).collect::<Vec<_>>(), [2, 10]);
    assert!(objects[1]["metadata"]["managedFields"].is_null());
}

#[test]
fn a_check_sees_the_default_that_the_api_server_would_fill_in() {
    let policy = "checks: {historyAbove: {max: 5, action: deny}}";
    under(policy, &[], WEB).says(0, &["1 stamped"]);
    let opted_out = WEB.replace("name: web", "name: web\n  labels: {ownerstamp.io/managed: 'false'}");
    under(policy, &[], &opted_out).says(1, &["history limit 10 is above 5"]);
}

#[test]
fn every_way_of_saving_a_manifest_reads_alike() {
    let expected = stamped(WEB);
    let json = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {"replicas": 1}});
    let untyped = json!({"metadata": json["metadata"], "spec": json["spec"]});
    let texts = [
        WEB.replace('\n', "\r\n"),
        format!("\u{feff}{WEB}"),
        format!("# head\n---\n---\n{WEB}...\n--- # empty\nnull\n---\n{{}}\n---"),
        format!("%YAML 1.1\n---\n{WEB}"),
        WEB.replace("replicas: 1", "replicas: 7\n  replicas: 1"),
        WEB.replace("replicas: 1", "<<: {replicas: 1}"),
        WEB.replace("replicas: 1", "replicas: 1.0").replace("web", "'web'#ours"),
        format!("# head\n---#one\n\u{feff}{WEB}"),
        json.to_string().replace(":1}", ":1.0}"),
        "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 1}}".into(),
        format!("{json:#}").replace("  ", "\t"),
        json!({"apiVersion": "v1", "kind": "List", "items": [json]}).to_string(),
        json!({"apiVersion": "apps/v1", "kind": "DeploymentList", "items": [untyped]}).to_string(),
    ];
    for text in texts {
        assert_eq!(stamped(&text), expected, "{text}");
    }
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        assert_eq!(
            stamped(format!("\u{feff}{WEB}").encode_utf16().flat_map(to_bytes).collect::<Vec<_>>()),
            expected
        );
    }
    assert_eq!(stamped(format!("{json}\n{json}{json:#}")).len(), 3);
}

#[test]
fn scalars_are_read_as_kubectl_reads_them_and_survive_printing() {
    let strings = json!([
        "yes",
        "on",
        "n",
        "0644",
        "1_000",
        "0o17",
        "0b1",
        "1e3",
        "~",
        "",
        " a\n\n",
        "a\r\nb",
        "<<",
        "2001-01-01"
    ]);
    let input = format!("{WEB}  mode: 0644\n  on: yes\n  strings: {strings}\n  text: |\n    ---\n");
    let spec = json!({"replicas": 1, "revisionHistoryLimit": 2, "mode": 420, "true": true, "strings": strings, "text": "---\n"});
    assert_eq!(stamped(&input)[0]["spec"], spec);
    assert_eq!(stamped(explain(&["-o", "yaml"], &input).out), stamped(&input));
}

#[test]
fn folders_are_read_in_order_and_deeper_only_when_asked() {
    let [a, b, c] = ["a", "b", "c"].map(|name| WEB.replace("web", name));
    let files = [("d/2.YML", &*b), ("d/1.yaml", &a), ("d/sub/3.yaml", &c), ("d/README.md", "# not: [yaml")];
    let names = |args: &[&str]| {
        let objects = explain_in(&files, &[args, &["-ojson"]].concat(), "").items();
        objects.iter().map(|it| it["metadata"]["name"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(names(&["d"]), ["a", "b"]);
    assert_eq!(names(&["-R", "-f", "d"]), ["a", "b", "c"]);
    explain_in(&files, &["."], "").says(2, &["no .yaml", "-R"]);
}

#[test]
fn what_the_tools_read_differently_is_read_as_kubectl_does_and_named() {
    let merging = |annotations: &str| {
        let shared = "shared: &tied {ownerstamp.io/delete-with: svc/api}\n";
        explain(&[], format!("{shared}{}", config_map(annotations)))
    };
    let late = merging("ownerstamp.io/delete-with: none, <<: *tied");
    late.says(0, &["goes with Service default/api"]);
    for words in ["stdin:6: the merge key << is ambiguous", "\"ownerstamp.io/delete-with\"", "kustomize"] {
        assert!(late.err.contains(words), "{}", late.err);
    }
    let early = merging("<<: *tied, ownerstamp.io/delete-with: none");
    early.says(0, &["[no-owner]"]);
    let agreeing = merging("ownerstamp.io/delete-with: svc/api, <<: *tied");
    assert_eq!([early.err, agreeing.err], ["", ""]);

    for (rest, words) in [
        ("  replicas: 2\n", "stdin:7: the key \"replicas\" is ambiguous"),
        (&format!("...\n{WEB}"), "stdin:8: kubectl ignores this document"),
        ("  # one\u{2028}  paused: true\n", "stdin:7: the character U+2028 is ambiguous"),
    ] {
        let run = explain(&[], format!("{WEB}{rest}"));
        run.says(0, &["1 object:"]);
        assert!(run.err.contains(words), "{}", run.err);
    }
}

#[test]
fn other_tools_files_are_passed_over_and_the_rest_is_explained() {
    let mut files = vec![
        ("my app/web.yaml", WEB),
        ("my app/kustomization.yaml", "resources: [web.yaml]"),
        ("my app/part/kustomization.yml", "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component}"),
        ("my app/values.yaml", "kind: DaemonSet\nreplicas: 2"),
        ("my app/patch.json", r#"[{"op": "remove", "path": "/spec/replicas"}]"#),
        ("my app/settings.json", "// not JSON\n{,}"),
        ("my app/cluster.yaml", "{apiVersion: kind.x-k8s.io/v1alpha4, kind: Cluster}"),
        ("my app/chart/Chart.yaml", "name: shop"),
        ("my app/chart/templates/a.yaml", "{{- if .Values.a }}"),
    ];
    let run = explain_in(&files, &["-R", "my app"], "");
    run.says(0, &["1 object: 1 stamped"]);
    assert_eq!(run.err.matches("passed over").count(), 7, "{}", run.err);
    assert!(run.err.contains("kubectl kustomize 'my app' | ownerstamp explain -"), "{}", run.err);
    explain_in(&files, &["my app/web.yaml", "my app/values.yaml"], "").says(0, &["1 object:"]);
    explain_in(&files, &["my app/part"], "").says(2, &["kubectl kustomize 'my app/part'", "no objects"]);

    for faulty in [
        "{kind: Secret, metadata: {name: a}}",
        "{apiVersion: v1, kind: Secret}",
        "apiVersion: [1",
        "// mine\n{\"apiVersion\": \"v1\"}",
    ] {
        files.push(("my app/faulty.yaml", faulty));
        explain_in(&files, &["my app"], "").says(2, &["faulty.yaml:"]);
    }
}

#[test]
fn bad_input_gets_one_line_with_file_line_and_cause() {
    let cases = [
        ("a: [1\nb: 2: 3\n", "bad.yaml:9:"),
        ("apiVersion: v1\nmetadata: {name: a}\n", "bad.yaml:8: the object has no kind"),
        ("apiVersion: v1\nkind: Pod\n", "bad.yaml:8: the object has no metadata.name"),
        (&WEB.replace("Deployment", "deployment"), "bad.yaml:8: kind deployment is spelled Deployment"),
        (&WEB.replace("Deployment", "Deployment."), "is not a kind"),
        (&format!("{WEB}  revisionHistoryLimit: '10'"), "spec.revisionHistoryLimit is not a whole number"),
        (&format!("{WEB}  revisionHistoryLimit: 5.5"), "is not a whole number"),
        (&format!("{WEB}  size: .inf"), "bad.yaml:14: JSON has no number .inf"),
        (&format!("{WEB}  name: {{{{ .Values.name }}}}"), "bad.yaml:14: a key has to be a string"),
        (&WEB.replacen(": ", ":\u{a0}", 1), "bad.yaml:8: this line has a no-break space"),
        ("just text\n", "bad.yaml:8: this is not a Kubernetes object"),
        ("{\"a\":\n 1,,}", "bad.yaml:9:"),
        (
            "apiVersion: v1\nkind: List\nitems: [{kind: Pod}]",
            "bad.yaml:8, items[0]: the object has no apiVersion",
        ),
        (&config_map("ownerstamp.io/history-limit: 5"), "\"ownerstamp.io/history-limit\" is not a string"),
        (&WEB.replace("name: web", "name: web\n  finalizers: 3"), "bad.yaml:8: its metadata"),
    ];
    for (text, words) in cases {
        let run = explain_in(&[("bad.yaml", &format!("{WEB}---\n{text}"))], &["bad.yaml"], "");
        run.says(2, &[words]);
        assert_eq!((run.err.lines().count(), &*run.out), (1, ""));
    }
    explain_in(&[], &["missing.yaml"], "").says(2, &["missing.yaml: No such file"]);
    explain(&[], "# nothing\n").says(2, &["no objects"]);
    explain(&[], b"a: b\nc: \xe9\n").says(2, &["stdin:2", "UTF-8"]);
    explain(&["-n", "a"], WEB.replace("name: web", "name: web\n  namespace: b")).says(2, &["\"b\"", "\"a\""]);
    under("mode: enforce\nhistoryLimt: 1", &[], WEB).says(2, &["policy.yaml:2", "historyLimt"]);
}

#[test]
fn an_empty_policy_gets_a_warning_and_an_endless_one_is_refused() {
    let run = under("\n", &[], WEB);
    run.says(0, &["history limit 2"]);
    assert!(run.err.contains("policy.yaml is empty"), "{}", run.err);
    explain(&["--policy", "/dev/zero"], WEB).says(2, &["at most 1 MiB"]);
}

#[test]
fn nesting_that_the_api_server_accepts_is_read_and_more_is_refused() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let yaml = |depth| format!("{WEB}  deep: {}\n", nested(depth));
    let json = |depth| {
        format!(r#"{{"apiVersion":"a.io/v1","kind":"A","metadata":{{"name":"a"}},"spec":{}}}"#, nested(depth))
    };
    for text in [yaml(9_990), json(9_990)] {
        explain(&[], text).says(0, &["1 stamped"]);
    }
    explain(&["-oyaml"], json(2_000)).says(0, &["ownerstamp.io/managed"]);
    for text in [yaml(100_000), json(100_000)] {
        explain(&[], text).says(2, &["stdin:"]);
    }
}

#[test]
fn aliases_that_expand_without_end_are_refused() {
    let level = |n: usize| format!("  l{n}: &l{n} [{}]\n", format!("*l{},", n - 1).repeat(9));
    explain(&[], format!("{WEB}  l0: &l0 x\n{}", (1..20).map(level).collect::<String>()))
        .says(2, &["stdin:"]);
}

#[test]
fn a_denial_exits_with_one_and_its_object_is_not_printed() {
    let input = format!("{WEB}---\n{}", config_map("ownerstamp.io/delete-with: web"));
    explain(&[], &input).says(1, &["denied", "KIND/NAME", "[malformed-declaration]", "1 denied"]);
    let run = explain(&["-o", "yaml"], &input);
    run.says(1, &["name: web"]);
    assert!(!run.out.contains("settings") && run.err.contains("[malformed-declaration]"));
}

#[test]
fn owners_are_reported_but_no_made_up_uid_is_printed() {
    let anchored = config_map("ownerstamp.io/delete-with: deploy/web, ownerstamp.io/apply-number: '7'");
    explain(&[], &anchored).says(0, &["Deployment default/web", "1m", "apply 7", "Anchor web-"]);
    let direct = config_map("ownerstamp.io/delete-with: deploy/web, ownerstamp.io/delete-delay: 0s");
    explain(&[], &direct).says(0, &["direct reference"]);
    for object in stamped(format!("{anchored}---\n{direct}")) {
        assert_eq!(object["metadata"]["labels"]["ownerstamp.io/owner-name"], "web");
        assert!(object["metadata"].get("ownerReferences").is_none(), "{object}");
    }
    let own = json!([{"apiVersion": "v1", "kind": "Service", "name": "s", "uid": "real"}]);
    assert_eq!(stamped(format!("{direct}  ownerReferences: {own}\n"))[0]["metadata"]["ownerReferences"], own);
}

#[test]
fn the_creator_is_whom_the_flags_name() {
    let input = config_map("ownerstamp.io/delete-with: creator-pod");
    explain(&[], &input).says(0, &["[owner-unresolved]"]);
    explain(&["--as=system:serviceaccount:default:a", "--as-pod=a-0"], &input).says(0, &["Pod default/a-0"]);
}

#[test]
fn kinds_and_namespace_labels_are_learned_from_anywhere_in_the_input() {
    let input = config_map("ownerstamp.io/delete-with: ms/m")
        + "---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: mice.example.com}
spec: {group: example.com, scope: Cluster, names: {kind: Mouse, plural: mice, shortNames: [ms]}, versions: [{name: v1}]}
---
{apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {team: red}}}
";
    let policy = "rules: [{labelsFromNamespace: [team]}]";
    under(policy, &[], &input).says(0, &["add mice.example.com to the chart's ownerKinds"]);
    under(policy, &["--owner-kind", "mice.example.com"], &input).says(0, &["goes with Mouse m,", "team=red"]);
}

#[test]
fn presets_rules_and_requirements_of_the_policy_show() {
    let route = "\
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: ui}
spec: {http: [{route: [{destination: {host: ui.kubeflow.svc.cluster.local}}]}]}
";
    under("presets: [routes]", &[], route).says(0, &["Service kubeflow/ui", "preset:routes"]);
    let requires = "rules: [{name: teams, require: {labels: {team: .+}}}]";
    under(requires, &[], route).says(1, &["rule teams requires the label team"]);
    under(&format!("{requires}\nmode: audit"), &[], route).says(0, &["would deny"]);
    under(&requires.replace("require:", "labels: {team: a}, require:"), &[], route).says(0, &["team=a"]);
}

#[test]
fn the_history_field_of_the_policy_reference_never_gets_the_zero_that_means_keep_all() {
    let fields = example("docs/policy.md", "maxHistory");
    let limit = |policy: &str, spec: &str| {
        let release = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: a}";
        let run = under(&format!("{fields}{policy}"), &["-ojson"], &format!("{release}\nspec: {spec}"));
        run.items()[0]["spec"]["maxHistory"].clone()
    };
    assert_eq!(limit("", "{}"), 2);
    assert_eq!(limit("historyLimit: 0", "{}"), 1);
    assert_eq!(limit("", "{maxHistory: 7}"), 7);
}

#[test]
fn a_name_cannot_write_to_the_terminal() {
    let run = explain(&[], WEB.replace("web", r#""a\e[2Jb""#));
    assert!(run.out.contains(r"a\u{1b}[2Jb") && !run.out.contains('\x1b'), "{}", run.out);
}

#[test]
fn an_owner_from_a_rule_is_qualified_where_helm_would_install_the_object() {
    let policy = "rules: [{name: tie, match: {kinds: [ConfigMap]}, deleteWith: creator}]";
    let is_qualified = |manifest: &str| {
        let run = under(policy, &["--as", "system:serviceaccount:default:ci"], manifest);
        run.says(0, &["[owner-from-rule]"]);
        run.out.contains("helm install gives it no such owner")
    };
    let rendered = |annotations| format!("---\n# Source: shop/templates/a.yaml\n{}", config_map(annotations));
    assert!(is_qualified(&rendered("")));
    assert!(is_qualified(&(config_map("") + "  labels: {app.kubernetes.io/managed-by: Helm}\n")));
    assert!(!is_qualified(&config_map("")));
    assert!(!is_qualified(&rendered("helm.sh/hook: pre-install")));
}

#[test]
fn a_chart_is_refused_with_the_command_that_renders_it() {
    let files = [("charts/shop/Chart.yaml", "apiVersion: v2\nname: shop\n")];
    for args in [&["charts/shop"][..], &["-R", "charts"]] {
        explain_in(&files, args, "").says(2, &["helm template charts/shop | ownerstamp explain -"]);
    }
}

#[test]
fn a_rule_for_a_kind_that_is_nearly_a_built_in_one_gets_a_warning() {
    let warnings = |kind: &str, input: &str| {
        let run =
            under(&format!("rules: [{{name: r, match: {{kinds: [{kind}]}}, labels: {{a: b}}}}]"), &[], input);
        assert_eq!(run.code, 0, "{}", run.err);
        run.err
    };
    assert!(warnings("Deploymnet", WEB).contains("did you mean Deployment?"));
    for kind in ["StatefulSet", "Widget", "Route", "deploymnets.example.com"] {
        assert_eq!(warnings(kind, WEB), "");
    }
    assert_eq!(warnings("Deploymnet", "{apiVersion: a.io/v1, kind: Deploymnet, metadata: {name: a}}"), "");
}

#[test]
fn a_job_is_taken_as_applied_and_what_it_would_get_otherwise_is_said() {
    let job =
        |metadata: &str| format!("apiVersion: batch/v1\nkind: Job\nmetadata: {{{metadata}}}\nspec: {{}}\n");
    let rendered = |metadata| format!("---\n# Source: shop/templates/a.yaml\n{}", job(metadata));
    let report = |manifest: &str| under("presets: [jobs]", &[], manifest);
    let ttl = |manifest: &str| {
        under("presets: [jobs]", &["-ojson"], manifest).items()[0]["spec"]["ttlSecondsAfterFinished"].as_u64()
    };

    report(&job("name: a"))
        .says(0, &["[no-job-ttl]", "does not show whether it will be applied", "kubectl create: goes 24h"]);
    report(&rendered("name: a, annotations: {helm.sh/hook: pre-install}"))
        .says(0, &["when Helm runs it as a hook: goes 24h"]);
    for never in [rendered("name: a"), job("name: a, annotations: {helm.sh/resource-policy: keep}")] {
        let run = report(&never);
        run.says(0, &["[no-job-ttl]"]);
        assert!(!run.out.contains("goes 24h"), "{}", run.out);
    }
    assert_eq!([job("name: a"), job("generateName: a-")].map(|it| ttl(&it)), [None, Some(86_400)]);
}

#[test]
fn a_namespace_expires_by_a_rule_or_by_the_word_of_one_who_may_delete_it() {
    let policy = "rules: [{name: one, match: {kinds: [Namespace], selector: {matchLabels: {kubernetes.io/metadata.name: pr-1}}}, deleteAfter: 3d}]";
    let namespace = |metadata: &str| {
        under(policy, &[], &format!("{{apiVersion: v1, kind: Namespace, metadata: {{{metadata}}}}}"))
    };
    namespace("name: pr-1").says(0, &["nothing has been deployed in it for 72h, from rule one"]);
    namespace("name: shop").says(0, &["1 unchanged"]);
    let declaring =
        |name| namespace(&format!("name: {name}, annotations: {{ownerstamp.io/delete-after: 1h}}"));
    declaring("shop")
        .says(0, &["[deadline-declared]", "only if whoever applies it may delete the Namespace"]);
    declaring("default").says(0, &["is protected", "[ignored-declaration]"]);
}

#[test]
fn a_deadline_from_a_rule_is_qualified_where_helm_would_install_the_object() {
    let policy = "rules: [{name: old, match: {kinds: [ConfigMap]}, deleteAfter: 1h}]";
    let rendered = format!("---\n# Source: shop/templates/a.yaml\n{}", config_map(""));
    under(policy, &[], &rendered).says(0, &["helm install gives it no such deadline"]);
}

#[test]
fn a_claim_template_is_explained_as_the_claim_that_the_controller_creates() {
    let set = |annotations: &str| {
        format!(
            "apiVersion: apps/v1\nkind: StatefulSet\nmetadata: {{name: db}}\nspec:
  selector: {{matchLabels: {{app: db}}}}
  volumeClaimTemplates: [{{metadata: {{name: data, annotations: {{{annotations}}}}}}}]\n"
        )
    };
    let tied = set("ownerstamp.io/delete-with: statefulset/db");
    explain(&[], &tied).says(
        0,
        &[
            "PersistentVolumeClaim default/data-db-0 (stdin:1, spec.volumeClaimTemplates[0])",
            "goes with StatefulSet default/db",
        ],
    );
    assert_eq!(stamped(&tied).len(), 1);
    explain(&[], tied + "  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}")
        .says(0, &["its owner too"]);
    explain(&[], set("ownerstamp.io/delete-after: soon")).says(0, &["is malformed", "0 denied"]);
    explain(&[], set("ownerstamp.io/delete-with: other/deploy/web")).says(0, &["outside its namespace"]);
    explain(&[], set("")).says(0, &["1 object:"]);
    let policy =
        "rules: [{name: a, match: {kinds: [pvc], selector: {matchLabels: {app: db}}}, labels: {team: red}}]";
    under(policy, &[], &set("")).says(0, &["data-db-0", "team=red"]);
}

#[test]
fn a_policys_warning_is_printed_once() {
    let run = under(
        "rules: [{name: a, match: {kinds: [Secret]}, finishedJobTtl: 1h}]",
        &[],
        &[WEB; 2].join("---\n"),
    );
    assert_eq!((run.code, run.err.matches("reaches no Job").count()), (0, 1), "{}", run.err);
}

#[test]
fn it_says_who_in_the_input_uses_what_is_to_go() {
    let user = |name: &str, config: &str| {
        let spec =
            format!("  template: {{spec: {{volumes: [{{name: v, configMap: {{name: {config}}}}}]}}}}\n");
        format!("---\n{}{spec}", WEB.replace("web", name))
    };
    let unused = config_map("ownerstamp.io/delete-when: unused");
    let used = explain(&[], format!("{unused}{}", user("web", "settings")));
    used.says(0, &["1h after its last use, from ownerstamp.io/delete-when", "used by  Deployment/web\n"]);
    assert!(!used.out.contains("nothing in the input"), "{}", used.out);
    for input in [user("web", "other"), user("web\n  namespace: other", "settings")] {
        explain(&[], format!("{unused}{input}")).says(0, &["nothing in the input uses it"]);
    }

    let users = user("web", "settings") + &user("api", "settings");
    explain(&[], config_map("ownerstamp.io/delete-with: deploy/web") + &users)
        .says(0, &["used by  Deployment/api\n"]);
    explain(&[], config_map("ownerstamp.io/delete-when: idle")).says(1, &["[malformed-declaration]"]);
}

#[test]
fn the_presets_for_what_is_unused_show_on_hashed_config_and_on_claims() {
    let policy = "presets: [generated-config, statefulset-claims]";
    let hashed = config_map("").replace("settings", "settings-7b2c4f9hkm");
    under(policy, &[], &hashed).says(0, &["1h after its last use, from rule preset:generated-config"]);
    under(policy, &[], &config_map("")).says(0, &["1 unchanged"]);
    let set = WEB.replace("Deployment", "StatefulSet") + "  volumeClaimTemplates: [{metadata: {name: data}}]";
    under(policy, &[], &set)
        .says(0, &["data-web-0", "preset:statefulset-claims", "used by  StatefulSet/web"]);
}
