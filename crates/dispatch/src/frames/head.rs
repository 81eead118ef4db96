//! HTTP heads as the newline-separated fields that frames carry.

use bytes::{BufMut, Bytes, BytesMut};
use http::header::{CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING, UPGRADE};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode};

use crate::upgrade::offers_websocket;

const TOO_MANY: &str = "the function set too many headers";

pub fn put_request(out: &mut BytesMut, head: &Parts, added: &[(HeaderName, HeaderValue)], streamed: bool) {
    out.extend_from_slice(head.method.as_str().as_bytes());
    out.put_u8(b'\n');
    out.extend_from_slice(head.uri.path_and_query().map_or("/", |target| target.as_str()).as_bytes());
    let mut put = |name: &HeaderName, value: &[u8]| {
        out.put_u8(b'\n');
        out.extend_from_slice(name.as_str().as_bytes());
        out.put_u8(b'\n');
        out.extend_from_slice(value);
    };
    let is_replaced = |name: &HeaderName| added.iter().any(|(added, _)| added == name);
    head.headers
        .iter()
        .filter(|(name, _)| !is_replaced(name))
        .for_each(|(name, value)| put(name, value.as_bytes()));
    added.iter().for_each(|(name, value)| put(name, value.as_bytes()));
    if streamed && !head.headers.contains_key(CONTENT_LENGTH) {
        put(&TRANSFER_ENCODING, b"chunked");
    }
    if offers_websocket(head) {
        put(&CONNECTION, b"upgrade");
        put(&UPGRADE, b"websocket");
    }
}

/// `whole_length` is the length of the body, if all of it is known and it will be sent.
pub fn parse_response(
    status: u16,
    head: &Bytes,
    whole_length: Option<usize>,
) -> Result<Response<()>, String> {
    let status = StatusCode::from_u16(status)
        .ok()
        .filter(|status| !status.is_informational())
        .ok_or_else(|| format!("the function answered with status {status}; use 200 to 999"))?;
    parse(status, head, whole_length)
}

/// The head of a reply that accepts a WebSocket.
pub fn parse_upgrade(head: &Bytes) -> Result<Response<()>, String> {
    let mut response = parse(StatusCode::SWITCHING_PROTOCOLS, head, Some(0))?;
    for (name, value) in [(CONNECTION, "Upgrade"), (UPGRADE, "websocket")] {
        response.headers_mut().try_insert(name, HeaderValue::from_static(value)).map_err(|_| TOO_MANY)?;
    }
    Ok(response)
}

fn parse(status: StatusCode, head: &Bytes, whole_length: Option<usize>) -> Result<Response<()>, String> {
    let mut headers = HeaderMap::with_capacity(6);
    let mut fields = head.split(|byte| *byte == b'\n').filter(|_| !head.is_empty());
    while let Some(name) = fields.next() {
        let invalid = || format!("the function set an invalid header {:?}", String::from_utf8_lossy(name));
        let value =
            fields.next().and_then(|value| HeaderValue::from_maybe_shared(head.slice_ref(value)).ok());
        let (name, value) = HeaderName::from_bytes(name).ok().zip(value).ok_or_else(invalid)?;
        // A length that disagrees with the body would corrupt the caller's connection.
        let is_ours = name == CONTENT_LENGTH && whole_length.is_some();
        if !(is_ours || name == CONNECTION || name == TRANSFER_ENCODING || name == "keep-alive") {
            headers.try_append(name, value).map_err(|_| TOO_MANY)?;
        }
    }
    let mut response = Response::new(());
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    Ok(response)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn added_headers_replace_the_callers() {
        let request = http::Request::post("/a?b=c").header("x-one", "forged").header("x-two", "2");
        let (head, ()) = request.body(()).unwrap().into_parts();
        let mut out = BytesMut::new();
        put_request(
            &mut out,
            &head,
            &[(HeaderName::from_static("x-one"), HeaderValue::from_static("1"))],
            true,
        );
        assert_eq!(&out[..], b"POST\n/a?b=c\nx-two\n2\nx-one\n1\ntransfer-encoding\nchunked");
    }

    #[test]
    fn a_response_keeps_repeated_headers_and_loses_those_of_the_connection() {
        let head =
            Bytes::from_static(b"Set-Cookie\na\nSet-Cookie\nb\nConnection\nclose\nContent-Length\n9\nX\n");
        let whole = parse_response(200, &head, Some(2)).unwrap();
        let names: Vec<_> = whole.headers().iter().map(|(name, _)| name.as_str()).collect();
        assert_eq!(names, ["set-cookie", "set-cookie", "x"]);
        assert_eq!(parse_response(200, &head, None).unwrap().headers()[CONTENT_LENGTH], "9");
    }

    #[test]
    fn what_http_cannot_carry_is_an_error() {
        for (status, head) in [(101, ""), (42, ""), (200, "a b\nc"), (200, "a\nb\rc"), (200, "alone")] {
            assert!(parse_response(status, &Bytes::from_static(head.as_bytes()), None).is_err(), "{head}");
        }
    }
}
