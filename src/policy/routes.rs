//! The `routes` preset: the in-cluster Services that a route points at.

use serde::{Deserialize, de::IgnoredAny};

use crate::{
    kinds::{Kind, KindName},
    object::Object,
    values::{MAX_OWNERS, OwnerSpec},
};

/// The preset's name as a rule.
pub const ROUTES: &str = "preset:routes";

const ISTIO: &str = "networking.istio.io";
const GATEWAY: &str = "gateway.networking.k8s.io";

type Reader = fn(&Object) -> Option<Vec<OwnerSpec>>;

const KINDS: [(&str, &str, Reader); 5] = [
    (ISTIO, "VirtualService", virtual_service),
    (ISTIO, "DestinationRule", destination_rule),
    (GATEWAY, "HTTPRoute", gateway_route),
    (GATEWAY, "GRPCRoute", gateway_route),
    ("networking.k8s.io", "Ingress", ingress),
];

pub(super) fn kinds() -> [(&'static str, &'static str); 5] {
    KINDS.map(|(group, kind, _)| (group, kind))
}

fn reader(kind: &Kind) -> Option<Reader> {
    KINDS.iter().find(|(group, name, _)| kind.is(group, name)).map(|(_, _, reader)| *reader)
}

pub fn is_route(kind: &Kind) -> bool {
    reader(kind).is_some()
}

/// The route's Services, or `None` if it has no destination or any part of it works without them.
pub fn route_services(kind: &Kind, object: &Object) -> Option<Vec<OwnerSpec>> {
    let mut services = reader(kind)?(object)?;
    let mut seen = std::collections::BTreeSet::new();
    services.retain(|service| seen.insert((service.namespace.clone(), service.name.clone())));
    (1..=MAX_OWNERS).contains(&services.len()).then_some(services)
}

fn service(namespace: Option<&str>, name: &str) -> Option<OwnerSpec> {
    OwnerSpec::new(namespace, KindName::of("", "Service"), name).ok()
}

#[derive(Deserialize)]
struct Host {
    host: String,
}

impl Host {
    /// Istio takes any other form literally, and `clusterset.local` spans clusters.
    fn service(&self) -> Option<OwnerSpec> {
        match self.host.splitn(4, '.').collect::<Vec<_>>()[..] {
            [name] => service(None, name),
            [name, namespace, "svc", domain] if domain != "clusterset.local" => {
                service(Some(namespace), name)
            }
            _ => None,
        }
    }
}

fn destination_rule(object: &Object) -> Option<Vec<OwnerSpec>> {
    Some(vec![object.get::<Host, _>(&["spec"])?.service()?])
}

fn virtual_service(object: &Object) -> Option<Vec<OwnerSpec>> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Spec {
        http: Vec<Route>,
        tcp: Vec<Route>,
        tls: Vec<Route>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Route {
        route: Vec<Weighted>,
        mirror: Option<Host>,
        mirrors: Vec<Weighted>,
        delegate: Option<IgnoredAny>,
        redirect: Option<IgnoredAny>,
        direct_response: Option<IgnoredAny>,
    }
    #[derive(Deserialize)]
    struct Weighted {
        destination: Host,
    }

    let spec: Spec = object.get(&["spec"])?;
    let mut services = Vec::new();
    for route in spec.http.iter().chain(&spec.tcp).chain(&spec.tls) {
        if route.route.is_empty() || route.delegate.or(route.redirect).or(route.direct_response).is_some() {
            return None;
        }
        let destinations = route.route.iter().chain(&route.mirrors).map(|weighted| &weighted.destination);
        for host in destinations.chain(&route.mirror) {
            services.push(host.service()?);
        }
    }
    Some(services)
}

