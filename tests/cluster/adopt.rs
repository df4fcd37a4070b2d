//! `adopt`.

use crate::support::*;

#[test]
fn the_preview_changes_nothing_and_says_exactly_what_applying_does() {
    let ns = Sandbox::shared().namespace("adopt-preview");
    let web = ns.create_unstamped(&deployment("web"));
    ns.upgrade_through(&web, &[0, 1, 2, 3, 4]);
    let settings = ns.create_unstamped(&config_map("settings").delete_with("deploy/web"));
    let plain = ns.create(&config_map("plain"));
    let pods = ns.list("v1", "Pod");

    let preview = ns.ownerstamp(&["adopt"]).success();
    for words in [
        "history limit 10 -> 2; deletes 2 old revisions",
        "goes with deployments.apps/web",
        "2 to adopt, 2 old revisions to go",
    ] {
        assert!(preview.contains(words), "{preview}");
    }
    ns.read(&web).assert_unstamped();
    assert_eq!(ns.read(&settings), settings);
    assert_eq!((ns.anchors().len(), ns.revisions().len()), (0, 5));

    let applied = ns.ownerstamp(&["adopt", "--apply"]).success();
    let rows =
        |text: &str| Vec::from_iter(text.lines().take(3).map(|row| row.replace("to adopt", "adopted ")));
    assert_eq!(rows(&applied), rows(&preview));
    eventually_eq("the history to shrink", 3, || ns.revisions().len());
    ns.await_anchor(&ns.read(&settings), "Bound");
    ns.roll_out(&web);
    ns.assert_stay(&[&pods[0]]);
    assert_eq!(ns.read(&plain), plain);

    let before = ns.read(&settings);
    assert!(ns.ownerstamp(&["adopt", "--apply"]).success().contains("0 adopted, 2 unchanged"));
    assert_eq!(ns.read(&settings), before);
}

#[test]
fn custom_resources_are_labelled_only_when_their_kind_is_named() {
    let ns = Sandbox::shared().namespace("adopt-custom");
    let [widget, gadget, named] =
        [widget("w"), gadget("g"), gadget("named")].map(|it| ns.create_unstamped(&it));
    assert!(ns.ownerstamp(&["adopt", "--apply"]).success().contains("--kind widgets.example.com"));
    assert_eq!(ns.read(&widget), widget);

    ns.ownerstamp(&["adopt", "--apply", "--kind", "Widget"]).success();
    ns.ownerstamp(&["adopt", "--apply", "gadget", "named"]).success();
    assert_eq!([&widget, &gadget, &named].map(|it| ns.read(it).is_stamped()), [true, false, true]);
}

#[test]
fn a_selector_and_an_opt_out_limit_what_is_adopted() {
    let ns = Sandbox::shared().namespace("adopt-selector");
    let [chosen, other] =
        ["a", "b"].map(|name| ns.create_unstamped(&deployment(name).with_label("tier", name)));
    let opted_out = ns.create(&deployment("c").with_label("tier", "a").with_label(MANAGED, "false"));
    let stamped = || [&chosen, &other, &opted_out].map(|it| ns.read(it).is_stamped());

    ns.ownerstamp(&["adopt", "--apply", "-l", "tier in (a, z)"]).success();
    assert_eq!(stamped(), [true, false, false]);
    ns.ownerstamp(&["adopt", "--apply", "deploy/c", "--include-opted-out"]).success();
    assert_eq!(stamped(), [true, false, true]);
}

#[test]
fn it_goes_on_past_an_object_that_fails_and_lists_it() {
    let ns = Sandbox::shared().namespace("adopt-failure");
    let [forbidden, allowed] = [daemon_set("a"), deployment("b")].map(|it| ns.create_unstamped(&it));
    ns.grant("limited", &["get", "list"], "*");
    ns.grant("limited", &["patch"], "deployments");

    let output = ns.ownerstamp(&["adopt", "--apply", "--as=limited", "ds/a", "deploy/b", "deploy/missing"]);
    assert_eq!(output.code, Some(1));
    let failures: Vec<_> = output.stdout.lines().filter(|line| line.starts_with("failed: ")).collect();
    assert!(
        failures.len() == 2 && failures[0].contains("not found") && failures[1].contains("forbidden"),
        "{output:?}"
    );
    assert_eq!([&forbidden, &allowed].map(|it| ns.read(it).is_stamped()), [false, true]);
}

