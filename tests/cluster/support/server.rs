//! The ownerstamp process in a sandbox: its life, log, metrics and policy.

use std::{fs, io, net::Ipv4Addr};

use super::*;
use crate::common::http_get;

impl Sandbox {
    #[track_caller]
    pub fn stop_server(&self) {
        self.script("stop", &[]).success();
    }

    #[track_caller]
    pub fn start_server(&self) {
        self.script("start", &[]).success();
        self.await_calls();
    }

    /// At an address to which the test itself has the Service lead.
    #[track_caller]
    pub fn start_server_at(&self, address: Ipv4Addr) {
        self.script("start", &["ownerstamp", &address.to_string()]).success();
    }

    /// Waits until the API server, whose copy of the configurations lags, calls both hooks of a new server.
    #[track_caller]
    pub(super) fn await_calls(&self) {
        let admin = self.admin().dry_run();
        let is_called = |hook| self.metric("ownerstamp_reviews_total", &[("hook", hook)]) > 0.0;
        let dependent = config_map("probe").delete_with("serviceaccount/default");
        eventually("the API server to call both hooks", || {
            admin.try_create(&dependent);
            let refusal = admin.try_delete(&service_account("default"), "Orphan").message();
            refusal.contains("failed calling webhook") || (is_called("mutate") && is_called("validate"))
        });
    }

    pub fn is_serving(&self) -> bool {
        self.admin_page("ownerstamp", "/healthz").is_ok()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.dir().join("ownerstamp.log")).unwrap_or_default()
    }

    /// Shows the last log lines that hold `needle` or report trouble.
    pub(super) fn print_log(&self, needle: &str) {
        let log = self.log();
        let lines: Vec<_> = log
            .lines()
            .filter(|line| [needle, "ERROR", "panicked"].iter().any(|it| line.contains(it)))
            .collect();
        eprintln!("--- ownerstamp's log ---\n{}", lines[lines.len().saturating_sub(15)..].join("\n"));
    }

    /// The body of a page on a replica's admin listener. The default replica is `ownerstamp`.
    pub fn admin_page(&self, replica: &str, path: &str) -> io::Result<String> {
        let address = fs::read_to_string(self.dir().join(format!("{replica}.admin")))?;
        http_get(address.trim(), path)
    }

    /// The sum of the default replica's series called `name` that have all of `labels`.
    pub fn metric(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        let page = self.admin_page("ownerstamp", "/metrics").unwrap();
        page.lines()
            .filter(|line| line.split(['{', ' ']).next() == Some(name))
            .filter(|line| labels.iter().all(|(key, value)| line.contains(&format!("{key}=\"{value}\""))))
            .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .sum()
    }

    /// Changes the policy without a restart, and waits until it is in force.
    ///
    /// The server must reload, then register, and the API server must notice. So the policy gets one
    /// more rule, for a kind that is not intercepted yet, and is in force once the webhook applies that.
    #[track_caller]
    pub fn set_policy(&self, policy: &str) {
        let admin = self.admin().dry_run();
        let probe = |kind| admin.try_create(&object("v1", kind, "probe"));
        let is_unheard = |reply: Reply| reply.is_success() && reply.warnings.is_empty();
        let kind = if is_unheard(probe("LimitRange")) { "LimitRange" } else { "ResourceQuota" };
        let rule = json!({
            "name": "in-force",
            "match": {"kinds": [kind], "namespaces": ["default"]},
            "labels": {"added": "yes"},
            "require": {"labels": {"required": "yes"}, "action": "warn"},
        });
        let policy = yaml(policy);
        let rules = [&[rule], &policy["rules"].as_array().cloned().unwrap_or_default()[..]].concat();
        self.write_policy(&policy.with(json!({"rules": rules})).to_string());
        eventually("the policy to be in force", || {
            let reply = probe(kind);
            let told = reply.warnings.concat() + &reply.body;
            told.contains("label required") && told.contains("added")
        });
    }

    /// Puts any text into the policy's ConfigMap and refreshes the mounted copy.
    #[track_caller]
    pub fn write_policy(&self, text: &str) {
        let own = self.admin().within("ownerstamp");
        own.patch(&config_map("ownerstamp"), &json!({"data": {"policy.yaml": text}}));
        self.script("sync", &[]).success();
    }
}
