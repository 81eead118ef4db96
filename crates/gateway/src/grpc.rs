//! Failures in the form that a gRPC client reads. To it, any other is only an unexpected status.

use bytes::Bytes;
use hearth_dispatch::ResponseBody;
use http::header::CONTENT_TYPE;
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Response, StatusCode, Version};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

const MEDIA_TYPE: &str = "application/grpc";
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

const DEADLINE_EXCEEDED: u16 = 4;
const PERMISSION_DENIED: u16 = 7;
const RESOURCE_EXHAUSTED: u16 = 8;
const UNIMPLEMENTED: u16 = 12;
const INTERNAL: u16 = 13;
const UNAVAILABLE: u16 = 14;
const UNAUTHENTICATED: u16 = 16;

pub fn is_call(head: &Parts) -> bool {
    let rest = || head.headers.get(CONTENT_TYPE)?.as_bytes().strip_prefix(MEDIA_TYPE.as_bytes());
    head.version == Version::HTTP_2 && matches!(rest(), Some([] | [b'+' | b';', ..]))
}

/// A reply that is nothing but its trailers.
pub fn refusal(status: StatusCode, message: &str) -> Response<ResponseBody> {
    let mut response = Response::new(Bytes::new().into());
    *response.headers_mut() = trailers(status, message);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(MEDIA_TYPE));
    response
}

/// `status` is what the failure would be to any other caller.
pub fn trailers(status: StatusCode, message: &str) -> HeaderMap {
    let code = match status {
        StatusCode::UNAUTHORIZED => UNAUTHENTICATED,
        StatusCode::FORBIDDEN => PERMISSION_DENIED,
        StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED => UNIMPLEMENTED,
        StatusCode::TOO_MANY_REQUESTS | StatusCode::PAYLOAD_TOO_LARGE => RESOURCE_EXHAUSTED,
        StatusCode::BAD_GATEWAY | StatusCode::SERVICE_UNAVAILABLE => UNAVAILABLE,
        StatusCode::GATEWAY_TIMEOUT => DEADLINE_EXCEEDED,
        _ => INTERNAL,
    };
    let mut trailers = HeaderMap::new();
    trailers.insert("grpc-status", code.into());
    if let Ok(message) = HeaderValue::try_from(utf8_percent_encode(message, ESCAPED).to_string()) {
        trailers.insert("grpc-message", message);
    }
    trailers
}
