//! The server and the commands as the cluster grows.

use std::{
    fs,
    ops::Range,
    process::Stdio,
    time::{Duration, Instant},
};

use crate::{
    OWNERSTAMP, in_parallel, interleaved,
    load::Target,
    median,
    process::{Cost, Pid, Running, cost_of, seconds_until},
    report::{Goal, Growth, MIB, bytes, row, seconds, table},
    reviews::CAPTURED,
    scaled,
    support::*,
};

/// The kinds of an application's objects, as kubectl is asked for them.
const KINDS: &str = "deployments,replicasets,services,virtualservices,widgets,configmaps";
const OBJECTS_PER_APP: usize = 10;
const APPS_PER_NAMESPACE: usize = 100;

pub fn run() {
    let sandbox = Sandbox::private().helm_flags(&["--set=drainSeconds=0"]).start();
    // The applications bring their own ReplicaSets, and no controller competes for the cores.
    sandbox.script("stop", &["manager"]).success();
    let (empty_memory, empty_start) = server_costs(&sandbox);

    table("The commands, by the cluster's size");
    let (mut apps, mut growth) = (0, <[Growth; 2]>::default());
    for wanted in [scaled(500), scaled(5000)] {
        add_apps(&sandbox, apps..wanted);
        apps = wanted;
        read_the_cluster(&sandbox, apps * OBJECTS_PER_APP, &mut growth);
    }
    sandbox.start_server();
    adopt_and_release(&sandbox);

    sandbox.stop_server();
    let crds: Vec<_> =
        (0..scaled(300)).map(|n| crd(&format!("g{}.example.com/v1", n / 10), &format!("Kind{n}"))).collect();
    crds.iter().for_each(|crd| drop(sandbox.admin().create(crd)));
    crds.iter().for_each(|crd| sandbox.admin().await_established(crd));
    sandbox.start_server();
    let (memory, start) = server_costs(&sandbox);

    let large = format!("{} objects and {} CRDs", apps * OBJECTS_PER_APP, crds.len());
    table("The server, by the cluster's size");
    row("peak memory, empty cluster", bytes, empty_memory, Goal::AtMost(16.0 * MIB));
    row(&format!("peak memory, {large}"), bytes, memory, Goal::Within(1.25, "empty", empty_memory));
    row(&format!("peak memory, {large}"), bytes, memory, Goal::AtMost(16.0 * MIB));
    row("start to ready, empty cluster", seconds, empty_start, Goal::AtMost(1.0));
    row(&format!("start to ready, {large}"), seconds, start, Goal::AtMost(1.0));
}

/// The running server's peak memory under load, and the time to start it again. It is left stopped.
fn server_costs(sandbox: &Sandbox) -> (f64, f64) {
    let target = Target::of(sandbox);
    target.check_the_work("/mutate");
    target.cpu_per_review("/mutate", CAPTURED);
    let memory = target.pid.peak_memory();

    let command_line = fs::read_to_string(format!("/proc/{}/cmdline", Pid::of(sandbox).0)).unwrap();
    let mut command = sandbox.command(OWNERSTAMP);
    command.args(command_line.split_terminator('\0').skip(1)).stderr(Stdio::null());
    command.env("KUBECONFIG", sandbox.dir().join("ownerstamp.kubeconfig"));
    sandbox.stop_server();
    let is_ready = || sandbox.admin_page("ownerstamp", "/readyz").is_ok_and(|page| page == "ok\n");
    let start = |_| {
        let (started, _server) = (Instant::now(), Running(command.spawn().unwrap()));
        seconds_until("readiness", started, Duration::from_millis(2), is_ready)
    };
    (memory, median((0..5).map(start)))
}

fn namespace(app: usize) -> String {
    format!("team-{}", app / APPS_PER_NAMESPACE)
}

