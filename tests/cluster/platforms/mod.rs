//! Managed platforms, which edit or refuse webhook configurations, and a Service that is routed late.

mod first_install;

use std::net::Ipv4Addr;
use std::thread;

use crate::support::*;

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
