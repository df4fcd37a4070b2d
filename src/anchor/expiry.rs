//! The deadline of an Anchor that stands for one object: a time, or a delay after its last deploy or its last
//! use. It is pure, and runs beside the owners' states.
//!
//! ```text
//! counting --the end is near--> notice given --the end, and the notice has run--> deleted
//!     ^---a renewal, a use or a hold---'
//! ```

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, MicroTime, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    object::LastChange,
    policy::RuleId,
    usage::{Target, UsedKind, User},
    values::OwnerId,
};

const LONGEST_NOTICE: SignedDuration = SignedDuration::from_hours(1);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Expiry {
    /// The one object that references this Anchor.
    pub object: OwnerId,
    /// Where the object's name is only the prefix of a generated one, this tells it from the next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub generated: Option<String>,
    /// It goes once it has not been deployed for this long.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 31_536_000))]
    pub after_seconds: Option<u32>,
    /// It goes at this time at the latest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<Time>,
    /// It goes once it has been seen in use, and then not for a while.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unused: Option<Unused>,
    /// The rule that gave afterSeconds or unused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<RuleId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Unused {
    /// For how long nothing must have used it.
    #[schemars(range(max = 31_536_000))]
    pub delay_seconds: u32,
    /// The selector of a Service or PodDisruptionBudget.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<Box<LabelSelector>>,
    /// The object is due by another trigger, and only its use has kept it.
    #[serde(default, rename = "due", skip_serializing_if = "std::ops::Not::not")]
    pub is_due: bool,
}

/// Which of an object's deadlines comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    Time,
    NotDeployed,
    Unused,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExpiryStatus {
    /// The object, as KIND/NAME.
    pub object: String,
    /// Its UID, once its write has been seen to pass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// When it goes, unless it is renewed or used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<Time>,
    /// One of its users, as KIND/NAME.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub used_by: Option<String>,
    /// When its last user was seen to be gone. It is not set while it has a user, or has never had one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_used: Option<MicroTime>,
    /// When it was tied or last deployed.
    pub renewed_at: MicroTime,
    /// When its Expiring Event was written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub noticed_at: Option<MicroTime>,
    /// Why it gets no notice, and so does not expire.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held: Option<String>,
    /// A digest of which fields it had at its last renewal. Removing one leaves no time in managedFields.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fields: Option<String>,
    /// When it was deleted or dropped its reference. The Anchor is then removed with orphaning.
    #[serde(rename = "unusedSince", default, skip_serializing_if = "Option::is_none")]
    pub withdrawn_at: Option<MicroTime>,
}

/// What a write or the last check showed of an expiring object.
#[derive(Debug, Clone, PartialEq)]
pub struct Renewal {
    pub name: String,
    pub uid: String,
    pub fields: Option<String>,
    /// Those before the write. Another manager can take fields over and change none.
    pub fields_before: Option<String>,
    pub is_create: bool,
    /// `None` for a write that is no deploy.
    pub at: Option<Timestamp>,
}

fn later(time: Timestamp, by: SignedDuration) -> Timestamp {
    time.saturating_add(by).unwrap_or(Timestamp::MAX)
}

impl Expiry {
    pub fn start(&self, now: Timestamp) -> ExpiryStatus {
        self.dated(ExpiryStatus {
            object: format!("{}/{}", self.object.kind, self.object.name),
            uid: None,
            at: None,
            used_by: None,
            last_used: None,
            renewed_at: MicroTime(now),
            noticed_at: None,
            held: None,
            fields: None,
            withdrawn_at: None,
        })
    }

    /// The object's name. A generated one is known only once its create has been seen to pass.
    pub fn name<'a>(&'a self, status: Option<&'a ExpiryStatus>) -> &'a str {
        status.and_then(|status| status.object.split_once('/')).map_or(&self.object.name, |(_, name)| name)
    }

    /// The status when an object is tied to an Anchor that exists. No time from before that counts. But the
    /// write may be a create that fails because its object exists, so what is known of that object stays.
    pub fn restart(&self, status: &ExpiryStatus, now: Timestamp) -> ExpiryStatus {
        match status.withdrawn_at {
            Some(_) => self.start(now),
            None => {
                ExpiryStatus { uid: status.uid.clone(), fields: status.fields.clone(), ..self.start(now) }
            }
        }
    }

