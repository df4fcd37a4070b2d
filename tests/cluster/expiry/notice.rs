//! Nothing expires without its notice, whatever happened to the server, its clock or the policy.

use super::*;

/// The time from the object's latest `Expiring` Event to its delete.
#[track_caller]
fn notice_given(ns: &Session, stored: &Value) -> SignedDuration {
    ns.assert_goes(stored);
    ns.await_event(stored, "Collected");
    let latest =
        |reason| ns.events(stored, reason).iter().map(|event| time(&event["eventTime"])).max().unwrap();
    latest("Collected").duration_since(latest("Expiring"))
}

#[test]
fn after_an_outage_or_audit_mode_an_overdue_object_first_gets_its_whole_notice() {
    let sandbox = Sandbox::exclusive("{}");
    let ns = sandbox.namespace("overdue");
    let stored = ns.create(&config_map("a").delete_after("20s"));
    let due = time(&deadline_of(&ns, &stored)["at"]);
    sandbox.set_policy("mode: audit");
    ns.try_create(&config_map("audited").delete_after("1s")).warned(&["audit: would", "1s"]).assert_unowned();
    eventually_eq("the hold", "the policy is in audit mode", || {
        ns.anchor_of(&stored)["status"]["held"].clone()
    });
    eventually("its time to be up", || Timestamp::now() > due);
    assert_eq!(ns.events(&stored, "Expiring"), [Value::Null; 0]);

    sandbox.stop_server();
    sandbox.write_policy("{}");
    ns.assert_not_collected(&[&stored]);
    let back_at = Timestamp::now();
    sandbox.start_server();
    assert!(notice_given(&ns, &stored) >= SignedDuration::from_millis(1900));
    assert!(ns.events(&stored, "Expiring").iter().all(|event| time(&event["eventTime"]) > back_at));
}

/// To the server, times that move back are a clock that jumps ahead.
#[test]
fn after_a_jump_of_the_clock_the_notice_still_runs() {
    let sandbox = Sandbox::shared();
    let ns = sandbox.namespace("clock");
    let server = sandbox.admin().within("ownerstamp").as_account("ownerstamp").within(&ns.namespace);
    let long_ago = "2020-01-01T00:00:00.000000Z";
    let jumps = [json!({"renewedAt": long_ago}), json!({"renewedAt": long_ago, "noticedAt": long_ago})];
    let jumped_at = Timestamp::now();
    let objects = jumps.map(|times| {
        let stored = ns.create(&config_map("").generate_name("a-").delete_after("100s"));
        server.patch(&ns.anchor_of(&stored), &json!({"status": {"expiry": times}}));
        stored
    });

    eventually("the notice to be counted", || sandbox.metric("ownerstamp_expiring", &[]) >= 1.0);
    for stored in &objects {
        ns.assert_goes(stored);
        let collected =
            time(&eventually_some("its Event", || ns.events(stored, "Collected").pop())["eventTime"]);
        let waited = collected.duration_since(jumped_at).as_secs();
        assert!((10..100).contains(&waited), "{waited} s");
    }
}

#[test]
fn a_rule_that_is_lengthened_or_removed_holds_what_it_tied_and_one_that_is_shortened_does_not() {
    let policy = |times: &[(&str, &str)]| {
        let rule = |(name, after): &(&str, &str)| json!({"name": name, "match": {"kinds": ["cm"], "names": [name]}, "deleteAfter": after});
        json!({"rules": times.iter().map(rule).collect::<Vec<_>>()}).to_string()
    };
    let sandbox =
        Sandbox::exclusive(&policy(&[("lengthened", LIFETIME), ("removed", LIFETIME), ("shortened", "16s")]));
    let ns = sandbox.namespace("changed-rules");
    let [lengthened, removed, shortened] =
        ["lengthened", "removed", "shortened"].map(|name| ns.create(&config_map(name)));
    sandbox.set_policy(&policy(&[("lengthened", "1h"), ("shortened", "1s")]));

    assert!(notice_given(&ns, &shortened) >= SignedDuration::from_millis(1500));
    for stored in [&lengthened, &removed] {
        assert_eq!(ns.anchor_of(stored)["status"]["held"], "its rule has changed or left the policy");
    }
    ns.assert_stay(&[&lengthened, &removed]);
    let updated = ns.label(&lengthened, "team", "a");
    assert_eq!(ns.anchor_of(&updated)["spec"]["expiry"]["afterSeconds"], 3600);
}
