//! An Anchor's state machine. It is pure.
//!
//! ```text
//! Waiting --an owner holds--> Bound --none holds--> Leaving --delay over--> deleted
//!                               ^---an owner holds----'
//! ```

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;

use super::{AnchorSpec, AnchorStatus, State};
use crate::{
    decide::{Living, Presence},
    values::OwnerId,
};

/// What was seen of the owners, in the order of the spec.
pub(super) struct Sight<'a> {
    pub owners: &'a [Presence],
    /// `None` while this replica does not know it.
    pub installation: Option<&'a str>,
    pub now: Timestamp,
}

impl AnchorSpec {
    /// Whether this owner keeps the Anchor.
    pub fn is_held_by(&self, prune_below: Option<i64>) -> bool {
        self.apply_number.zip(prune_below).is_none_or(|(number, below)| number >= below)
    }
}

impl Sight<'_> {
    fn living(&self) -> impl Iterator<Item = &Living> {
        self.owners
            .iter()
            .filter_map(|owner| if let Presence::Exists(living) = owner { Some(living) } else { None })
    }

    pub fn is_unsure(&self) -> bool {
        self.owners.is_empty() || self.owners.iter().any(|owner| matches!(owner, Presence::Unknown(_)))
    }

    pub fn holds(&self, spec: &AnchorSpec) -> bool {
        self.living().any(|owner| spec.is_held_by(owner.prune_below))
    }

    fn binds(&self, spec: &AnchorSpec, orphaned: &[String]) -> bool {
        let binds = |owner: &&Living| {
            spec.is_held_by(owner.prune_below) && !owner.terminating && !orphaned.contains(&owner.uid)
        };
        let needed = if spec.binds_to_all { spec.owners.len() } else { 1 };
        self.living().filter(binds).count() >= needed.max(1)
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

impl AnchorStatus {
    pub(super) fn new(spec: &AnchorSpec, now: Timestamp) -> Self {
        let mut status = Self { owners: Some(OwnerId::list(&spec.owners)), ..Self::default() };
        status.enter(State::Waiting, Some("no owner holds it yet".into()), now);
        status
    }

    /// The status after this sight.
    pub(super) fn step(&self, spec: &AnchorSpec, sight: &Sight) -> Self {
        let mut next = self.clone();
        // The orphan finalizer shows a delete that did not pass through admission.
        for owner in sight.living().filter(|owner| owner.orphaning) {
            next.orphan(&owner.uid, sight.now);
        }
        if !sight.is_unsure() {
            next.orphaned.retain(|uid| sight.living().any(|owner| owner.uid == *uid));
        }
        let is_other_installation =
            sight.installation.is_some_and(|current| next.installation.as_deref() != Some(current));

        let is_held =
            if next.state == State::Waiting { sight.binds(spec, &next.orphaned) } else { sight.holds(spec) };
        match next.state {
            state if is_held => {
                if state != State::Bound {
                    next.enter(State::Bound, None, sight.now);
                }
                next.held = None;
                next.installation = sight.installation.map(Into::into).or(next.installation);
            }
            State::Waiting => {}
            // The delay starts over once the owners are seen to be gone again.
            _ if sight.is_unsure() => {
                (next.delete_at, next.held) = (None, Some("an owner cannot be read".into()))
            }
            _ if is_other_installation => {
                next.wait(
                    "the owners went while ownerstamp was not installed, perhaps by an orphaning delete",
                    sight.now,
                );
            }
            State::Leaving if next.delete_at.is_some() => {}
            State::Bound | State::Leaving => {
                next.enter(State::Leaving, Some(sight.departure(spec)), sight.now);
                let delay = SignedDuration::from_secs(spec.delay_seconds.into());
                next.delete_at = sight.now.checked_add(delay).ok().map(MicroTime);
            }
        }
        next
    }

    /// The status once a new dependent references the Anchor: it must not go with owners that went before it came.
    pub(super) fn admit(&self, spec: &AnchorSpec, sight: &Sight) -> Self {
        let mut next = self.step(spec, sight);
        if next.state == State::Leaving {
            next.wait("a new dependent came while no owner held", sight.now);
        }
        next
    }

    /// Notes that the owner with this UID is deleted, but its dependents are to stay.
    pub(super) fn orphan(&mut self, uid: &str, now: Timestamp) {
        if !self.orphaned.iter().any(|known| known == uid) {
            self.orphaned.push(uid.into());
            self.wait("an owner was deleted with its dependents orphaned", now);
        }
    }

    pub(super) fn wait(&mut self, why: &str, now: Timestamp) {
        self.enter(State::Waiting, Some(why.into()), now);
    }

    /// How long until a Leaving Anchor is due; zero once it is.
    pub(super) fn time_left(&self, now: Timestamp) -> Option<std::time::Duration> {
        let at = self.delete_at.as_ref().filter(|_| self.state == State::Leaving)?;
        Some(at.0.duration_since(now).try_into().unwrap_or_default())
    }

    fn enter(&mut self, state: State, message: Option<String>, now: Timestamp) {
        (self.state, self.message, self.since) = (state, message, Some(MicroTime(now)));
        (self.delete_at, self.held) = (None, None);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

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

    fn sight(owners: &[Presence], second: i64) -> Sight<'_> {
        Sight { owners, installation: Some("first"), now: at(second) }
    }

    /// The status after one sight a second, from second 0 on.
    fn after(spec: &AnchorSpec, sights: &[&[Presence]]) -> AnchorStatus {
        let step = |status: AnchorStatus, (second, owners): (i64, &&[Presence])| {
            status.step(spec, &sight(owners, second))
        };
        (0..).zip(sights).fold(AnchorStatus::new(spec, at(0)), step)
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
        assert_eq!(after(&spec, &[&[alive("a"), Gone], &[Gone, Gone]]).state, Leaving);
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
        assert_eq!(status.step(&spec, &sight(&[alive("a")], 2)).state, Waiting);
        assert_eq!(status.step(&spec, &sight(&[unknown()], 2)).orphaned, ["a"]);
        assert_eq!(status.step(&spec, &sight(&[alive("new")], 2)).state, Bound);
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
        assert_eq!(bound.admit(&spec, &sight(&[Gone], 1)).state, Waiting);
        assert_eq!(bound.admit(&spec, &sight(&[alive("a")], 1)), bound);
    }

    #[test]
    fn owners_that_went_between_two_installations_delete_nothing() {
        let spec = spec(&["a"]);
        let second = |owners| Sight { installation: Some("second"), ..sight(owners, 1) };
        let (bound, living) = (after(&spec, &[&[alive("a")]]), [alive("a")]);
        assert_eq!(bound.step(&spec, &second(&[Gone])).state, Waiting);
        assert_eq!(bound.step(&spec, &second(&living)).step(&spec, &second(&[Gone])).state, Leaving);
    }
}
