//! OLM copies the annotations of a ClusterServiceVersion into the pod template of a Deployment, which it owns without
//! `controller`. It also copies the whole ClusterServiceVersion to other namespaces.

use super::reconcile::{Operator, Update};
use super::shapes::*;
use crate::support::*;

fn cluster_service_version() -> Value {
    widget("etcd.v1").with_annotation("capabilities", "Basic Install")
}

#[test]
fn an_operators_deployment_keeps_its_limit_and_its_pods() {
    // The second is too long for a label, as the real one is on OpenShift.
    for account in ["olm", &"o".repeat(63)] {
        let admin = Sandbox::shared().namespace("olm");
        let olm = Operator::new(&admin, account);
        let install = || {
            let csv = olm.repeat(&cluster_service_version(), |_| Update::Replace(cluster_service_version()));
            let template = json!({"spec": {"template": {"metadata": {"annotations": annotations(&csv)}}}});
            let desired = loosely_owned(deployment("etcd").with_history_limit(1).with(template), &csv, false);
            olm.converge(&desired, |live| {
                (!covers(&live["spec"], &desired["spec"])).then(|| Update::Replace(desired.clone()))
            })
        };

        let (first, second) = (install(), install());

        assert_eq!(second["spec"], first["spec"]);
        assert_eq!((second.history_limit(), second.owners()), (Some(1), vec!["Widget/etcd.v1".into()]));
        admin.delete(&cluster_service_version());
        admin.assert_goes(&second);
    }
}

#[test]
fn a_copy_in_another_namespace_comes_to_rest() {
    let (home, tenant) = (Sandbox::shared().namespace("olm"), Sandbox::shared().namespace("olm-tenant"));
    let mut olm = Operator::new(&home, "olm");
    let original = olm.create(&cluster_service_version());
    tenant.grant(&home.user_name("olm"), &["*"], "widgets");
    olm.session = olm.session.within(&tenant.namespace);
    let desired = cluster_service_version().with(metadata_of(&original)).with_label("olm.copiedFrom", "home");

    let copy = olm.repeat(&desired, |_| Update::Replace(desired.clone()));

    copy.assert_unowned();
    assert_eq!(annotations(&copy), annotations(&original));
}
