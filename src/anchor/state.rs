//! An Anchor's state machine. It is pure.
//!
//! ```text
//! Waiting --an owner holds--> Bound --none holds--> Leaving --delay over--> deleted
//!                               ^---an owner holds----'
//! ```

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

use super::{AnchorSpec, AnchorStatus, ExpiryStatus, State};
use crate::values::{Living, OwnerId, Presence};

/// Names a stretch of time in which the webhook saw every orphaning delete.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RegistrationEpoch(pub String);

/// What makes an object due.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trigger {
    OwnersGone,
    /// An owner exists, but its `prune-below` is above the apply number.
    Pruned,
    Expired,
    Unused,
    /// Kubernetes' TTL controller deletes a Job by the TTL that we set.
    JobFinished,
}

impl Trigger {
    pub const ALL: [Self; 5] =
        [Self::OwnersGone, Self::Pruned, Self::Expired, Self::Unused, Self::JobFinished];

    pub fn code(self) -> &'static str {
        match self {
            Self::OwnersGone => "owners-gone",
            Self::Pruned => "pruned",
            Self::Expired => "expired",
            Self::Unused => "unused",
            Self::JobFinished => "job-finished",
        }
    }

    /// Whether it is a term of the object's own Anchor, and not about owners.
    pub fn is_a_deadline(self) -> bool {
        matches!(self, Self::Expired | Self::Unused)
    }
}

/// What was seen of the owners, in the order of the spec.
pub struct Observation<'a> {
    pub owners: &'a [Presence],
    /// `None` while the webhooks are not registered.
    pub epoch: Option<&'a RegistrationEpoch>,
    pub now: Timestamp,
}

impl Observation<'_> {
    fn living(&self) -> impl Iterator<Item = &Living> {
        self.owners.iter().filter_map(Presence::living)
    }

    pub fn is_unsure(&self) -> bool {
        self.owners.is_empty() || self.owners.iter().any(|owner| matches!(owner, Presence::Unknown(_)))
    }

    /// Why an Anchor that no owner keeps is due.
    pub fn trigger(&self) -> Trigger {
        if self.living().next().is_some() { Trigger::Pruned } else { Trigger::OwnersGone }
    }

    /// Which owners went, and how.
    fn departure(&self, spec: &AnchorSpec) -> String {
        let describe = |(owner, presence): (&OwnerId, &Presence)| match presence {
            Presence::Exists(Living { prune_below: Some(below), .. }) => {
                format!("{owner} prunes below {below}")
            }
            _ => format!("{owner} is gone"),
        };
        spec.owners.iter().zip(self.owners).map(describe).collect::<Vec<_>>().join(", ")
    }
}

impl AnchorSpec {
    fn is_pruned_by(&self, prune_below: Option<i64>) -> bool {
        self.apply_number.zip(prune_below).is_some_and(|(number, below)| number < below)
    }

    /// One owner, or all at once, has existed by the time that the Anchor is Bound.
    fn binds_before_all_are_seen(&self) -> bool {
        self.owners.len() > 1 && !self.binds_to_all
    }
}

impl AnchorStatus {
    pub fn new(spec: &AnchorSpec, now: Timestamp) -> Self {
        let mut status = Self { owners: Some(OwnerId::list(&spec.owners)), ..Self::default() };
        status.wait("no owner holds it yet", now);
        status
    }

    /// One column shows what holds either the owners' part or the deadline back.
    pub fn with_expiry(&self, expiry: ExpiryStatus) -> Self {
        let for_the_owners = self.held.clone().filter(|held| Some(held) != self.held_expiry());
        Self { held: for_the_owners.or(expiry.held.clone()), expiry: Some(Box::new(expiry)), ..self.clone() }
    }

    fn held_expiry(&self) -> Option<&String> {
        self.expiry.as_ref()?.held.as_ref()
    }

    /// Whether its object has had the notice of its deadline.
    pub fn is_expiring(&self) -> bool {
        self.expiry.as_ref().is_some_and(|it| it.noticed_at.is_some() && it.withdrawn_at.is_none())
    }

    /// Whether an existing owner with this `prune-below` keeps the Anchor.
    pub fn is_kept_by(&self, spec: &AnchorSpec, prune_below: Option<i64>) -> bool {
        !spec.is_pruned_by(prune_below) || prune_below <= self.rolled_back
    }

