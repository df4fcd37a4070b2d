//! `scripts/test-pods` runs this last on a cluster that is not its own.

use crate::support::*;

#[test]
#[ignore = "needs scripts/test-pods"]
fn nothing_of_the_tests_stays() {
    let cluster = Cluster::empty();
    let own = cluster.own();
    own.try_delete(&own.namespace_object(), "Background");

    eventually("the namespaces to go", || {
        cluster.workspaces().is_empty() && !own.exists(&own.namespace_object())
    });
    own.assert_alive(&[&own.read(&object("v1", "Namespace", "default"))]);
}
