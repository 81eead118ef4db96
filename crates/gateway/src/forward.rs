//! Turns a caller's request into the one that the workload sees.

use std::borrow::Cow;

use hearth_model::{Failure, HttpConventions, PathRewrite, Reason, Target};
use http::header::{COOKIE, HOST};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Uri, Version};

use crate::forgeries;
use crate::forwarded::{self, Peer};
use crate::listen::Side;
use crate::routes::Found;

const MAX_REQUEST_ID: usize = 128;

/// Routes are matched against the path with its escapes undone.
pub fn decoded_path(uri: &Uri) -> Cow<'_, str> {
    percent_encoding::percent_decode_str(uri.path()).decode_utf8().unwrap_or(Cow::Borrowed(uri.path()))
}

/// Whether the gateway and a workload cannot differ on which host is meant.
pub fn has_sound_host(head: &Parts) -> bool {
    let mut headers = head.headers.get_all(HOST).iter().map(HeaderValue::as_bytes);
    let in_target = head.uri.authority().and_then(|it| it.as_str().rsplit('@').next()).map(str::as_bytes);
    in_target.or(headers.next()).is_none_or(is_host_and_port) && headers.next().is_none()
}

fn is_host_and_port(text: &[u8]) -> bool {
    let rest = match text {
        [b'[', rest @ ..] => {
            let length = rest.iter().take_while(|it| it.is_ascii_hexdigit() || b":.".contains(it)).count();
            rest[length..].strip_prefix(b"]")
        }
        _ => {
            text.get(text.iter().take_while(|it| it.is_ascii_alphanumeric() || b"-._".contains(it)).count()..)
        }
    };
    match rest {
        Some([b':', port @ ..]) => port.iter().all(u8::is_ascii_digit),
        rest => rest.is_some_and(<[u8]>::is_empty),
    }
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
    target: &Target,
    (side, peer): (Side, &Peer),
    id: &HeaderValue,
) -> Result<(), Failure> {
    let invalid =
        |what: &str| Failure::new(Reason::BadRequest, format!("{what} cannot be passed on to the function"));
    head.headers.try_reserve(8).map_err(|_| invalid("this many headers"))?;
    unify(head);
    let (headers, conventions) = (&mut head.headers, &target.conventions);
    let set_later = [&found.route.request_headers[..], &target.request_headers];
    forgeries::remove(headers, conventions, set_later, side == Side::Public);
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
    fn a_host_is_a_name_or_an_address_and_perhaps_a_port() {
        for host in ["", "a", "A_b-c.example.:80", "a:", "[::1]", "[::ffff:1.2.3.4]:80"] {
            assert!(is_host_and_port(host.as_bytes()), "{host}");
        }
        for host in ["a@b", "a:1:2", "a:1x", "a/b", "a,b", "a b", "%61", "a\\b", "[::1", "[::1]x", "::1", "é"]
        {
            assert!(!is_host_and_port(host.as_bytes()), "{host}");
        }
    }
}
