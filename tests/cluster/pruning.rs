//! `apply-number` and `prune-below`: what an owner no longer applies goes while the owner lives.

use crate::support::*;

fn apply(ns: &Session, name: &str, number: u32) -> Value {
    let manifest = virtual_service(name, &[name]).delete_with("statefulset/pilot").delay("1s");
    ns.try_apply(&manifest.with_annotation(APPLY_NUMBER, &number.to_string())).quiet()
}

#[test]
fn what_the_latest_apply_left_out_goes_down_to_the_last_object() {
    let ns = Sandbox::shared().namespace("pruned");
    let pilot = ns.create(&stateful_set("pilot"));
    let [_, _, c] = ["a", "b", "c"].map(|name| apply(&ns, name, 1));
    let unnumbered = ns.create(&widget("unnumbered").delete_with("statefulset/pilot").delay("1s"));
    ns.await_anchor(&c, "Bound");
    let [a, b] = ["a", "b"].map(|name| apply(&ns, name, 2));
    ns.assert_stay(&[&a, &b, &c]);

    ns.kubectl(&["annotate", "statefulset/pilot", &format!("{PRUNE_BELOW}=2")]).success();
    ns.assert_goes(&c);
    ns.assert_stay(&[&a, &b, &unnumbered]);

    ns.try_annotate(&pilot, PRUNE_BELOW, "3").quiet();
    ns.assert_goes(&a);
    ns.assert_goes(&b);
    ns.assert_stay(&[&pilot, &unnumbered]);
    eventually_eq("the numbered Anchors to go", 1, || ns.anchors().len());
}

#[test]
fn a_late_write_with_a_lower_number_is_accepted_and_the_highest_counts() {
    let ns = Sandbox::shared().namespace("late-write");
    let pilot = ns.create(&stateful_set("pilot"));
    let dropped = apply(&ns, "dropped", 9);
    apply(&ns, "current", 10);
    let current = apply(&ns, "current", 9);
    ns.await_anchor(&dropped, "Bound");

    ns.annotate(&pilot, PRUNE_BELOW, "10");
    ns.assert_goes(&dropped);
    ns.assert_stay(&[&current]);
}

#[test]
fn raising_prune_below_by_an_apply_or_with_a_new_spec_keeps_the_old_value() {
    let ns = Sandbox::shared().namespace("too-early");
    let below = |number| stateful_set("pilot").with_annotation(PRUNE_BELOW, number);
    ns.kubectl_with(&["apply"], &below("1")).success();
    let dependent = apply(&ns, "a", 1);
    ns.await_anchor(&dependent, "Bound");

    let with_spec = ns.try_patch(&below("2"), &below("2").version(1)).warned(&[PRUNE_BELOW]);
    assert_eq!(with_spec.annotation(PRUNE_BELOW), Some("1"));
    let server_side = ["apply", "-o=json", "--server-side", "--force-conflicts"];
    for flags in [&["apply", "-o=json"][..], &server_side] {
        let applied = ns.kubectl_with(flags, &below("2").version(1));
        assert_eq!(applied.json().annotation(PRUNE_BELOW), Some("1"), "{flags:?}");
        assert!(applied.warnings().iter().any(|line| line.contains(PRUNE_BELOW)), "{applied:?}");
    }
    // No controller writes to this owner, which a replace would conflict with.
    let without_spec = |number| config_map("owner").with_annotation(PRUNE_BELOW, number);
    ns.create(&without_spec("1"));
    let replaced = ns.kubectl_with(&["replace", "-o=json"], &without_spec("2"));
    assert_eq!(replaced.json().annotation(PRUNE_BELOW), Some("1"));
    ns.assert_stay(&[&dependent]);

    ns.try_annotate(&below("2"), PRUNE_BELOW, "2").quiet();
    ns.assert_goes(&dependent);
}

#[test]
fn lowering_prune_below_within_the_delay_calls_the_pruning_off() {
    let ns = Sandbox::shared().namespace("called-off");
    let pilot = ns.create(&stateful_set("pilot"));
    let dependent =
        ns.create(&widget("w").delete_with("sts/pilot").delay("1h").with_annotation(APPLY_NUMBER, "1"));
    ns.await_anchor(&dependent, "Bound");
    ns.annotate(&pilot, PRUNE_BELOW, "2");
    ns.await_anchor(&dependent, "Leaving");
    ns.annotate(&pilot, PRUNE_BELOW, "1");
    ns.await_anchor(&dependent, "Bound");
}

