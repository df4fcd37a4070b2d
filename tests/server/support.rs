//! A server process with a mounted folder.

use std::{
    fs::{self, File},
    os::unix::fs::symlink,
    path::PathBuf,
    process::{Child, ChildStderr, Command, ExitStatus, Stdio},
};

pub use serde_json::{Value, json};
use tempfile::TempDir;

use crate::common::{http_get, send_signal, sum_of};
pub use crate::{
    common::{https::*, pki::*},
    wait::*,
};

pub const TLS_FLAGS: [&str; 2] = ["--tls-cert=tls.crt", "--tls-key=tls.key"];

/// Files that change together by a symlink swap, as a kubelet mounts them.
pub struct Volume(TempDir);

impl Volume {
    pub fn new(files: &[(&str, &str)]) -> Volume {
        let volume = Volume(TempDir::new().unwrap());
        fs::create_dir(volume.path("..first")).unwrap();
        symlink("..first", volume.path("..data")).unwrap();
        volume.swap(files);
        volume
    }

    /// Files that are not named keep their contents.
    pub fn swap(&self, files: &[(&str, &str)]) {
        let version = TempDir::new_in(&self.0).unwrap().keep();
        for old in fs::read_dir(self.path("..data")).unwrap().map(Result::unwrap) {
            fs::copy(old.path(), version.join(old.file_name())).unwrap();
        }
        for (name, text) in files {
            fs::write(version.join(name), text).unwrap();
            if !self.path(name).is_symlink() {
                symlink(format!("..data/{name}"), self.path(name)).unwrap();
            }
        }
        symlink(version, self.path("..next")).unwrap();
        fs::rename(self.path("..next"), self.path("..data")).unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }
}

pub struct Server {
    pub volume: Volume,
    pub ca: Ca,
    process: Child,
}

impl Server {
    /// With `tls.crt` and `tls.key` from `ca` beside `files`, and returns once it is ready.
    pub fn start(files: &[(&str, &str)], flags: &[&str]) -> Server {
        Server::spawn(files, &[&TLS_FLAGS, flags].concat()).ready()
    }

    pub fn spawn(files: &[(&str, &str)], flags: &[&str]) -> Server {
        Server::spawn_logging_to(files, flags, |volume| File::create(volume.path("log")).unwrap().into())
    }

    /// Its log goes to the returned pipe, and `log` shows only what the test copies from there.
    pub fn spawn_piped(flags: &[&str]) -> (Server, ChildStderr) {
        let mut server = Server::spawn_logging_to(&[], &[&TLS_FLAGS, flags].concat(), |_| Stdio::piped());
        let pipe = server.process.stderr.take().unwrap();
        (server, pipe)
    }

    fn spawn_logging_to(files: &[(&str, &str)], flags: &[&str], log: fn(&Volume) -> Stdio) -> Server {
        let ca = Ca::new("first");
        let Issued { certificate, key } = ca.issue(HOST);
        let volume = Volume::new(&[&[("tls.crt", &*certificate), ("tls.key", &key)], files].concat());
        let process = Command::new(env!("CARGO_BIN_EXE_ownerstamp"))
            .args(["serve", "--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"])
            .args(flags)
            .current_dir(volume.path(""))
            .env("KUBECONFIG", volume.path("kubeconfig"))
            .env_remove("KUBERNETES_SERVICE_HOST")
            .stderr(log(&volume))
            .spawn()
            .unwrap();
        Server { volume, ca, process }
    }

    pub fn ready(self) -> Server {
        eventually_eq("readiness", "ok\n", || self.admin_page("/readyz"));
        self
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.volume.path("log")).unwrap()
    }

    /// `listen` or `admin`.
    pub fn address(&self, listener: &str) -> String {
        eventually_some("the server to listen", || {
            let log = self.log();
            let mut lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            lines.find_map(|line| Some(line[listener].as_str()?.to_owned()))
        })
    }

    pub fn caller(&self) -> Caller {
        Caller::new(&self.address("listen"), &self.ca.pem(), None)
    }

    pub fn admin_page(&self, path: &str) -> String {
        http_get(&self.address("admin"), path).unwrap()
    }

    pub fn metric(&self, series: &str) -> f64 {
        sum_of(&self.admin_page("/metrics"), series)
    }

    pub fn refused(&self, cause: &str) -> f64 {
        self.metric(&format!("ownerstamp_requests_refused_total{{cause=\"{cause}\"}}"))
    }

    pub fn peak_memory_mib(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id())).unwrap();
        let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).unwrap();
        kib.trim().parse::<u64>().unwrap() / 1024
    }

    pub fn terminate(&self) {
        send_signal(self.process.id(), "TERM");
    }

    pub fn await_exit(&mut self) -> ExitStatus {
        eventually_some("the server to exit", || self.process.try_wait().unwrap())
    }

    /// Insists on exit code 2, and returns what it printed.
    pub fn await_refusal(mut self) -> String {
        assert_eq!(self.await_exit().code(), Some(2), "{}", self.log());
        self.log()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// The review of a new Deployment that holds `filler`.
pub fn deployment_review(filler: &str) -> Vec<u8> {
    let deployment = json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "web", "namespace": "shop"},
        "spec": {"revisionHistoryLimit": 10, "template": {"spec": {"containers": [{"args": ["FILLER"]}]}}},
    });
    review(&deployment).to_string().replace("FILLER", filler).into_bytes()
}

/// A review of exactly `length` bytes.
pub fn review_of_length(length: usize) -> Vec<u8> {
    deployment_review(&"x".repeat(length - deployment_review("").len()))
}

impl Answer {
    #[track_caller]
    pub fn stamps(&self) -> bool {
        let response = self.response();
        assert_eq!((&response["uid"], &response["allowed"]), (&json!("review-1"), &json!(true)));
        response["patch"].is_string()
    }
}
