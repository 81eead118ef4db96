//! Answers browsers for routes that say which origins may call them.

use bytes::Bytes;
use hearth_dispatch::ResponseBody;
use hearth_model::{Cors, Origins};
use http::header::{
    ACCESS_CONTROL_ALLOW_CREDENTIALS, ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS,
    ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_MAX_AGE,
    ACCESS_CONTROL_REQUEST_METHOD, ORIGIN, VARY,
};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode};

/// The method that a preflight asks about. `None` for any other request.
pub fn preflight_method(head: &Parts) -> Option<Method> {
    if head.method != Method::OPTIONS || !head.headers.contains_key(ORIGIN) {
        return None;
    }
    Method::from_bytes(head.headers.get(ACCESS_CONTROL_REQUEST_METHOD)?.as_bytes()).ok()
}

/// `None` if the origin may not call.
pub fn preflight(cors: &Cors, origin: Option<&HeaderValue>) -> Option<Response<ResponseBody>> {
    let mut response = Response::new(Bytes::new().into());
    *response.status_mut() = StatusCode::NO_CONTENT;
    let headers = response.headers_mut();
    allow(headers, cors, allowed_origin(cors, origin)?);
    headers.extend(cors.methods.clone().map(|list| (ACCESS_CONTROL_ALLOW_METHODS, list)));
    headers.extend(cors.request_headers.clone().map(|list| (ACCESS_CONTROL_ALLOW_HEADERS, list)));
    headers.extend(cors.max_age_seconds.map(|seconds| (ACCESS_CONTROL_MAX_AGE, seconds.into())));
    vary_by_origin(headers);
    Some(response)
}

/// The route's rule replaces the function's own, which could otherwise let in whom the route keeps out.
pub fn apply(cors: &Cors, origin: Option<&HeaderValue>, headers: &mut HeaderMap) {
    headers.remove(ACCESS_CONTROL_ALLOW_ORIGIN);
    headers.remove(ACCESS_CONTROL_ALLOW_CREDENTIALS);
    if headers.try_reserve(4).is_err() {
        return;
    }
    if let Some(allowed) = allowed_origin(cors, origin) {
        allow(headers, cors, allowed);
        headers.extend(cors.exposed_headers.clone().map(|list| (ACCESS_CONTROL_EXPOSE_HEADERS, list)));
    }
    vary_by_origin(headers);
}

fn allowed_origin(cors: &Cors, origin: Option<&HeaderValue>) -> Option<HeaderValue> {
    let origin = origin?;
    let is_named = |name: &String| name.as_bytes().eq_ignore_ascii_case(origin.as_bytes());
    match &cors.origins {
        Origins::None => None,
        Origins::Any => Some(HeaderValue::from_static("*")),
        Origins::Only(names) => names.iter().any(is_named).then(|| origin.clone()),
    }
}

fn allow(headers: &mut HeaderMap, cors: &Cors, origin: HeaderValue) {
    headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    if cors.credentials {
        headers.insert(ACCESS_CONTROL_ALLOW_CREDENTIALS, HeaderValue::from_static("true"));
    }
}

/// Keeps a cache from giving one origin the reply that was made for another.
fn vary_by_origin(headers: &mut HeaderMap) {
    let mut named = headers.get_all(VARY).iter().flat_map(|list| list.as_bytes().split(|byte| *byte == b','));
    let suits_all = headers.get(ACCESS_CONTROL_ALLOW_ORIGIN).is_some_and(|origin| origin == "*");
    if !suits_all && !named.any(|name| name.trim_ascii().eq_ignore_ascii_case(b"origin")) {
        headers.append(VARY, HeaderValue::from_static("Origin"));
    }
}
