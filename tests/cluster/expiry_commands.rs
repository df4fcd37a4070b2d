//! What the commands say and do about deadlines, Namespaces, Job TTLs, autoscalers and cost labels.

use crate::{
    scan::{cure, found, scan},
    support::*,
};

const AFTER: &str = "ownerstamp.io/delete-after";
const AT: &str = "ownerstamp.io/delete-at";
const COSTS: &str = "rules:
  - {name: pods, match: {kinds: [Pod, PersistentVolumeClaim], controlled: true}, labelsFromNamespace: [team]}
  - {name: teams, match: {kinds: [PersistentVolumeClaim, Deployment]}, labelsFromNamespace: [team]}";

fn expiring(object: Value, after: &str) -> Value {
    object.with_annotation(AFTER, after)
}

fn previews(prefix: &str, after: &str) -> String {
    format!(
        "rules: [{{name: previews, match: {{kinds: [Namespace], names: ['{prefix}-*']}}, deleteAfter: {after}}}]"
    )
}

fn ttl(job: &Value) -> Option<u64> {
    job["spec"]["ttlSecondsAfterFinished"].as_u64()
}

fn autoscaler(name: &str) -> Value {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name});
    object("autoscaling/v2", "HorizontalPodAutoscaler", name)
        .with(json!({"spec": {"scaleTargetRef": target, "maxReplicas": 2}}))
}

fn with_claim(set: Value, template: Value) -> Value {
    set.with(json!({"spec": {"volumeClaimTemplates": [template]}}))
}

#[track_caller]
fn says(text: &str, words: &[&str]) {
    assert!(words.iter().all(|word| text.contains(word)), "{words:?} not in:\n{text}");
}

#[track_caller]
fn await_pod(ns: &Session, prefix: &str) -> Value {
    eventually_some("a pod", || ns.list("v1", "Pod").into_iter().find(|pod| pod.name().starts_with(prefix)))
}

/// `rule would Kind/name: what` of each effect that `scan --policy` reports.
fn effects(report: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap_or("-").to_owned();
    let of_rule = |rule: &Value| {
        let line = |it: &Value| {
            let [would, name, what] = ["would", "name", "what"].map(|key| text(&it[key]));
            format!("{} {would} {}/{name}: {what}\n", text(&rule["name"]), it.kind())
        };
        rule["effects"].as_array().unwrap().iter().map(line).collect::<String>()
    };
    report["rules"].as_array().unwrap().iter().map(of_rule).collect()
}

#[test]
fn a_namespace_is_adopted_only_when_named_and_no_cure_of_scan_ties_one() {
    let sandbox = Sandbox::exclusive("{}");
    let [named, unnamed, tenants] = ["adopt-pr", "adopt-pr", "adopt-tenant"].map(|it| sandbox.namespace(it));
    let tenant = tenants.new_account("tenant", &["get", "patch"]);
    tenant.try_annotate(&tenants.namespace_object(), AFTER, "2s").warned(&["may not delete"]);
    sandbox.set_policy(&previews("adopt-pr", "2s"));

    let report = sandbox.ownerstamp(&["scan", "-ojson"]).json();
    let is_ours =
        |it: &&Value| it.kind() == "Namespace" && it["name"].as_str().unwrap().starts_with("adopt-");
    let [finding] = Vec::from_iter(report["findings"].as_array().unwrap().iter().filter(is_ours))[..] else {
        panic!("{report:#}")
    };
    assert_eq!(finding["check"], "unresolved-declaration");
    assert_eq!(finding["cure"], format!("kubectl edit namespace/{}", tenants.namespace));

    let selector = format!("kubernetes.io/metadata.name in ({},{})", unnamed.namespace, tenants.namespace);
    let all = sandbox.ownerstamp(&["adopt", "-A", "-l", &selector, "--apply"]).success();
    says(&all, &["2 objects passed over: Namespaces are not adopted unless named", "0 adopted"]);
    let by_kind = sandbox.ownerstamp(&["adopt", "--kind=namespaces", "-l", &selector]).success();
    says(&by_kind, &["expires after 2s without a deploy", "2 to adopt"]);
    says(&sandbox.ownerstamp(&["adopt", "ns/default"]).success(), &["it is a protected Namespace"]);

    sandbox.ownerstamp(&["adopt", "ns", &named.namespace, "--apply"]).success();
    sandbox.admin().assert_goes(&named.namespace_object());
    for ns in [&unnamed, &tenants] {
        let stored = ns.read(&ns.namespace_object());
        stored.assert_unowned();
        assert!(!stored.is_terminating());
    }
}

