//! SIGTERM.

use crate::support::*;

#[test]
fn the_first_signal_drains_and_the_second_exits() {
    let mut server = Server::start(&[], &["--drain=1h"]);
    let mut kept_alive = server.caller().connect().unwrap();
    assert!(!kept_alive.post("/mutate", &deployment_review("")).unwrap().head.contains("connection: close"));

    server.terminate();
    eventually_eq("unreadiness", "not ready: shutting down\n", || server.admin_page("/readyz"));
    assert_eq!(server.admin_page("/healthz"), "ok\n");
    let last = kept_alive.post("/mutate", &deployment_review("")).unwrap();
    assert!(last.stamps() && last.head.contains("connection: close"), "{last:?}");
    assert!(server.caller().post("/mutate", &deployment_review("")).unwrap().stamps());

    server.terminate();
    assert!(server.await_exit().success());
}

#[test]
fn a_review_under_way_is_finished_after_the_listener_has_closed() {
    let mut server = Server::start(&[], &["--drain=0s"]);
    let (caller, body) = (server.caller(), deployment_review(""));
    let _idle = caller.connect().unwrap();
    let mut busy = caller.connect().unwrap();
    let head =
        format!("POST /mutate HTTP/1.1\r\nexpect: 100-continue\r\ncontent-length: {}\r\n\r\n", body.len());
    busy.send(head.as_bytes()).unwrap();
    assert_eq!(busy.receive().unwrap().status, 100);

    server.terminate();
    eventually("the listener to close", || caller.dial().is_err());
    busy.send(&body).unwrap();
    assert!(busy.receive().unwrap().stamps());
    assert!(server.await_exit().success());
}
