//! Random operations on a real control plane with two replicas, judged by an independent model:
//! nothing goes unless the model says that it may, and all that it says must go does.
//!
//! A game is rounds. In each, many worlds play a burst of operations at once while replicas are
//! killed and restarted; then things settle and are judged. A seed fixes what is drawn, but not who
//! wins a race, so a failure prints the history of its world.
//!
//! | variable | default | |
//! |---|---|---|
//! | `OWNERSTAMP_MODEL_SEEDS` | `1,2,3` | a game for each |
//! | `OWNERSTAMP_MODEL_OPERATIONS` | `1000` | the least number of operations in a game |

mod expected;
mod game;
mod manifest;
mod operation;
mod settle;
mod world;

use std::env;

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
    let seeds = numbers("OWNERSTAMP_MODEL_SEEDS", "1,2,3");
    let length = numbers("OWNERSTAMP_MODEL_OPERATIONS", "1000")[0];
    let sandbox = Sandbox::private().helm_flags(&["--set=drainSeconds=1"]).start();
    let replicas = sandbox.replicas();
    sandbox.await_collector();

    for seed in seeds {
        let tally = game::play(&replicas, seed, length);
        println!("seed {seed}: {tally:?}");
        assert!(tally.collected > 0 && tally.survivals > 0, "seed {seed} showed nothing; play a longer game");
    }
}
