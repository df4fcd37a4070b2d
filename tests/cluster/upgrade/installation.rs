//! A Helm release whose chart and server change separately, as they do in a rolling update.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use super::*;

pub const POLICY: &str = "tests/fixtures/0.1.0/policy.yaml";

static OLD: LazyLock<PathBuf> =
    LazyLock::new(|| run(&mut Command::new(repository("scripts/build-0.1.0")), "").success().trim().into());

#[derive(Clone, Copy)]
pub enum Release {
    Old,
    New,
}

impl Release {
    fn chart(self) -> PathBuf {
        match self {
            Self::Old => OLD.join("charts/ownerstamp"),
            Self::New => repository("charts/ownerstamp"),
        }
    }

    fn binary(self) -> PathBuf {
        match self {
            Self::Old => OLD.join("bin/ownerstamp"),
            Self::New => env!("CARGO_BIN_EXE_ownerstamp").into(),
        }
    }

    /// Today's has the name whose log and metrics the harness reads.
    fn replica(self) -> &'static str {
        match self {
            Self::Old => "old",
            Self::New => "ownerstamp",
        }
    }

    fn other(self) -> Self {
        match self {
            Self::Old => Self::New,
            Self::New => Self::Old,
        }
    }
}

pub struct Installation {
    service: Proxy,
    pub sandbox: Sandbox,
}

impl Installation {
    /// 0.1.0 at work. The garbage collector may not know Anchors yet.
    pub fn old() -> Self {
        LazyLock::force(&OLD);
        let sandbox = Sandbox::private().bare();
        let installation = Self { service: Proxy::listen(sandbox.service_address().into()), sandbox };
        installation.helm_upgrade(Release::Old);
        installation.start(Release::Old);
        installation.await_calls();
        installation
    }

    /// Changes the chart, and leaves the running server as it is.
    #[track_caller]
    pub fn helm_upgrade(&self, release: Release) {
        let mut values = yaml(&std::fs::read_to_string(self.sandbox.dir().join("values.yaml")).unwrap());
        if matches!(release, Release::Old) {
            // Its schema refuses a value that it does not know.
            values = values.with(json!({"policyCheck": null}));
        }
        let mut helm = self.sandbox.command("helm");
        helm.args(["upgrade", "--install", "ownerstamp"]).arg(release.chart());
        helm.args(["--namespace=ownerstamp", "--create-namespace", "--values=-"]);
        helm.args(["--set=drainSeconds=0", "--set=ownerKinds={widgets.example.com}"]);
        helm.arg(format!("--set-file=policy={}", repository(POLICY).display()));
        run(helm.current_dir(self.sandbox.dir()), &values.to_string()).success();
    }

    /// Stops the other release's server, but only once this one's is ready.
    #[track_caller]
    pub fn roll_to(&self, release: Release) {
        self.start(release);
        self.sandbox.script("stop", &[release.other().replica()]).success();
        self.await_calls();
    }

    #[track_caller]
    pub fn upgrade(&self) {
        self.helm_upgrade(Release::New);
        self.roll_to(Release::New);
    }

    #[track_caller]
    pub fn roll_back(&self) {
        self.sandbox
            .admin()
            .within("ownerstamp")
            .helm(&["rollback", "ownerstamp", "--force-conflicts"])
            .success();
        self.roll_to(Release::Old);
    }

    /// A new garbage collector knows every kind at once, and has no refusals to back off from.
    #[track_caller]
    pub fn restart_collector(&self) {
        self.sandbox.kill("manager");
        self.sandbox.script("start", &["manager"]).success();
    }

    /// Waits until the API server, which lags behind Helm, would refuse the garbage collector's delete of
    /// this stored object for want of a last check.
    #[track_caller]
    pub fn await_stand_in(&self, tied: &Value) {
        let collector = self.sandbox.admin().within("kube-system").as_account("generic-garbage-collector");
        let options = json!({"dryRun": ["All"], "preconditions": {"uid": tied.uid()}}).to_string();
        eventually("the chart's admission policy to be in force", || {
            let reply = collector.request("DELETE", &collector.path(tied), "application/json", &options);
            reply.message().contains("[no-last-check]")
        });
    }

    #[track_caller]
    fn start(&self, release: Release) {
        let service = self.sandbox.service_address();
        let [first, second, third, fourth] = service.ip().octets();
        let ip = Ipv4Addr::new(first, second, third + 1 + release as u8, fourth);
        let mut script = self.sandbox.command(repository("scripts/sandbox"));
        script.arg("start").arg(self.sandbox.dir()).args([release.replica(), &ip.to_string()]);
        run(script.env("OWNERSTAMP_BIN", release.binary()), "").success();
        self.service.set_backends(vec![SocketAddr::from((ip, service.port()))]);
    }

    #[track_caller]
    fn await_calls(&self) {
        let admin = self.sandbox.admin();
        let probe = config_map("probe").delete_with("serviceaccount/default");
        admin.await_intercepted(&widget("probe"));
        eventually("declarations to be tied", || {
            let reply = admin.dry_run().try_create(&probe);
            reply.is_success() && !reply.accepted().owners().is_empty()
        });
    }
}
