//! Objects as a cluster holds them from before ownerstamp came, and the commands that deal with them.

use super::*;

impl Session<'_> {
    /// The binary under test, as the admin, with `-n` this namespace.
    pub fn ownerstamp(&self, args: &[&str]) -> Output {
        self.sandbox.ownerstamp(&[args, &["-n", &self.namespace]].concat())
    }

    /// Taking an opt-out off does not stamp.
    #[track_caller]
    pub fn create_unstamped(&self, object: &Value) -> Value {
        self.label(&self.create(&object.clone().with_label(MANAGED, "false")), MANAGED, None)
    }

    /// Rolls each of these versions out in turn.
    #[track_caller]
    pub fn upgrade_through(&self, workload: &Value, versions: &[u32]) {
        for version in versions {
            self.patch(workload, &json!({}).version(*version));
            self.roll_out(workload);
        }
    }

    /// The namespace's ReplicaSets and ControllerRevisions.
    pub fn revisions(&self) -> Vec<Value> {
        ["ReplicaSet", "ControllerRevision"].iter().flat_map(|kind| self.list("apps/v1", kind)).collect()
    }
}
