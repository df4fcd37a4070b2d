//! Decides what one replica writes into one configuration, so that replicas that disagree come to rest.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use super::{
    Endpoint, Hook,
    configuration::{Configuration, Rank},
    token::Rotation,
};
use crate::certs::{Bundle, Identity};

/// How long a lower-ranked replica's rules stand. It may only have seen a new CRD a moment earlier.
const GRACE: Duration = Duration::from_secs(2);
/// Rules that are repaired within this count as never having been away.
const LONGEST_LAPSE: Duration = Duration::from_secs(5);

/// What this replica wants registered.
pub struct Desired<'a> {
    pub hooks: &'a [Hook],
    /// The resources that `hooks` lacks because the platform refused them.
    pub refused_kinds: &'a BTreeSet<String>,
    pub rank: Rank,
    pub identity: &'a Identity,
    /// Whether the API server has called a replica since this one started.
    pub is_answered: bool,
}

#[derive(Debug, PartialEq)]
pub enum Plan {
    Rest,
    /// Nothing to write now, but there will be without any further event.
    Recheck,
    /// The configuration stays without rules, for this reason.
    Withhold(&'static str),
    Write(Box<Configuration>),
}

pub struct Planner {
    endpoint: Endpoint,
    rotation: Rotation,
    overlap: Duration,
    /// This replica's hooks have changed, and it has not seen them registered since.
    is_dirty: bool,
    outranking_since: Option<Instant>,
    /// What the configuration said when it was last seen in force, if this replica has watched it ever since.
    in_force_since: Option<String>,
    lapsed_at: Option<Instant>,
    /// CAs that a server registered and this replica does not use, and since when.
    others: BTreeMap<Vec<u8>, Instant>,
}

impl Planner {
    pub fn new(endpoint: Endpoint, overlap: Duration) -> Self {
        Self {
            endpoint,
            rotation: Rotation::default(),
            overlap,
            is_dirty: true,
            outranking_since: None,
            in_force_since: None,
            lapsed_at: None,
            others: BTreeMap::new(),
        }
    }

    pub fn is_dirty(&self) -> bool {
        self.is_dirty
    }

    pub fn set_dirty(&mut self, is_dirty: bool) {
        self.is_dirty = is_dirty;
    }

    /// The configuration is gone or cannot be watched.
    pub fn lose_sight(&mut self) {
        self.in_force_since = None;
    }

    pub fn plan(&mut self, present: &Configuration, desired: &Desired, now: Instant) -> Plan {
        let signed = present.signed_rank();
        let mut ours = present.with_hooks(desired.hooks);
        ours.set_refused_kinds(desired.refused_kinds);
        let agrees = ours == *present;
        self.is_dirty &= !agrees;
        if present.fails_open(desired.hooks) || present.hides_owners() {
            self.lose_sight();
        } else if signed.is_some() || agrees {
            // An edit that this replica watched is accounted for. Any other may have hidden a gap.
            let is_unbroken = self.in_force_since.is_some() || !present.has_later_edits();
            (self.in_force_since, self.lapsed_at) =
                (is_unbroken.then(|| present.in_force_since().to_owned()), None);
        } else if now > *self.lapsed_at.get_or_insert(now) + LONGEST_LAPSE {
            self.lose_sight();
        }
        let outranks = !agrees && signed.is_some_and(|rank| rank < desired.rank);
        self.outranking_since = outranks.then(|| self.outranking_since.unwrap_or(now));
        let overrules = self.outranking_since.is_some_and(|since| now >= since + GRACE);

        let (mut next, rank) = match signed {
            Some(theirs) if !self.is_dirty && !overrules => (present.clone(), theirs),
            _ => (ours, desired.rank),
        };
        if let Some(own) = &desired.identity.authorities {
            next.set_bundle(&self.bundle(own, present, signed.is_some(), now));
        }
        let tokens = self.rotation.next(&present.tokens(), desired.is_answered, now);
        next.set_tokens(&tokens, self.endpoint, desired.hooks);
        if next == *present && !present.needs_its_generation_noted() {
            let is_passing = outranks || !self.others.is_empty() || !tokens.retired.is_empty();
            return if is_passing { Plan::Recheck } else { Plan::Rest };
        }
        let is_untrusted = |bundle| desired.identity.leaf.vouched_until(&bundle).is_none();
        if !present.has_rules() && next.bundles_in_force().any(is_untrusted) {
            return Plan::Withhold(
                "caBundle does not trust the certificate; is cert-manager's injector running?",
            );
        }
        next.set_in_force_since(self.in_force_since.clone());
        next.note_generation();
        next.sign(rank);
        Plan::Write(Box::new(next))
    }

