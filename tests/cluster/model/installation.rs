//! What befalls ownerstamp itself: restarts, outages and new policies. Each returns once it is in force.

use std::thread;

use super::manifest::policy_text;
use super::wish::Policy;
use crate::support::*;

pub const HELM_FLAG: &str = "--set=drainSeconds=1";
const LAST_CHECK: &str = "last-check.ownerstamp.io";

/// A way for writes to pass that ownerstamp never hears of.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Outage {
    Uninstalled,
    /// The replicas run on, and the last check stays.
    ConfigurationsDeleted,
    /// Every entry but the last check is set to `Ignore`, and the replicas are down.
    FailingOpen,
}

pub struct Installation<'a> {
    pub sandbox: &'a Sandbox,
    replicas: Replicas<'a>,
    has_last_check: bool,
}

impl<'a> Installation<'a> {
    pub fn new(replicas: Replicas<'a>, has_last_check: bool) -> Self {
        let installation = Installation { sandbox: replicas.sandbox, replicas, has_last_check };
        installation.give_last_check_time();
        installation.blunt_last_check_if_asked();
        installation
    }

    /// On a starved machine a crowd of deletes outlasts the chart's 1 s at every try, and the collector backs off.
    fn give_last_check_time(&self) {
        self.sandbox.edit_webhooks(|entry| {
            if entry["name"] == LAST_CHECK {
                entry["timeoutSeconds"] = json!(10);
            }
        });
    }

    /// Without its configuration no Anchor is deleted. So that stays, with a selector that hides every tied
    /// object, and the policy that would stand in is unbound.
    fn blunt_last_check_if_asked(&self) {
        if !self.has_last_check {
            let (admin, name) = (self.sandbox.admin(), "ownerstamp-last-check");
            let untied = json!({"matchExpressions": [{"key": "ownerstamp.io/owner-kind", "operator": "DoesNotExist"}]});
            let patch = json!([{"op": "add", "path": "/webhooks/0/objectSelector", "value": untied}]);
            admin
                .request(
                    "PATCH",
                    &admin.path(&validating(name)),
                    "application/json-patch+json",
                    &patch.to_string(),
                )
                .accepted();
            admin.delete(&object(
                "admissionregistration.k8s.io/v1",
                "ValidatingAdmissionPolicyBinding",
                name,
            ));
        }
    }

    pub fn restart(&self, replica: &str, is_killed: bool) {
        if is_killed {
            self.sandbox.kill(replica)
        } else {
            self.replicas.stop(replica)
        }
        self.replicas.start(replica);
    }

    /// A new one has forgotten how long it meant to wait after each refusal.
    pub fn restart_collector(&self) {
        self.sandbox.kill("manager");
        self.sandbox.script("start", &["manager"]).success();
    }

