//! Passes requests on to workloads: `services/NAME:PORT/proxy/PATH`, and those of `hearth invoke`.

use std::net::SocketAddr;

use axum::BoxError;
use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use http::header::{AUTHORIZATION, CONNECTION, HOST, UPGRADE};
use http::{HeaderName, HeaderValue, Uri};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::net::TcpStream;

use crate::ApiServer;
use crate::object::read_stored;
use crate::registry::Resource;
use crate::status::{ApiError, Result};
use crate::tokens::Rights;

/// What follows it goes to the gateway's internal side.
pub const INVOKE_PATH: &str = "/hearth/v1/invoke";
/// Has the gateway pass over the routes of every other namespace, and its own paths. The gateway has the name
/// too, and `test_it_sees_nothing_of_another_namespace` fails if the two differ.
const WITHIN: HeaderName = HeaderName::from_static("x-hearth-within");
/// Up to and including `proxy`.
const OWN_SEGMENTS: usize = 7;

pub async fn handle(
    server: &ApiServer,
    rights: Option<&Rights>,
    services: &Resource,
    namespace: &str,
    id: &str,
    mut request: Request,
) -> Result<Response> {
    let (name, port) = name_and_port(id)?;
    let service = server.source(services).get(services.key(namespace, name)).await?;
    check_port(&read_stored(&service.ok_or_else(|| ApiError::not_found(&services.kind, name))?)?, port)?;
    let host = HeaderValue::try_from(format!("{name}.{namespace}.svc")).map_err(ApiError::internal)?;
    *request.uri_mut() = remainder(request.uri()).parse().map_err(ApiError::internal)?;
    request.headers_mut().insert(HOST, host);
    // It is the API's credential, with which a workload could do anything.
    request.headers_mut().remove(AUTHORIZATION);
    pass_on(server, rights, &format!("service {name:?}"), request).await
}

/// The headers that are the API's on the way here, each with the one that carries the workload's value.
pub fn stand_ins() -> [(HeaderName, HeaderName); 2] {
    [(HOST, "x-hearth-host"), (AUTHORIZATION, "x-hearth-authorization")]
        .map(|(name, stand_in)| (name, HeaderName::from_static(stand_in)))
}

pub async fn invoke(server: &ApiServer, rights: Option<&Rights>, mut request: Request) -> Result<Response> {
    let rest = request.uri().path_and_query().and_then(|it| it.as_str().strip_prefix(INVOKE_PATH));
    let rest = rest.filter(|it| it.starts_with('/')).and_then(|it| it.parse().ok());
    *request.uri_mut() = rest.ok_or_else(ApiError::no_such_path)?;
    let headers = request.headers_mut();
    for (name, stand_in) in stand_ins() {
        match headers.remove(stand_in) {
            Some(value) => headers.insert(name, value),
            None => headers.remove(name),
        };
    }
    headers.entry(HOST).or_insert(HeaderValue::from_static("localhost"));
    pass_on(server, rights, "the gateway", request).await
}

async fn pass_on(
    server: &ApiServer,
    rights: Option<&Rights>,
    whom: &str,
    mut request: Request,
) -> Result<Response> {
    if request.headers().contains_key(UPGRADE) {
        return Err(ApiError::not_supported("an upgrade through the proxy", "call the workload at its URL"));
    }
    if let Some(namespace) = rights.and_then(|rights| rights.namespace.as_ref()) {
        request.headers_mut().insert(WITHIN, namespace.try_into().map_err(ApiError::internal)?);
    }
    let unavailable = |cause| ApiError::unavailable(format!("cannot reach {whom}: {cause}"));
    let gateway = server.live.service_gateway().ok_or_else(|| unavailable("nothing runs here".into()))?;
    send(gateway, request).await.map_err(unavailable)
}

/// Of `NAME`, `NAME:PORT` or `SCHEME:NAME:PORT`.
fn name_and_port(id: &str) -> Result<(&str, &str)> {
    match *Vec::from_iter(id.split(':')) {
        [name] => Ok((name, "")),
        [name, port] | ["" | "http", name, port] => Ok((name, port)),
        _ => Err(ApiError::bad_request(format!("{id:?} must be NAME, NAME:PORT or http:NAME:PORT"))),
    }
}

fn check_port(service: &Value, wanted: &str) -> Result<()> {
    let ports = service["spec"]["ports"].as_array().into_iter().flatten();
    let names = ports.flat_map(|it| [it["name"].as_str().map(str::to_owned), Some(it["port"].to_string())]);
    let names = Vec::from_iter(names.flatten());
    if wanted.is_empty() || names.iter().any(|name| name == wanted) {
        return Ok(());
    }
    Err(ApiError::unavailable(format!("the service has no port {wanted:?}; use {}", names.join(" or "))))
}

/// What follows `proxy`, as the caller wrote it.
fn remainder(uri: &Uri) -> String {
    let path = uri.path().trim_start_matches('/').splitn(OWN_SEGMENTS + 1, '/').nth(OWN_SEGMENTS);
    let query = uri.query().map(|query| format!("?{query}"));
    format!("/{}{}", path.unwrap_or_default(), query.unwrap_or_default())
}

/// The gateway bounds every wait.
async fn send(gateway: SocketAddr, request: Request) -> std::result::Result<Response, BoxError> {
    let stream = TcpStream::connect(gateway).await?;
    stream.set_nodelay(true)?;
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    let mut response = sender.send_request(request).await?;
    response.headers_mut().remove(CONNECTION);
    Ok(response.map(Body::new))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rest_of_the_url_is_passed_on_as_it_was_written() {
        for (rest, expected) in
            [("", "/"), ("/", "/"), ("?a=1", "/?a=1"), ("/a%2Fb//c/?q=%20", "/a%2Fb//c/?q=%20")]
        {
            let uri = format!("/api/v1/namespaces/proxy/services/proxy:80/proxy{rest}").parse().unwrap();
            assert_eq!(remainder(&uri), expected);
        }
    }
}
