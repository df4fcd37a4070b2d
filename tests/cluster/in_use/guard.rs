//! Whatever its trigger, what is in use does not go.

use jiff::Timestamp;

use super::*;

#[track_caller]
fn await_kept(ns: &Session, stored: &Value, user: &str) {
    let says = |event: &Value| {
        event["message"].as_str().is_some_and(|it| it.contains(user) && it.contains("[kept-in-use]"))
    };
    eventually(&format!("{} to be kept for {user}", stored.name()), || {
        ns.events(stored, "Kept").iter().any(says)
    });
}

#[test]
fn each_kind_stays_under_each_trigger_until_its_user_has_gone() {
    let ns = Sandbox::shared().namespace("guarded");
    let owner = ns.create(&service("owner"));
    let triggers: [(&str, &dyn Fn(Value) -> Value); 3] = [
        ("direct", &|it| it.delete_with("service/owner").delay("0s")),
        ("anchored", &|it| it.delete_with("service/owner").delay("1s")),
        ("expiring", &|it| it.delete_after("3s").delay("1s")),
    ];
    let kinds = [config_map, secret, claim, service_account];
    let manifests = |prefix: &str| -> Vec<Value> {
        let of_kind = |(number, kind): (usize, fn(&str) -> Value)| {
            triggers.map(|(name, trigger)| trigger(kind(&format!("{prefix}-{name}-{number}"))))
        };
        kinds.into_iter().enumerate().flat_map(of_kind).collect()
    };
    let users: Vec<_> =
        manifests("used").iter().map(|it| ns.create(&using(idle(stateful_set(it.name())), it))).collect();
    let [used, twins] =
        ["used", "twin"].map(|prefix| Vec::from_iter(manifests(prefix).iter().map(|it| ns.create(it))));

    ns.delete(&owner);
    twins.iter().for_each(|twin| ns.assert_goes(twin));
    used.iter().for_each(|stored| await_kept(&ns, stored, &format!("StatefulSet/{}", stored.name())));
    ns.assert_stay(&Vec::from_iter(&used));
    users.iter().for_each(|user| ns.delete(user));
    used.iter().for_each(|stored| ns.assert_goes(stored));
}

#[test]
fn a_spared_object_gets_its_whole_delay_after_its_last_user() {
    let ns = Sandbox::shared().namespace("spared");
    let stored = ns.create(&claim("data").delete_after("3s").delay("10s"));
    let user = ns.create(&using(idle(stateful_set("db")), &stored));
    await_kept(&ns, &stored, "StatefulSet/db");

    let tombstone = object("ownerstamp.io/v1alpha1", "Tombstone", stored.uid());
    let last_used =
        || ns.get(&tombstone)?["status"]["expiry"]["lastUsed"].as_str()?.parse::<Timestamp>().ok();
    let before = Timestamp::now();
    ns.delete(&user);
    assert!(eventually_some("its user to be gone", last_used) > before);
    ns.assert_goes(&stored);
    ns.await_event(&stored, "Collected");
    let at: Timestamp = ns.events(&stored, "Collected")[0]["eventTime"].as_str().unwrap().parse().unwrap();
    assert!(at.duration_since(before).as_secs() >= 10, "{before} {at}");
    assert_eq!(ns.events(&stored, "Expiring").len(), 1);
}

#[test]
fn a_failed_helm_upgrade_that_renamed_the_owner_takes_nothing_from_the_old_workload() {
    let ns = Sandbox::shared().namespace("cleanup-on-fail");
    let release = |name: &str| {
        let tied = [claim("data"), secret("login"), config_map("twin")]
            .map(|it| it.delete_with(&format!("deployment/{name}")).delay("1s"));
        let volumes = json!([
            {"name": "a", "persistentVolumeClaim": {"claimName": "data"}},
            {"name": "b", "secret": {"secretName": "login"}},
        ]);
        let web = deployment(name).with(json!({"spec": {"template": {"spec": {"volumes": volumes}}}}));
        [&tied[..], &[web]].concat()
    };
    ns.helm_upgrade(&release("web"), &[]).success();
    let [data, login, twin] = [claim("data"), secret("login"), config_map("twin")].map(|it| ns.read(&it));
    // Helm makes web2 before it comes to this, and would remove web only afterwards.
    let mut failing = release("web2");
    failing.push(object("networking.k8s.io/v1", "Ingress", "invalid"));
    ns.helm_upgrade(&failing, &["--cleanup-on-fail"]).failure();
    assert!(ns.exists(&deployment("web")) && !ns.exists(&deployment("web2")));
    assert_eq!(ns.read(&data).annotation(DELETE_WITH), Some("deployment/web2"));
    // Whether the server saw web2 in its short life is a race, so it lives once more.
    let web2 = ns.create(&idle(deployment("web2")));
    ns.await_anchor(&ns.read(&twin), "Bound");
    ns.delete(&web2);

    ns.assert_goes(&twin);
    [&data, &login].into_iter().for_each(|stored| await_kept(&ns, stored, "Deployment/web"));
    ns.assert_stay(&[&data, &login]);
}

#[test]
fn pruning_leaves_what_a_kept_revision_needs() {
    let ns = Sandbox::shared().namespace("pruned-in-use");
    let apply = |name: &str, number: &str| {
        ns.apply(
            &config_map(name).delete_with("deployment/web").delay("1s").with_annotation(APPLY_NUMBER, number),
        )
    };
    let web = |settings: &Value| ns.roll_out(&ns.apply(&using(deployment("web"), settings)));
    let [first, twin] = ["first", "twin"].map(|name| apply(name, "1"));
    web(&first);
    ns.await_anchor(&first, "Bound");
    let second = apply("second", "2");
    web(&second);

    ns.annotate(&deployment("web"), PRUNE_BELOW, "2");
    ns.assert_goes(&twin);
    await_kept(&ns, &first, "ReplicaSet/web-");
    ns.kubectl(&["rollout", "undo", "deployment/web"]).success();
    assert_eq!(
        ns.read(&deployment("web"))["spec"]["template"]["spec"]["volumes"][0]["configMap"]["name"],
        "first"
    );
    ns.assert_stay(&[&first, &second]);
}

#[test]
fn a_deadline_in_a_claim_template_takes_no_claim_of_a_living_stateful_set() {
    let ns = Sandbox::shared().namespace("claim-deadline");
    let [living, removed] = ["living", "removed"].map(|name| {
        let set = ns.create(&with_claims(stateful_set(name), claim("").delete_after("3s").delay("1s")));
        let stored = claim_of(&ns, name, 0);
        scale_to_zero(&ns, &set);
        stored
    });
    ns.delete(&stateful_set("removed"));
    await_kept(&ns, &living, "StatefulSet/living");
    ns.assert_goes(&removed);
    ns.assert_stay(&[&living]);
}
