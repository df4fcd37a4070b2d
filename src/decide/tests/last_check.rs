use std::time::Duration;

use jiff::Timestamp;

use super::*;
use crate::anchor::{AnchorStatus, State, Trigger};

const CREATED: &str = "2030-01-01T00:00:00Z";
const BY_APP: &str = "rules: [{name: r, deleteWith: {kind: Service, nameFrom: $.spec.app}}]";

fn after(seconds: i64) -> Timestamp {
    CREATED.parse::<Timestamp>().unwrap() + jiff::SignedDuration::from_secs(seconds)
}

fn stored(world: &World, manifest: &Value) -> Stored {
    let mut stored = world.create(manifest);
    stored.object["metadata"]["creationTimestamp"] = CREATED.into();
    stored
}

fn anchored() -> Stored {
    stored(&world(""), &widget().declaring("svc/a"))
}

fn direct() -> Stored {
    stored(&world(""), &widget().declaring("svc/a").annotated(names::DELETE_DELAY, "0s"))
}

fn due(tied: &Stored) -> Tombstone {
    Tombstone {
        expiry_left: None,
        created: after(60),
        spec: tied.anchor().clone(),
        status: AnchorStatus {
            state: State::Leaving,
            message: Some("Service ns/a is gone".into()),
            ..AnchorStatus::default()
        },
        time_left: Some(Duration::ZERO),
        trigger: Trigger::OwnersGone,
    }
}

impl World {
    fn with_fate(mut self, tied: &Stored, fate: AnchorFate) -> Self {
        self.facts.fates.insert(tied.references()[0]["uid"].as_str().unwrap().into(), Ok(fate));
        self
    }

    /// The owner is gone, and the Anchor was deleted for that.
    fn after_the_owner_of(self, tied: &Stored) -> Self {
        match tied.decision.tie {
            Some(Tie::Anchored(_)) => self.with_fate(tied, AnchorFate::Deleted(due(tied).into())),
            _ => self.seeing(owner("", "Service", "a"), Presence::Gone),
        }
    }

    fn collect(self, object: &Value) -> Reason {
        self.collect_as(COLLECTORS[0], object)
    }

    fn collect_as(mut self, user: &str, object: &Value) -> Reason {
        fn delete(
            request: &Request,
            policy: &Policy,
            settings: &Settings,
            facts: &Facts,
        ) -> Result<Decision, Need> {
            let operation = Operation::Delete(DeleteOptions::default());
            last_check(&Request { operation, ..*request }, policy, settings, facts)
        }
        self.user = user.into();
        self.decide(delete, object, None).decision.reason()
    }
}

/// As the API server records a create that brought its references along.
fn sent_by_a_client(object: &Value, at: Timestamp) -> Value {
    let key = format!("k:{}", json!({"uid": object["metadata"]["ownerReferences"][0]["uid"]}));
    let fields = json!({"f:metadata": {"f:ownerReferences": {key: {}}}});
    object.with(json!({"metadata": {"creationTimestamp": at, "managedFields": [{"fieldsV1": fields}]}}))
}

#[test]
fn it_goes_only_while_it_asks_for_that_very_reference() {
    for tied in [anchored(), direct()] {
        let verdict = |object: &Value| world("").after_the_owner_of(&tied).collect(object);
        assert_eq!(verdict(&tied.labelled("a", "b")), Reason::Collected);
        for changed in [
            tied.annotated("helm.sh/resource-policy", "keep"),
            tied.labelled(names::MANAGED, "false"),
            tied.declaring("none"),
            tied.declaring("svc/b"),
            tied.declaring("svc/a, svc/b"),
            tied.declaring("not an owner"),
            tied.annotated(names::DELETE_WITH, Value::Null),
            tied.annotated(names::DELETE_DELAY, "1h"),
            tied.annotated(names::DELETE_DELAY, "soon"),
            tied.annotated(names::APPLY_NUMBER, "2"),
            tied.with(json!({"metadata": {"annotations": {names::STAMPED: null}, "managedFields": [{}]}})),
        ] {
            assert_eq!(verdict(&changed), Reason::KeptUnwanted, "{changed}");
        }
    }
}

#[test]
fn a_copy_goes_only_if_the_webhook_saw_it_made() {
    for tied in [anchored(), direct()] {
        let verdict = |object: &Value| world("").after_the_owner_of(&tied).collect(object);
        let unseen = sent_by_a_client(&tied.object, after(10));
        let seen = world("").create(&unseen).object;
        assert_eq!([&unseen, &seen].map(verdict), [Reason::KeptCopy, Reason::Collected]);
        assert_eq!(verdict(&sent_by_a_client(&seen, after(10))), Reason::KeptCopy);
        assert_eq!(
            verdict(&world("").update(&Stored::unstamped(unseen.clone()), &unseen).object),
            Reason::Collected
        );
    }
}

#[test]
fn the_end_of_an_unseen_opt_out_leaves_no_reference_behind() {
    for tied in [anchored(), direct()] {
        let opted_out = Stored::unstamped(tied.labelled(names::MANAGED, "false"));
        let ended = world("").update(&opted_out, &tied.labelled(names::MANAGED, Value::Null)).object;
        assert_eq!(ended["metadata"]["ownerReferences"], Value::Null);
    }
}

