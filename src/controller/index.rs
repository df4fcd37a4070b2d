//! The controller's memory: the Anchors, and what the watches show of the owners that they name.
//! It says when to look. Every write rests on a live read.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use tokio::task::AbortHandle;

use super::followed::Followed;
use crate::{
    anchor::{Anchor, AnchorSpec, AnchorStatus, Expiry, ExpiryStatus, Role, State},
    cluster::Cluster,
    names,
    usage::Usage,
    values::{OwnerId, Presence},
};

/// Names an Anchor or a tombstone.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Key(Arc<(Option<String>, String, Role)>);

impl Key {
    pub fn new(role: Role, namespace: Option<&str>, name: &str) -> Self {
        Self(Arc::new((namespace.map(Into::into), name.into(), role)))
    }

    pub fn of(role: Role, anchor: &Anchor) -> Self {
        Self::new(role, anchor.metadata.namespace.as_deref(), anchor.metadata.name.as_deref().unwrap_or(""))
    }

    pub fn namespace(&self) -> Option<&str> {
        self.0.0.as_deref()
    }

    pub fn name(&self) -> &str {
        &self.0.1
    }

    pub fn role(&self) -> Role {
        self.0.2
    }
}

/// An Anchor or a tombstone, without the metadata that the controller has no use for.
pub(super) struct CachedAnchor {
    pub key: Key,
    pub uid: String,
    pub resource_version: String,
    pub created: Timestamp,
    pub has_orphan_finalizer: bool,
    pub other_finalizers: Box<[String]>,
    /// For a tombstone, when the notice was given that ran in full before its Anchor was deleted.
    pub expired_by: Option<Timestamp>,
    pub spec: AnchorSpec,
    pub status: AnchorStatus,
}

impl CachedAnchor {
    /// `None` for a terminating Anchor, which is neither referenced nor written.
    pub fn new(key: Key, anchor: Anchor) -> Option<Self> {
        let (orphan, others): (Vec<_>, Vec<_>) = anchor
            .metadata
            .finalizers
            .into_iter()
            .flatten()
            .partition(|name| name == names::ORPHAN_FINALIZER);
        anchor.metadata.deletion_timestamp.is_none().then(|| Self {
            key,
            uid: anchor.metadata.uid.unwrap_or_default(),
            resource_version: anchor.metadata.resource_version.unwrap_or_default(),
            created: anchor.metadata.creation_timestamp.map(|time| time.0).unwrap_or_default(),
            has_orphan_finalizer: !orphan.is_empty(),
            other_finalizers: others.into(),
            expired_by: anchor.metadata.annotations.and_then(|all| all.get(names::EXPIRED_BY)?.parse().ok()),
            spec: anchor.spec,
            status: anchor.status.unwrap_or_default(),
        })
    }

    /// The name of the Namespace whose deadline it holds.
    fn expiring_namespace(&self) -> Option<&str> {
        let expiry = self.spec.expiry.as_ref().filter(|expiry| expiry.object.is_namespace())?;
        Some(expiry.name(self.status.expiry.as_deref()))
    }

    /// Its deadline, if that depends on whether its object is in use.
    pub fn followed(&self) -> Option<(&Expiry, &ExpiryStatus)> {
        let terms = self.spec.expiry.as_deref().zip(self.status.expiry.as_deref());
        terms.filter(|(expiry, status)| expiry.unused.is_some() && status.withdrawn_at.is_none())
    }

    /// The status of its deadline, if this read of its namespace changes that.
    pub fn under(&self, usage: &Usage, cluster: &Cluster) -> Option<ExpiryStatus> {
        let (expiry, status) = self.followed()?;
        let user = usage.user_of(&expiry.target(status)?).map(|user| cluster.name_user(user));
        Some(expiry.used(status, user, Timestamp::now())).filter(|next| next != status)
    }

    /// Nothing references a tombstone, so it needs none.
    pub fn lacks_orphan_finalizer(&self) -> bool {
        self.key.role() == Role::Anchor && !self.has_orphan_finalizer
    }
}

/// An owner's group and kind.
pub(super) type KindKey = (String, String);

fn kind_key(owner: &OwnerId) -> KindKey {
    (owner.group.clone(), owner.kind.clone())
}

#[derive(Default)]
struct OwnerEntry {
    /// `None` until a watch or a live read has shown it.
    cached: Option<CachedOwner>,
    /// The watch showed its removal, and so would have shown an orphaning one. That outlasts a later gap.
    was_removed: bool,
    anchors: BTreeSet<Key>,
}

