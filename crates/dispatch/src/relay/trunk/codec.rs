//! A trunk's frames as bytes. No I/O.
//!
//! A frame is its kind in one byte, then its request's id and its payload's length. Numbers are big-endian.

use std::time::Duration;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, StatusCode, Uri, Version};
use http::{request, response};
use hyper::ext::ReasonPhrase;

const PREFIX: usize = 9;
/// More than any head that a hop takes, with a body.
const MAX_PAYLOAD: usize = 4 << 20;
/// For those that the next hop adds.
const SPARE_HEADERS: usize = 2;
const MAX_REMEMBERED_NAMES: usize = 32;
const VERSIONS: [Version; 3] = [Version::HTTP_11, Version::HTTP_10, Version::HTTP_2];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The first each way, and so the zero that no HTTP begins with. The gateway's holds its pass.
    Open,
    Request,
    /// A head with all of its body.
    Whole,
    /// A head that parts will follow.
    Begun,
    Part,
    /// With the trailers, if there are any.
    End,
    /// The gateway has passed on one part.
    Credit,
    /// Either side gives the request up.
    Break,
    /// The agent wants no more requests.
    Closing,
}

pub struct Frame {
    /// `None` for one of a later release, which is skipped.
    pub kind: Option<Kind>,
    pub id: u32,
    pub payload: Bytes,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Malformed;

impl From<Malformed> for std::io::Error {
    fn from(_: Malformed) -> Self {
        Self::new(std::io::ErrorKind::InvalidData, "a frame is malformed")
    }
}

pub fn put(out: &mut Vec<u8>, kind: Kind, id: u32, payload: impl FnOnce(&mut Vec<u8>)) {
    out.put_u8(kind as u8);
    out.put_u32(id);
    out.put_u32(0);
    let start = out.len();
    payload(out);
    let length = (out.len() - start) as u32;
    out[start - 4..start].copy_from_slice(&length.to_be_bytes());
}

/// The frame at the start of `input`, if all of it is there.
pub fn take(input: &mut BytesMut) -> Result<Option<Frame>, Malformed> {
    use Kind::*;
    let Some(mut prefix) = input.get(..PREFIX) else { return Ok(None) };
    let (kind, id, length) = (prefix.get_u8(), prefix.get_u32(), prefix.get_u32() as usize);
    if length > MAX_PAYLOAD {
        return Err(Malformed);
    }
    if input.len() < PREFIX + length {
        return Ok(None);
    }
    input.advance(PREFIX);
    let kind = [Open, Request, Whole, Begun, Part, End, Credit, Break, Closing].get(usize::from(kind));
    Ok(Some(Frame { kind: kind.copied(), id, payload: input.split_to(length).freeze() }))
}

/// `age` is how long ago it came to the first gateway.
pub fn put_request(out: &mut Vec<u8>, head: &request::Parts, age: Duration, body: &[u8]) {
    out.put_u32(age.as_millis().try_into().unwrap_or(u32::MAX));
    out.put_u8(VERSIONS.iter().position(|it| *it == head.version).unwrap_or(0) as u8);
    put_field(out, head.method.as_str().as_bytes());
    put_field(out, head.uri.path_and_query().map_or("/", |it| it.as_str()).as_bytes());
    put_headers(out, &head.headers);
    out.extend_from_slice(body);
}

pub fn put_reply(out: &mut Vec<u8>, head: &response::Parts, body: &[u8]) {
    out.put_u16(head.status.as_u16());
    put_field(out, head.extensions.get().map_or(&[], ReasonPhrase::as_bytes));
    put_headers(out, &head.headers);
    out.extend_from_slice(body);
}

pub fn put_headers(out: &mut Vec<u8>, headers: &HeaderMap) {
    out.put_u32(headers.len() as u32);
    for (name, value) in headers {
        put_field(out, name.as_str().as_bytes());
        put_field(out, value.as_bytes());
    }
}

fn put_field(out: &mut Vec<u8>, field: &[u8]) {
    out.put_u32(field.len() as u32);
    out.extend_from_slice(field);
}

/// Reads payloads. It remembers the last one's header names, since the next most likely has the same.
#[derive(Default)]
pub struct Decoder(Vec<HeaderName>);

impl Decoder {
    pub fn request(&mut self, payload: &Bytes) -> Result<(Request<Bytes>, Duration), Malformed> {
        let rest = &mut &payload[..];
        let age = Duration::from_millis(valid(rest.try_get_u32())?.into());
        let mut request = Request::new(Bytes::new());
        *request.version_mut() = *VERSIONS.get(usize::from(valid(rest.try_get_u8())?)).ok_or(Malformed)?;
        *request.method_mut() = valid(Method::from_bytes(field(rest)?))?;
        *request.uri_mut() = valid(Uri::from_maybe_shared(payload.slice_ref(field(rest)?)))?;
        *request.headers_mut() = self.headers(payload, rest)?;
        *request.body_mut() = payload.slice_ref(rest);
        Ok((request, age))
    }

