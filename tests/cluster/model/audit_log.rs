//! The API server's word on what no client is told: whether a write passed a webhook that failed open, and when
//! an object got its notice and was collected.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use tempfile::TempDir;

use super::clock::{self, Span};
use crate::support::*;

/// A query parameter that the API server ignores, but logs.
const TICKET: &str = "ticket=";
const COLLECTOR: &str = "system:serviceaccount:kube-system:generic-garbage-collector";
const OWNERSTAMP: &str = "system:serviceaccount:ownerstamp:ownerstamp";

pub struct AuditLog {
    dir: TempDir,
    tickets: AtomicU64,
    tail: Mutex<Tail>,
}

struct Tail {
    file: BufReader<File>,
    unfinished_line: String,
    failed_open: HashMap<String, FailedOpen>,
    /// By UID.
    trails: HashMap<String, Trail>,
    /// By the object's name: the Events of one whose UID ownerstamp never learnt.
    notices_by_name: HashMap<String, Vec<Span>>,
}

#[derive(Clone, Copy)]
pub struct FailedOpen {
    pub mutating: bool,
    pub validating: bool,
}

/// What befell one object.
#[derive(Debug, Clone, Default)]
pub struct Trail {
    /// Its `Expiring` Events.
    pub notices: Vec<Span>,
    /// Of the garbage collector's deletes.
    pub refusals: usize,
    /// Those of them that say that it is in use.
    pub kept_in_use: Vec<Span>,
    pub collection: Option<Collection>,
}

#[derive(Debug, Clone)]
pub struct Collection {
    pub span: Span,
    /// Why the last check allowed it.
    pub words: String,
}

impl AuditLog {
    pub fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let [events, deployments] = [("events.k8s.io", "events"), ("apps", "deployments")]
            .map(|(group, resource)| json!([{"group": group, "resources": [resource]}]));
        let rules = json!([
            {"level": "Metadata", "userGroups": ["system:masters"], "verbs": ["create", "update", "patch"]},
            {"level": "Metadata", "verbs": ["create"], "resources": deployments},
            {"level": "Request", "users": [COLLECTOR], "verbs": ["delete"]},
            {"level": "Request", "users": [OWNERSTAMP], "verbs": ["create"], "resources": events},
        ]);
        let policy = json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"], "rules": rules});
        fs::write(dir.path().join("policy"), policy.to_string()).unwrap();
        let file = BufReader::new(File::create_new(dir.path().join("log")).unwrap());
        let (unfinished_line, failed_open, trails, notices_by_name) = Default::default();
        let tail = Tail { file, unfinished_line, failed_open, trails, notices_by_name };
        AuditLog { dir, tickets: AtomicU64::new(0), tail: Mutex::new(tail) }
    }

    /// The size, in megabytes, keeps the file from being rotated.
    pub fn flags(&self) -> String {
        let dir = self.dir.path().display();
        format!("--audit-policy-file={dir}/policy --audit-log-path={dir}/log --audit-log-maxsize=100000")
    }

    /// To end a request's query with.
    pub fn ticket(&self) -> String {
        format!("{TICKET}{}", self.tickets.fetch_add(1, Ordering::Relaxed))
    }

    pub fn failed_open(&self, ticket: &str) -> FailedOpen {
        eventually_some("a write to show in the audit log", || {
            let mut tail = self.tail.lock().unwrap();
            tail.catch_up();
            tail.failed_open.get(ticket).copied()
        })
    }

    /// As far as it is logged by now.
    pub fn trail(&self, stored: &Value) -> Trail {
        let mut tail = self.tail.lock().unwrap();
        tail.catch_up();
        let mut trail = tail.trails.get(stored.uid()).cloned().unwrap_or_default();
        trail.notices.extend(tail.notices_by_name.get(stored.name()).into_iter().flatten());
        trail
    }
}

impl Tail {
    fn catch_up(&mut self) {
        while self.file.read_line(&mut self.unfinished_line).unwrap() > 0
            && self.unfinished_line.ends_with('\n')
        {
            let line = std::mem::take(&mut self.unfinished_line);
            if let Some(start) = line.find(TICKET) {
                let ticket = line[start..].split('"').next().unwrap();
                let [mutating, validating] =
                    ["failed-open.mutation.webhook", "failed-open.validating.webhook"]
                        .map(|it| line.contains(it));
                self.failed_open.insert(ticket.into(), FailedOpen { mutating, validating });
            } else if line.contains(COLLECTOR) || line.contains(r#""reason":"Expiring""#) {
                self.follow(&serde_json::from_str(&line).unwrap());
            }
        }
    }

    fn follow(&mut self, entry: &Value) {
        let [from, until] = ["requestReceivedTimestamp", "stageTimestamp"]
            .map(|key| clock::parse(entry[key].as_str().unwrap()));
        let (span, sent) = (Span { from, until }, &entry["requestObject"]);
        let is_success = entry["responseStatus"]["code"].as_u64().is_some_and(|code| code < 300);
        if let Some(uid) = sent["preconditions"]["uid"].as_str() {
            let trail = self.trails.entry(uid.into()).or_default();
            if is_success {
                let words = entry["annotations"]["last-check.ownerstamp.io/collected"].as_str();
                trail.collection.get_or_insert(Collection { span, words: words.unwrap_or_default().into() });
            } else {
                trail.refusals += 1;
                let message = entry["responseStatus"]["message"].as_str().unwrap_or_default();
                trail.kept_in_use.extend(message.contains("[kept-in-use]").then_some(span));
            }
        } else if is_success && sent["reason"] == "Expiring" && sent["type"] == "Warning" {
            let [uid, name] = ["uid", "name"].map(|key| sent["regarding"][key].as_str().map(String::from));
            match uid {
                Some(uid) => self.trails.entry(uid).or_default().notices.push(span),
                None => self.notices_by_name.entry(name.unwrap()).or_default().push(span),
            }
        }
    }
}
