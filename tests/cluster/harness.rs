//! The harness itself: other tests prove nothing if it cannot see a deletion or leaves processes behind.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::support::*;

#[test]
fn a_sandbox_runs_workloads_notices_deletions_and_goes_when_dropped() {
    let sandbox = Sandbox::private().bare();
    let dir = sandbox.dir().to_owned();
    {
        let ns = sandbox.namespace("harness");
        ns.add_nodes();
        for workload in [deployment("a"), stateful_set("b"), daemon_set("c")] {
            ns.roll_out(&ns.create(&workload));
            ns.roll_out(&ns.replace(&workload.version(1)));
        }
        assert_eq!(ns.list("v1", "Pod").len(), 6);

        let user = ns.new_account("user", &["create", "get", "list"]);
        let owner = user.create(&config_map("owner"));
        let dependent = user.create(&config_map("dependent").owned_by(&owner));
        assert!(user.kubectl(&["delete", "configmap/owner"]).failure().contains("forbidden"));
        ns.assert_not_collected(&[&dependent]);
        ns.delete(&owner);
        ns.assert_goes(&dependent);
        assert!(catch_unwind(AssertUnwindSafe(|| ns.assert_not_collected(&[&dependent]))).is_err());
    }
    drop(sandbox);
    assert!(!dir.exists());
}
