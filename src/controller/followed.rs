//! The controller's memory of the Anchors and tombstones whose object's use it follows.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use tokio::time::Instant;

use super::index::Key;

/// Gathers the events of one rollout into few reads.
const PAUSE: Duration = Duration::from_millis(500);
const PAUSE_FOR_RUNS: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Followed {
    namespaces: HashMap<String, InNamespace>,
    /// Users that a watch has shown, until the Anchor has them.
    sightings: HashMap<Key, String>,
    /// Since when the watches of all users' kinds have had no gap.
    pub watched_since: Option<Instant>,
}

#[derive(Default)]
struct InNamespace {
    keys: BTreeSet<Key>,
    /// When the last read that a Pod or Job caused began, or is to.
    read_for_a_run: Option<Instant>,
}

impl Followed {
    pub fn is_empty(&self) -> bool {
        self.namespaces.is_empty()
    }

    pub fn namespaces(&self) -> impl Iterator<Item = &String> {
        self.namespaces.keys()
    }

    pub fn keys_in(&self, namespace: &str) -> impl Iterator<Item = &Key> {
        self.namespaces.get(namespace).into_iter().flat_map(|it| &it.keys)
    }

    pub fn set(&mut self, key: &Key, is_followed: bool) {
        let Some(namespace) = key.namespace() else { return };
        if is_followed {
            self.namespaces.entry(namespace.into()).or_default().keys.insert(key.clone());
            return;
        }
        self.sightings.remove(key);
        if self.namespaces.get_mut(namespace).is_some_and(|it| it.keys.remove(key) && it.keys.is_empty()) {
            self.namespaces.remove(namespace);
        }
    }

    /// When to read the namespace for a change that has just come. Pods and Jobs come and go all day, so
    /// together they cause one read a minute.
    pub fn next_read(&mut self, namespace: &str, is_for_a_run: bool) -> Instant {
        let now = Instant::now();
        let Some(paced) = self.namespaces.get_mut(namespace).filter(|_| is_for_a_run) else {
            return now + PAUSE;
        };
        let at = match paced.read_for_a_run {
            Some(at) if at > now => at,
            Some(at) => (at + PAUSE_FOR_RUNS).max(now + PAUSE),
            None => now + PAUSE,
        };
        *paced.read_for_a_run.insert(at)
    }

    pub fn sight(&mut self, key: Key, user: String) {
        self.sightings.insert(key, user);
    }

    pub fn sighting(&self, key: &Key) -> Option<String> {
        self.sightings.get(key).cloned()
    }

    pub fn forget_sighting(&mut self, key: &Key) {
        self.sightings.remove(key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::anchor::Role;

    #[test]
    fn pods_cause_one_read_a_minute_and_hold_up_no_rollouts() {
        let mut followed = Followed::default();
        followed.set(&Key::new(Role::Anchor, Some("shop"), "a"), true);
        let last = Instant::now();
        followed.namespaces.get_mut("shop").unwrap().read_for_a_run = Some(last);
        for _ in 0..3 {
            assert_eq!(followed.next_read("shop", true), last + PAUSE_FOR_RUNS);
        }
        assert!(followed.next_read("shop", false) <= Instant::now() + PAUSE);
    }
}
