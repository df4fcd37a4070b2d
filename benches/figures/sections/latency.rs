//! The time that admission adds to a write. Each contender has a namespace of one API server.

use std::time::Instant;

use crate::{
    contenders::{Contender, did_the_work},
    interleaved,
    report::{Goal, count, row, seconds, table},
    reviews::MANIFEST,
    scaled,
    support::*,
};

const ROUNDS: usize = 1000;
const ADMISSION_POLICIES: &str =
    "--feature-gates=MutatingAdmissionPolicy=true --runtime-config=admissionregistration.k8s.io/v1beta1=true";

pub fn run() {
    let sandbox = Sandbox::private()
        .apiserver_flags(ADMISSION_POLICIES)
        .helm_flags(&["--set=excludedNamespaces={plain,policy,canned,opa}"])
        .start();
    let sessions = ["plain", "policy", "canned", "opa", "stamped"].map(|name| {
        let session = sandbox.admin().within(name);
        session.create(&session.namespace_object());
        eventually("the default ServiceAccount", || session.exists(&service_account("default")));
        session.dry_run()
    });
    let (canned, opa) = (Contender::bare_webhook(), Contender::opa());
    canned.register(&sandbox, "canned", "/canned");
    opa.register(&sandbox, "opa", "/");
    let admission_policy = repository("benches/figures/inputs/admission-policy.yaml");
    sandbox.admin().kubectl(&["create", "-f", admission_policy.to_str().unwrap()]).success();

    deployments(&sessions);
    let [plain, .., stamped] = sessions;
    let sessions = [plain, stamped];
    other_writes(&sandbox, &sessions);
    busy_kinds(&sandbox, &sessions);
}

fn deployments(sessions: &[Session; 5]) {
    let manifest = yaml(MANIFEST);
    let is_right =
        |session: &Session, created: &Value| did_the_work(created) == (session.namespace != "plain");
    for session in sessions {
        let what = format!("the right answer in namespace {}", session.namespace);
        eventually(&what, || is_right(session, &session.create(&manifest)));
    }
    let [plain, others @ ..] = interleaved(scaled(ROUNDS), sessions, |session| {
        let (time, created) = timed_create(session, &manifest);
        assert!(is_right(session, &created), "a wrong answer: {created}");
        time
    });
    let [policy, canned, opa, ours] = others.map(|time| time - plain);
    table("A create through the API server");
    row("a Deployment, with no admission", seconds, plain, Goal::None);
    row("added by a MutatingAdmissionPolicy", seconds, policy, Goal::None);
    row("added by a webhook with a canned patch", seconds, canned, Goal::None);
    row("added by OPA", seconds, opa, Goal::None);
    row("added by ownerstamp's chart", seconds, ours, Goal::Within(1.15, "the canned patch", canned));
    row("added by ownerstamp's chart", seconds, ours, Goal::Within(1.0, "OPA", opa));
}

/// The writes whose match conditions the API server has to evaluate.
fn other_writes(sandbox: &Sandbox, sessions: &[Session; 2]) {
    let manifest = yaml(MANIFEST);
    for session in sessions {
        let for_real = sandbox.admin().within(&session.namespace);
        for_real.create(&manifest.clone().named("stored").with(json!({"spec": {"replicas": 0}})));
        for_real.create(&widget("dependent").delete_with("deployment/stored"));
    }
    let compare = |what: &str, measure: &dyn Fn(&Session) -> f64| {
        let [plain, stamped] = interleaved(scaled(ROUNDS), sessions, measure);
        row(&format!("added to {what} ({} without)", seconds(plain)), seconds, stamped - plain, Goal::None);
    };
    let dependent = manifest.clone().delete_with("deployment/stored");
    compare("a Deployment with an owner", &|it| {
        let (time, created) = timed_create(it, &dependent);
        assert_eq!(created.owners().is_empty(), it.namespace == "plain", "a wrong answer: {created}");
        time
    });
    compare("a Deployment's upgrade", &|it| {
        let started = Instant::now();
        it.patch(&deployment("stored"), &json!({"spec": {"template": {"metadata": {"labels": {"v": "2"}}}}}));
        started.elapsed().as_secs_f64()
    });
    compare("a custom resource", &|it| timed_create(it, &widget("x")).0);
    compare("a ConfigMap", &|it| timed_create(it, &config_map("x")).0);
}

fn busy_kinds(sandbox: &Sandbox, sessions: &[Session; 2]) {
    let reviews = || sandbox.metric("ownerstamp_reviews_total", &[]);
    let before = reviews();
    let manifests: [fn(&str) -> Value; 3] = [|_| pod("x"), |_| lease("x"), |namespace| event("x", namespace)];
    for manifest in manifests {
        let [plain, stamped] =
            interleaved(scaled(ROUNDS), sessions, |it| timed_create(it, &manifest(&it.namespace)).0);
        let measure = format!("added to one {} ({} without)", manifest("").kind(), seconds(plain));
        row(&measure, seconds, stamped - plain, Goal::None);
    }
    row("reviews of those Pods, Leases and Events", count, reviews() - before, Goal::AtMost(0.0));
}

fn timed_create(session: &Session, manifest: &Value) -> (f64, Value) {
    let (path, body) = (session.collection(manifest), manifest.to_string());
    let started = Instant::now();
    let reply = session.request("POST", &path, "application/json", &body);
    (started.elapsed().as_secs_f64(), reply.quiet())
}