#[test]
fn releasing_everything_frees_namespaces_and_jobs_before_and_after_an_uninstall() {
    let sandbox = Sandbox::private().policy(&format!("presets: [jobs]\n{}", previews("pr", "1h"))).start();
    sandbox.await_collector();
    let [preview, named, declaring] = ["pr", "pr", "declaring"].map(|it| sandbox.namespace(it));
    declaring.annotate(&declaring.namespace_object(), AFTER, "1h");
    let ours = preview.create(&job("ours"));
    let own = preview.create(&job("own").with(json!({"spec": {"ttlSecondsAfterFinished": 86_400}})));
    assert_eq!(ttl(&ours), Some(86_400));
    let assert_free = |ns: &Session| {
        let updated = ns.label(&ns.namespace_object(), "edited", "later");
        updated.assert_unowned();
        assert!(!updated["metadata"]["labels"].to_string().contains("ownerstamp.io"), "{updated}");
        assert!(!updated.is_terminating());
    };

    says(&preview.ownerstamp(&["release"]).success(), &["TTL 24h -> none", "The Namespace itself has"]);
    let by_name = sandbox.ownerstamp(&["release", "ns", &named.namespace, "--apply"]).success();
    says(&by_name, &["no longer expires after 1h", "opts out all that is in it"]);
    sandbox.ownerstamp(&["release", "-A", "--apply"]).success();
    assert_eq!([&ours, &own].map(|job| ttl(&preview.label(job, "edited", "later"))), [None, Some(86_400)]);
    assert_eq!(named.read(&named.namespace_object()).label(MANAGED), Some("false"));
    assert_eq!(preview.list("ownerstamp.io/v1alpha1", "ClusterAnchor"), [Value::Null; 0]);
    [&preview, &declaring].into_iter().for_each(assert_free);
    assert!(preview.create(&deployment("new")).is_stamped());

    let late = sandbox.namespace("pr");
    let late_job = late.create(&job("late"));
    assert_eq!(ttl(&late_job), Some(86_400));
    sandbox.stop_server();
    assert_eq!(sandbox.ownerstamp(&["release", "-A", "--apply"]).code, Some(1));
    late.within("ownerstamp").helm(&["uninstall", "ownerstamp"]).success();
    eventually("a release without the webhook", || {
        sandbox.ownerstamp(&["release", "-A", "--apply"]).code == Some(0)
    });
    assert_eq!(ttl(&late.read(&late_job)), None);
    assert_free(&late);
}

#[test]
fn a_released_object_outlives_its_deadline_and_its_neighbour_does_not() {
    let ns = Sandbox::shared().namespace("release-deadline");
    let [released, neighbour] = ["a", "b"].map(|name| ns.create(&expiring(config_map(name), "15s")));
    ns.ownerstamp(&["release", "cm/a", "--apply"]).success();
    ns.assert_goes(&neighbour);
    ns.assert_stay(&[&released]);
}

#[test]
fn tree_shows_deadlines_what_holds_them_and_our_ttl() {
    let sandbox = Sandbox::exclusive(&format!("presets: [jobs]\n{}", previews("tree-pr", "72h")));
    let (ns, preview) = (sandbox.namespace("tree-expiry"), sandbox.namespace("tree-pr"));
    let tree = |object: &str| ns.ownerstamp(&["tree", object]).success();
    let idle = ns.create(&expiring(config_map("idle"), "2h"));
    ns.create(&config_map("both").delete_with("svc/web").with_annotation(AT, "2099-01-01"));
    ns.create(&job("ours"));
    ns.create(&job("own").with(json!({"spec": {"ttlSecondsAfterFinished": 60}})));
    let anchor = ns.await_anchor(&idle, "Bound");
    let at = anchor["status"]["expiry"]["at"].as_str().unwrap();

    let expires = format!("Expires: {at} (after 2h without a deploy)\n");
    says(&tree("cm/idle"), &[&expires, &format!("(expires {at}; by {AFTER}: 2h)")]);
    let of_anchor = tree(&format!("anchor/{}", anchor.name()));
    says(&of_anchor, &[&expires, "goes when it expires", "1 object would go with it"]);
    says(
        &tree("cm/both"),
        &[
            "Expires: 2099-01-02T00:00:00Z (a fixed time)",
            &format!("by {DELETE_WITH}: services/web and {AT}: "),
        ],
    );
    says(&tree("job/ours"), &["Expires: 24h after it has finished"]);
    says(&tree("job/own"), &["It goes with nothing"]);
    says(&tree(&format!("ns/{}", preview.namespace)), &["after 72h without a deploy", "by rule previews"]);
    says(
        &preview.ownerstamp(&["tree", "sa/default"]).success(),
        &[&format!("└─ Namespace {}", preview.namespace)],
    );

    ns.opt_out();
    let held = ns.ownerstamp(&["tree", "cm/idle", "-ojson"]).json();
    assert_eq!(
        (&held["expires"]["at"], &held["expires"]["held"]),
        (&json!(at), &json!("the namespace has opted out"))
    );
}

