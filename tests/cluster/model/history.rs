//! The operations on a world's Deployment. A lower history limit deletes revisions, so no update may lower
//! it further than it plainly asks.

use super::operation::{Limits, OnDeployment};
use super::wish::Policy;
use super::world::{Played, World, require};
use crate::support::*;

/// What the API server fills in.
const DEFAULT: i64 = 10;
const POLICYS: i64 = 2;
/// Stands in for the record on what a ServiceAccount created.
const STAMPED_LIMIT: &str = "ownerstamp.io/stamped-limit";

/// What a write says about the limit.
#[derive(Default)]
struct Asked {
    /// The field, with the default for one that is dropped.
    field: Option<i64>,
    adopts: bool,
}

fn manifest(limits: Limits) -> Value {
    let annotation = limits.annotation.map(|limit| limit.to_string());
    deployment("app").with(json!({
        "metadata": {"annotations": {HISTORY_LIMIT: annotation}},
        "spec": {"replicas": 0, "revisionHistoryLimit": limits.field},
    }))
}

fn annotated(deployment: &Value) -> Option<i64> {
    Some(deployment.annotation(HISTORY_LIMIT)?.parse().unwrap())
}

/// The lowest limit that an update of `before` may leave.
fn floor(before: &Value, after: &Value, asked: &Asked) -> i64 {
    let was_missed = before.annotation(STAMPED).is_none() && before.label(STAMPED_LIMIT).is_none();
    let by_annotation = annotated(after).filter(|_| annotated(before) != annotated(after) || was_missed);
    let by_adoption = asked.adopts.then(|| annotated(after).unwrap_or(POLICYS));
    [before.history_limit(), asked.field, by_annotation, by_adoption].into_iter().flatten().min().unwrap()
}

impl World<'_> {
    pub fn on_deployment(&mut self, operation: &OnDeployment) -> Played {
        let object = deployment("app");
        let before = self.ns.get(&object);
        let creates = matches!(
            operation,
            OnDeployment::Replace(_) | OnDeployment::CreateAsServiceAccount(_) | OnDeployment::Restore
        );
        require(before.is_some() || creates)?;
        let annotation = |key: &str, value: Value| json!({"metadata": {"annotations": {key: value}}});
        let of_field = |field: Option<i64>| Asked { field: field.or(Some(DEFAULT)), adopts: false };
        let (sent, mut asked) = match *operation {
            OnDeployment::Replace(limits) if before.is_none() => {
                self.create_deployment(limits);
                return Some(());
            }
            OnDeployment::CreateAsServiceAccount(field) => {
                before.iter().for_each(|it| self.ns.delete(it));
                std::mem::swap(&mut self.ns, &mut self.operator);
                let created = self.create_deployment(Limits { field, annotation: None });
                std::mem::swap(&mut self.ns, &mut self.operator);
                let annotations = &created["metadata"]["annotations"];
                assert!(annotations.is_null(), "a ServiceAccount declared nothing, but got {annotations}");
                self.tally.count("creates by a ServiceAccount, without annotations");
                return Some(());
            }
            OnDeployment::Replace(limits) => {
                (self.replace(&manifest(limits), "?fieldManager=kubectl-replace"), of_field(limits.field))
            }
            OnDeployment::Apply(limits) => {
                let path = format!("{}?fieldManager=applier&force=true", self.ns.path(&object));
                (
                    self.persist("PATCH", &path, "application/apply-patch+yaml", || manifest(limits)),
                    of_field(limits.field),
                )
            }
            OnDeployment::PatchField(field, manager) => {
                let patch = json!({"spec": {"revisionHistoryLimit": field}});
                (self.patch(&object, &patch, &format!("?fieldManager={manager}")), of_field(field))
            }
            OnDeployment::Annotate(limit) => {
                let patch = annotation(HISTORY_LIMIT, json!(limit.map(|it| it.to_string())));
                (self.patch(&object, &patch, ""), Asked::default())
            }
            OnDeployment::Declare(declares) => {
                let patch = annotation(DELETE_WITH, json!(declares.then_some("configmap/misspelt")));
                (self.patch(&object, &patch, ""), Asked::default())
            }
            OnDeployment::NewTemplate => {
                let patch = json!({}).version(self.rng.u32(..));
                (self.patch(&object, &patch, ""), Asked::default())
            }
            OnDeployment::Adopt => (
                self.patch(&object, &annotation(ADOPT, json!("true")), ""),
                Asked { field: None, adopts: true },
            ),
            OnDeployment::Restore => {
                // An unseen copy of a reference could name an Anchor that is gone, which is the dependents' game.
                let export =
                    self.exported_deployment.clone()?.with(json!({"metadata": {"ownerReferences": null}}));
                let sent = if before.is_some() { self.replace(&export, "") } else { self.create(&export) };
                (sent, of_field(export.history_limit()))
            }
            OnDeployment::Export => {
                self.exported_deployment = Some(before?.exported().with(annotation(ADOPT, Value::Null)));
                return Some(());
            }
            OnDeployment::Delete => {
                self.ns.delete(&object);
                return Some(());
            }
        };
        let after = sent.reply.accepted();
        let limit = after.history_limit().unwrap();
        self.note(&format!(
            "    limit {limit}, annotated {:?}, {:?}",
            annotated(&after),
            after.annotation(STAMPED)
        ));
        // A new object has no revisions to lose.
        let Some(before) = before else { return Some(()) };
        // One that passed unseen is still there to be consumed.
        asked.adopts |= before.annotation(ADOPT).is_some();
        let floor = floor(&before, &after, &asked);
        assert!(limit >= floor, "the history limit fell to {limit}, but only {floor} was asked for");
        if let Some(field) = asked.field.filter(|it| *it != DEFAULT && Some(*it) != before.history_limit()) {
            assert_eq!(limit, field, "the manifest's own history limit has to stay");
        }
        let is_lowered = Some(limit) < before.history_limit();
        self.tally.count(if is_lowered {
            "history limits: lowered as asked"
        } else {
            "history limits: not lowered"
        });
        Some(())
    }

    fn create_deployment(&mut self, limits: Limits) -> Value {
        let sent = self.create(&manifest(limits));
        let limit = sent.reply.accepted().history_limit().unwrap();
        let own = limits.field.filter(|field| *field != DEFAULT);
        let [stamped, unstamped] =
            [limits.annotation.unwrap_or(POLICYS), DEFAULT].map(|it| own.unwrap_or(it));
        let is_stamped = self.was_seen(&sent) && self.expected.policy != Policy::Audit;
        let [wanted, otherwise] = match (is_stamped, self.expected.opted_out) {
            (false, _) => [unstamped, unstamped],
            (true, false) => [stamped, unstamped],
            (true, true) => [unstamped, stamped],
        };
        if limit != wanted && limit == otherwise && self.is_opt_out_new {
            self.excuse("a replica had not heard of the namespace's label");
        } else {
            assert_eq!(limit, wanted, "the history limit of a new Deployment");
        }
        sent.reply.accepted()
    }
}
