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
