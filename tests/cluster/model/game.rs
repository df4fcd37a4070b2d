//! One seed's rounds: the worlds' bursts, and what befalls the installation meanwhile.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;
use std::thread;

use fastrand::Rng;

use super::expected::Policy;
use super::manifest::{MONTH_IN_SECONDS, policy_text};
use super::operation::{Cascade, OWNERS, OnOwner, Operation};
use super::world::World;
use crate::support::*;

/// A longer game has more worlds, since a restart or a reload costs as much for few as for many.
const OPERATIONS_PER_WORLD: u64 = 50;
const MOST_WORLDS: u64 = 100;
const WORLDS_AT_ONCE: usize = 20;
/// The longer a burst, the more of its dependents were due at some moment, and so cannot be judged.
const LONGEST_BURST: usize = 16;

#[derive(Debug, Default)]
pub struct Tally {
    /// On owners, dependents, Anchors and namespaces.
    pub operations: u64,
    pub restarts: u64,
    pub policy_changes: u64,
    /// Dependents that went, as they might.
    pub collected: u64,
    /// How often a dependent was found still there when things had settled.
    pub survivals: u64,
}

struct Game<'a> {
    replicas: &'a Replicas<'a>,
    seed: u64,
    worlds: Vec<World<'a>>,
    policy: Option<Policy>,
    tally: Tally,
}

pub fn play<'a>(replicas: &'a Replicas<'a>, seed: u64, length: u64) -> Tally {
    let mut rng = Rng::with_seed(seed);
    let other = replicas.sandbox.namespace("game");
    let world = |number| {
        let ns = other.within(&format!("{}-world-{number}", other.namespace));
        ns.create(&ns.namespace_object());
        World::new(ns, &other.namespace, rng.fork())
    };
    let worlds = (0..length.div_ceil(OPERATIONS_PER_WORLD).min(MOST_WORLDS)).map(world).collect();
    let mut game = Game { replicas, seed, worlds, policy: None, tally: Tally::default() };

    game.set_policy(Policy::Enforced);
    while game.sum(|tally| tally.operations) < length {
        game.round(&mut rng);
        let changed = [Policy::RuleNarrowed, Policy::RuleRemoved, Policy::Audit];
        game.set_policy(changed.get(rng.usize(..8)).copied().unwrap_or(Policy::Enforced));
    }
    game.finish();
    Tally {
        operations: game.sum(|tally| tally.operations),
        collected: game.sum(|tally| tally.collected),
        survivals: game.sum(|tally| tally.survivals),
        ..game.tally
    }
}

