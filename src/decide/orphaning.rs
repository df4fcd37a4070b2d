//! Deletes that leave the dependents behind.

use super::{
    Decision, DeleteOptions, Effect, Facts, Need, Reason, Request,
    context::{namespace_labels, verdict},
    scope,
};
use crate::{names, object::opts_out, policy::Policy, settings::Settings, values::OwnerId};

/// In the API server's order: the old option, the policy, a finalizer, the kind's default.
fn orphans(request: &Request, options: &DeleteOptions) -> bool {
    let by_option =
        options.orphan_dependents.or(options.propagation_policy.as_ref().map(|policy| policy == "Orphan"));
    by_option.unwrap_or_else(|| {
        request.object.has_finalizer(names::ORPHAN_FINALIZER)
            || (request.kind.orphans_by_default() && !request.object.has_finalizer("foregroundDeletion"))
    })
}

pub(super) fn check(
    request: &Request,
    options: &DeleteOptions,
    policy: &Policy,
    settings: &Settings,
    facts: &Facts,
) -> Result<Decision, Need> {
    let (kind, object) = (request.kind, request.object);
    let owner = OwnerId::new(kind, request.namespace, object.name());
    let mut decision = Decision::default();
    if !orphans(request, options) || owner.home().is_some_and(|home| settings.excludes(home)) {
        return Ok(decision);
    }
    if kind.is_workload() && !scope::is_control_plane(request.user.name) {
        let opted_out = object.opts_out() || opts_out(namespace_labels(request, facts)?);
        let stranded = if kind.kind == "Deployment" { "ReplicaSets and pods" } else { "pods" };
        let message = format!(
            "--cascade=orphan strands the {stranded} of {owner}; delete it without that option, or create it again to take them back"
        );
        decision.notes.extend(verdict(
            policy.checks.orphaning_delete,
            policy.mode,
            opted_out,
            Reason::OrphaningDelete,
            message,
        ));
    }
    if settings.can_own(kind) && !decision.is_denied() {
        decision
            .effects
            .extend(object.meta.uid.as_deref().map(|uid| Effect::Orphan { owner, uid: uid.into() }));
    }
    Ok(decision)
}
