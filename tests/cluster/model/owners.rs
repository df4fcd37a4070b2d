//! The operations on owners.

use super::anchor::Owner;
use super::manifest;
use super::operation::{Cascade, OnOwner};
use super::wish::NAMESPACE;
use super::world::{JSON, Played, World, require};
use crate::support::*;

impl World<'_> {
    pub fn on_owner(&mut self, number: usize, operation: &OnOwner) -> Played {
        let object = manifest::owner(number, &self.ns.namespace);
        let known = self.expected.owners.get(&number).cloned();
        match *operation {
            OnOwner::Create { lingers } => {
                require(known.is_none())?;
                let object = if lingers { object.with_finalizer() } else { object };
                self.create_owner(number, &object, Owner { lingers, ..Owner::default() });
            }
            OnOwner::Delete(cascade) => {
                let known = known?;
                // Whether the collector gets to the dependents of an owner that then lingers is a race.
                require(
                    !(known.lingers && matches!(cascade, Cascade::Foreground | Cascade::OrphanByFinalizer)),
                )?;
                // The collector hears of Namespaces by another watch than of their dependents.
                let is_safe = cascade == Cascade::Background
                    || (cascade == Cascade::Orphan && self.is_collector_current);
                require(number != NAMESPACE || (is_safe && !known.terminating))?;
                self.delete_owner(&object, cascade);
                self.expected
                    .delete_owner(number, !matches!(cascade, Cascade::Background | Cascade::Foreground));
            }
            OnOwner::Replace => {
                let prune_below = known.filter(|known| !known.lingers)?.prune_below;
                let export = self.ns.read(&object).exported();
                self.on_owner(number, &OnOwner::Delete(Cascade::Background))?;
                self.expected.conclude();
                self.create_owner(number, &export, Owner { prune_below, ..Owner::default() });
            }
            OnOwner::Finish => {
                require(known?.terminating)?;
                self.patch(&object, &json!({"metadata": {"finalizers": null}}), "").reply.accepted();
                self.ns.assert_goes(&object);
                self.expected.owners.remove(&number);
            }
            OnOwner::Prune(prunes) => {
                let known = known?;
                let below = if prunes { self.latest_apply } else { 0 };
                self.await_cached(&self.ns.read(&object));
                let sent =
                    self.patch(&object, &json!({}).with_annotation(PRUNE_BELOW, &below.to_string()), "");
                sent.reply.accepted();
                // A terminating object is never stamped.
                let is_seen = !known.terminating && self.was_seen(&sent);
                self.expected.set_prune_below(number, below, is_seen);
                if number == NAMESPACE && self.expected.owners[&number].prunes_below() > known.prunes_below()
                {
                    self.tally.count("prune-below raised on a Namespace");
                }
                self.note(&format!("    below {below}, seen: {is_seen}"));
            }
        }
        Some(())
    }

    fn create_owner(&mut self, number: usize, object: &Value, owner: Owner) {
        let stored = self.create(object).reply.accepted();
        if number == NAMESPACE {
            // The namespace controller would take 5 s to find it empty.
            let finalized = stored
                .clone()
                .with(json!({"metadata": {"resourceVersion": null}, "spec": {"finalizers": []}}));
            self.persist("PUT", &format!("{}/finalize", self.ns.path(object)), JSON, || finalized.clone())
                .reply
                .accepted();
        }
        self.expected.owners.insert(number, Owner { uid: stored.uid().into(), ..owner });
    }

    /// Returns once the collector has done its part, as kubectl would.
    fn delete_owner(&mut self, owner: &Value, cascade: Cascade) {
        if cascade == Cascade::OrphanByFinalizer {
            self.patch(owner, &json!({"metadata": {"finalizers": ["orphan"]}}), "").reply.accepted();
        }
        let ns = self.ns.clone();
        let (path, policy) = match cascade {
            Cascade::OrphanByFinalizer => (ns.path(owner), None),
            Cascade::OrphanByCollection => (
                format!("{}?fieldSelector=metadata.name={}", ns.collection(owner), owner.name()),
                Some("Orphan".into()),
            ),
            _ => (ns.path(owner), Some(format!("{cascade:?}"))),
        };
        self.persist("DELETE", &path, JSON, || json!({"propagationPolicy": policy})).reply.accepted();
        if owner.kind() == "Namespace" && cascade == Cascade::Background {
            // The first delete only makes it terminating.
            self.persist("DELETE", &path, JSON, || json!({}));
        }
        let lingering = json!({}).with_finalizer();
        eventually("the collector to take its finalizer off", || {
            ns.get(owner).is_none_or(|it| it["metadata"]["finalizers"] == lingering["metadata"]["finalizers"])
        });
    }
}
