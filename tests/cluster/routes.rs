//! The `routes` preset: a route goes when all the Services that it points at are gone.

use crate::support::*;

const POLICY: &str = "{presets: [routes], deleteDelay: 1s}";

fn with_spec(api_version: &str, kind: &str, spec: Value) -> Value {
    object(api_version, kind, "").generate_name("route-").with(json!({"spec": spec}))
}

fn ingress(spec: Value) -> Value {
    with_spec("networking.k8s.io/v1", "Ingress", spec)
}

fn backend(service: &str) -> Value {
    json!({"service": {"name": service, "port": {"number": 80}}})
}

fn ingress_rules(backend: Value) -> Value {
    json!([{"http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}}])
}

/// Every kind of the preset, with every place in which it can name a Service.
fn routes_to(service: &str) -> Vec<Value> {
    let istio = json!([{"route": [{"destination": {"host": service}}]}]);
    let gateway = json!({"rules": [{"backendRefs": [{"name": service, "port": 80}]}]});
    vec![
        with_spec(ISTIO, "VirtualService", json!({"http": istio})),
        with_spec(ISTIO, "VirtualService", json!({"tcp": istio})),
        with_spec(ISTIO, "VirtualService", json!({"tls": istio})),
        with_spec(ISTIO, "DestinationRule", json!({"host": service})),
        with_spec(GATEWAY_API, "HTTPRoute", gateway.clone()),
        with_spec(GATEWAY_API, "GRPCRoute", gateway),
        ingress(json!({"defaultBackend": backend(service)})),
        ingress(json!({"rules": ingress_rules(backend(service))})),
    ]
}

#[test]
fn every_kind_of_route_goes_with_its_service_and_no_other() {
    let sandbox = Sandbox::exclusive(POLICY);
    let ns = sandbox.namespace("routes");
    let [removed, _] = ["removed", "kept"].map(|name| ns.create(&service(name)));
    let [going, staying] = ["removed", "kept"]
        .map(|name| routes_to(name).iter().map(|route| ns.try_create(route).quiet()).collect::<Vec<_>>());
    going.iter().for_each(|route| drop(ns.await_anchor(route, "Bound")));

    ns.delete(&removed);
    going.iter().for_each(|route| ns.assert_goes(route));
    ns.assert_stay(&staying.iter().collect::<Vec<_>>());
}

#[test]
fn without_the_preset_no_route_gets_an_owner() {
    let ns = Sandbox::shared().namespace("no-preset");
    ns.create(&service("web"));
    routes_to("web").iter().for_each(|route| ns.create(route).assert_unowned());
}

#[test]
fn a_route_stays_until_its_last_service_is_gone_wherever_that_lives() {
    let sandbox = Sandbox::exclusive(POLICY);
    let (ns, other) = (sandbox.namespace("split"), sandbox.namespace("split-other"));
    let (near, far) = (ns.create(&service("web")), other.create(&service("web")));
    let references =
        json!([{"name": "web"}, {"name": "web", "namespace": other.namespace, "kind": "Service"}]);
    let routes = [
        ns.create(&virtual_service("split", &["web", &format!("web.{}.svc.cluster.local", other.namespace)])),
        ns.create(&with_spec(GATEWAY_API, "HTTPRoute", json!({"rules": [{"backendRefs": references}]}))),
    ];
    routes.iter().for_each(|route| drop(ns.await_anchor(route, "Bound")));

    ns.delete(&near);
    ns.assert_stay(&routes.each_ref());
    other.delete(&far);
    routes.iter().for_each(|route| ns.assert_goes(route));
}

#[test]
fn a_route_that_is_pointed_elsewhere_follows_its_new_destination() {
    let sandbox = Sandbox::exclusive(POLICY);
    let ns = sandbox.namespace("repointed");
    let [blue, green] = ["blue", "green"].map(|name| ns.create(&service(name)));
    for name in ["switched", "external"] {
        ns.await_anchor(&ns.apply(&virtual_service(name, &["blue"])), "Bound");
    }
    let switched = ns.apply(&virtual_service("switched", &["green"]));
    let external = ns.apply(&virtual_service("external", &["api.example.com"]));
    ns.await_anchor(&switched, "Bound");

    ns.delete(&blue);
    ns.assert_stay(&[&switched, &external]);
    ns.delete(&green);
    ns.assert_goes(&switched);
}

#[test]
fn a_route_that_does_anything_but_forward_to_services_gets_no_owner() {
    let sandbox = Sandbox::exclusive(POLICY);
    let ns = sandbox.namespace("not-only-services");
    ns.create(&service("web"));
    let istio = |other: Value| {
        with_spec(
            ISTIO,
            "VirtualService",
            json!({"http": [{"route": [{"destination": {"host": "web"}}]}, other]}),
        )
    };
    let gateway = |other: Value| {
        with_spec(GATEWAY_API, "HTTPRoute", json!({"rules": [{"backendRefs": [{"name": "web"}]}, other]}))
    };
    let bucket = json!({"resource": {"apiGroup": "example.com", "kind": "Bucket", "name": "assets"}});
    for route in [
        with_spec(ISTIO, "VirtualService", json!({"hosts": ["web"]})),
        istio(json!({"delegate": {"name": "other"}})),
        istio(json!({"redirect": {"uri": "/new"}})),
        istio(json!({"directResponse": {"status": 503}})),
        istio(json!({"route": [{"destination": {"host": "api.example.com"}}]})),
        istio(json!({"route": [{"destination": {"host": format!("web.{}", ns.namespace)}}]})),
        istio(json!("not a route")),
        with_spec(ISTIO, "DestinationRule", json!({"host": "*"})),
        with_spec(ISTIO, "DestinationRule", json!({"host": format!("*.{}.svc.cluster.local", ns.namespace)})),
        with_spec(GATEWAY_API, "GRPCRoute", json!({"rules": []})),
        gateway(json!({"filters": [{"type": "RequestRedirect", "requestRedirect": {"scheme": "https"}}]})),
        gateway(json!({"backendRefs": [{"group": "example.com", "kind": "Bucket", "name": "assets"}]})),
        gateway(json!({"backendRefs": [{"group": "serving.knative.dev", "kind": "Service", "name": "web"}]})),
        ingress(json!({"defaultBackend": backend("web")}))
            .with_annotation("nginx.ingress.kubernetes.io/default-backend", "fallback"),
        ingress(json!({"defaultBackend": backend("web")}))
            .with_annotation("haproxy.org/request-redirect", "example.com"),
        ingress(json!({"defaultBackend": bucket, "rules": ingress_rules(backend("web"))})),
        ingress(json!({"defaultBackend": backend("web"), "rules": ingress_rules(bucket)})),
    ] {
        ns.create(&route).assert_unowned();
    }
    assert!(ns.anchors().is_empty());
}

#[test]
fn a_route_to_a_host_that_never_was_a_service_stays() {
    let sandbox = Sandbox::exclusive(POLICY);
    let ns = sandbox.namespace("service-entry");
    let route = ns.create(&virtual_service("route", &["a-service-entry"]));
    ns.assert_stay(&[&route]);
    ns.await_anchor(&route, "Waiting");
}