    /// Whether the object of this name is the one that the Anchor was made for, and not a copy with its reference.
    pub fn is_for(&self, status: &ExpiryStatus, name: &str) -> bool {
        name == self.name(Some(status)) || (self.generated.is_some() && status.uid.is_none())
    }

    /// The status after a write to the object itself.
    pub fn after_write(&self, status: &ExpiryStatus, write: &Renewal, now: Timestamp) -> ExpiryStatus {
        let mut next = status.clone();
        if self.is_for(status, &write.name) && !(write.is_create && status.uid.is_some()) {
            next.object = format!("{}/{}", self.object.kind, write.name);
            next.uid = Some(write.uid.clone());
            next.held.take_if(|_| next.withdrawn_at.take().is_some());
            let has_missed_nothing = status.uid.is_none() || status.fields == write.fields_before;
            if self.after_seconds.is_some() && (write.at.is_some() || has_missed_nothing) {
                next.fields.clone_from(&write.fields);
                next = write.at.map_or(next.clone(), |at| self.renewed(&next, at, now));
            }
        }
        next
    }

    /// The status after a deploy at this time.
    pub fn renewed(&self, status: &ExpiryStatus, at: Timestamp, now: Timestamp) -> ExpiryStatus {
        if self.after_seconds.is_none() || at <= status.renewed_at.0 {
            return status.clone();
        }
        self.moved(ExpiryStatus { renewed_at: MicroTime(at), ..status.clone() }, now)
    }

    /// The object, if its use bears on this deadline.
    pub fn target(&self, status: &ExpiryStatus) -> Option<Target> {
        let selector = self.unused.as_ref()?.selector.as_deref().cloned();
        let kind = UsedKind::named(&self.object.group, &self.object.kind)?;
        Some(Target { kind, name: self.name(Some(status)).into(), selector })
    }

    /// The status once the object is seen to have this user, or none.
    pub fn used(&self, status: &ExpiryStatus, user: Option<String>, now: Timestamp) -> ExpiryStatus {
        if user == status.used_by {
            return status.clone();
        }
        // The end of one run of a workload that cannot be read says nothing about the next.
        let is_open = status.used_by.as_deref().is_some_and(User::may_come_again)
            && !self.unused.as_ref().is_some_and(|it| it.is_due);
        let last_used = (user.is_none() && !is_open).then_some(MicroTime(now));
        self.moved(ExpiryStatus { used_by: user, last_used, ..status.clone() }, now)
    }

    /// The status of an object that an earlier Anchor saw in use. Its delay starts over.
    pub fn used_until(&self, status: &ExpiryStatus, now: Timestamp) -> ExpiryStatus {
        self.moved(ExpiryStatus { used_by: None, last_used: Some(MicroTime(now)), ..status.clone() }, now)
    }

    /// A notice stands if the new deadline calls for one by now too.
    fn moved(&self, mut next: ExpiryStatus, now: Timestamp) -> ExpiryStatus {
        if self.notice_at(&next) > now {
            (next.noticed_at, next.held) = (None, None);
        }
        self.dated(next)
    }

    /// When the object was last changed, if that came after its last renewal.
    pub fn missed_renewal(
        &self,
        status: &ExpiryStatus,
        seen: &LastChange,
        now: Timestamp,
    ) -> Option<Timestamp> {
        self.after_seconds?;
        // A field that is removed leaves no time, so it may have gone just now.
        if status.fields.as_ref().zip(seen.fields.as_ref()).is_some_and(|(recorded, found)| recorded != found)
        {
            return Some(now);
        }
        // The API server cuts its times off at the second.
        seen.at.filter(|at| *at > status.renewed_at.0).map(|at| later(at, SignedDuration::from_secs(1)))
    }

    pub fn noticed(&self, status: &ExpiryStatus, now: Timestamp) -> ExpiryStatus {
        self.dated(ExpiryStatus { noticed_at: Some(MicroTime(now)), held: None, ..status.clone() })
    }

