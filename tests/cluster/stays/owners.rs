//! Owners that are replaced, take turns, linger, or went before the dependent came.

use std::time::Instant;

use super::*;

#[test]
fn an_owner_that_is_replaced_by_force_keeps_all_but_its_direct_dependents() {
    let ns = Sandbox::shared().namespace("replaced");
    let first = ns.create(&service("app"));
    let anchored = bound(&ns, widget("anchored").delete_with("service/app"));
    let direct = ns.create(&dependent_of("service/app").delay("0s"));

    ns.kubectl_with(&["replace", "--force"], &service("app")).success();

    assert_ne!(ns.read(&first).uid(), first.uid());
    ns.assert_goes(&direct);
    ns.assert_stay(&[&anchored]);
    ns.await_anchor(&anchored, "Bound");
}

#[test]
fn an_owner_that_returns_within_the_delay_calls_the_deletion_off() {
    let ns = Sandbox::shared().namespace("returned");
    let owners = ["returns", "twin"].map(|name| ns.create(&service(name)));
    let [kept, twin] = ["svc/returns", "svc/twin"].map(|owner| bound(&ns, dependent_of(owner).delay("20s")));

    ns.delete(&owners[0]);
    ns.await_anchor(&kept, "Leaving");
    ns.create(&service("returns"));
    ns.delete(&owners[1]);

    ns.assert_goes(&twin);
    ns.assert_stay(&[&kept]);
    assert_eq!(ns.await_anchor(&kept, "Bound")["status"]["deleteAt"], Value::Null);
}

#[test]
fn a_release_that_is_reinstalled_within_the_delay_keeps_its_dependents() {
    let ns = Sandbox::shared().namespace("reinstalled");
    ns.helm_upgrade(&[deployment("web")], &[]).success();
    let [patient, hasty] = ["1h", "1s"].map(|delay| bound(&ns, dependent_of("deploy/web").delay(delay)));

    ns.helm(&["uninstall", "app"]).success();
    ns.await_anchor(&patient, "Leaving");
    ns.assert_goes(&hasty);
    ns.helm_upgrade(&[deployment("web")], &[]).success();

    ns.await_anchor(&patient, "Bound");
    ns.assert_stay(&[&patient]);
}

#[test]
fn owners_that_alternate_keep_what_native_references_lose() {
    let ns = Sandbox::shared().namespace("blue-green");
    let [blue, green] = ["blue", "green"].map(|name| ns.create(&service(name)));
    let dependent = bound(&ns, dependent_of("svc/blue, svc/green").delay("0s"));
    let native = ns.create(&secret("native").owned_by(&blue).owned_by(&green));

    for _ in 0..3 {
        for colour in ["blue", "green"] {
            ns.delete(&service(colour));
            ns.create(&service(colour));
        }
    }
    ns.assert_goes(&native);
    ns.assert_stay(&[&dependent]);

    ns.delete(&blue);
    ns.delete(&green);
    ns.assert_goes(&dependent);
}

#[test]
fn a_terminating_owner_holds_until_it_is_gone() {
    for propagation in ["Background", "Foreground"] {
        let ns = Sandbox::shared().namespace("lingering");
        let Pair { owner, dependent } = pair(&ns, service("app").with_finalizer());

        ns.try_delete(&owner, propagation).accepted();
        ns.assert_stay(&[&dependent]);

        ns.remove_finalizers(&owner);
        ns.assert_goes(&dependent);
    }
}

#[test]
fn a_terminating_owner_does_not_bind_but_its_successor_does() {
    let ns = Sandbox::shared().namespace("successor");
    let old = ns.create(&service("app").with_finalizer());
    ns.delete(&old);
    let dependent = ns.create(&dependent_of("service/app"));
    ns.assert_stay(&[&dependent]);
    ns.remove_finalizers(&old);
    ns.assert_stay(&[&dependent]);

    let new = ns.create(&service("app"));
    ns.await_anchor(&dependent, "Bound");
    ns.delete(&new);
    ns.assert_goes(&dependent);
}

#[test]
fn a_new_dependent_sends_a_leaving_anchor_back_to_waiting() {
    let ns = Sandbox::shared().namespace("newcomer");
    let owners = ["app", "twin"].map(|name| ns.create(&service(name)));
    let [old, twin] = ["svc/app", "svc/twin"].map(|owner| bound(&ns, dependent_of(owner).delay("20s")));

    ns.delete(&owners[0]);
    ns.await_anchor(&old, "Leaving");
    let new = ns.create(&dependent_of("svc/app").delay("20s"));
    assert_eq!(new.owner_references(), old.owner_references());
    assert_eq!(ns.anchor_of(&new)["status"]["state"], "Waiting");
    ns.delete(&owners[1]);

    ns.assert_goes(&twin);
    ns.assert_stay(&[&old, &new]);
}

#[test]
fn a_dry_run_of_a_new_dependent_does_not_call_a_deletion_off() {
    let ns = Sandbox::shared().namespace("dry-newcomer");
    let owner = ns.create(&service("app"));
    let manifest = dependent_of("svc/app").delay("1h");
    let dependent = bound(&ns, manifest.clone());
    ns.delete(&owner);
    let leaving = ns.await_anchor(&dependent, "Leaving");

    ns.dry_run().create(&manifest);
    assert_eq!(ns.anchor_of(&dependent), leaving);
}