    /// The owners that have never been seen to exist, and may be misspelt.
    pub fn unseen<'a>(&self, spec: &'a AnchorSpec) -> Vec<&'a OwnerId> {
        let owners = spec.owners.iter().filter(|_| spec.binds_before_all_are_seen());
        owners.filter(|owner| !self.seen.contains(&owner.key())).collect()
    }

    /// The status after this observation.
    pub fn step(&self, spec: &AnchorSpec, seen: &Observation) -> Self {
        let mut next = self.clone();
        if spec.owners.is_empty() {
            if next.state != State::Bound && spec.expiry.is_some() {
                next.enter(State::Bound, None, seen.now);
            }
            return next;
        }
        next.take_in(spec, seen);
        let is_kept = match next.state {
            State::Waiting => {
                next.binding(spec, seen) >= if spec.binds_to_all { spec.owners.len() } else { 1 }
            }
            _ => seen.living().any(|owner| next.is_kept_by(spec, owner.prune_below)),
        };
        let is_other_epoch = seen.epoch.is_some_and(|epoch| next.installation.as_ref() != Some(&epoch.0));
        let unseen = next.unseen(spec);
        match next.state {
            state if is_kept => {
                if state != State::Bound {
                    next.enter(State::Bound, None, seen.now);
                }
                next.held = next.held_expiry().cloned();
                // An owner that is terminating already may have been orphaned unseen.
                let epoch = seen.epoch.filter(|_| next.binding(spec, seen) > 0);
                next.installation = epoch.map(|epoch| epoch.0.clone()).or(next.installation);
            }
            State::Waiting => {}
            // The delay starts over once the owners are seen to be gone again.
            _ if seen.is_unsure() => {
                (next.delete_at, next.held) = (None, Some("an owner cannot be read".into()))
            }
            _ if is_other_epoch => next.wait(
                "the owners went while our webhooks were missing or failed open, perhaps by an orphaning delete",
                seen.now,
            ),
            _ if !unseen.is_empty() => {
                next.wait(&format!("{} has never been seen to exist", unseen[0]), seen.now);
                next.held = Some("an owner has never been seen".into());
            }
            State::Leaving if next.delete_at.is_some() => {}
            State::Bound | State::Leaving => {
                next.enter(State::Leaving, Some(seen.departure(spec)), seen.now);
                let delay = SignedDuration::from_secs(spec.delay_seconds.into());
                next.delete_at = seen.now.checked_add(delay).ok().map(MicroTime);
            }
        }
        next
    }

    /// Notes what the observation shows of each owner, and forgets what no longer bears on any.
    fn take_in(&mut self, spec: &AnchorSpec, seen: &Observation) {
        // A backup tool restores an Anchor without its status.
        self.owners.get_or_insert_with(|| OwnerId::list(&spec.owners));
        let existing =
            spec.owners.iter().zip(seen.owners).filter(|(_, presence)| presence.living().is_some());
        for key in existing.filter(|_| spec.binds_before_all_are_seen()).map(|(owner, _)| owner.key()) {
            if !self.seen.contains(&key) {
                self.seen.push(key);
            }
        }
        // The orphan finalizer shows a delete that did not pass through admission.
        for owner in seen.living().filter(|owner| owner.orphaning) {
            self.orphan(&owner.uid, seen.now);
        }
        if !seen.is_unsure() {
            self.orphaned.retain(|uid| seen.living().any(|owner| owner.uid == *uid));
            self.rolled_back.take_if(|_| !seen.living().any(|owner| spec.is_pruned_by(owner.prune_below)));
        }
    }

    /// How many owners could take on a new dependent.
    fn binding(&self, spec: &AnchorSpec, seen: &Observation) -> usize {
        let binds = |owner: &&Living| {
            self.is_kept_by(spec, owner.prune_below)
                && !owner.terminating
                && !self.orphaned.contains(&owner.uid)
        };
        seen.living().filter(binds).count()
    }

    /// The status once a new dependent references the Anchor. It must not go with owners that were
    /// gone or terminating before it came.
    pub fn admit(&self, spec: &AnchorSpec, seen: &Observation) -> Self {
        let mut next = self.step(spec, seen);
        if next.state != State::Waiting && !spec.owners.is_empty() && next.binding(spec, seen) == 0 {
            next.wait("a new dependent came while its owners were gone or terminating", seen.now);
        }
        let Some(expiry) = &spec.expiry else { return next };
        next.with_expiry(
            self.expiry.as_ref().map_or(expiry.start(seen.now), |it| expiry.restart(it, seen.now)),
        )
    }

    /// Notes that the owner with this UID is deleted, but its dependents are to stay.
    pub fn orphan(&mut self, uid: &str, now: Timestamp) {
        if !self.orphaned.iter().any(|known| known == uid) {
            self.orphaned.push(uid.into());
            self.wait("an owner was deleted with its dependents orphaned", now);
        }
    }

    /// Calls off the pruning by an owner whose `prune-below` is this.
    pub fn roll_back(&mut self, spec: &AnchorSpec, prune_below: i64) {
        if !self.is_kept_by(spec, Some(prune_below)) {
            self.rolled_back = Some(prune_below);
        }
    }

    pub fn wait(&mut self, why: &str, now: Timestamp) {
        self.enter(State::Waiting, Some(why.into()), now);
    }

    /// How long until a Leaving Anchor is due; zero once it is.
    pub fn time_left(&self, now: Timestamp) -> Option<Duration> {
        let at = self.delete_at.as_ref().filter(|_| self.state == State::Leaving)?;
        Some(at.0.duration_since(now).try_into().unwrap_or_default())
    }

    fn enter(&mut self, state: State, message: Option<String>, now: Timestamp) {
        (self.state, self.message, self.since) = (state, message, Some(MicroTime(now)));
        (self.delete_at, self.held) = (None, self.held_expiry().cloned());
    }
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use super::{super::resource::tests::spec, State::*, *};
    use Presence::Gone;

    fn alive(uid: &str) -> Presence {
        Presence::Exists(Living { uid: uid.into(), ..Living::default() })
    }

    fn terminating(orphaning: bool) -> Presence {
        Presence::Exists(Living { uid: "a".into(), terminating: true, orphaning, prune_below: None })
    }

    fn unknown() -> Presence {
        Presence::Unknown("403".into())
    }

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn observed(owners: &[Presence], second: i64) -> Observation<'_> {
        static FIRST: LazyLock<RegistrationEpoch> = LazyLock::new(|| RegistrationEpoch("first".into()));
        Observation { owners, epoch: Some(&FIRST), now: at(second) }
    }

    /// The status after one observation a second, from second 0 on.
    fn after(spec: &AnchorSpec, observations: &[&[Presence]]) -> AnchorStatus {
        let step = |status: AnchorStatus, (second, owners): (i64, &&[Presence])| {
            status.step(spec, &observed(owners, second))
        };
        (0..).zip(observations).fold(AnchorStatus::new(spec, at(0)), step)
    }

    #[test]
    fn it_leaves_only_after_an_owner_has_held_and_the_delay_is_over() {
        let spec = spec(&["a"]);
        assert_eq!(after(&spec, &[&[Gone], &[Gone]]).state, Waiting);
        let leaving = after(&spec, &[&[alive("a")], &[Gone], &[Gone]]);
        assert_eq!(leaving.time_left(at(60)), Some(Duration::from_secs(1)));
        assert_eq!(leaving.time_left(at(99)), Some(Duration::ZERO));
        assert_eq!(leaving.message.unwrap(), "Service ns/a is gone");
    }

    #[test]
    fn an_owner_that_comes_back_binds_it_again() {
        let status = after(&spec(&["a"]), &[&[alive("a")], &[Gone], &[alive("new")]]);
        assert_eq!((status.state, status.delete_at), (Bound, None));
    }

    #[test]
    fn any_one_of_several_owners_holds() {
        let spec = spec(&["a", "b"]);
        assert_eq!(after(&spec, &[&[alive("a"), Gone], &[Gone, alive("b")]]).state, Bound);
        assert_eq!(after(&spec, &[&[alive("a"), Gone], &[Gone, alive("b")], &[Gone, Gone]]).state, Leaving);
    }

    #[test]
    fn it_waits_for_an_owner_that_has_never_been_seen() {
        let status = after(&spec(&["a", "misspelt"]), &[&[alive("a"), Gone], &[Gone, Gone]]);
        assert_eq!(status.state, Waiting);
        assert_eq!(status.message.unwrap(), "Service ns/misspelt has never been seen to exist");
    }

    #[test]
    fn a_rollback_calls_off_this_pruning_but_not_the_next() {
        let spec = AnchorSpec { apply_number: Some(1), ..spec(&["a"]) };
        let below = |number| [Presence::Exists(Living { prune_below: Some(number), ..Living::default() })];
        let mut status = after(&spec, &[&[alive("a")], &below(2)]);
        status.roll_back(&spec, 2);
        let status = status.step(&spec, &observed(&below(2), 2));
        assert_eq!([status.state, status.step(&spec, &observed(&below(3), 3)).state], [Bound, Leaving]);
    }

    #[test]
    fn one_that_was_restored_without_its_status_gets_one() {
        let (spec, bare) = (spec(&["a"]), AnchorStatus::default());
        assert_ne!(bare.admit(&spec, &observed(&[Gone], 0)), bare);
    }

    #[test]
    fn a_routes_anchor_waits_for_all_its_services() {
        let spec = AnchorSpec { binds_to_all: true, ..spec(&["a", "b"]) };
        assert_eq!(after(&spec, &[&[alive("a"), Gone], &[Gone, Gone]]).state, Waiting);
        assert_eq!(after(&spec, &[&[alive("a"), alive("b")], &[Gone, alive("b")]]).state, Bound);
    }

    #[test]
    fn an_owner_that_cannot_be_read_is_not_gone_and_restarts_the_delay() {
        let spec = spec(&["a"]);
        assert_eq!(after(&spec, &[&[alive("a")], &[unknown()]]).state, Bound);
        assert_eq!(after(&spec, &[&[alive("a")], &[Gone], &[unknown()]]).time_left(at(999)), None);
        let again = after(&spec, &[&[alive("a")], &[Gone], &[unknown()], &[Gone]]);
        assert_eq!(again.time_left(at(3)), Some(Duration::from_secs(60)));
    }

    #[test]
    fn a_terminating_owner_holds_but_does_not_bind() {
        let spec = spec(&["a"]);
        assert_eq!(after(&spec, &[&[terminating(false)]]).state, Waiting);
        assert_eq!(after(&spec, &[&[alive("a")], &[terminating(false)]]).state, Bound);
    }

    #[test]
    fn an_orphaned_uid_never_binds_again_but_a_new_owner_does() {
        let spec = spec(&["a"]);
        let mut status = after(&spec, &[&[alive("a")]]);
        status.orphan("a", at(1));
        assert_eq!(status.step(&spec, &observed(&[alive("a")], 2)).state, Waiting);
        assert_eq!(status.step(&spec, &observed(&[unknown()], 2)).orphaned, ["a"]);
        assert_eq!(status.step(&spec, &observed(&[alive("new")], 2)).state, Bound);
        assert_eq!(after(&spec, &[&[alive("a")], &[terminating(true)], &[Gone]]).state, Waiting);
    }

    #[test]
    fn only_a_lower_apply_number_is_pruned() {
        let pruning = [Presence::Exists(Living { prune_below: Some(2), ..Living::default() })];
        let state = |apply_number| {
            after(&AnchorSpec { apply_number, ..spec(&["a"]) }, &[&[alive("a")], &pruning]).state
        };
        assert_eq!([Some(1), Some(2), None].map(state), [Leaving, Bound, Bound]);
    }

    #[test]
    fn a_new_dependent_sends_it_back_to_waiting_only_when_no_owner_holds() {
        let spec = spec(&["a"]);
        let bound = after(&spec, &[&[alive("a")]]);
        assert_eq!(bound.admit(&spec, &observed(&[Gone], 1)).state, Waiting);
        assert_eq!(bound.admit(&spec, &observed(&[terminating(false)], 1)).state, Waiting);
        assert_eq!(bound.admit(&spec, &observed(&[alive("a")], 1)), bound);
    }

    #[test]
    fn owners_that_went_between_two_installations_delete_nothing() {
        let spec = spec(&["a"]);
        let epoch = RegistrationEpoch("second".into());
        let second = |owners| Observation { epoch: Some(&epoch), ..observed(owners, 1) };
        let (bound, living) = (after(&spec, &[&[alive("a")]]), [alive("a")]);
        assert_eq!(bound.step(&spec, &second(&[Gone])).state, Waiting);
        let lingering = [terminating(false)];
        assert_eq!(bound.step(&spec, &second(&lingering)).step(&spec, &second(&[Gone])).state, Waiting);
        assert_eq!(bound.step(&spec, &second(&living)).step(&spec, &second(&[Gone])).state, Leaving);
    }
}
