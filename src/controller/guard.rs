//! What the last check asks about use, and the tombstone by which it remembers an object that was due but in use.
//!
//! The garbage collector may ask only every 1,000 s. The tombstone is followed like an Anchor in between, so that
//! the object's delay counts from when its last user really went. It is named after the object's UID.

use std::time::Duration;

use jiff::Timestamp;
use kube::api::PostParams;

use super::{Controller, index::Key};
use crate::{
    anchor::{Anchor, AnchorSpec, AnchorStatus, Expiry, ExpiryStatus, Role, State, Unused},
    cluster::cause,
    decide::Use,
    usage::Target,
    values::OwnerId,
};

impl Controller {
    /// Only a live read ever says that nothing uses the object.
    pub async fn use_of(
        &self,
        namespace: &str,
        target: &Target,
        uid: &str,
        dry_run: bool,
    ) -> Result<Use, String> {
        let tombstone = self.needed_tombstone(Some(namespace), uid, dry_run).await;
        if let Some(tombstone) =
            tombstone.map_err(|error| format!("its tombstone cannot be read: {}", cause(&error)))?
            && self.expiry_left(&tombstone) != Some(Duration::ZERO)
        {
            return Ok(tombstone
                .status
                .expiry
                .and_then(|status| status.used_by)
                .map_or(Use::Recent, Use::By));
        }
        let usage = self.cluster.usage(namespace).await?;
        Ok(usage.user_of(target).map_or(Use::Nothing, |user| Use::By(self.cluster.name_user(user))))
    }

    /// Notes that the object with this UID has this user.
    pub async fn spare(&self, object: OwnerId, uid: &str, user: &str, terms: Unused) -> Result<(), String> {
        let (key, now) = (Key::new(Role::Tombstone, object.namespace.as_deref(), uid), Timestamp::now());
        let used = |expiry: &Expiry, status: &ExpiryStatus| match status.used_by {
            Some(_) => status.clone(),
            None => expiry.used(status, Some(user.into()), now),
        };
        if self.index().get(&key).is_none() {
            let expiry = Expiry {
                object,
                generated: None,
                after_seconds: None,
                at: None,
                unused: Some(terms),
                rule: None,
            };
            let status = used(&expiry, &ExpiryStatus { uid: Some(uid.into()), ..expiry.start(now) });
            let spec = AnchorSpec { expiry: Some(Box::new(expiry)), ..AnchorSpec::default() };
            let mut tombstone = Anchor::new(uid, &Role::Tombstone.api_resource(true), spec);
            tombstone.status =
                Some(AnchorStatus { state: State::Bound, ..AnchorStatus::default() }.with_expiry(status));
            match self.api(&key).create(&PostParams::default(), &tombstone).await {
                Err(kube::Error::Api(status)) if status.code == 409 => {}
                created => return created.map(drop).map_err(|error| cause(&error)),
            }
        }
        self.amend_expiries(vec![key], None, used).await
    }
}
