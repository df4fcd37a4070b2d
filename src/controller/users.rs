//! Keeps each followed Anchor's `usedBy` current.
//!
//! An Anchor names one user of its object. An event matters only if it is about that user, or shows one where the
//! Anchor has none. So pods can come and go without a list, and no pod spec has to be kept.

use std::{cell::LazyCell, sync::Arc, time::Duration};

use futures::{StreamExt, channel::mpsc, stream};
use kube::{
    Api,
    runtime::scheduler::{ScheduleRequest, scheduler},
};
use tokio::time::Instant;

use super::{
    Controller,
    index::{CachedAnchor, Index},
    reconcile::RETRY,
};
use crate::{
    cluster::{Change, Whole, cause, events},
    kinds::Kind,
    object::Object,
    usage::{Usage, User},
};

const PARALLEL_NAMESPACES: usize = 2;
const PARALLEL_WRITES: usize = 8;

impl Controller {
    /// Watches the users' kinds for as long as any Anchor needs that.
    pub(super) async fn follow_users(self: Arc<Self>) {
        let (mut is_needed, mut catalog) = (self.follows_use.subscribe(), self.cluster.catalog());
        while is_needed.wait_for(|is_needed| *is_needed).await.is_ok() {
            let kinds = self.cluster.user_kinds();
            let kinds_change =
                async { while catalog.changed().await.is_ok() && self.cluster.user_kinds() == kinds {} };
            tokio::select! {
                () = self.watch_users(&kinds) => {}
                () = kinds_change => {}
                () = async { _ = is_needed.wait_for(|is_needed| !is_needed).await } => {}
            }
            self.index().followed.watched_since = None;
        }
    }

    async fn watch_users(&self, kinds: &[Arc<Kind>]) {
        let mut watches = stream::SelectAll::new();
        for (place, kind) in kinds.iter().enumerate() {
            let api = Api::<Whole>::all_with(self.cluster.client.clone(), &kind.api_resource());
            watches.push(events(api).map(move |change| (place, change)));
        }
        let mut is_current = vec![false; kinds.len()];
        while let Some((place, change)) = watches.next().await {
            let mut index = self.index();
            match change {
                Change::Put(user) => self.observe_user(&mut index, &kinds[place], &user, false),
                Change::Removed(user) => self.observe_user(&mut index, &kinds[place], &user, true),
                Change::Gap => (is_current[place], index.followed.watched_since) = (false, None),
                Change::Listed => {
                    is_current[place] = true;
                    if !is_current.contains(&false) {
                        index.followed.watched_since = Some(Instant::now());
                        index
                            .followed
                            .namespaces()
                            .for_each(|namespace| self.read_at(namespace, Instant::now()));
                    }
                }
            }
        }
    }

    fn observe_user(&self, index: &mut Index, kind: &Kind, event: &Whole, is_removed: bool) {
        let (Some(namespace), Some(name)) = (&event.meta.namespace, &event.meta.name) else { return };
        let user = self.cluster.name_user(&User::new(
            kind,
            name,
            event.meta.owner_references.as_deref().unwrap_or_default(),
        ));
        let usage = LazyCell::new(|| {
            let mut usage = Usage::default();
            Object::parse(&event.json).and_then(|object| usage.add(kind, &object)).ok().map(|()| usage)
        });
        let (mut sighted, mut has_left) = (Vec::new(), false);
        for anchor in index.followed_in(namespace) {
            let Some((expiry, status)) = anchor.followed() else { continue };
            let uses_it = || match (&*usage, expiry.target(status)) {
                (Some(usage), Some(target)) => usage.user_of(&target).is_some(),
                _ => false,
            };
            match &status.used_by {
                Some(named) => has_left |= User::is_the_same(named, &user) && (is_removed || !uses_it()),
                None => sighted.extend(uses_it().then(|| anchor.key.clone())),
            }
        }
        sighted.iter().for_each(|key| index.followed.sight(key.clone(), user.clone()));
        self.enqueue(sighted, Duration::ZERO);
        if has_left {
            self.read_at(namespace, index.followed.next_read(namespace, User::is_a_run(&user)));
        }
    }

    /// Events were held against the old status until now, so a read has to confirm a new one.
    pub(super) fn confirm_use(&self, index: &mut Index, old: Option<&CachedAnchor>, new: &CachedAnchor) {
        let (Some((_, status)), Some(namespace)) = (new.followed(), new.key.namespace()) else { return };
        let before =
            old.filter(|old| old.uid == new.uid).and_then(CachedAnchor::followed).map(|(_, status)| status);
        if before.is_none_or(|it| {
            (&it.object, &it.used_by, &it.last_used) != (&status.object, &status.used_by, &status.last_used)
        }) {
            let user = status.used_by.as_ref().or(before.and_then(|before| before.used_by.as_ref()));
            let is_for_a_run = before.is_some() && user.is_some_and(|user| User::is_a_run(user));
            self.read_at(namespace, index.followed.next_read(namespace, is_for_a_run));
        }
    }

    fn read_at(&self, namespace: &str, run_at: Instant) {
        let _ = self.namespace_queue.unbounded_send(ScheduleRequest { message: namespace.into(), run_at });
    }

    pub(super) async fn read_namespaces(
        self: Arc<Self>,
        requests: mpsc::UnboundedReceiver<ScheduleRequest<String>>,
    ) {
        let this = &self;
        let read = |namespace: String| async move {
            let postponed = this.index().followed.postpone_read(&namespace);
            if let Some(at) = postponed {
                this.read_at(&namespace, at);
            } else if let Err(cause) = this.reconcile_use(&namespace).await {
                tracing::warn!(namespace, cause, "what is in use could not be brought up to date");
                this.read_at(&namespace, Instant::now() + RETRY);
            }
        };
        scheduler(requests).for_each_concurrent(PARALLEL_NAMESPACES, read).await;
    }

    async fn reconcile_use(&self, namespace: &str) -> Result<(), String> {
        // Taken before the read, so that a write fails if its Anchor has learnt something newer.
        let anchors: Vec<_> = {
            let index = self.index();
            // Every namespace is read once the watches are current.
            index.followed_in(namespace).filter(|_| index.followed.watched_since.is_some()).cloned().collect()
        };
        if anchors.is_empty() {
            return Ok(());
        }
        let usage = &self.cluster.usage_from_now(namespace).await?;
        let write = |anchor: Arc<CachedAnchor>| async move {
            let Some(next) = anchor.under(usage, &self.cluster) else { return Ok(()) };
            match tokio::time::timeout(RETRY, self.write(&anchor, &anchor.status.with_expiry(next))).await {
                Ok(Ok(())) => {}
                // Another replica or an admission was first.
                Ok(Err(kube::Error::Api(status))) if matches!(status.code, 404 | 409) => {
                    let is_for_a_run = anchor
                        .followed()
                        .and_then(|(_, it)| it.used_by.as_deref())
                        .is_some_and(User::is_a_run);
                    let at = self.index().followed.next_read(namespace, is_for_a_run);
                    self.read_at(namespace, at);
                }
                Ok(Err(error)) => return Err(cause(&error)),
                Err(_) => return Err("no answer in time".into()),
            }
            Ok(())
        };
        // One Anchor that cannot be written must not hold up the others.
        let written: Vec<_> =
            stream::iter(anchors).map(write).buffer_unordered(PARALLEL_WRITES).collect().await;
        written.into_iter().collect()
    }
}
