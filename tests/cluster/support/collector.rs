//! What goes and what stays. "Stays" rests on a sentinel that must go, never on time.

use super::*;

const ANCHORS: &str = "ownerstamp.io/v1alpha1";

impl Sandbox {
    /// Waits until the garbage collector, which looks for new kinds every 30 s, knows Anchors and Widgets,
    /// and the API server enforces the Anchors' guard.
    #[track_caller]
    pub fn await_collector(&self) {
        self.await_collection_of(widget(""), object(ANCHORS, "Anchor", "missing"));

        // The server leaves an Anchor in kube-system alone.
        let system = self.admin().within("kube-system");
        let owner =
            json!({"group": "", "kind": "Namespace", "resource": "namespaces", "name": "kube-system"});
        let spec = json!({"spec": {"owners": [owner], "delaySeconds": 0}});
        let anchor = system.create(&object(ANCHORS, "Anchor", "").generate_name("sentinel-").with(spec));
        eventually("the guard to be in force", || {
            system.dry_run().try_delete(&anchor, "Background").message().contains("[anchor-guard]")
        });
        system.try_delete(&anchor, "Orphan").accepted();
        system.assert_goes(&anchor);
    }

    /// Waits until the collector has heard of this stored object, whose kind must need no fields. It has a
    /// watch for each kind, so only a sentinel of the same kind shows that.
    #[track_caller]
    pub fn await_known_to_collector(&self, stored: &Value) {
        let sentinel = object(stored["apiVersion"].as_str().unwrap(), stored.kind(), "");
        self.await_collection_of(sentinel, cluster_role("missing"));
    }

    /// Waits until the collector has deleted an object like `dependent` for lack of `owner`.
    #[track_caller]
    pub fn await_collection_of(&self, dependent: Value, owner: Value) {
        // No check of ours reaches kube-system, and the last check never refuses an object with another owner.
        let system = self.admin().within("kube-system");
        let sentinel = dependent.generate_name("sentinel-").owned_by(&never_stored(owner));
        let other =
            cluster_role("other").with(json!({"metadata": {"uid": "22222222-2222-2222-2222-222222222222"}}));
        let sentinel = sentinel.owned_by(&other);
        system.assert_goes(&system.create(&sentinel));
    }

    /// Takes a sentinel through an Anchor's whole life, with a delay of 2 s. Whatever fell due before,
    /// with a shorter delay, has then had its turn with the controller and the collector.
    #[track_caller]
    pub fn await_sweep(&self) {
        self.await_sweep_of(config_map(""));
    }

    #[track_caller]
    pub fn await_sweep_of(&self, sentinel: Value) {
        let admin = self.admin();
        let owner = admin.create(&config_map("").generate_name("sentinel-"));
        let sentinel =
            sentinel.generate_name("sentinel-").delete_with(&format!("configmap/{}", owner.name()));
        let sentinel = admin.create(&sentinel.delay("2s"));
        admin.await_anchor(&sentinel, "Bound");
        admin.delete(&owner);
        admin.assert_goes(&sentinel);
    }
}

impl Session<'_> {
    #[track_caller]
    pub fn assert_goes(&self, object: &Value) {
        eventually(&format!("{} to go", self.describe(object)), || !self.exists(object));
    }

    /// These stored objects outlive a sweep. It needs a running server that is not in audit mode.
    #[track_caller]
    pub fn assert_stay(&self, objects: &[&Value]) {
        self.sandbox.await_sweep();
        self.assert_alive(objects);
    }

    /// These stored objects outlive a pass of the garbage collector alone.
    #[track_caller]
    pub fn assert_not_collected(&self, objects: &[&Value]) {
        self.sandbox.await_collection_of(config_map(""), config_map("missing"));
        self.assert_alive(objects);
    }

    /// These very objects exist now, and are not terminating.
    #[track_caller]
    pub fn assert_alive(&self, objects: &[&Value]) {
        let is_alive = |object: &Value| {
            self.get(object).is_some_and(|live| live.uid() == object.uid() && !live.is_terminating())
        };
        let deleted: Vec<_> = (objects.iter().enumerate())
            .filter(|(_, object)| !is_alive(object))
            .map(|(index, object)| format!("[{index}] {}", self.describe(object)))
            .collect();
        assert!(
            deleted.is_empty(),
            "of {} objects, these were deleted:\n{}",
            objects.len(),
            deleted.join("\n")
        );
    }

    /// A generated name alone does not tell one dependent from another.
    fn describe(&self, object: &Value) -> String {
        let [declared, delay] = [DELETE_WITH, DELETE_DELAY].map(|key| object.annotation(key).unwrap_or("-"));
        format!(
            "{} (delete-with {declared}, delay {delay}, owned by {:?})",
            self.path(object),
            object.owners()
        )
    }

    /// The Events with this reason about this very object.
    pub fn events(&self, stored: &Value, reason: &str) -> Vec<Value> {
        let namespace = stored["metadata"]["namespace"].as_str().unwrap_or("default");
        let selector = format!("involvedObject.uid={},reason={reason}", stored.uid());
        let path = format!("/api/v1/namespaces/{namespace}/events?fieldSelector={selector}");
        self.request("GET", &path, "", "").accepted()["items"].as_array().unwrap().clone()
    }

    /// Waits for such an Event, and returns its words.
    #[track_caller]
    pub fn await_event(&self, stored: &Value, reason: &str) -> String {
        let what = format!("an Event {reason} about {}", self.describe(stored));
        eventually_some(&what, || Some(self.events(stored, reason).pop()?["message"].as_str()?.to_owned()))
    }

    pub fn anchors(&self) -> Vec<Value> {
        self.list(ANCHORS, "Anchor")
    }

    /// The Anchor or ClusterAnchor that this copy of the dependent refers to.
    #[track_caller]
    pub fn anchor_of(&self, dependent: &Value) -> Value {
        let references = dependent.owner_references();
        let Some(reference) = references.iter().find(|reference| reference["apiVersion"] == ANCHORS) else {
            panic!("{} has no Anchor: {}", dependent.name(), dependent["metadata"]);
        };
        let anchor = object(ANCHORS, reference.kind(), reference["name"].as_str().unwrap());
        self.read(&anchor.with(json!({"metadata": {"namespace": dependent["metadata"]["namespace"]}})))
    }

    /// Waits until the dependent's Anchor is `Waiting`, `Bound` or `Leaving`, and returns it.
    #[track_caller]
    pub fn await_anchor(&self, dependent: &Value, state: &str) -> Value {
        let mut anchor = self.anchor_of(dependent);
        eventually_eq(&format!("the Anchor of {}", dependent.name()), state, || {
            anchor = self.read(&anchor);
            anchor["status"]["state"].clone()
        });
        anchor
    }
}
