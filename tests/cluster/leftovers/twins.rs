//! For each check, what it must find beside what only looks alike. One scan judges them all.

use std::{cell::RefCell, collections::BTreeSet};

use super::*;

/// A namespace in which whatever is not said to be left over must not be reported.
struct Cases<'a> {
    ns: Session<'a>,
    expected: &'a RefCell<BTreeSet<Leftover>>,
}

impl Cases<'_> {
    fn left(&self, check: &str, manifest: Value) -> Value {
        let stored = self.ns.create(&manifest);
        self.expect(check, &stored);
        stored
    }

    fn expect(&self, check: &str, stored: &Value) {
        self.expected.borrow_mut().insert(Leftover::new(check, stored));
    }

    fn stay(&self, manifests: impl IntoIterator<Item = Value>) {
        manifests.into_iter().for_each(|manifest| drop(self.ns.create(&manifest)));
    }
}

#[test]
fn each_check_finds_its_leftovers_and_none_of_their_twins() {
    let sandbox = Sandbox::private().bare();
    let admin = sandbox.admin();
    let kinds = [
        (ISTIO, "Gateway"),
        ("keda.sh/v1alpha1", "ScaledObject"),
        ("autoscaling.k8s.io/v1", "VerticalPodAutoscaler"),
    ];
    kinds
        .map(|(version, kind)| admin.create(&crd(version, kind)))
        .iter()
        .for_each(|it| admin.await_established(it));
    let expected = RefCell::default();
    let all: [fn(&Cases); 12] = [
        config_that_pods_use,
        config_that_others_name,
        config_that_needs_no_reference,
        claims_and_volumes,
        jobs,
        autoscalers,
        selectors,
        accounts_and_roles,
        webhooks,
        helm_history,
        rollouts,
        opt_outs,
    ];
    all.iter().for_each(|cases| cases(&Cases { ns: sandbox.namespace("twins"), expected: &expected }));

    let expected = expected.into_inner();
    let scan =
        |flags: &[&str]| sandbox.ownerstamp(&[&["scan", "-ojson", "--older-than=0s"], flags].concat()).json();
    let report = await_findings(&expected, || scan(&[]));

    // What a check finds depends neither on the others nor on whether one namespace is scanned.
    for check in BTreeSet::from_iter(expected.iter().map(|it| &it.check)) {
        let of_check = expected.iter().filter(|it| it.check == *check).cloned().collect();
        await_findings(&of_check, || scan(&["--only", check]));
    }
    for namespace in BTreeSet::from_iter(expected.iter().map(|it| &it.namespace).filter(|it| !it.is_empty()))
    {
        let within = expected.iter().filter(|it| it.namespace == *namespace).cloned().collect();
        await_findings(&within, || scan(&["-n", namespace]));
    }

    let cure = |kind, name| finding(&report, kind, name)["cure"].as_str().unwrap();
    assert!(cure("ValidatingWebhookConfiguration", "half-dead").starts_with("kubectl edit "));
    assert!(cure("ValidatingWebhookConfiguration", "dead").starts_with("kubectl delete "));
    assert_eq!(["one-off", "owner"].map(|job| cure("Job", job).ends_with(" --interactive")), [false, true]);

    let idle = Leftover::all_in(&scan(&["--only=idle-namespace", "--idle=0s"]));
    let namespaces = admin.list("v1", "Namespace");
    let spared = namespaces.iter().filter(|it| !idle.contains(&Leftover::new("idle-namespace", it)));
    let spared = Vec::from_iter(spared.map(|it| it.label("spared-as").unwrap_or(it.name())));
    let reasons =
        ["default", "kube-node-lease", "kube-public", "kube-system", "serving-a-webhook", "opted-out"];
    assert_eq!(BTreeSet::from_iter(spared), reasons.into());
    let one = &idle.first().unwrap().name;
    assert_eq!(Leftover::all_in(&scan(&["--only=idle-namespace", "--idle=0s", "-n", one])).len(), 1);
}

