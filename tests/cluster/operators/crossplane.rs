//! Crossplane applies the labels and annotations of a claim to a cluster-scoped composite, which has no
//! ownerReference. Deleting a composite deletes cloud resources.

use super::reconcile::{Operator, Update};
use super::shapes::*;
use crate::support::*;

#[test]
fn a_composite_is_not_tied_by_its_claims_declaration() {
    let user = Sandbox::shared().namespace("crossplane");
    let claim = tied(&user, widget("db"));
    let operator = Operator::new(&user, "crossplane");
    let desired = widget(&user.namespace).with(json!({"kind": "ClusterWidget"})).with(metadata_of(&claim));
    let rule = json!({"apiGroups": ["example.com"], "resources": ["clusterwidgets"], "verbs": ["*"]});
    let role = user.create(&cluster_role(&user.namespace).with(json!({"rules": [rule]})));
    user.create(&object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", role.name()).with(json!({
        "roleRef": {"kind": "ClusterRole", "name": role.name()},
        "subjects": [{"kind": "User", "name": user.user_name("crossplane")}],
    })));
    eventually("the role to take effect", || operator.session.dry_run().try_apply(&desired).is_success());

    operator.apply(&desired).assert_unowned();
    let composite = operator.repeat(&desired, |_| Update::Apply(desired.clone()));

    composite.assert_unowned();
    assert_cleaned_up(&user, &[&claim]);
    user.assert_stay(&[&composite]);
}