#[test]
fn a_stale_label_of_ours_is_found_and_cured_and_ones_own_is_left() {
    let sandbox = Sandbox::exclusive(COSTS);
    let ns = sandbox.namespace("scan-labels");
    ns.label(&ns.namespace_object(), "team", "red");
    eventually("the server to see the label", || {
        ns.dry_run().create(&claim("probe")).label("team") == Some("red")
    });
    let web = ns.create(&deployment("web"));
    let own_template = json!({"spec": {"template": {"metadata": {"labels": {"team": "own"}}}}});
    ns.create(&with_claim(stateful_set("db"), claim("data")).with(own_template));
    let own = ns.create(&claim("own").with_label("team", "own"));
    let [pod, own_pod] = ["web", "db"].map(|prefix| await_pod(&ns, prefix));
    assert_eq!(found(&ns, &["--only=stale-label"]), [""; 0]);

    ns.label(&ns.namespace_object(), "team", "blue");
    eventually("the server to see the label", || {
        ns.dry_run().create(&claim("probe")).label("team") == Some("blue")
    });
    let stale = ["Deployment/web", "PersistentVolumeClaim/data-db-0", &format!("Pod/{}", pod.name())];
    assert_eq!(found(&ns, &["--only=stale-label"]), stale.map(|it| format!("stale-label {it}")));
    let report = scan(&ns, &["--only=stale-label"]);
    assert_eq!(report["findings"][0]["reason"], "it has team=red, but its namespace has team=blue");
    cure(&ns, &report, "stale-label");
    let teams = [&web, &claim("data-db-0"), &pod, &own, &own_pod]
        .map(|it| ns.read(it)["metadata"]["labels"]["team"].clone());
    assert_eq!(teams, ["blue", "blue", "blue", "own", "own"]);
    assert_eq!(ns.read(&web)["spec"], web["spec"]);

    // Adopting would now give the claims a deadline too, which nobody expects of a label's cure.
    sandbox.set_policy(&format!(
        "{COSTS}\n  - {{name: old, match: {{kinds: [PersistentVolumeClaim]}}, deleteAfter: 1h}}"
    ));
    ns.label(&ns.namespace_object(), "team", "green");
    eventually("the server to see the label", || {
        ns.dry_run().create(&claim("probe")).label("team") == Some("green")
    });
    cure(&ns, &scan(&ns, &[]), "stale-label");
    let relabelled = ns.read(&claim("data-db-0"));
    assert_eq!(relabelled.label("team"), Some("green"));
    relabelled.assert_unowned();

    ns.label(&ns.namespace_object(), "team", None);
    eventually("the server to see that", || ns.dry_run().create(&claim("probe")).label("team").is_none());
    cure(&ns, &scan(&ns, &[]), "stale-label");
    assert_eq!([&web, &pod, &own_pod].map(|it| ns.read(it).label("team").is_some()), [false, false, true]);
}