#[test]
fn bad_input_gets_one_line_that_names_it() {
    let ns = Sandbox::shared().namespace("adopt-input");
    let nowhere = ns.within("nowhere");
    let cases: [(&Session, &[&str], &str); 7] = [
        (&ns, &["adopt", "--kind", "deploymnet"], "no kind deploymnet"),
        (&ns, &["release", "web"], "write KIND/NAME"),
        (&ns, &["release", "-l", "a b c"], "--selector"),
        (&ns, &["release", "other/deploy/web"], "not in the namespace"),
        (&ns, &["tree", "deploy/missing"], "\"missing\" not found"),
        (&ns, &["tree", "deploy/"], "not an object's name"),
        (&nowhere, &["scan"], "\"nowhere\" not found"),
    ];
    for (session, args, words) in cases {
        let output = session.ownerstamp(args);
        let is_clear = output.stderr.lines().count() == 1 && output.stderr.contains(words);
        assert!(output.code == Some(2) && is_clear, "{output:?}");
    }
}

#[test]
fn in_audit_mode_it_says_why_nothing_changes() {
    let sandbox = Sandbox::exclusive("mode: audit");
    let ns = sandbox.namespace("adopt-audit");
    let web = ns.create(&deployment("web"));
    let report = ns.ownerstamp(&["adopt", "--apply"]).success();
    assert!(report.contains("0 adopted, 1 unchanged") && report.contains("is in audit mode"), "{report}");
    ns.read(&web).assert_unstamped();
}

#[test]
fn it_says_which_owners_do_not_exist_and_what_waits_for_them_stays() {
    let ns = Sandbox::shared().namespace("adopt-missing");
    let web = ns.create(&service("web"));
    let [living, dead] = [("living", "svc/web"), ("dead", "svc/web, svc/removed")]
        .map(|(name, owners)| ns.create_unstamped(&config_map(name).delete_with(owners).delay("1s")));

    for args in [&["adopt"][..], &["adopt", "--apply"]] {
        let report = ns.ownerstamp(args).success();
        let row = |name| report.lines().find(|row| row.contains(name)).unwrap();
        assert!(
            row("/dead").contains(&format!("  Service {}/removed does not exist", ns.namespace)),
            "{report}"
        );
        assert!(!row("/living").contains("not exist"), "{report}");
        assert!(report.contains("An owner of 1 object does not exist"), "{report}");
    }
    ns.await_anchor(&ns.read(&living), "Bound");
    ns.delete(&web);
    ns.assert_goes(&living);
    ns.assert_stay(&[&dead]);
}

#[test]
fn an_unchanged_object_is_counted_and_gets_a_row_only_if_it_was_named() {
    let ns = Sandbox::shared().namespace("adopt-rows");
    ns.create(&deployment("stamped"));
    ns.create_unstamped(&deployment("older"));
    let report = ns.ownerstamp(&["adopt"]).success();
    assert!(report.contains("/older") && report.contains("1 unchanged"), "{report}");
    assert!(!report.contains("apps/stamped"), "{report}");
    assert!(ns.ownerstamp(&["adopt", "deploy/stamped"]).success().contains("apps/stamped"));
}

#[test]
fn it_says_who_uses_what_is_to_go_once_unused_and_what_has_no_user_stays() {
    let sandbox =
        Sandbox::exclusive("{presets: [generated-config], rules: [{match: {kinds: [cm]}, deleteDelay: 2s}]}");
    let ns = sandbox.namespace("adopt-unused");
    let [used, idle, plain] =
        ["used-7b2c4f9hkm", "idle-7b2c4f9hkm", "plain"].map(|name| ns.create_unstamped(&config_map(name)));
    let volumes = json!([{"name": "config", "configMap": {"name": used.name()}}]);
    let spec = json!({"spec": {"replicas": 0, "template": {"spec": {"volumes": volumes}}}});
    let web = ns.create(&deployment("web").with(spec));

    for args in [&["adopt"][..], &["adopt", "--apply"]] {
        let report = ns.ownerstamp(args).success();
        let row = |name| report.lines().find(|row| row.contains(name)).unwrap();
        assert!(row("/used-").contains("expires 2s after its last use"), "{report}");
        assert!(row("/used-").contains("Deployment/web uses it"), "{report}");
        assert!(row("/idle-").contains("no user was found"), "{report}");
        assert!(report.contains("No user was found for 1 object"), "{report}");
    }
    eventually("its use to be seen", || {
        ns.anchor_of(&ns.read(&used))["status"]["expiry"]["usedBy"].is_string()
    });
    ns.delete(&web);
    ns.assert_goes(&used);
    ns.assert_stay(&[&idle, &plain]);
}