fn stopped(name: &str, pod_spec: Value) -> Value {
    with_pod_spec(deployment(name), pod_spec).with(json!({"spec": {"replicas": 0}}))
}

fn container(fields: Value) -> Value {
    json!([json!({"name": "app", "image": "app"}).with(fields)])
}

fn cron_job(name: &str, pod_spec: Value) -> Value {
    let template = json!({"spec": with_pod_spec(job(""), pod_spec)["spec"]});
    object("batch/v1", "CronJob", name)
        .with(json!({"spec": {"schedule": "@yearly", "jobTemplate": template}}))
}

fn config_that_pods_use(cases: &Cases) {
    let ns = &cases.ns;
    let init = json!({
        "name": "init",
        "envFrom": [{"configMapRef": {"name": "of-init"}}],
        "env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "of-init", "key": "k"}}}],
    });
    let sources = json!([{"configMap": {"name": "projected"}}, {"secret": {"name": "projected"}}]);
    let spec = json!({
        "initContainers": container(init),
        "containers": container(json!({"args": ["--settings=$(NAMESPACE)/in-arguments"]})),
        "imagePullSecrets": [{"name": "pull"}],
        "volumes": [
            {"name": "a", "projected": {"sources": sources}},
            {"name": "b", "csi": {"driver": "d", "nodePublishSecretRef": {"name": "of-csi"}}},
        ],
    });
    let rolled_back_to = ns.create(&with_pod_spec(deployment("web"), mounting("of-old-revision")));
    ns.roll_out(&rolled_back_to);
    ns.patch(&rolled_back_to, &with_pod_spec(json!({}), mounting("of-new-revision")));
    let ingress = json!({"spec": {"tls": [{"secretName": "of-ingress"}], "defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}}});
    cases.stay([
        stopped("scaled-to-zero", spec),
        cron_job("yearly", mounting("of-cron-job")),
        with_pod_spec(deployment("unlisted"), mounting("of-custom-workload"))
            .with(json!({"apiVersion": "example.com/v1", "kind": "Gadget"})),
        selecting("web", "web"),
        object("networking.k8s.io/v1", "Ingress", "web").with(ingress),
    ]);
    ns.patch(&service_account("default"), &json!({"imagePullSecrets": [{"name": "of-account"}]}));
    let config_maps =
        ["of-init", "projected", "in-arguments", "of-old-revision", "of-new-revision", "of-cron-job"];
    cases.stay(config_maps.into_iter().chain(["of-custom-workload"]).map(config_map));
    cases.stay(["of-init", "projected", "pull", "of-csi", "of-ingress", "of-account"].map(secret));

    // Neither a namesake, a label, a longer name nor its own manifest is a use.
    cases.left("unused-config", config_map("web").with_label("app", "web"));
    cases.left("unused-config", config_map("of-old"));
    // It is a word in the description of kube-root-ca.crt.
    cases.left("unused-config", secret("bundle"));
    cases.left("unused-config", config_map("selfish").with(json!({"data": {"name": "selfish"}})));
    ns.kubectl_with(&["apply"], &secret("applied")).success();
    cases.expect("unused-config", &ns.read(&secret("applied")));
}

fn config_that_others_name(cases: &Cases) {
    let (ns, elsewhere) = (&cases.ns, cases.ns.sandbox.namespace("controllers"));
    let gateway = json!({"spec": {"servers": [{"tls": {"credentialName": "of-gateway"}}]}});
    elsewhere.create(&object(ISTIO, "Gateway", "edge").with(gateway));
    let argument = format!("--default-ssl-certificate={}/of-controller", ns.namespace);
    elsewhere.create(&stopped("ingress", json!({"containers": container(json!({"args": [argument]}))})));
    elsewhere.create(&widget("unrelated").with(json!({"spec": {"secret": "named-in-another-namespace"}})));
    elsewhere.create(&virtual_service("unrelated", &["named-in-another-namespace"]).delete_with("none"));
    let parameters = json!({"csi.storage.k8s.io/provisioner-secret-name": "of-storage-class"});
    let of_volume =
        json!({"spec": {"csi": {"nodeStageSecretRef": {"name": "of-volume", "namespace": ns.namespace}}}});
    let deep = (0..150).fold(json!("deeply-named"), |value, _| json!({"a": value}));
    let rule = json!({"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get"], "resourceNames": ["of-role"]});
    let reader = role("reader").with(json!({"rules": [rule]}));
    let deep = widget("deep").with(json!({"spec": deep}));
    assert!(ns.try_create(&deep).is_success());
    cases.stay([
        object("storage.k8s.io/v1", "StorageClass", "disks")
            .with(json!({"provisioner": "d", "parameters": parameters})),
        volume("with-a-secret", &claim("later"), ns).with(of_volume),
        widget("release").with(json!({"spec": {"valuesFrom": [{"name": "release"}]}})),
        object("example.com/v1", "ClusterWidget", "issuer")
            .with(json!({"spec": {"key": "of-cluster-resource"}})),
        stopped("app", mounting("settings")),
        config_map("settings").with(json!({"data": {"app.yaml": "password:\n  from:\nin-a-file"}})),
        binding("reader", &reader, json!([{"kind": "Group", "name": "readers"}])),
        reader,
        config_map("of-role"),
    ]);
    let named =
        ["of-gateway", "of-controller", "of-storage-class", "of-volume", "release", "of-cluster-resource"];
    cases.stay(named.into_iter().chain(["in-a-file", "deeply-named"]).map(secret));
    cases.left("unused-config", secret("named-in-another-namespace"));
}

fn config_that_needs_no_reference(cases: &Cases) {
    let ns = &cases.ns;
    let rule = json!({"apiGroups": [""], "resources": ["configmaps"], "verbs": ["watch"]});
    let watcher = role("watcher").with(json!({"rules": [rule]}));
    let owner = ns.create(&config_map("owner"));
    cases.stay([
        config_map("owned").owned_by(&owner),
        config_map("aws-auth"),
        config_map("dashboard").with_label("grafana_dashboard", "1"),
        secret("repository").with_label("argocd.argoproj.io/secret-type", "repository"),
        config_map("elected").with_annotation("control-plane.alpha.kubernetes.io/leader", "{}"),
        secret("source").with_annotation("reflector.v1.k8s.emberstack.com/reflection-allowed", "true"),
        secret("typed").with(json!({"type": "example.com/license"})),
        config_map("synced").with_annotation("argocd.argoproj.io/tracking-id", "app:/ConfigMap:ns/synced"),
        config_map("kept").with_annotation("helm.sh/resource-policy", "keep"),
        config_map("declared").delete_with("none"),
        stopped("controller", json!({"serviceAccountName": "controller"}))
            .with_label("app.kubernetes.io/part-of", "cd"),
        service_account("controller"),
        binding("watcher", &watcher, json!([account("controller")])),
        watcher,
        config_map("compiled-in").with_label("app.kubernetes.io/part-of", "cd"),
    ]);
    cases.left("unused-config", config_map("of-a-removed-app").with_label("app.kubernetes.io/part-of", "ci"));
    cases.left(
        "unused-config",
        secret("described").with_label("example.com/team", "a").with_label("env", "b"),
    );
    cases.left(
        "unused-config",
        config_map("unpruned-2456789bcd").with_label("kustomize.toolkit.fluxcd.io/name", "apps"),
    );
    let of_no_release =
        json!({"meta.helm.sh/release-name": "gone", "meta.helm.sh/release-namespace": ns.namespace});
    cases.left(
        "unused-config",
        config_map("uninstalled").with(json!({"metadata": {"annotations": of_no_release}})),
    );
}

fn claims_and_volumes(cases: &Cases) {
    let ns = &cases.ns;
    let claiming =
        |name: &str| json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]});
    let ephemeral = json!({"name": "tmp", "ephemeral": {"volumeClaimTemplate": {"spec": claim("")["spec"]}}});
    let shifted = with_claims("shifted", 1).with(json!({"spec": {"ordinals": {"start": 5}}}));
    cases.stay([
        cron_job("backup", claiming("of-cron-job")),
        pod("scratch").with(json!({"spec": {"volumes": [ephemeral]}})),
        widget("machine").with(json!({"spec": {"disk": "of-stopped-machine"}})),
        with_claims("paused", 0),
        with_claims("shrunk", 1),
        stopped("inspector", claiming("data-shrunk-2")),
        autoscaler("scaled", &with_claims("scaled", 1)),
        with_claims("scaled", 1),
        shifted,
    ]);
    let in_use = [
        "of-cron-job",
        "of-stopped-machine",
        "data-paused-0",
        "data-shrunk-2",
        "data-scaled-2",
        "data-shifted-4",
    ];
    cases.stay(in_use.map(claim));
    for name in ["data", "data-shrunk-1", "data-scaled-3", "data-shifted-6", "data-removed-0"] {
        cases.left("unused-claim", claim(name));
    }

    cases.expect("released-volume", &released_volume(ns, "deleted"));
    let wanted_back = released_volume(ns, "restored");
    let restoring = claim("restoring").with(json!({"spec": {"volumeName": wanted_back.name()}}));
    let available = volume("available", &claim(""), ns).with(json!({"spec": {"claimRef": null}}));
    cases.stay([stopped("restore", claiming("restoring")), restoring, available]);
}