    /// The status once its object is deleted, or no longer references the Anchor.
    pub fn withdrawn(&self, status: &ExpiryStatus, now: Timestamp) -> ExpiryStatus {
        let withdrawn_at = status.withdrawn_at.clone().or(Some(MicroTime(now)));
        ExpiryStatus {
            withdrawn_at,
            held: Some("its object is gone, or has no such deadline any more".into()),
            ..status.clone()
        }
    }

    /// Once a hold ends, the object gets a whole notice.
    pub fn held(&self, status: &ExpiryStatus, why: &str) -> ExpiryStatus {
        self.dated(ExpiryStatus { noticed_at: None, held: Some(why.into()), ..status.clone() })
    }

    /// An hour, or a tenth of the object's time if that is shorter.
    pub fn notice(&self, status: &ExpiryStatus) -> SignedDuration {
        let last_used = status.last_used.as_ref().filter(|_| self.ending(status) == Some(Ending::Unused));
        let time = self.deadline(status).duration_since(last_used.unwrap_or(&status.renewed_at).0);
        (time / 10).clamp(SignedDuration::ZERO, LONGEST_NOTICE)
    }

    /// How long until the notice is to be given, or once it has been, until the object is due.
    pub fn next_step_in(&self, status: &ExpiryStatus, now: Timestamp) -> Duration {
        let at = if status.noticed_at.is_some() { self.due_at(status) } else { self.notice_at(status) };
        at.duration_since(now).try_into().unwrap_or_default()
    }

    /// `None` while it has no deadline, since it is in use or has never been.
    pub fn ending(&self, status: &ExpiryStatus) -> Option<Ending> {
        self.first_deadline(status).map(|(_, ending)| ending)
    }

    /// Why it expired.
    pub fn describe(&self, status: &ExpiryStatus) -> String {
        match (self.ending(status), &status.last_used) {
            (Some(Ending::Unused), Some(since)) => format!("nothing has used it since {:.0}", since.0),
            (Some(Ending::NotDeployed), _) => {
                format!("it has not been deployed since {:.0}", status.renewed_at.0)
            }
            _ => format!("its time was up at {:.0}", self.deadline(status)),
        }
    }

    fn first_deadline(&self, status: &ExpiryStatus) -> Option<(Timestamp, Ending)> {
        // A later change within the same second would not show in managedFields.
        let after = |since: &MicroTime, seconds: u32| {
            let since = later(since.0, SignedDuration::from_nanos(999_999_999)).as_second();
            Timestamp::from_second(since + i64::from(seconds)).unwrap_or(Timestamp::MAX)
        };
        let unused = self.unused.as_ref().zip(status.last_used.as_ref());
        let deadlines = [
            self.at.as_ref().map(|at| (at.0, Ending::Time)),
            self.after_seconds.map(|seconds| (after(&status.renewed_at, seconds), Ending::NotDeployed)),
            unused.map(|(unused, since)| (after(since, unused.delay_seconds), Ending::Unused)),
        ];
        deadlines.into_iter().flatten().min()
    }

    fn deadline(&self, status: &ExpiryStatus) -> Timestamp {
        self.first_deadline(status).map_or(Timestamp::MAX, |(at, _)| at)
    }

    fn notice_at(&self, status: &ExpiryStatus) -> Timestamp {
        later(self.deadline(status), -self.notice(status))
    }

    fn due_at(&self, status: &ExpiryStatus) -> Timestamp {
        let notice_ends = status.noticed_at.as_ref().map(|at| later(at.0, self.notice(status)));
        self.deadline(status).max(notice_ends.unwrap_or(Timestamp::MIN))
    }