#[test]
fn a_deadline_without_a_reference_is_unresolved_but_never_is_not() {
    let ns = Sandbox::shared().namespace("scan-deadlines");
    let missed = ns.create_unstamped(&expiring(config_map("missed"), "2s"));
    let never = ns.create(&expiring(config_map("never"), "never").with_annotation(AT, "Never"));
    let tied = ns.create(&expiring(config_map("tied"), "1h"));
    let past = ns.create(&config_map("past").with_annotation(AT, "2001-01-01"));
    let owned = ns.create(&expiring(config_map("owned"), "2s").owned_by(&tied));

    let unresolved = ["missed", "owned", "past"].map(|it| format!("unresolved-declaration ConfigMap/{it}"));
    assert_eq!(found(&ns, &["--anchor-age=0s"]), unresolved);
    let mut report = scan(&ns, &[]);
    let findings = report["findings"].as_array_mut().unwrap();
    assert!(findings.drain(1..).all(|it| it["cure"].as_str().unwrap().starts_with("kubectl edit ")));
    cure(&ns, &report, "unresolved-declaration");
    ns.assert_goes(&missed);
    ns.assert_stay(&[&never, &tied, &past, &owned]);
}

#[test]
fn anchors_with_deadlines_that_wait_are_unused_or_are_held_get_cures_that_work() {
    let rule = |after| {
        format!(
            "rules: [{{name: short, match: {{kinds: [Secret], names: [short-lived]}}, deleteAfter: {after}}}]"
        )
    };
    let sandbox = Sandbox::exclusive(&rule("12s"));
    let ns = sandbox.namespace("scan-expiring");
    let held = ns.create(&secret("short-lived"));
    sandbox.set_policy(&rule("1h"));
    let waiting = ns.create(&expiring(config_map("waiting"), "1h").delete_with("svc/missing"));
    // The API server refuses it after the webhook has made its Anchor.
    assert!(
        !ns.try_create(&expiring(config_map("refused"), "1h").with(json!({"data": {"/": ""}}))).is_success()
    );
    ns.delete(&ns.create(&expiring(config_map("deleted"), "1h")));
    eventually("the hold", || ns.anchor_of(&held)["status"]["held"].is_string());

    let report = scan(&ns, &["--anchor-age=0s", "--only=held,waiting-anchor,unused-anchor"]);
    let reasons =
        Vec::from_iter(report["findings"].as_array().unwrap().iter().map(|it| it["reason"].to_string()));
    assert_eq!(reasons.len(), 3, "{report:#}");
    says(&reasons[0], &["its object does not expire while its rule has changed"]);
    says(&reasons[1], &["Service", "otherwise expires after 1h without a deploy"]);
    says(&reasons[2], &["its deadline deletes nothing"]);
    ["held", "waiting-anchor", "unused-anchor"].iter().for_each(|check| cure(&ns, &report, check));
    eventually_eq("no finding", [""; 0], || found(&ns, &["--anchor-age=0s"]));
    assert_eq!(ns.anchor_of(&ns.read(&held))["spec"]["expiry"]["afterSeconds"], 3600);
    ns.assert_stay(&[&held, &waiting]);
}

#[test]
fn an_object_that_the_last_check_keeps_as_renewed_is_no_finding() {
    let sandbox = Sandbox::exclusive("{}");
    let ns = sandbox.namespace("scan-renewed");
    let [renewed, idle] = ["renewed", "idle"].map(|name| ns.create(&expiring(config_map(name), "30s")));
    let at = ns.await_anchor(&idle, "Bound")["status"]["expiry"]["at"].clone();
    let at: jiff::Timestamp = serde_json::from_value(at).unwrap();
    sandbox.stop_server();
    eventually("the deadline to pass", || jiff::Timestamp::now() > at);
    ns.patch(&renewed, &json!({"data": {"new": "value"}}));
    sandbox.start_server();
    ns.assert_goes(&idle);

    eventually("the tombstone to be renewed", || {
        let is_renewed = |it: &Value| {
            it["status"]["expiry"]["object"] == "ConfigMap/renewed"
                && it["status"]["expiry"]["noticedAt"].is_null()
        };
        ns.list("ownerstamp.io/v1alpha1", "Tombstone").iter().any(is_renewed)
    });
    assert_eq!(found(&ns, &[]), [""; 0]);
    says(&ns.ownerstamp(&["tree", "cm/renewed"]).success(), &["Expires: ", "its tombstone keeps its terms"]);
}

