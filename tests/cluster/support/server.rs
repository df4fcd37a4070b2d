//! The ownerstamp process in a sandbox: its life, log, metrics and policy.

use std::fs;
use std::io::{self, Read, Write};
use std::net::TcpStream;

use super::*;

impl Sandbox {
    #[track_caller]
    pub fn stop_server(&self) {
        self.script("stop", &[]).success();
    }

    #[track_caller]
    pub fn start_server(&self) {
        self.script("start", &[]).success();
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
        eprintln!("--- ownerstamp's log ---\n{}", lines[lines.len().saturating_sub(30)..].join("\n"));
    }

    /// The body of a page on a replica's admin listener. The default replica is `ownerstamp`.
    pub fn admin_page(&self, replica: &str, path: &str) -> io::Result<String> {
        let address = fs::read_to_string(self.dir().join(format!("{replica}.admin")))?;
        let mut stream = TcpStream::connect(address.trim())?;
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
        let mut response = String::new();
        stream.read_to_string(&mut response)?;
        Ok(response.split_once("\r\n\r\n").unwrap_or_default().1.into())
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
    #[track_caller]
    pub fn set_policy(&self, policy: &str) {
        let reloads = || self.metric("ownerstamp_policy_reloads_total", &[("result", "ok")]);
        let before = reloads();
        // The comment makes the file differ even where the policy does not.
        self.write_policy(&format!("{policy}\n# reload {before}\n"));
        eventually("the policy to be reloaded", || reloads() > before);
        eventually("the policy to be registered", || self.metric("ownerstamp_registered", &[]) == 1.0);
    }

    /// Puts any text into the policy's ConfigMap and refreshes the mounted copy.
    #[track_caller]
    pub fn write_policy(&self, text: &str) {
        let own = self.admin().within("ownerstamp");
        own.patch(&config_map("ownerstamp"), &json!({"data": {"policy.yaml": text}}));
        self.script("sync", &[]).success();
    }
}