impl Game<'_> {
    fn sum(&self, count: impl Fn(&Tally) -> u64) -> u64 {
        self.worlds.iter().map(|world| count(&world.tally)).sum()
    }

    fn round(&mut self, rng: &mut Rng) {
        let victims = [&REPLICAS[..0], &REPLICAS[..1], &REPLICAS[1..], &REPLICAS][rng.usize(..4)];
        let (replicas, is_killed) = (self.replicas, rng.bool());
        let news =
            format!("--- a round, restarting {victims:?} by {}", if is_killed { "KILL" } else { "TERM" });
        self.tally.restarts += victims.len() as u64;
        thread::scope(|scope| {
            for name in victims {
                scope.spawn(move || {
                    if is_killed {
                        replicas.sandbox.kill(name)
                    } else {
                        replicas.stop(name)
                    }
                    replicas.start(name);
                });
            }
            self.in_each_world(|world| {
                world.note(&news);
                for _ in 0..world.rng.usize(1..=LONGEST_BURST) {
                    while let operation = Operation::draw(&mut world.rng)
                        && world.play(&operation).is_none()
                    {}
                }
            });
        });
        self.settle();
    }

    fn settle(&mut self) {
        let sandbox = self.replicas.sandbox;
        sandbox.await_collection_of(config_map(""), config_map("missing"));
        sandbox.await_collection_of(object("example.com/v1", "ClusterWidget", ""), cluster_role("missing"));
        self.in_each_world(|world| world.settle());
    }

    fn set_policy(&mut self, policy: Policy) {
        if self.policy.replace(policy) == Some(policy) {
            return;
        }
        let replicas = self.replicas;
        let reloads = |name| replicas.metric(name, r#"ownerstamp_policy_reloads_total{result="ok""#);
        let before = REPLICAS.map(reloads);
        // The comment makes the file differ from the last game's.
        let comment = &self.worlds[0].ns.namespace;
        replicas.sandbox.write_policy(&format!("{}\n# {comment}\n", policy_text(policy)));
        for (name, before) in REPLICAS.into_iter().zip(before) {
            eventually("the policy to be reloaded", || reloads(name) > before);
            eventually("its rules to be written", || replicas.metric(name, "ownerstamp_registered") == 1.0);
        }
        let probe = config_map("probe").with_label("tied", "by-rule").with(json!({"data": {"owner": "o"}}));
        eventually_eq("the policy to be registered", policy == Policy::Enforced, || {
            !replicas.sandbox.admin().dry_run().create(&probe).owners().is_empty()
        });
        self.tally.policy_changes += 1;
        for world in &mut self.worlds {
            world.note(&format!("--- policy {policy:?}"));
            world.expected.policy = policy;
            world.expected.conclude();
        }
    }

    /// Binds every Anchor, then removes every owner. Only what has a month to wait may be left.
    fn finish(&mut self) {
        self.set_policy(Policy::Enforced);
        self.on_each_owner(&[OnOwner::Finish, OnOwner::Create { lingers: false }, OnOwner::Prune(false)]);
        self.await_anchors("every Anchor to be Bound", |anchor| anchor["status"]["state"] == "Bound");
        self.on_each_owner(&[OnOwner::Delete(Cascade::Background), OnOwner::Finish]);
        self.await_anchors("the Anchors to go", |anchor| anchor["spec"]["delaySeconds"] == MONTH_IN_SECONDS);
    }

    fn on_each_owner(&mut self, operations: &[OnOwner]) {
        self.in_each_world(|world| {
            world.play(&Operation::OptOut(false));
            for (owner, operation) in
                (0..OWNERS).flat_map(|owner| operations.iter().map(move |it| (owner, it)))
            {
                world.play(&Operation::Owner(owner, operation.clone()));
            }
        });
        self.settle();
    }

    fn await_anchors(&self, what: &str, is_right: impl Fn(&Value) -> bool) {
        let admin = self.replicas.sandbox.admin().within("");
        let is_ours = |anchor: &Value| {
            self.worlds.iter().any(|world| anchor["spec"]["owners"][0]["namespace"] == world.ns.namespace)
        };
        eventually_eq(&format!("{what}, under seed {}", self.seed), None::<Value>, || {
            let anchors = ["Anchor", "ClusterAnchor"].map(|kind| admin.list("ownerstamp.io/v1alpha1", kind));
            anchors.concat().into_iter().find(|anchor| is_ours(anchor) && !is_right(anchor))
        });
    }

    /// On the first failure it starts on no further world, and reports the one that failed.
    fn in_each_world(&mut self, act: impl Fn(&mut World) + Sync) {
        let (waiting, failure) = (Mutex::new(self.worlds.iter_mut()), Mutex::new(None));
        let next = || waiting.lock().unwrap().next().filter(|_| failure.lock().unwrap().is_none());
        let work = || {
            while let Some(world) = next() {
                if let Err(cause) = panic::catch_unwind(AssertUnwindSafe(|| act(world))) {
                    let cause = cause.downcast_ref::<String>().cloned().unwrap_or_default();
                    let (name, history) = (&world.ns.namespace, world.history.join("\n"));
                    let report = format!("in {name}: {cause}\n{history}\n{:?}", world.expected);
                    failure.lock().unwrap().get_or_insert(report);
                }
            }
        };
        thread::scope(|scope| (0..WORLDS_AT_ONCE).for_each(|_| drop(scope.spawn(work))));
        if let Some(report) = failure.into_inner().unwrap() {
            panic!("OWNERSTAMP_MODEL_SEEDS={} failed {report}", self.seed);
        }
    }
}
