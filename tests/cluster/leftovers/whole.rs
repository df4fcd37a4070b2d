//! A cluster from its first day: clean, then a mess, and then the same work under the suggested policy.

use std::collections::{BTreeMap, BTreeSet};

use super::{mess::*, *};

fn scan(sandbox: &Sandbox, flags: &[String]) -> Value {
    sandbox
        .ownerstamp(&Vec::from_iter(["scan", "-ojson"].into_iter().chain(flags.iter().map(|it| &**it))))
        .json()
}

#[test]
fn a_mess_is_found_whole_and_the_suggested_policy_prevents_most_of_it() {
    let sandbox = Sandbox::private().helm_flags(&["--set=drainSeconds=0"]).bare();
    let of_any_age = ["--older-than=0s".to_owned()];
    let fresh = scan(&sandbox, &of_any_age);
    assert_eq!((&fresh["findings"], &fresh["notScanned"]), (&json!([]), &json!([])));
    let healthy = sandbox.namespace("healthy");
    install_a_healthy_chart(&healthy);
    assert_eq!(Leftover::all_in(&scan(&sandbox, &of_any_age)), BTreeSet::new());
    // It would be as idle as the previews.
    healthy.annotate(&healthy.namespace_object(), DELETE_WITH, "none");

    let mess = Mess::build(&sandbox);
    let leftovers = mess.leftovers();
    assert_eq!(
        ["old-history", "helm-history", "unused-config", "finished-job"]
            .map(|check| counts(&leftovers)[check]),
        [16, 7, 4, 19]
    );
    let report = await_findings(&leftovers, || scan(&sandbox, &mess.flags()));
    assert_eq!(report["notScanned"], json!([]));

    // By default, only the checks that need no age find anything so young.
    let young = Leftover::all_in(&scan(&sandbox, &[]));
    assert_eq!(
        BTreeSet::from_iter(young.iter().map(|it| &*it.check)),
        ["dead-route", "old-history", "terminated-pod"].into()
    );
    let size = |kind, name: &str| &finding(&report, kind, name)["size"];
    assert_eq!(
        size("PersistentVolume", &format!("{}-scratch", mess.data.namespace))["storageBytes"],
        5_u64 << 30
    );
    assert_eq!(size("Service", "mailer")["loadBalancers"], 1);

    crate::clean::mess::clean_and_restore(&mess);

    sandbox.install(&[]);
    sandbox.set_policy(&hurried(report["suggestedPolicy"].as_str().unwrap()));
    let again = Mess::build(&sandbox);
    // Helm's records, a StatefulSet's spare claims, RBAC, and what a rule leaves to the Helm release that has it.
    let uncovered = [
        ("dead-autoscaler", 1),
        ("dead-binding", 1),
        ("dead-budget", 1),
        ("dead-service", 1),
        ("helm-history", 7),
        ("released-volume", 1),
        ("unused-account", 1),
        ("unused-claim", 2),
    ];
    eventually_eq(
        "the policy to remove what it covers",
        BTreeMap::from(uncovered.map(|(check, count)| (check.to_owned(), count))),
        || counts(&again.leftovers()),
    );
    assert_has_what_it_needs(&again);
    let left = again.leftovers().len();
    assert_eq!(report["preventable"], leftovers.len() - left);
    println!("The suggested policy prevented {} of {} leftovers.", leftovers.len() - left, leftovers.len());
}

fn counts(leftovers: &BTreeSet<Leftover>) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    leftovers.iter().for_each(|it| *counts.entry(it.check.clone()).or_default() += 1);
    counts
}

/// The same policy, with seconds for its hours and days.
fn hurried(suggested: &str) -> String {
    let mut policy = yaml(&suggested.replace("deleteAfter: 7d", "deleteAfter: 30s").replace("7d", "2s"));
    assert!(policy["presets"].as_array().unwrap().contains(&json!("jobs")), "{suggested}");
    policy["deleteDelay"] = json!("2s");
    policy["rules"].as_array_mut().unwrap().extend([
        json!({"match": {"kinds": ["ConfigMap", "Secret", "PersistentVolumeClaim"]}, "deleteDelay": "2s"}),
        json!({"match": {"kinds": ["Job"]}, "finishedJobTtl": "5s"}),
    ]);
    policy.to_string()
}

fn assert_has_what_it_needs(mess: &Mess) {
    let revisions = mess.blog.revisions();
    assert_eq!(revisions.len(), 3);
    for set in revisions {
        let from = &set["spec"]["template"]["spec"]["containers"][0]["envFrom"];
        mess.blog.read(&config_map(from[0]["configMapRef"]["name"].as_str().unwrap()));
        mess.blog.read(&secret(from[1]["secretRef"]["name"].as_str().unwrap()));
    }
    application("web").iter().for_each(|object| drop(mess.shop.read(object)));
    assert!(!mess.data.read(&claim("data-db-0")).is_terminating());
}

/// With all that charts bring along and no workload refers to.
fn install_a_healthy_chart(ns: &Session) {
    let hook = |object: Value| object.with_annotation("helm.sh/hook", "pre-install");
    let extras = [
        config_map("read-through-the-api"),
        secret("for-the-admin"),
        service_account("for-later"),
        role("to-be-bound-by-users"),
        cluster_role("viewer-of-widgets"),
        claim("for-backups"),
        job("set-up"),
        hook(config_map("scripts")),
        hook(service_account("hooks")),
        hook(job("check")).with_annotation("helm.sh/hook-delete-policy", "hook-succeeded"),
    ];
    let mut chart = [application("web"), extras.into()].concat();
    chart[1] = chart[1].clone().with_history_limit(10);
    kubelet::finishing_jobs(ns, || ns.helm_upgrade(&chart, &[])).success();
    kubelet::finish(ns, &job("set-up"));
    ns.roll_out(&chart[1]);
}
