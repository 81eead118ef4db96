//! HTTP/1.1 for small messages whose length is plain to see. Anything else is left to hyper. No I/O.

use bytes::Bytes;
use http::header::{CONNECTION, CONTENT_LENGTH, TRAILER, TRANSFER_ENCODING, UPGRADE};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Response, StatusCode};

/// An idle connection takes this much in one write.
const MAX_REQUEST: usize = 4 << 10;
const MAX_HEADERS: usize = 32;

/// Puts the request in `out`, unless it is not a simple one. `added` replace the headers of the same names.
pub fn encode(
    head: &Parts,
    added: &[(HeaderName, HeaderValue)],
    body: &[u8],
    out: &mut Vec<u8>,
) -> Option<()> {
    let Parts { method, uri, headers, .. } = head;
    let is_framed = match headers.contains_key(CONTENT_LENGTH) {
        true => has_only_length(headers, body.len()),
        false => body.is_empty() && !is_special(headers),
    };
    if !is_framed || matches!(*method, Method::HEAD | Method::CONNECT) {
        return None;
    }
    out.clear();
    let target = uri.path_and_query()?.as_str();
    let room = MAX_REQUEST.checked_sub(body.len()).filter(|room| target.len() <= *room)?;
    [method.as_str(), " ", target, " HTTP/1.1\r\n"]
        .iter()
        .for_each(|part| out.extend_from_slice(part.as_bytes()));
    let kept = headers.iter().filter(|(name, _)| added.iter().all(|(other, _)| other != name));
    for (name, value) in kept.chain(added.iter().map(|(name, value)| (name, value))) {
        let start = out.len();
        if start + name.as_str().len() + value.len() + ": \r\n\r\n".len() > room {
            return None;
        }
        out.extend_from_slice(name.as_str().as_bytes());
        capitalize(&mut out[start..]);
        [b": ", value.as_bytes(), b"\r\n"].iter().for_each(|part| out.extend_from_slice(part));
    }
    out.extend_from_slice(b"\r\n");
    out.extend_from_slice(body);
    Some(())
}

/// The reply, if these bytes are exactly one simple reply that leaves its connection open.
pub fn decode(bytes: &Bytes) -> Option<Response<Bytes>> {
    let mut fields = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut head = httparse::Response::new(&mut fields);
    let httparse::Status::Complete(head_length) = head.parse(bytes).ok()? else { return None };
    let status = StatusCode::from_u16(head.code?).ok()?;
    let has_no_body = status.is_informational() || matches!(status.as_u16(), 204 | 304);
    if head.version != Some(1) || has_no_body || head.reason != status.canonical_reason() {
        return None;
    }
    // With room for what the gateway adds.
    let mut headers = HeaderMap::with_capacity(head.headers.len() + 1);
    for field in head.headers {
        let name = HeaderName::from_bytes(field.name.as_bytes()).ok()?;
        // Some servers say so every time, and it changes nothing.
        if name != CONNECTION || !field.value.eq_ignore_ascii_case(b"keep-alive") {
            headers.append(name, HeaderValue::from_maybe_shared(bytes.slice_ref(field.value)).ok()?);
        }
    }
    let mut reply = Response::new(bytes.slice(head_length..));
    has_only_length(&headers, reply.body().len()).then_some(())?;
    (*reply.status_mut(), *reply.headers_mut()) = (status, headers);
    Some(reply)
}

/// Whether one `Content-Length`, of this value, is all that is said of framing and of the connection.
fn has_only_length(headers: &HeaderMap, length: usize) -> bool {
    let mut given = headers.get_all(CONTENT_LENGTH).iter();
    let digits = given.next().and_then(|it| it.to_str().ok()).filter(|it| !it.starts_with('+'));
    digits.and_then(|it| it.parse().ok()) == Some(length) && given.next().is_none() && !is_special(headers)
}