    fn dated(&self, status: ExpiryStatus) -> ExpiryStatus {
        let second = Timestamp::from_second(self.due_at(&status).as_second()).ok();
        ExpiryStatus { at: self.ending(&status).and(second).map(Time), ..status }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kinds::Kind;

    const HOUR: i64 = 3600;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn expiry(after_seconds: Option<u32>, deadline: Option<i64>) -> Expiry {
        let object = OwnerId::new(&Kind::guess("", "v1", "ConfigMap", true), Some("ns"), "a");
        Expiry {
            object,
            generated: None,
            after_seconds,
            at: deadline.map(|it| Time(at(it))),
            unused: None,
            rule: None,
        }
    }

    fn seconds_left(expiry: &Expiry, status: &ExpiryStatus, now: i64) -> i64 {
        expiry.next_step_in(status, at(now)).as_secs() as i64
    }

    #[test]
    fn notice_comes_an_hour_or_a_tenth_before_whichever_deadline_is_first() {
        for (after, deadline, notice_at) in [
            (Some(100), None, 90),
            (Some(72 * 3600), None, 71 * HOUR),
            (Some(100), Some(50), 45),
            (None, Some(200), 180),
        ] {
            let expiry = expiry(after, deadline);
            assert_eq!(seconds_left(&expiry, &expiry.start(at(0)), 0), notice_at);
        }
    }

    #[test]
    fn a_late_notice_runs_in_full() {
        let expiry = expiry(Some(100), None);
        let noticed = |second| expiry.noticed(&expiry.start(at(0)), at(second));
        assert_eq!([90, 5000].map(|second| noticed(second).at.unwrap().0), [at(100), at(5010)]);
        assert_eq!(expiry.held(&noticed(90), "audit").noticed_at, None);
    }

    #[test]
    fn a_deploy_renews_a_lifetime_but_not_a_deadline_and_never_brings_it_forward() {
        let (idle, fixed) = (expiry(Some(100), None), expiry(None, Some(100)));
        let renewed = |expiry: &Expiry, second| {
            expiry.renewed(&expiry.noticed(&expiry.start(at(0)), at(90)), at(second), at(95))
        };
        assert_eq!((renewed(&idle, 95).at.unwrap().0, renewed(&idle, 95).noticed_at), (at(195), None));
        assert_eq!([renewed(&fixed, 95).at.unwrap().0, renewed(&idle, -50).at.unwrap().0], [at(100); 2]);
        assert!(renewed(&idle, 2).noticed_at.is_some());
    }

    #[test]
    fn a_missed_change_shows_in_its_time_or_in_the_fields() {
        let expiry = expiry(Some(100), None);
        let status = ExpiryStatus { fields: Some("a".into()), ..expiry.start(at(10)) };
        let missed = |second, fields: &str| {
            expiry.missed_renewal(
                &status,
                &LastChange { at: Some(at(second)), fields: Some(fields.into()) },
                at(110),
            )
        };
        assert_eq!([missed(10, "a"), missed(50, "a"), missed(50, "b")], [None, Some(at(51)), Some(at(110))]);
    }

    #[test]
    fn neither_a_copy_with_the_reference_nor_a_create_that_fails_is_taken_for_the_object() {
        let expiry = expiry(Some(100), None);
        let write = |name: &str, uid: &str, at: Option<Timestamp>| Renewal {
            name: name.into(),
            uid: uid.into(),
            fields: Some(uid.into()),
            fields_before: None,
            is_create: at.is_none(),
            at,
        };
        let status = expiry.after_write(&expiry.start(at(0)), &write("a", "1", None), at(0));
        assert_eq!(expiry.after_write(&status, &write("copy", "2", Some(at(50))), at(50)), status);
        assert_eq!(
            expiry.after_write(&expiry.restart(&status, at(0)), &write("a", "2", None), at(0)),
            status
        );
        assert_eq!(
            expiry.after_write(&status, &write("a", "1", Some(at(50))), at(50)).at.unwrap().0,
            at(150)
        );
    }

    #[test]
    fn only_what_was_seen_in_use_gets_a_deadline_and_each_use_starts_it_over() {
        let expiry = Expiry {
            unused: Some(Unused { delay_seconds: 100, selector: None, is_due: false }),
            ..expiry(None, None)
        };
        let user = || Some("Deployment/web".to_owned());
        let never_used = expiry.used(&expiry.start(at(0)), None, at(500));
        assert_eq!((expiry.ending(&never_used), &never_used.at), (None, &None));

        let unused = expiry.used(&expiry.used(&never_used, user(), at(600)), None, at(1000));
        assert_eq!(seconds_left(&expiry, &expiry.used(&unused, None, at(1050)), 1000), 90);
        let back = expiry.used(&expiry.noticed(&unused, at(1090)), user(), at(1095));
        assert_eq!((&back.at, &back.noticed_at), (&None, &None));
        assert_eq!(expiry.used(&back, None, at(1096)).at, Some(Time(at(1196))));
    }
}
