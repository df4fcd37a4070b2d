//! The controller's memory of the Anchors and tombstones whose object's use it follows.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use tokio::time::Instant;

use super::index::Key;

/// A read waits until the changes have paused, so that a rollout takes few however many objects it has.
const PAUSE: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(10);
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
    /// The first and the last of the other changes that wait for a read.
    changes: Option<(Instant, Instant)>,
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
        let Some(paced) = self.namespaces.get_mut(namespace) else { return now + PAUSE };
        if !is_for_a_run {
            paced.changes.get_or_insert((now, now)).1 = now;
            return now + PAUSE;
        }
        let at = match paced.read_for_a_run {
            Some(at) if at > now => at,
            Some(at) => (at + PAUSE_FOR_RUNS).max(now + PAUSE),
            None => now + PAUSE,
        };
        *paced.read_for_a_run.insert(at)
    }

    /// When to try again if changes are still coming in. Otherwise the read has to begin now.
    pub fn postpone_read(&mut self, namespace: &str) -> Option<Instant> {
        let waiting = &mut self.namespaces.get_mut(namespace)?.changes;
        let at = waiting
            .map(|(first, last)| (last + PAUSE).min(first + LONGEST_WAIT))
            .filter(|at| *at > Instant::now());
        waiting.take_if(|_| at.is_none());
        at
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

    #[test]
    fn a_read_waits_for_a_pause_but_not_for_ever() {
        let mut followed = Followed::default();
        followed.set(&Key::new(Role::Anchor, Some("shop"), "a"), true);
        let mut postponed = |changes| {
            followed.namespaces.get_mut("shop").unwrap().changes = Some(changes);
            followed.postpone_read("shop")
        };
        let (now, hour) = (Instant::now(), Duration::from_secs(3600));
        assert_eq!(postponed((now + hour, now + hour)), Some(now + hour + PAUSE));
        assert_eq!(postponed((now - PAUSE, now - PAUSE)), None);
        assert_eq!(postponed((now - LONGEST_WAIT, now + hour)), None);
    }
}
