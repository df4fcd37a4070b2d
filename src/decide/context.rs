//! What every part of a decision reads, worked out once.

use std::sync::LazyLock;

use super::{Facts, Level, Need, Note, Reason, Record, Request, declarations};
use crate::{
    names,
    object::{Map, Object, opts_out},
    policy::{Action, Mode, Policy, Rule, Subject},
    settings::Settings,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Evaluation {
    /// As the policy stands.
    Real,
    /// As if nothing were in audit mode, to report what would happen. It never asks for an Anchor.
    Rehearsal,
}

#[derive(Clone)]
pub(super) struct Context<'a> {
    pub request: &'a Request<'a>,
    pub policy: &'a Policy,
    pub settings: &'a Settings,
    pub facts: &'a Facts,
    pub evaluation: Evaluation,
    pub namespace_labels: &'a Map<'a>,
    /// The record that counts: the old object's.
    pub stored: Option<Record>,
    /// The record that the client sent, which may be a copy's or an outdated one.
    pub sent: Option<Record>,
    /// The requester at CREATE, and later the recorded one.
    pub creator: Option<&'a str>,
    pub new: Side<'a>,
    pub old: Option<Side<'a>>,
}

/// The new or the old object, with the rules that match it.
#[derive(Clone)]
pub(super) struct Side<'a> {
    pub object: &'a Object<'a>,
    pub matching: Vec<&'a Rule>,
}

static NO_LABELS: LazyLock<Map> = LazyLock::new(Map::default);

/// The labels of the object's namespace. There are none for a cluster-scoped object or an unreadable namespace.
pub(super) fn namespace_labels<'a>(request: &Request, facts: &'a Facts) -> Result<&'a Map<'static>, Need> {
    match (request.namespace, &facts.namespace) {
        (Some(namespace), None) => Err(Need::Namespace(namespace.into())),
        (Some(_), Some(Ok(labels))) => Ok(labels),
        _ => Ok(&NO_LABELS),
    }
}

/// A check's finding as its action and the mode have it. An opt-out silences a warning, but never a denial.
pub(super) fn verdict(
    action: Action,
    mode: Mode,
    opted_out: bool,
    reason: Reason,
    message: String,
) -> Option<Note> {
    match (action, mode) {
        (Action::Ignore, _) => None,
        (Action::Warn, _) => (!opted_out).then(|| reason.warn(message)),
        (Action::Deny, Mode::Audit) => Some(reason.at(Level::Deny, message).audited()),
        (Action::Deny, Mode::Enforce) => Some(reason.at(Level::Deny, message)),
    }
}

impl<'a> Context<'a> {
    pub fn new(
        request: &'a Request,
        policy: &'a Policy,
        settings: &'a Settings,
        facts: &'a Facts,
    ) -> Result<Self, Need> {
        let namespace_labels = namespace_labels(request, facts)?;
        let stored = request.old().and_then(Record::of);
        let creator = match request.old() {
            None => Some(request.user.name),
            Some(old) => old.annotation(names::CREATOR).filter(|_| stored.is_some()),
        };
        let side = |object: &'a Object| {
            let subject = Subject {
                kind: request.kind,
                namespace: request.namespace,
                namespace_labels,
                labels: &object.meta.labels,
                creator,
                controlled: object.is_controlled(),
            };
            Side {
                object,
                matching: policy.rules.iter().filter(|rule| rule.matcher.matches(&subject)).collect(),
            }
        };
        Ok(Self {
            request,
            policy,
            settings,
            facts,
            evaluation: Evaluation::Real,
            namespace_labels,
            sent: Record::of(request.object),
            new: side(request.object),
            old: request.old().map(side),
            stored,
            creator,
        })
    }

    pub fn with(&self, evaluation: Evaluation) -> Self {
        Self { evaluation, ..self.clone() }
    }

    /// The matching rules that give settings, in order.
    pub fn rules<'s>(&self, side: &'s Side<'a>) -> impl Iterator<Item = &'a Rule> + 's {
        let rehearsing = self.evaluation == Evaluation::Rehearsal;
        side.matching.iter().copied().filter(move |rule| rehearsing || rule.mode == Mode::Enforce)
    }

    /// Whether today's policy counts for the object even if the request changes nothing.
    pub fn is_new_or_adopted(&self) -> bool {
        self.old.is_none() || declarations::adopt(self.new.object) == Some(Ok(true))
    }

    pub fn rules_on_trial(&self) -> bool {
        self.new.matching.iter().any(|rule| rule.mode == Mode::Audit)
    }

    /// Whether the object is in scope: by its kind, a declared owner, or a matching rule that names its kind.
    pub fn is_covered(&self) -> bool {
        let kind = self.request.kind;
        self.policy.always_covers(kind)
            || self.new.object.annotation(names::DELETE_WITH).is_some()
            || self.rules(&self.new).any(|rule| rule.matcher.names(kind))
    }

    pub fn namespace_opts_out(&self) -> bool {
        opts_out(self.namespace_labels)
    }

    pub fn verdict(&self, action: Action, reason: Reason, message: String) -> Option<Note> {
        verdict(action, self.policy.mode, self.is_opted_out(), reason, message)
    }

    pub fn is_opted_out(&self) -> bool {
        self.new.object.opts_out() || self.namespace_opts_out()
    }
}
