//! Sending reviews straight to a server, with h2load.

use std::{fs, process::Command};

use base64::{Engine, prelude::BASE64_STANDARD};
use tempfile::NamedTempFile;

use crate::{
    SCALE,
    common::https::{Caller, HOST},
    contenders::did_the_work,
    process::Pid,
    reviews,
    support::*,
};

const JSON: &str = "content-type: application/json";
const CONNECTIONS: usize = 16;

pub struct Target<'a> {
    pub address: String,
    pub ca: String,
    pub pid: Pid,
    /// The cluster that it manages, whose webhook configurations hold its tokens.
    pub sandbox: Option<&'a Sandbox>,
}

impl Target<'_> {
    /// The sandbox's ownerstamp.
    pub fn of(sandbox: &Sandbox) -> Target<'_> {
        let address = fs::read_to_string(sandbox.dir().join("service-address")).unwrap();
        Target {
            address: address.trim().into(),
            ca: sandbox.stored_ca(),
            pid: Pid::of(sandbox),
            sandbox: Some(sandbox),
        }
    }

    fn registered(&self, path: &str) -> String {
        self.sandbox.map_or(path.into(), |sandbox| sandbox.registered_path(path))
    }

    pub fn caller(&self) -> Caller {
        Caller::new(&self.address, &self.ca, None)
    }

    /// The response to one review, which has to be allowed.
    pub fn response(&self, path: &str, review: &Value) -> Value {
        let (ca, path) = (file_with(&self.ca), self.registered(path));
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--show-error", "--fail", "--noproxy", "*", "--cacert"]).arg(ca.path());
        curl.args(["--connect-to", &format!("::{}", self.address), &format!("https://{HOST}{path}")]);
        curl.args(["--header", JSON, "--data-binary", "@-"]);
        run(&mut curl, &review.to_string()).json()["response"].take()
    }

    /// The review's object, after the server's patch.
    pub fn patched(&self, path: &str, review: &Value) -> Value {
        let response = self.response(path, review);
        assert_eq!(response["uid"], review["request"]["uid"]);
        let patch = response["patch"].as_str().unwrap_or_else(|| panic!("no patch in {response}"));
        let patch: json_patch::Patch =
            serde_json::from_slice(&BASE64_STANDARD.decode(patch).unwrap()).unwrap();
        let mut object = review["request"]["object"].clone();
        json_patch::patch(&mut object, &patch).unwrap();
        object
    }

    pub fn check_the_work(&self, path: &str) {
        let patched = self.patched(path, &reviews::captured());
        assert!(did_the_work(&patched), "a wrong answer from {path}: {patched}");
    }

    pub fn cpu_per_review(&self, path: &str, review: &str) -> f64 {
        self.cpu_on(CONNECTIONS, path, review)
    }

    /// The server's own CPU seconds for one review. Batches grow until one takes a second of its CPU,
    /// a hundred ticks of the kernel's account, and the shorter ones are the warm-up.
    pub fn cpu_on(&self, connections: usize, path: &str, review: &str) -> f64 {
        let enough = SCALE.max(0.1);
        let body = file_with(review);
        let mut requests = 4 * connections;
        loop {
            let url = format!("https://{}{}?timeout=10s", self.address, self.registered(path));
            let before = self.pid.cpu_seconds();
            let mut h2load = Command::new("h2load");
            h2load.args(["--h1", "--header", JSON, "--data"]).arg(body.path());
            h2load.args([format!("--clients={connections}"), format!("--requests={requests}")]).arg(&url);
            let summary = run(&mut h2load, "").success();
            let used = self.pid.cpu_seconds() - before;
            assert!(summary.contains(&format!("status codes: {requests} 2xx")), "reviews failed:\n{summary}");
            if used >= enough {
                return used / requests as f64;
            }
            requests = (requests as f64 * (1.2 * enough / used).min(10.0)) as usize;
        }
    }
}

pub fn file_with(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    file
}