    /// Our CAs, and for a while those that other replicas may be using. One added by hand goes at once.
    fn bundle(&mut self, own: &Bundle, present: &Configuration, is_signed: bool, now: Instant) -> Bundle {
        let registered: Vec<_> = present.bundles_in_force().collect();
        let others = registered.iter().flat_map(Bundle::iter).filter(|der| !own.contains(der));
        self.others = others
            .filter_map(|der| {
                Some((der.to_vec(), self.others.get(der).copied().or(is_signed.then_some(now))?))
            })
            .collect();
        let kept = self.others.iter().filter(|(_, since)| now < **since + self.overlap);
        own.iter().chain(kept.map(|(der, _)| der.as_slice())).collect()
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::admissionregistration::v1::RuleWithOperations;
    use serde_json::json;

    use super::*;
    use crate::certs::Authority;

    const OVERLAP: Duration = Duration::from_secs(600);

    struct Replica {
        planner: Planner,
        hooks: Vec<Hook>,
        rank: Rank,
        identity: Identity,
    }

    fn identity() -> Identity {
        Authority::generate(OVERLAP).unwrap().sign("a.b.svc", OVERLAP).unwrap()
    }

    fn hooks(resource: &str) -> Vec<Hook> {
        let rule = RuleWithOperations { resources: Some(vec![resource.into()]), ..Default::default() };
        vec![Hook { must_fail_closed: true, ..Hook::new("stamps", vec![rule]) }]
    }

    fn replica(resource: &str, rank: Rank, identity: &Identity) -> Replica {
        let (planner, identity) = (Planner::new(Endpoint::Mutate, OVERLAP), identity.clone());
        Replica { planner, hooks: hooks(resource), rank, identity }
    }

    fn from_chart() -> Configuration {
        let entry =
            json!({"name": "stamps", "timeoutSeconds": 3, "clientConfig": {"service": {"name": "a"}}});
        serde_json::from_value(json!({"metadata": {}, "webhooks": [entry]})).unwrap()
    }

    /// Lets the replicas look once a second for a minute, and counts their writes.
    fn play(stored: &mut Configuration, replicas: &mut [Replica], start: Instant) -> usize {
        let mut writes = 0;
        for second in 0..60 {
            for Replica { planner, hooks, rank, identity } in replicas.iter_mut() {
                let refused_kinds = &BTreeSet::new();
                let desired = Desired { hooks, refused_kinds, rank: *rank, identity, is_answered: false };
                if let Plan::Write(next) = planner.plan(stored, &desired, start + Duration::from_secs(second))
                {
                    *stored = *next;
                    stored.metadata.generation.iter_mut().for_each(|it| *it += 1);
                    planner.set_dirty(false);
                    writes += 1;
                }
            }
        }
        writes
    }

    fn holds(stored: &Configuration, resource: &str) -> bool {
        stored.holds(&hooks(resource))
    }

    fn authorities(stored: &Configuration) -> usize {
        stored.bundles_in_force().next().unwrap().iter().count()
    }

    #[test]
    fn filling_keeps_the_charts_fields_and_happens_once() {
        let (mut stored, identity) = (from_chart(), identity());
        let mut replicas = [replica("a", 1, &identity), replica("a", 2, &identity)];
        assert_eq!(play(&mut stored, &mut replicas, Instant::now()), 1);
        let entry = &serde_json::to_value(&stored).unwrap()["webhooks"][0];
        assert_eq!(
            (&entry["timeoutSeconds"], &entry["clientConfig"]["service"]["name"]),
            (&json!(3), &json!("a"))
        );
    }

    #[test]
    fn the_newest_policy_wins_in_whatever_order_replicas_write() {
        let identity = identity();
        for order in [[1, 2, 3], [3, 2, 1], [2, 3, 1]] {
            let mut stored = from_chart();
            let mut replicas = order.map(|rank| replica(&format!("policy-{rank}"), rank, &identity));
            assert!(play(&mut stored, &mut replicas, Instant::now()) <= 5);
            assert!(holds(&stored, "policy-3"), "{order:?}");
        }
    }

    #[test]
    fn an_edit_is_undone_even_by_the_lower_rank() {
        let (mut stored, identity) = (from_chart(), identity());
        let mut replicas = [replica("old", 1, &identity), replica("new", 2, &identity)];
        play(&mut stored, &mut replicas, Instant::now());
        stored = stored.with_hooks(&hooks("edited"));
        assert_eq!(play(&mut stored, &mut replicas[..1], Instant::now()), 1);
        assert!(holds(&stored, "old"));
    }

    #[test]
    fn replicas_that_disagree_come_to_rest_beside_a_platforms_addition() {
        let (mut stored, identity, start) = (from_chart(), identity(), Instant::now());
        let mut replicas = [replica("old", 1, &identity), replica("new", 2, &identity)];
        play(&mut stored, &mut replicas, start);
        let mut edited = json!(stored);
        edited["webhooks"][0]["namespaceSelector"] =
            json!({"matchExpressions": [{"key": "control-plane", "operator": "DoesNotExist"}]});
        stored = serde_json::from_value(edited).unwrap();

        assert_eq!((play(&mut stored, &mut replicas, start), stored.signed_rank()), (0, Some(2)));
        assert_eq!(play(&mut stored, &mut [replica("newer", 3, &identity)], start), 1);
        assert!(holds(&stored, "newer"));
        assert_eq!(Configuration::platform_limits([&stored]).exclusions.len(), 1);
    }

    #[test]
    fn rules_come_into_force_anew_only_after_a_wipe_that_nobody_repaired_at_once() {
        let wiped = |generation| {
            let mut configuration = from_chart();
            configuration.metadata.generation = Some(generation);
            configuration
        };
        let mut replicas = [replica("a", 1, &identity())];
        for (generation, watched, since) in [(1, false, "1"), (3, true, "1"), (5, false, "5")] {
            if !watched {
                replicas[0].planner.lose_sight();
            }
            let mut stored = wiped(generation);
            play(&mut stored, &mut replicas, Instant::now());
            assert_eq!(stored.in_force_since(), since);
        }
    }

    #[test]
    fn rules_come_into_force_anew_after_failing_open_or_an_edit_that_nobody_watched() {
        let identity = identity();
        let edit = |stored: &mut Configuration, failure_policy: &str| {
            let mut edited = json!(stored);
            edited["webhooks"][0]["failurePolicy"] = json!(failure_policy);
            edited["metadata"]["generation"] = json!(stored.metadata.generation.unwrap_or(0) + 1);
            *stored = serde_json::from_value(edited).unwrap();
        };
        let (mut stored, mut replicas) = (from_chart(), [replica("a", 1, &identity)]);
        let mut is_anew_after = |failure_policy: &str, is_watched: bool| {
            let before = stored.in_force_since().to_owned();
            edit(&mut stored, failure_policy);
            if !is_watched {
                replicas = [replica("a", 1, &identity)];
            }
            assert_eq!(play(&mut stored, &mut replicas, Instant::now()), 1);
            stored.in_force_since() != before
        };
        assert!(is_anew_after("Fail", false));
        assert!(!is_anew_after("Fail", true));
        assert!(is_anew_after("Fail", false));
        is_anew_after("Ignore", true);
        assert!(is_anew_after("Fail", true));
    }

    #[test]
    fn nothing_is_intercepted_before_the_replica_is_trusted() {
        let (mut stored, identity) = (from_chart(), identity());
        let awaiting_injector = replica("a", 1, &Identity { authorities: None, ..identity.clone() });
        let mut replicas = [awaiting_injector];
        assert_eq!(play(&mut stored, &mut replicas, Instant::now()), 0);
        stored.set_bundle(&identity.authorities.unwrap());
        assert_eq!(play(&mut stored, &mut replicas, Instant::now()), 1);
    }

    #[test]
    fn another_replicas_ca_stays_for_the_overlap_and_one_added_by_hand_does_not() {
        let (mut stored, start) = (from_chart(), Instant::now());
        let mut replicas = [replica("a", 2, &identity()), replica("a", 1, &identity())];
        assert_eq!(play(&mut stored, &mut replicas, start), 2);
        assert_eq!(authorities(&stored), 2);

        let (registered, stranger) =
            (stored.bundles_in_force().next().unwrap(), identity().authorities.unwrap());
        stored.set_bundle(&registered.iter().chain(stranger.iter()).collect());
        assert_eq!(play(&mut stored, &mut replicas, start), 1);
        assert_eq!(authorities(&stored), 2);

        assert_eq!(play(&mut stored, &mut replicas[1..], start + OVERLAP), 1);
        assert_eq!(stored.bundles_in_force().next(), replicas[1].identity.authorities);
    }
}
