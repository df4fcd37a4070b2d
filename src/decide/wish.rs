//! What an object's annotations or the rules ask it to be deleted with, before anything is looked up.

use super::{
    Note, Reason,
    context::{Context, Side},
    declarations,
    record::Basis,
};
use crate::{
    object::Object,
    policy::{Rule, RuleOwner, route_services},
    values::{Delay, DeleteWith, Invalid, MAX_OWNERS, OwnerSpec},
};

pub(super) struct Wish<'a> {
    /// Never `Nothing`.
    pub with: DeleteWith,
    pub delay: Delay,
    /// `None` for a declared owner.
    pub rule: Option<&'a Rule>,
    pub basis: Basis,
}

/// Why there is no wish, where something asked for an owner at all.
pub(super) type NoWish = Option<Note>;

pub(super) fn wish<'a>(context: &Context<'a>, side: &Side<'a>) -> Result<Wish<'a>, NoWish> {
    let object = side.object;
    let declared = declarations::delete_with(object).transpose().map_err(|_| None)?;
    let rule = if declared.is_some() { None } else { Some(owner_rule(context, side).ok_or(None)?) };
    if object.opts_out() {
        return Err(None);
    }
    if let Some(marker) = object.keep_marker() {
        return Err(Some(Reason::KeepMarker.skip(format!("no owner: {marker} says to keep it"))));
    }
    let with = match (declared, rule) {
        (_, Some(rule)) => from_rule(context, rule, object).map_err(|cause| {
            Some(Reason::NoOwner.skip(format!("no owner from rule {}: {cause}", rule.name())).by(Some(rule)))
        })?,
        (Some(DeleteWith::Nothing) | None, _) => {
            return Err(Some(Reason::NoOwner.skip("no owner, as it declares")));
        }
        (Some(with), _) => with,
    };

    let mut basis =
        Basis { with: with.to_string(), delay: None, apply: None, rule: rule.map(|rule| rule.id.clone()) };
    if with == DeleteWith::CreatorPod {
        return Ok(Wish { with, delay: Delay(0), rule, basis });
    }
    // A malformed delay or number that got in must not read as a shorter or lower one.
    let own_delay = declarations::delete_delay(object).transpose().map_err(|_| None)?;
    basis.delay = own_delay.map(|delay| delay.0);
    if rule.is_none() {
        let record = if context.old.is_some() { &context.stored } else { &context.sent };
        let highest = record.as_ref().and_then(|record| record.basis.as_ref()?.apply);
        let number = declarations::apply_number(object).transpose().map_err(|_| None)?;
        basis.apply = number.map(|number| number.max(highest.unwrap_or(0)));
    }
    let delay = own_delay.or_else(|| context.rules(side).find_map(|rule| rule.delete_delay));
    Ok(Wish { with, delay: delay.unwrap_or(context.policy.delete_delay), rule, basis })
}

/// That another rule brings a kind into scope must not let a rule for "everything" delete it.
fn owner_rule<'a>(context: &Context<'a>, side: &Side<'a>) -> Option<&'a Rule> {
    let kind = context.request.kind;
    let is_for_it =
        |rule: &Rule| rule.matcher.names(kind) || (context.policy.always_covers(kind) && !kind.holds_data());
    context.rules(side).find(|rule| rule.delete_with.is_some() && is_for_it(rule))
}

/// Why no rule may give this object an owner, if so.
pub(super) fn bar_to_rules(context: &Context, object: &Object) -> Option<String> {
    let is_ours = |reference| super::references::is_ours(context, reference);
    if !object.references().iter().all(is_ours) {
        return Some("it has another owner".into());
    }
    object.tracker().map(|tracker| format!("a deployment tool tracks it ({tracker})"))
}

fn from_rule(context: &Context, rule: &Rule, object: &Object) -> Result<DeleteWith, Invalid> {
    if let Some(bar) = bar_to_rules(context, object) {
        return Err(Invalid(bar));
    }
    match &rule.delete_with {
        Some(RuleOwner::Creator) => Ok(DeleteWith::Creator),
        Some(RuleOwner::CreatorPod) => Ok(DeleteWith::CreatorPod),
        Some(RuleOwner::Named(owner)) => {
            let names = owner.name_from.names(object)?;
            if names.len() > MAX_OWNERS {
                return Err(Invalid(format!("it names more than {MAX_OWNERS} owners")));
            }
            let owners = names.iter().map(|name| OwnerSpec::new(None, owner.kind.clone(), name));
            owners.collect::<Result<_, _>>().map(DeleteWith::Owners)
        }
        Some(RuleOwner::Routes) | None => route_services(context.request.kind, object)
            .map(DeleteWith::Owners)
            .ok_or_else(|| Invalid::new("not all of it points at Services in this cluster")),
    }
}