fn jobs(cases: &Cases) {
    let ns = &cases.ns;
    let schedule = ns.create(&cron_job("schedule", json!({})));
    let finished = [
        cases.left("finished-job", job("one-off")),
        cases.left("finished-job", job("owner")),
        ns.create(&job("with-ttl").with(json!({"spec": {"ttlSecondsAfterFinished": 9999}}))),
        ns.create(&job("scheduled").controlled_by(&schedule)),
        ns.create(&job("kept").with_annotation("helm.sh/resource-policy", "keep")),
        ns.create(&job("synced").with_label("kustomize.toolkit.fluxcd.io/name", "apps")),
    ];
    cases.stay([config_map("result").owned_by(&finished[1])]);
    finished.iter().for_each(|job| kubelet::finish(ns, job));
    cases.stay([job("running"), job("suspended").with(json!({"spec": {"suspend": true}}))]);
}

fn autoscalers(cases: &Cases) {
    let keda = |name: &str| {
        object("keda.sh/v1alpha1", "ScaledObject", name)
            .with(json!({"spec": {"scaleTargetRef": {"name": name}}}))
    };
    let vertical = |name: &str| {
        let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name});
        object("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", name)
            .with(json!({"spec": {"targetRef": target}}))
    };
    let rollout = object("argoproj.io/v1alpha1", "Rollout", "canary");
    cases.stay([
        stopped("web", json!({})),
        autoscaler("web", &deployment("web")),
        keda("web"),
        vertical("web"),
    ]);
    cases.stay([autoscaler("canary", &rollout), rollout]);
    cases.stay([autoscaler("outdated", &object("extensions/v1beta1", "Deployment", "web"))]);
    for dead in [
        autoscaler("gone", &deployment("gone")),
        autoscaler("other-kind", &stateful_set("web")),
        keda("gone"),
        vertical("gone"),
    ] {
        cases.left("dead-autoscaler", dead);
    }
}

