//! OpenTofu with the Kubernetes provider: its typed resources, and `kubernetes_manifest`.

use std::fs;
use std::os::unix::fs::symlink;

use super::cases::{self, Ask, Case, OWNER, SURVIVOR};
use super::scenario::{Tool, assert_no_diff, for_each_user, for_users, play};
use super::workplace::{User, Workplace, deployer, difference, quiet};
use crate::support::*;

/// A made-up address, which only the local mirror knows.
const SOURCE: &str = "mirror.test/local/kubernetes";

#[derive(Clone, Copy, PartialEq)]
enum Resources {
    Typed,
    Manifests,
}

struct Tofu {
    resources: Resources,
    /// The provider's block.
    settings: Value,
}

impl Tofu {
    fn new(place: &Workplace, resources: Resources) -> Tofu {
        let version = place.run("tofu", &["version", "-json"], "").json();
        let folder = place.path(&format!("mirror/{SOURCE}/1.0.0/{}", version["platform"].as_str().unwrap()));
        fs::create_dir_all(&folder).unwrap();
        let provider = "terraform-provider-kubernetes";
        symlink(deployer(provider), folder.join(provider)).unwrap();

        let tofu = Tofu { resources, settings: json!({"config_path": "kubeconfig"}) };
        tofu.run(place, &["init", "-plugin-dir=mirror"], &[]).success();
        tofu
    }

    fn ignoring_our_keys(self) -> Tofu {
        let ours = [r"^ownerstamp\.io/"];
        let settings = self.settings.with(json!({"ignore_labels": ours, "ignore_annotations": ours}));
        Tofu { settings, ..self }
    }

    fn run(&self, place: &Workplace, args: &[&str], manifests: &[Value]) -> Output {
        let mut resources = json!({});
        for manifest in manifests {
            let (kind, resource) = match self.resources {
                Resources::Typed => typed(manifest),
                Resources::Manifests => ("kubernetes_manifest", untyped(manifest)),
            };
            resources[kind][manifest.name()] = resource;
        }
        let mut module = json!({
            "terraform": {"required_providers": {"kubernetes": {"source": SOURCE}}},
            "provider": {"kubernetes": self.settings},
        });
        if !manifests.is_empty() {
            module["resource"] = resources;
        }
        place.write("main.tf.json", &format!("{module:#}"));
        place.run("tofu", &[&args[..1], &["-no-color", "-input=false"], &args[1..]].concat(), "")
    }

    fn try_apply(&self, place: &Workplace, manifests: &[Value]) -> Output {
        self.run(place, &["apply", "-auto-approve"], manifests)
    }
}

fn untyped(manifest: &Value) -> Value {
    // With or without ownerstamp, a DaemonSet's new pod template fails the apply, because the API server
    // counts templates in an annotation.
    match manifest.kind() {
        "DaemonSet" => json!({"manifest": manifest.clone().version(0)}),
        _ => json!({"manifest": manifest}),
    }
}

/// The type and body of the typed resource for one of the cases' manifests.
fn typed(manifest: &Value) -> (&'static str, Value) {
    let (metadata, spec) = (&manifest["metadata"], &manifest["spec"]);
    let kind = match manifest.kind() {
        "Deployment" => "kubernetes_deployment_v1",
        "StatefulSet" => "kubernetes_stateful_set_v1",
        "DaemonSet" => "kubernetes_daemon_set_v1",
        _ => return ("kubernetes_config_map_v1", json!({"metadata": metadata, "data": manifest["data"]})),
    };
    let pod = &spec["template"]["spec"];
    // A merge patch leaves out what is null.
    let spec = json!({}).with(json!({
        "replicas": spec["replicas"],
        "service_name": spec["serviceName"],
        "revision_history_limit": spec["revisionHistoryLimit"],
        "selector": {"match_labels": spec["selector"]["matchLabels"]},
        "template": {
            "metadata": spec["template"]["metadata"],
            "spec": {"container": pod["containers"], "node_selector": pod["nodeSelector"]},
        },
    }));
    (kind, json!({"metadata": metadata, "spec": spec, "wait_for_rollout": false}))
}

impl Tool for Tofu {
    const GETS_RULES_OWNERS: bool = false;
    const GETS_RULES_LABELS: bool = false;

    fn apply(&self, place: &Workplace, manifests: &[Value]) {
        quiet(self.try_apply(place, manifests));
    }

    fn diff(&self, place: &Workplace, manifests: &[Value]) -> Option<String> {
        // Without `-concise` it names every resource.
        difference(self.run(place, &["plan", "-concise", "-detailed-exitcode"], manifests), 2)
    }

    fn unusual_limit(&self, case: &Case, revision: usize) -> Option<i64> {
        match (self.resources, case.asks[revision]) {
            (_, [Ask::Limit(_), ..]) => None,
            // A typed resource always sends a limit, and plans a change on any other.
            (Resources::Typed, _) => Some(if case.base.kind() == "StatefulSet" { 0 } else { 10 }),
            // An update sends back the stored limit, and fails if it gets another.
            (Resources::Manifests, [Ask::Annotated(_), ..]) if case.asks[0] != case.asks[1] => Some(4),
            (Resources::Manifests, _) => None,
        }
    }
}

