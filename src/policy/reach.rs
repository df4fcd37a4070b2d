//! Rules that would reach too much, which is an error, or not what their writer meant, which gets a warning.

use super::{HistoryField, Policy, Rule};
use crate::{
    kinds::{Catalog, Kind, KindName},
    settings::Settings,
    usage::UsedKind,
    values::Invalid,
};

pub(super) fn refuse_too_wide(rule: &Rule, builtin: &Catalog) -> Result<(), Invalid> {
    let name = rule.name();
    let named = || builtin.kinds().filter(|kind| rule.matcher.names(kind));
    if let Some(kind) = named().find(|kind| kind.is_never_stamped()) {
        return Err(Invalid(format!("rule {name} names {}, which is never stamped", kind.kind)));
    }
    let deletes = rule.delete_with.is_some() || rule.gives_a_deadline();
    let can_be_unused =
        |name: &KindName| builtin.kinds().any(|kind| name.matches(kind) && UsedKind::of(kind).is_some());
    let kinds = &rule.matcher.kinds;
    if rule.delete_when.is_some() && (kinds.is_empty() || !kinds.iter().all(can_be_unused)) {
        return Err(Invalid(format!(
            "rule {name} has deleteWhen, but only {} can be unused; name those, and no others, in match.kinds",
            UsedKind::ALL_IN_WORDS
        )));
    }
    if deletes && named().any(|kind| kind.is_namespace()) && !rule.matcher.singles_out() {
        return Err(Invalid(format!(
            "rule {name} could delete every Namespace; choose some with match.names, such as [\"pr-*\"], or with a selector that asks for a label"
        )));
    }
    if rule.matcher.controlled && (deletes || rule.finished_job_ttl.is_some()) {
        return Err(Invalid::new(
            "a rule for controlled objects gives no owner, deadline or TTL; their controller deletes them",
        ));
    }
    if rule.matcher.controlled && rule.has_labels() && !named().any(|kind| kind.takes_cost_labels()) {
        return Err(Invalid::new(
            "of controlled objects, only Pods and PersistentVolumeClaims get labels; name one in match.kinds",
        ));
    }
    Ok(())
}

/// Why the rule, or a part of it, does not do what it seems to, if so.
pub(super) fn in_vain(rule: &Rule, policy: &Policy, builtin: &Catalog) -> Option<&'static str> {
    let matcher = &rule.matcher;
    let named: Vec<&Kind> = builtin.kinds().map(|kind| &**kind).filter(|kind| matcher.names(kind)).collect();
    // Of a custom kind nothing is known here.
    let names_only = |test: &dyn Fn(&Kind) -> bool| {
        !named.is_empty() && named.len() >= matcher.kinds.len() && named.iter().all(|kind| test(kind))
    };
    let job = Kind::guess("batch", "v1", "Job", true);
    let causes = [
        (
            rule.expires_after().is_some() && matcher.kinds.is_empty(),
            "it names no kinds, so its deleteAfter reaches every workload and custom resource that it matches, and no Namespace",
        ),
        (
            names_only(&|kind| !kind.namespaced)
                && (!matcher.namespaces.is_empty() || !matcher.namespace_selector.is_empty()),
            "it can match nothing, since its kinds are in no namespace; choose them with match.names or match.selector",
        ),
        (
            !matcher.namespaces.is_empty()
                && matcher.namespaces.iter().all(|glob| Settings::is_system(&glob.text)),
            "it can match nothing, since nothing in those namespaces is stamped",
        ),
        (
            matcher.controlled
                && names_only(&|kind| kind.is_written_by_controllers() && !kind.takes_cost_labels()),
            "it can match nothing, since what the controller manager writes of those kinds is left alone",
        ),
        (
            rule.finished_job_ttl.is_some()
                && !(matcher.names(&job) || (matcher.kinds.is_empty() && policy.covers(&job))),
            "its finishedJobTtl reaches no Job; name Job in match.kinds",
        ),
        (
            rule.history_limit.is_some() && names_only(&|kind| policy.history_field(kind).is_none()),
            "its historyLimit reaches nothing, since its kinds have no history field",
        ),
        (
            rule.has_labels()
                && !matcher.controlled
                && named.iter().any(|kind| kind.is("", "Pod"))
                && !policy.labels_controllers_pods(),
            "its labels reach no Pod that has a controller; set match.controlled: true",
        ),
    ];
    causes.into_iter().find_map(|(holds, cause)| holds.then_some(cause))
}

pub(super) fn of_history_field(field: &HistoryField) -> Option<&'static str> {
    field.is_a_ttl().then_some(
        "it is a number of seconds, so it never takes the default historyLimit; for Jobs use a rule's finishedJobTtl",
    )
}