#[test]
fn prune_below_that_the_webhook_never_saw_raised_prunes_nothing() {
    let sandbox = Sandbox::exclusive("{}");
    let ns = sandbox.namespace("unconfirmed");
    let numbered = |owner: &str| {
        let manifest = widget("").generate_name("w-").delete_with(owner).delay("3s");
        ns.try_create(&manifest.with_annotation(APPLY_NUMBER, "1"))
    };
    let [replaced, restored, in_outage, twin] = ["replaced", "restored", "in-outage", "twin"].map(|name| {
        ns.create(&config_map(name));
        numbered(&format!("cm/{name}")).quiet()
    });
    let of_namespace = numbered(&format!("namespace/{}", ns.namespace)).quiet();
    numbered("pod/unseen").warned(&[APPLY_NUMBER, "Pod"]);

    let forced =
        ns.kubectl_with(&["replace", "--force"], &config_map("replaced").with_annotation(PRUNE_BELOW, "2"));
    assert!(forced.warnings().iter().any(|line| line.contains("prunes nothing")), "{forced:?}");
    let export = ns.annotate(&ns.create(&config_map("source")), PRUNE_BELOW, "2").exported();
    ns.delete(&config_map("restored"));
    ns.create(&export.named("restored"));
    ns.kubectl_with(&["apply"], &ns.namespace_object().with_annotation(PRUNE_BELOW, "2")).success();
    sandbox.stop_server();
    ns.annotate(&config_map("in-outage"), PRUNE_BELOW, "2");
    sandbox.start_server();
    ns.label(&config_map("in-outage"), "edited", "later");

    ns.annotate(&config_map("twin"), PRUNE_BELOW, "2");
    ns.assert_goes(&twin);
    ns.assert_stay(&[&replaced, &restored, &in_outage, &of_namespace]);

    let report = ns.ownerstamp(&["scan", "--only=held", "-o=json"]).json();
    let mut findings = report["findings"].as_array().unwrap().iter();
    let fix = findings.find(|it| it["reason"].as_str().unwrap().contains("/in-outage")).unwrap()["cure"]
        .as_str()
        .unwrap();
    run(sandbox.command("bash").args(["-c", fix]), "").success();
    ns.assert_goes(&in_outage);
    ns.annotate(&ns.namespace_object(), PRUNE_BELOW, "2");
    ns.assert_goes(&of_namespace);
    ns.assert_stay(&[&replaced, &restored]);
}

#[test]
fn applying_an_earlier_number_calls_the_pruning_off_until_it_is_raised_again() {
    for flags in [&["apply"][..], &["apply", "--server-side"]] {
        let ns = Sandbox::shared().namespace("rolled-back");
        let pilot = ns.create(&config_map("pilot"));
        let apply = |names: &[&str], number: &str| {
            let manifest = |name: &&str| {
                widget(name).delete_with("cm/pilot").delay("1h").with_annotation(APPLY_NUMBER, number)
            };
            let list = json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(names.iter().map(manifest))});
            ns.kubectl_with(flags, &list).success();
        };
        apply(&["a", "b"], "1");
        let b = ns.read(&widget("b"));
        apply(&["a"], "2");
        ns.annotate(&pilot, PRUNE_BELOW, "2");
        ns.await_anchor(&b, "Leaving");
        ns.label(&b, "edited", "later");
        assert_eq!(ns.anchor_of(&b)["status"]["rolledBack"], Value::Null);

        apply(&["a", "b"], "1");
        ns.await_anchor(&b, "Bound");

        apply(&["a"], "3");
        ns.annotate(&pilot, PRUNE_BELOW, "3");
        ns.await_anchor(&b, "Leaving");
        assert_eq!(ns.anchor_of(&ns.read(&widget("a")))["status"]["state"], "Bound");
    }
}

/// With nothing in the later apply, only the unchanged object itself shows the rollback.
#[test]
fn so_does_a_server_side_apply_that_changes_nothing() {
    let ns = Sandbox::shared().namespace("reapplied");
    let pilot = ns.create(&config_map("pilot"));
    let manifest = widget("w").delete_with("cm/pilot").delay("1h").with_annotation(APPLY_NUMBER, "1");
    let dependent = ns.apply(&manifest);
    ns.annotate(&pilot, PRUNE_BELOW, "2");
    ns.await_anchor(&dependent, "Leaving");
    ns.try_apply(&manifest).warned(&["[rollback-recorded]"]);
    ns.await_anchor(&dependent, "Bound");
}
