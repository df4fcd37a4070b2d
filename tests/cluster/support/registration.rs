//! The webhook configurations and the CA's Secret, as an admin sees and damages them.

use k8s_openapi::ByteString;

use super::*;

/// The release's two, and the one that outlives it.
pub fn configurations() -> [Value; 3] {
    [("Mutating", "ownerstamp"), ("Validating", "ownerstamp"), ("Validating", "ownerstamp-last-check")].map(
        |(kind, name)| {
            object("admissionregistration.k8s.io/v1", &format!("{kind}WebhookConfiguration"), name)
        },
    )
}

pub fn to_base64(text: &str) -> Value {
    json!(ByteString(text.into()))
}

fn from_base64(value: &Value) -> String {
    let bytes: Option<ByteString> = serde_json::from_value(value.clone()).unwrap();
    String::from_utf8(bytes.unwrap_or_default().0).unwrap()
}

impl Sandbox {
    /// The entries of all configurations.
    pub fn webhooks(&self) -> Vec<Value> {
        let entries =
            configurations().map(|it| self.admin().read(&it)["webhooks"].as_array().unwrap().clone());
        entries.concat()
    }

    /// Where the API server calls `endpoint`, such as `/mutate`, at this moment.
    pub fn registered_path(&self, endpoint: &str) -> String {
        let entries = self.webhooks();
        let mut paths = entries.iter().filter_map(|entry| entry["clientConfig"]["service"]["path"].as_str());
        paths.find(|path| path.starts_with(endpoint)).unwrap().into()
    }

    pub fn edit_webhooks(&self, edit: impl Fn(&mut Value)) {
        for configuration in configurations() {
            eventually("an edit without a conflict", || {
                let mut stored = self.admin().read(&configuration);
                stored["webhooks"].as_array_mut().unwrap().iter_mut().for_each(&edit);
                self.admin().try_replace(&stored).is_success()
            });
        }
    }

    /// Once the tokens of a start are replaced, nothing is written for two sweeps, which take longer than any
    /// pause between a replica's writes.
    #[track_caller]
    pub fn assert_registration_at_rest(&self) {
        let read = || configurations().map(|it| self.admin().read(&it));
        self.await_sweep();
        eventually("retired tokens to be dropped", || {
            read().iter().all(|it| it.annotation("ownerstamp.io/retired-tokens").is_none())
        });
        let versions = || read().map(|mut it| it["metadata"]["resourceVersion"].take());
        let before = versions();
        self.await_sweep();
        self.await_sweep();
        assert_eq!(versions(), before, "the configurations are still being written");
    }

    /// Leaves the configurations as the chart has them.
    pub fn wipe_webhooks(&self) {
        self.edit_webhooks(|entry| {
            let wipe = json!({"rules": null, "matchConditions": null, "namespaceSelector": null});
            *entry = entry
                .take()
                .with(wipe)
                .with(json!({"clientConfig": {"caBundle": null, "service": {"path": null}}}));
        });
    }

    /// Each entry's `caBundle`, as PEM.
    pub fn ca_bundles(&self) -> Vec<String> {
        self.webhooks().iter().map(|entry| from_base64(&entry["clientConfig"]["caBundle"])).collect()
    }

    /// The self-managed CA's certificate, as PEM; empty while there is none.
    pub fn stored_ca(&self) -> String {
        from_base64(&self.admin().within("ownerstamp").read(&secret("ownerstamp-ca"))["data"]["ca.crt"])
    }

    pub fn wipe_ca(&self) {
        self.admin().within("ownerstamp").patch(&secret("ownerstamp-ca"), &json!({"data": null}));
    }

    /// Takes a verb on a resource away from the server, and returns what gives it back.
    pub fn revoke(&self, verb: &str, resource: &str) -> impl FnOnce() {
        let (admin, role) = (self.admin(), self.admin().read(&cluster_role("ownerstamp")));
        let mut narrowed = role["rules"].clone();
        for rule in narrowed.as_array_mut().unwrap() {
            if rule["resources"].as_array().unwrap().contains(&json!(resource)) {
                rule["verbs"].as_array_mut().unwrap().retain(|it| it != verb);
            }
        }
        assert_ne!(narrowed, role["rules"]);
        admin.patch(&role, &json!({"rules": narrowed}));
        move || drop(admin.patch(&role, &json!({"rules": role["rules"]})))
    }
}
