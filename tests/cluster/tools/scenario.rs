//! The one story that every tool goes through: apply, upgrade, and the owner's deletion.

use std::collections::BTreeMap;
use std::thread;

use super::cases::{self, Ask, Case, OWNER, POLICY, SURVIVOR, takes_a_limit};
use super::workplace::{User, Workplace};
use crate::support::*;

pub trait Tool {
    /// Whether a rule may give an owner to what it applies.
    const GETS_RULES_OWNERS: bool;
    const GETS_RULES_LABELS: bool = true;

    /// Insists on success without a warning.
    fn apply(&self, place: &Workplace, manifests: &[Value]);

    /// What the tool says that an apply would change, if anything.
    fn diff(&self, place: &Workplace, manifests: &[Value]) -> Option<String>;

    /// The history limit that a workload has after this revision, if that differs from the usual.
    fn unusual_limit(&self, _case: &Case, _revision: usize) -> Option<i64> {
        None
    }
}

/// Runs `test` for a person and for a ServiceAccount at once.
pub fn for_each_user(test: impl Fn(&Workplace) + Sync) {
    for_users(&[User::Person, User::Account], test);
}

/// Each gets a namespace that holds both owners, under the cases' policy.
pub fn for_users(users: &[User], test: impl Fn(&Workplace) + Sync) {
    let exclusive = Sandbox::exclusive(POLICY);
    let (sandbox, test) = (&*exclusive, &test);
    cases::serve_gizmos(&sandbox.admin());
    thread::scope(|scope| {
        for &user in users {
            scope.spawn(move || {
                let admin = sandbox.namespace(&format!("{user:?}").to_lowercase());
                for owner in [OWNER, SURVIVOR] {
                    admin.create(&service(owner));
                }
                test(&Workplace::new(admin, user));
            });
        }
    });
}

pub fn play<T: Tool>(tool: &T, place: &Workplace, cases: &[Case]) {
    let admin = &place.admin;
    let [first, second] = [0, 1]
        .map(|revision| cases.iter().map(|it| it.manifest(&admin.namespace, revision)).collect::<Vec<_>>());

    tool.apply(place, &first);
    assert_as_asked(tool, admin, cases, 0, &settled(admin, &first));
    assert_no_diff(tool.diff(place, &first), "after the first apply");

    let pending = tool.diff(place, &second).expect("a real change shows");
    for manifest in &second {
        assert!(pending.contains(manifest.name()), "it misses the change to {}:\n{pending}", manifest.name());
    }

    tool.apply(place, &second);
    let upgraded = settled(admin, &second);
    assert_as_asked(tool, admin, cases, 1, &upgraded);
    assert_no_diff(tool.diff(place, &second), "after the upgrade");
    let deployments = cases.iter().filter(|case| case.base.kind() == "Deployment").count();
    assert_eq!(admin.list("apps/v1", "ReplicaSet").len(), 2 * deployments, "a stamp caused a rollout");

    admin.delete(&service(OWNER));
    let (going, staying): (Vec<_>, Vec<_>) =
        cases.iter().zip(&upgraded).partition(|(case, _)| owner_of::<T>(case, 1) == Some(OWNER));
    going.iter().for_each(|(_, stored)| admin.assert_goes(stored));
    admin.assert_stay(&staying.into_iter().map(|(_, stored)| stored).collect::<Vec<_>>());
}

#[track_caller]
pub fn assert_no_diff(diff: Option<String>, when: &str) {
    assert!(diff.is_none(), "a diff {when}:\n{}", diff.unwrap_or_default());
}

/// The stored objects, once their controllers have caught up. A diff could otherwise show their writes.
pub fn settled(admin: &Session, manifests: &[Value]) -> Vec<Value> {
    let is_seen = |stored: &Value| {
        stored["apiVersion"] != "apps/v1"
            || stored["status"]["observedGeneration"] == stored["metadata"]["generation"]
    };
    let settle = |manifest: &Value| {
        let what = format!("the controller of {}", manifest.name());
        eventually_some(&what, || Some(admin.read(manifest)).filter(is_seen))
    };
    manifests.iter().map(settle).collect()
}

fn owner_of<T: Tool>(case: &Case, revision: usize) -> Option<&'static str> {
    let is_tied_by_rule = T::GETS_RULES_OWNERS && case.asks[revision].contains(&Ask::TyingRule);
    case.declared_owner(revision).or(is_tied_by_rule.then_some(OWNER))
}

fn usual_limit(admin: &Session, case: &Case, revision: usize) -> i64 {
    match case.asks[revision] {
        [Ask::Limit(limit), ..] => *limit,
        _ if !takes_a_limit(admin, &case.base) => 10,
        [Ask::Annotated(limit), ..] => *limit,
        _ if matches!(case.asks[0], [Ask::Limit(_), ..]) => 10,
        _ => 2,
    }
}

/// An empty diff would mean nothing if the objects had not been stamped.
fn assert_as_asked<T: Tool>(tool: &T, admin: &Session, cases: &[Case], revision: usize, stored: &[Value]) {
    let mut wrong = BTreeMap::new();
    for (case, stored) in cases.iter().zip(stored) {
        let limit =
            || tool.unusual_limit(case, revision).unwrap_or_else(|| usual_limit(admin, case, revision));
        let is_labelled = T::GETS_RULES_LABELS && case.asks[revision].contains(&Ask::LabellingRule);
        let wanted = json!({
            "references": usize::from(owner_of::<T>(case, revision).is_some()),
            "limit": case.is_workload().then(limit),
            "team": is_labelled.then_some("platform"),
        });
        let seen = json!({
            "references": stored.owners().len(),
            "limit": stored.history_limit(),
            "team": stored.label("team"),
        });
        if seen != wanted {
            wrong.insert(stored.name(), format!("wanted {wanted}, saw {seen}"));
        }
    }
    assert!(wrong.is_empty(), "in revision {revision}: {wrong:#?}");
}
