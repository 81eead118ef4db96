//! Turns a caller's request into the one that the workload sees.

use std::borrow::Cow;

use hearth_dispatch::headers::{lists, remove_hop_by_hop};
use hearth_model::{Failure, HttpConventions, PathRewrite, Reason};
use http::header::{COOKIE, HOST, TE};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Uri, Version};

use crate::forwarded::{self, Peer};
use crate::routes::Found;

const MAX_REQUEST_ID: usize = 128;

/// Routes are matched against the path with its escapes undone.
pub fn decoded_path(uri: &Uri) -> Cow<'_, str> {
    percent_encoding::percent_decode_str(uri.path()).decode_utf8().unwrap_or(Cow::Borrowed(uri.path()))
}

/// What a server that resolves `.`, `..` and `//` takes the path for. `None` if it has none of those.
pub fn resolved_path(path: &str) -> Option<String> {
    if !path.as_bytes().windows(2).any(|pair| matches!(pair, b"//" | b"/.")) {
        return None;
    }
    let mut kept = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." => _ = kept.pop(),
            name => kept.push(name),
        }
    }
    kept.extend(path.ends_with('/').then_some(""));
    Some(format!("/{}", kept.join("/")))
}

/// In lower case, with no port or final dot.
pub fn host_name(head: &Parts) -> String {
    let header = || head.headers.get(HOST)?.to_str().ok()?.parse::<http::uri::Authority>().ok();
    let authority = head.uri.authority().cloned().or_else(header);
    authority.map(|it| it.host().trim_end_matches('.').to_ascii_lowercase()).unwrap_or_default()
}

/// The caller's own id, so that it can be followed across services.
pub fn request_id(headers: &HeaderMap, conventions: &HttpConventions) -> Option<HeaderValue> {
    let is_usable = |id: &&HeaderValue| (1..=MAX_REQUEST_ID).contains(&id.len()) && id.to_str().is_ok();
    headers.get(&conventions.request_id_header).filter(is_usable).cloned()
}

pub fn new_request_id() -> HeaderValue {
    let random = fastrand::u128(..);
    let digits: [u8; 32] =
        std::array::from_fn(|index| b"0123456789abcdef"[(random >> (4 * index)) as usize & 15]);
    HeaderValue::from_bytes(&digits).unwrap_or(HeaderValue::from_static("0"))
}

/// `original` is the URI that `found` was matched against.
pub fn rewrite(
    head: &mut Parts,
    original: &Uri,
    found: &Found<'_>,
    conventions: &HttpConventions,
    peer: &Peer,
    id: &HeaderValue,
) -> Result<(), Failure> {
    let invalid =
        |what: &str| Failure::new(Reason::BadRequest, format!("{what} cannot be passed on to the function"));
    head.headers.try_reserve(8).map_err(|_| invalid("this many headers"))?;
    unify(head);
    let headers = &mut head.headers;
    remove_untrusted(headers, &conventions.internal_headers, conventions.parameter_header_prefix.as_deref());
    forwarded::add(headers, peer, conventions.forwarding);
    headers.insert(&conventions.request_id_header, id.clone());
    if let Some(host) = &conventions.host {
        headers.insert(HOST, host.clone());
    }
    if let Some(name) = &conventions.original_url_header {
        let url = original.path_and_query().map_or("/", |url| url.as_str());
        headers.insert(name, HeaderValue::from_bytes(url.as_bytes()).map_err(|_| invalid("the URL"))?);
    }
    if let Some(prefix) = &conventions.parameter_header_prefix {
        for (name, value) in &found.matched.parameters {
            let header = HeaderName::try_from(format!("{prefix}{name}")).ok();
            let (header, value) = header
                .zip(HeaderValue::from_bytes(value.as_bytes()).ok())
                .ok_or_else(|| invalid("a parameter"))?;
            headers.try_insert(header, value).map_err(|_| invalid("this many parameters"))?;
        }
    }
    let cut = match found.route.rewrite {
        PathRewrite::Keep => return Ok(()),
        PathRewrite::StripMatched => found.matched.length,
        PathRewrite::Root => decoded_path(original).len(),
    };
    head.uri = strip(original, cut).map_err(|_| invalid("the path"))?;
    Ok(())
}

