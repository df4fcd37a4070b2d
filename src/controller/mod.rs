//! The Anchor controller: watches that say which Anchors to reconcile, and workers that do.
//! All state is in the Anchors, so every replica runs one and no leader is elected.

mod admit;
pub mod events;
mod expiry;
mod followed;
mod guard;
mod index;
mod reconcile;
mod store;
mod tombstones;
mod users;

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures::{StreamExt, channel::mpsc};
use kube::{
    Api,
    runtime::scheduler::{ScheduleRequest, scheduler},
};
use tokio::{sync::watch, time::Instant};

use self::index::{CachedAnchor, Index, Key, KindKey};
use crate::{
    anchor::{Anchor, RegistrationEpoch, Role, State},
    cluster::{Change, Cluster, Metadata, changes, in_pages_of},
    kinds::Kind,
    metrics::Metrics,
    policy::Policy,
    tasks,
    values::{OwnerId, Presence},
};

const WORKERS: usize = 16;
const PAGE_SIZE: u32 = 200;

pub struct Controller {
    cluster: Arc<Cluster>,
    policy: watch::Receiver<Arc<Policy>>,
    /// `None` while the webhooks are not registered. Nothing is deleted then.
    epoch: watch::Receiver<Option<RegistrationEpoch>>,
    /// When `epoch` last changed.
    registered_at: watch::Sender<Instant>,
    metrics: Arc<Metrics>,
    index: Mutex<Index>,
    queue: mpsc::UnboundedSender<ScheduleRequest<Key>>,
    /// The namespaces in which to read what is in use.
    namespace_queue: mpsc::UnboundedSender<ScheduleRequest<String>>,
    follows_use: watch::Sender<bool>,
}

impl Controller {
    pub fn start(
        cluster: Arc<Cluster>,
        policy: watch::Receiver<Arc<Policy>>,
        epoch: watch::Receiver<Option<RegistrationEpoch>>,
        metrics: Arc<Metrics>,
    ) -> Arc<Self> {
        let (queue, requests) = mpsc::unbounded();
        let (namespace_queue, namespaces) = mpsc::unbounded();
        let follows_use = watch::Sender::new(false);
        let (registered_at, index) = (watch::Sender::new(Instant::now()), Mutex::default());
        let controller = Arc::new(Self {
            cluster,
            policy,
            epoch,
            registered_at,
            metrics,
            index,
            queue,
            namespace_queue,
            follows_use,
        });
        let follow = |(role, namespaced): (Role, bool)| {
            let (listed, is_listed) = watch::channel(false);
            let task = format!("watch of {}", role.api_resource(namespaced).plural);
            tasks::spawn(task, Arc::clone(&controller).follow_anchors(role, namespaced, listed));
            is_listed
        };
        let listed =
            Role::ALL.into_iter().flat_map(|role| [(role, true), (role, false)]).map(follow).collect();
        tasks::spawn("Anchor requeue", Arc::clone(&controller).follow_conditions());
        tasks::spawn("Anchor workers", Arc::clone(&controller).work(requests, listed));
        tasks::spawn("reads of what is in use", Arc::clone(&controller).read_namespaces(namespaces));
        controller
    }

    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    fn index(&self) -> MutexGuard<'_, Index> {
        self.index.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn enqueue(&self, keys: impl IntoIterator<Item = Key>, after: Duration) {
        let run_at = Instant::now() + after;
        for message in keys {
            let _ = self.queue.unbounded_send(ScheduleRequest { message, run_at });
        }
    }

    async fn work(
        self: Arc<Self>,
        requests: mpsc::UnboundedReceiver<ScheduleRequest<Key>>,
        listed: Vec<watch::Receiver<bool>>,
    ) {
        // With every Anchor known first, one list of a kind answers for all its owners.
        for mut is_listed in listed {
            let _ = is_listed.wait_for(|is_listed| *is_listed).await;
        }
        tasks::spawn("watch of users", Arc::clone(&self).follow_users());
        let this = &self;
        let reconcile = |key: Key| async move {
            this.index().watch_kinds(|kind| {
                let task = format!("watch of owners of kind {}.{}", kind.1, kind.0);
                tasks::spawn(task.trim_end_matches('.'), Arc::clone(this).follow_kind(kind))
            });
            if let Some(after) = this.reconcile(&key).await {
                this.enqueue([key], after);
            }
        };
        scheduler(requests).for_each_concurrent(WORKERS, reconcile).await;
    }

