//! What `scan` prints: the summary, the groups, each format, and the suggested policy.

use crate::{
    clean::{autoscalers, dead_budget, finish},
    scan::scan,
    support::*,
};

const ANY_AGE: &str = "--older-than=0s";

#[test]
fn the_summary_comes_first_and_a_long_group_is_cut_short_with_one_cure() {
    let ns = Sandbox::shared().namespace("report-text");
    ns.label(&ns.namespace_object(), "team", "blue");
    let dead = Vec::from_iter((10..40).map(|n| ns.create(&virtual_service(&format!("dead-{n}"), &["gone"]))));
    let tracked = virtual_service("tracked", &["gone"]).with_annotation("meta.helm.sh/release-name", "shop");
    let tracked = ns.create(&tracked.with_label("team", "red"));
    ns.create_unstamped(&widget("old"));

    let text = ns.ownerstamp(&["scan"]).success();
    let lines = Vec::from_iter(text.lines());
    assert!(lines[0].starts_with("31 leftovers in ") && lines.len() < 30, "{text}");
    assert!(lines[3].split_whitespace().take(2).eq(["dead-route", "31"]), "{text}");
    assert_eq!(lines[5], "Teams: blue 30, red 1");
    assert!(lines[6].starts_with("Unstamped: 1 object") && !text.contains("widget"), "{text}");
    assert!(text.contains("... and 22 more; --all shows them") && !text.contains("dead-39"), "{text}");
    let all = ns.ownerstamp(&["scan", "--all"]).success();
    assert!(
        all.contains("dead-39") && all.contains("widget.example.com/old") && !all.contains("--all"),
        "{all}"
    );

    let report = scan(&ns, &[]);
    assert_eq!(report["totals"]["teams"], json!({"blue": 31, "red": 1}));
    assert_eq!(report["leftovers"]["teams"]["blue"]["count"], 30);
    assert_eq!(report["leftovers"]["oldest"], dead[0]["metadata"]["creationTimestamp"]);
    assert!(text.ends_with(report["suggestedPolicy"].as_str().unwrap()), "{text}");
    assert_eq!(report["preventable"], 30);

    let cures = Vec::from_iter(lines.iter().filter_map(|line| line.strip_prefix("  cure")?.split_once(": ")));
    let [(", with --apply", shared), ("", own)] = cures[..] else { panic!("{text}") };
    assert!(own.starts_with("kubectl delete") && own.contains("/tracked"), "{own}");
    let (folder, words) = (tempfile::tempdir().unwrap(), shared.split(' ').skip(1).chain(["--apply"]));
    run(ns.sandbox.command(env!("CARGO_BIN_EXE_ownerstamp")).args(words).current_dir(&folder), "").success();
    dead.iter().for_each(|route| ns.assert_goes(route));
    ns.assert_alive(&[&tracked]);
    let backup = folder.path().read_dir().unwrap().next().unwrap().unwrap().file_name();
    assert!(backup.to_str().unwrap().starts_with("ownerstamp-backup-"));
}

#[test]
fn a_name_stays_text_in_a_terminal_a_spreadsheet_and_a_browser() {
    let ns = Sandbox::shared().namespace("report-names");
    let unserved = object("gone.example.com/v1", "Thing", "t").with(json!({"metadata": {"uid": "1"}}));
    for name in ["=SUM(1,2)", "<img src=x onerror=\"alert(1)\">", "two\nlines\x1b[2J"] {
        let role = object("rbac.authorization.k8s.io/v1", "Role", name).owned_by(&unserved);
        ns.create(&role);
    }
    let print = |flag: &str| ns.ownerstamp(&["scan", "--only=broken-reference", flag]).success();
    let [text, csv, html] = ["--all", "-ocsv", "-ohtml"].map(print);
    assert!([&text, &csv, &html].iter().all(|it| !it.contains('\x1b')));

    let mut sheet = csv::Reader::from_reader(csv.as_bytes());
    let column = sheet.headers().unwrap().iter().position(|title| title == "name").unwrap();
    let names = Vec::from_iter(sheet.records().map(|row| row.unwrap()[column].to_owned()));
    assert_eq!(names, ["<img src=x onerror=\"alert(1)\">", "'=SUM(1,2)", r"two\nlines\u{1b}[2J"]);

    assert!(html.contains("&lt;img src=x onerror=&quot;") && !html.contains("<img"), "{html}");
    assert!(html.contains("default-src 'none'") && !html.contains("://"), "{html}");
}

#[test]
fn the_suggested_policy_loads_and_reaches_the_leftovers_but_nothing_that_only_looks_like_them() {
    let sandbox = Sandbox::private().bare();
    let suggest = || sandbox.ownerstamp(&["scan", "-ojson", ANY_AGE, "--idle=0s"]).json();
    assert_eq!(suggest()["suggestedPolicy"], Value::Null);

    let ns = sandbox.namespace("shop");
    for name in ["pr-1", "pr-2", "review-1", "review-2", "review-board", "customer-1", "customer-2"] {
        ns.create(&object("v1", "Namespace", name));
    }
    ns.upgrade_through(&ns.create(&deployment("web")), &[0, 1, 2, 3]);
    ns.create(&virtual_service("dead", &["gone"]));
    finish(&ns, &ns.create(&job("one-off")));
    autoscalers(&ns, ["removed"]);
    dead_budget(&ns, "removed", json!({}));
    ns.create(&config_map("settings-2456789bcd"));
    ns.create(&config_map("by-hand"));
    ns.create(&claim("by-hand-1"));
    ns.create(&service("removed").with(json!({"spec": {"selector": {"pods-of": "removed"}}})));

    let report = suggest();
    let text = report["suggestedPolicy"].as_str().unwrap();
    let policy = yaml(text);
    assert_eq!(policy["historyLimit"], 2);
    assert_eq!(policy["presets"], json!(["autoscalers", "generated-config", "jobs", "routes"]), "{text}");
    assert_eq!(report["preventable"], 8, "{text}");

    let trial = sandbox.ownerstamp(&["scan", "-ojson", "--policy", &sandbox.write("suggested.yaml", text)]);
    assert_eq!(trial.stderr, "");
    let trial = trial.json();
    let rules = trial["rules"].as_array().unwrap().iter().filter(|rule| rule["name"].is_string());
    let effects = rules.flat_map(|rule| rule["effects"].as_array().unwrap());
    let reached = effects.map(|it| format!("{}/{}", it.kind(), it["name"].as_str().unwrap()));
    assert_eq!(
        Vec::from_iter(std::collections::BTreeSet::from_iter(reached)),
        [
            "ConfigMap/settings-2456789bcd",
            "HorizontalPodAutoscaler/removed",
            "Job/one-off",
            "Namespace/pr-1",
            "Namespace/pr-2",
            "PodDisruptionBudget/removed",
            "VirtualService/dead",
        ]
    );
    assert_eq!(trial["suggestedPolicy"], Value::Null);
}
