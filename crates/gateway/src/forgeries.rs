//! Removes the headers that would pass for the platform's word, and those that belong to one connection.

use hearth_dispatch::headers::{lists, remove_hop_by_hop};
use hearth_model::HttpConventions;
use http::header::{CONNECTION, HOST, TE};
use http::{HeaderMap, HeaderName, HeaderValue};

const OWN_PREFIX: &str = "x-hearth-";
/// CGI makes it `HTTP_PROXY`, which would send the workload's own calls to the caller.
const PROXY: &str = "proxy";

/// `set_later` will replace the caller's headers of the same name, but not those of a like name.
pub fn remove(
    headers: &mut HeaderMap,
    conventions: &HttpConventions,
    set_later: [&[(HeaderName, HeaderValue)]; 2],
    is_public: bool,
) {
    let HttpConventions { request_id_header, original_url_header, probes, .. } = conventions;
    let is_forged = |name: &HeaderName| {
        let text = name.as_str();
        let is_like = |own: &HeaderName| is_like(text, own.as_str());
        let mimics = || {
            let later = set_later.iter().copied().flatten().map(|(name, _)| name);
            let probe = probes.iter().map(|it| &it.header);
            later.chain(probe).chain(original_url_header).chain([request_id_header, &HOST]).any(is_like)
        };
        starts_like(text, OWN_PREFIX)
            || conventions.parameter_header_prefix.as_ref().is_some_and(|prefix| starts_like(text, prefix))
            || conventions.internal_headers.iter().any(is_like)
            || is_public
                && (text == PROXY || conventions.platform_headers.iter().any(|it| starts_like(text, it)))
            || text.bytes().any(|it| it != b'-' && is_separator(it)) && mimics()
    };
    // It belongs to one connection too, but gRPC servers insist on it.
    let takes_trailers = headers.contains_key(TE) && lists(headers, &TE, "trailers");
    let drops_host = headers.contains_key(CONNECTION) && lists(headers, &CONNECTION, "host");
    let host = drops_host.then(|| headers.get(HOST).cloned());
    remove_hop_by_hop(headers, is_forged);
    if takes_trailers {
        headers.insert(TE, HeaderValue::from_static("trailers"));
    }
    if let Some(host) = host.flatten() {
        headers.insert(HOST, host);
    }
}

/// Whether some server would read `name` as `own`.
pub fn is_like(name: &str, own: &str) -> bool {
    name.len() == own.len() && starts_like(name, own)
}

pub fn starts_like(name: &str, prefix: &str) -> bool {
    name.len() >= prefix.len()
        && name.bytes().zip(prefix.bytes()).all(|(a, b)| a == b || (b == b'-' && is_separator(a)))
}

/// WSGI and Rack read `_` as `-`, PHP does `.` too, and some CGI servers all of these.
fn is_separator(byte: u8) -> bool {
    !byte.is_ascii_alphanumeric()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::forwarded::tests::headers;

    #[test]
    fn what_is_dropped_depends_on_the_side_and_not_on_the_spelling() {
        let conventions = HttpConventions {
            parameter_header_prefix: Some("x-p-".into()),
            platform_headers: vec!["x-timer".into()],
            internal_headers: vec![HeaderName::from_static("x-inner")],
            ..HttpConventions::plain(HeaderName::from_static("x-id"))
        };
        let later = [(HeaderName::from_static("x-name"), HeaderValue::from_static("f"))];
        let is_kept = |name, is_public| {
            let mut sent = headers(&[("connection", "close, X-A, Host"), (name, "1")]);
            remove(&mut sent, &conventions, [&later, &[]], is_public);
            sent.contains_key(name)
        };
        for name in
            ["x-a", "x-p-id", "x_p_id", "x-hearth-caller", "x.hearth_caller", "x_inner", "x_id", "x_name"]
        {
            assert_eq!([is_kept(name, true), is_kept(name, false)], [false, false], "{name}");
        }
        for name in ["x-timer-name", "x_timer_name", "proxy"] {
            assert_eq!([is_kept(name, true), is_kept(name, false)], [false, true], "{name}");
        }
        for name in ["host", "x-b", "x_b", "x-hearthstone", "x_identity"] {
            assert!(is_kept(name, true), "{name}");
        }
    }
}
