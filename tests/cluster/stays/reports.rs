//! What an admin sees of an Anchor: its Events, its log lines and its columns.

use super::*;

/// The notes of the Anchor's Events with this reason.
fn notes(ns: &Session, anchor: &Value, reason: &str) -> Vec<String> {
    let events = ns.list("events.k8s.io/v1", "Event").into_iter();
    let its = events.filter(|event| event["regarding"]["uid"] == anchor.uid() && event["reason"] == reason);
    its.map(|event| event["note"].as_str().unwrap().into()).collect()
}

#[track_caller]
fn only_note(ns: &Session, anchor: &Value, reason: &str) -> String {
    let mut found = eventually_some(reason, || Some(notes(ns, anchor, reason)).filter(|it| !it.is_empty()));
    assert_eq!(found.len(), 1, "{found:?}");
    found.remove(0)
}

/// An Anchor's time in the whole seconds of a note.
fn time(anchor: &Value, field: &str) -> String {
    format!("{}Z", &anchor["status"][field].as_str().unwrap()[..19])
}

#[test]
fn leaving_and_deletion_each_make_an_event_and_a_log_line_that_say_which_owner_went_and_when() {
    let ns = Sandbox::shared().namespace("events");
    let Pair { owner, dependent } = pair(&ns, service("app"));
    let bystander = pair(&ns, service("bystander"));
    ns.label(&ns.namespace_object(), MANAGED, "false");
    ns.delete(&owner);
    await_held(&ns, &dependent, "opted out");
    let anchor = ns.anchor_of(&dependent);
    let leaving = only_note(&ns, &anchor, "Leaving");
    assert!(leaving.contains("stay while the namespace has opted out"), "{leaving}");
    assert_eq!(notes(&ns, &anchor, "Deleted"), [""; 0]);

    ns.label(&ns.namespace_object(), MANAGED, None);
    ns.assert_goes(&dependent);

    for note in [leaving, only_note(&ns, &anchor, "Deleted")] {
        let words = format!("since {}, Service {}/app is gone", time(&anchor, "since"), ns.namespace);
        assert!(note.contains(&words), "{note}");
        eventually("the log line", || {
            ns.sandbox.log().lines().any(|line| line.contains(anchor.name()) && line.contains(&note))
        });
    }
    assert_eq!(notes(&ns, &ns.anchor_of(&bystander.dependent), "Leaving"), [""; 0]);
}

#[test]
fn a_cluster_anchors_events_are_in_the_default_namespace_and_tell_pruning_from_removal() {
    let ns = Sandbox::shared().namespace("cluster-events");
    let owner = ns.create(&service("app"));
    let role = cluster_role(&ns.namespace).delete_with(&format!("{}/svc/app", ns.namespace));
    let role = bound(&ns, role.delay("1s").with_annotation(APPLY_NUMBER, "1"));
    let anchor = ns.anchor_of(&role);

    ns.annotate(&owner, PRUNE_BELOW, "2");

    for reason in ["Leaving", "Deleted"] {
        let note = only_note(&ns.within("default"), &anchor, reason);
        assert!(note.contains(&format!("Service {}/app prunes below 2", ns.namespace)), "{note}");
    }
}

/// The cells that `kubectl get` prints for this object, by their headings.
fn row(ns: &Session, object: &Value, flags: &[&str]) -> Value {
    let table = ns.kubectl(&[&["get", object.kind(), object.name()], flags].concat()).success();
    let (head, row) = table.trim_end().split_once('\n').unwrap();
    let start = |heading| format!(" {head} ").find(&format!(" {heading} ")).unwrap().min(row.len());
    let headings: Vec<_> = head.split_whitespace().collect();
    let ends = headings[1..].iter().map(&start).chain([row.len()]);
    headings.iter().zip(ends).map(|(heading, end)| (*heading, row[start(heading)..end].trim())).collect()
}

#[test]
fn the_columns_tell_the_owners_the_state_and_when_it_goes() {
    let ns = Sandbox::shared().namespace("columns");
    let owner = format!("Service {}/app", ns.namespace);
    for manifest in [secret("s"), cluster_role(&ns.namespace)] {
        let manifest = manifest.delete_with(&format!("{}/svc/app", ns.namespace)).delay("1h");
        let dependent = ns.create(&manifest.with_annotation(APPLY_NUMBER, "7"));
        let assert_shown = |state: &str| {
            let anchor = ns.await_anchor(&dependent, state);
            let row = row(&ns, &anchor, &[]);
            let goes_at = anchor["status"]["deleteAt"].as_str().unwrap_or("");
            assert_eq!(goes_at.is_empty(), state != "Leaving");
            assert_eq!([&row["OWNERS"], &row["STATE"], &row["GOES-AT"]], [&owner, state, goes_at]);
        };
        assert_shown("Waiting");
        ns.create(&service("app"));
        assert_shown("Bound");
        ns.delete(&service("app"));
        assert_shown("Leaving");

        let wide = row(&ns, &ns.anchor_of(&dependent), &["--output=wide"]);
        assert_eq!(
            [&wide["DELAY"], &wide["APPLY"], &wide["MESSAGE"]],
            ["3600", "7", &format!("{owner} is gone")]
        );
    }
}

#[test]
fn a_column_tells_why_an_anchor_is_past_its_time() {
    let ns = Sandbox::shared().namespace("held-column");
    let Pair { owner, dependent } = pair(&ns, service("app"));
    assert_eq!(row(&ns, &ns.anchor_of(&dependent), &[])["HELD"], "");
    ns.label(&ns.namespace_object(), MANAGED, "false");
    ns.delete(&owner);
    await_held(&ns, &dependent, "opted out");
    assert_eq!(row(&ns, &ns.anchor_of(&dependent), &[])["HELD"], "the namespace has opted out");
}
