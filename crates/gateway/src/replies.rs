//! The replies that the gateway makes itself.

use bytes::Bytes;
use hearth_dispatch::ResponseBody;
use hearth_model::{Failure, HttpConventions, ProbeProtocol, REASON_HEADER, Reason, Target};
use hearth_otlp::TraceId;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode};
use serde_json::{Value, json};

use crate::grpc;

/// The most of a failure's detail that goes in a header. gRPC clients take 8 KiB of those.
const MAX_GRPC_DETAIL: usize = 1 << 10;

/// Where load balancers ask whether a router is up.
pub const HEALTH_PATHS: [&str; 2] = ["/router-healthz", "/readyz"];

/// Who is told of a failure.
#[derive(Clone, Copy)]
pub struct Audience {
    /// Only the operator is shown its detail.
    pub is_operator: bool,
    pub is_grpc: bool,
}

/// The one place where a failure becomes HTTP.
pub fn failure(
    failure: &Failure,
    conventions: Option<&HttpConventions>,
    id: &HeaderValue,
    trace: Option<TraceId>,
    audience: Audience,
) -> Response<ResponseBody> {
    let Failure { reason, detail, .. } = failure;
    let status = conventions.map_or(HttpConventions::default_status(*reason), |it| it.status(*reason));
    let mut body = json!({ "reason": reason, "message": reason.summary(), "requestId": id.to_str().ok() });
    if let Some(trace) = trace {
        body["traceId"] = trace.to_string().into();
    }
    if audience.is_operator {
        body["detail"] = detail.as_str().into();
    }
    let mut response = if audience.is_grpc {
        let message = body["detail"].as_str().unwrap_or(reason.summary());
        grpc::refusal(status, &message[..message.floor_char_boundary(MAX_GRPC_DETAIL)])
    } else {
        let mut response = json_reply(&body);
        *response.status_mut() = status;
        response
    };
    let name = body["reason"].as_str().and_then(|name| HeaderValue::try_from(name).ok());
    response.headers_mut().extend(name.map(|name| (REASON_HEADER, name)));
    response.headers_mut().extend(conventions.into_iter().flat_map(|it| it.failure_headers.iter().cloned()));
    response
}

/// The answer to a request that is a probe. `None` for any other.
pub fn probe(target: &Target, headers: &HeaderMap) -> Option<Result<Response<ResponseBody>, Failure>> {
    let ProbeProtocol { header, names, echo: (echo, echoed) } = target.conventions.probes.as_ref()?;
    let value = headers.get(header)?;
    let bad = |detail| Err(Failure::new(Reason::BadRequest, detail));
    Some(match (names.iter().find(|name| value == *name), headers.get(echoed)) {
        (Some(name), _) => {
            let reply = Response::new(Bytes::from(name.clone()).into());
            target.workload.as_ref().map(|_| reply).map_err(Failure::clone)
        }
        (None, Some(text)) if value == echo => {
            let mut reply = Response::new(Bytes::new().into());
            reply.headers_mut().insert(echoed, text.clone());
            Ok(reply)
        }
        (None, None) if value == echo => bad(format!("this probe needs the header {echoed}")),
        (None, _) => bad(format!("the header {header} must be {echo} or one of {}", names.join(", "))),
    })
}

/// Paths that load balancers and clients expect of a router, where no route has claimed them.
pub fn own_path(method: &Method, host: &str, path: &str) -> Option<Response<ResponseBody>> {
    // No load balancer calls by such a name. Who does wants a workload, and must not think it answered.
    if !matches!(*method, Method::GET | Method::HEAD) || host.ends_with(".localhost") {
        return None;
    }
    match path {
        _ if path == "/" || HEALTH_PATHS.contains(&path) => Some(Response::new(Bytes::new().into())),
        "/_version" => Some(json_reply(&json!({
            "Build": { "Version": concat!("hearth ", env!("CARGO_PKG_VERSION")) },
            "ServerTime": { "Timezone": "UTC", "CurrentTime": jiff::Timestamp::now() },
        }))),
        _ => None,
    }
}

pub fn new_token(body: &Value) -> Response<ResponseBody> {
    let mut response = json_reply(body);
    *response.status_mut() = StatusCode::CREATED;
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

fn json_reply(body: &Value) -> Response<ResponseBody> {
    let mut response = Response::new(Bytes::from(format!("{body}\n")).into());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
