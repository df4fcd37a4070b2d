//! What an object's annotations and the rules ask it to be deleted with or after, before anything is looked up.

use super::{
    Note, Reason,
    context::{Context, Side},
    declarations, inheritance,
    record::{Basis, ExpiryBasis},
    references, unused,
};
use crate::{
    anchor::Unused,
    names,
    object::Object,
    policy::Rule,
    values::{Delay, DeleteWith, Invalid},
};

pub(super) enum Desire<'a> {
    Tie(Box<DesiredTie<'a>>),
    /// An annotation or a rule asks for a tie, but the object gets none, for this reason.
    Declined(Note),
    Nothing,
}

/// Owners, a deadline, or both.
pub(super) struct DesiredTie<'a> {
    /// `Nothing` where there is only a deadline.
    pub with: DeleteWith,
    pub delay: Delay,
    /// The rule that gives the owners.
    pub rule: Option<&'a Rule>,
    /// The rule that gives the deadline.
    pub expiry_rule: Option<&'a Rule>,
    /// Its terms, if it is to go once nothing uses it.
    pub unused: Option<Unused>,
    pub basis: Basis,
}

/// Which parts of a tie the rules may give.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct FromRules {
    owners: bool,
    expiry: bool,
}

impl FromRules {
    pub const ALL: Self = Self { owners: true, expiry: true };

    /// A rule reaches an existing object only if it tied it, or if this update is what makes it apply.
    pub fn in_update(context: &Context) -> Self {
        let Some(old) = context.old.as_ref().filter(|_| !context.policy.rules.is_empty()) else {
            return Self::ALL;
        };
        let desires = [old, &context.new].map(|side| Desire::of(context, side, Self::ALL));
        let [before, after] = desires.each_ref().map(Desire::basis);
        let recorded = context.stored.as_ref().and_then(|record| record.basis.as_ref());
        Self {
            owners: recorded.is_some_and(|it| it.rule.is_some())
                || !Basis::have_the_same_owners(before, after),
            expiry: recorded.is_some_and(|it| it.expiry_rule().is_some())
                || !Basis::allow_the_expiry(before, after),
        }
    }
}

impl<'a> Desire<'a> {
    pub fn of(context: &Context<'a>, side: &Side<'a>, from_rules: FromRules) -> Self {
        // A malformed value that got in must not read as a shorter time or a lower number.
        if side.object.opts_out() {
            Self::Nothing
        } else {
            Self::parse(context, side, from_rules).unwrap_or(Self::Nothing)
        }
    }

    fn parse(context: &Context<'a>, side: &Side<'a>, from_rules: FromRules) -> Result<Self, Invalid> {
        let object = side.object;
        let mut declared = declarations::delete_with(object).transpose()?;
        let mut after = declarations::delete_after(object).transpose()?;
        let mut at = declarations::delete_at(object).transpose()?;
        let when = declarations::delete_when(context.request.kind, object).transpose()?;
        let is_only_for_unused = when.is_some() && unused::is_spared_for_rollbacks(object);
        if is_only_for_unused {
            (declared, after, at) = (Some(DeleteWith::Nothing), None, None);
        }

        let is_for_rules = declared != Some(DeleteWith::Nothing);
        let mut rule = context
            .rules(side)
            .find(|rule| rule.delete_with.is_some() && may_delete(context, rule))
            .filter(|_| from_rules.owners && declared.is_none());
        // A rule that keeps needs to name no kind.
        let settles_the_deadline = |rule: &&Rule| {
            rule.settles_the_deadline() && (may_delete(context, rule) || !rule.gives_a_deadline())
        };
        let mut expiry_rule = context.rules(side).find(settles_the_deadline).filter(|rule| {
            from_rules.expiry
                && is_for_rules
                && after.is_none()
                && at.is_none()
                && when.is_none()
                && rule.gives_a_deadline()
        });
        let (after, at) = (after.and_then(|it| it.0), at.and_then(|it| it.0));
        let expires = after.is_some() || at.is_some() || when.is_some();
        if declared.is_none() && !expires && rule.is_none() && expiry_rule.is_none() {
            return Ok(Self::Nothing);
        }
        if let Some(why) = objection(context, side, declared.as_ref(), expires, is_only_for_unused) {
            return Ok(Self::Declined(why));
        }

        // A rule that cannot give its part leaves the other part as it is.
        let mut shortfall = None;
        let mut falls_short = |rule: &'a Rule, part: &str, cause: &str| {
            let message = format!("no {part} from rule {}: {cause}", rule.name());
            shortfall = Some(Reason::NoOwner.skip(message).by(Some(rule)));
        };
        if let Some(bar) = rule.or(expiry_rule).and_then(|_| bar_to_rules(context, object)) {
            expiry_rule.take().inspect(|rule| falls_short(rule, "deadline", &bar));
            rule.take().inspect(|rule| falls_short(rule, "owner", &bar));
        }
        let with = match rule
            .and_then(|rule| rule.delete_with.as_ref())
            .map(|it| it.of(context.request.kind, object))
        {
            Some(Ok(with)) => with,
            Some(Err(Invalid(cause))) => {
                rule.take().inspect(|rule| falls_short(rule, "owner", &cause));
                DeleteWith::Nothing
            }
            None => declared.unwrap_or(DeleteWith::Nothing),
        };
        let mut unused = None;
        if when.or(expiry_rule.and_then(|rule| rule.delete_when)).is_some() {
            unused = unused::terms(context, side)?;
            shortfall = shortfall.or(unused.is_none().then(|| unused::always_in_use(when.is_some())));
        }
        let (unused, unused_basis) = unused.unzip();
        let expiry = ExpiryBasis::new(
            after.or(expiry_rule.and_then(Rule::expires_after)),
            at,
            unused_basis,
            expiry_rule,
        );
        if with == DeleteWith::Nothing && expiry.is_none() {
            return Ok(shortfall.map_or(Self::Nothing, Self::Declined));
        }