fn selectors(cases: &Cases) {
    let custom = deployment("custom").with(json!({"apiVersion": "example.com/v1", "kind": "Gadget"}));
    cases.stay([stopped("stopped", json!({})), pod("bare").with_label("pods-of", "bare"), custom]);
    for name in ["stopped", "bare", "custom"] {
        cases.stay([selecting(name, name), budget(name, name)]);
    }
    let slice = object("discovery.k8s.io/v1", "EndpointSlice", "remote")
        .with(json!({"addressType": "IPv4", "endpoints": []}));
    let external =
        json!({"spec": {"type": "ExternalName", "externalName": "example.com", "clusterIP": null}});
    let by_expression =
        json!({"matchLabels": null, "matchExpressions": [{"key": "pods-of", "operator": "Exists"}]});
    cases.stay([
        service("without-selector"),
        selecting("external", "nothing").with(external),
        selecting("remote", "nothing"),
        slice.with_label("kubernetes.io/service-name", "remote"),
        budget("of-all", "").with(json!({"spec": {"selector": {"matchLabels": null}}})),
        budget("by-expression", "").with(json!({"spec": {"selector": by_expression}})),
    ]);
    // A workload's own labels are not its pods'.
    cases.stay([stopped("labelled", json!({})).with_label("pods-of", "nothing")]);
    cases.left("dead-service", selecting("dead", "nothing"));
    cases.left("dead-budget", budget("dead", "nothing"));
}

