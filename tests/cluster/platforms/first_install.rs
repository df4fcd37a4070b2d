//! A first install is ready only once it stamps, however late the Service is routed.

use super::*;

fn publishes_not_ready(sandbox: &Sandbox) -> bool {
    let service = sandbox.admin().within("ownerstamp").read(&service("ownerstamp"));
    service["spec"]["publishNotReadyAddresses"] == true
}

#[test]
fn nothing_is_intercepted_until_the_service_is_routed_and_the_first_write_after_readiness_is_stamped() {
    let sandbox = Sandbox::private().bare();
    let ns = sandbox.namespace("first");
    let owner = ns.create(&service("app"));
    install_chart(&sandbox, &[]);
    let address = sandbox.service_address();
    let kube_proxy = Proxy::listen(address.into());
    let [first, second, third, fourth] = address.ip().octets();
    let pod = Ipv4Addr::new(first, second, third + 1, fourth);

    while_starting(&sandbox, pod, || {
        await_not_ready(&sandbox, &["waiting for the API server to call", "failed calling webhook"]);
        assert!(!sandbox.log().contains(&sandbox.registered_path("/mutate")));
        assert!(publishes_not_ready(&sandbox));
        ns.dry_run().try_delete(&owner, "Orphan").accepted();

        kube_proxy.set_backends(vec![(pod, address.port()).into()]);
        while readiness(&sandbox) != "ok\n" {
            assert!(sandbox.is_serving());
        }
        assert_eq!(
            ns.create(&config_map("first").delete_with("svc/app").delay("0s")).owners(),
            ["Service/app"]
        );
        assert_eq!(ns.create(&deployment("first")).history_limit(), Some(2));
    });

    // No pod is ready in Kubernetes' eyes yet, so the Service would be left without an endpoint.
    assert!(publishes_not_ready(&sandbox));
    sandbox.kill("ownerstamp");
    sandbox.start_server_at(pod);
    sandbox.admin().within("ownerstamp").roll_out(&deployment("ownerstamp"));
    eventually("the Service to lead only to ready pods", || !publishes_not_ready(&sandbox));
}