/// No watch has had time to show that the owner is gone.
#[test]
fn a_dependent_that_comes_right_after_its_owner_went_waits_for_the_next() {
    let ns = Sandbox::shared().namespace("right-after");
    let pairs: Vec<_> = (0..40).map(|number| pair(&ns, config_map(&format!("app-{number}")))).collect();
    let replace = |Pair { owner, .. }: &Pair| {
        ns.delete(owner);
        let newcomer = ns.try_create(&dependent_of(&format!("configmap/{}", owner.name()))).quiet();
        assert_eq!(newcomer.owners().len(), 1);
        newcomer
    };
    let newcomers: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = pairs.iter().map(|pair| scope.spawn(|| replace(pair))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    ns.assert_stay(&newcomers.iter().collect::<Vec<_>>());

    let next = ns.create(&config_map("app-0"));
    ns.await_anchor(&newcomers[0], "Bound");
    ns.delete(&next);
    ns.assert_goes(&newcomers[0]);
}

#[test]
fn an_owner_that_was_back_during_an_outage_has_not_stayed_gone() {
    let sandbox = Sandbox::exclusive("{}");
    let ns = sandbox.namespace("unseen-return");
    let owner = ns.create(&service("app"));
    let dependent = bound(&ns, dependent_of("svc/app").delay("8s"));
    // The opt-out keeps the Anchor past its time, however long the server takes to stop.
    ns.label(&ns.namespace_object(), MANAGED, "false");
    ns.delete(&owner);
    await_held(&ns, &dependent, "opted out");
    sandbox.stop_server();
    ns.label(&ns.namespace_object(), MANAGED, None);
    ns.create(&service("app"));

    ns.delete(&owner);
    let deleted = Instant::now();
    sandbox.start_server();

    ns.assert_goes(&dependent);
    assert!(deleted.elapsed().as_secs() >= 8, "it went {:?} after its owner", deleted.elapsed());
}

#[test]
fn a_creator_is_no_owner_unless_it_is_declared_to_be() {
    let ns = Sandbox::shared().namespace("web-app");
    let application = ns.new_account("application", &["create"]);
    let users = application.create(&widget("for-a-user"));
    let own = application.create(&widget("own").delete_with("creator").delay("1s"));
    assert_eq!(users.label(CREATED_BY), own.label(CREATED_BY));
    ns.await_anchor(&own, "Bound");

    ns.delete(&service_account("application"));
    ns.assert_goes(&own);
    ns.assert_stay(&[&users]);
}

#[test]
fn an_owners_namesake_of_another_kind_or_namespace_does_not_count() {
    let (ns, other) = (Sandbox::shared().namespace("namesakes"), Sandbox::shared().namespace("namesakes"));
    let kept = pair(&ns, service("app"));
    for (session, namesake) in [(&ns, config_map("app")), (&other, service("app"))] {
        let twin = pair(session, namesake);
        session.delete(&twin.owner);
        session.assert_goes(&twin.dependent);
    }
    ns.assert_stay(&[&kept.dependent]);
}

#[test]
fn a_misspelt_owner_in_a_list_keeps_the_dependent_until_it_has_existed() {
    let ns = Sandbox::shared().namespace("misspelt");
    let [web, api] = ["web", "api"].map(|name| ns.create(&service(name)));
    let [kept, twin] =
        ["svc/web, svc/apj", "svc/web, svc/api"].map(|owners| bound(&ns, dependent_of(owners)));
    [web, api].iter().for_each(|owner| ns.delete(owner));

    ns.assert_goes(&twin);
    await_held(&ns, &kept, "never been seen");
    ns.assert_stay(&[&kept]);
    assert!(ns.ownerstamp(&["scan", "--only=held"]).success().contains("/apj has never been seen"));

    let late = ns.create(&service("apj"));
    ns.await_anchor(&kept, "Bound");
    ns.delete(&late);
    ns.assert_goes(&kept);
}

#[test]
fn a_dependent_that_comes_while_its_old_owner_is_terminating_waits_for_the_next() {
    let ns = Sandbox::shared().namespace("while-terminating");
    let Pair { owner, .. } = pair(&ns, service("app").with_finalizer());
    ns.delete(&owner);
    let owners = format!("{}/svc/app", ns.namespace);
    let late = [
        dependent_of("svc/app"),
        dependent_of("svc/app").delay("0s"),
        cluster_role(&ns.namespace).delete_with(&owners).delay("1s"),
    ]
    .map(|manifest| ns.create(&manifest));
    ns.remove_finalizers(&owner);
    ns.assert_goes(&owner);
    ns.assert_stay(&late.each_ref());

    let successor = ns.create(&service("app"));
    late.iter().for_each(|it| drop(ns.await_anchor(it, "Bound")));
    ns.delete(&successor);
    late.iter().for_each(|it| ns.assert_goes(it));
}