/// Unstamped, as in a cluster before the install. The server has to be stopped.
fn add_apps(sandbox: &Sandbox, apps: Range<usize>) {
    sandbox.wipe_webhooks();
    for first in apps.clone().filter(|app| app % APPS_PER_NAMESPACE == 0) {
        sandbox.admin().create(&object("v1", "Namespace", &namespace(first)));
    }
    in_parallel(apps, |app| {
        let (session, name) = (sandbox.admin().within(&namespace(app)), format!("app-{app}"));
        let revision = |object: Value, n: u32| {
            object.version(n).with_annotation("deployment.kubernetes.io/revision", &n.to_string())
        };
        let batch =
            batches().into_iter().find(|(_, apps)| apps.contains(&app)).map_or("none", |(name, _)| name);
        let workload = session.create(&revision(deployment(&name), 4).with_label("batch", batch));
        for n in 1..=4 {
            let set = json!({"kind": "ReplicaSet", "spec": {"replicas": u32::from(n == 4)}});
            session.create(
                &revision(deployment(&name), n)
                    .with(set)
                    .named(&format!("{name}-{n}"))
                    .controlled_by(&workload),
            );
        }
        let settings = json!({"data": {"settings": "key = value\n".repeat(80)}});
        let others = [
            service(&name),
            virtual_service(&name, &[&name]),
            widget(&name),
            config_map(&name).with(settings.clone()),
            config_map(&format!("{name}-owned")).with(settings).owned_by(&workload),
        ];
        others.iter().for_each(|object| drop(session.create(object)));
    });
}

fn ownerstamp(sandbox: &Sandbox, arguments: &[&str]) -> Cost {
    cost_of(sandbox.command(OWNERSTAMP).args(arguments))
}

fn read_the_cluster(sandbox: &Sandbox, objects: usize, [scans, trees]: &mut [Growth; 2]) {
    // Each application has one ReplicaSet past the default limit.
    let found = ownerstamp(sandbox, &["scan", "-A", "-o", "name"]);
    let replica_sets = found.stdout.lines().filter(|line| line.contains("replicaset")).count();
    assert_eq!(replica_sets, objects / OBJECTS_PER_APP);

    let commands: [&dyn Fn() -> Cost; 2] =
        [&|| cost_of(sandbox.command("kubectl").args(["get", "-A", "-o", "json", KINDS])), &|| {
            ownerstamp(sandbox, &["scan", "-A"])
        }];
    let [kubectl, scan] = interleaved(scaled(3), &commands, |command| command().seconds);
    let at = format!("{objects} objects");
    row(&format!("`kubectl get`, {at}"), seconds, kubectl, Goal::None);
    row(&format!("`scan`, {at}"), seconds, scan, Goal::Beats(2.0, "kubectl", kubectl));
    scans.row(&format!("`scan`, {at}: growth"), objects, scan);
    row(&format!("`scan`, {at}: peak memory"), bytes, commands[1]().peak_memory, Goal::AtMost(100.0 * MIB));

    let tree = ownerstamp(sandbox, &["tree", "-n", &namespace(0), "deployment/app-0"]);
    assert!(tree.stdout.contains("app-0-4") && tree.stdout.contains("app-0-owned"), "{}", tree.stdout);
    trees.row(&format!("`tree`, {at}"), objects, tree.seconds);
}

/// Both write, to a few Deployments and then to ten times as many.
fn adopt_and_release(sandbox: &Sandbox) {
    let everywhere = sandbox.admin().within("");
    let stamped = || everywhere.list("apps/v1", "Deployment").iter().filter(|it| it.is_stamped()).count();
    for command in ["adopt", "release"] {
        let mut growth = Growth::default();
        for (batch, apps) in batches() {
            let (before, selector) = (stamped(), format!("batch={batch}"));
            let cost =
                ownerstamp(sandbox, &[command, "-A", "--kind=deployments", "-l", &selector, "--apply"]);
            assert_eq!(stamped().abs_diff(before), apps.len());
            growth.row(&format!("`{command} --apply`, {} Deployments", apps.len()), apps.len(), cost.seconds);
        }
    }
}

/// The applications that are labelled for `adopt` and `release`.
fn batches() -> [(&'static str, Range<usize>); 2] {
    let few = scaled(50);
    [("few", 0..few), ("many", few..11 * few)]
}
