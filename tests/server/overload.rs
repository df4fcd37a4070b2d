//! Floods neither starve good requests nor take the process past the chart's memory limit.

use std::{
    collections::VecDeque,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use crate::support::*;

const CHART_LIMIT_MIB: u64 = 256;

#[track_caller]
fn assert_within_limit(server: &Server, flood: &str) {
    let peak = server.peak_memory_mib();
    eprintln!("{flood}: peak memory {peak} MiB");
    assert!(peak < CHART_LIMIT_MIB);
}

/// Opens `connections`, and between them sends good reviews on a kept-alive and on new connections.
fn flood<T>(server: &Server, connections: usize, open: impl Fn(&Caller) -> T) {
    let caller = server.caller();
    let mut kept_alive = caller.connect().unwrap();
    assert!(kept_alive.post("/mutate", &deployment_review("")).unwrap().stamps());
    let mut held = VecDeque::new();
    for count in 1..=connections {
        held.push_back(open(&caller));
        // The server has closed the oldest by now, and this process may be limited to 1,024 files too.
        if held.len() > 850 {
            held.pop_front();
        }
        if count % 50 == 0 {
            assert!(caller.post("/mutate", &deployment_review("")).unwrap().stamps());
        }
        if count % 1000 == 0 {
            assert!(kept_alive.post("/mutate", &deployment_review("")).unwrap().stamps());
        }
    }
    assert_eq!(server.admin_page("/readyz"), "ok\n");
}

#[test]
fn floods_of_connections_and_bodies_leave_room_for_good_reviews() {
    // One test, so that the floods do not compete for this process's open files.
    let server = Server::start(&[], &[]);
    flood(&server, 2000, |caller| caller.dial().unwrap());
    flood(&server, 2000, |caller| caller.connect().unwrap());
    assert!(server.refused("too-many-connections") > 0.0);
    assert_within_limit(&server, "2,000 idle connections");

    flood(&server, 1000, |caller| {
        let mut connection = caller.connect().unwrap();
        connection.send_head("/mutate", 16 << 20).unwrap();
        connection.send(&[b' '; 64 << 10]).unwrap();
        connection
    });
    assert_within_limit(&server, "1,000 stalled uploads");

    send_200_bodies_of_16_mib(&server);
    assert_within_limit(&server, "200 parallel bodies of 16 MiB");
    assert!(server.caller().post("/mutate?timeout=30s", &review_of_length(6 << 20)).unwrap().stamps());
}

fn send_200_bodies_of_16_mib(server: &Server) {
    let (caller, huge, medium) = (server.caller(), review_of_length(16 << 20), review_of_length(200 << 10));
    let connections: Vec<_> = (0..200).map(|_| caller.connect().unwrap()).collect();
    let mut good = caller.connect().unwrap();
    let unfinished = AtomicUsize::new(connections.len());
    thread::scope(|scope| {
        for mut connection in connections {
            let (huge, unfinished) = (&huge, &unfinished);
            scope.spawn(move || {
                let answer = connection.post("/mutate", huge);
                unfinished.fetch_sub(1, Ordering::Relaxed);
                // A sender that goes on after its refusal is cut off, and may miss the answer.
                assert!(answer.is_err() || answer.is_ok_and(|it| [200, 408, 503].contains(&it.status)));
            });
        }
        while unfinished.load(Ordering::Relaxed) > 0 {
            assert!(good.post("/mutate", &deployment_review("")).unwrap().stamps());
            assert!(good.post("/mutate", &medium).unwrap().stamps());
        }
    });
    assert!(server.refused("overloaded") > 0.0);
}

#[test]
fn reviews_of_countless_tiny_fields_stay_within_the_limit() {
    let server = Server::start(&[], &[]);
    let list = |item: &str| format!("[{}{item}]", format!("{item},").repeat(1_500_000));
    let keys = |count| (0..count).map(|key| format!("\"{key:x}\":\"\",")).collect::<String>();
    let (countless, plain) = (keys(700_000), String::from_utf8(deployment_review("")).unwrap());
    let in_metadata = r#""name":"web","namespace":"shop"}"#;
    for (before, field) in [
        (in_metadata, format!("\"ownerReferences\":{}", list("{}"))),
        (in_metadata, format!("\"managedFields\":{}", list("{}"))),
        (in_metadata, format!("\"finalizers\":{}", list("\"\""))),
        (in_metadata, format!("\"labels\":{{{countless}\"last\":\"\"}}")),
        ("\"username\"", format!("\"groups\":{}", list("\"\""))),
        ("\"spec\":{\"revision", format!("{countless}\"last\":\"\"")),
    ] {
        assert_eq!(plain.matches(before).count(), 1);
        let body = plain.replace(before, &format!("{field},{before}"));
        let caller = server.caller();
        thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| assert_eq!(caller.post("/mutate", body.as_bytes()).unwrap().status, 413));
            }
        });
        assert_within_limit(&server, &field[..20]);
    }
    let storable = keys(100_000);
    let labelled = plain.replace(in_metadata, &format!("\"labels\":{{{storable}\"a\":\"\"}},{in_metadata}"));
    assert!(server.caller().post("/mutate", labelled.as_bytes()).unwrap().stamps());
}