#[test]
fn the_pods_of_a_finished_job_pile_up_only_without_our_ttl() {
    let sandbox = Sandbox::exclusive("presets: [jobs]");
    let ns = sandbox.namespace("scan-jobs");
    let jobs = [ns.create(&job("created")), ns.apply(&job("applied"))];
    let pods = jobs.each_ref().map(|job| await_pod(&ns, job.name()));
    for (job, pod) in jobs.iter().zip(&pods) {
        let (path, done) = (format!("{}/status", ns.path(pod)), json!({"status": {"phase": "Succeeded"}}));
        ns.request("PATCH", &path, "application/merge-patch+json", &done.to_string()).accepted();
        eventually("the Job to finish", || ns.read(job).has_condition("Complete"));
    }
    let pile = [format!("terminated-pod Pod/{}", pods[1].name())];
    eventually_eq("the pile", pile, || found(&ns, &["--pod-pile=1"]));
}

#[test]
fn a_policy_on_trial_says_what_would_expire_and_what_the_next_job_and_pod_would_get() {
    let ns = Sandbox::shared().namespace("trial-pr");
    ns.label(&ns.namespace_object(), "team", "red");
    ns.create(&deployment("web"));
    [job("created"), autoscaler("web"), secret("token")].iter().for_each(|it| drop(ns.create(it)));
    ns.apply(&job("applied"));
    let pod = await_pod(&ns, "web");
    let policy = format!(
        "presets: [jobs, autoscalers]\n{COSTS}
  - {{name: previews, match: {{kinds: [Namespace], names: ['trial-pr-*']}}, deleteAfter: 72h}}
  - {{name: tokens, match: {{kinds: [Secret]}}, deleteAfter: 1h}}
  - {{name: idle, match: {{kinds: [Secret]}}, finishedJobTtl: 1h}}"
    );
    let file = ns.sandbox.write("trial-expiry.yaml", &policy);

    let output = ns.ownerstamp(&["scan", "-ojson", "--policy", &file]);
    assert_eq!(output.stderr.matches("reaches no Job").count(), 1, "{output:?}");
    says(
        &effects(&output.json()),
        &[
            "tokens expire Secret/token: goes once it has not been deployed for 1h",
            "preset:jobs expire Job/created: if created again: goes 24h after it has finished",
            "preset:jobs skip Job/applied: if created again: no TTL",
            "preset:autoscalers tie HorizontalPodAutoscaler/web: goes with Deployment",
            &format!("pods stamp Pod/{}: if adopted or created again: label team=red", pod.name()),
        ],
    );
    let whole = effects(&ns.sandbox.ownerstamp(&["scan", "-ojson", "--policy", &file]).json());
    says(&whole, &[&format!("previews expire Namespace/{}: if named to adopt", ns.namespace)]);
    assert_eq!(whole.matches("previews expire Namespace/").count(), 1, "{whole}");
}

#[test]
fn explain_prints_what_the_cluster_gives_namespaces_jobs_autoscalers_and_claims() {
    let policy = format!("presets: [jobs, autoscalers]\n{}", previews("explain-pr", "72h"));
    let sandbox = Sandbox::exclusive(&policy);
    let ns = sandbox.namespace("explain-expiry");
    let policy = sandbox.write("explain-expiry.yaml", &policy);
    let explain = |manifest: &Value, flags: &[&str]| {
        let file = sandbox.write("explain-expiry.json", &manifest.to_string());
        ns.ownerstamp(&[&["explain", &file, "--policy", &policy], flags].concat())
    };
    let namespace = |name| object("v1", "Namespace", name);
    let terms = |it: &Value| (it.annotation(STAMPED).map(String::from), ttl(it));
    for (verb, manifest) in [
        ("apply", namespace("explain-pr-x")),
        ("apply", namespace("other")),
        ("apply", expiring(namespace("kube-x"), "1h")),
        ("apply", job("applied")),
        ("create", job("").generate_name("once-")),
        ("apply", autoscaler("web")),
    ] {
        let stored = ns.kubectl_with(&[verb, "--dry-run=server", "-ojson"], &manifest).json();
        assert_eq!(terms(&explain(&manifest, &["-ojson"]).json()["items"][0]), terms(&stored), "{manifest}");
    }

    let set = with_claim(stateful_set("db"), claim("data").delete_with("statefulset/db"));
    ns.create(&set);
    let stored = eventually_some("the claim", || ns.get(&claim("data-db-0")));
    let through = format!("through Anchor {}", ns.anchor_of(&stored).name());
    says(
        &explain(&set, &[]).success(),
        &[&format!("PersistentVolumeClaim {}/data-db-0", ns.namespace), &through],
    );
}
