//! What every part of a decision reads, worked out once.

use std::{borrow::Cow, sync::LazyLock};

use super::{Facts, Level, Need, Note, Reason, Record, Request, declarations, inheritance, scope, storage};
use crate::{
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
    /// Instead, the client sent the record of an object of another kind.
    pub has_anothers_record: bool,
    creator: Option<Cow<'a, str>>,
    pub new: Side<'a>,
    pub old: Option<Side<'a>>,
}

/// The new or the old object, with the rules that match it.
#[derive(Clone)]
pub(super) struct Side<'a> {
    pub object: &'a Object<'a>,
    pub matching: Vec<&'a Rule>,
    /// Its declarations came from an object of another kind.
    pub is_inherited: bool,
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
        let kind = request.kind;
        let stored = request.old().and_then(|old| Record::stored(old, kind, policy));
        let sent = Record::of(request.object);
        let has_anothers_record = sent.as_ref().is_some_and(|record| record.is_of_another(kind));
        // Labels do not make up for an annotation that the request dropped.
        let sent = sent.filter(|_| !has_anothers_record).or_else(|| {
            let in_labels = storage::record_in_labels(request.object, kind, policy);
            in_labels.filter(|_| stored.as_ref().is_none_or(|it| it.is_in_labels))
        });
        let creator = match request.old() {
            None => Some(request.user.name.into()),
            Some(old) => storage::creator(old, kind, policy),
        };
        let side = |object: &'a Object, is_inherited| {
            let subject = Subject {
                kind,
                namespace: request.namespace,
                namespace_labels,
                object,
                creator: creator.as_deref(),
            };
            Side {
                object,
                matching: policy.rules.iter().filter(|rule| rule.matcher.matches(&subject)).collect(),
                is_inherited,
            }
        };
        let old = request.old().map(|old| side(old, inheritance::is_inherited(old, kind)));
        let was_inherited = old.as_ref().is_some_and(|old| old.is_inherited);
        let new = side(request.object, inheritance::is_sent_inherited(request, was_inherited));
        Ok(Self {
            request,
            policy,
            settings,
            facts,
            evaluation: Evaluation::Real,
            namespace_labels,
            sent,
            has_anothers_record,
            new,
            old,
            stored,
            creator,
        })
    }

    /// The requester at CREATE, and later the recorded one.
    pub fn creator(&self) -> Option<&str> {
        self.creator.as_deref()
    }

    /// The stored record, unless labels stand for it.
    pub fn stored_annotation(&self) -> Option<&Record> {
        self.stored.as_ref().filter(|record| !record.is_in_labels)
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

    /// Whether the object is in scope: by its kind, a declaration, or a matching rule that names its kind.
    pub fn is_covered(&self) -> bool {
        let kind = self.request.kind;
        self.policy.always_covers(kind)
            || (self.new.object.trigger().is_some() && !self.new.is_inherited)
            || self.rules(&self.new).any(|rule| rule.matcher.names(kind))
    }

    pub fn namespace_opts_out(&self) -> bool {
        opts_out(self.namespace_labels)
    }

    pub fn verdict(&self, action: Action, reason: Reason, message: String) -> Option<Note> {
        // Refusing a claim for what its template says would keep a StatefulSet from running.
        let is_controllers = action == Action::Deny && scope::is_control_plane(self.request.user.name);
        verdict(
            if is_controllers { Action::Warn } else { action },
            self.policy.mode,
            self.is_opted_out(),
            reason,
            message,
        )
    }

    pub fn is_opted_out(&self) -> bool {
        self.new.object.opts_out() || self.namespace_opts_out()
    }
}
