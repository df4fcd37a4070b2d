//! The cluster that `scripts/test-pods` names, which the tests take turns at.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use super::*;
pub use crate::common::repository;
use crate::common::write_file;

/// Marks the namespaces that tests have made, which are the only ones that they delete.
const OF_THE_TESTS: &str = "tests.ownerstamp.io/pods";

pub(super) fn setting(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run these tests with scripts/test-pods"))
}

pub struct Cluster {
    dir: PathBuf,
    pub(super) admin: OnceLock<kube::Client>,
}

impl Cluster {
    /// With the chart's default values, and a garbage collector that knows Anchors.
    pub fn installed() -> MutexGuard<'static, Cluster> {
        let cluster = Cluster::take();
        if !cluster.has_default_release() {
            cluster.remove_release();
            cluster.helm(Helm::V4, "install", &["--create-namespace"]).success();
        }
        cluster.await_replicas();
        cluster.await_collection_of(config_map(""), object("ownerstamp.io/v1alpha1", "Anchor", "missing"));
        cluster
    }

    /// With no trace of ownerstamp.
    pub fn empty() -> MutexGuard<'static, Cluster> {
        let cluster = Cluster::take();
        cluster.remove_release();
        cluster
    }

    fn take() -> MutexGuard<'static, Cluster> {
        static CLUSTER: OnceLock<Mutex<Cluster>> = OnceLock::new();
        let new = || Cluster { dir: setting("OWNERSTAMP_TEST_CLUSTER").into(), admin: OnceLock::new() };
        // One failed test must not fail those that come after it.
        let cluster = CLUSTER.get_or_init(|| new().into()).lock().unwrap_or_else(PoisonError::into_inner);
        cluster
            .admin()
            .kubectl(&["delete", "namespace", "--selector", OF_THE_TESTS, "--wait=false"])
            .success();
        cluster
    }

    /// The admin in a new namespace, which is deleted after the test.
    pub fn workspace(&self, prefix: &str) -> Session<'_> {
        let session = self.namespace(prefix);
        session.delete_after_test();
        session
    }

    pub fn workspaces(&self) -> Vec<Value> {
        let namespaces = self.admin().list("v1", "Namespace");
        namespaces.into_iter().filter(|it| it.label(OF_THE_TESTS).is_some()).collect()
    }

    /// As `under_traffic`, whose namespace is deleted after the test.
    #[track_caller]
    pub fn under_writes(&self, name: &str, fault: impl FnOnce(&Traffic)) -> Tally {
        self.under_traffic(name, |traffic| {
            traffic.ns.delete_after_test();
            fault(traffic);
        })
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.dir.join("kubeconfig")
    }

    /// Writes a file that goes with the cluster, and returns its path.
    pub fn write(&self, name: &str, text: &str) -> String {
        write_file(&self.dir.join(name), text)
    }

    /// Shows the state of ownerstamp's pods, and the ends of their logs.
    pub(super) fn print_log(&self, _namespace: &str) {
        let logs = ["logs", "--selector=app.kubernetes.io/name=ownerstamp", "--prefix", "--tail=20"];
        for args in [&["get", "pods"][..], &logs] {
            let output = self.own().kubectl(args);
            eprintln!("--- {} ---\n{}{}", args.join(" "), output.stdout, output.stderr);
        }
    }
}

impl Session<'_> {
    fn delete_after_test(&self) {
        self.label(&self.namespace_object(), OF_THE_TESTS, "true");
    }
}
