//! Faults under steady writes, with two replicas behind one address. `--nocapture` shows the counts.

use std::time::Instant;

use crate::support::*;

const RELOADED: &str = "ownerstamp_policy_reloads_total{result=\"ok\"}";

fn await_metric(replicas: &Replicas, series: &str, value: f64) {
    for name in REPLICAS {
        eventually_eq(series, value, || replicas.metric(name, series));
    }
}

/// Waits until writes get their stamps again.
fn await_recovery(traffic: &Traffic) {
    let dependent = config_map("probe").delete_with("service/owner").delay("0s");
    eventually("writes to be stamped", || {
        let replies = [(); 6].map(|()| traffic.ns.dry_run().try_create(&dependent));
        replies.iter().all(|reply| reply.is_success() && !reply.accepted().owner_references().is_empty())
    });
}

fn is_warned(write: &Write) -> bool {
    write.reply.our_warnings().next().is_some()
}

#[test]
fn restarts_and_reloads_harm_no_write() {
    let sandbox = Sandbox::private().start();
    let replicas = sandbox.replicas();

    let restart_each = |traffic: &Traffic| {
        for name in REPLICAS {
            replicas.stop(name);
            replicas.start(name);
            traffic.await_writes(5);
        }
    };
    sandbox.under_traffic("rolling restart", restart_each).assert_unharmed();

    let reload = |traffic: &Traffic| {
        // The rule changes what is registered, too.
        sandbox.write_policy("historyLimit: 3\nrules: [{name: a, match: {kinds: [Pod]}, labels: {a: b}}]");
        await_metric(&replicas, RELOADED, 1.0);
        assert_eq!(traffic.ns.dry_run().create(&deployment("probe")).history_limit(), Some(3));
    };
    sandbox.under_traffic("policy reload", reload).assert_unharmed();

    let break_policy = |traffic: &Traffic| {
        sandbox.write_policy("historyLimit: many");
        await_metric(&replicas, "ownerstamp_policy_valid", 0.0);
        assert_eq!(traffic.ns.dry_run().create(&deployment("probe")).history_limit(), Some(3));
    };
    sandbox.under_traffic("bad policy", break_policy).assert_unharmed();
}

#[test]
fn killed_and_frozen_replicas_harm_only_what_they_must() {
    let sandbox = Sandbox::private().start();
    let replicas = sandbox.replicas();
    let mut outage = Instant::now()..Instant::now();

    let tally = sandbox.under_traffic("kill -9 of one replica", |traffic| {
        outage.start = Instant::now();
        sandbox.signal("a", "KILL");
        eventually("the endpoint to be removed", || !replicas.is_endpoint("a"));
        outage.end = Instant::now();
        traffic.await_writes(20);
        replicas.stop("a");
        replicas.start("a");
    });
    tally.assert_harm_only(|write| write.overlaps(&outage) && write.missed());

    let down = sandbox.under_traffic("both down", |traffic| {
        outage.start = Instant::now();
        REPLICAS.into_iter().for_each(|name| sandbox.kill(name));
        traffic.await_writes(10);
        replicas.start_both();
        outage.end = Instant::now();
    });
    assert_only_stamps_were_missed(&sandbox, &down, |write| write.overlaps(&outage));

    let frozen = sandbox.under_traffic("both frozen", |traffic| {
        outage.start = Instant::now();
        REPLICAS.into_iter().for_each(|name| sandbox.signal(name, "STOP"));
        traffic.await_writes(1);
        REPLICAS.into_iter().for_each(|name| sandbox.signal(name, "CONT"));
        await_recovery(traffic);
        outage.end = Instant::now();
    });
    assert_only_stamps_were_missed(&sandbox, &frozen, |write| write.overlaps(&outage));
}

/// Every write got through, some without stamps, which `scan` reports.
#[track_caller]
fn assert_only_stamps_were_missed(sandbox: &Sandbox, tally: &Tally, in_outage: impl Fn(&Write) -> bool) {
    tally.assert_harm_only(|write| in_outage(write) && write.missed());
    assert!(tally.harmed().any(Write::missed));
    let found = sandbox.ownerstamp(&["scan", "--namespace", &tally.namespace, "--output", "name"]).success();
    for write in &tally.writes {
        let name = write.reply.accepted().name().to_owned();
        assert_eq!(found.contains(&name), write.missed(), "{name} in {found}");
    }
}

#[test]
fn trouble_at_the_api_server_fails_no_write_on_our_side() {
    let sandbox = Sandbox::private().start();
    let replicas = sandbox.replicas();

    let refused = sandbox.under_traffic("refused look-ups", |traffic| {
        let restore = sandbox.revoke("get", "services");
        let dependent = config_map("probe").delete_with("service/owner").delay("0s");
        eventually("the refusal", || traffic.ns.dry_run().create(&dependent).owner_references().is_empty());
        traffic.await_writes(10);
        restore();
        await_recovery(traffic);
    });
    let slow = sandbox.under_traffic("slow look-ups", |traffic| {
        let stall = replicas.api_link.stall();
        traffic.await_writes(1);
        drop(stall);
        await_recovery(traffic);
    });
    for tally in [refused, slow] {
        tally.assert_harm_only(|write| write.missed() && is_warned(write));
        assert!(tally.harmed().any(Write::missed));
    }

    let restart = sandbox.under_traffic("API server restart", |traffic| {
        sandbox.kill("apiserver");
        traffic.await_writes(5);
        assert!(REPLICAS.iter().all(|name| replicas.is_endpoint(name)));
        sandbox.script("start", &["apiserver"]).success();
        await_recovery(traffic);
    });
    restart.assert_harm_only(|write| {
        let reached_us = ["ownerstamp", "webhook"].iter().any(|word| write.reply.message().contains(word));
        if write.failed() { !reached_us } else { is_warned(write) }
    });
}
