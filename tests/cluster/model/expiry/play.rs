//! The operations on objects that expire.

use super::life::{Change, Circumstance, Life};
use super::operation::{DEPLOYER, Later, OnMortal, SHAPES, Shape};
use super::terms::{KEEPER, MONTH, Manifest, Setting};
use super::tying::Write;
use crate::model::clock::{self, NEVER};
use crate::model::wish::Marker;
use crate::model::world::{Played, Sent, World, require};
use crate::support::*;

/// Beside one that stays, each can be removed once.
const FIELDS: [&str; 3] = ["a", "b", "c"];

#[derive(Debug, Clone)]
pub struct Export {
    stored: Value,
    manifest: Manifest,
}

fn content_key(shape: Shape) -> &'static str {
    if shape == Shape::ConfigMap { "data" } else { "spec" }
}

fn by(manager: &str) -> String {
    format!("?fieldManager={manager}")
}

impl World<'_> {
    pub fn on_mortal(&mut self, number: usize, operation: &OnMortal) -> Played {
        let (shape, stored) = (SHAPES[number], self.look_for_mortal(number));
        let known = self.mortals.lives.get(&number).map(|life| life.manifest);
        let fresh = self.rng.u64(..).to_string();
        match *operation {
            OnMortal::Declare(mut manifest, later) => {
                if let Setting::Is(seconds) = &mut manifest.at {
                    *seconds += clock::now().ceil();
                }
                manifest.marker = known.and_then(|it| it.marker);
                self.declare(number, stored, manifest, later);
            }
            OnMortal::Mark(marker) => {
                let known = known.filter(|known| known.marker != marker)?;
                self.declare(number, stored, Manifest { marker, ..known }, None);
            }
            OnMortal::Deploy if shape == Shape::Namespace => self.deploy_in(number, &stored?),
            OnMortal::Deploy => {
                let patch = json!({content_key(shape): {"version": fresh}});
                self.amend(number, stored?, &patch, DEPLOYER, true);
            }
            OnMortal::RemoveField => {
                let (stored, key) = (stored?, content_key(shape));
                let field = FIELDS.into_iter().find(|field| stored[key][field].is_string())?;
                self.amend(number, stored, &json!({key: {field: null}}), DEPLOYER, true);
            }
            OnMortal::Label(manager) => {
                self.amend(number, stored?, &json!({}).with_label(manager, &fresh), manager, false);
            }
            OnMortal::Scale => {
                let workload = self.ns.get(&workload_in(&stored?))?;
                let replicas = 1 - workload["spec"]["replicas"].as_i64().unwrap();
                let scale = workload.named("app/scale");
                let reply = self.patch(&scale, &json!({"spec": {"replicas": replicas}}), "").reply;
                assert!(reply.is_success() || self.look_for_mortal(number).is_none(), "{reply:?}");
            }
            OnMortal::Export => {
                let stored = stored.filter(|it| shape != Shape::Namespace && !it.owners().is_empty())?;
                self.mortals.exports.insert(number, Export { stored, manifest: known? });
            }
            OnMortal::CopyOf(original) => {
                require(stored.is_none() && SHAPES[original] == shape)?;
                let Export { stored, manifest } = self.mortals.exports.get(&original)?.clone();
                let copy = stored.exported().with(self.new_mortal(number));
                self.create_mortal(number, &copy, manifest, manifest);
                self.tally.count("expiry: copies and restores");
            }
            OnMortal::Delete => {
                require(shape != Shape::Namespace)?;
                match self.ns.try_delete(&stored?, "Background").is_success() {
                    true => drop(self.mortals.lives.remove(&number)),
                    false => assert_eq!(self.look_for_mortal(number), None),
                }
            }
            OnMortal::ToggleKeeper => self.toggle_keeper(),
        }
        Some(())
    }

    fn toggle_keeper(&mut self) {
        let is_gone = self.mortals.surroundings.holds(Circumstance::KeeperGone);
        if is_gone {
            self.create(&config_map(KEEPER)).reply.accepted();
        }
        self.mortals.surroundings.set(Circumstance::KeeperGone, !is_gone, clock::now());
        if !is_gone {
            self.ns.delete(&config_map(KEEPER));
        }
    }

    fn new_mortal(&mut self, number: usize) -> Value {
        let name = format!("{}-mortal-{number}", self.ns.namespace);
        match SHAPES[number] {
            Shape::ConfigMap => config_map(&name),
            Shape::Widget => object("example.com/v1", "Widget", &name),
            Shape::ClusterWidget => object("example.com/v1", "ClusterWidget", &name),
            Shape::Namespace => {
                self.mortals.namespaces += 1;
                object("v1", "Namespace", &format!("{name}-{}", self.mortals.namespaces))
            }
        }
    }

    fn declare(&mut self, number: usize, stored: Option<Value>, sent: Manifest, later: Option<Later>) {
        let (shape, home) = (SHAPES[number], self.ns.namespace.clone());
        let before = self.mortals.lives.get(&number).map(|life| life.manifest).unwrap_or_default();
        let left = match later {
            None => sent,
            Some(Later::Keeps) => Manifest { marker: sent.marker.or(Some(Marker::Keep)), ..sent },
            Some(Later::Extends) => Manifest { after: Setting::Is(MONTH), ..sent },
        };
        let mut body = sent.patch(before, &home);
        if later.is_some() {
            body = later_webhook::asking_for(&left.patch(sent, &home), body);
        }
        let Some(stored) = stored else {
            let mut whole = self.new_mortal(number).with(body);
            if shape != Shape::Namespace {
                let fields = FIELDS.into_iter().chain(["version"]).map(|field| (field, "0"));
                whole[content_key(shape)] = Value::from_iter(fields);
            }
            return self.create_mortal(number, &whole, sent, left);
        };
        let request = self.patch_mortal(&stored, &body, DEPLOYER);
        // A missed change of the annotation keeps the object, unless another undoes it. Those two renew nothing.
        let is_deploy =
            sent.after != before.after && request.reply.is_success() && self.was_validated(&request);
        let change = if is_deploy { Change::Deploy { is_seen: false } } else { Change::ByDeployer };
        self.judge_mortal_write(
            number,
            Write { stored: Some(stored), sent, left, change: Some(change) },
            &request,
        );
    }

    fn create_mortal(&mut self, number: usize, whole: &Value, sent: Manifest, left: Manifest) {
        let path = format!("{}{}", self.ns.collection(whole), by(DEPLOYER));
        let request = self.persist("POST", &path, "application/json", || whole.clone());
        let uid = json!({"metadata": {"uid": request.reply.accepted().uid()}});
        let life = Life {
            shape: SHAPES[number],
            object: object(whole["apiVersion"].as_str().unwrap(), whole.kind(), whole.name()).with(uid),
            manifest: Manifest::default(),
            tie: None,
            changes: Vec::new(),
            at_written: request.span.from,
            has_opted_out: false,
            first_deadline: NEVER,
        };
        self.mortals.lives.insert(number, life);
        self.judge_mortal_write(number, Write { stored: None, sent, left, change: None }, &request);
    }

    /// A write that leaves the declarations alone.
    fn amend(&mut self, number: usize, stored: Value, patch: &Value, manager: &str, is_deploy: bool) {
        let request = self.patch_mortal(&stored, patch, manager);
        let change = if is_deploy {
            let is_seen = request.reply.is_success() && self.was_validated(&request);
            let what = if patch.to_string().contains("null") { "removals of a field" } else { "deploys" };
            self.tally.count(&format!("expiry: {what}, {}", if is_seen { "seen" } else { "unseen" }));
            Some(Change::Deploy { is_seen })
        } else {
            self.tally.count("expiry: writes to a label alone");
            (manager == DEPLOYER).then_some(Change::ByDeployer)
        };
        let manifest = self.mortals.lives[&number].manifest;
        self.judge_mortal_write(
            number,
            Write { stored: Some(stored), sent: manifest, left: manifest, change },
            &request,
        );
    }

    fn patch_mortal(&mut self, stored: &Value, patch: &Value, manager: &str) -> Sent {
        self.await_cached(stored);
        self.patch(stored, patch, &by(manager))
    }

    fn deploy_in(&mut self, number: usize, namespace: &Value) {
        let workload = workload_in(namespace);
        let request = if self.ns.exists(&workload) {
            let patch = json!({}).version(self.rng.u32(1..));
            self.patch(&workload, &patch, &by(DEPLOYER))
        } else {
            self.create(&workload)
        };
        if request.reply.is_success() {
            self.tally.count("expiry: deploys in a Namespace");
            self.mortals.lives.get_mut(&number).unwrap().changes.push((Change::Workload, request.span));
        } else {
            assert!(self.look_for_mortal(number).is_none(), "{:?}", request.reply);
        }
    }
}

/// Paused, since ReplicaSets and pods would only cost time.
fn workload_in(namespace: &Value) -> Value {
    deployment("app").with(json!({"metadata": {"namespace": namespace.name()}, "spec": {"paused": true}}))
}
