//! Holds the result of a dependent's write against the model's.

use super::anchor::Certainty;
use super::dependents::referenced_by;
use super::expected::{Dependent, Service};
use super::operation::place_of;
use super::stamping::{Circumstances, Outcome, Reference, Tie, Version, Write};
use super::wish::{Manifest, Place};
use super::world::{Sent, World};
use crate::support::*;

/// A write as it was sent.
pub struct Request {
    pub version: Version,
    pub adopts: bool,
    pub is_outdated: bool,
    /// The manifest as the later webhook leaves it.
    pub changed_to: Option<Manifest>,
}

impl World<'_> {
    pub fn judge_write(&mut self, dependent: usize, stored: Option<Value>, request: Request, sent: &Sent) {
        self.is_collector_current = false;
        let (before, place, reply) = (self.version(dependent), place_of(dependent), &sent.reply);
        let Request { adopts, is_outdated, .. } = request;
        let policy = self.expected.policy;
        let write =
            Write { place, policy, stored: before.as_ref(), sent: &request.version, adopts, is_outdated };
        let is_seen = reply.is_success() && self.was_seen(sent);

        let wish = write.asked().map(|asked| asked.at(place));
        let number = request.version.manifest.apply_number();
        let applied = number.filter(|_| number != before.as_ref().and_then(|it| it.manifest.apply_number()));
        let was_cut_short = sent.was_retried || !is_seen || look_up_failure(reply).is_some();
        if let Some(wish) = wish.as_ref().filter(|_| was_cut_short && self.expected.service == Service::Full)
        {
            self.expected.attempt(wish);
            applied.iter().for_each(|&number| self.expected.apply(wish, number, Certainty::Perhaps));
        }
        if !reply.is_success() {
            assert!(stored.is_some() && self.look_for(dependent).is_none(), "{reply:?}");
            return self.excuse("a dependent went, as it might, during a write");
        }

        let after = reply.accepted();
        let record = after.annotation(STAMPED).unwrap_or("no record");
        let uid = referenced_by(&after).map(|it| format!("{} {}", it.kind(), it.uid()));
        self.note(&format!("    seen: {is_seen} -> {uid:?} {record} {:?}", reply.warnings));
        let mut version =
            if is_seen { self.stamped(&write, &request, reply) } else { request.version.clone() };
        if let (Some(wish), Some(number), true) = (&wish, applied, is_seen && version.reference.is_some()) {
            if wish
                .owners
                .iter()
                .filter_map(|it| self.expected.owners.get(it))
                .any(|it| number < it.prunes_below())
            {
                self.tally.count("rollbacks");
            }
            self.expected.apply(wish, number, Certainty::Surely);
        }
        if let Some(changed) = &request.changed_to {
            version = version.patched(changed);
            self.tally.count("writes: changed by the later webhook");
        }
        self.tally.count(match (is_seen, &version.reference) {
            (true, Some(_)) => "writes: seen, and tied as foretold",
            (true, None) => "writes: seen, and untied as foretold",
            (false, _) => "writes: unseen",
        });

        // A delete that was checked before the write is checked again after it, unless that changed nothing.
        let is_unchanged = stored
            .is_some_and(|it| it["metadata"]["resourceVersion"] == after["metadata"]["resourceVersion"]);
        let may_go = is_unchanged && self.expected.dependents[&dependent].may_go;
        self.expected.dependents.insert(dependent, Dependent { version, may_go });
    }

    /// The object as the model has it after a write that ownerstamp saw. Fails if the cluster's differs.
    fn stamped(&mut self, write: &Write, request: &Request, reply: &Reply) -> Version {
        let after = reply.accepted();
        let outcomes: Vec<_> = (self.circumstances(write, reply).into_iter())
            .map(|(circumstances, excuses)| (self.outcome(write, circumstances), excuses))
            .collect();
        let hides_label = request.changed_to.as_ref().is_some_and(Manifest::opts_out);
        let found = outcomes.iter().find(|(outcome, _)| self.shows(&after, outcome, write, hides_label));
        let Some((outcome, excuses)) = found else {
            panic!("the write had to give one of {outcomes:?}, but gave {}", after["metadata"]);
        };
        excuses.iter().for_each(|cause| self.excuse(cause));

        let reference = referenced_by(&after).map(|referenced| {
            assert!(after.label(OWNER_KIND).is_some(), "it is tied, but lacks the label {OWNER_KIND}");
            let (uid, before) =
                (referenced.uid().to_owned(), write.stored.and_then(|it| it.reference.as_ref()));
            let direct = match &outcome.tie {
                Tie::Anew(wish) if self.expected.direct_owner(wish).is_some() => wish.direct_owner(),
                Tie::Anew(wish) => {
                    self.expected.admit(&uid, wish);
                    None
                }
                _ => before.unwrap().direct,
            };
            Reference { uid, direct, is_copied: false }
        });
        let (record, is_labelled) = (outcome.record.clone(), outcome.is_labelled);
        Version { manifest: write.sent.manifest.clone(), reference, record, is_labelled }
    }

    /// All that the write may have met, the plainest first, each with what it takes to excuse it.
    fn circumstances(&self, write: &Write, reply: &Reply) -> Vec<(Circumstances, Vec<&'static str>)> {
        let is_stale = write.stored.map_or(Certainty::No, |it| self.expected.is_stale(it));
        let is_home = write.place == Place::Home;
        let plain = Circumstances {
            namespace_opts_out: is_home && self.expected.opted_out,
            is_stale: is_stale == Certainty::Surely,
            look_up_fails: false,
        };
        let mut all = vec![(plain, Vec::new())];
        let mut allow = |cause: &'static str, vary: fn(&mut Circumstances)| {
            for (mut circumstances, excuses) in all.clone() {
                vary(&mut circumstances);
                all.push((circumstances, [excuses, vec![cause]].concat()));
            }
        };
        if is_stale == Certainty::Perhaps {
            allow("an Anchor went, as it might, before a write", |it| it.is_stale = true);
        }
        if is_home && self.is_opt_out_new {
            allow("a replica had not heard of the namespace's label", |it| it.namespace_opts_out ^= true);
        }
        if reply.our_warnings().any(|warning| warning.contains("[namespace-unreadable]")) {
            allow("a namespace was not read in time", |it| it.namespace_opts_out = true);
        }
        if let Some(cause) = look_up_failure(reply) {
            allow(cause, |it| it.look_up_fails = true);
        }
        all
    }

    /// A dependent that is tied anew to the Anchor that it has is no new dependent.
    fn outcome(&self, write: &Write, circumstances: Circumstances) -> Outcome {
        let mut outcome = write.outcome(circumstances);
        let anchor = write.stored.and_then(Version::uid).and_then(|uid| self.expected.anchors.get(uid));
        if let (Tie::Anew(wish), Some(anchor), false) = (&outcome.tie, anchor, circumstances.is_stale)
            && anchor.wish == *wish
            && self.expected.direct_owner(wish).is_none()
        {
            outcome.tie = Tie::AsStored;
        }
        outcome
    }

    fn shows(&self, after: &Value, outcome: &Outcome, write: &Write, hides_label: bool) -> bool {
        let has_tie = match (&outcome.tie, referenced_by(after)) {
            (Tie::None, None) => true,
            (Tie::AsStored, Some(referenced)) => {
                write.stored.and_then(Version::uid) == Some(referenced.uid())
            }
            (Tie::Anew(wish), Some(referenced)) => match self.expected.direct_owner(wish) {
                Some(owner) => owner.uid == referenced.uid(),
                None => referenced.kind().ends_with("Anchor"),
            },
            _ => false,
        };
        let record = after.annotation(STAMPED).map(|text| serde_json::from_str::<Value>(text).unwrap());
        let has_stamps = record.map(|it| it["basis"].is_object())
            == outcome.record.as_ref().map(|it| it.basis.is_some())
            && (hides_label || after.is_stamped() == outcome.is_labelled);
        // Only a tied object's write reaches ownerstamp from there.
        has_tie && (has_stamps || write.place == Place::Excluded)
    }
}

/// Why a write that was owed a reference got a warning instead, if so.
pub fn look_up_failure(reply: &Reply) -> Option<&'static str> {
    let causes = [
        ("did not answer in time", "a look-up took too long"),
        ("being deleted or keeps changing", "a write lost every race for its Anchor"),
    ];
    let is_told = |words| reply.our_warnings().any(|warning| warning.contains(words));
    causes.into_iter().find(|(words, _)| is_told(*words)).map(|(_, cause)| cause)
}
