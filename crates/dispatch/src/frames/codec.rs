//! Frames as bytes.

use std::time::Duration;

use bytes::{BufMut, BytesMut};

pub const HEADER_LENGTH: usize = 20;
pub const MAX_PAYLOAD: usize = 1 << 20;
const MAX_FAILURE_TEXT: usize = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Ready = 1,
    Load,
    Loaded,
    Failed,
    Request,
    Response,
    Data,
    Credit,
    Cancel,
    Skipped,
}

/// What a worker sent that the protocol does not allow.
pub type Violation = &'static str;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub kind: Kind,
    pub id: u32,
    pub more: bool,
    pub status: u16,
    pub argument: u32,
    pub elapsed_micros: u32,
}

impl Header {
    pub fn new(kind: Kind, id: u32) -> Self {
        Self { kind, id, more: false, status: 0, argument: 0, elapsed_micros: 0 }
    }

    /// How long the worker spent on the request, if it says.
    pub fn elapsed(self) -> Option<Duration> {
        (self.elapsed_micros > 0).then(|| Duration::from_micros(self.elapsed_micros.into()))
    }

    pub fn to_bytes(self, payload_length: usize) -> [u8; HEADER_LENGTH] {
        let mut bytes = [0; HEADER_LENGTH];
        let mut out = &mut bytes[..];
        out.put_u32_le(payload_length as u32);
        out.put_u32_le(self.id);
        out.put_u8(self.kind as u8);
        out.put_u8(self.more.into());
        out.put_u16_le(self.status);
        out.put_u32_le(self.argument);
        out.put_u32_le(self.elapsed_micros);
        bytes
    }

    /// The header, and the length of the payload that follows it.
    pub fn parse(bytes: &[u8; HEADER_LENGTH]) -> Result<(Self, usize), Violation> {
        let word = |at: usize| u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]]);
        let from_worker = [
            Kind::Response,
            Kind::Data,
            Kind::Credit,
            Kind::Failed,
            Kind::Skipped,
            Kind::Ready,
            Kind::Loaded,
        ];
        let kind = from_worker.into_iter().find(|kind| *kind as u8 == bytes[8]).ok_or("an unknown frame")?;
        let length = word(0) as usize;
        if length > MAX_PAYLOAD {
            return Err("a frame over 1 MiB");
        }
        let status = u16::from_le_bytes([bytes[10], bytes[11]]);
        Ok((
            Self {
                kind,
                id: word(4),
                more: bytes[9] != 0,
                status,
                argument: word(12),
                elapsed_micros: word(16),
            },
            length,
        ))
    }
}

pub fn put(out: &mut BytesMut, header: Header, payload: &[u8]) {
    out.extend_from_slice(&header.to_bytes(payload.len()));
    out.extend_from_slice(payload);
}

/// The frame at the start of `input`, if all of it is there.
pub fn peek(input: &[u8]) -> Result<Option<(Header, &[u8])>, Violation> {
    let Some((header, rest)) = input.split_first_chunk() else { return Ok(None) };
    let (header, length) = Header::parse(header)?;
    Ok(rest.get(..length).map(|payload| (header, payload)))
}

/// The payload of a `FAILED` frame, cut to what fits in a status.
pub fn failure_text(payload: &[u8]) -> String {
    String::from_utf8_lossy(&payload[..payload.len().min(MAX_FAILURE_TEXT)]).trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_has_the_documented_layout_and_needs_all_its_bytes() {
        let header =
            Header { kind: Kind::Response, id: 7, more: true, status: 200, argument: 1, elapsed_micros: 9 };
        let mut bytes = BytesMut::new();
        put(&mut bytes, header, b"hi");
        assert_eq!(&bytes[..], b"\x02\0\0\0\x07\0\0\0\x06\x01\xc8\0\x01\0\0\0\x09\0\0\0hi");
        assert_eq!(peek(&bytes), Ok(Some((header, &b"hi"[..]))));
        assert!((0..bytes.len()).all(|length| peek(&bytes[..length]) == Ok(None)));
    }

    #[test]
    fn oversized_and_unknown_frames_are_refused_from_the_header_alone() {
        assert!(peek(&Header::new(Kind::Data, 1).to_bytes(MAX_PAYLOAD + 1)).is_err());
        assert!(peek(&Header::new(Kind::Request, 1).to_bytes(0)).is_err());
        assert!(peek(b"this is not a frame at all").is_err());
    }
}