fn accounts_and_roles(cases: &Cases) {
    let ns = &cases.ns;
    let token = secret("token").with_annotation("kubernetes.io/service-account.name", "of-pipeline");
    cases.stay(["of-cron-job", "of-pipeline", "of-custom-resource"].map(service_account));
    cases.stay([
        cron_job("report", json!({"serviceAccountName": "of-cron-job"})),
        token.with(json!({"type": "kubernetes.io/service-account-token"})),
        widget("sync")
            .with(json!({"spec": {"runAs": "of-custom-resource", "grant": "granted-by-an-operator"}})),
    ]);
    cases.left("unused-account", service_account("only-bound"));

    let (bound, shared) = (role("bound"), cluster_role("bound-in-a-namespace"));
    let gone = |name: &str| account(name).with(json!({"namespace": ns.namespace}));
    let cluster_wide = |binding: Value| binding.with(json!({"kind": "ClusterRoleBinding"}));
    let aggregating =
        json!({"aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {"part-of": "whole"}}]}});
    cases.stay([
        binding("some-left", &bound, json!([account("gone"), account("only-bound")])),
        binding("with-a-user", &bound, json!([account("gone"), {"kind": "User", "name": "ann"}])),
        binding("to-be-filled", &shared, json!([])),
        binding(
            "of-a-controller",
            &bound,
            json!([account("made-on-demand").with(json!({"namespace": "kube-system"}))]),
        ),
        cluster_wide(binding("whole", &cluster_role("whole"), json!([{"kind": "Group", "name": "all"}]))),
        cluster_role("whole").with(aggregating),
        cluster_role("part").with_label("part-of", "whole"),
        cluster_role("part-of-view").with_label("rbac.authorization.k8s.io/aggregate-to-view", "true"),
        cluster_role("granted-by-an-operator"),
        bound.clone(),
        shared.clone(),
    ]);
    cases.left("dead-binding", binding("no-role", &role("gone"), json!([{"kind": "User", "name": "ann"}])));
    cases.left("dead-binding", binding("no-accounts", &bound, json!([account("gone"), gone("too")])));
    cases.left(
        "dead-binding",
        cluster_wide(binding("no-accounts", &cluster_role("view"), json!([gone("gone")]))),
    );
    cases.left("unused-role", role("bound-in-a-namespace"));
    cases.left("unused-role", cluster_role("unbound").with_label("part-of", "another"));
}

fn webhooks(cases: &Cases) {
    let ns = &cases.ns;
    ns.label(&ns.namespace_object(), "spared-as", "serving-a-webhook");
    let calling = |service: &str| json!({"service": {"namespace": ns.namespace, "name": service}});
    // Without rules, they are never called.
    let configuration = |name: &str, clients: &[Value]| {
        let webhook = |(n, client): (usize, &Value)| json!({"name": format!("w{n}.example.com"), "clientConfig": client, "sideEffects": "None", "admissionReviewVersions": ["v1"]});
        object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", name)
            .with(json!({"webhooks": Vec::from_iter(clients.iter().enumerate().map(webhook))}))
    };
    cases.stay([
        service("hook"),
        configuration("alive", &[calling("hook")]),
        configuration("by-url", &[json!({"url": "https://hook.invalid"})]),
        configuration("empty", &[]),
    ]);
    cases.left("dead-webhook", configuration("dead", &[calling("gone")]));
    cases.left(
        "dead-webhook",
        configuration("dead", &[calling("gone")]).with(json!({"kind": "MutatingWebhookConfiguration"})),
    );
    cases.left("dead-webhook", configuration("half-dead", &[calling("gone"), calling("hook")]));
    let spec = json!({"group": "gone.example.com", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1});
    let api = object("apiregistration.k8s.io/v1", "APIService", "v1.gone.example.com");
    cases.left("dead-webhook", api.with(json!({"spec": spec.with(calling("gone"))})));
}

fn helm_history(cases: &Cases) {
    let record = |release: &str, version: usize, status: &str| {
        let labels =
            json!({"owner": "helm", "name": release, "version": version.to_string(), "status": status});
        secret(&format!("sh.helm.release.v1.{release}.v{version}"))
            .with(json!({"type": "helm.sh/release.v1", "metadata": {"labels": labels}}))
    };
    cases.left("helm-history", record("web", 8, "superseded"));
    cases.stay([
        record("web", 9, "superseded"),
        record("web", 10, "superseded"),
        record("web", 11, "deployed"),
    ]);
    cases.left("helm-history", record("failing", 1, "superseded"));
    let statuses = ["superseded", "deployed", "failed", "failed", "failed"];
    cases.stay(statuses.iter().enumerate().map(|(n, status)| record("failing", n + 2, status)));
}

fn rollouts(cases: &Cases) {
    let ns = &cases.ns;
    let revisions_of = |workload: &Value| {
        let mut sets = ns.revisions();
        sets.retain(|it| it.owners() == [format!("Deployment/{}", workload.name())]);
        sets.sort_by_key(|it| it.annotation("deployment.kubernetes.io/revision").map(String::from));
        sets
    };
    let piled_up = cases.left("history-above", deployment("piled-up").with_history_limit(7));
    ns.upgrade_through(&piled_up, &[0, 1, 2, 3]);
    cases.left("history-above", stopped("hoarding", json!({})).with_history_limit(50));
    let [modest, stuck] = [("modest", 7), ("stuck", 1)]
        .map(|(name, limit)| ns.create(&deployment(name).with_history_limit(limit)));
    ns.upgrade_through(&modest, &[0, 1]);
    ns.roll_out(&stuck);

    // From here on no pod gets ready, and the first revision goes on serving.
    for version in 1..=4 {
        ns.patch(&stuck, &json!({}).version(version));
        eventually("the next revision to take the place of the last", || {
            let pods =
                Vec::from_iter(revisions_of(&stuck).iter().map(|it| it["status"]["replicas"].as_u64()));
            pods.len() == version as usize + 1
                && pods.last() == Some(&Some(1))
                && pods.iter().flatten().sum::<u64>() == 2
        });
    }
    revisions_of(&stuck)[1..3].iter().for_each(|set| cases.expect("stuck-rollout", set));
}

fn opt_outs(cases: &Cases) {
    let ns = &cases.ns;
    ns.label(&ns.namespace_object(), "spared-as", "opted-out");
    ns.label(&ns.namespace_object(), MANAGED, "false");
    let looks_left_over = || [config_map("stray"), budget("stray", "nothing"), role("stray")];
    cases.stay(looks_left_over());
    looks_left_over().iter().for_each(|it| drop(ns.within("kube-system").create(it)));
    let default = ns.within("default");
    default.create(&config_map("stray").with_label(MANAGED, "false"));
    // What an object that has opted out refers to is in use all the same.
    default.create(&stopped("opted-out", mounting("mounted")).with_label(MANAGED, "false"));
    default.create(&config_map("mounted"));
}
