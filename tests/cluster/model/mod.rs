//! Random operations on a real control plane with two replicas, judged by an independent model: an object
//! is tied exactly when the model says so, nothing goes unless the model says that it may, and all that it
//! says must go does.
//!
//! A game is rounds. In each, many worlds play a burst of operations at once while replicas restart, or
//! while ownerstamp is away; then things settle and are judged. A seed fixes what is drawn, but not who
//! wins a race, so a failure prints the history of its world. Deadlines run on across rounds; see [`expiry`].
//! So do the delays of what workloads use; see [`usage`].
//!
//! | variable | default | |
//! |---|---|---|
//! | `OWNERSTAMP_MODEL_SEEDS` | `1` | a game for each |
//! | `OWNERSTAMP_MODEL_OPERATIONS` | `2400` | the least number of operations in a game |
//! | `OWNERSTAMP_MODEL_LAST_CHECK` | `1` | with `0` every delete passes it, and the test has to fail |

mod anchor;
mod audit_log;
mod clock;
mod dependents;
mod expected;
mod expiry;
mod game;
mod history;
mod installation;
mod manifest;
mod operation;
mod owners;
mod settle;
mod stamping;
mod tally;
mod usage;
mod verdict;
mod wish;
mod world;

use std::env;

use audit_log::AuditLog;
use installation::Installation;

use crate::support::*;

fn numbers(variable: &str, default: &str) -> Vec<u64> {
    let text = env::var(variable).unwrap_or_else(|_| default.into());
    let parse = |number: &str| {
        number.trim().parse().unwrap_or_else(|_| panic!("{variable} is {text:?}; write it like {default:?}"))
    };
    text.split(',').map(parse).collect()
}

#[test]
fn only_what_may_go_goes_and_all_that_must_go_does() {
    let seeds = numbers("OWNERSTAMP_MODEL_SEEDS", "1");
    let length = numbers("OWNERSTAMP_MODEL_OPERATIONS", "2400")[0];
    let has_last_check = numbers("OWNERSTAMP_MODEL_LAST_CHECK", "1") != [0];
    let audit_log = AuditLog::new();
    let sandbox =
        Sandbox::private().helm_flags(&[installation::HELM_FLAG]).apiserver_flags(&audit_log.flags()).start();
    let installation = Installation::new(sandbox.replicas(), has_last_check);
    sandbox.await_collector();
    later_webhook::install(&sandbox);

    for seed in seeds {
        let tally = game::play(&installation, &audit_log, seed, length);
        println!("seed {seed}:\n{tally}");
        let is_telling = tally::TELLING.iter().all(|what| tally.of(what) > 0);
        assert!(is_telling, "seed {seed} showed nothing; play a longer game");
    }
}