        let basis = Basis { rule: rule.map(|rule| rule.id.clone()), expiry, ..Basis::default() };
        DesiredTie { with, delay: Delay(0), rule, expiry_rule, unused, basis }
            .with_terms(context, side)
            .map(|tie| Self::Tie(Box::new(tie)))
    }

    pub fn tie(&self) -> Option<&DesiredTie<'a>> {
        if let Self::Tie(tie) = self { Some(tie) } else { None }
    }

    pub fn basis(&self) -> Option<&Basis> {
        self.tie().map(|tie| &tie.basis)
    }
}

/// Why an object that an annotation or a rule speaks of gets no tie at all, if so.
fn objection(
    context: &Context,
    side: &Side,
    declared: Option<&DeleteWith>,
    expires: bool,
    is_only_for_unused: bool,
) -> Option<Note> {
    let object = side.object;
    let names_an_owner = declared.is_some_and(|with| *with != DeleteWith::Nothing);
    Some(if let Some(marker) = object.keep_marker().filter(|_| !is_only_for_unused) {
        Reason::KeepMarker.skip(format!("no owner: {marker} says to keep it"))
    } else if declared.is_some() && !names_an_owner && !expires {
        Reason::NoOwner.skip("no owner, as it declares")
    } else if side.is_inherited {
        inheritance::note(context.request)
    } else if (names_an_owner || expires) && !is_only_for_unused && object.is_tracked_by_argo_cd() {
        Reason::TrackedByArgoCd.warn(format!(
            "no ownerReference: Argo CD tracks it, and would stop pruning it; remove {}, and let Argo CD prune it",
            object.trigger()?
        ))
    } else if expires && has_another_owner(context, object) {
        Reason::OtherOwner.warn(
            "no ownerReference: it has another owner, and the garbage collector deletes no object whose owner exists; put the deadline on that owner",
        )
    } else {
        return None;
    })
}

impl<'a> DesiredTie<'a> {
    /// Fills in the owners' delay and apply number.
    fn with_terms(mut self, context: &Context<'a>, side: &Side<'a>) -> Result<Self, Invalid> {
        if self.with == DeleteWith::Nothing {
            return Ok(self);
        }
        self.basis.with = self.with.to_string();
        // Each pod has a reference of its own, and one deadline would have to end them all.
        if self.with == DeleteWith::CreatorPod {
            (self.expiry_rule, self.unused, self.basis.expiry) = (None, None, None);
            return Ok(self);
        }
        let own_delay = declarations::delete_delay(side.object).transpose()?;
        self.basis.delay = own_delay.map(|delay| delay.0);
        if self.rule.is_none() {
            let record = if context.old.is_some() { &context.stored } else { &context.sent };
            let highest = record.as_ref().and_then(|record| record.basis.as_ref()?.apply);
            let number = declarations::apply_number(side.object).transpose()?;
            self.basis.apply = number.map(|number| number.max(highest.unwrap_or(0)));
        }
        self.delay = delay(context, side);
        Ok(self)
    }

    /// Whether the owner is whoever created the object.
    pub fn is_creator(&self) -> bool {
        matches!(self.with, DeleteWith::Creator | DeleteWith::CreatorPod)
    }

    /// The rule or the annotation that asks for the owners.
    pub fn source(&self) -> String {
        source(self.rule, names::DELETE_WITH)
    }

    /// The same for the deadline.
    pub fn expiry_source(&self) -> String {
        let terms = self.basis.expiry.iter().flat_map(|it| {
            [
                it.after.and(Some(names::DELETE_AFTER)),
                it.at.and(Some(names::DELETE_AT)),
                it.unused.as_ref().and(Some(names::DELETE_WHEN)),
            ]
        });
        source(self.expiry_rule, &terms.flatten().collect::<Vec<_>>().join(" and "))
    }
}

/// How long its owners must have been gone.
pub(super) fn delay<'a>(context: &Context<'a>, side: &Side<'a>) -> Delay {
    (declarations::delete_delay(side.object).and_then(Result::ok))
        .or_else(|| context.rules(side).find_map(|rule| rule.delete_delay))
        .unwrap_or(context.policy.delete_delay)
}

fn source(rule: Option<&Rule>, annotation: &str) -> String {
    rule.map_or(annotation.into(), |rule| format!("rule {}", rule.name()))
}

/// That another rule brings a kind into scope must not let a rule for "everything" delete it.
fn may_delete(context: &Context, rule: &Rule) -> bool {
    let kind = context.request.kind;
    rule.matcher.names(kind)
        || (context.policy.always_covers(kind) && !kind.holds_data() && !kind.is_namespace())
}

fn has_another_owner(context: &Context, object: &Object) -> bool {
    !object.references().iter().all(|reference| references::is_ours(context, reference))
}

/// Why no rule may tie this object, if so.
pub(super) fn bar_to_rules(context: &Context, object: &Object) -> Option<String> {
    if has_another_owner(context, object) {
        return Some("it has another owner".into());
    }
    object.tracker().map(|tracker| format!("a deployment tool tracks it ({tracker})"))
}
