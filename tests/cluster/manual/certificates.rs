//! The two installs of `certs/README.md`. What follows them is in `chart_certificates.rs`.

use super::*;

#[test]
fn it_installs_for_cert_manager_or_with_the_admins_own_ca() {
    let sandbox = checkout();
    let admin = sandbox.admin();

    with_cert_manager(&admin);
    follow(&admin, "helm uninstall ownerstamp -n ownerstamp; kubectl delete namespace ownerstamp").success();
    with_own_ca(&admin);
}

/// cert-manager itself does not run here, so this ends with what it would be asked for.
fn with_cert_manager(admin: &Session) {
    const API: &str = "cert-manager.io/v1";
    for kind in ["Certificate", "Issuer"] {
        admin.create(&crd(API, kind));
    }
    eventually("the kinds to be served", || admin.kubectl(&["get", "certificates,issuers"]).code == Some(0));

    follow(admin, &example("certs/README.md", "mode=certManager")).success();

    let own = admin.within("ownerstamp");
    let issuer = &own.read(&object(API, "Certificate", "ownerstamp"))["spec"]["issuerRef"];
    assert!(own.exists(&object(API, issuer.kind(), issuer["name"].as_str().unwrap())), "{issuer}");
}

fn with_own_ca(admin: &Session) {
    let new_ca = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 400 \
                  -subj /CN=ours -out ca.crt -keyout ca.key";
    follow(admin, new_ca).success();
    let install = example("certs/README.md", "mode=existingSecret");

    follow(admin, &install).success();
    start_pods(admin.sandbox);

    let ca = read(admin.sandbox, "ca.crt");
    assert!(admin.sandbox.ca_bundles().iter().all(|bundle| bundle.contains(ca.trim())));
    let certificate =
        || admin.within("ownerstamp").read(&secret("ownerstamp-tls"))["data"]["tls.crt"].clone();
    let (first, [_, renew, _]) = (certificate(), lines(&install));
    follow(admin, &renew).success();
    assert_ne!(certificate(), first);
}