fn is_special(headers: &HeaderMap) -> bool {
    headers.keys().any(|name| matches!(*name, CONNECTION | TRAILER | TRANSFER_ENCODING | UPGRADE))
}

/// As hyper is told to write names.
fn capitalize(name: &mut [u8]) {
    name.split_mut(|it| *it == b'-').filter_map(<[u8]>::first_mut).for_each(u8::make_ascii_uppercase);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encoded(method: &str, headers: &[(&str, &str)], body: &str) -> Option<String> {
        let start = http::Request::builder().method(method).uri("/a?b");
        let request = headers.iter().fold(start, |request, (name, value)| request.header(*name, *value));
        let mut out = b"stale".to_vec();
        let added = [(HeaderName::from_static("z"), HeaderValue::from_static("ours"))];
        encode(&request.body(()).unwrap().into_parts().0, &added, body.as_bytes(), &mut out)?;
        String::from_utf8(out).ok()
    }

    #[test]
    fn a_request_is_written_only_if_its_length_is_beyond_doubt() {
        let written = encoded("PUT", &[("x-a_b", "1"), ("x-a_b", "2"), ("content-length", "2")], "hi");
        assert_eq!(
            written.unwrap(),
            "PUT /a?b HTTP/1.1\r\nX-A_b: 1\r\nX-A_b: 2\r\nContent-Length: 2\r\nZ: ours\r\n\r\nhi"
        );
        assert_eq!(
            encoded("GET", &[("z", "1"), ("z", "2")], "").unwrap(),
            "GET /a?b HTTP/1.1\r\nZ: ours\r\n\r\n"
        );
        let long = "x".repeat(MAX_REQUEST);
        for (method, headers, body) in [
            ("PUT", &[][..], "hi"),
            ("PUT", &[("content-length", "3")], "hi"),
            ("PUT", &[("content-length", "2"), ("content-length", "2")], "hi"),
            ("PUT", &[("content-length", "2"), ("transfer-encoding", "chunked")], "hi"),
            ("PUT", &[("content-length", "4096")], &long),
            ("GET", &[("cookie", &long)], ""),
            ("GET", &[("upgrade", "websocket")], ""),
            ("HEAD", &[], ""),
        ] {
            assert_eq!(encoded(method, headers, body), None, "{method} {headers:?}");
        }
    }

    #[test]
    fn a_reply_is_taken_only_if_it_is_whole_alone_and_simple() {
        let decoded = |text: &str| decode(&Bytes::from(text.replace('\n', "\r\n")));
        let reply =
            decoded("HTTP/1.1 404 Not Found\nA: 1\nConnection: Keep-Alive\nA:\nContent-Length: 2\n\nno");
        let reply = reply.unwrap();
        assert_eq!((reply.status().as_u16(), reply.headers().len(), &reply.body()[..]), (404, 3, &b"no"[..]));
        for text in [
            "",
            "HTTP/1.1 200 OK\nContent-Length: 2\n",
            "HTTP/1.1 200 OK\nContent-Length: 2\n\no",
            "HTTP/1.1 200 OK\nContent-Length: 2\n\nokHTTP/1.1 200 OK",
            "HTTP/1.1 200 OK\nContent-Length: +2\n\nok",
            "HTTP/1.1 200 OK\nContent-Length: 2\nContent-Length: 9\n\nok",
            "HTTP/1.1 200 OK\nContent-Length: 2\nTransfer-Encoding: chunked\n\nok",
            "HTTP/1.1 200 OK\nContent-Length: 2\nConnection: close\n\nok",
            "HTTP/1.1 200 OK\n\n",
            "HTTP/1.1 200 Fine\nContent-Length: 2\n\nok",
            "HTTP/1.0 200 OK\nContent-Length: 2\n\nok",
            "HTTP/1.1 100 Continue\nContent-Length: 0\n\n",
            "HTTP/1.1 304 Not Modified\nContent-Length: 2\n\nok",
        ] {
            assert!(decoded(text).is_none(), "{text:?}");
        }
    }
}
