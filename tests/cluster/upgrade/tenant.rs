//! A namespace with an object in every state that 0.1.0 could leave one in. Each is named after its state,
//! and so is its owner.

use std::collections::BTreeMap;

use super::*;

/// While a namespace has this label, the policy's rule `previews` matches it.
pub const PREVIEWS: (&str, &str) = ("previews", "expire");

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tool {
    ClientSide,
    ServerSide,
    Helm,
}

pub struct Tenant<'a> {
    pub ns: Session<'a>,
    /// Holds the owner that is in another namespace.
    pub far: Session<'a>,
    tool: Tool,
    manifests: Vec<Value>,
    /// As 0.1.0 left them, by name.
    pub objects: BTreeMap<String, Value>,
}

impl<'a> Tenant<'a> {
    pub fn new(sandbox: &'a Sandbox, tool: Tool) -> Self {
        let (ns, far) = (sandbox.namespace("tenant"), sandbox.namespace("far"));
        ns.label(&ns.namespace_object(), PREVIEWS.0, PREVIEWS.1);
        eventually("the label to be seen", || !ns.dry_run().create(&preview("probe")).owners().is_empty());
        let manifests = manifests(&ns.namespace, &far.namespace);
        let mut tenant = Self { ns, far, tool, manifests, objects: BTreeMap::new() };
        for owner in tenant.owners() {
            tenant.ns.create(&owner);
        }
        tenant.apply();
        let made = [tenant.manifests.clone(), tenant.create_as_workloads(), tenant.create_by_hand()].concat();
        tenant.objects = made.iter().map(|it| (tenant.state_of(it), tenant.ns.read(it))).collect();
        tenant.enter_states();
        tenant.objects.values_mut().for_each(|object| *object = tenant.ns.read(object));
        tenant
    }

    pub fn get(&self, state: &str) -> &Value {
        self.objects.get(state).expect(state)
    }

    /// Every owner that exists from the start, but for the creators.
    pub fn owners(&self) -> Vec<Value> {
        let services = "direct bound leaving held orphaned several-a several-b one-gone-a one-gone-b numbered \
                        raised pruning rule-made route cluster-scoped custom our-limit own-limit own-ten kept \
                        released replaced original original-direct restored anchor-gone";
        let far = service("cross-namespace").with(json!({"metadata": {"namespace": self.far.namespace}}));
        let others = [far, widget("owner"), deployment("owner").with(json!({"spec": {"replicas": 0}}))];
        services.split_whitespace().map(service).chain(others).collect()
    }

    /// Applies the same manifests each time.
    #[track_caller]
    pub fn apply(&self) {
        let kubectl = |flag, items: &[Value]| {
            let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
            self.ns.kubectl_with(&["apply", flag], &list).success();
        };
        match self.tool {
            Tool::ClientSide => kubectl("--server-side=false", &self.manifests),
            Tool::ServerSide => kubectl("--server-side", &self.manifests),
            Tool::Helm => {
                // No rule ties what Helm tracks.
                let (declared, by_rule): (Vec<_>, Vec<_>) =
                    self.manifests.iter().cloned().partition(|it| it.annotation(DELETE_WITH).is_some());
                self.ns.helm_upgrade(&declared, &[]).success();
                kubectl("--server-side", &by_rule);
            }
        }
    }

    fn state_of(&self, object: &Value) -> String {
        object.name().trim_start_matches(&format!("{}-", self.ns.namespace)).into()
    }

    fn create_as_workloads(&self) -> Vec<Value> {
        let ns = &self.ns;
        let account = ns.new_account("creator", &["create", "patch"]);
        ns.new_account("worker", &["create", "patch"]);
        let [first, second] = ["first", "second"].map(|name| {
            ns.as_pod(&ns.create(&pod(name).with(json!({"spec": {"serviceAccountName": "worker"}}))))
        });
        let shared = first.create(&secret("two-pods").delete_with("creator-pod"));
        vec![
            account.create(&secret("creator").delete_with("creator")),
            account.create(&secret("creator-direct").delete_with("creator").delay("0s")),
            account.create(&secret("rule-creator").with_label("use", "scratch")),
            first.create(&secret("one-pod").delete_with("creator-pod")),
            first.create(&secret("rule-pod").with_label("use", "lock")),
            second.patch(&shared, &json!({"stringData": {"by": "second"}})),
        ]
    }