/// Removes what belongs to one connection only, and what would pass for the platform's word.
fn remove_untrusted(headers: &mut HeaderMap, internal: &[HeaderName], parameter_prefix: Option<&str>) {
    // WSGI reads `_` as `-`.
    let starts_like = |name: &str, prefix: &str| {
        name.len() >= prefix.len()
            && name.bytes().zip(prefix.bytes()).all(|(a, b)| a == b || (a, b) == (b'_', b'-'))
    };
    // It belongs to one connection too, but gRPC servers insist on it.
    let takes_trailers = lists(headers, &TE, "trailers");
    remove_hop_by_hop(headers, |name| {
        internal.contains(name) || parameter_prefix.is_some_and(|prefix| starts_like(name.as_str(), prefix))
    });
    if takes_trailers {
        headers.insert(TE, HeaderValue::from_static("trailers"));
    }
}

/// Puts what HTTP/2 says in its own way as HTTP/1.1 would.
pub fn unify(head: &mut Parts) {
    let authority = head.uri.authority().and_then(|it| it.as_str().rsplit('@').next());
    if let Some(host) = authority.and_then(|it| HeaderValue::from_str(it).ok()) {
        head.headers.insert(HOST, host);
    }
    if head.version == Version::HTTP_2 {
        let crumbs: Vec<_> = head.headers.get_all(COOKIE).iter().map(HeaderValue::as_bytes).collect();
        if let (2.., Ok(cookie)) = (crumbs.len(), HeaderValue::from_bytes(&crumbs.join(&b"; "[..]))) {
            head.headers.insert(COOKIE, cookie);
        }
    }
}

/// Cuts `matched` bytes of the decoded path off the URI, and leaves the rest as the caller wrote it.
fn strip(uri: &Uri, matched: usize) -> Result<Uri, http::uri::InvalidUri> {
    let is_decoded = decoded_path(uri).len() < uri.path().len();
    let mut rest = uri.path_and_query().map_or("", |url| url.as_str()).as_bytes();
    for _ in 0..matched {
        let is_escape =
            matches!(rest, [b'%', a, b, ..] if is_decoded && a.is_ascii_hexdigit() && b.is_ascii_hexdigit());
        rest = rest.get(if is_escape { 3 } else { 1 }..).unwrap_or_default();
    }
    match rest {
        [] => Ok(Uri::default()),
        [b'/', ..] => Uri::try_from(rest),
        _ => Uri::try_from([b"/", rest].concat()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::forwarded::tests::headers;

    #[test]
    fn stripping_keeps_the_query_and_the_callers_escapes() {
        for (url, matched, expected) in [
            ("/a", "/a", "/"),
            ("/a?x=1", "/a", "/?x=1"),
            ("/a/b", "/a/", "/b"),
            ("/a//b", "/a", "//b"),
            ("/caf%C3%A9/x%2Fy?q=%20", "/café", "/x%2Fy?q=%20"),
            ("/%61/100%", "/a", "/100%"),
            ("/%ff/b", "/%ff", "/b"),
        ] {
            assert_eq!(strip(&url.parse().unwrap(), matched.len()).unwrap(), expected, "{url}");
        }
    }

    #[test]
    fn connection_headers_and_forged_parameters_are_dropped() {
        let mut sent = headers(&[
            ("connection", "close, X-A"),
            ("x-a", "1"),
            ("x-p-id", "1"),
            ("x_p_id", "1"),
            ("x-b", "2"),
        ]);
        remove_untrusted(&mut sent, &[], Some("x-p-"));
        assert_eq!(sent, headers(&[("x-b", "2")]));
    }
}
