//! A namespace of owners and their dependents: each operation goes to the cluster, then to the model.

use std::collections::BTreeMap;
use std::time::Instant;

use fastrand::Rng;

use super::expected::{Expected, Owner, Place, Wish};
use super::game::Tally;
use super::manifest::{self, Manifest};
use super::operation::{Cascade, OnDependent, OnOwner, Operation, Write, place_of};
use crate::support::*;

pub struct World<'a> {
    pub ns: Session<'a>,
    pub rng: Rng,
    pub expected: Expected,
    pub history: Vec<String>,
    pub tally: Tally,
    /// Those that were there when last seen.
    pub dependents: BTreeMap<usize, Manifest>,
    /// No dependent was written since things settled, so the collector knows every reference.
    pub is_collector_current: bool,
    /// Since things settled. The replicas hear of an opt-out's end by a watch, so it may still count.
    pub was_opted_out: bool,
    /// The dependent of the operation in play, as it was stored just before.
    seen: Option<Value>,
    other_namespace: String,
    exports: BTreeMap<usize, (Value, Wish)>,
    latest_apply: u32,
    born: Instant,
}

/// `None` for an operation that the world's state does not allow.
type Played = Option<()>;

fn require(condition: bool) -> Played {
    condition.then_some(())
}

/// Sends a request until it neither meets a replica that is down nor loses a race.
fn persist(send: impl Fn() -> Reply) -> Reply {
    let causes = ["failed calling webhook", "has been modified", "[orphan-not-recorded]"];
    let is_final = |reply: &Reply| reply.is_success() || !causes.iter().any(|it| reply.body.contains(it));
    eventually_some("a request to get through", || Some(send()).filter(is_final))
}

impl<'a> World<'a> {
    pub fn new(ns: Session<'a>, other_namespace: &str, rng: Rng) -> Self {
        World {
            ns,
            rng,
            expected: Expected::default(),
            history: Vec::new(),
            tally: Tally::default(),
            dependents: BTreeMap::new(),
            is_collector_current: true,
            was_opted_out: false,
            seen: None,
            other_namespace: other_namespace.into(),
            exports: BTreeMap::new(),
            latest_apply: 1,
            born: Instant::now(),
        }
    }

    pub fn note(&mut self, line: &str) {
        self.history.push(format!("{:8.3}  {line}", self.born.elapsed().as_secs_f32()));
    }

    pub fn play(&mut self, operation: &Operation) -> Played {
        if let Operation::Dependent(dependent, _) = operation {
            self.seen = self.look_for(*dependent);
        }
        self.note(&format!("{operation:?}"));
        let played = match *operation {
            Operation::Owner(owner, ref operation) => self.on_owner(owner, operation),
            Operation::Dependent(dependent, ref operation) => self.on_dependent(dependent, operation),
            Operation::OptOut(out) => require(out != self.expected.opted_out).map(|()| self.opt_out(out)),
        };
        if played.is_none() {
            self.history.pop();
        }
        self.expected.conclude();
        played.inspect(|()| self.tally.operations += 1)
    }

    fn opt_out(&mut self, out: bool) {
        self.ns.label(&self.ns.namespace_object(), MANAGED, out.then_some("false"));
        (self.expected.opted_out, self.was_opted_out) = (out, true);
    }

    fn on_owner(&mut self, number: usize, operation: &OnOwner) -> Played {
        let (object, known) = (manifest::owner(number), self.expected.owners.get(&number).copied());
        match *operation {
            OnOwner::Create { lingers } => {
                require(known.is_none())?;
                self.ns.create(&if lingers { object.with_finalizer() } else { object });
                self.expected.owners.insert(number, Owner { lingers, ..Owner::default() });
            }
            OnOwner::Delete(cascade) => {
                // Whether the collector gets to the dependents of an owner that then lingers is a race.
                require(
                    !(known?.lingers && matches!(cascade, Cascade::Foreground | Cascade::OrphanByFinalizer)),
                )?;
                self.delete_owner(&object, cascade);
                self.expected
                    .delete_owner(number, !matches!(cascade, Cascade::Background | Cascade::Foreground));
            }
            OnOwner::Replace => {
                require(!known?.lingers)?;
                self.on_owner(number, &OnOwner::Delete(Cascade::Background))?;
                self.expected.conclude();
                self.on_owner(number, &OnOwner::Create { lingers: false })?;
            }
            OnOwner::Finish => {
                require(known?.terminating)?;
                self.ns.remove_finalizers(&object);
                self.expected.remove_owner(number);
            }
            OnOwner::Prune(prunes) => {
                let owner = self.expected.owners.get_mut(&number)?;
                owner.prune_below = if prunes { self.latest_apply } else { 0 };
                let below = owner.prune_below.to_string();
                persist(|| self.ns.try_annotate(&object, PRUNE_BELOW, below.as_str())).accepted();
                self.note(&format!("    below {below}"));
            }
        }
        Some(())
    }

