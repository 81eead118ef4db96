//! Calls a function or a Service by name, whether or not it has a public route.

use bytes::Bytes;
use hearth_dialects::status::Truth;
use http::header::{CONTENT_TYPE, HOST};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::object::{Key, SERVICE, items, text};
use crate::{Error, Progress, Result, Server, function, kubeless, named, url, verdict};

const REASON_HEADER: &str = "x-hearth-reason";
const REQUEST_ID_HEADERS: [&str; 2] = ["x-fission-request-id", "x-request-id"];
const MAX_FAILURE_BYTES: usize = 1 << 20;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Invocation {
    /// GET by default, or POST when there is data.
    pub method: Option<String>,
    /// What the function sees as its path, with any query.
    pub path: Option<String>,
    /// Each is `Name: value`.
    pub headers: Vec<String>,
    pub data: Option<String>,
}

/// The function's own answer.
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    body: Incoming,
}

pub async fn invoke(
    server: &Server,
    namespace: &str,
    name: &str,
    invocation: Invocation,
    progress: &dyn Progress,
) -> Result<Reply> {
    let (method, mut headers) = (invocation.method()?, invocation.headers()?);
    let (key, object) = named::find(server, namespace, name).await?;
    let (name, target) = (&key.name, invocation.target());
    let request = if key.kind == SERVICE {
        let target = format!("/{}", target.strip_prefix('/').unwrap_or(&target));
        server.internal.request(method, &target).header(HOST, private_host(&key, &object, &headers)?)
    } else if key.is_of_kubeless() {
        kubeless::add_event_headers(&mut headers, invocation.data.as_deref());
        server.internal.request(method, &(kubeless::invocation_path(namespace, name) + &target))
    } else {
        server
            .internal
            .request(method, &(hearth_dialects::fission::invocation_path(namespace, name) + &target))
    };
    invocation.add_content_type(&mut headers);
    let request = headers.iter().fold(request, |request, (name, value)| request.header(name, value));
    let (head, body) =
        server.internal.invoke(request, invocation.data.unwrap_or_default().into()).await?.into_parts();

    if let Some(reason) = head.headers.get(REASON_HEADER) {
        let body = Limited::new(body, MAX_FAILURE_BYTES).collect().await.unwrap_or_default().to_bytes();
        let failure = serde_json::from_slice(&body).unwrap_or_default();
        return Err(platform_failure(
            head.status,
            &String::from_utf8_lossy(reason.as_bytes()),
            &failure,
            &object,
        ));
    }
    if verdict::unchecked(&object).status == Truth::False {
        let describe = format!("hearth describe {}", key.arguments());
        progress.warn(&format!(
            "the latest version of {name} is not ready, so an earlier one answers; see `{describe}`"
        ));
    }
    Ok(Reply { status: head.status, headers: head.headers, body })
}

fn private_host<'a>(key: &Key, service: &'a Value, headers: &HeaderMap) -> Result<&'a str> {
    if headers.contains_key(HOST) {
        return Err(Error::input("the Host header is what chooses a Service", "leave it out"));
    }
    let host = text(service, "/status/address/url").strip_prefix("http://");
    // Without a route of its own, the request would go to whichever takes any host.
    host.filter(|_| !items(service, "/status/traffic").is_empty()).ok_or_else(|| Error::NotReady {
        causes: vec![format!("{key} is not ready: {}", verdict::unchecked(service).message)],
        hint: Some(format!("`hearth describe {}` shows more", key.arguments())),
    })
}

fn platform_failure(status: StatusCode, reason: &str, failure: &Value, function: &Value) -> Error {
    // The reply to a HEAD request has no body.
    let message = failure["message"].as_str().unwrap_or("the function did not answer");
    let detail = Some(text(failure, "/detail")).filter(|detail| !detail.is_empty() && *detail != message);
    let detail = detail.map(|detail| function::in_user_terms(function, detail));
    let request = failure["requestId"].as_str().map(str::to_owned);
    Error::Invocation { status, reason: reason.to_owned(), message: message.to_owned(), detail, request }
}

