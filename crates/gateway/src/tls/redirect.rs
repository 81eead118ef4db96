//! Sends a caller from plain HTTP to HTTPS.

use bytes::Bytes;
use hearth_dispatch::ResponseBody;
use http::header::LOCATION;
use http::request::Parts;
use http::{HeaderValue, Response, StatusCode};

const USUAL_PORT: u16 = 443;

/// With 308 a client repeats the method and the body.
pub fn to_https(head: &Parts, host: &str, port: Option<u16>) -> Response<ResponseBody> {
    let mut response = Response::new(Bytes::new().into());
    *response.status_mut() = match location(head, host, port) {
        Some(location) => {
            response.headers_mut().insert(LOCATION, location);
            StatusCode::PERMANENT_REDIRECT
        }
        None => StatusCode::BAD_REQUEST,
    };
    response
}

fn location(head: &Parts, host: &str, port: Option<u16>) -> Option<HeaderValue> {
    let host = Some(host).filter(|host| !host.is_empty())?;
    let port = port.filter(|port| *port != USUAL_PORT).map(|port| format!(":{port}")).unwrap_or_default();
    let path = Some(head.uri.path()).filter(|path| path.starts_with('/')).unwrap_or("/");
    let query = head.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    HeaderValue::try_from(format!("https://{host}{port}{path}{query}")).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_keeps_the_host_the_path_and_the_query() {
        for (host, target, port, expected) in [
            ("A.test:80", "/a%20b?c=d", Some(443), Some("https://a.test/a%20b?c=d")),
            ("a.test:8080", "//b.test/", Some(8443), Some("https://a.test:8443//b.test/")),
            ("b.test@a.test", "*", None, Some("https://a.test/")),
            ("a.test/b", "/", None, None),
        ] {
            let (head, ()) = http::Request::get(target).header("host", host).body(()).unwrap().into_parts();
            assert_eq!(
                location(&head, &crate::forward::host_name(&head), port),
                expected.map(HeaderValue::from_static),
                "{host} {target}"
            );
        }
    }
}
