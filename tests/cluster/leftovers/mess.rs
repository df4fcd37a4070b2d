//! What some teams leave behind in their ordinary work with Helm, kustomize and kubectl. Its leftovers are
//! counted from what was done, and from plain lists, with none of ownerstamp's code.

use std::{collections::BTreeSet, thread, time::Instant};

use super::{kubelet::*, *};

/// Of each application that is under development. It is just past the 11 ReplicaSets that Kubernetes keeps.
const DEPLOYS: u32 = 13;
const ONE_OFF_JOBS: u32 = 6;
const PREVIEWS: u32 = 2;
/// The running one and the default policy's two, and as many of Helm's.
const REVISIONS_NEEDED: usize = 3;

pub struct Mess<'a> {
    /// Deployed with Helm, with a hook.
    pub shop: Session<'a>,
    /// Deployed with kustomize, with generated config.
    pub blog: Session<'a>,
    /// StatefulSets, one-off Jobs and half-removed applications.
    pub data: Session<'a>,
    pub previews: Vec<Session<'a>>,
    previews_deployed: Instant,
    /// The check and the object, for all that the script itself abandoned.
    abandoned: Vec<(&'static str, Value)>,
}

impl<'a> Mess<'a> {
    /// It works with and without ownerstamp, under any policy.
    pub fn build(sandbox: &'a Sandbox) -> Self {
        let team = |name: &str| {
            let ns = sandbox.namespace(name);
            ns.label(&ns.namespace_object(), "team", name);
            ns
        };
        let previews = Vec::from_iter((0..PREVIEWS).map(|_| team("preview")));
        for ns in &previews {
            ns.helm_upgrade(&[deployment("web"), selecting("web", "web")], &[]).success();
        }
        let previews_deployed = Instant::now();
        let [shop, blog, data] = ["shop", "blog", "data"].map(team);
        let abandoned = thread::scope(|scope| {
            scope.spawn(|| upgrade_with_helm(&shop));
            scope.spawn(|| upgrade_with_kustomize(&blog));
            [remove_stateful_sets(&data), half_remove(&data)].concat()
        });
        run_one_off_jobs(&data);
        Self { shop, blog, data, previews, previews_deployed, abandoned }
    }

    /// For `scan` and `clean`: everything is old enough, and only the previews are idle.
    pub fn flags(&self) -> [String; 2] {
        ["--older-than=0s".into(), format!("--idle={}s", self.previews_deployed.elapsed().as_secs())]
    }

    /// As the cluster is now.
    pub fn leftovers(&self) -> BTreeSet<Leftover> {
        let stored = |(check, object): &(&str, Value)| Some(Leftover::new(check, &self.data.get(object)?));
        let mut all = BTreeSet::from_iter(self.abandoned.iter().filter_map(stored));
        let mut add =
            |check, objects: Vec<Value>| all.extend(objects.iter().map(|it| Leftover::new(check, it)));
        for ns in [&self.shop, &self.blog] {
            let sets =
                ns.list("apps/v1", "ReplicaSet").into_iter().filter(|it| it.name().starts_with("web-"));
            add(
                "old-history",
                all_but_the_newest(sets, |it| it.annotation("deployment.kubernetes.io/revision")),
            );
        }
        add("idle-namespace", self.previews.iter().filter_map(|ns| ns.get(&ns.namespace_object())).collect());
        let records =
            self.shop.list("v1", "Secret").into_iter().filter(|it| it["type"] == "helm.sh/release.v1");
        add("helm-history", all_but_the_newest(records, |it| it.label("version")));
        add(
            "finished-job",
            [&self.shop, &self.data].iter().flat_map(|ns| ns.list("batch/v1", "Job")).collect(),
        );

        let mounted = json!(self.blog.list("apps/v1", "ReplicaSet")).to_string();
        let mut config = [self.blog.list("v1", "ConfigMap"), self.blog.list("v1", "Secret")].concat();
        config.retain(|it| it.name().starts_with("web-") && !mounted.contains(it.name()));
        add("unused-config", config);
        all
    }
}

fn all_but_the_newest(
    objects: impl Iterator<Item = Value>,
    number: fn(&Value) -> Option<&str>,
) -> Vec<Value> {
    let mut objects = Vec::from_iter(objects);
    objects.sort_by_key(|it| number(it).unwrap().parse::<u32>().unwrap());
    objects.truncate(objects.len().saturating_sub(REVISIONS_NEEDED));
    objects
}

/// What `helm create` gives, and RBAC.
pub fn application(name: &str) -> Vec<Value> {
    let workload = with_pod_spec(deployment(name), json!({"serviceAccountName": name}));
    vec![
        autoscaler(name, &workload),
        workload,
        selecting(name, name),
        budget(name, name),
        service_account(name),
        role(name),
        binding(name, &role(name), json!([account(name)])),
    ]
}

