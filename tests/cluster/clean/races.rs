//! What happens to an object after `clean` has chosen it.

use super::*;

#[test]
fn what_comes_back_into_use_or_changes_before_its_delete_stays() {
    let ns = Sandbox::shared().namespace("clean-races");
    let [used, owning, edited, kept_late, replaced, unused] =
        ["used", "owning", "edited", "kept-late", "replaced", "unused"]
            .map(|name| ns.create(&config_map(&format!("{name}-settings"))));
    let bound = ns.create(&binding("bound", "returns"));
    let (file, mut is_saved, mut late) = (backup(&ns), false, Vec::new());

    let args =
        ["clean", "--only=unused-config,dead-binding", "--older-than=0s", "--apply", "--backup", &file];
    let output = relay::ownerstamp(&ns, &args, |request| {
        if !is_saved && fs::metadata(&file).is_ok_and(|it| it.len() > 0) {
            is_saved = true;
            let volumes = json!({"volumes": [{"name": "v", "configMap": {"name": used.name()}}]});
            ns.create(
                &deployment("returns").with(json!({"spec": {"replicas": 0, "template": {"spec": volumes}}})),
            );
            ns.create(&service_account("returns"));
            late.push(ns.create(&lease("dependent").owned_by(&owning)));
            ns.patch(&edited, &json!({"data": {"not": "in the backup"}}));
        }
        if request.starts_with("DELETE ") {
            assert_eq!(saved(&file).len(), 7);
            if request.contains("/kept-late") {
                ns.annotate(&kept_late, "helm.sh/resource-policy", "keep");
            } else if request.contains("/replaced") {
                ns.delete(&replaced);
                late.push(ns.create(&config_map(replaced.name())));
            }
        }
    })
    .success();

    ns.assert_goes(&unused);
    ns.assert_not_collected(&[&used, &owning, &edited, &kept_late, &bound, &late[0], &late[1]]);
    assert!(output.contains("\n1 deleted, 6 skipped"), "{output}");
    assert_row(&output, used.name(), "no longer finds it");
    assert_row(&output, kept_late.name(), "has changed");
}

#[test]
fn a_run_that_is_held_up_looks_again_before_it_goes_on() {
    let ns = Sandbox::shared().namespace("clean-slow");
    // More than are deleted at once.
    let going = Vec::from_iter((0..12).map(|n| ns.create(&binding(&format!("b{n}"), "gone"))));
    let last = ns.create(&binding("last", "returns"));
    let (file, started, mut is_held) = (backup(&ns), std::time::Instant::now(), false);

    let args = ["clean", "--older-than=0s", "--apply", "--backup", &file];
    relay::ownerstamp(&ns, &args, |request| {
        if request.starts_with("DELETE ") && !std::mem::replace(&mut is_held, true) {
            ns.create(&service_account("returns"));
            // The delay is the fault here: a scan is acted on for 2 s, or for as long as it took.
            std::thread::sleep(started.elapsed().max(std::time::Duration::from_secs(2)));
        }
    })
    .success();
    going.iter().for_each(|binding| ns.assert_goes(binding));
    ns.assert_alive(&[&last]);
}