    /// Returns once the collector has done its part, as kubectl would.
    fn delete_owner(&self, owner: &Value, cascade: Cascade) {
        let ns = &self.ns;
        if cascade == Cascade::OrphanByFinalizer {
            ns.patch(owner, &json!({"metadata": {"finalizers": ["orphan"]}}));
        }
        let (path, policy) = match cascade {
            Cascade::OrphanByFinalizer => (ns.path(owner), None),
            Cascade::OrphanByCollection => (
                format!("{}?fieldSelector=metadata.name={}", ns.collection(owner), owner.name()),
                Some("Orphan".into()),
            ),
            _ => (ns.path(owner), Some(format!("{cascade:?}"))),
        };
        let options = json!({"propagationPolicy": policy}).to_string();
        persist(|| ns.request("DELETE", &path, "application/json", &options)).accepted();
        if cascade != Cascade::Background {
            let lingering = json!({}).with_finalizer();
            eventually("the collector to take its finalizer off", || {
                ns.get(owner)
                    .is_none_or(|it| it["metadata"]["finalizers"] == lingering["metadata"]["finalizers"])
            });
        }
    }

    fn object(&self, dependent: usize) -> Value {
        let name = format!("{}-dependent-{dependent}", self.ns.namespace);
        match place_of(dependent) {
            Place::Home => config_map(&name),
            Place::OtherNamespace => {
                config_map(&name).with(json!({"metadata": {"namespace": self.other_namespace}}))
            }
            Place::ClusterScope => object("example.com/v1", "ClusterWidget", &name),
        }
    }

    /// Reads a dependent. This is where one that went without leave is caught.
    pub fn look_for(&mut self, dependent: usize) -> Option<Value> {
        require(self.dependents.contains_key(&dependent))?;
        let stored = self.ns.get(&self.object(dependent));
        if stored.is_none() {
            assert!(self.expected.may_go(dependent), "dependent {dependent} is gone, but had to stay");
            self.note(&format!("    dependent {dependent} has gone"));
            self.tally.collected += 1;
            self.forget(dependent);
        }
        stored
    }

    fn forget(&mut self, dependent: usize) {
        self.dependents.remove(&dependent);
        self.expected.forget(dependent);
    }

    fn on_dependent(&mut self, dependent: usize, operation: &OnDependent) -> Played {
        let (object, known) = (self.object(dependent), self.dependents.get(&dependent).cloned());
        match operation {
            OnDependent::Declare(wish, how) => {
                self.write(dependent, Manifest { wish: wish.clone(), ..known.unwrap_or_default() }, *how);
            }
            OnDependent::Mark(marker, how) => {
                let known = known.filter(|known| known.marker != *marker)?;
                self.write(dependent, Manifest { marker: *marker, ..known }, *how);
            }
            OnDependent::Rewrite(how) => self.write(dependent, known?, *how),
            OnDependent::NextApply(how) => {
                known.as_ref()?.wish.as_ref()?.apply_number?;
                self.latest_apply += 1;
                self.write(dependent, known?, *how);
            }
            OnDependent::Delete => {
                known?;
                match self.ns.try_delete(&object, "Background").is_success() {
                    true => self.forget(dependent),
                    false => assert_eq!(self.look_for(dependent), None),
                }
            }
            OnDependent::Export => {
                let wish = self.expected.wish(dependent)?.clone();
                self.exports.insert(dependent, (self.seen.clone()?.exported(), wish));
            }
            OnDependent::Restore => {
                let (export, mut wish) = self.exports.get(&dependent)?.clone();
                let highest = self.expected.wish(dependent).and_then(|wish| wish.apply_number);
                wish.apply_number = wish.apply_number.map(|number| number.max(highest.unwrap_or(0)));
                self.send(dependent, Manifest { wish: Some(wish), marker: None }, Body::Export(export));
            }
            OnDependent::DeleteAnchor => {
                let reply = self.ns.try_delete(&self.anchor_of(dependent)?, "Background");
                if reply.status != 404 {
                    reply.denied(&["[anchor-guard]"]);
                }
            }
            OnDependent::OrphanAnchor => {
                require(self.is_collector_current)?;
                let anchor = self.anchor_of(dependent)?;
                if self.ns.try_delete(&anchor, "Orphan").is_success() {
                    self.ns.assert_goes(&anchor);
                    self.expected.free(&self.expected.wish(dependent)?.clone());
                }
            }
        }
        Some(())
    }