struct CachedOwner {
    presence: Presence,
    /// Since when the owner has been in no better state to hold an Anchor than now.
    since: Instant,
    by_watch: bool,
}

#[derive(Default)]
struct KindWatch {
    owners: usize,
    is_current: bool,
    task: Option<AbortHandle>,
}

pub(super) enum Hint {
    /// A watch has yet to catch up, and will ask for another look when it has.
    Later,
    Unseen,
    Seen(Vec<Presence>),
}

#[derive(Default)]
pub(super) struct Index {
    anchors: HashMap<Key, Arc<CachedAnchor>>,
    owners: HashMap<OwnerId, OwnerEntry>,
    kinds: HashMap<KindKey, KindWatch>,
    per_namespace: HashMap<Option<String>, usize>,
    per_state: [usize; 3],
    expiring: usize,
    /// When each notice was given, and since when this replica has seen it.
    notices: HashMap<Key, (Timestamp, Instant)>,
    /// The Anchors and tombstones of each Namespace that has a deadline.
    namespace_deadlines: HashMap<String, BTreeSet<Key>>,
    last_written: HashMap<Key, Instant>,
    /// The UIDs of owners that a watch showed to be orphaning, until the Anchor has them.
    orphanings: HashMap<Key, String>,
    pub followed: Followed,
}

impl Index {
    pub fn get(&self, key: &Key) -> Option<Arc<CachedAnchor>> {
        self.anchors.get(key).cloned()
    }

    pub fn keys(&self, wanted: impl Fn(&CachedAnchor) -> bool) -> Vec<Key> {
        self.anchors.values().filter(|anchor| wanted(anchor)).map(|anchor| anchor.key.clone()).collect()
    }

    pub fn anchors_of(&self, id: &OwnerId) -> Vec<Key> {
        self.owners.get(id).into_iter().flat_map(|owner| &owner.anchors).cloned().collect()
    }

    pub fn followed_in(&self, namespace: &str) -> impl Iterator<Item = &Arc<CachedAnchor>> {
        self.followed.keys_in(namespace).filter_map(|key| self.anchors.get(key))
    }

    pub fn count_in(&self, namespace: Option<&str>) -> usize {
        self.per_namespace.get(&namespace.map(Into::into)).copied().unwrap_or(0)
    }

    pub fn count_of(&self, state: State) -> usize {
        self.per_state[state as usize]
    }

    pub fn count_expiring(&self) -> usize {
        self.expiring
    }

    pub fn deadlines_of(&self, namespace: &str) -> Vec<Key> {
        self.namespace_deadlines.get(namespace).into_iter().flatten().cloned().collect()
    }

    /// For how long this replica has seen the notice that was given at this time.
    pub fn noticed_for(&self, key: &Key, at: &MicroTime) -> Duration {
        let notice = self.notices.get(key).filter(|(given, _)| *given == at.0);
        notice.map_or(Duration::ZERO, |(_, since)| since.elapsed())
    }

    pub fn put(&mut self, mut anchor: CachedAnchor) {
        match self.anchors.get(&anchor.key).cloned() {
            Some(old) if old.spec == anchor.spec => {
                self.count(&old, -1);
                anchor.key = old.key.clone();
            }
            _ => {
                self.remove(&anchor.key);
                self.link(&anchor);
            }
        }
        self.count(&anchor, 1);
        self.followed.set(&anchor.key, anchor.followed().is_some());
        match anchor.status.expiry.as_ref().and_then(|expiry| expiry.noticed_at.as_ref()) {
            Some(at) if self.notices.get(&anchor.key).is_some_and(|(given, _)| *given == at.0) => {}
            Some(at) => _ = self.notices.insert(anchor.key.clone(), (at.0, Instant::now())),
            None => _ = self.notices.remove(&anchor.key),
        }
        self.anchors.insert(anchor.key.clone(), Arc::new(anchor));
    }

    /// Enters an Anchor in the tallies, or takes it out. Tombstones count neither in the metrics nor towards the limit.
    fn count(&mut self, anchor: &CachedAnchor, change: isize) {
        if let Some(name) = anchor.expiring_namespace() {
            let keys = self.namespace_deadlines.entry(name.into()).or_default();
            if change > 0 {
                keys.insert(anchor.key.clone());
            } else if keys.remove(&anchor.key) && keys.is_empty() {
                self.namespace_deadlines.remove(name);
            }
        }
        if anchor.key.role() != Role::Anchor {
            return;
        }
        let namespace = &anchor.key.0.0;
        let in_namespace = self.per_namespace.entry(namespace.clone()).or_default();
        for count in [&mut self.per_state[anchor.status.state as usize], in_namespace] {
            *count = count.saturating_add_signed(change);
        }
        if anchor.status.is_expiring() {
            self.expiring = self.expiring.saturating_add_signed(change);
        }
        if self.per_namespace.get(namespace) == Some(&0) {
            self.per_namespace.remove(namespace);
        }
    }

