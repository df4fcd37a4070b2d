//! The servers that are compared, each a process on loopback with the same kind of certificate.

use std::{
    env,
    fs::{self, File},
    net::TcpListener,
    process::Command,
};

use tempfile::TempDir;

use crate::{
    OWNERSTAMP, bare_webhook,
    common::https::HOST,
    load::Target,
    process::{Pid, Running},
    support::*,
};

pub struct Contender {
    pub target: Target<'static>,
    _process: Running,
    pub dir: TempDir,
}

impl Contender {
    /// Without a cluster.
    pub fn ownerstamp(policy: &Value) -> Contender {
        Contender::start(&[("policy.yaml", &policy.to_string())], |address| {
            let mut command = Command::new(OWNERSTAMP);
            command.args([
                "serve",
                "--listen",
                address,
                "--admin-listen=127.0.0.1:0",
                "--policy=policy.yaml",
            ]);
            command.args(["--tls-cert=tls.crt", "--tls-key=tls.key"]);
            command
        })
    }

    pub fn opa() -> Contender {
        Contender::start(&[("stamp.rego", include_str!("inputs/stamp.rego"))], |address| {
            let mut command = Command::new("opa");
            command.args(["run", "--server", "--addr", address, "--skip-version-check"]);
            command.args(["--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key", "stamp.rego"]);
            command
        })
    }

    pub fn bare_webhook() -> Contender {
        Contender::start(&[], |address| {
            let mut command = Command::new(env::current_exe().unwrap());
            command.args([bare_webhook::COMMAND, address]);
            command
        })
    }

    fn start(files: &[(&str, &str)], command: impl Fn(&str) -> Command) -> Contender {
        let dir = TempDir::new().unwrap();
        let issued = rcgen::generate_simple_self_signed([HOST.into(), "127.0.0.1".into()]).unwrap();
        let (ca, key) = (issued.cert.pem(), issued.signing_key.serialize_pem());
        for (name, text) in [("tls.crt", &*ca), ("tls.key", &key)].iter().chain(files) {
            fs::write(dir.path().join(name), text).unwrap();
        }
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let log = dir.path().join("log");
        let mut command = command(&address);
        let mut process =
            Running(command.current_dir(&dir).stderr(File::create(&log).unwrap()).spawn().unwrap());
        let target = Target { address, ca, pid: Pid(process.0.id()), sandbox: None };
        eventually("a contender to listen", || {
            let has_ended = process.0.try_wait().unwrap().is_some();
            assert!(!has_ended, "{command:?} ended:\n{}", fs::read_to_string(&log).unwrap());
            target.caller().connect().is_ok()
        });
        Contender { target, _process: process, dir }
    }

    /// Has the API server call `path` for each Deployment that is created in `namespace`.
    pub fn register(&self, sandbox: &Sandbox, namespace: &str, path: &str) {
        let url = format!("https://{}{path}", self.target.address);
        let configuration =
            object("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", namespace);
        sandbox.admin().create(&configuration.with(json!({"webhooks": [{
            "name": "contender.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": url, "caBundle": to_base64(&self.target.ca)},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "rules": [
                {"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments"], "operations": ["CREATE"]},
            ],
        }]})));
    }
}

/// Whether the captured Deployment shows the work that every contender has to do.
pub fn did_the_work(deployment: &Value) -> bool {
    let labels = [MANAGED, APP, CREATED_BY].map(|key| deployment.label(key));
    deployment.history_limit() == Some(2) && labels == ["true", "checkout", "admin"].map(Some)
}