    fn anchor_of(&self, dependent: usize) -> Option<Value> {
        require(self.expected.is_anchored(dependent))?;
        referenced_by(self.seen.as_ref()?).pop()
    }

    fn write(&mut self, dependent: usize, mut manifest: Manifest, how: Write) {
        if let Some(number) = manifest.wish.as_mut().and_then(|wish| wish.apply_number.as_mut()) {
            *number = self.latest_apply;
        }
        let before = self.dependents.get(&dependent).cloned().unwrap_or_default();
        let mut patch = manifest.patch(&before, &self.ns.namespace);
        patch["metadata"]["annotations"][ADOPT] = json!((how == Write::Adopt).then_some("true"));
        let body = match how {
            Write::Patch | Write::Adopt if self.dependents.contains_key(&dependent) => Body::Patch(patch),
            _ => Body::Whole(self.object(dependent).with(patch)),
        };
        self.send(dependent, manifest, body);
    }

    fn send(&mut self, dependent: usize, manifest: Manifest, body: Body) {
        self.is_collector_current = false;
        let (ns, object, is_new) =
            (&self.ns, self.object(dependent), !self.dependents.contains_key(&dependent));
        let reply = persist(|| match &body {
            Body::Patch(patch) => ns.try_patch(&object, patch),
            Body::Whole(whole) | Body::Export(whole) if is_new => ns.try_create(whole),
            Body::Whole(whole) | Body::Export(whole) => {
                let version =
                    ns.get(&object).map_or(json!("1"), |mut it| it["metadata"]["resourceVersion"].take());
                ns.try_replace(&whole.clone().with(json!({"metadata": {"resourceVersion": version}})))
            }
        });
        let wish = manifest.wish_in_effect();
        let references = if reply.is_success() { reply.accepted().owner_references() } else { Vec::new() };
        let uids: Vec<_> = references
            .iter()
            .map(|it| ["name", "uid"].map(|key| it[key].as_str().unwrap()).join(" "))
            .collect();
        self.note(&format!("    {}, {manifest:?} -> {uids:?} {:?}", reply.status, reply.warnings));
        if let Some(wish) = wish.filter(|_| references.is_empty()) {
            self.expected.doubt(wish);
        }
        if !reply.is_success() {
            assert!(!is_new && self.look_for(dependent).is_none(), "{reply:?}");
            return;
        }

        // Whether it has a reference at all is the cluster's word. What that may lead to is the model's.
        match wish.filter(|_| !references.is_empty()) {
            Some(wish) => {
                let is_same =
                    self.seen.as_ref().is_some_and(|before| before.owner_references() == references);
                if !is_same || self.expected.wish(dependent) != Some(wish) {
                    self.expected.tie(dependent, wish);
                }
            }
            None => {
                let was_tied = self.expected.wish(dependent).is_some() && !matches!(body, Body::Export(_));
                let is_owed = wish.is_some_and(|wish| (is_new || was_tied) && self.is_stamping(wish));
                let is_excused = reply.our_warnings().any(|warning| warning.contains("to try again"));
                assert!(!is_owed || is_excused, "dependent {dependent} got no reference");
                self.expected.untie(dependent);
            }
        }
        self.dependents.insert(dependent, manifest);
    }

    fn is_stamping(&self, wish: &Wish) -> bool {
        !(self.expected.is_paused(wish) || (self.was_opted_out && wish.place == Place::Home))
    }
}

enum Body {
    Patch(Value),
    Whole(Value),
    Export(Value),
}

/// Enough of each of a stored object's owners to read it, and its UID.
pub fn referenced_by(dependent: &Value) -> Vec<Value> {
    let owner = |reference: Value| {
        let metadata = json!({"name": reference["name"], "uid": reference["uid"], "namespace": dependent["metadata"]["namespace"]});
        json!({"apiVersion": reference["apiVersion"], "kind": reference["kind"], "metadata": metadata})
    };
    dependent.owner_references().into_iter().map(owner).collect()
}
