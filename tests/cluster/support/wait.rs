//! Waiting for a condition.

use std::fmt::Debug;
use std::thread::sleep;
use std::time::{Duration, Instant};

/// Only a failing test waits this long, so it can be generous enough for a starved machine.
const DEADLINE: Duration = Duration::from_secs(180);

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    eventually_some(what, || holds().then_some(()));
}

#[track_caller]
pub fn eventually_some<T>(what: &str, mut find: impl FnMut() -> Option<T>) -> T {
    poll(what, || find().ok_or_else(String::new))
}

#[track_caller]
pub fn eventually_eq<T: PartialEq<U> + Debug, U: Debug>(what: &str, wanted: U, mut read: impl FnMut() -> T) {
    poll(what, || match read() {
        seen if seen == wanted => Ok(()),
        seen => Err(format!(": wanted {wanted:?}, last saw {seen:?}")),
    });
}

#[track_caller]
fn poll<T>(what: &str, mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let start = Instant::now();
    let mut pause = Duration::from_millis(25);
    loop {
        match attempt() {
            Ok(found) => return found,
            Err(detail) => assert!(start.elapsed() < DEADLINE, "timed out waiting for {what}{detail}"),
        }
        sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(400));
    }
}
