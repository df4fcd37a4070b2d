//! A log that nothing reads.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader},
    process::ChildStderr,
    thread,
};

use crate::support::*;

/// More than the pipe and the queue hold together.
const REQUESTS: usize = 6000;

/// Answers requests that are each logged, while the log is left unread.
fn server_with_a_full_log() -> (Server, BufReader<ChildStderr>) {
    let (server, pipe) = Server::spawn_piped(&["--log-level=debug", "--drain=0s"]);
    let mut pipe = BufReader::new(pipe);
    let listening = (&mut pipe).lines().map(Result::unwrap).find(|line| line.contains("listening"));
    fs::write(server.volume.path("log"), listening.unwrap()).unwrap();
    let server = server.ready();
    let (mut connection, review) = (server.caller().connect().unwrap(), deployment_review(""));
    for _ in 0..REQUESTS {
        assert!(connection.post("/mutate", &review).unwrap().stamps());
    }
    (server, pipe)
}

#[test]
fn reviews_go_on_while_the_log_is_unread_and_a_later_line_counts_the_loss() {
    let (server, mut pipe) = server_with_a_full_log();
    let mut log = File::create(server.volume.path("log")).unwrap();
    thread::spawn(move || io::copy(&mut pipe, &mut log));
    let dropped = eventually_some("the count of dropped lines", || {
        server.log().lines().find_map(|line| serde_json::from_str::<Value>(line).ok()?["lines"].as_u64())
    });
    assert_eq!(server.log().matches(r#""message":"review""#).count() + dropped as usize, REQUESTS);
}

#[test]
fn an_unread_log_does_not_block_the_exit() {
    let (mut server, _unread) = server_with_a_full_log();
    server.terminate();
    assert!(server.await_exit().success());
}
