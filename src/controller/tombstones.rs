//! Tombstones: left before an Anchor is deleted, read by the last check, and removed once it needs them no more.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::{ResourceExt, api::PostParams};

use super::{
    Controller,
    index::{CachedAnchor, Key},
};
use crate::{
    anchor::{Anchor, AnchorStatus, Observation, Role},
    cluster::cause,
    decide::{AnchorFate, Tombstone},
    names,
    object::OwnerReference,
};

impl Controller {
    pub(super) async fn leave_tombstone(
        &self,
        anchor: &CachedAnchor,
        expired_by: Option<Timestamp>,
    ) -> kube::Result<()> {
        let key = Key::new(Role::Tombstone, anchor.key.namespace(), &anchor.uid);
        let resource = Role::Tombstone.api_resource(key.namespace().is_some());
        let left_at = anchor.status.since.as_ref().map(|since| since.0).max(expired_by);
        let left_at = left_at.map(|time| time.to_string()).unwrap_or_default();
        let mut tombstone = Anchor::new(key.name(), &resource, anchor.spec.clone());
        tombstone.metadata.labels = Some(anchor.spec.labels());
        tombstone.annotations_mut().insert(names::LEFT_AT.into(), left_at.clone());
        tombstone.annotations_mut().extend(expired_by.map(|at| (names::EXPIRED_BY.into(), at.to_string())));
        tombstone.status = Some(AnchorStatus { held: None, ..anchor.status.clone() });

        let create = async || self.api(&key).create(&PostParams::default(), &tombstone).await.map(drop);
        match create().await {
            Err(kube::Error::Api(status)) if status.code == 409 => {}
            created => return created,
        }
        // It is another replica's, or from an earlier delete that lost its race. That one would be older
        // than the dependents that came since.
        match self.read(&key).await? {
            Some(stored) if stored.annotations().get(names::LEFT_AT) == Some(&left_at) => return Ok(()),
            stored => {
                if let Some(earlier) = stored.and_then(|stored| CachedAnchor::new(key.clone(), stored)) {
                    self.delete(&earlier).await?;
                }
            }
        }
        create().await
    }

    /// Whether the watch shows the Anchor that this reference names.
    pub fn has_cached(&self, namespace: Option<&str>, reference: &OwnerReference) -> bool {
        let cached = self.index().get(&Key::new(Role::Anchor, namespace, &reference.name));
        cached.is_some_and(|anchor| anchor.uid == reference.uid)
    }

    /// What has become of the Anchor that this reference names, from live reads.
    pub async fn fate(
        &self,
        namespace: Option<&str>,
        reference: &OwnerReference,
        dry_run: bool,
    ) -> Result<AnchorFate, String> {
        let unreadable = |error| format!("its Anchor cannot be read: {}", cause(&error));
        // In this order, since a tombstone is there before its Anchor goes.
        let anchor =
            self.read(&Key::new(Role::Anchor, namespace, &reference.name)).await.map_err(unreadable)?;
        if anchor.is_some_and(|anchor| anchor.metadata.uid.as_ref() == Some(&reference.uid)) {
            return Ok(AnchorFate::Exists);
        }
        let tombstone =
            self.needed_tombstone(namespace, &reference.uid, dry_run).await.map_err(unreadable)?;
        let Some(tombstone) = tombstone else { return Ok(AnchorFate::Missing) };

        let (time_left, expiry_left) = (self.time_left(&tombstone), self.expiry_left(&tombstone));
        let owners = self.read_owners(&tombstone.spec).await;
        let epoch = self.epoch.borrow().clone();
        let seen = Observation { owners: &owners, epoch: epoch.as_ref(), now: Timestamp::now() };
        let status = tombstone.status.step(&tombstone.spec, &seen);
        // A change of state counts once the controller has stored it.
        let is_settled = status.delete_at == tombstone.status.delete_at && epoch.is_some();
        Ok(AnchorFate::Deleted(Box::new(Tombstone {
            created: tombstone.created,
            spec: tombstone.spec,
            status,
            time_left: time_left.filter(|_| is_settled),
            trigger: seen.trigger(),
            expiry_left: expiry_left.filter(|_| epoch.is_some()),
        })))
    }

    /// Reads a tombstone live, and notes that it is still needed.
    pub(super) async fn needed_tombstone(
        &self,
        namespace: Option<&str>,
        uid: &str,
        dry_run: bool,
    ) -> kube::Result<Option<CachedAnchor>> {
        let key = Key::new(Role::Tombstone, namespace, uid);
        let tombstone = self.read(&key).await?.and_then(|stored| CachedAnchor::new(key, stored));
        if let Some(tombstone) = &tombstone
            && !dry_run
            && self.unneeded_for(tombstone) > self.tombstone_lifetime() / 6
        {
            let needed =
                AnchorStatus { needed_at: Some(MicroTime(Timestamp::now())), ..tombstone.status.clone() };
            // The garbage collector tries again several times within the lifetime.
            let _ = self.write(tombstone, &needed).await;
        }
        Ok(tombstone)
    }

    /// How long until the tombstone is to be removed. While the webhooks were not registered no check could
    /// need it, so the garbage collector first gets the time for another try.
    pub(super) fn expires_in(&self, tombstone: &CachedAnchor) -> Duration {
        let lifetime = self.tombstone_lifetime();
        let until_next_try = (lifetime / 3).saturating_sub(self.registered_at.borrow().elapsed());
        lifetime.saturating_sub(self.unneeded_for(tombstone)).max(until_next_try)
    }

    fn unneeded_for(&self, tombstone: &CachedAnchor) -> Duration {
        let needed_at = tombstone.status.needed_at.as_ref().map_or(tombstone.created, |time| time.0);
        Timestamp::now().duration_since(needed_at).try_into().unwrap_or_default()
    }

    fn tombstone_lifetime(&self) -> Duration {
        Duration::from_secs(self.cluster.settings.tombstone_lifetime.0.into())
    }
}
