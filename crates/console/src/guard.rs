//! What a request must show, and what every reply tells the browser.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::header::{self, AUTHORIZATION, HOST, ORIGIN};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::login::{Login, now};
use crate::refusal::Refusal;

/// Trusted Types with no policy make every way from a string to markup throw.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";
const PROTECTIONS: [(HeaderName, &str); 7] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_FRAME_OPTIONS, "DENY"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    // With no-referrer, a browser sends the page's own origin as `null`.
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];
const NEW_LINK: &str = "run `hearth console` for a new link";

pub async fn protect(mut response: Response) -> Response {
    response.headers_mut().extend(PROTECTIONS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

pub async fn require_own_origin(request: Request, next: Next) -> Response {
    if is_from_own_origin(request.headers()) {
        return next.run(request).await;
    }
    Refusal::new(StatusCode::FORBIDDEN, "only the console's own page may call this").into_response()
}

pub async fn require_session(State(login): State<Arc<Login>>, request: Request, next: Next) -> Response {
    if login.admits(session(request.headers()), now()) {
        return next.run(request).await;
    }
    Refusal::new(StatusCode::UNAUTHORIZED, "you are not logged in").with_hint(NEW_LINK).into_response()
}

#[derive(Deserialize)]
pub struct Code {
    code: String,
}

pub async fn log_in(State(login): State<Arc<Login>>, Json(form): Json<Code>) -> Result<Json<Value>, Refusal> {
    let session = login.trade(&form.code, now()).ok_or_else(|| {
        Refusal::new(StatusCode::UNAUTHORIZED, "this link has been used, or has expired").with_hint(NEW_LINK)
    })?;
    Ok(Json(json!({ "session": session })))
}

pub async fn log_out(State(login): State<Arc<Login>>, headers: HeaderMap) -> Json<()> {
    login.end(session(&headers), now());
    Json(())
}

fn session(headers: &HeaderMap) -> &str {
    headers.get(AUTHORIZATION).and_then(|it| it.to_str().ok()?.strip_prefix("Bearer ")).unwrap_or_default()
}

/// The browser's own verdict comes first, as it holds behind a proxy that changes Host. Browsers give it
/// only to HTTPS and loopback.
fn is_from_own_origin(headers: &HeaderMap) -> bool {
    if let Some(site) = headers.get("sec-fetch-site") {
        return site == "same-origin";
    }
    headers.get(ORIGIN).is_none_or(|origin| {
        let host = origin.to_str().ok().and_then(|it| it.split_once("://"));
        host.zip(headers.get(HOST)).is_some_and(|((_, host), own)| own == host)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_port_is_another_origin() {
        for (name, value, is_own) in [
            ("origin", "http://box:1", true),
            ("origin", "http://box:2", false),
            ("origin", "null", false),
            ("sec-fetch-site", "same-origin", true),
            ("sec-fetch-site", "same-site", false),
        ] {
            let headers = [("host", "box:1"), (name, value)]
                .map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
            assert_eq!(is_from_own_origin(&HeaderMap::from_iter(headers)), is_own, "{name}: {value}");
        }
    }
}
