//! The routes that lead to a Function.

use std::sync::Arc;

use hearth_model::{
    BasicAuth, Methods, ObjectRef, PathMatch, PathTemplate, Route, Visibility, host_of_port, parse_htpasswd,
};

use crate::kubeless::HttpTrigger;
use crate::kubeless::kinds::trigger::{Guard, METHODS};
use crate::kubernetes::{Config, Configs, Metadata, SECRETS};
use crate::routes::own_route;
use crate::status::{Reason, Verdict};

/// Of the htpasswd file in a Secret.
const AUTH_KEY: &str = "auth";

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

/// With why it is closed to all, if it is. It then still keeps its requests from any other route.
pub fn trigger_route(
    metadata: &Metadata,
    trigger: &HttpTrigger,
    configs: &Configs,
) -> (Route, Option<Verdict>) {
    let auth = trigger.guard.as_ref().map(|guard| basic_auth(guard, &metadata.name.namespace, configs));
    let (auth, closure) = auth.unzip();
    let methods = match &trigger.methods {
        // A route with every method and path would take its whole host, which an Ingress does not.
        Methods::Any if trigger.host.is_some() && trigger.path.as_str() == "/" => {
            Methods::Only(METHODS.into())
        }
        methods => methods.clone(),
    };
    let route = Route {
        visibility: Visibility::Public,
        host: trigger.host.clone(),
        path: PathMatch::Prefix(trigger.path.clone()),
        methods,
        rewrite: trigger.rewrite,
        destinations: vec![trigger.destination(&metadata.name)],
        cors: trigger.cors.clone(),
        auth: auth.map(Arc::new),
        ..own_route(metadata, PathTemplate::root())
    };
    (route, closure.flatten())
}

fn basic_auth(guard: &Guard, namespace: &str, configs: &Configs) -> (BasicAuth, Option<Verdict>) {
    let name = ObjectRef::new(SECRETS, namespace, &guard.secret);
    let invalid = |why| Verdict::new(Reason::ReferenceInvalid, format!("{} {why}", Config::title(&name)));
    let users = Config::find(configs, &name).and_then(|secret| {
        let no_file = || invalid(format!("has no key {AUTH_KEY:?} with an htpasswd file"));
        let file = String::from_utf8_lossy(&secret.data.get(AUTH_KEY).ok_or_else(no_file)?.0);
        parse_htpasswd(&file)
            .map_err(|why| invalid(format!("{why}; make its key {AUTH_KEY:?} with htpasswd -B")))
    });
    let closure = users.as_ref().err().map(|cause| {
        Verdict::new(cause.reason, format!("the route refuses every caller: {}", cause.message))
    });
    let (realm, passes_credentials) = (guard.realm.clone(), guard.passes_credentials);
    (BasicAuth { realm, users: users.unwrap_or_default(), passes_credentials }, closure)
}