fn gateway_route(object: &Object) -> Option<Vec<OwnerSpec>> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct RouteRule {
        backend_refs: Vec<Backend>,
        filters: Vec<Filter>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Backend {
        group: String,
        kind: Option<String>,
        namespace: Option<String>,
        name: String,
        filters: Vec<Filter>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Filter {
        request_redirect: Option<IgnoredAny>,
        request_mirror: Option<Mirror>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Mirror {
        backend_ref: Backend,
    }

    let mut services = Vec::new();
    for rule in object.get::<Vec<RouteRule>, _>(&["spec", "rules"])? {
        let filters =
            || rule.filters.iter().chain(rule.backend_refs.iter().flat_map(|backend| &backend.filters));
        if rule.backend_refs.is_empty() || filters().any(|filter| filter.request_redirect.is_some()) {
            return None;
        }
        let mirrors = filters().flat_map(|filter| &filter.request_mirror).map(|mirror| &mirror.backend_ref);
        for backend in rule.backend_refs.iter().chain(mirrors) {
            if !backend.group.is_empty() || backend.kind.as_ref().is_some_and(|kind| kind != "Service") {
                return None;
            }
            services.push(service(backend.namespace.as_deref(), &backend.name)?);
        }
    }
    Some(services)
}

fn ingress(object: &Object) -> Option<Vec<OwnerSpec>> {
    use k8s_openapi::api::networking::v1::IngressSpec;

    // Ingress controllers take redirects, direct answers and further backends from annotations, beside a
    // backend that may be a dummy.
    const ENDINGS: [&str; 8] = [
        "/permanent-redirect",
        "/temporal-redirect",
        "/request-redirect",
        "/redirect-to",
        "/redirect-regex",
        "/default-backend",
        "-snippet",
        "-snippets",
    ];
    let answers_itself =
        |key: &str| ENDINGS.iter().any(|end| key.ends_with(end)) || key.contains("/actions.");
    if object.meta.annotations.iter().any(|(key, _)| answers_itself(key)) {
        return None;
    }
    let spec: IngressSpec = object.get(&["spec"])?;
    let paths = spec.rules.iter().flatten().flat_map(|rule| &rule.http).flat_map(|http| &http.paths);
    let backends = spec.default_backend.iter().chain(paths.map(|path| &path.backend));
    backends.map(|backend| service(None, &backend.service.as_ref()?.name)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::values::DeleteWith;

    fn services(kind: &str, spec: Value) -> Option<String> {
        let (group, ..) = KINDS.iter().find(|known| known.1 == kind).unwrap();
        let json = json!({"spec": spec}).to_string();
        let services = route_services(&Kind::guess(group, "v1", kind, true), &Object::parse(&json).unwrap());
        services.map(|services| DeleteWith::Owners(services).to_string())
    }

    fn to(host: &str) -> Value {
        json!({"route": [{"destination": {"host": host}}]})
    }

    #[test]
    fn a_virtual_service_goes_with_all_its_services() {
        let spec = json!({"http": [to("a"), to("a")], "tcp": [to("b.other.svc.cluster.local")]});
        assert_eq!(services("VirtualService", spec).unwrap(), "services/a, other/services/b");
    }

    #[test]
    fn a_virtual_service_with_any_other_purpose_gets_no_owner() {
        let hosts = ["example.com", "b.other", "b.other.svc", "*", "b.other.svc.clusterset.local"].map(to);
        let others = [json!({"redirect": {}}), json!({"delegate": {}}), json!({"directResponse": {}})];
        for route in hosts.into_iter().chain(others) {
            assert_eq!(services("VirtualService", json!({"http": [to("a"), route]})), None, "{route}");
        }
        assert_eq!(services("VirtualService", json!({})), None);
    }

    #[test]
    fn a_gateway_route_goes_with_its_services_only() {
        let rule =
            json!({"backendRefs": [{"name": "a"}, {"name": "b", "namespace": "other", "kind": "Service"}]});
        assert_eq!(services("HTTPRoute", json!({"rules": [rule]})).unwrap(), "services/a, other/services/b");
        for other in [
            json!({}),
            json!({"backendRefs": [{"name": "c", "kind": "Bucket"}]}),
            json!({"backendRefs": [{"name": "c", "group": "serving.knative.dev", "kind": "Service"}]}),
            json!({"backendRefs": [{"name": "c"}], "filters": [{"requestRedirect": {}}]}),
        ] {
            assert_eq!(services("GRPCRoute", json!({"rules": [rule, other]})), None, "{other}");
        }
    }

    #[test]
    fn an_ingress_with_a_resource_backend_gets_no_owner() {
        let rules =
            json!([{"http": {"paths": [{"pathType": "Prefix", "backend": {"service": {"name": "a"}}}]}}]);
        assert_eq!(services("Ingress", json!({"rules": rules})).unwrap(), "services/a");
        let bucket = json!({"resource": {"kind": "Bucket", "name": "b"}});
        assert_eq!(services("Ingress", json!({"rules": rules, "defaultBackend": bucket})), None);
    }
}