impl Reply {
    /// As in the lines of the log.
    pub fn request_id(&self) -> Option<&str> {
        REQUEST_ID_HEADERS.iter().find_map(|name| self.headers.get(*name)?.to_str().ok())
    }

    /// The next part of the body, as soon as it arrives.
    pub async fn next(&mut self) -> Result<Option<Bytes>> {
        while let Some(frame) = self.body.frame().await {
            if let Ok(data) = frame.map_err(|_| Error::ReplyCut)?.into_data() {
                return Ok(Some(data));
            }
        }
        Ok(None)
    }

    /// An error for a status of 400 or more.
    pub fn outcome(&self) -> Result<()> {
        if self.status.as_u16() < 400 { Ok(()) } else { Err(Error::FunctionStatus(self.status)) }
    }
}

impl Invocation {
    fn method(&self) -> Result<Method> {
        let default = if self.data.is_some() { "POST" } else { "GET" };
        let name = self.method.as_deref().unwrap_or(default);
        // CONNECT has no path to name a function with.
        let method = name.to_ascii_uppercase().parse().ok().filter(|method| method != Method::CONNECT);
        method.ok_or_else(|| {
            Error::input(format!("cannot invoke with method {name:?}"), "use one such as GET or PUT")
        })
    }

    fn target(&self) -> String {
        match self.path.as_deref().unwrap_or_default() {
            path if path.is_empty() || path.starts_with(['/', '?']) => url::target(path),
            path => format!("/{}", url::target(path)),
        }
    }

    fn headers(&self) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        for line in &self.headers {
            let invalid =
                || Error::input(format!("{line:?} is not a valid header"), "write it as -H 'Name: value'");
            let (name, value) = line.split_once(':').ok_or_else(invalid)?;
            let name = HeaderName::try_from(name.trim()).map_err(|_| invalid())?;
            let value = HeaderValue::from_bytes(value.trim().as_bytes()).map_err(|_| invalid())?;
            headers.try_append(name, value).map_err(|_| invalid())?;
        }
        Ok(headers)
    }

    fn add_content_type(&self, headers: &mut HeaderMap) {
        if let Some(data) = &self.data {
            // A bare number or string is valid JSON too, but Express refuses it as a JSON body.
            let is_json =
                data.trim_start().starts_with(['{', '[']) && serde_json::from_str::<IgnoredAny>(data).is_ok();
            let content_type = if is_json { "application/json" } else { "text/plain; charset=utf-8" };
            headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static(content_type));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(data: &str, headers: &[&str]) -> Invocation {
        let headers = headers.iter().map(ToString::to_string).collect();
        Invocation { data: Some(data.into()), headers, ..Invocation::default() }
    }

    #[test]
    fn data_makes_a_post_with_a_fitting_type() {
        assert_eq!(Invocation::default().method().unwrap(), Method::GET);
        assert_eq!(with("", &[]).method().unwrap(), Method::POST);
        let content_type = |invocation: Invocation| {
            let mut headers = invocation.headers().unwrap();
            invocation.add_content_type(&mut headers);
            headers[CONTENT_TYPE].clone()
        };
        assert_eq!(content_type(with(" {}", &[])), "application/json");
        assert_eq!(content_type(with("{oops", &[])), "text/plain; charset=utf-8");
        assert_eq!(content_type(with("{}", &["content-type: a/b"])), "a/b");
    }

    #[test]
    fn one_header_cannot_become_two() {
        for header in ["a: 1\r\nb: 2", "no colon", "a b: 1"] {
            assert!(with("", &[header]).headers().is_err(), "{header}");
        }
    }

    #[test]
    fn a_path_never_extends_the_function_s_name() {
        let target = |path: &str| Invocation { path: Some(path.into()), ..Invocation::default() }.target();
        assert_eq!([target("a b"), target("/a?b=1"), target("?b")], ["/a%20b", "/a?b=1", "?b"]);
    }
}
