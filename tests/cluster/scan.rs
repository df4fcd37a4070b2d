//! `scan`: what it finds, what it must not find, and that its cures cure.

use crate::support::*;

/// `check kind/name` of each finding in the session's namespace.
#[track_caller]
pub fn found(ns: &Session, flags: &[&str]) -> Vec<String> {
    summarize(&scan(ns, flags))
}

#[track_caller]
pub fn scan(ns: &Session, flags: &[&str]) -> Value {
    ns.ownerstamp(&[&["scan", "-ojson"], flags].concat()).json()
}

fn summarize(report: &Value) -> Vec<String> {
    let line = |it: &Value| format!("{} {}/{}", text(&it["check"]), it.kind(), text(&it["name"]));
    findings(report).iter().map(line).collect()
}

fn findings(report: &Value) -> &[Value] {
    report["findings"].as_array().unwrap()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// Pastes each cure of this check into a shell.
#[track_caller]
pub fn cure(ns: &Session, report: &Value, check: &str) {
    let mut cures: Vec<_> =
        findings(report).iter().filter(|it| it["check"] == check).map(|it| text(&it["cure"])).collect();
    cures.dedup();
    assert!(!cures.is_empty(), "no {check} in {report:#}");
    let script = format!("set -e; ownerstamp() {{ \"$0\" \"$@\"; }}\n{}", cures.join("\n"));
    run(ns.sandbox.command("bash").args(["-c", &script, env!("CARGO_BIN_EXE_ownerstamp")]), "").success();
}

#[test]
fn old_history_is_exactly_what_its_cure_makes_kubernetes_delete() {
    let ns = Sandbox::shared().namespace("scan-history");
    ns.add_nodes();
    let mut workloads = vec![deployment("web"), daemon_set("agent"), deployment("own").with_history_limit(7)];
    workloads.extend((ns.sandbox.minor_version() >= 33).then(|| stateful_set("db")));
    for workload in &workloads {
        ns.create_unstamped(workload);
        // The oldest revision ends up as the one that runs.
        ns.upgrade_through(workload, &[0, 1, 2, 3, 4, 0]);
    }
    let before = ns.revisions();
    let report = scan(&ns, &[]);
    let is_old = |it: &&Value| {
        findings(&report).iter().any(|old| old["check"] == "old-history" && old["uid"] == it.uid())
    };
    let (old, kept): (Vec<_>, Vec<_>) = before.iter().partition(is_old);
    assert_eq!(old.len(), 2 * (workloads.len() - 1), "{report:#}");

    cure(&ns, &report, "old-history");
    old.iter().for_each(|revision| ns.assert_goes(revision));
    ns.assert_stay(&kept);
    assert_eq!(found(&ns, &[]), ["unstamped Deployment/own"]);
}

#[test]
fn only_objects_that_adopt_would_stamp_are_unstamped() {
    let ns = Sandbox::shared().namespace("scan-unstamped");
    ns.label(&ns.namespace_object(), "team", "blue");
    ns.create_unstamped(&deployment("old").with_label("team", "red"));
    ns.create_unstamped(&widget("old"));
    let new = ns.create(&deployment("new"));
    ns.create(&deployment("opted-out").with_label(MANAGED, "false"));
    ns.create(&widget("controlled").controlled_by(&new));
    ns.create(&config_map("plain"));

    let report = scan(&ns, &[]);
    assert_eq!(summarize(&report), ["unstamped Deployment/old", "unstamped Widget/old"]);
    assert_eq!(report["totals"]["teams"], json!({"red": 1, "blue": 1}));
    assert_eq!(report["totals"]["namespaces"], json!({&ns.namespace: 2}));
    assert_eq!(ns.ownerstamp(&["scan", "-oname"]).success(), "deployment.apps/old\nwidget.example.com/old\n");
    let table = ns.ownerstamp(&["scan", "--only=unstamped"]).success();
    assert!(table.contains("cure, with --apply: ownerstamp adopt -n ") && !table.contains('\x1b'), "{table}");
    assert_eq!(report["totals"]["optedOut"], 1);
    assert!(table.contains("Passed over: 1 object, opted out or released\n"), "{table}");
    let codes =
        ["any", "unstamped", "dead-route,denied"].map(|it| ns.ownerstamp(&["scan", "--fail-on", it]).code);
    assert_eq!(codes, [Some(1), Some(1), Some(0)]);

    cure(&ns, &report, "unstamped");
    ns.ownerstamp(&["scan", "--fail-on", "any,not-scanned"]).success();
}

#[test]
fn a_route_is_dead_only_when_all_its_services_are_gone_and_nobody_keeps_it() {
    let (ns, other) = (Sandbox::shared().namespace("scan-routes"), Sandbox::shared().namespace("scan-far"));
    ns.create(&service("here"));
    other.create(&service("there"));
    let far = |name: &str| format!("{name}.{}.svc.cluster.local", other.namespace);
    let living = [
        virtual_service("near", &["here"]),
        virtual_service("far", &[&far("there")]),
        virtual_service("half", &["here", "gone"]),
        virtual_service("outside", &["example.com"]),
        virtual_service("kept", &["gone"]).with_annotation("helm.sh/resource-policy", "keep"),
        virtual_service("declared", &["gone"]).delete_with("none"),
        virtual_service("opted-out", &["gone"]).with_label(MANAGED, "false"),
    ]
    .map(|route| ns.create(&route));
    // More than are confirmed one by one.
    let dead: Vec<_> = (10..40)
        .map(|n| ns.create(&virtual_service(&format!("dead-{n}"), &[&format!("gone-{n}"), &far("here")])))
        .collect();

    let report = scan(&ns, &[]);
    assert_eq!(
        summarize(&report),
        Vec::from_iter(dead.iter().map(|it| format!("dead-route VirtualService/{}", it.name())))
    );
    cure(&ns, &json!({"findings": [findings(&report)[0]]}), "dead-route");
    ns.assert_goes(&dead[0]);
    ns.assert_alive(&living.each_ref());
}

#[test]
fn a_replica_set_that_its_deployment_left_is_found_and_its_pods_are_not_deleted_unasked() {
    let ns = Sandbox::shared().namespace("scan-ownerless");
    let web = ns.create(&deployment("web"));
    ns.upgrade_through(&web, &[0, 1]);
    ns.try_delete(&web, "Orphan").accepted();
    ns.assert_goes(&web);
    let by_hand = ns.create(&deployment("by-hand").with(json!({"kind": "ReplicaSet"})));
    let (idle, busy): (Vec<_>, Vec<_>) =
        ns.revisions().into_iter().partition(|it| it["spec"]["replicas"] == 0);

    let report = scan(&ns, &[]);
    assert_eq!(findings(&report).len(), 2, "{report:#}");
    assert!(findings(&report).iter().all(|it| it["uid"] != by_hand.uid()));
    cure(&ns, &report, "ownerless-replicaset");
    ns.assert_goes(&idle[0]);
    ns.assert_alive(&[&busy[0], &busy[1]]);
}

#[test]
fn terminated_pods_are_found_once_they_pile_up_unless_an_operator_has_them() {
    let ns = Sandbox::shared().namespace("scan-pods");
    let end = |pod: Value| {
        let path = format!("{}/status", ns.path(&ns.create(&pod)));
        ns.request("PATCH", &path, "application/merge-patch+json", r#"{"status":{"phase":"Failed"}}"#)
            .accepted()
    };
    let operated = end(pod("operated").controlled_by(&ns.create(&widget("operator"))));
    let pending = ns.create(&pod("pending"));
    let mut pile: Vec<_> = (0..4).map(|n| end(pod(&format!("p{n}")))).collect();
    assert_eq!(found(&ns, &[]), [""; 0]);

    pile.push(end(pod("p4")));
    let report = scan(&ns, &[]);
    assert_eq!(summarize(&report), Vec::from_iter((0..5).map(|n| format!("terminated-pod Pod/p{n}"))));
    ns.delete(&pile[4]);
    ns.assert_goes(&pile[4]);
    let namesake = ns.create(&pod("p4"));
    cure(&ns, &report, "terminated-pod");
    pile[..4].iter().for_each(|pod| ns.assert_goes(pod));
    ns.assert_alive(&[&operated, &pending, &namesake]);
}

#[test]
fn the_cure_for_a_broken_reference_keeps_the_object_and_its_sound_references() {
    let ns = Sandbox::shared().namespace("scan-references");
    let owner = ns.create(&config_map("owner"));
    let unserved = object("gone.example.com/v1", "Thing", "t").with(json!({"metadata": {"uid": "1"}}));
    let role = object("rbac.authorization.k8s.io/v1", "Role", "it's $(odd)");
    let both = ns.create(&config_map("both").owned_by(&unserved).owned_by(&owner));
    ns.request("POST", &ns.collection(&role), "application/json", &role.owned_by(&unserved).to_string())
        .accepted();
    ns.create(&config_map("sound").owned_by(&owner).owned_by(&ns.read(&ns.namespace_object())));

    let report = scan(&ns, &[]);
    assert_eq!(summarize(&report), ["broken-reference ConfigMap/both", "broken-reference Role/it's $(odd)"]);
    cure(&ns, &report, "broken-reference");
    assert_eq!(ns.read(&both).owners(), ["ConfigMap/owner"]);
    ns.assert_not_collected(&[&both]);
    assert_eq!(ns.list("rbac.authorization.k8s.io/v1", "Role").len(), 1);
    assert_eq!(found(&ns, &[]), [""; 0]);
}

#[test]
fn declarations_without_a_reference_are_found_with_their_cause() {
    let ns = Sandbox::shared().namespace("scan-declarations");
    ns.create(&service("web"));
    let missed = ns.create_unstamped(&config_map("missed").delete_with("svc/web"));
    ns.create(&config_map("unreadable").delete_with("gadget/g"));
    ns.create(&config_map("tied").delete_with("svc/web"));
    ns.create(&config_map("none").delete_with("none"));
    ns.create(&config_map("kept").delete_with("svc/web").with_annotation("helm.sh/resource-policy", "keep"));

    let report = scan(&ns, &[]);
    let expected = ["unresolved-declaration ConfigMap/missed", "unresolved-declaration ConfigMap/unreadable"];
    assert_eq!(summarize(&report), expected);
    assert!(text(&findings(&report)[1]["reason"]).contains("ownerKinds"));
    cure(&ns, &report, "unresolved-declaration");
    ns.await_anchor(&ns.read(&missed), "Bound");
}

#[test]
fn an_object_that_was_told_to_stay_unseen_is_found_and_its_cure_keeps_it() {
    let ns = Sandbox::shared().namespace("scan-unwanted");
    let owner = ns.create(&service("web"));
    let [kept, withdrawn, twin] = ["kept", "withdrawn", "twin"]
        .map(|name| ns.create(&config_map(name).delete_with("svc/web").delay("1s")));
    // The controller manager's writes reach no webhook.
    let unseen =
        ["annotate", "configmap", "--as=system:kube-controller-manager", "--as-group=system:masters"];
    for edit in [["kept", "helm.sh/resource-policy=keep"], ["withdrawn", "ownerstamp.io/delete-with-"]] {
        ns.kubectl(&[&unseen[..], &edit].concat()).success();
    }

    let report = scan(&ns, &[]);
    assert_eq!(
        summarize(&report),
        ["unwanted-reference ConfigMap/kept", "unwanted-reference ConfigMap/withdrawn"]
    );
    cure(&ns, &report, "unwanted-reference");
    ns.await_anchor(&twin, "Bound");
    ns.delete(&owner);
    ns.assert_goes(&twin);
    ns.assert_stay(&[&kept, &withdrawn]);
}

#[test]
fn waiting_and_unused_anchors_are_found_when_old_and_cured_without_a_loss() {
    let ns = Sandbox::shared().namespace("scan-anchors");
    let [waiting, bound, dropped] =
        ["missing", "a", "b"].map(|name| ns.create(&config_map(name).delete_with(&format!("svc/{name}"))));
    ns.create(&service("a"));
    let in_use = ns.await_anchor(&bound, "Bound");
    let [waits, unused] = [&waiting, &dropped].map(|it| ns.anchor_of(it));
    ns.delete(&dropped);
    assert_eq!(found(&ns, &[]), [""; 0]);

    let report = scan(&ns, &["--anchor-age=0s"]);
    assert_eq!(
        summarize(&report),
        [
            format!("waiting-anchor Anchor/{}", waits.name()),
            format!("unused-anchor Anchor/{}", unused.name())
        ]
    );
    // It comes to be used again before the cure is run.
    let late = ns.create(&config_map("late").delete_with("svc/b"));
    ns.sandbox.await_sweep();
    cure(&ns, &report, "waiting-anchor");
    cure(&ns, &report, "unused-anchor");
    [&waits, &unused].into_iter().for_each(|anchor| ns.assert_goes(anchor));
    ns.assert_stay(&[&waiting, &bound, &late, &in_use]);
}

#[test]
fn a_policy_on_trial_shows_rule_by_rule_what_it_would_do_and_changes_nothing() {
    let ns = Sandbox::shared().namespace("scan-policy");
    ns.create(&service("web"));
    let stored = [
        deployment("web"),
        virtual_service("web", &["web"]),
        widget("w").with(json!({"spec": {"app": "web"}})),
    ]
    .map(|it| ns.create(&it));
    let policy = "
mode: audit
presets: [routes]
rules:
  - {name: short, match: {kinds: [Deployment]}, historyLimit: 0, labels: {team: ops}}
  - {name: widgets, match: {kinds: [Widget]}, deleteWith: {kind: Deployment, nameFrom: $.spec.app}}
  - {name: teams, match: {kinds: [Deployment, Widget]}, require: {labels: {team: .+}}}
  - {name: idle, match: {namespaces: [elsewhere]}, historyLimit: 1}";
    let policy = ns.sandbox.write(&format!("{}.yaml", ns.namespace), policy);

    let report = scan(&ns, &["--policy", &policy]);
    let effects = |rule: &Value| {
        let effects = rule["effects"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| format!(" {} {}", text(&it["would"]), it.kind()));
        format!("{}:{}", rule["name"].as_str().unwrap_or("-"), effects.collect::<String>())
    };
    assert_eq!(
        Vec::from_iter(report["rules"].as_array().unwrap().iter().map(effects)),
        [
            "short: stamp Deployment stamp Deployment",
            "widgets: tie Widget",
            "teams: deny Widget",
            "idle:",
            "preset:routes: tie VirtualService",
            "-:"
        ]
    );
    let table = ns.ownerstamp(&["scan", "--policy", &policy, "--fail-on", "denied"]);
    assert_eq!(table.code, Some(1));
    assert!(table.stdout.contains(&format!("goes with Service {}/web", ns.namespace)), "{}", table.stdout);
    assert!(stored.iter().all(|object| ns.read(object).stamps() == object.stamps()));
}

#[test]
fn forbidden_kinds_are_listed_and_nothing_is_called_orphaned_for_want_of_seeing_its_owner() {
    let ns = Sandbox::shared().namespace("scan-forbidden");
    let web = ns.create(&service("web"));
    ns.create(&virtual_service("web", &["web"]).owned_by(&web));
    ns.create_unstamped(&widget("old"));
    ns.create(&secret("dependent").delete_with("svc/web"));
    for resource in ["virtualservices", "widgets", "anchors"] {
        ns.grant("viewer", &["list", "get"], resource);
    }

    let report = scan(&ns, &["--as", "viewer", "--anchor-age=0s"]);
    assert_eq!(summarize(&report), ["unstamped Widget/old"]);
    assert!(text(&findings(&report)[0]["cure"]).ends_with(" --as viewer"));
    assert!(
        report["notScanned"].as_array().unwrap().contains(&json!({"what": "services", "cause": "forbidden"}))
    );
    assert_eq!(ns.ownerstamp(&["scan", "--as=viewer", "--fail-on=not-scanned"]).code, Some(1));
}

#[test]
fn objects_that_come_and_go_during_a_scan_give_no_finding() {
    let ns = Sandbox::shared().namespace("scan-races");
    let is_done = std::sync::atomic::AtomicBool::new(false);
    let reports = std::thread::scope(|scope| {
        scope.spawn(|| {
            for n in (0..2000).take_while(|_| !is_done.load(std::sync::atomic::Ordering::Relaxed)) {
                let name = format!("s{n}");
                let owner = ns.create(&service(&name));
                let dependents = [virtual_service(&name, &[&name]), config_map(&name).owned_by(&owner)]
                    .map(|it| ns.create(&it));
                if n % 2 == 0 {
                    dependents.iter().chain([&owner]).for_each(|object| ns.delete(object));
                }
            }
        });
        let reports = [(); 4].map(|()| ns.ownerstamp(&["scan", "-oname"]));
        is_done.store(true, std::sync::atomic::Ordering::Relaxed);
        reports
    });
    assert_eq!(reports.map(|report| report.success()), [""; 4]);
}

#[test]
fn before_any_install_a_fresh_cluster_is_clean_and_a_broken_api_or_a_service_entry_misleads_no_scan() {
    let sandbox = Sandbox::private().bare();
    let ns = sandbox.namespace("apps");
    ns.add_nodes();
    let whole = || sandbox.ownerstamp(&["scan", "-ojson"]).json();
    let fresh = whole();
    assert_eq!((&fresh["findings"], &fresh["notScanned"]), (&json!([]), &json!([])));

    let spec = json!({"group": "down.example.com", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1,
        "insecureSkipTLSVerify": true, "service": {"namespace": ns.namespace, "name": "missing"}});
    ns.create(
        &object("apiregistration.k8s.io/v1", "APIService", "v1.down.example.com").with(json!({"spec": spec})),
    );
    eventually_eq("the API to be seen down", "down.example.com", || whole()["notScanned"][0]["what"].clone());
    let unseen = object("down.example.com/v1", "Thing", "t").with(json!({"metadata": {"uid": "1"}}));
    ns.create(&config_map("unseen-owner").owned_by(&unseen));

    ns.await_established(&ns.create(&crd(ISTIO, "ServiceEntry")));
    let host = format!("db.{}.svc.cluster.local", ns.namespace);
    sandbox.admin().create(&object(ISTIO, "ServiceEntry", "db").with(json!({"spec": {"hosts": [host]}})));
    ns.create(&virtual_service("to-entry", &["db"]));
    ns.create(&virtual_service("to-nothing", &["gone"]));
    let web = ns.create(&deployment("web"));
    ns.upgrade_through(&web, &[0, 1, 2, 3]);
    ns.create(&cluster_role("never-collected").owned_by(&web));
    // More than a page.
    (0..130).for_each(|n| _ = ns.create(&widget(&format!("w{n}"))));

    let report = whole();
    let totals = json!({"old-history": 1, "dead-route": 1, "broken-reference": 1, "unstamped": 134});
    assert_eq!(report["totals"]["checks"], totals);
    assert!(summarize(&report).contains(&"dead-route VirtualService/to-nothing".into()));
    let names = sandbox.ownerstamp(&["scan", "-oname", "--only=dead-route"]).success();
    assert_eq!(names, format!("{}/virtualservice.networking.istio.io/to-nothing\n", ns.namespace));
    cure(&ns, &report, "old-history");
    eventually_eq("the history to shrink", 3, || ns.revisions().len());

    let refused = ns.ownerstamp(&["adopt", "deploy/web", "--apply"]);
    assert!(refused.code == Some(1) && refused.stdout.contains("no webhook answered"), "{refused:?}");
    assert_eq!(ns.read(&web).annotation(ADOPT), None);
}

#[test]
fn a_misspelt_kind_is_named_in_a_rule_and_cured_by_an_edit_in_a_declaration() {
    let ns = Sandbox::shared().namespace("scan-misspelt");
    ns.create(&config_map("typo").delete_with("svcc/s2"));
    let policy =
        "presets: [routes]\nrules: [{name: r, match: {kinds: [Deploymnet, Widget]}, labels: {a: b}}]";
    let policy = ns.sandbox.write(&format!("{}.yaml", ns.namespace), policy);

    let report = scan(&ns, &["--policy", &policy]);
    let warning = "the cluster serves no kind deploymnet; the nearest is Deployment (deployments.apps)";
    assert_eq!([0, 1].map(|rule| &report["rules"][rule]["warnings"]), [&json!([warning]), &json!([])]);
    assert!(ns.ownerstamp(&["scan", "--policy", &policy]).success().contains(warning));
    assert!(text(&findings(&report)[0]["cure"]).starts_with("kubectl edit configmap/typo"), "{report:#}");
}
