//! A namespace of owners and their dependents: each operation goes to the cluster, then to the model.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::audit_log::AuditLog;
use super::clock::{self, Span};
use super::dependents::Export;
use super::expected::{Expected, Service};
use super::expiry::terms::KEEPER;
use super::expiry::{Circumstance, Mortals};
use super::operation::{Operation, TASTES, Taste};
use super::tally::{OPERATIONS, Tally};
use super::usage::Uses;
use crate::support::*;

pub const JSON: &str = "application/json";
pub const MERGE_PATCH: &str = "application/merge-patch+json";

/// Words in a refusal, and why the request is sent again.
const RETRIES: [(&str, &str); 4] = [
    ("failed calling webhook", "no replica answered"),
    ("has been modified", "another writer came first"),
    ("[orphan-not-recorded]", "an orphaning was not recorded in time"),
    ("[rollback-not-recorded]", "a rollback was not recorded in time"),
];

pub struct World<'a> {
    pub ns: Session<'a>,
    /// A ServiceAccount there.
    pub operator: Session<'a>,
    pub other_namespace: String,
    pub rng: Rng,
    pub number: usize,
    pub taste: Taste,
    pub expected: Expected,
    pub mortals: Mortals,
    pub uses: Uses,
    pub history: Vec<String>,
    pub tally: Tally,
    /// No dependent was written since things settled, so the collector knows every reference.
    pub is_collector_current: bool,
    /// The label changed since things settled. The replicas hear of that by a watch, so either may count.
    pub is_opt_out_new: bool,
    pub exports: BTreeMap<usize, Export>,
    pub exported_deployment: Option<Value>,
    pub latest_apply: u32,
    pub audit_log: &'a AuditLog,
}

/// `None` for an operation that the world's state does not allow.
pub type Played = Option<()>;

pub fn require(condition: bool) -> Played {
    condition.then_some(())
}

/// A request that got through.
pub struct Sent {
    pub reply: Reply,
    pub was_retried: bool,
    /// Of the try that did.
    pub span: Span,
    ticket: String,
}

impl<'a> World<'a> {
    pub fn new(ns: Session<'a>, audit_log: &'a AuditLog, number: usize, rng: Rng) -> Self {
        let other = ns.within(&format!("{}-other", ns.namespace));
        for session in [&ns, &other] {
            session.create(&session.namespace_object());
        }
        ns.create(&config_map(KEEPER));
        World {
            operator: ns.new_account("operator", &["create"]),
            ns,
            other_namespace: other.namespace.clone(),
            rng,
            number,
            taste: TASTES[number % TASTES.len()],
            expected: Expected::default(),
            mortals: Mortals::default(),
            uses: Uses::default(),
            history: Vec::new(),
            tally: Tally::default(),
            is_collector_current: true,
            is_opt_out_new: false,
            exports: BTreeMap::new(),
            exported_deployment: None,
            latest_apply: 1,
            audit_log,
        }
    }

    pub fn note(&mut self, line: &str) {
        self.history.push(format!("{:.3}  {line}", clock::now()));
    }

    pub fn excuse(&mut self, cause: &str) {
        self.note(&format!("    excused: {cause}"));
        self.tally.count(&format!("excused: {cause}"));
    }

    pub fn play(&mut self, operation: &Operation) -> Played {
        let line = self.history.len();
        self.note(&format!("{operation:?}"));
        let played = match *operation {
            Operation::Owner(owner, ref operation) => self.on_owner(owner, operation),
            Operation::Dependent(dependent, ref operation) => self.on_dependent(dependent, operation),
            Operation::Deployment(ref operation) => self.on_deployment(operation),
            Operation::Mortal(mortal, ref operation) => self.on_mortal(mortal, operation),
            Operation::Use(ref operation) => self.on_use(operation),
            Operation::OptOut(out) => require(out != self.expected.opted_out).map(|()| self.opt_out(out)),
        };
        match played {
            Some(()) => self.tally.count(OPERATIONS),
            None => drop(self.history.remove(line)),
        }
        self.expected.conclude();
        played
    }

    fn opt_out(&mut self, out: bool) {
        self.mortals.surroundings.set(Circumstance::OptedOut, false, clock::now());
        self.ns.label(&self.ns.namespace_object(), MANAGED, out.then_some("false"));
        self.mortals.surroundings.set(Circumstance::OptedOut, out, clock::now());
        (self.expected.opted_out, self.is_opt_out_new) = (out, true);
    }

    /// Sends a request until it neither meets a replica that is down nor loses a race.
    pub fn persist(
        &mut self,
        method: &str,
        path: &str,
        content_type: &str,
        body: impl Fn() -> Value,
    ) -> Sent {
        let mut was_retried = false;
        eventually_some("a request to get through", || {
            let ticket = self.audit_log.ticket();
            let uri = format!("{path}{}{ticket}", if path.contains('?') { '&' } else { '?' });
            let (body, from) = (body().to_string(), clock::now());
            let reply = self.ns.request(method, &uri, content_type, &body);
            let span = Span { from, until: clock::now() };
            match RETRIES.iter().find(|(words, _)| !reply.is_success() && reply.body.contains(words)) {
                Some((_, cause)) => {
                    self.tally.count(&format!("retried: {cause}"));
                    was_retried = true;
                    None
                }
                None => Some(Sent { reply, was_retried, span, ticket }),
            }
        })
    }

    /// Whether ownerstamp had its say on a create or update.
    pub fn was_seen(&mut self, sent: &Sent) -> bool {
        if self.expected.service != Service::Full {
            return false;
        }
        let failed_open = self.audit_log.failed_open(&sent.ticket).mutating;
        if failed_open {
            self.excuse("no replica answered, so a write failed open");
        }
        !failed_open
    }

    /// Whether it also had its look at what was stored, and took that in.
    pub fn was_validated(&self, sent: &Sent) -> bool {
        let failed_open = self.audit_log.failed_open(&sent.ticket);
        self.expected.service == Service::Full
            && !(failed_open.mutating || failed_open.validating)
            && sent.reply.our_warnings().next().is_none()
    }

    /// The API server first tries an update on its cached copy, and would call the webhooks for that one too.
    pub fn await_cached(&self, stored: &Value) {
        let version = stored["metadata"]["resourceVersion"].as_str().unwrap();
        let path = format!("{}?resourceVersion={version}", self.ns.path(stored));
        eventually("the API server's cache", || {
            matches!(self.ns.request("GET", &path, JSON, "").status, 200 | 404)
        });
    }

    /// A PUT over whatever is stored, as `kubectl replace` does it.
    pub fn replace(&mut self, whole: &Value, query: &str) -> Sent {
        let ns = self.ns.clone();
        self.persist("PUT", &format!("{}{query}", ns.path(whole)), JSON, || {
            let version = ns.get(whole).map_or(json!("1"), |mut it| it["metadata"]["resourceVersion"].take());
            whole.clone().with(json!({"metadata": {"resourceVersion": version}}))
        })
    }

    pub fn create(&mut self, whole: &Value) -> Sent {
        self.persist("POST", &self.ns.collection(whole), JSON, || whole.clone())
    }

    pub fn patch(&mut self, object: &Value, patch: &Value, query: &str) -> Sent {
        self.persist("PATCH", &format!("{}{query}", self.ns.path(object)), MERGE_PATCH, || patch.clone())
    }
}