    pub fn reply(&mut self, payload: &Bytes) -> Result<Response<Bytes>, Malformed> {
        let rest = &mut &payload[..];
        let mut reply = Response::new(Bytes::new());
        *reply.status_mut() = valid(StatusCode::from_u16(valid(rest.try_get_u16())?))?;
        if let reason @ [_, ..] = field(rest)? {
            reply.extensions_mut().insert(valid(ReasonPhrase::try_from(reason))?);
        }
        *reply.headers_mut() = self.headers(payload, rest)?;
        *reply.body_mut() = payload.slice_ref(rest);
        Ok(reply)
    }

    pub fn trailers(&mut self, payload: &Bytes) -> Result<Option<HeaderMap>, Malformed> {
        (!payload.is_empty()).then(|| self.headers(payload, &mut &payload[..])).transpose()
    }

    fn headers(&mut self, payload: &Bytes, rest: &mut &[u8]) -> Result<HeaderMap, Malformed> {
        let count = valid(rest.try_get_u32())? as usize;
        let mut headers = valid(HeaderMap::try_with_capacity(count.saturating_add(SPARE_HEADERS)))?;
        for index in 0..count {
            let name = self.name(index, field(rest)?)?;
            let value = valid(HeaderValue::from_maybe_shared(payload.slice_ref(field(rest)?)))?;
            valid(headers.try_append(name, value))?;
        }
        Ok(headers)
    }

    fn name(&mut self, index: usize, text: &[u8]) -> Result<HeaderName, Malformed> {
        if let Some(same) = self.0.get(index).filter(|it| it.as_str().as_bytes() == text) {
            return Ok(same.clone());
        }
        let name = valid(HeaderName::from_bytes(text))?;
        match self.0.get_mut(index) {
            Some(other) => *other = name.clone(),
            None if index < MAX_REMEMBERED_NAMES => self.0.push(name.clone()),
            None => {}
        }
        Ok(name)
    }
}

fn field<'a>(rest: &mut &'a [u8]) -> Result<&'a [u8], Malformed> {
    let length = valid(rest.try_get_u32())? as usize;
    rest.split_off(..length).ok_or(Malformed)
}

fn valid<T, E>(result: Result<T, E>) -> Result<T, Malformed> {
    result.map_err(|_| Malformed)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn framed(request: request::Builder, body: &str) -> BytesMut {
        let (head, mut out) = (request.body(()).unwrap().into_parts().0, Vec::new());
        let age = Duration::from_secs(3);
        put(&mut out, Kind::Request, 7, |out| put_request(out, &head, age, body.as_bytes()));
        out[..].into()
    }

    #[test]
    fn requests_come_out_as_they_went_in_whatever_came_before() {
        let mut decoder = Decoder::default();
        for (target, headers) in [
            ("//a/b?c=%20", &[("x-a", "1"), ("x-a", ""), ("x-b", "é")][..]),
            ("*", &[("x-b", "2"), ("x-c", "3")]),
            ("/", &[]),
        ] {
            let request = || {
                let start = Request::builder().method("PURGE").uri(target).version(Version::HTTP_2);
                headers.iter().fold(start, |it, (name, value)| it.header(*name, value.as_bytes()))
            };
            let frame = take(&mut framed(request(), "sent")).unwrap().unwrap();
            let (read, age) = decoder.request(&frame.payload).unwrap();
            assert_eq!((frame.kind, frame.id, age.as_secs()), (Some(Kind::Request), 7, 3));
            assert_eq!(format!("{read:?}"), format!("{:?}", request().body(Bytes::from("sent")).unwrap()));
        }
    }

    #[test]
    fn a_frame_needs_all_its_bytes_and_a_damaged_one_is_only_an_error() {
        let whole = framed(Request::get("/").header("x-a", "1"), "");
        let payload = take(&mut whole.clone()).unwrap().unwrap().payload;
        assert!((0..whole.len()).all(|length| take(&mut whole[..length].into()).unwrap().is_none()));
        for index in 0..payload.len() {
            assert_eq!(Decoder::default().request(&payload.slice(..index)).err(), Some(Malformed));
            let mut damaged = payload.to_vec();
            damaged[index] = 0xff;
            let damaged = Bytes::from(damaged);
            let is_free_form = index < 4 || index == payload.len() - 1;
            assert_eq!(Decoder::default().request(&damaged).is_ok(), is_free_form, "{index}");
        }
        assert_eq!(take(&mut b"HTTP/1.1 400 Bad Request"[..].into()).err(), Some(Malformed));
    }
}
