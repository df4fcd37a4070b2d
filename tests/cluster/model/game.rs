//! One seed's rounds: the worlds' bursts, and what befalls the installation meanwhile.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::audit_log::AuditLog;
use super::clock;
use super::expected::Service;
use super::expiry::operation::{OnMortal, SHAPES};
use super::expiry::terms::KEEPER;
use super::expiry::{Circumstance, Horizon};
use super::installation::{Installation, Outage};
use super::manifest::MONTH_IN_SECONDS;
use super::operation::{Cascade, OWNERS, OnOwner, Operation, one_of};
use super::settle::Pending;
use super::tally::{OPERATIONS, Tally};
use super::usage::OWNER_PREFIX;
use super::wish::Policy;
use super::world::World;
use crate::support::*;

/// A longer game has more worlds, since a restart or a reload costs as much for few as for many.
const OPERATIONS_PER_WORLD: u64 = 110;
const MOST_WORLDS: u64 = 40;
const WORLDS_AT_ONCE: usize = 12;
/// The longer a burst, the more of its dependents were due at some moment, and so cannot be judged.
const LONGEST_BURST: usize = 16;
/// After each refusal the collector waits twice as long, up to 1,000 s. Past this it is restarted instead.
const PATIENCE_WITH_COLLECTOR: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, Copy)]
enum Round {
    Calm,
    Restart(&'static [&'static str]),
    Outage(Outage),
}

/// Dealt in turn, so that the shortest game has each.
const ROUNDS: [Round; 11] = [
    Round::Calm,
    Round::Calm,
    Round::Calm,
    Round::Calm,
    Round::Calm,
    Round::Restart(&[REPLICAS[0]]),
    Round::Restart(&[REPLICAS[1]]),
    Round::Restart(&REPLICAS),
    Round::Outage(Outage::Uninstalled),
    Round::Outage(Outage::ConfigurationsDeleted),
    Round::Outage(Outage::FailingOpen),
];

struct Game<'a> {
    installation: &'a Installation<'a>,
    seed: u64,
    worlds: Vec<World<'a>>,
    policy: Option<Policy>,
    tally: Tally,
}

pub fn play<'a>(
    installation: &'a Installation<'a>,
    audit_log: &'a AuditLog,
    seed: u64,
    length: u64,
) -> Tally {
    let mut rng = Rng::with_seed(seed);
    let ns = installation.sandbox.namespace("game");
    let world = |number: u64| {
        let ns = ns.within(&format!("{}-world-{number}", ns.namespace));
        World::new(ns, audit_log, number as usize, rng.fork())
    };
    let worlds = (0..length.div_ceil(OPERATIONS_PER_WORLD).min(MOST_WORLDS)).map(world).collect();
    let mut game = Game { installation, seed, worlds, policy: None, tally: Tally::default() };

    game.set_policy(Policy::Enforced);
    game.on_each_owner(&[OnOwner::Create { lingers: false }]);
    game.round(Round::Calm, &mut rng);
    let (mut deck, mut dealt) = (ROUNDS, 0);
    while dealt < ROUNDS.len() || game.total().of(OPERATIONS) < length {
        if dealt % ROUNDS.len() == 0 {
            rng.shuffle(&mut deck);
        }
        let changed = [Policy::RuleNarrowed, Policy::RuleRemoved, Policy::Audit];
        game.set_policy(changed.get(rng.usize(..9)).copied().unwrap_or(Policy::Enforced));
        game.round(deck[dealt % ROUNDS.len()], &mut rng);
        dealt += 1;
    }
    game.finish();
    game.total()
}