fn typed_cases(place: &Workplace, declare_an_owner: bool) -> Vec<Case> {
    let declares = |case: &Case| case.declared_owner(0).or(case.declared_owner(1)).is_some();
    let mut cases = cases::all(&place.admin);
    cases.retain(|case| case.base.kind() != "Gizmo" && declares(case) == declare_an_owner);
    cases
}

#[test]
fn typed_resources_have_an_empty_plan() {
    for_each_user(|place| play(&Tofu::new(place, Resources::Typed), place, &typed_cases(place, false)));
}

/// The last check needs our record and labels, and a typed resource plans to remove any that it did not set.
#[test]
fn a_typed_resource_that_declares_an_owner_plans_our_keys_away_but_stays_tied() {
    for_users(&[User::Person], |place| {
        let (admin, tofu) = (&place.admin, Tofu::new(place, Resources::Typed));
        let manifest = config_map("tied").with(json!({"metadata": {"namespace": admin.namespace}}));
        let manifests = [manifest.delete_with(&format!("service/{OWNER}")).delay("1s")];
        tofu.apply(place, &manifests);
        let tied = admin.read(&manifests[0]);

        let plan = tofu.diff(place, &manifests).expect("a plan");
        assert!(plan.contains(STAMPED) && plan.contains(OWNER_KIND), "{plan}");
        tofu.apply(place, &manifests);
        assert_eq!(admin.read(&tied).stamps(), tied.stamps());

        admin.await_anchor(&tied, "Bound");
        admin.delete(&service(OWNER));
        admin.assert_goes(&tied);
    });
}

#[test]
fn a_stamped_workload_that_is_imported_has_an_empty_plan_after_its_first_change() {
    for_each_user(|place| {
        let (admin, tofu) = (&place.admin, Tofu::new(place, Resources::Typed));
        let case = Case { base: deployment("web"), asks: [&[]; 2] };
        let [first, second] = [0, 1].map(|revision| [case.manifest(&admin.namespace, revision)]);
        let created = place.run("kubectl", &["create", "-f", "-", "-o=json"], &first[0].to_string()).json();
        assert!(created.is_stamped());

        let id = format!("{}/web", admin.namespace);
        tofu.run(place, &["import", "kubernetes_deployment_v1.web", &id], &first).success();
        tofu.apply(place, &second);
        assert_no_diff(tofu.diff(place, &second), "after a change");
    });
}

#[test]
fn typed_resources_that_declare_an_owner_have_an_empty_plan_if_our_keys_are_ignored() {
    for_each_user(|place| {
        play(&Tofu::new(place, Resources::Typed).ignoring_our_keys(), place, &typed_cases(place, true));
    });
}

#[test]
fn manifests_have_an_empty_plan() {
    for_each_user(|place| {
        let mut cases = cases::all(&place.admin);
        // See `another_owner_fails_one_apply_of_a_manifest_and_takes_effect`.
        cases.retain(|case| case.declared_owner(0) == case.declared_owner(1));
        // The provider is slow on workloads, so the users share those out.
        let is_person = matches!(place.user, User::Person);
        cases.retain(|case| !case.is_workload() || (case.base.kind() == "Deployment") == is_person);
        play(&Tofu::new(place, Resources::Manifests), place, &cases);
    });
}

/// The provider takes the references of its plan from its state, and insists on getting them back.
#[test]
fn another_owner_fails_one_apply_of_a_manifest_and_takes_effect() {
    for_users(&[User::Person], |place| {
        let (admin, tofu) = (&place.admin, Tofu::new(place, Resources::Manifests));
        let manifests = |owners: [&str; 2]| {
            [("leaves", owners[0]), ("joins", owners[1])].map(|(name, owner)| {
                let manifest = config_map(name).with(json!({"metadata": {"namespace": admin.namespace}}));
                manifest.delete_with(&format!("service/{owner}")).delay("1s")
            })
        };
        tofu.apply(place, &manifests([OWNER, SURVIVOR]));

        let swapped = manifests([SURVIVOR, OWNER]);
        let error = tofu.try_apply(place, &swapped).failure();
        assert!(error.contains("inconsistent result after apply"), "{error}");
        assert_no_diff(tofu.diff(place, &swapped), "after that apply");

        let [leaves, joins] = swapped.map(|manifest| admin.read(&manifest));
        admin.await_anchor(&joins, "Bound");
        admin.delete(&service(OWNER));
        admin.assert_goes(&joins);
        admin.assert_stay(&[&leaves]);
    });
}

/// Without a schema, any field that the provider did not send fails the create, and taints the resource.
#[test]
fn a_custom_resource_without_a_schema_is_applied_and_has_an_empty_plan() {
    for_users(&[User::Account], |place| {
        let tofu = Tofu::new(place, Resources::Manifests);
        let rollout = object("argoproj.io/v1alpha1", "Rollout", "rollout").with(json!({"spec": {"size": 1}}));
        let manifests = |size: u32| {
            let patch = json!({"metadata": {"namespace": place.admin.namespace}, "spec": {"size": size}});
            [widget("widget"), rollout.clone()].map(|manifest| manifest.with(patch.clone()))
        };
        tofu.apply(place, &manifests(1));
        assert_no_diff(tofu.diff(place, &manifests(1)), "after the first apply");
        assert!(tofu.diff(place, &manifests(2)).is_some());
    });
}