    fn create_by_hand(&self) -> Vec<Value> {
        let ns = &self.ns;
        let copy = |original: &str, name| ns.create(&ns.read(&secret(original)).exported().named(name));
        // A backup from another cluster, where its Anchor had another UID.
        let mut backup = ns.dry_run().create(&dependent("restored", "1s")).exported();
        backup["metadata"]["ownerReferences"][0]["uid"] = json!("33333333-3333-3333-3333-333333333333");
        ns.create(&dependent("replaced", "1s"));
        vec![
            copy("original", "copy"),
            copy("original", "adopted-copy"),
            copy("original-direct", "copy-direct"),
            ns.create(&backup),
            ns.replace(&dependent("replaced", "1s").with(json!({"stringData": {"new": "content"}}))),
            ns.create(&dependent("anchor-gone", "1s")),
        ]
    }

    fn enter_states(&self) {
        let ns = &self.ns;
        for (state, object) in &self.objects {
            assert!(!object.owners().is_empty() || state == "kept", "0.1.0 did not tie {state}");
            if object.owners().iter().any(|owner| owner.contains("Anchor/")) {
                ns.await_anchor(object, if state.starts_with("waiting") { "Waiting" } else { "Bound" });
            }
        }
        assert_eq!(self.get("two-pods").owners(), ["Pod/first", "Pod/second"]);

        ns.label(&ns.namespace_object(), PREVIEWS.0, None);
        eventually("the label to be missed", || ns.dry_run().create(&preview("probe")).owners().is_empty());
        ["leaving", "held", "one-gone-a"].into_iter().for_each(|name| ns.delete(&service(name)));
        ns.try_delete(&service("orphaned"), "Orphan").accepted();
        ns.annotate(&service("raised"), PRUNE_BELOW, "2");
        ns.annotate(&service("pruning"), PRUNE_BELOW, "2");
        ns.annotate(self.get("released"), ADOPT, "false").assert_unowned();

        ns.assert_goes(&service("orphaned"));
        for (state, anchor) in [("leaving", "Leaving"), ("pruning", "Leaving"), ("orphaned", "Waiting")] {
            ns.await_anchor(self.get(state), anchor);
        }
        eventually("the hold", || ns.anchor_of(self.get("held"))["status"]["held"].is_string());
        // Their controller's writes must be over before resourceVersions are compared.
        for workload in self.objects.values().filter(|it| it.kind() == "Deployment") {
            eventually("the rollout", || ns.read(workload).to_string().contains("NewReplicaSetAvailable"));
        }
    }
}

fn preview(name: &str) -> Value {
    gadget(name).with(json!({"spec": {"preview": name}}))
}

fn manifests(namespace: &str, far: &str) -> Vec<Value> {
    let anchored = |name| dependent(name, "1s");
    let numbered = |name, delay, number| dependent(name, delay).with_annotation(APPLY_NUMBER, number);
    let workload = |name: &str| {
        deployment(name).delete_with(&format!("svc/{name}")).with(json!({"spec": {"replicas": 0}}))
    };
    vec![
        dependent("direct", "0s"),
        anchored("bound"),
        anchored("waiting"),
        anchored("waiting-in-vain"),
        dependent("leaving", "1h"),
        preview("held"),
        anchored("orphaned"),
        secret("several").delete_with("svc/several-a, svc/several-b"),
        secret("one-gone").delete_with("svc/one-gone-a, svc/one-gone-b"),
        numbered("numbered", "1s", "1"),
        numbered("raised", "1s", "2"),
        numbered("pruning", "1h", "1"),
        gadget("rule-made").with_label("tier", "web").with(json!({"spec": {"app": "rule-made"}})),
        virtual_service("route", &["route"]),
        secret("cross-namespace").delete_with(&format!("{far}/svc/cross-namespace")),
        cluster_role(&format!("{namespace}-cluster-scoped"))
            .delete_with(&format!("{namespace}/svc/cluster-scoped")),
        widget("custom").delete_with("svc/custom"),
        secret("of-custom").delete_with("widgets.example.com/owner"),
        widget("of-custom-direct").delete_with("widgets.example.com/owner").delay("0s"),
        config_map("of-deployment").delete_with("deployment/owner"),
        workload("our-limit"),
        workload("own-limit").with_history_limit(7),
        workload("own-ten").with_history_limit(10),
        anchored("kept").with_annotation(KEEP, "keep"),
        anchored("released"),
        anchored("original"),
        dependent("original-direct", "0s"),
    ]
}
