use hearth_model::{Methods, PathTemplate, Route};

use crate::fission::{HttpTrigger, invocation_path};
use crate::kubernetes::Metadata;
use crate::routes::own_route;

pub fn trigger_route(metadata: &Metadata, trigger: &HttpTrigger) -> Route {
    Route {
        created: metadata.created,
        visibility: trigger.exposure.rules.visibility(),
        host: trigger.host.clone(),
        path: trigger.path.clone(),
        methods: Methods::Only(trigger.methods.clone()),
        rewrite: trigger.rewrite,
        destinations: trigger.destinations(&metadata.name),
        cors: trigger.cors.clone(),
        ..Route::new(metadata.name.clone())
    }
}

/// The route that a Function has without a trigger. `None` if its name cannot be part of a path.
pub fn invocation_route(function: &Metadata) -> Option<Route> {
    let name = &function.name;
    Some(own_route(function, PathTemplate::parse(&invocation_path(&name.namespace, &name.name)).ok()?))
}