    async fn follow_anchors(self: Arc<Self>, role: Role, namespaced: bool, listed: watch::Sender<bool>) {
        let api = Api::<Anchor>::all_with(self.cluster.client.clone(), &role.api_resource(namespaced));
        let mut changes = changes(api, in_pages_of(PAGE_SIZE));
        let mut unseen = HashSet::new();
        while let Some(change) = changes.next().await {
            let mut index = self.index();
            match change {
                Change::Gap => {
                    unseen = index
                        .keys(|anchor| {
                            anchor.key.role() == role && anchor.key.namespace().is_some() == namespaced
                        })
                        .into_iter()
                        .collect()
                }
                Change::Put(anchor) => {
                    let key = Key::of(role, &anchor);
                    unseen.remove(&key);
                    let old = index.get(&key);
                    match CachedAnchor::new(key.clone(), anchor) {
                        Some(anchor) => index.put(anchor),
                        None => index.remove(&key),
                    }
                    if let Some(new) = index.get(&key) {
                        self.confirm_use(&mut index, old.as_deref(), &new);
                    }
                    self.enqueue([key], Duration::ZERO);
                }
                Change::Removed(anchor) => index.remove(&Key::of(role, &anchor)),
                Change::Listed => {
                    std::mem::take(&mut unseen).iter().for_each(|key| index.remove(key));
                    listed.send_replace(true);
                }
            }
            for state in State::ALL {
                self.metrics.set_anchors(state.name(), index.count_of(state));
            }
            self.metrics.set_expiring(index.count_expiring());
            let follows_use = !index.followed.is_empty();
            self.follows_use.send_if_modified(|it| std::mem::replace(it, follows_use) != follows_use);
        }
    }

    /// Requeues what a change of policy, namespace, scope or registration bears on.
    async fn follow_conditions(self: Arc<Self>) {
        let (mut policy, mut epoch) = (self.policy.clone(), self.epoch.clone());
        let (mut namespaces, mut scope) = (self.cluster.namespaces(), self.cluster.scope.subscribe());
        loop {
            let concerns_all = tokio::select! {
                Ok(()) = epoch.changed() => {
                    self.registered_at.send_replace(Instant::now());
                    true
                }
                Ok(()) = scope.changed() => true,
                Ok(()) = policy.changed() => false,
                Ok(()) = namespaces.changed() => false,
                else => return,
            };
            let may_be_held = |it: &CachedAnchor| {
                (it.key.role() == Role::Anchor && it.status.state == State::Leaving)
                    || it.status.expiry.as_ref().is_some_and(|expiry| expiry.held.is_some())
            };
            let keys = self.index().keys(|anchor| concerns_all || may_be_held(anchor));
            self.enqueue(keys, Duration::ZERO);
        }
    }

    /// Watches a kind at whichever version is served.
    async fn follow_kind(self: Arc<Self>, key: KindKey) {
        let mut catalog = self.cluster.catalog();
        loop {
            self.index().set_current(&key, false);
            let kind = catalog.borrow_and_update().get(&key.0, &key.1).cloned();
            let watch = async {
                match kind.as_ref().filter(|kind| self.cluster.settings.can_own(kind)) {
                    Some(kind) => self.watch_owners(&key, kind).await,
                    None => std::future::pending().await,
                }
            };
            let has_changed = async {
                catalog.wait_for(|catalog| catalog.get(&key.0, &key.1) != kind.as_ref()).await.is_ok()
            };
            tokio::select! {
                () = watch => return,
                has_changed = has_changed => if !has_changed { return },
            }
        }
    }

    async fn watch_owners(&self, key: &KindKey, kind: &Kind) {
        let mut changes = changes(self.cluster.metadata(kind, None), in_pages_of(PAGE_SIZE));
        while let Some(change) = changes.next().await {
            let mut index = self.index();
            let id = |owner: &Metadata| OwnerId::new(kind, owner.meta.namespace.as_deref(), owner.name());
            let keys = match change {
                Change::Gap => index.set_current(key, false),
                Change::Put(owner) => index.observe(&id(&owner), Presence::Exists(owner.living())),
                Change::Removed(owner) => index.observe(&id(&owner), Presence::Gone),
                Change::Listed => index.set_current(key, true),
            };
            self.enqueue(keys, Duration::ZERO);
        }
    }
}
