//! The routes that lead to a Function.

use hearth_model::{Methods, ObjectRef, PathMatch, PathTemplate, Route, host_of_port};

use crate::kubeless::HttpTrigger;
use crate::kubeless::kinds::trigger::METHODS;
use crate::kubernetes::Metadata;
use crate::routes::own_route;

/// Where running code and the operator call a Function that has no trigger.
pub fn invocation_path(namespace: &str, name: &str) -> String {
    format!("/kubeless-function/{namespace}/{name}")
}

/// How a Function's Service is told from the others.
#[derive(Clone, Copy)]
pub enum ServiceRoute {
    /// On one machine, by its names.
    Hosts,
    /// On a cluster, by this port of the gateways. Its callers may name any host there, such as a node.
    Port(u16),
}

pub fn function_routes(function: &Metadata, service: Option<ServiceRoute>) -> Vec<Route> {
    let ObjectRef { namespace, name, .. } = &function.name;
    let hosts = match service {
        Some(ServiceRoute::Hosts) => {
            ["", ".svc", ".svc.cluster.local"].map(|domain| format!("{name}.{namespace}{domain}")).into()
        }
        Some(ServiceRoute::Port(port)) => vec![host_of_port(port)],
        None => Vec::new(),
    };
    let by_host =
        hosts.into_iter().map(|host| Route { host: Some(host), ..own_route(function, PathTemplate::root()) });
    let by_path =
        PathTemplate::parse(&invocation_path(namespace, name)).map(|path| own_route(function, path));
    by_host.chain(by_path).collect()
}

pub fn trigger_route(metadata: &Metadata, trigger: &HttpTrigger) -> Route {
    let methods = match &trigger.methods {
        // A route with every method and path would take its whole host, which an Ingress does not.
        Methods::Any if trigger.host.is_some() && trigger.path.as_str() == "/" => {
            Methods::Only(METHODS.into())
        }
        methods => methods.clone(),
    };
    Route {
        visibility: trigger.exposure.rules.visibility(),
        host: trigger.host.clone(),
        path: PathMatch::Prefix(trigger.path.clone()),
        methods,
        rewrite: trigger.rewrite,
        destinations: vec![trigger.destination(&metadata.name)],
        cors: trigger.cors.clone(),
        ..own_route(metadata, PathTemplate::root())
    }
}
