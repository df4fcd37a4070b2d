use super::*;
use crate::common::examples::example;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

fn namespace(name: &str) -> Value {
    object("v1", "Namespace", name)
}

#[test]
fn a_preview_goes_with_all_in_it_once_nothing_has_been_deployed_there() {
    let sandbox = Sandbox::exclusive(&example("docs/expiry.md", "pr-*").replace("72h", LIFETIME));
    let admin = sandbox.admin();
    type Manifest = fn(u32) -> Value;
    let deploys: [(&str, Manifest); 4] = [
        ("pr-deployment", |version| deployment("web").version(version)),
        ("pr-stateful-set", |version| stateful_set("db").version(version)),
        ("pr-owner-kind", |version| widget("w").with(json!({"spec": {"size": version}}))),
        ("pr-job", |version| job(&format!("migrate-{version}"))),
    ];
    let deploy = |version| deploys.iter().for_each(|(name, it)| _ = admin.within(name).apply(&it(version)));
    let busy = deploys.map(|(name, _)| admin.create(&namespace(name)));
    let production = admin.create(&namespace("production"));
    deploy(0);
    let (idle, inside) = (admin.create(&namespace("pr-idle")), admin.within("pr-idle"));
    let web = inside.create(&deployment("web"));
    let marked = inside.create(&secret("marked").with_annotation("helm.sh/resource-policy", "keep"));

    until_it_goes(&admin, &idle, |version| {
        deploy(version);
        let merge = "application/merge-patch+json";
        let scaled = json!({"spec": {"replicas": version % 2}}).to_string();
        inside.request("PATCH", &format!("{}/scale", inside.path(&web)), merge, &scaled);
        let status = json!({"status": {"collisionCount": version}}).to_string();
        inside.request("PATCH", &format!("{}/status", inside.path(&web)), merge, &status);
        inside.try_apply(&settings("settings", version));
        inside.try_create(&job(&format!("cron-{version}")).controlled_by(&web));
    });
    admin.assert_stay(&busy.each_ref());
    [&idle, &web, &marked].into_iter().for_each(|stored| admin.assert_goes(stored));
    assert!(admin.await_event(&idle, "Collected").contains("rule previews"));
    assert!(admin.await_event(&idle, "Expiring").contains("Namespace/pr-idle"));

    // A deploy counts although its object has gone since.
    let jobs = admin.within("pr-job");
    let last = jobs.create(&job("last"));
    jobs.delete(&last);
    assert!(
        time(&deadline_of(&admin, &busy[3])["renewedAt"]) >= time(&last["metadata"]["creationTimestamp"])
    );
    busy.iter().for_each(|stored| admin.assert_goes(stored));
    admin.assert_stay(&[&production]);
}

#[test]
fn a_namespace_goes_by_a_date_or_with_an_owner_and_never_by_an_anchor_inside_it() {
    let ns = Sandbox::shared().namespace("declaring");
    let named = |suffix: &str| namespace(&format!("{}-{suffix}", ns.namespace));
    let [owner, _] = ["gone", "living"].map(|name| ns.create(&config_map(name)));
    let with = |name| named(name).delete_with(&format!("{}/configmap/{name}", ns.namespace)).delay("0s");
    let [owned, twin] = ["gone", "living"].map(|name| ns.try_create(&with(name)).quiet());
    let dated = ns.create(&named("dated").with_annotation(DELETE_AT, &in_seconds(8)));
    let generated = ns.create(&namespace("").generate_name("generated-").delete_after("1s"));
    assert!([&owned, &twin, &dated].iter().all(|it| it.owners()[0].starts_with("ClusterAnchor/")));

    ns.await_anchor(&owned, "Bound");
    ns.delete(&owner);
    [&owned, &dated, &generated].into_iter().for_each(|stored| ns.assert_goes(stored));
    ns.assert_stay(&[&twin]);
}

#[test]
fn only_whoever_may_delete_a_namespace_can_declare_when_it_goes() {
    let ns = Sandbox::shared().namespace("tenants");
    let tenant = |name: &str, verbs: &[&str]| {
        let own = ns.create(&namespace(&format!("{}-{name}", ns.namespace)));
        let account = ns.new_account(name, &["get"]);
        let rules = json!([{"apiGroups": [""], "resources": ["namespaces"], "resourceNames": [own.name()], "verbs": verbs}]);
        ns.create(&cluster_role(own.name()).with(json!({"rules": rules})));
        ns.create(&object(RBAC, "ClusterRoleBinding", own.name()).with(json!({
            "roleRef": {"kind": "ClusterRole", "name": own.name()},
            "subjects": [{"kind": "User", "name": ns.user_name(name)}],
        })));
        eventually("the grant to take effect", || account.try_label(&own, "a", "b").is_success());
        (account, own)
    };
    let (editor, edited) = tenant("editor", &["patch"]);
    let (owner, owned) = tenant("owner", &["patch", "delete"]);

    let far_owner = format!("{}/serviceaccount/editor", ns.namespace);
    for (key, value) in [(DELETE_AT, in_seconds(3600)), (DELETE_WITH, far_owner), (DELETE_AFTER, "1s".into())]
    {
        editor.try_annotate(&edited, key, &*value).warned(&["may not delete"]).assert_unowned();
    }
    editor.annotate(&edited, ADOPT, "true").assert_unowned();
    ns.label(&edited, "by", "an-admin").assert_unowned();
    owner.try_annotate(&owned, DELETE_AFTER, "1s").quiet();
    ns.assert_goes(&owned);
    ns.assert_stay(&[&edited]);
}

#[test]
fn protected_namespaces_stay_under_any_rule_or_declaration() {
    let policy = "rules:
  - {name: by-label, match: {kinds: [Namespace], selector: {matchLabels: {scratch: 'yes'}}}, deleteAfter: 1s}
  - {name: everything, deleteAfter: 1s}";
    let sandbox =
        Sandbox::private().policy(policy).helm_flags(&["--set=excludedNamespaces={spared}"]).start();
    let admin = sandbox.admin();
    sandbox.await_collector();
    let unmatched =
        ["kube-extra", "spared", "unmatched"].map(|name| admin.create(&namespace(name)))[2].clone();
    let protected =
        ["default", "kube-system", "kube-public", "kube-extra", "ownerstamp", "spared"].map(|name| {
            admin.label(&namespace(name), "scratch", "yes").assert_unowned();
            admin.annotate(&namespace(name), DELETE_AFTER, "1s")
        });
    protected.iter().for_each(Value::assert_unowned);
    admin.try_annotate(&namespace("default"), DELETE_AFTER, "2s").warned(&["protected"]);
    admin.create(&namespace("").generate_name("kube-").delete_after("1s")).assert_unowned();

    admin.assert_goes(&admin.create(&namespace("twin").with_label("scratch", "yes")));
    admin.assert_stay(&protected.iter().chain([&unmatched]).collect::<Vec<_>>());
}
