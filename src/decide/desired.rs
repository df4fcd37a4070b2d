//! What an object's annotations or the rules ask it to be deleted with, before anything is looked up.

use super::{
    Note, Reason,
    context::{Context, Side},
    declarations, inheritance,
    record::Basis,
    references,
};
use crate::{
    names,
    object::Object,
    policy::{Rule, RuleOwner, route_services},
    values::{Delay, DeleteWith, Invalid, MAX_OWNERS, OwnerSpec},
};

pub(super) enum Desire<'a> {
    Owner(DesiredOwner<'a>),
    /// An annotation or a rule asks for an owner, but the object gets none, for this reason.
    Declined(Note),
    Nothing,
}

pub(super) struct DesiredOwner<'a> {
    /// Never `Nothing`.
    pub with: DeleteWith,
    pub delay: Delay,
    /// `None` for a declared owner.
    pub rule: Option<&'a Rule>,
    pub basis: Basis,
}

impl<'a> Desire<'a> {
    pub fn of(context: &Context<'a>, side: &Side<'a>) -> Self {
        let object = side.object;
        let (with, rule) = match (declarations::delete_with(object), owner_rule(context, side)) {
            _ if object.opts_out() => return Self::Nothing,
            (Some(Err(_)), _) | (None, None) => return Self::Nothing,
            _ if let Some(marker) = object.keep_marker() => {
                return Self::Declined(
                    Reason::KeepMarker.skip(format!("no owner: {marker} says to keep it")),
                );
            }
            (Some(Ok(DeleteWith::Nothing)), _) => {
                return Self::Declined(Reason::NoOwner.skip("no owner, as it declares"));
            }
            _ if side.is_inherited => return Self::Declined(inheritance::note(context.request)),
            (Some(Ok(_)), _) if object.is_tracked_by_argo_cd() => {
                return Self::Declined(Reason::TrackedByArgoCd.warn(format!(
                    "no ownerReference: Argo CD tracks it, and would stop pruning it; remove {}, and let Argo CD prune it",
                    names::DELETE_WITH
                )));
            }
            (Some(Ok(with)), _) => (with, None),
            (None, Some(rule)) => match from_rule(context, rule, object) {
                Ok(with) => (with, Some(rule)),
                Err(cause) => {
                    let message = format!("no owner from rule {}: {cause}", rule.name());
                    return Self::Declined(Reason::NoOwner.skip(message).by(Some(rule)));
                }
            },
        };
        // A malformed delay or number that got in must not read as a shorter or lower one.
        DesiredOwner::new(context, side, with, rule).map_or(Self::Nothing, Self::Owner)
    }

    pub fn owner(&self) -> Option<&DesiredOwner<'a>> {
        if let Self::Owner(owner) = self { Some(owner) } else { None }
    }

    pub fn basis(&self) -> Option<&Basis> {
        self.owner().map(|owner| &owner.basis)
    }
}

impl<'a> DesiredOwner<'a> {
    fn new(
        context: &Context<'a>,
        side: &Side<'a>,
        with: DeleteWith,
        rule: Option<&'a Rule>,
    ) -> Result<Self, Invalid> {
        let mut basis = Basis {
            with: with.to_string(),
            delay: None,
            apply: None,
            rule: rule.map(|rule| rule.id.clone()),
        };
        if with == DeleteWith::CreatorPod {
            return Ok(Self { with, delay: Delay(0), rule, basis });
        }
        let own_delay = declarations::delete_delay(side.object).transpose()?;
        basis.delay = own_delay.map(|delay| delay.0);
        if rule.is_none() {
            let record = if context.old.is_some() { &context.stored } else { &context.sent };
            let highest = record.as_ref().and_then(|record| record.basis.as_ref()?.apply);
            let number = declarations::apply_number(side.object).transpose()?;
            basis.apply = number.map(|number| number.max(highest.unwrap_or(0)));
        }
        let delay = own_delay.or_else(|| context.rules(side).find_map(|rule| rule.delete_delay));
        Ok(Self { with, delay: delay.unwrap_or(context.policy.delete_delay), rule, basis })
    }

    /// Whether the owner is whoever created the object.
    pub fn is_creator(&self) -> bool {
        matches!(self.with, DeleteWith::Creator | DeleteWith::CreatorPod)
    }

    /// The rule or the annotation that asks for it.
    pub fn source(&self) -> String {
        self.rule.map_or(names::DELETE_WITH.into(), |rule| format!("rule {}", rule.name()))
    }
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
    if !object.references().iter().all(|reference| references::is_ours(context, reference)) {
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
