//! Managed platforms, which edit or refuse webhook configurations, and a Service that is routed late.

mod aks;
mod autopilot;
mod editor;
mod first_install;
mod gardener;

use std::net::Ipv4Addr;
use std::thread;

use crate::support::*;
use editor::{Editor, entries, namespace_expressions, not_in};

/// Installs the chart, and starts no server.
fn install_chart(sandbox: &Sandbox, flags: &[&str]) {
    let mut helm = sandbox.command("helm");
    helm.args(["install", "ownerstamp"]).arg(repository("charts/ownerstamp"));
    helm.args(["--namespace=ownerstamp", "--create-namespace", "--values=values.yaml"]).args(flags);
    run(helm.current_dir(sandbox.dir()), "").success();
}

/// Starts the server, and runs `act`, which has to let it become ready.
fn while_starting(sandbox: &Sandbox, address: Ipv4Addr, act: impl FnOnce()) {
    thread::scope(|scope| {
        scope.spawn(|| sandbox.start_server_at(address));
        act();
    });
}

fn readiness(sandbox: &Sandbox) -> String {
    sandbox.admin_page("ownerstamp", "/readyz").unwrap_or_default()
}

/// Waits until `/readyz` and the log give a cause with these words.
#[track_caller]
fn await_not_ready(sandbox: &Sandbox, words: &[&str]) {
    let says = |text: &str| text.contains("not ready") && words.iter().all(|word| text.contains(word));
    eventually(&format!("the cause {words:?}"), || {
        says(&readiness(sandbox)) && sandbox.log().lines().any(says)
    });
}

fn dependent(name: &str, delay: &str) -> Value {
    config_map(name).delete_with("svc/app").delay(delay)
}

/// A namespace with the Service `app`, and a dependent of each sort.
struct Tied<'a> {
    ns: Session<'a>,
    direct: Value,
    anchored: Value,
}

impl<'a> Tied<'a> {
    fn new(ns: Session<'a>) -> Self {
        ns.create(&service("app"));
        let [direct, anchored] =
            [dependent("direct", "0s"), dependent("anchored", "1s")].map(|it| ns.create(&it));
        assert_eq!(direct.owners(), ["Service/app"]);
        ns.await_anchor(&anchored, "Bound");
        Tied { ns, direct, anchored }
    }

    #[track_caller]
    fn assert_goes_with_its_owner(&self) {
        self.ns.delete(&service("app"));
        for dependent in [&self.direct, &self.anchored] {
            self.ns.assert_goes(dependent);
            self.ns.await_event(dependent, "Collected");
        }
    }

    #[track_caller]
    fn assert_stays_without_its_owner(&self) {
        self.ns.delete(&service("app"));
        await_stand_in(&self.ns, &self.direct);
        self.ns.await_anchor(&self.anchored, "Waiting");
        self.ns.assert_stay(&[&self.direct, &self.anchored]);
    }
}

/// Waits until the chart's admission policy has refused the garbage collector's delete of this object.
#[track_caller]
fn await_stand_in(ns: &Session, stored: &Value) {
    eventually(&format!("the delete of {} to be refused", stored.name()), || {
        ns.assert_alive(&[stored]);
        let log = std::fs::read_to_string(ns.sandbox.dir().join("manager.log")).unwrap();
        log.lines().any(|line| line.contains(stored.uid()) && line.contains("[no-last-check]"))
    });
}