    fn link(&mut self, anchor: &CachedAnchor) {
        for id in &anchor.spec.owners {
            let owner = self.owners.entry(id.clone()).or_default();
            if owner.anchors.is_empty() {
                self.kinds.entry(kind_key(id)).or_default().owners += 1;
            }
            owner.anchors.insert(anchor.key.clone());
        }
    }

    /// Also forgets the owners, and ends the watches, that no other Anchor needs.
    pub fn remove(&mut self, key: &Key) {
        let Some(anchor) = self.anchors.remove(key) else { return };
        self.last_written.remove(key);
        self.orphanings.remove(key);
        self.notices.remove(key);
        self.followed.set(key, false);
        self.count(&anchor, -1);
        for id in &anchor.spec.owners {
            if self
                .owners
                .get_mut(id)
                .is_some_and(|owner| owner.anchors.remove(key) && owner.anchors.is_empty())
            {
                self.owners.remove(id);
                let kind = kind_key(id);
                if self.kinds.get_mut(&kind).is_some_and(|watch| count_down(&mut watch.owners)) {
                    self.kinds.remove(&kind).and_then(|watch| watch.task).inspect(|task| task.abort());
                }
            }
        }
    }

    /// Starts a watch for each named kind that has none.
    pub fn watch_kinds(&mut self, start: impl Fn(KindKey) -> AbortHandle) {
        for (kind, watch) in &mut self.kinds {
            watch.task.get_or_insert_with(|| start(kind.clone()));
        }
    }

    /// Notes whether a kind's watch is current, and returns the Anchors that it concerns.
    pub fn set_current(&mut self, kind: &KindKey, is_current: bool) -> Vec<Key> {
        let Some(watch) = self.kinds.get_mut(kind) else { return Vec::new() };
        watch.is_current = is_current;
        let mut keys = Vec::new();
        for (_, owner) in self.owners.iter_mut().filter(|(id, _)| (&id.group, &id.kind) == (&kind.0, &kind.1))
        {
            // A live read from before the list is older than it, and no event would correct it.
            owner.cached.take_if(|cached| !is_current || !cached.by_watch);
            keys.extend(owner.anchors.iter().cloned());
        }
        keys
    }

    /// Takes in a watch's event, and returns the Anchors that it is news to.
    pub fn observe(&mut self, id: &OwnerId, presence: Presence) -> Vec<Key> {
        let Some(owner) = self.owners.get_mut(id) else { return Vec::new() };
        owner.was_removed = presence == Presence::Gone;
        let before = owner.cached.take();
        let is_news = before.as_ref().is_none_or(|before| before.presence != presence);
        let unbroken = before.filter(|before| match (&before.presence, &presence) {
            (Presence::Exists(then), Presence::Exists(now)) => {
                then.uid == now.uid && then.prune_below <= now.prune_below
            }
            _ => !is_news,
        });
        // The owner may be gone before a worker gets to read it live.
        if let Presence::Exists(living) = &presence
            && living.orphaning
            && is_news
        {
            self.orphanings.extend(owner.anchors.iter().map(|key| (key.clone(), living.uid.clone())));
        }
        let since = unbroken.map_or_else(Instant::now, |before| before.since);
        owner.cached = Some(CachedOwner { presence, since, by_watch: true });
        owner.anchors.iter().filter(|_| is_news).cloned().collect()
    }

    /// Takes in live reads. They never replace an event, which may be newer.
    pub fn learn(&mut self, ids: &[OwnerId], presences: &[Presence]) {
        for (id, presence) in
            ids.iter().zip(presences).filter(|(_, presence)| !matches!(presence, Presence::Unknown(_)))
        {
            if let Some(owner) = self.owners.get_mut(id) {
                owner.was_removed &= *presence == Presence::Gone;
                owner.cached.get_or_insert_with(|| CachedOwner {
                    presence: presence.clone(),
                    since: Instant::now(),
                    by_watch: false,
                });
            }
        }
    }

