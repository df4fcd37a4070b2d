//! The operations on targets and their users.

use super::life::{Life, Use};
use super::manifest::{OWNER_PREFIX, image};
use super::operation::{OnUse, TARGETS, Trigger, USERS, User};
use crate::model::clock::{self, NEVER, Span, Time};
use crate::model::operation::Operation;
use crate::model::verdict::look_up_failure;
use crate::model::wish::Policy;
use crate::model::world::{Played, Sent, World, require};
use crate::support::*;

impl World<'_> {
    pub fn on_use(&mut self, operation: &OnUse) -> Played {
        match *operation {
            OnUse::Create(number, trigger) => {
                require(self.look_for_target(number).is_none())?;
                self.create_target(number, trigger)?;
            }
            OnUse::Delete(number) => {
                let stored = self.look_for_target(number)?;
                match self.ns.try_delete(&stored, "Background").is_success() {
                    true => drop(self.uses.lives.remove(&number)),
                    false => assert_eq!(self.look_for_target(number), None),
                }
            }
            OnUse::DeleteOwner(number) => {
                let life = self.uses.lives.get_mut(&number)?;
                require(matches!(life.trigger, Trigger::Owner { .. }) && life.owner_deleted == NEVER)?;
                life.owner_deleted = clock::now();
                self.ns.delete(&life.owner);
            }
            OnUse::Deploy(user, ref targets) => self.deploy(user, targets)?,
            OnUse::Remove(user) => {
                let (stored, sent) = (self.ns.get(&user.object())?, clock::now());
                self.ns.delete(&stored);
                self.end_specs(user, 0, sent);
            }
            OnUse::FinishPod => {
                require(!self.lasting_specs(User::Pod).is_empty())?;
                let status = format!("{}/status", User::Pod.object().name());
                let finished = json!({"status": {"phase": "Succeeded"}});
                let sent = self.patch(&User::Pod.object().named(&status), &finished, "");
                sent.reply.accepted();
                self.end_specs(User::Pod, 0, sent.span.from);
            }
        }
        Some(())
    }

    /// Removes every user, and every target's owner.
    pub fn clear_uses(&mut self) {
        for operation in (0..TARGETS.len()).map(OnUse::DeleteOwner).chain(USERS.map(OnUse::Remove)) {
            self.play(&Operation::Use(operation));
        }
        self.uses.cleared_at = clock::now();
    }

    fn create_target(&mut self, number: usize, trigger: Trigger) -> Played {
        let (target, owner) = (TARGETS[number], config_map(&format!("{OWNER_PREFIX}{}", self.rng.u64(..))));
        let manifest = target.manifest(trigger, &owner);
        // A claim is terminating for a moment.
        require(!self.ns.exists(&manifest))?;
        if matches!(trigger, Trigger::Owner { .. }) {
            self.create(&owner).reply.accepted();
        }
        let request = self.create(&manifest);
        let (stored, created) = (request.reply.accepted(), request.span);
        self.note(&format!("    {created:?} -> {:?} {:?}", stored.owners(), request.reply.warnings));
        let has_reference = !stored.owners().is_empty();
        if let Some(wanted) = self.must_tie_target(&request) {
            assert_eq!(has_reference, wanted, "whether target {number} is tied: {}", stored["metadata"]);
        }
        let is_tied = has_reference && request.reply.our_warnings().next().is_none();
        let (owner_deleted, (seen_in_use, counted)) = (NEVER, Default::default());
        let life =
            Life { target, trigger, stored, created, is_tied, owner, owner_deleted, seen_in_use, counted };
        self.uses.lives.insert(number, life);
        Some(())
    }

    /// `None` where a race decides.
    fn must_tie_target(&mut self, request: &Sent) -> Option<bool> {
        if !self.was_seen(request) {
            return Some(false);
        }
        let is_unread = request.reply.our_warnings().any(|it| it.contains("[namespace-unreadable]"));
        let is_in_doubt = self.is_opt_out_new || is_unread || look_up_failure(&request.reply).is_some();
        (!is_in_doubt).then_some(self.expected.policy != Policy::Audit && !self.expected.opted_out)
    }

    fn deploy(&mut self, user: User, targets: &[usize]) -> Played {
        let exists = self.ns.exists(&user.object());
        require(!exists || user != User::Pod)?;
        let version = self.uses.specs.len();
        let manifest = user.manifest(targets.iter().map(|it| TARGETS[*it]), version, &mut self.rng);
        let request = if exists { self.replace(&manifest, "") } else { self.create(&manifest) };
        request.reply.accepted();
        self.uses.specs.push(Use { user, targets: targets.into(), began: request.span, ended: Use::UNENDED });
        self.end_specs(user, user.history_limit() + 1, request.span.from);
        self.uses.specs[version].began.until = clock::now();
        Some(())
    }

    /// Their versions, the oldest first.
    fn lasting_specs(&self, user: User) -> Vec<usize> {
        let specs = self.uses.specs.iter().enumerate();
        specs.filter(|(_, it)| it.user == user && it.lasts()).map(|(version, _)| version).collect()
    }

    /// Ends all of a user's pod specs but the last few, once Kubernetes has just those as its revisions.
    fn end_specs(&mut self, user: User, keep: usize, sent: Time) {
        let lasting = self.lasting_specs(user);
        let (ended, kept) = lasting.split_at(lasting.len().saturating_sub(keep));
        if let Some(kind) = user.revision_kind() {
            eventually(&format!("the revisions of the {user:?} to be {kept:?}"), || {
                let mut revisions = self.ns.list("apps/v1", kind);
                revisions.retain(|it| it.label("pods-of") == Some(user.object().name()));
                let text = json!(revisions).to_string();
                revisions.len() == kept.len() && kept.iter().all(|version| text.contains(&image(*version)))
            });
        }
        for version in ended {
            self.uses.specs[*version].ended = Span { from: sent, until: clock::now() };
        }
    }
}
