//! Targets and their users as the cluster gets them.

use fastrand::Rng;

use super::operation::{Target, Trigger, User};
use crate::support::*;

/// Of the names of the targets' owners.
pub const OWNER_PREFIX: &str = "owner-of-a-target-";
const SELECTED: &str = "selected";

impl Target {
    fn object(self) -> Value {
        match self {
            Target::ConfigMap => config_map("settings"),
            Target::Generated => config_map("settings-t2g4h7k9bc"),
            Target::Secret => secret("settings"),
            Target::Claim => claim("data"),
            Target::ServiceAccount => service_account("runner"),
            Target::Service => service("front").with(json!({"spec": {"selector": {SELECTED: "yes"}}})),
        }
    }

    pub fn manifest(self, trigger: Trigger, owner: &Value) -> Value {
        let object = self.object();
        match trigger {
            Trigger::Unused { delay } => {
                object.with_annotation(DELETE_WHEN, "unused").delay(&format!("{delay}s"))
            }
            Trigger::Owner { delay } => {
                object.delete_with(&format!("configmap/{}", owner.name())).delay(&format!("{delay}s"))
            }
            Trigger::After(seconds) => object.delete_after(&format!("{seconds}s")),
        }
    }

    /// Makes a pod template use it, in one of the ways that there are.
    fn add_to(self, template: &mut Value, rng: &mut Rng) {
        let object = self.object();
        let (name, spec, key) = (object.name(), &mut template["spec"], format!("{self:?}").to_lowercase());
        let container = |fields: Value| json!({"name": key, "image": "helper"}).with(fields);
        let volume = |source: Value| ("volumes", json!({"name": key}).with(source));
        let (list, entry) = match (self, rng.u8(..3)) {
            (Target::Service, _) => return template["metadata"]["labels"][SELECTED] = json!("yes"),
            (Target::ServiceAccount, _) => return spec["serviceAccountName"] = json!(name),
            (Target::Claim, _) => volume(json!({"persistentVolumeClaim": {"claimName": name}})),
            (Target::Secret, 0) => ("imagePullSecrets", json!({"name": name})),
            (Target::Secret, 1) => volume(json!({"projected": {"sources": [{"secret": {"name": name}}]}})),
            (Target::Secret, _) => {
                ("containers", container(json!({"envFrom": [{"secretRef": {"name": name}}]})))
            }
            (Target::Generated, 0) => {
                ("containers", container(json!({"args": [format!("--config={name}")]})))
            }
            (_, 1) => volume(json!({"configMap": {"name": name}})),
            _ => ("initContainers", container(json!({"envFrom": [{"configMapRef": {"name": name}}]}))),
        };
        spec[list] = spec[list].as_array().into_iter().flatten().cloned().chain([entry]).collect();
    }
}

impl User {
    /// Enough to read or delete it.
    pub fn object(self) -> Value {
        let name = format!("user-{self:?}").to_lowercase();
        match self {
            User::Deployment => deployment(&name),
            User::StatefulSet => stateful_set(&name),
            User::CronJob => object("batch/v1", "CronJob", &name),
            User::Pod => pod(&name),
        }
    }

    /// `version` makes it differ from every earlier one.
    pub fn manifest(self, targets: impl Iterator<Item = Target>, version: usize, rng: &mut Rng) -> Value {
        let object = self.object();
        let mut template = json!({
            "metadata": {"labels": {"pods-of": object.name()}},
            "spec": {"containers": [{"name": "app", "image": image(version)}]},
        });
        targets.for_each(|target| target.add_to(&mut template, rng));
        object.with(match self {
            User::Pod => template,
            User::CronJob => {
                let job = json!({"spec": {"template": template.with(json!({"spec": {"restartPolicy": "Never"}}))}});
                json!({"spec": {"schedule": "@yearly", "suspend": true, "jobTemplate": job}})
            }
            User::Deployment | User::StatefulSet => {
                json!({"spec": {"replicas": 0, "revisionHistoryLimit": self.history_limit(), "template": template}})
            }
        })
    }
}

pub fn image(version: usize) -> String {
    format!("app:{version}.0")
}
