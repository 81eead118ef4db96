//! The replies that the gateway makes itself.

use bytes::Bytes;
use hearth_dispatch::ResponseBody;
use hearth_model::{Failure, HttpConventions};
use http::header::CONTENT_TYPE;
use http::{HeaderName, HeaderValue, Method, Response};
use serde_json::{Value, json};

const REASON: HeaderName = HeaderName::from_static("x-hearth-reason");

/// The one place where a failure becomes HTTP. Only the operator is shown its detail.
pub fn failure(
    failure: &Failure,
    conventions: Option<&HttpConventions>,
    id: &HeaderValue,
    with_detail: bool,
) -> Response<ResponseBody> {
    let Failure { reason, detail, .. } = failure;
    let mut body = json!({ "reason": reason, "message": reason.summary(), "requestId": id.to_str().ok() });
    if with_detail {
        body["detail"] = detail.as_str().into();
    }
    let mut response = json_reply(&body);
    *response.status_mut() =
        conventions.map_or(HttpConventions::default_status(*reason), |it| it.status(*reason));
    let name = body["reason"].as_str().and_then(|name| HeaderValue::try_from(name).ok());
    response.headers_mut().extend(name.map(|name| (REASON, name)));
    response.headers_mut().extend(conventions.into_iter().flat_map(|it| it.failure_headers.iter().cloned()));
    response
}

/// Paths that load balancers and clients expect of a router, where no route has claimed them.
pub fn own_path(method: &Method, path: &str) -> Option<Response<ResponseBody>> {
    if !matches!(*method, Method::GET | Method::HEAD) {
        return None;
    }
    match path {
        "/" | "/router-healthz" | "/readyz" => Some(Response::new(Bytes::new().into())),
        "/_version" => Some(json_reply(&json!({
            "Build": { "Version": concat!("hearth ", env!("CARGO_PKG_VERSION")) },
            "ServerTime": { "Timezone": "UTC", "CurrentTime": jiff::Timestamp::now() },
        }))),
        _ => None,
    }
}

fn json_reply(body: &Value) -> Response<ResponseBody> {
    let mut response = Response::new(Bytes::from(format!("{body}\n")).into());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
