use hearth_model::{Methods, PathTemplate, Route, Visibility};

use crate::fission::{HttpTrigger, invocation_path};
use crate::kubernetes::Metadata;
use crate::routes::own_route;

pub fn trigger_route(metadata: &Metadata, trigger: &HttpTrigger) -> Route {
    Route {
        owner: metadata.name.clone(),
        created: metadata.created,
        visibility: Visibility::Public,
        host: trigger.host.clone(),
        path: trigger.path.clone(),
        methods: Methods::Only(trigger.methods.clone()),
        rewrite: trigger.rewrite,
        destinations: trigger.destinations(&metadata.name),
        cors: trigger.cors.clone(),
        choice: None,
        request_headers: Vec::new(),
        auth: None,
    }
}

/// The route that a Function has without a trigger. `None` if its name cannot be part of a path.
pub fn invocation_route(function: &Metadata) -> Option<Route> {
    let name = &function.name;
    Some(own_route(function, PathTemplate::parse(&invocation_path(&name.namespace, &name.name)).ok()?))
}