fn upgrade_with_helm(ns: &Session) {
    for version in 1..=DEPLOYS {
        let mut chart = application("web");
        chart[1] = chart[1].clone().version(version);
        chart.push(
            job(&format!("migrate-{version}")).with_annotation("helm.sh/hook", "pre-install,pre-upgrade"),
        );
        finishing_jobs(ns, || ns.helm_upgrade(&chart, &[])).success();
        ns.roll_out(&chart[1]);
    }
    await_history_limit(ns);
}

fn upgrade_with_kustomize(ns: &Session) {
    let from = json!([{"configMapRef": {"name": "web-settings"}}, {"secretRef": {"name": "web-keys"}}]);
    let web = with_pod_spec(
        deployment("web"),
        json!({"containers": [{"name": "app", "image": "app", "envFrom": from}]}),
    );
    let manifest = ns.sandbox.write(&format!("{}/web.yaml", ns.namespace), &web.to_string());
    for version in 1..=DEPLOYS {
        let generator = |name: &str| json!([{"name": name, "literals": [format!("version={version}")]}]);
        let kustomization = json!({
            "resources": ["web.yaml"],
            "configMapGenerator": generator("web-settings"),
            "secretGenerator": generator("web-keys"),
        });
        ns.sandbox.write(&format!("{}/kustomization.yaml", ns.namespace), &kustomization.to_string());
        ns.kubectl(&["apply", "--kustomize", manifest.trim_end_matches("/web.yaml")]).success();
        ns.roll_out(&web);
    }
    await_history_limit(ns);
}

fn await_history_limit(ns: &Session) {
    let limit = ns.read(&deployment("web")).history_limit().unwrap();
    eventually_eq("old ReplicaSets to go", limit + 1, || ns.revisions().len() as i64);
}

fn run_one_off_jobs(ns: &Session) {
    let jobs = Vec::from_iter((0..ONE_OFF_JOBS).map(|n| job(&format!("backfill-{n}"))));
    jobs.iter().for_each(|job| drop(ns.kubectl(&["create", "job", job.name(), "--image=app"]).success()));
    jobs.iter().for_each(|job| finish(ns, job));
}

fn remove_stateful_sets(ns: &Session) -> Vec<(&'static str, Value)> {
    let [removed, shrunk] = ["queue", "db"].map(|name| ns.create(&with_claims(name, 3)));
    [&removed, &shrunk].into_iter().for_each(|set| ns.roll_out(set));
    let volume = released_volume(ns, "scratch");
    ns.delete(&removed);
    ns.patch(&shrunk, &json!({"spec": {"replicas": 1}}));
    await_pods(ns, 1);
    let claims = ["queue-0", "queue-1", "queue-2", "db-1", "db-2"].map(|pod| claim(&format!("data-{pod}")));
    claims.into_iter().map(|claim| ("unused-claim", claim)).chain([("released-volume", volume)]).collect()
}

/// Someone deleted the Deployment of a release, and what `kubectl get all` showed of another application.
fn half_remove(ns: &Session) -> Vec<(&'static str, Value)> {
    let balanced = json!({"spec": {"type": "LoadBalancer", "clusterIP": null}});
    let mut released = application("mailer");
    released[2] = released[2].clone().with(balanced);
    ns.helm_upgrade(&released, &[]).success();
    let route = virtual_service("search", &["search"]);
    let applied = [application("search"), vec![route.clone()]].concat();
    ns.kubectl_with(&["apply"], &json!({"apiVersion": "v1", "kind": "List", "items": applied})).success();
    ["mailer", "search"].into_iter().for_each(|name| ns.roll_out(&deployment(name)));

    ns.kubectl(&["delete", "deploy/mailer", "deploy/search", "service/search", "serviceaccount/search"])
        .success();
    await_pods(ns, 1);
    let checks = [("dead-autoscaler", 0), ("dead-budget", 3)];
    let both =
        checks.into_iter().flat_map(|(check, n)| [(check, released[n].clone()), (check, applied[n].clone())]);
    let others = [
        ("dead-service", released[2].clone()),
        ("unused-account", released[4].clone()),
        ("dead-binding", applied[6].clone()),
        ("dead-route", route),
    ];
    both.chain(others).collect()
}

/// Until only so many are left, and no revision of what was removed.
fn await_pods(ns: &Session, count: usize) {
    eventually_eq("pods and revisions to go", (count, 1), || {
        ns.run_pods();
        (ns.list("v1", "Pod").len(), ns.revisions().len())
    });
}
