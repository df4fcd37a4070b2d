//! Leftovers that ownerstamp has tied.

use std::collections::BTreeSet;

use super::*;
use crate::scan::{cure, scan};

const DELETE_WHEN: &str = "ownerstamp.io/delete-when";

#[test]
fn what_will_go_by_its_tie_is_no_leftover_but_what_would_wait_for_ever_is() {
    let ns = Sandbox::shared().namespace("leftovers-tied");
    ns.create(&service("web"));
    ns.await_anchor(&ns.create(&config_map("goes-with-web").delete_with("svc/web")), "Bound");
    ns.create(&config_map("goes-in-time").delete_after("72h"));
    let waiting = [
        config_map("owner-never-came").delete_with("svc/missing"),
        config_map("never-seen-in-use").with_annotation(DELETE_WHEN, "unused"),
    ];
    let expected = BTreeSet::from(waiting.map(|it| Leftover::new("unused-config", &ns.create(&it))));
    await_findings(&expected, || scan(&ns, &["--older-than=0s"]));
}

#[test]
fn an_object_that_is_due_but_in_use_is_held_with_the_name_of_its_user() {
    let ns = Sandbox::shared().namespace("leftovers-held");
    let owner = ns.create(&service("web"));
    let [mounted, at_once, unused] = [("mounted", "1s"), ("at-once", "0s"), ("unused", "1s")]
        .map(|(name, delay)| ns.create(&config_map(name).delete_with("svc/web").delay(delay)));
    for (name, config_map) in [("a", "mounted"), ("b", "at-once")] {
        ns.create(&with_pod_spec(deployment(name), mounting(config_map)));
    }
    ns.await_anchor(&mounted, "Bound");
    ns.delete(&owner);
    ns.assert_goes(&unused);

    let expected = BTreeSet::from([&mounted, &at_once].map(|it| Leftover::new("held", it)));
    let report = await_findings(&expected, || scan(&ns, &["--only=held"]));
    for (name, user) in [("mounted", "Deployment/a"), ("at-once", "Deployment/b")] {
        let reason = finding(&report, "ConfigMap", name)["reason"].as_str().unwrap();
        assert!(reason.starts_with(&format!("it is due, but {user} uses it")), "{reason}");
    }
}

#[test]
fn a_missed_delete_when_is_found_and_a_trial_shows_what_would_go_once_unused() {
    let ns = Sandbox::shared().namespace("leftovers-trial");
    ns.create(&config_map("web-2456789bcd"));
    ns.create(&config_map("plain"));
    let missed = ns.create_unstamped(&selecting("missed", "web").with_annotation(DELETE_WHEN, "unused"));
    let policy = ns.sandbox.write(&format!("{}.yaml", ns.namespace), "presets: [generated-config]");

    let report = scan(&ns, &["--policy", &policy]);
    let effects = report["rules"][0]["effects"].as_array().unwrap();
    let effects = Vec::from_iter(effects.iter().map(|it| json!([it["would"], it["name"]])));
    assert_eq!(effects, [json!(["expire", "web-2456789bcd"])]);
    assert_eq!(Leftover::all_in(&report), [Leftover::new("unresolved-declaration", &missed)].into());
    cure(&ns, &report, "unresolved-declaration");
    assert_eq!(ns.read(&missed).owner_references().len(), 1);
}

#[test]
fn a_dead_route_that_waits_for_its_service_is_not_to_be_released() {
    let ns = Sandbox::shared().namespace("leftovers-waiting");
    let route = ns.create(&virtual_service("old", &["gone"]).delete_with("svc/gone"));
    let anchor = ns.anchor_of(&route);
    let expected = [Leftover::new("dead-route", &route), Leftover::new("waiting-anchor", &anchor)];
    let report = await_findings(&expected.into(), || scan(&ns, &["--anchor-age=0s"]));
    let cure = finding(&report, "Anchor", anchor.name())["cure"].as_str().unwrap();
    assert!(cure.starts_with("kubectl delete --interactive virtualservice."), "{cure}");
}

#[test]
fn the_cure_for_the_pods_of_a_finished_job_takes_the_job_too() {
    let ns = Sandbox::shared().namespace("leftovers-pods");
    let job = ns.create(&job("batch").with(json!({"spec": {"completions": 5, "parallelism": 5}})));
    kubelet::finish(&ns, &job);
    await_findings(&[Leftover::new("finished-job", &job)].into(), || scan(&ns, &["--older-than=0s"]));

    let report = scan(&ns, &[]);
    assert_eq!(report["totals"]["checks"], json!({"terminated-pod": 5}));
    cure(&ns, &report, "terminated-pod");
    ns.assert_goes(&job);
}
