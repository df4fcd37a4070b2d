//! cert-manager gives a Certificate exactly the labels of its Ingress, and applies a Secret that has no owner.

use super::reconcile::{Operator, Update};
use super::shapes::*;
use crate::support::*;

#[test]
fn a_certificate_keeps_the_labels_of_a_tied_ingress_and_goes_with_it() {
    let user = Sandbox::shared().namespace("cert-manager");
    let backend = json!({"spec": {"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}}});
    let ingress = tied(&user, object("networking.k8s.io/v1", "Ingress", "web").with(backend));
    let desired =
        gadget("tls").with(json!({"metadata": {"labels": labels(&ingress)}})).controlled_by(&ingress);

    let certificate = Operator::new(&user, "cert-manager").converge(&desired, |live| {
        (labels(live) != labels(&desired))
            .then(|| Update::Replace(taking(live.clone(), "/metadata/labels", &desired)))
    });

    assert_eq!(certificate.owners(), ["Ingress/web"]);
    user.assert_stay(&[&certificate]);
    assert_cleaned_up(&user, &[&ingress, &certificate]);
}

#[test]
fn a_secret_outlives_its_certificate_unless_the_secret_template_declares_otherwise() {
    let user = Sandbox::shared().namespace("cert-manager");
    let certificate = user.create(&widget("tls"));
    let operator = Operator::new(&user, "cert-manager");
    let [plain, declared] =
        [secret("plain"), secret("declared").delete_with("widget/tls").delay("1s")].map(|it| {
            operator.apply(&it);
            operator.repeat(&it, |_| Update::Apply(it.clone()))
        });
    plain.assert_unstamped();
    user.await_anchor(&declared, "Bound");

    user.delete(&certificate);

    user.assert_goes(&declared);
    user.assert_stay(&[&plain]);
}