    /// `name` makes the file differ from the last game's.
    pub fn set_policy(&self, policy: Policy, name: &str) {
        let reloads = |name| self.replicas.metric(name, r#"ownerstamp_policy_reloads_total{result="ok""#);
        let before = REPLICAS.map(reloads);
        self.sandbox.write_policy(&format!("{}\n# {name}\n", policy_text(policy)));
        for (name, before) in REPLICAS.into_iter().zip(before) {
            eventually("the policy to be reloaded", || reloads(name) > before);
        }
        self.await_registered(true);
        let probe = config_map("probe").with_label("tied", "by-rule").with(json!({"data": {"owner": "o"}}));
        eventually_eq("the policy to be registered", policy == Policy::Enforced, || {
            let reply = self.sandbox.admin().dry_run().try_create(&probe);
            reply.is_success() && !reply.accepted().owners().is_empty()
        });
    }

    /// What the status of an Anchor says once the controller has seen it held under this registration.
    pub fn registration(&self) -> String {
        let stored = self.sandbox.admin().read(&validating("ownerstamp"));
        format!("{}/{}", stored.uid(), stored.annotation("ownerstamp.io/in-force-since").unwrap())
    }

    pub fn during(&self, outage: Outage, policy: Policy, act: impl FnOnce()) {
        let admin = self.sandbox.admin();
        let entries = self.sandbox.webhooks();
        let releases = configurations().into_iter().filter(|it| it.name() == "ownerstamp");
        let saved: Vec<_> = releases.map(|it| admin.read(&it).exported()).collect();
        match outage {
            Outage::Uninstalled => {
                admin.within("ownerstamp").helm(&["uninstall", "ownerstamp"]).success();
                self.kill_replicas();
            }
            Outage::ConfigurationsDeleted => {
                saved.iter().for_each(|it| admin.delete(it));
                self.await_registered(false);
            }
            Outage::FailingOpen => {
                self.kill_replicas();
                self.sandbox.edit_webhooks(|entry| {
                    if entry["name"] != LAST_CHECK {
                        entry["failurePolicy"] = json!("Ignore");
                    }
                });
            }
        }
        eventually("writes to pass unseen", || !self.is_mutating() && self.orphaning_delete().is_success());

        act();

        match outage {
            Outage::Uninstalled => {
                self.reinstall();
                self.sandbox.write_policy(&policy_text(policy));
                self.replicas.start_both();
            }
            Outage::ConfigurationsDeleted => {
                saved.iter().for_each(|it| drop(admin.create(&as_in_the_chart(it))))
            }
            Outage::FailingOpen => {
                self.sandbox.edit_webhooks(|entry| {
                    let before = entries.iter().find(|it| it["name"] == entry["name"]).unwrap();
                    entry["failurePolicy"] = before["failurePolicy"].clone();
                });
                self.replicas.start_both();
            }
        }
        self.await_registered(true);
        let validations = || -> f64 {
            let series = r#"ownerstamp_reviews_total{hook="validate""#;
            REPLICAS.iter().map(|name| self.replicas.metric(name, series)).sum()
        };
        let before = validations();
        eventually("the API server to call again", || {
            self.is_mutating() && self.orphaning_delete().is_success() && validations() > before
        });
    }

    fn reinstall(&self) {
        let [chart, own_values, test_values] = [
            repository("charts/ownerstamp"),
            self.sandbox.dir().join("values.yaml"),
            self.sandbox.dir().join("test-values.json"),
        ]
        .map(|path| path.display().to_string());
        let values = ["--values", &own_values, "--values", &test_values, HELM_FLAG];
        let args = [&["install", "ownerstamp", &chart, "--force-conflicts"], &values[..]].concat();
        self.sandbox.admin().within("ownerstamp").helm(&args).success();
        self.give_last_check_time();
        self.blunt_last_check_if_asked();
    }

    fn kill_replicas(&self) {
        thread::scope(|scope| REPLICAS.iter().for_each(|name| drop(scope.spawn(|| self.sandbox.kill(name)))));
    }

    fn await_registered(&self, is_registered: bool) {
        for name in REPLICAS {
            eventually_eq("a replica to say whether it is registered", is_registered, || {
                self.replicas.metric(name, "ownerstamp_registered") == 1.0
            });
        }
    }

    /// An unknown key earns a warning under every policy.
    fn is_mutating(&self) -> bool {
        let probe = config_map("probe").with_annotation("ownerstamp.io/probe", "x");
        self.sandbox.admin().dry_run().try_create(&probe).our_warnings().next().is_some()
    }

    fn orphaning_delete(&self) -> Reply {
        self.sandbox.admin().dry_run().try_delete(&service_account("default"), "Orphan")
    }
}

fn validating(name: &str) -> Value {
    object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", name)
}

/// Without what the server fills in.
fn as_in_the_chart(configuration: &Value) -> Value {
    let wipe =
        json!({"rules": null, "matchConditions": null, "namespaceSelector": null, "objectSelector": null});
    let entries =
        configuration["webhooks"].as_array().unwrap().iter().map(|it| it.clone().with(wipe.clone()));
    let mut bare = configuration.clone().with(json!({"webhooks": entries.collect::<Vec<_>>()}));
    bare["metadata"]["annotations"]
        .as_object_mut()
        .unwrap()
        .retain(|key, _| !key.starts_with("ownerstamp.io/"));
    bare
}
