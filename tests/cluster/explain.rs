//! `explain`, against what a real cluster does with the same manifests.

use crate::support::*;

#[test]
fn it_prints_the_stamps_that_kubectl_apply_gets() {
    let ns = Sandbox::shared().namespace("explain");
    let user = ns.new_account("ci", &["create", "get"]);
    for manifest in [
        deployment("absent").with_label("app", "shop"),
        deployment("ten").with_history_limit(10),
        daemon_set("juju").with_label("juju-app", "a"),
        widget("tied").delete_with("deploy/web").with_annotation(APPLY_NUMBER, "3"),
        config_map("creators").delete_with("creator"),
    ] {
        let file = ns.sandbox.write(&format!("{}.json", ns.namespace), &manifest.to_string());
        let explained = ns.ownerstamp(&["explain", &file, "-ojson", "--as", &ns.user_name("ci")]).json();
        let applied = user.kubectl_with(&["apply", "--dry-run=server", "-ojson"], &manifest).json();
        assert_eq!(explained["items"][0].stamps(), applied.stamps().with(json!({"references": []})));
    }
}

#[test]
fn what_it_prints_reaches_a_cluster_without_ownerstamp_unchanged_and_stays_there() {
    // No webhook is called for this namespace.
    let system = Sandbox::shared().admin().within("kube-system");
    let texts = [
        "yes",
        "N",
        "0644",
        "089",
        "1_000",
        "1e3",
        "12:30",
        "~",
        "<<",
        "=",
        "\ta\nb",
        " a\n\n",
        "a\r\n\u{85}\u{2028}",
    ];
    let data: Value = texts
        .iter()
        .enumerate()
        .map(|(n, text)| (format!("{n:03}"), *text))
        .chain([("on".into(), "")])
        .collect();
    let manifests = ["0s", "1m"].map(|delay| {
        config_map(&format!("explained-{delay}"))
            .delete_with("deploy/web")
            .delay(delay)
            .with(json!({"data": data}))
    });
    let file = system.sandbox.write("explained.json", &format!("{}{}", manifests[0], manifests[1]));
    let printed = system.sandbox.ownerstamp(&["explain", "-oyaml", &file]).success();
    system.kubectl(&["apply", "-f", &system.sandbox.write("explained.yaml", &printed)]).success();

    let stored = manifests.map(|manifest| system.read(&manifest));
    assert!(stored.iter().all(|it| it.is_stamped() && it["data"] == data), "{stored:#?}");
    system.assert_not_collected(&stored.each_ref());
}

/// Values on which YAML 1.1, YAML 1.2 and Go's numbers disagree.
const SCALARS: &str = "yes yEs N oN OFF tRUE Null nULL ~ 0644 089 0o17 0O17 0X1f -0x1F 0B11 1_000 _1 1_ 1__0 +1 -0 00 \
    1e3 7e8901 1234567e8 0e1234 1.0 1.5 1. .5 ._5 1_0.5 1e-400 .iNf inf -inf nan 12:30 2001-01-01 0x 1.2.3 = + +-1";

#[test]
fn it_reads_and_prints_yaml_as_kubectl_reads_it() {
    let ns = Sandbox::shared().namespace("explain-yaml");
    let plain = SCALARS.split(' ').map(|text| format!("v: [{text}, '{text}']"));
    let keys =
        ["on", "n", "010", "0x10", "1.0", "2.5"].into_iter().chain(SCALARS.split(' ').skip(12).take(8));
    let keys = keys.flat_map(|key| [format!("{key}: 1"), format!("'{key}': 1")]);
    let others = [
        "v: [!!str 1, !!int '1', !!float 1, !!bool 'yes', !own 1, !!binary aGk=, !!timestamp 2001-01-01]",
        "v: \"a\"#b\n  w: [a]#b\n  x: |#b\n    a#b",
        "a: &a {k: 1}\n  v: [{k: 2, <<: *a}, {<<: *a, k: 2}, {'<<': *a}]",
        "a: &a {k: 1}\n  b: &b {k: 2, z: 1}\n  v: [{<<: *a, <<: *b}, {<<: [*a, *b]}]",
        "v: {a: 1}\n  v: {b: 2}\n...\nignored: 1",
    ];
    let specs = Vec::from_iter(plain.chain(keys).chain(others.map(String::from)));
    let head =
        "# a comment\n---#another\napiVersion: example.com/v1\nkind: Widget\nmetadata: {name: a}\nspec:\n  ";
    let file =
        ns.sandbox.write("scalars.yaml", &specs.iter().map(|it| format!("{head}{it}\n")).collect::<String>());
    let by_kubectl = |file: &str| {
        let printed = ns.kubectl(&["label", "--local", "-f", file, "a=b", "-ojson"]).success();
        let objects = serde_json::Deserializer::from_str(&printed).into_iter::<Value>();
        Vec::from_iter(objects.map(|it| it.unwrap()["spec"].take()))
    };

    let explained = ns.ownerstamp(&["explain", "-ojson", &file]).json();
    let printed = ns.sandbox.write("printed.yaml", &ns.ownerstamp(&["explain", "-oyaml", &file]).success());
    let (read, read_back) = (by_kubectl(&file), by_kubectl(&printed));
    assert_eq!([read.len(), read_back.len()], [specs.len(); 2]);
    for (n, spec) in specs.iter().enumerate() {
        assert_eq!([&explained["items"][n]["spec"], &read_back[n]], [&read[n]; 2], "{spec}");
    }
}

#[test]
fn it_knows_which_of_the_api_servers_kinds_have_no_namespace() {
    let ns = Sandbox::shared().namespace("explain-scope");
    let served = ns.kubectl(&["api-resources", "--no-headers"]).success();
    let rows = served.lines().map(|row| Vec::from_iter(row.split_whitespace().rev().take(3)));
    let is_built_in = |version: &str| {
        (!version.contains('.') || version.contains(".k8s.io/")) && !version.starts_with("gateway.")
    };
    let rows = Vec::from_iter(rows.filter(|row| is_built_in(row[2])));
    let manifests: String = rows.iter().map(|row| object(row[2], row[0], "a").to_string()).collect();

    let explained = ns.ownerstamp(&["explain", "-ojson", &ns.sandbox.write("kinds.json", &manifests)]).json();
    assert!(rows.iter().any(|row| row[0] == "APIService"));
    for (n, row) in rows.iter().enumerate() {
        assert_eq!(explained["items"][n]["metadata"]["namespace"].is_string(), row[1] == "true", "{row:?}");
    }
}
