//! Whether a write had to leave an expiring object with a reference, and which tie it has afterwards.

use super::life::{Change, Circumstance, Life, Tie};
use super::operation::Shape;
use super::reference_of;
use super::terms::{Manifest, Terms, rule_seconds};
use crate::model::clock::NEVER;
use crate::model::verdict::look_up_failure;
use crate::model::wish::Policy;
use crate::model::world::{Sent, World};
use crate::support::*;

pub struct Write {
    pub stored: Option<Value>,
    pub sent: Manifest,
    /// As the later webhook leaves it.
    pub left: Manifest,
    pub change: Option<Change>,
}

impl World<'_> {
    pub(super) fn judge_mortal_write(&mut self, number: usize, write: Write, request: &Sent) {
        let (reply, span) = (&request.reply, request.span);
        if !reply.is_success() || reply.accepted().is_terminating() {
            assert!(self.look_for_mortal(number).is_none(), "{reply:?}");
            return self.excuse("an object expired, as it might, during a write");
        }
        let (after, is_seen) = (reply.accepted(), self.was_seen(request));
        let reference = reference_of(&after);
        self.note(&format!("    {span:?} seen: {is_seen} -> {reference:?} {:?}", reply.warnings));

        let mut life = self.mortals.lives.remove(&number).unwrap();
        if is_seen {
            let wanted = self.must_be_tied(&life, &write, request);
            assert!(
                wanted.is_none_or(|wanted| wanted == reference.is_some()),
                "mortal {number} had to be tied: {wanted:?}, but has {}\n{life:?}",
                after["metadata"]
            );
            self.tally.count(match wanted {
                Some(true) => "expiry: writes seen, and tied as foretold",
                Some(false) => "expiry: writes seen, and untied as foretold",
                None => "expiry: writes seen, and the tie not foretold",
            });
            let is_new = life.tie.is_none() || reference != write.stored.as_ref().and_then(reference_of);
            if reference.is_none() || is_new {
                life.tie = reference.map(|_| self.new_tie(&write, request));
            }
        }
        if write.left.at != life.manifest.at {
            life.at_written = span.from;
        }
        life.manifest = write.left;
        life.has_opted_out |= write.left.opts_out();
        let version = |it: &Value| it["metadata"]["resourceVersion"].clone();
        if write.stored.as_ref().map(version) != Some(version(&after)) {
            life.changes.extend(write.change.map(|change| (change, span)));
        }
        life.first_deadline =
            life.first_deadline.min(life.tie.as_ref().map_or(NEVER, |tie| life.deadline(tie)));
        self.mortals.lives.insert(number, life);
    }

    fn new_tie(&self, write: &Write, request: &Sent) -> Tie {
        let (terms, made) = (write.sent.terms(), request.span);
        // A rule reaches an existing object only in some updates, and the reference may be for the owner alone.
        let is_rule_in_doubt = terms.by_rule && terms.has_owner && write.stored.is_some();
        let is_keeper_there = !self.mortals.surroundings.holds(Circumstance::KeeperGone);
        Tie {
            made,
            terms,
            lifetime: terms.after.or(rule_seconds(self.expected.policy).filter(|_| terms.by_rule)),
            is_whole: !is_rule_in_doubt && terms.at.is_none_or(|at| at > made.until),
            is_bound: terms.has_owner && is_keeper_there && request.reply.our_warnings().next().is_none(),
        }
    }

    /// After a write that ownerstamp saw. `None` where a race decides, or what the object went through before.
    fn must_be_tied(&self, life: &Life, write: &Write, request: &Sent) -> Option<bool> {
        let (terms, before, is_create) = (write.sent.terms(), life.manifest.terms(), write.stored.is_none());
        let (policy, is_home) = (self.expected.policy, life.shape.is_namespaced());
        let is_past = terms.at.is_some_and(|at| at < request.span.from);
        let is_only_past = is_past && terms.after.is_none() && !terms.has_owner;
        if terms == Terms::default() || (is_only_past && (is_create || write.sent.at != life.manifest.at)) {
            return Some(false);
        }
        let is_unread = request.reply.our_warnings().any(|it| it.contains("[namespace-unreadable]"));
        if (is_home && self.is_opt_out_new) || is_unread || look_up_failure(&request.reply).is_some() {
            return None;
        }
        if policy == Policy::Audit || (is_home && self.expected.opted_out) {
            return write.stored.as_ref().and_then(reference_of).is_none().then_some(false);
        }
        if terms.at.is_some_and(|at| at <= request.span.until) || life.has_opted_out {
            return None;
        }
        if is_create {
            return Some(terms.is_annotated() || terms.has_owner || rule_seconds(policy).is_some());
        }
        // An owner in another namespace, and a Namespace's deadline, are granted only to whoever declares them.
        let is_declared = (terms.after, terms.at) != (before.after, before.at);
        let is_owed = !terms.has_owner
            && (is_declared || (life.shape != Shape::Namespace && life.wanted_tie().is_some()));
        (terms.is_annotated() && is_owed).then_some(true)
    }
}
