//! The API server's word on whether a write passed a mutating webhook that failed open. The client is not told.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use tempfile::TempDir;

use crate::support::*;

/// A query parameter that the API server ignores, but logs.
const TICKET: &str = "ticket=";

pub struct AuditLog {
    dir: TempDir,
    tickets: AtomicU64,
    tail: Mutex<Tail>,
}

struct Tail {
    file: BufReader<File>,
    unfinished_line: String,
    failed_open: HashMap<String, bool>,
}

impl AuditLog {
    pub fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let rule = json!({"level": "Metadata", "userGroups": ["system:masters"], "verbs": ["create", "update", "patch"]});
        let policy = json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"], "rules": [rule]});
        fs::write(dir.path().join("policy"), policy.to_string()).unwrap();
        let file = BufReader::new(File::create_new(dir.path().join("log")).unwrap());
        let tail = Tail { file, unfinished_line: String::new(), failed_open: HashMap::new() };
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

    pub fn failed_open(&self, ticket: &str) -> bool {
        eventually_some("a write to show in the audit log", || {
            let mut tail = self.tail.lock().unwrap();
            tail.catch_up();
            tail.failed_open.remove(ticket)
        })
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
                self.failed_open.insert(ticket.into(), line.contains("failed-open.mutation.webhook"));
            }
        }
    }
}