impl Game<'_> {
    fn total(&self) -> Tally {
        let mut total = Tally::default();
        self.worlds.iter().map(|world| &world.tally).chain([&self.tally]).for_each(|it| total.add(it));
        total
    }

    fn round(&mut self, round: Round, rng: &mut Rng) {
        let installation = self.installation;
        self.tally.count(&format!("rounds: {round:?}"));
        self.tell(&format!("{round:?}"), |_| ());
        self.surround(Circumstance::Disturbed, !matches!(round, Round::Calm));
        match round {
            Round::Calm => self.burst(),
            Round::Restart(victims) => thread::scope(|scope| {
                for name in victims {
                    let is_killed = rng.bool();
                    scope.spawn(move || installation.restart(name, is_killed));
                }
                self.burst();
            }),
            Round::Outage(outage) => {
                let service = if outage == Outage::ConfigurationsDeleted {
                    Service::OnlyLastCheck
                } else {
                    Service::None
                };
                // Chance alone seldom has a renewal missed so late that the old deadline comes first.
                let mortal = rng.usize(..SHAPES.len());
                self.on_mortal(mortal, |_| OnMortal::outlasting_an_outage());
                installation.during(outage, self.policy.unwrap(), || {
                    self.tell("ownerstamp is away", |world| world.expected.service = service);
                    self.surround(Circumstance::Down, service == Service::None);
                    self.burst();
                    self.on_mortal(mortal, |rng| one_of(rng, [OnMortal::Deploy, OnMortal::RemoveField]));
                    self.surround(Circumstance::Down, false);
                });
                self.tell("ownerstamp is back", |world| world.expected.end_outage());
            }
        }
        self.surround(Circumstance::Disturbed, false);
        self.settle();
    }

    /// In each world on another object, counted from `first`.
    fn on_mortal(&mut self, first: usize, draw: impl Fn(&mut Rng) -> OnMortal + Sync) {
        self.in_each_world(|world| {
            let operation = draw(&mut world.rng);
            world.play(&Operation::Mortal((first + world.number) % SHAPES.len(), operation));
        });
    }

    fn surround(&mut self, what: Circumstance, holds: bool) {
        self.worlds.iter_mut().for_each(|world| world.mortals.surroundings.set(what, holds, clock::now()));
    }

    fn burst(&mut self) {
        self.in_each_world(|world| {
            for _ in 0..world.rng.usize(1..=LONGEST_BURST) {
                while let operation = world.taste.draw(&mut world.rng)
                    && world.play(&operation).is_none()
                {}
            }
        });
    }

    fn tell(&mut self, news: &str, change: impl Fn(&mut World)) {
        for world in &mut self.worlds {
            world.note(&format!("--- {news}"));
            change(world);
            world.expected.conclude();
        }
    }

    fn await_collector(&self) {
        let sandbox = self.installation.sandbox;
        sandbox.await_collection_of(config_map(""), config_map("missing"));
        sandbox.await_collection_of(object("example.com/v1", "ClusterWidget", ""), cluster_role("missing"));
    }

    fn settle(&mut self) {
        self.settle_until(Horizon::Passed(clock::now()));
    }

    fn settle_until(&mut self, horizon: Horizon) {
        self.await_collector();
        let installation = self.installation;

        let restarted = Mutex::new(false);
        let start = Instant::now();
        self.in_each_world(|world| {
            eventually_eq("its dependents to go, or to come to rest", Ok(()), || {
                let settled = world
                    .try_to_settle_mortals(horizon)
                    .and_then(|()| world.try_to_settle_targets(horizon))
                    .and_then(|()| world.try_to_settle(&installation.registration()));
                if matches!(settled, Err(Pending::Collector(_))) && start.elapsed() > PATIENCE_WITH_COLLECTOR
                {
                    let mut restarted = restarted.lock().unwrap();
                    if !std::mem::replace(&mut *restarted, true) {
                        installation.restart_collector();
                    }
                }
                settled
            });
        });
        if restarted.into_inner().unwrap() {
            self.tally.count("retried: the collector had backed off, and was restarted");
            self.await_collector();
        }
    }

    fn set_policy(&mut self, policy: Policy) {
        if self.policy.replace(policy) != Some(policy) {
            let holds = [
                (Circumstance::Audit, policy == Policy::Audit),
                (Circumstance::RuleChanged, !policy.has_rule()),
            ];
            holds.iter().for_each(|(hold, _)| self.surround(*hold, false));
            self.installation.set_policy(policy, &self.worlds[0].ns.namespace);
            holds.iter().for_each(|(hold, is_on)| self.surround(*hold, *is_on));
            self.tally.count("policy changes");
            self.tell(&format!("policy {policy:?}"), |world| world.expected.policy = policy);
        }
    }

    /// Binds every Anchor, then removes every owner and user. Only what has a month to wait may be left, and what
    /// names an owner that never existed.
    fn finish(&mut self) {
        self.set_policy(Policy::Enforced);
        self.on_each_owner(&[OnOwner::Finish, OnOwner::Create { lingers: false }, OnOwner::Prune(false)]);
        let registration = self.installation.registration();
        self.await_anchors("every Anchor to be Bound", |spec, status| {
            let count = |list: &Value| list.as_array().map_or(1, Vec::len);
            status["state"] == "Bound"
                && status["installation"] == registration
                && count(&status["seen"]) == count(&spec["owners"])
        });
        self.in_each_world(|world| world.clear_uses());
        self.on_each_owner(&[OnOwner::Delete(Cascade::Background), OnOwner::Finish]);
        self.await_anchors("the Anchors to go", |spec, _| spec["delaySeconds"] == MONTH_IN_SECONDS);
        self.settle_until(Horizon::End);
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

    fn await_anchors(&self, what: &str, is_right: impl Fn(&Value, &Value) -> bool) {
        let admin = self.installation.sandbox.admin().within("");
        let has_existed = |owner: &Value| {
            let name = owner["name"].as_str().unwrap();
            let is_numbered = !["misspelt", KEEPER].contains(&name) && !name.starts_with(OWNER_PREFIX);
            self.worlds.iter().any(|World { ns, .. }| {
                (owner["namespace"] == ns.namespace && is_numbered)
                    || owner["name"] == format!("{}-owning", ns.namespace)
            })
        };
        eventually_eq(&format!("{what}, under seed {}", self.seed), None::<Value>, || {
            let anchors = ["Anchor", "ClusterAnchor"].map(|kind| admin.list("ownerstamp.io/v1alpha1", kind));
            anchors.concat().into_iter().find(|anchor| {
                anchor["spec"]["expiry"].is_null()
                    && anchor["spec"]["owners"].as_array().unwrap().iter().all(has_existed)
                    && !is_right(&anchor["spec"], &anchor["status"])
            })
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
