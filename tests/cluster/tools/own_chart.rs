//! ownerstamp's own chart. The server fills in parts of its objects, which no tool may take for drift.

use std::thread;

use super::flux::Flux;
use super::helm::Helm;
use super::kubectl::{CLIENT_SIDE, SERVER_SIDE};
use super::scenario::{assert_no_diff, settled};
use super::workplace::{User, Workplace, quiet};
use crate::support::*;

const POLICIES: [&str; 2] = ["--set=policy.historyLimit=3", "--set=policy.historyLimit=4"];
/// On by default, but not in a sandbox's values.
const POLICY_CHECK: &str = "--set=policyCheck=true";
const MERGE_PATCH: &str = "application/merge-patch+json";

/// `helm VERB ownerstamp CHART`, with the values that lead the Service to a local process.
fn chart(helm: Helm, place: &Workplace, verb: &str, flags: &[&str]) -> String {
    let (chart, values) = (repository("charts/ownerstamp"), place.admin.sandbox.dir().join("values.yaml"));
    let args = [verb, "ownerstamp", chart.to_str().unwrap(), "--values", values.to_str().unwrap()];
    quiet(helm.run(place, &[&args[..], flags].concat(), ""))
}

fn workplace(sandbox: &Sandbox) -> Workplace<'_> {
    let admin = sandbox.admin().within("ownerstamp");
    admin.create(&admin.namespace_object());
    Workplace::new(admin, User::Person)
}

fn await_limit(sandbox: &Sandbox, limit: i64) {
    eventually_eq("the policy's limit", Some(limit), || {
        sandbox.admin().dry_run().create(&deployment("probe")).history_limit()
    });
}

fn start_server(place: &Workplace) {
    place.admin.sandbox.start_server();
    await_limit(place.admin.sandbox, 3);
    settled(&place.admin, &[deployment("ownerstamp")]);
}

/// Runs Helm beside a stand-in for the kubelet, under which the policy check's pod succeeds.
fn with_the_policy_check(place: &Workplace, helm: impl FnOnce() -> String + Send) {
    let (admin, mut has_checked) = (&place.admin, false);
    let succeeded = json!({"status": {"phase": "Succeeded"}}).to_string();
    thread::scope(|scope| {
        let helm = scope.spawn(helm);
        eventually("Helm to finish", || {
            for pod in admin.list("v1", "Pod") {
                if pod.label("job-name").is_some() && pod["status"]["phase"] == "Pending" {
                    let path = format!("{}/status", admin.path(&pod));
                    has_checked |= admin.request("PATCH", &path, MERGE_PATCH, &succeeded).is_success();
                }
            }
            helm.is_finished()
        });
    });
    assert!(has_checked, "the policy check did not run");
}

fn install_upgrade_and_roll_back(helm: Helm) {
    let sandbox = Sandbox::private().bare();
    let place = workplace(&sandbox);
    with_the_policy_check(&place, || chart(helm, &place, "install", &[POLICY_CHECK, POLICIES[0]]));
    start_server(&place);
    let certificates = || (sandbox.ca_bundles(), sandbox.stored_ca());
    let first = certificates();

    with_the_policy_check(&place, || chart(helm, &place, "upgrade", &[POLICY_CHECK, POLICIES[1]]));
    await_limit(&sandbox, 4);
    with_the_policy_check(&place, || quiet(helm.run(&place, &["rollback", "ownerstamp"], "")));
    await_limit(&sandbox, 3);
    assert_eq!(certificates(), first, "Helm undid what the server wrote");
}

#[test]
fn helm_3_installs_and_upgrades_it_without_a_warning() {
    install_upgrade_and_roll_back(Helm::Three);
}

#[test]
fn helm_4_installs_and_upgrades_it_without_a_warning_or_a_conflict() {
    install_upgrade_and_roll_back(Helm::Four);
}

fn render(place: &Workplace, policy: &str) -> String {
    chart(Helm::Four, place, "template", &[POLICY_CHECK, policy])
}

/// A diff reads each object twice, and so shows it if the server happens to replace a token in between.
fn undisturbed(place: &Workplace, diff: impl Fn() -> Option<String>) -> Option<String> {
    let read = || configurations().map(|it| place.admin.read(&it));
    eventually_some("a diff during which the server does not write", || {
        let (before, found) = (read(), diff());
        (found.is_none() || read() == before).then_some(found)
    })
}

fn apply_and_upgrade(place: &Workplace, apply: impl Fn(&str), diff: impl Fn(&str) -> Option<String>) {
    let [first, second] = POLICIES.map(|policy| render(place, policy));
    apply(&first);
    start_server(place);
    assert_no_diff(undisturbed(place, || diff(&first)), "once the server has registered");

    let pending = diff(&second).expect("a real change shows");
    assert!(pending.contains("historyLimit"), "{pending}");
    apply(&second);
    await_limit(place.admin.sandbox, 4);
    assert_no_diff(undisturbed(place, || diff(&second)), "after an upgrade");
}

#[test]
fn kubectl_sees_no_drift_in_its_rendered_manifests() {
    let sandbox = Sandbox::private().bare();
    let place = &workplace(&sandbox);
    apply_and_upgrade(
        place,
        |text| CLIENT_SIDE.apply_text(place, text),
        |text| CLIENT_SIDE.diff_text(place, text),
    );

    let rendered = render(place, POLICIES[1]);
    SERVER_SIDE.apply_text(place, &rendered);
    settled(&place.admin, &[deployment("ownerstamp")]);
    assert_no_diff(undisturbed(place, || SERVER_SIDE.diff_text(place, &rendered)), "on the server");
}

#[test]
fn flux_sees_no_drift_in_its_rendered_manifests() {
    let sandbox = Sandbox::private().bare();
    let place = &workplace(&sandbox);
    let flux = Flux::new(place);
    apply_and_upgrade(place, |text| flux.apply_text(place, text), |text| flux.diff_text(place, text));
}
