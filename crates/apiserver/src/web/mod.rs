//! HTTP: from a request to a verb, and from its outcome to a response.

pub(crate) mod body;
mod discovery;
mod openapi;
mod pod_log;
pub(crate) mod protobuf;
mod query;
mod reads;
mod resources;
pub(crate) mod response;
mod service_proxy;
mod target;

use axum::Router;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use http::{Method, StatusCode, header};

use crate::ApiServer;
use crate::live::LiveKind;
use crate::status::{ApiError, Result};
use crate::tokens::Rights;
use query::Query;
pub(crate) use service_proxy::invoke;
pub use service_proxy::{INVOKE_PATH, stand_ins};
pub(crate) use target::Target;

pub fn router(server: ApiServer) -> Router {
    // Paths depend on the registered kinds, and every miss must be a `Status`: so one handler takes all.
    Router::new().fallback(handle).with_state(server)
}

async fn handle(State(server): State<ApiServer>, request: Request) -> Result<Response> {
    let segments = target::segments(request.uri().path());
    let segments: Vec<&str> = segments.iter().map(String::as_str).collect();
    let (rights, method) = (request.extensions().get::<Rights>().cloned(), request.method().clone());
    let confined = |mut target: Target| match rights.as_ref().map(|it| it.confine(&method, &mut target)) {
        Some(Err(why)) => {
            let name = target.object.map(|(name, _)| name).unwrap_or_default();
            Err(ApiError::forbidden(&target.resource.kind, &name, &why))
        }
        _ => Ok(target),
    };
    if let ["api", "v1", "namespaces", namespace, "services", id, "proxy", ..] = *segments
        && let Some(services) = Target::parse(&server.registry, &segments[..5])
    {
        let services = confined(services)?.resource;
        return service_proxy::handle(&server, rights.as_ref(), &services, namespace, id, request).await;
    }
    if let Some((target, name, part)) = Target::parse_beneath_view(&server.registry, &segments) {
        let Target { resource, namespace, .. } = confined(target)?;
        let query = Query::parse(request.uri().query().unwrap_or_default());
        return match (request.method(), resource.live_kind(), part) {
            (&Method::GET, Some(LiveKind::Pod), "log") => {
                pod_log::handle(&server, &resource, &namespace.unwrap_or_default(), name, query).await
            }
            (_, Some(LiveKind::Pod), "exec" | "attach") => {
                Err(ApiError::not_supported(part, "`kubectl logs` shows what a container prints"))
            }
            (_, Some(LiveKind::Pod), "portforward") => {
                Err(ApiError::not_supported("port-forward", "call the workload at its URL instead"))
            }
            _ => Err(ApiError::read_only(&resource.kind)),
        };
    }
    match Target::parse(&server.registry, &segments).map(confined).transpose()? {
        Some(target) if request.method() == Method::GET => reads::handle(&server, target, request).await,
        Some(target) if target.resource.live_kind().is_some() => {
            Err(ApiError::read_only(&target.resource.kind))
        }
        Some(target) => resources::handle(&server, target, request).await,
        None => {
            let response = describe_server(&server, &segments).await?;
            match request.method() {
                &Method::GET | &Method::HEAD => Ok(response),
                other => Err(ApiError::method_not_allowed(other)),
            }
        }
    }
}

async fn describe_server(server: &ApiServer, path: &[&str]) -> Result<Response> {
    let registry = &server.registry;
    let document = match *path {
        ["healthz" | "livez" | "readyz"] => {
            server.store.check_health().await?;
            return Ok("ok".into_response());
        }
        // An empty protobuf message is a valid document, and kubectl needs one for `kind: List`.
        ["openapi", "v2"] => return Ok([(header::CONTENT_TYPE, "application/octet-stream")].into_response()),
        ["openapi", "v3"] => Some(openapi::index(registry)),
        ["openapi", "v3", "api", version] => openapi::document(registry, "", version),
        ["openapi", "v3", "apis", group, version] => openapi::document(registry, group, version),
        ["version"] => Some(discovery::version()),
        ["api"] => Some(discovery::core_versions()),
        ["api", version] => discovery::resources(registry, "", version),
        ["apis"] => Some(discovery::groups(registry)),
        ["apis", group] => discovery::group(registry, group),
        ["apis", group, version] => discovery::resources(registry, group, version),
        _ => None,
    };
    let document = document.ok_or_else(ApiError::no_such_path)?;
    Ok(response::json(StatusCode::OK, document.to_string(), &[]))
}
