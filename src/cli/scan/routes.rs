//! Routes whose Services are all gone.

use super::{Check, Finding, Fix, Scene};
use crate::{
    anchor::State,
    inventory::{Failure, Graph, Index, Node, Observation, Query},
    kinds::Kind,
    names,
    object::Object,
    policy::route_services,
    values::{DeleteWith, OwnerId},
};

const ISTIO: &str = "networking.istio.io";

pub(super) struct Route {
    index: Index,
    services: Vec<OwnerId>,
    is_tracked: bool,
}

impl Route {
    /// `None` for anything but a route that needs its Services, and that nobody has said to keep.
    pub fn of(index: Index, node: &Node, object: &Object) -> Option<Self> {
        let specs = route_services(&node.kind, object)?;
        let declared = object.annotation(names::DELETE_WITH).map(str::parse);
        if object.is_controlled()
            || object.keep_marker().is_some()
            || matches!(declared, Some(Ok(DeleteWith::Nothing)))
        {
            return None;
        }
        let service = Kind::guess("", "v1", "Service", true);
        let services = specs.iter().map(|it| {
            OwnerId::new(&service, it.namespace.as_deref().or(node.namespace.as_deref()), &it.name)
        });
        Some(Self { index, services: services.collect(), is_tracked: object.tracker().is_some() })
    }

    /// Whether an Anchor is waiting out its delay for the Services to come back, and then takes the route along.
    fn is_leaving(&self, graph: &Graph) -> bool {
        let owners = graph[self.index].references.iter().filter_map(|it| graph.with_uid(&it.uid));
        owners.filter_map(|owner| graph[owner].anchor()).any(|(spec, status)| {
            status.state != State::Waiting
                && status.held.is_none()
                && spec.owners.iter().all(|owner| self.services.contains(owner))
        })
    }
}

pub(super) async fn find(
    scene: &Scene<'_>,
    graph: &Graph,
    mut routes: Vec<Route>,
) -> Result<Vec<Finding>, Failure> {
    routes.retain(|route| {
        route.services.iter().all(|id| graph.named(id).is_none()) && !route.is_leaving(graph)
    });
    let seen = scene.survey.look_up(routes.iter().flat_map(|route| route.services.clone())).await?;
    routes.retain(|route| route.services.iter().all(|id| seen.get(id) == Some(&Observation::Gone)));

    let is_istios = |route: &Route| graph[route.index].kind.group == ISTIO;
    if routes.iter().any(is_istios) {
        let hosts = service_entry_hosts(scene).await?;
        let is_dead =
            |id: &OwnerId| hosts.as_ref().is_some_and(|hosts| !hosts.iter().any(|host| could_name(host, id)));
        routes.retain(|route| !is_istios(route) || route.services.iter().all(is_dead));
    }

    let finding = |route: Route| {
        let node = &graph[route.index];
        let verb = if route.services.len() == 1 { "does" } else { "do" };
        let reason = format!("{} {verb} not exist", OwnerId::list(&route.services));
        let cure = scene.shell.kubectl(&["delete", &node.short()], node.namespace.as_deref());
        let preset = (!route.is_tracked).then_some("routes");
        Finding { preset, ..Check::DeadRoute.finds(route.index, reason, cure).fixed_by(Fix::Delete) }
    };
    Ok(routes.into_iter().map(finding).collect())
}

/// An Istio route's host may name a ServiceEntry of any namespace. `None` if they cannot be read.
async fn service_entry_hosts(scene: &Scene<'_>) -> Result<Option<Vec<String>>, Failure> {
    let mut hosts = Vec::new();
    let lists = scene
        .survey
        .catalog
        .get(ISTIO, "ServiceEntry")
        .map(|kind| (kind, Query { whole: true, ..Query::default() }));
    let gaps = (scene.survey)
        .list(lists, |_, entry, _| {
            hosts.extend(entry.get::<Vec<String>, _>(&["spec", "hosts"]).unwrap_or_default())
        })
        .await?;
    Ok(gaps.is_empty().then_some(hosts))
}

/// Whether a ServiceEntry's host could be this Service's name, in a cluster of any domain.
fn could_name(host: &str, service: &OwnerId) -> bool {
    let namespace = service.namespace.as_deref().unwrap_or("");
    match host.to_ascii_lowercase().split('.').collect::<Vec<_>>()[..] {
        [name] => name == "*" || name == service.name,
        [name, own, "svc", ..] => own == namespace && (name == "*" || name == service.name),
        ["*", "svc", ..] | ["*", .., "local"] => true,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_service_entry_answers_for_a_name_or_a_wildcard_over_it() {
        let service = OwnerId::new(&Kind::guess("", "v1", "Service", true), Some("shop"), "db");
        for host in
            ["db", "*", "DB.shop.svc.cluster.local", "*.shop.svc.corp", "*.svc.corp", "*.cluster.local"]
        {
            assert!(could_name(host, &service), "{host}");
        }
        for host in ["web", "db.other.svc.cluster.local", "*.other.svc.cluster.local", "*.example.com"] {
            assert!(!could_name(host, &service), "{host}");
        }
    }
}