#[test]
fn an_anchors_reference_needs_a_tombstone_that_is_older_and_due() {
    let tied = anchored();
    let verdict = |tombstone: Tombstone| {
        world("").with_fate(&tied, AnchorFate::Deleted(tombstone.into())).collect(&tied.object)
    };
    let in_state =
        |state| Tombstone { status: AnchorStatus { state, ..AnchorStatus::default() }, ..due(&tied) };
    assert_eq!(
        world("").with_fate(&tied, AnchorFate::Missing).collect(&tied.object),
        Reason::KeptNoTombstone
    );
    assert_eq!(verdict(Tombstone { created: after(-1), ..due(&tied) }), Reason::KeptCopy);
    assert_eq!(verdict(Tombstone { created: after(0), ..due(&tied) }), Reason::Collected);
    assert_eq!([State::Bound, State::Waiting].map(in_state).map(verdict), [Reason::KeptNotDue; 2]);
    assert_eq!(
        verdict(Tombstone { time_left: Some(Duration::from_secs(9)), ..due(&tied) }),
        Reason::KeptNotDue
    );
    assert_eq!(verdict(Tombstone { time_left: None, ..due(&tied) }), Reason::KeptUnverified);
}

#[test]
fn audit_mode_and_a_namespaces_opt_out_hold_every_delete_back() {
    for tied in [anchored(), direct()] {
        for world in [world("mode: audit"), world("").in_namespace(&[(names::MANAGED, "false")])] {
            assert_eq!(world.after_the_owner_of(&tied).collect(&tied.object), Reason::KeptByPolicy);
        }
    }
}

#[test]
fn any_rule_that_gives_the_same_owner_will_do() {
    let tied = stored(&world(BY_APP), &widget());
    let verdict = |policy: &str, object: &Value| world(policy).after_the_owner_of(&tied).collect(object);
    let widened = BY_APP.replace("name: r,", "name: r, match: {kinds: [Widget, Gadget]},");
    for policy in [BY_APP, &widened, &BY_APP.replace("name: r", "name: renamed")] {
        assert_eq!(verdict(policy, &tied.object), Reason::Collected, "{policy}");
        assert_eq!(verdict(policy, &tied.with(json!({"spec": {"app": "b"}}))), Reason::KeptUnwanted);
        assert_eq!(verdict(policy, &tied.annotated("meta.helm.sh/release-name", "a")), Reason::KeptUnwanted);
    }
    assert_eq!(verdict(&widened.replace("Widget, ", ""), &tied.object), Reason::KeptUnwanted);
}

#[test]
fn a_direct_owner_has_to_be_gone_replaced_or_going() {
    let living = |uid: &str, terminating, orphaning| {
        Presence::Exists(Living { uid: uid.into(), terminating, orphaning, prune_below: None })
    };
    for (presence, reason) in [
        (living("a", false, false), Reason::KeptNotDue),
        (living("a", true, true), Reason::KeptNotDue),
        (Presence::Unknown("403".into()), Reason::KeptUnverified),
        (living("a", true, false), Reason::Collected),
        (living("new", false, false), Reason::Collected),
    ] {
        assert_eq!(world("").seeing(owner("", "Service", "a"), presence).collect(&direct().object), reason);
    }
}

#[test]
fn nobody_is_refused_but_the_collector_and_nothing_that_would_go_anyway() {
    let kept = anchored().annotated("helm.sh/resource-policy", "keep");
    assert_eq!(world("").collect(&kept), Reason::KeptUnwanted);
    assert_eq!(world("").collect_as("admin", &kept), Reason::OutOfScope);
    assert_eq!(world("").collect_as(COLLECTORS[1], &kept), Reason::ControlPlane);

    let freed = kept.with(json!({"metadata": {"ownerReferences": null}}));
    assert_eq!(world("").collect(&freed), Reason::KeptUnverified);
    assert_eq!(world("").collect_as(COLLECTORS[1], &freed), Reason::OutOfScope);

    let mut shared = kept.clone();
    let other = json!({"apiVersion": "v1", "kind": "Other", "name": "o", "uid": "o"});
    shared["metadata"]["ownerReferences"].as_array_mut().unwrap().push(other);
    assert_eq!(world("").collect(&shared), Reason::OutOfScope);

    let mut ending = world("");
    ending.facts.namespace_is_terminating = true;
    assert_eq!(ending.collect(&kept), Reason::Terminating);
}

#[test]
fn the_next_update_ties_a_kept_object_anew_and_leaves_a_due_one_alone() {
    let tied = anchored();
    let after_update = |fate| {
        let mut world = world("").with_fate(&tied, fate);
        world.facts.anchors.insert(tied.anchor().name(), Ok("new".into()));
        world.update(&tied, &tied.labelled("a", "b")).references()[0]["uid"] == "new"
    };
    let is_back =
        Tombstone { status: AnchorStatus { state: State::Bound, ..AnchorStatus::default() }, ..due(&tied) };
    assert!(after_update(AnchorFate::Missing) && after_update(AnchorFate::Deleted(is_back.into())));
    assert!(!after_update(AnchorFate::Exists) && !after_update(AnchorFate::Deleted(due(&tied).into())));
}
