//! A real control plane with the chart installed, driven through `scripts/sandbox`.

use std::ops::Deref;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;

use super::*;
pub use crate::common::repository;
use crate::common::write_file;

/// How many private control planes run at once, beside the shared and the exclusive one.
const MAX_PRIVATE: usize = 2;

pub struct Sandbox {
    dir: PathBuf,
    setup: Setup,
    watchdog: Child,
    pub(super) admin: OnceLock<kube::Client>,
    _slot: Option<Slot>,
}

/// How a private sandbox differs from the default one.
#[derive(Default)]
pub struct Setup {
    policy: Option<Value>,
    helm_flags: Vec<String>,
    env: Vec<(String, String)>,
}

impl Setup {
    pub fn policy(mut self, policy: &str) -> Self {
        self.policy = Some(yaml(policy));
        self
    }

    pub fn helm_flags(mut self, flags: &[&str]) -> Self {
        self.helm_flags.extend(flags.iter().map(ToString::to_string));
        self
    }

    pub fn apiserver_flags(self, flags: &str) -> Self {
        self.env("APISERVER_FLAGS", flags)
    }

    /// A variable for every run of `scripts/sandbox`.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// The control plane and the test CRDs, without ownerstamp.
    pub fn bare(self) -> Sandbox {
        Sandbox::bare(self, Some(Slot::take()))
    }

    /// As `bare`, then the chart. The garbage collector may not be at work yet, so call
    /// [`Sandbox::await_collector`] before showing that something stays.
    pub fn start(self) -> Sandbox {
        let sandbox = self.bare();
        sandbox.install(&[]);
        sandbox
    }
}

impl Sandbox {
    /// The default policy, with Widgets as a further owner kind.
    pub fn shared() -> &'static Sandbox {
        static SHARED: LazyLock<Sandbox> = LazyLock::new(Sandbox::lasting);
        &SHARED
    }

    /// A sandbox that tests take turns at. It is handed over with the server running under `policy`,
    /// and holds the namespaces of earlier tests.
    pub fn exclusive(policy: &str) -> impl Deref<Target = Sandbox> + use<> {
        static EXCLUSIVE: LazyLock<Mutex<Sandbox>> = LazyLock::new(|| Mutex::new(Sandbox::lasting()));
        let sandbox = lock(&EXCLUSIVE);
        if !sandbox.is_serving() {
            sandbox.start_server();
        }
        sandbox.set_policy(policy);
        sandbox
    }

    pub fn private() -> Setup {
        Setup::default()
    }

    fn lasting() -> Sandbox {
        let sandbox = Sandbox::bare(Setup::default().helm_flags(&["--set=drainSeconds=0"]), None);
        sandbox.install(&[]);
        // With many tests at once, a stall can outlast the chart's timeouts and cost any of them a stamp.
        sandbox.edit_webhooks(|entry| entry["timeoutSeconds"] = json!(30));
        sandbox.await_collector();
        sandbox
    }

    fn bare(setup: Setup, slot: Option<Slot>) -> Sandbox {
        let dir = tempfile::Builder::new().prefix("ownerstamp-test-").tempdir().unwrap().keep();
        // Its stdin closes however this process ends, which also covers statics and `kill -9`.
        let watchdog = Command::new("bash")
            .args(["-c", r#"read -r; "$0" down "$1"; rm -rf "$1""#])
            .args([&repository("scripts/sandbox"), &dir])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .unwrap();
        let sandbox = Sandbox { dir, setup, watchdog, admin: OnceLock::new(), _slot: slot };
        sandbox.script("bare", &[]).success();
        sandbox.create_test_crds();
        sandbox
    }

    fn create_test_crds(&self) {
        let admin = self.admin();
        let crds: Vec<Value> =
            TEST_KINDS.iter().map(|(version, kind)| admin.create(&crd(version, kind))).collect();
        crds.iter().for_each(|crd| admin.await_established(crd));
    }

    /// Installs or upgrades the chart with the setup's values and `flags`, and (re)starts the server.
    #[track_caller]
    pub fn install(&self, flags: &[&str]) {
        let mut values = json!({"ownerKinds": ["widgets.example.com"]});
        if let Some(policy) = &self.setup.policy {
            values["policy"] = policy.clone();
        }
        let values = self.write("test-values.json", &values.to_string());
        let mut args = vec!["--values", &values];
        args.extend(self.setup.helm_flags.iter().map(String::as_str));
        args.extend(flags);
        let is_first = self.log().is_empty();
        self.script("install", &args).success();
        if is_first {
            // A new garbage collector finds the CRDs at once; the running one could take 30 s.
            self.kill("manager");
            self.script("start", &["manager"]).success();
        }
        self.await_calls();
    }

    /// Runs `scripts/sandbox VERB DIR ARGS`.
    pub fn script(&self, verb: &str, args: &[&str]) -> Output {
        let mut command = self.command(repository("scripts/sandbox"));
        command.arg(verb).arg(&self.dir).args(args);
        command.env("OWNERSTAMP_BIN", env!("CARGO_BIN_EXE_ownerstamp")).envs(self.setup.env.iter().cloned());
        run(&mut command, "")
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.dir.join("kubeconfig")
    }

    /// Writes a file that goes with the sandbox, and returns its path.
    pub fn write(&self, name: &str, text: &str) -> String {
        write_file(&self.dir.join(name), text)
    }

    /// 34 for Kubernetes 1.34.
    pub fn minor_version(&self) -> u32 {
        let version = self.admin().request("GET", "/version", "", "").accepted();
        version["minor"].as_str().unwrap().trim_end_matches('+').parse().unwrap()
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if thread::panicking() {
            self.print_log("");
        }
        // Waiting closes the watchdog's stdin first.
        let _ = self.watchdog.wait();
    }
}

static PRIVATE_RUNNING: Mutex<usize> = Mutex::new(0);
static SLOT_FREED: Condvar = Condvar::new();

struct Slot;

impl Slot {
    fn take() -> Slot {
        *SLOT_FREED.wait_while(lock(&PRIVATE_RUNNING), |running| *running >= MAX_PRIVATE).unwrap() += 1;
        Slot
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        *lock(&PRIVATE_RUNNING) -= 1;
        SLOT_FREED.notify_one();
    }
}

/// One failed test must not fail those that come after it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
