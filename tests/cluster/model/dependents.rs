//! The operations on dependents.

use super::expected::Dependent;
use super::operation::{How, Later, OnDependent, Verb, place_of};
use super::stamping::Version;
use super::tally::COLLECTED;
use super::verdict::Request;
use super::wish::{Delay, Manifest, Place, Source};
use super::world::{Played, World, require};
use crate::support::*;

#[derive(Clone)]
pub struct Export {
    stored: Value,
    version: Version,
}

impl World<'_> {
    fn object(&self, dependent: usize) -> Value {
        let name = format!("{}-dependent-{dependent}", self.ns.namespace);
        let namespace = match place_of(dependent) {
            Place::Home => &self.ns.namespace,
            Place::OtherNamespace => &self.other_namespace,
            Place::Excluded => "kube-system",
            Place::ClusterScope => return object("example.com/v1", "ClusterWidget", &name),
        };
        config_map(&name).with(json!({"metadata": {"namespace": namespace}}))
    }

    pub fn version(&self, dependent: usize) -> Option<Version> {
        Some(self.expected.dependents.get(&dependent)?.version.clone())
    }

    /// Reads a dependent. This is where one that went without leave is caught.
    pub fn look_for(&mut self, dependent: usize) -> Option<Value> {
        let Dependent { version, may_go } = self.expected.dependents.get(&dependent)?;
        let Some(stored) = self.ns.get(&self.object(dependent)) else {
            assert!(may_go, "dependent {dependent} is gone, but had to stay: {version:?}");
            self.note(&format!("    dependent {dependent} has gone"));
            self.tally.count(COLLECTED);
            self.expected.dependents.remove(&dependent);
            return None;
        };
        let referenced = referenced_by(&stored);
        assert_eq!(
            referenced.as_ref().map(Object::uid),
            version.uid(),
            "the reference of dependent {dependent}"
        );
        Some(stored)
    }

    pub fn on_dependent(&mut self, dependent: usize, operation: &OnDependent) -> Played {
        let stored = self.look_for(dependent);
        let known = self.version(dependent).map(|version| version.manifest);
        let numbered = |mut manifest: Manifest, number: u32| {
            if let Some(declaration) = &mut manifest.declaration {
                declaration.apply_number = declaration.apply_number.and(Some(number));
            }
            manifest
        };
        match *operation {
            OnDependent::Declare(ref declaration, how) => {
                let manifest = Manifest { declaration: declaration.clone(), ..known.unwrap_or_default() };
                self.write(dependent, stored, numbered(manifest, self.latest_apply), how);
            }
            OnDependent::Mark(marker, how) => {
                let known = known.filter(|known| known.marker != marker)?;
                self.write(dependent, stored, Manifest { marker, ..known }, how);
            }
            OnDependent::Rewrite(how) => self.write(dependent, stored, known?, how),
            OnDependent::NextApply(how) => {
                known.as_ref()?.apply_number()?;
                self.latest_apply += 1;
                self.write(dependent, stored, numbered(known?, self.latest_apply), how);
            }
            OnDependent::EarlierApply(how) => {
                known.as_ref()?.apply_number()?;
                self.write(dependent, stored, numbered(known?, self.latest_apply - 1), how);
            }
            OnDependent::Delete => match self.ns.try_delete(&stored?, "Background").is_success() {
                true => drop(self.expected.dependents.remove(&dependent)),
                false => assert_eq!(self.look_for(dependent), None),
            },
            OnDependent::Export => {
                let export = self.export(dependent)?;
                self.exports.insert(dependent, export);
            }
            OnDependent::Restore => self.restore(dependent, stored, self.exports.get(&dependent)?.clone()),
            OnDependent::CopyOf(original) => {
                require(
                    original != dependent && self.object(original).kind() == self.object(dependent).kind(),
                )?;
                let export = self.export(original)?;
                self.restore(dependent, stored, export);
            }
            OnDependent::DeleteAnchor => {
                let reply = self.ns.try_delete(&self.own_anchor(dependent, &stored?)?, "Background");
                if reply.status != 404 {
                    reply.denied(&["[anchor-guard]"]);
                }
            }
            OnDependent::OrphanAnchor => {
                require(self.is_collector_current)?;
                let anchor = self.own_anchor(dependent, &stored?)?;
                // The controller could be deleting it as well.
                require(!self.expected.anchors[anchor.uid()].may_be_deleted)?;
                self.ns.try_delete(&anchor, "Orphan").accepted();
                self.ns.assert_goes(&anchor);
                self.expected.free(anchor.uid());
            }
        }
        Some(())
    }

    fn own_anchor(&self, dependent: usize, stored: &Value) -> Option<Value> {
        let reference = self.version(dependent)?.reference?;
        require(!reference.is_copied && self.expected.anchors.contains_key(&reference.uid))?;
        referenced_by(stored)
    }

    fn export(&mut self, dependent: usize) -> Option<Export> {
        let (stored, version) = (self.look_for(dependent)?, self.version(dependent)?);
        version.reference.is_some().then_some(Export { stored, version })
    }

    fn write(&mut self, dependent: usize, stored: Option<Value>, manifest: Manifest, how: How) {
        let (object, home) = (self.object(dependent), &self.ns.namespace);
        let before = self.version(dependent).filter(|_| how.verb != Verb::Replace);
        let version = before.clone().unwrap_or_default().patched(&manifest);
        let adopts = how.verb == Verb::Adopt;
        let mut body = manifest.patch(&before.clone().unwrap_or_default().manifest, home);
        body["metadata"]["annotations"][ADOPT] = json!(adopts.then_some("true"));
        let changed_to = how.later.map(|later| later.change(manifest.clone()));
        if let Some(changed) = &changed_to {
            body = later_webhook::asking_for(&changed.patch(&manifest, home), body);
        }
        stored.iter().for_each(|it| self.await_cached(it));
        let sent = match (&stored, before) {
            (None, _) => self.create(&object.with(body)),
            (Some(_), None) => self.replace(&object.with(body), ""),
            (Some(_), Some(_)) => self.patch(&object, &body, ""),
        };
        self.judge_write(
            dependent,
            stored,
            Request { version, adopts, is_outdated: false, changed_to },
            &sent,
        );
    }

    fn restore(&mut self, dependent: usize, stored: Option<Value>, export: Export) {
        let Export { stored: original, mut version } = export;
        let is_outdated =
            stored.as_ref().is_some_and(|it| it.annotation(STAMPED) != original.annotation(STAMPED));
        // Writing a reference over itself changes nothing.
        let reference = version.reference.as_mut().unwrap();
        let present =
            self.version(dependent).and_then(|it| it.reference).filter(|it| it.uid == reference.uid);
        reference.is_copied = present.is_none_or(|present| present.is_copied);

        let body = original.exported().with(self.object(dependent));
        let body = body.with(json!({"metadata": {"annotations": {ADOPT: null}}}));
        stored.iter().for_each(|it| self.await_cached(it));
        let sent = if stored.is_some() { self.replace(&body, "") } else { self.create(&body) };
        self.tally.count("copies and restores");
        self.judge_write(
            dependent,
            stored,
            Request { version, adopts: false, is_outdated, changed_to: None },
            &sent,
        );
    }
}

impl Later {
    fn change(self, mut manifest: Manifest) -> Manifest {
        match (self, &mut manifest.declaration) {
            (Later::Marks(marker), _) => manifest.marker = manifest.marker.or(Some(marker)),
            (Later::Prolongs, Some(it)) if it.source != Source::Rule => it.delay = Delay::Month,
            _ => manifest.declaration = None,
        }
        manifest
    }
}

/// Enough of a stored object's one owner to read it, and its UID.
pub fn referenced_by(dependent: &Value) -> Option<Value> {
    let mut references = dependent.owner_references();
    assert!(references.len() <= 1, "it has several references: {references:?}");
    let reference = references.pop()?;
    let metadata = json!({"name": reference["name"], "uid": reference["uid"], "namespace": dependent["metadata"]["namespace"]});
    Some(json!({"apiVersion": reference["apiVersion"], "kind": reference["kind"], "metadata": metadata}))
}