    pub fn hint(&self, ids: &[OwnerId]) -> Hint {
        if !ids.iter().all(|id| self.is_current(id)) {
            return Hint::Later;
        }
        let seen: Option<_> = ids.iter().map(|id| Some(self.cached(id)?.presence.clone())).collect();
        seen.map_or(Hint::Unseen, Hint::Seen)
    }

    /// For how long this replica has watched, without a gap, no owner hold. Live reads of several owners are
    /// no snapshot, and can miss them all while they take turns.
    pub fn unheld_for(&self, spec: &AnchorSpec, status: &AnchorStatus) -> Option<Duration> {
        let unheld_for = |id| {
            let cached = self.cached(id).filter(|_| self.is_current(id))?;
            let holds = cached.presence.living().is_some_and(|it| status.is_kept_by(spec, it.prune_below));
            (!holds).then(|| cached.since.elapsed())
        };
        spec.owners.iter().map(unheld_for).min()?
    }

    pub fn saw_removal(&self, id: &OwnerId) -> bool {
        self.owners.get(id).is_some_and(|owner| owner.was_removed)
    }

    pub fn orphaning(&self, key: &Key) -> Option<String> {
        self.orphanings.get(key).cloned()
    }

    pub fn forget_orphaning(&mut self, key: &Key, uid: &str) {
        if self.orphanings.get(key).is_some_and(|pending| pending == uid) {
            self.orphanings.remove(key);
        }
    }

    fn cached(&self, id: &OwnerId) -> Option<&CachedOwner> {
        self.owners.get(id)?.cached.as_ref()
    }

    fn is_current(&self, id: &OwnerId) -> bool {
        self.kinds.get(&kind_key(id)).is_some_and(|watch| watch.is_current)
    }

    /// Replicas whose policies or flags differ can disagree about an Anchor. Each has its say once per `pause`.
    pub fn may_write_again(&mut self, key: &Key, pause: Duration) -> bool {
        let may = self.last_written.get(key).is_none_or(|last| last.elapsed() >= pause);
        if may && self.anchors.contains_key(key) {
            self.last_written.insert(key.clone(), Instant::now());
        }
        may
    }
}

/// Returns whether the count has reached zero.
fn count_down(count: &mut usize) -> bool {
    *count = count.saturating_sub(1);
    *count == 0
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{anchor::spec, values::Living};

    fn put(index: &mut Index, spec: &AnchorSpec) -> Key {
        let anchor = spec.to_anchor(Some("ns"), AnchorStatus::default());
        let key = Key::of(Role::Anchor, &anchor);
        index.put(CachedAnchor::new(key.clone(), anchor).unwrap());
        key
    }

    #[test]
    fn an_owner_leads_to_the_anchors_that_name_it_and_to_no_other() {
        let mut index = Index::default();
        let [one, both, _] = [&["a"][..], &["a", "b"], &["b"]].map(|names| put(&mut index, &spec(names)));
        let owner = &spec(&["a"]).owners[0];
        assert_eq!(BTreeSet::from_iter(index.anchors_of(owner)), [one.clone(), both.clone()].into());
        index.remove(&one);
        assert_eq!(index.anchors_of(owner), [both]);
    }

    #[test]
    fn of_what_was_seen_in_a_gap_only_the_list_counts() {
        let (mut index, spec) = (Index::default(), spec(&["listed", "read"]));
        put(&mut index, &spec);
        let (listed, read) = spec.owners.split_at(1);
        let (kind, alive) = (kind_key(&listed[0]), Presence::Exists(Living::default()));
        index.set_current(&kind, false);
        index.learn(read, std::slice::from_ref(&alive));
        index.observe(&listed[0], alive);
        index.set_current(&kind, true);
        assert!(matches!(index.hint(listed), Hint::Seen(_)));
        assert!(
            matches!(index.hint(read), Hint::Unseen)
                && index.unheld_for(&spec, &AnchorStatus::default()).is_none()
        );
    }

    #[test]
    fn no_time_counts_while_the_watch_shows_an_owner_that_holds() {
        let (mut index, spec) = (Index::default(), spec(&["blue", "green"]));
        put(&mut index, &spec);
        let [blue, green] = [&spec.owners[0], &spec.owners[1]];
        index.set_current(&kind_key(blue), true);
        index.observe(blue, Presence::Gone);
        index.observe(green, Presence::Exists(Living::default()));
        index.learn(&spec.owners, &[Presence::Gone, Presence::Gone]);
        assert!(index.unheld_for(&spec, &AnchorStatus::default()).is_none());
        index.observe(green, Presence::Gone);
        assert!(index.unheld_for(&spec, &AnchorStatus::default()).is_some());
    }
}
