//! The write to one object: always a dry run first, which shows whether a webhook is there.

use serde_json::{Value, json};

use super::{Job, Verb, difference::Difference, purge::Keys, select::Labels};
use crate::{
    decide::{JOB_TTL, our_references, our_ttl},
    inventory::{Failure, Node, Reply},
    names,
    object::Object,
    usage::User,
    values::OwnerId,
};

/// Each try lost a race to another writer.
const MOST_TRIES: usize = 8;

#[derive(Default)]
pub(super) struct Outcome {
    pub difference: Difference,
    pub warnings: Vec<String>,
    /// A webhook should have answered, and none did.
    pub is_unanswered: bool,
    pub is_gone: bool,
    /// It still has a reference or a TTL of ours.
    pub stays_tied: bool,
    /// The owners that it has newly got, and that do not exist.
    pub missing_owners: Vec<OwnerId>,
    /// Who uses it, if it is newly to go once nothing does.
    pub users: Option<Vec<User>>,
    /// What the changes do not show.
    pub remarks: Vec<String>,
}

pub(super) async fn despite_conflicts<T>(write: impl AsyncFn() -> Result<T, Failure>) -> Result<T, Failure> {
    for _ in 1..MOST_TRIES {
        match write().await {
            Err(conflict) if conflict.code() == Some(409) => {}
            result => return result,
        }
    }
    write().await
}

impl Job<'_> {
    pub(super) async fn change(&self, node: &Node, labels: Labels) -> Result<Outcome, Failure> {
        let change = async {
            let outcome = despite_conflicts(async || self.try_change(node, labels).await).await?;
            if self.options.apply && matches!(labels, Labels::Purge { .. }) && !outcome.stays_tied {
                self.remove_traces(node).await?;
            }
            Ok::<_, Failure>(outcome)
        };
        match change.await {
            Err(failure) if failure.is_gone(&node.kind, &node.name) => {
                Ok(Outcome { is_gone: true, ..Outcome::default() })
            }
            result => result,
        }
    }

    async fn try_change(&self, node: &Node, labels: Labels) -> Result<Outcome, Failure> {
        let (remote, address) = (&self.survey.remote, node.address());
        let json = remote.get(address.0, address.1, address.2).await?;
        let before = Object::parse(&json)?;
        let outcome = async |reply, is_unanswered| {
            Ok::<_, Failure>(Outcome { is_unanswered, ..self.outcome(node, labels, &json, reply).await? })
        };
        // The webhook consumes the annotation. Without one it would stay on the object.
        let is_consumed =
            |reply: &Reply| Object::parse(&reply.body).map(|it| it.annotation(names::ADOPT).is_none());
        let unmarked = json!({"metadata": {"annotations": {names::ADOPT: null}}});

        let mut patch = self.patch(&before, labels);
        if let Some(keys) = self.keys(node, &before, labels) {
            keys.add_to(&mut patch);
        }
        let mut reply = remote.patch(address, &patch, true).await?;
        let is_answered = is_consumed(&reply)?;
        if !is_answered {
            if self.verb != Verb::Release {
                return Ok(Outcome { is_unanswered: true, ..Outcome::default() });
            }
            patch["metadata"]["annotations"][names::ADOPT] = Value::Null;
            reply = remote.patch(address, &patch, true).await?;
        }
        let preview = outcome(reply, !is_answered && self.exemption(node).is_none()).await?;
        if !self.options.apply || preview.difference.is_empty() {
            return Ok(preview);
        }
        let reply = remote.patch(address, &patch, false).await?;
        if is_consumed(&reply)? {
            outcome(reply, preview.is_unanswered).await
        } else {
            outcome(remote.patch(address, &unmarked, false).await?, true).await
        }
    }

    async fn outcome(
        &self,
        node: &Node,
        labels: Labels,
        json: &str,
        reply: Reply,
    ) -> Result<Outcome, Failure> {
        let (before, after) = (&Object::parse(json)?, Object::parse(&reply.body)?);
        let is_newly_tied = self.verb != Verb::Release && before.references() != after.references();
        let users = if is_newly_tied { self.users(node, &after).await? } else { None };
        let unused_delay = users.as_ref().and_then(|_| self.unused_delay(node, json));
        let field = self.installation.policy.history_field(&node.kind);
        let mut outcome = Outcome {
            difference: Difference::between(before, &after, field, unused_delay),
            users,
            stays_tied: our_references(&after).next().is_some() || our_ttl(&after).is_some(),
            ..Outcome::default()
        };
        if let [Some(before), Some(after)] = [before, &after].map(|it| self.keys(node, it, labels)) {
            outcome.difference.count_keys_off(before.count().saturating_sub(after.count()));
            outcome.remarks = after.kept;
            // The webhook would only warn that the object is unstamped now.
            return Ok(outcome);
        }
        if self.mentions.is_some() {
            outcome
                .remarks
                .push("keeps its keys, which its operator may have copied to a pod template".into());
        }
        if is_newly_tied {
            outcome.missing_owners = self.missing_owners(node, &after).await;
        }
        Ok(Outcome { warnings: reply.warnings, ..outcome })
    }

    /// `None` unless the object is purged.
    pub(super) fn keys(&self, node: &Node, object: &Object, labels: Labels) -> Option<Keys> {
        let Labels::Purge { keeps_opt_out } = labels else { return None };
        Some(Keys::of(node, object, self.mentions.as_ref()?, keeps_opt_out))
    }

    /// A release does by itself what the webhook would, so that it works after an uninstall too.
    fn patch(&self, object: &Object, labels: Labels) -> Value {
        let is_adopted = self.verb != Verb::Release;
        let mut metadata =
            json!({"uid": object.meta.uid, "annotations": {names::ADOPT: is_adopted.to_string()}});
        match self.verb {
            Verb::Adopt { include_opted_out } if include_opted_out && object.opts_out() => {
                metadata["labels"] = json!({names::MANAGED: null});
            }
            Verb::Adopt { .. } => {}
            Verb::Release => {
                if matches!(labels, Labels::Purge { .. }) {
                    // A reference that came meanwhile must not lose the keys that show it to be ours.
                    metadata["resourceVersion"] = json!(object.meta.resource_version);
                } else if labels != Labels::Stay {
                    metadata["labels"] = names::LABELS.iter().map(|key| (*key, Value::Null)).collect();
                }
                if labels == Labels::Change || (labels == Labels::Go && object.opts_out()) {
                    metadata["labels"][names::MANAGED] = "false".into();
                }
                let ours: Vec<_> = our_references(object).collect();
                if !ours.is_empty() {
                    let others: Vec<_> = object.references().iter().filter(|it| !ours.contains(it)).collect();
                    metadata["ownerReferences"] = json!(others);
                    // The list is written whole, so it must not have changed since it was read.
                    metadata["resourceVersion"] = json!(object.meta.resource_version);
                }
                if our_ttl(object).is_some() {
                    // Someone may set a TTL of their own meanwhile.
                    metadata["resourceVersion"] = json!(object.meta.resource_version);
                    let [spec, ttl] = JOB_TTL;
                    return json!({"metadata": metadata, spec: {ttl: null}});
                }
            }
        }
        json!({"metadata": metadata})
    }
}
