//! Good and bad requests, one at a time.

use std::{
    io::{Read, Write},
    process::Command,
};

use crate::support::*;

#[test]
fn one_connection_serves_both_hooks_again_and_again() {
    let server = Server::start(&[], &[]);
    let mut connection = server.caller().connect().unwrap();
    for _ in 0..3 {
        assert!(connection.post("/mutate?timeout=3s", &deployment_review("")).unwrap().stamps());
        assert!(!connection.post("/validate?timeout=3s", &deployment_review("")).unwrap().stamps());
    }
    assert_eq!(server.metric("ownerstamp_reviews_total{hook=\"mutate\",outcome=\"stamped\""), 3.0);
    assert_eq!(server.metric("ownerstamp_review_duration_seconds_count"), 6.0);
    assert_eq!(server.admin_page("/healthz"), "ok\n");
}

#[test]
fn with_no_flags_it_serves_a_self_signed_certificate() {
    let server = Server::spawn(&[], &[]).ready();
    let output = Command::new("curl")
        .args(["--silent", "--insecure", "--noproxy", "*", "--data-binary"])
        .arg(String::from_utf8(deployment_review("")).unwrap())
        .arg(format!("https://{}/mutate", server.address("listen")))
        .output()
        .unwrap();
    let answer: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(answer["response"]["patchType"], "JSONPatch");
}

#[test]
fn what_is_no_review_gets_a_4xx_that_names_the_cause() {
    let server = Server::start(&[], &[]);
    let caller = server.caller();
    let whole = deployment_review("");
    for body in [b"", b"not json".as_slice(), b"[]", b"{}", b"\xff\xfe", &whole[..whole.len() / 2]] {
        let answer = caller.post("/mutate", body).unwrap();
        assert_eq!(answer.status, 400, "{body:?}");
        assert!(
            ["AdmissionReview", "not UTF-8"].iter().any(|it| answer.body.contains(it)),
            "{}",
            answer.body
        );
    }
    let lost = caller.post("/mutating", &whole).unwrap();
    assert!(lost.status == 404 && lost.body.contains("/mutate"), "{lost:?}");

    for (head, status) in [
        ("GET /mutate HTTP/1.1\r\n\r\n".to_owned(), 405),
        ("GET /metrics HTTP/1.1\r\n\r\n".to_owned(), 404),
        ("POST /mutate HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\nzz\r\n".to_owned(), 400),
        (format!("POST /mutate HTTP/1.1\r\nx: {}\r\n\r\n", "x".repeat(100_000)), 431),
        ("nonsense\r\n\r\n".to_owned(), 400),
    ] {
        let mut connection = caller.connect().unwrap();
        connection.send(head.as_bytes()).unwrap();
        assert_eq!(connection.receive().unwrap().status, status, "{head:.60}");
    }
    assert_eq!(
        [server.refused("bad-review"), server.refused("path"), server.refused("method")],
        [7.0, 2.0, 1.0]
    );
}

#[test]
fn a_body_of_16_mib_is_reviewed_and_a_longer_one_gets_413() {
    let server = Server::start(&[], &[]);
    assert!(server.caller().post("/mutate?timeout=30s", &review_of_length(16 << 20)).unwrap().stamps());

    let mut connection = server.caller().connect().unwrap();
    connection.send_head("/mutate", (16 << 20) + 1).unwrap();
    let answer = connection.receive().unwrap();
    assert!(answer.status == 413 && answer.body.contains("16 MiB"), "{answer:?}");
    assert_eq!(server.refused("too-large"), 1.0);
}

#[test]
fn plain_http_and_stalled_clients_are_sent_away() {
    let server = Server::start(&[], &[]);
    let caller = server.caller();
    let mut silent = caller.dial().unwrap();
    let mut stalled = caller.connect().unwrap();
    stalled.send_head("/mutate", 100).unwrap();
    let mut plain = caller.dial().unwrap();
    plain.write_all(b"POST /mutate HTTP/1.1\r\n\r\n").unwrap();
    assert!(caller.post("/mutate", &deployment_review("")).unwrap().stamps());

    assert_eq!(stalled.receive().unwrap().status, 408);
    assert_eq!(silent.read(&mut [0]).unwrap(), 0);
    eventually_eq("both handshakes to be counted", 2.0, || server.refused("tls-handshake"));
}

#[test]
fn the_log_is_json_lines_without_object_contents_or_keys() {
    let mut server = Server::start(&[], &["--log-level=trace", "--drain=0s"]);
    server.caller().post("/mutate", &deployment_review("hunter2")).unwrap();
    server.caller().post("/mutate", br#"{"request": "hunter2"}"#).unwrap();
    server.terminate();
    server.await_exit();

    let log = server.log();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().all(|line| line["timestamp"].is_string() && line["level"].is_string()), "{log}");
    assert!(log.contains("web") && !log.contains("hunter2") && !log.contains("PRIVATE"), "{log}");
    assert_eq!(lines.last().unwrap()["message"], "stopped");
}

#[test]
fn bad_flags_stop_the_start_with_the_cause() {
    for (flags, cause) in [
        (&["--drain=soon"][..], "such as 10m"),
        (&["--drain=-1s"], "between 0s and"),
        (&["--leaf-lifetime=1s"], "shorter than 10s"),
        (&["--tls-cert=tls.crt"], "--tls-key"),
        (&["--manage-cluster"], "--ca-secret"),
        (&["--ca-secret=ca"], "--manage-cluster"),
        (&["--manage-cluster", "--ca-secret=ca"], "found no cluster"),
    ] {
        let said = Server::spawn(&[], flags).await_refusal();
        assert!(said.contains(cause), "{flags:?}: {said}");
    }
}
