//! ownerstamp's requests, as the API server's audit log has them.

use std::{collections::HashMap, fs, ops::Range};

use jiff::Timestamp;
use tempfile::TempDir;

use crate::support::*;

pub struct Audit(TempDir);

impl Audit {
    /// A sandbox whose API server logs each request of ownerstamp's ServiceAccount as it arrives.
    pub fn sandbox() -> (Audit, Sandbox) {
        let dir = TempDir::new().unwrap();
        let policy = json!({
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            "omitStages": ["ResponseStarted", "ResponseComplete"],
            "rules": [{"level": "Metadata", "users": ["system:serviceaccount:ownerstamp:ownerstamp"]}],
        });
        fs::write(dir.path().join("policy.json"), policy.to_string()).unwrap();
        // A log that was rotated would spoil a count.
        let flags = format!(
            "--audit-policy-file={0}/policy.json --audit-log-path={0}/log --audit-log-maxsize=4000",
            dir.path().display()
        );
        let setup = Sandbox::private().helm_flags(&["--set=drainSeconds=0"]).apiserver_flags(&flags);
        (Audit(dir), setup.start())
    }

    /// How many requests other than watches ownerstamp sent during `work`.
    pub fn calls_during(&self, work: impl FnOnce()) -> f64 {
        self.count_during(&["watch"], work)
    }

    pub fn writes_during(&self, work: impl FnOnce()) -> f64 {
        self.count_during(&["watch", "get", "list"], work)
    }

    /// How often ownerstamp listed a namespace in that time, for the kind that it listed most. Pages count as one.
    pub fn lists_in(&self, namespace: &str, time: Range<Timestamp>) -> f64 {
        let log = fs::read_to_string(self.0.path().join("log")).unwrap();
        let path = format!("/namespaces/{namespace}/");
        let is_list = |line: &&str| line.contains(r#""verb":"list""#) && line.contains(&path);
        let mut lists = HashMap::<String, f64>::new();
        for line in log.lines().filter(is_list).filter(|line| !line.contains("continue=")) {
            let entry: Value = serde_json::from_str(line).unwrap();
            if time.contains(&entry["requestReceivedTimestamp"].as_str().unwrap().parse().unwrap()) {
                *lists.entry(entry["objectRef"]["resource"].to_string()).or_default() += 1.0;
            }
        }
        assert!(log.lines().any(|line| is_list(&line)), "the audit log shows no list of {namespace}");
        lists.into_values().fold(0.0, f64::max)
    }

    fn count_during(&self, other_verbs: &[&str], work: impl FnOnce()) -> f64 {
        let others = Vec::from_iter(other_verbs.iter().map(|verb| format!(r#""verb":"{verb}""#)));
        let calls = || {
            let log = fs::read_to_string(self.0.path().join("log")).unwrap();
            assert!(log.contains(r#""verb":"watch""#), "the audit log does not show ownerstamp");
            log.lines().filter(|line| !others.iter().any(|verb| line.contains(verb))).count() as f64
        };
        let before = calls();
        work();
        calls() - before
    }
}
