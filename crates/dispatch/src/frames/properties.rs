//! What holds for all that a worker may send. Property tests and a fuzz target both check it.

#![allow(clippy::unwrap_used)]

use bytes::{Bytes, BytesMut};
use http::header::{CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING};

use super::codec::{self, HEADER_LENGTH, MAX_PAYLOAD};
use super::head;

/// Each frame is found only once it is whole, and survives being written. No head can reframe the caller's connection.
pub fn check(mut input: &[u8]) {
    while let Ok(Some((header, payload))) = codec::peek(input) {
        let length = HEADER_LENGTH + payload.len();
        assert!(payload.len() <= MAX_PAYLOAD);
        assert_eq!(codec::peek(&input[..length - 1]), Ok(None));
        let mut written = BytesMut::new();
        codec::put(&mut written, header, payload);
        assert_eq!(codec::peek(&written).unwrap(), Some((header, payload)));

        if let Ok(reply) = head::parse_response(header.status, &Bytes::copy_from_slice(payload), Some(0)) {
            assert!(reply.status().as_u16() >= 200);
            for (name, value) in reply.headers() {
                assert!(![CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING].contains(name));
                assert!(!value.as_bytes().iter().any(|byte| b"\r\n\0".contains(byte)));
            }
        }
        input = &input[length..];
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::codec::{Header, Kind};
    use super::*;

    const HEAD: &str = "((Content-Length|connection|Transfer-Encoding|x-[a-c ]|é)\n[0-9a \r]{0,3}\n?){0,3}";

    fn frame() -> impl Strategy<Value = (Header, Vec<u8>)> {
        let kind = prop::sample::select(&[Kind::Response, Kind::Data, Kind::Failed, Kind::Credit][..]);
        (kind, 0..1100_u16, any::<(u32, bool, u32, u32)>(), HEAD).prop_map(
            |(kind, status, (id, more, argument, elapsed_micros), head)| {
                (Header { kind, id, more, status, argument, elapsed_micros }, head.into_bytes())
            },
        )
    }

    fn written(frames: &[(Header, Vec<u8>)]) -> BytesMut {
        let mut bytes = BytesMut::new();
        frames.iter().for_each(|(header, payload)| codec::put(&mut bytes, *header, payload));
        bytes
    }

    proptest! {
        #[test]
        fn frames_come_out_the_same_however_the_stream_is_cut(
            frames in prop::collection::vec(frame(), 0..5),
            piece in 1..50_usize,
        ) {
            let (mut buffer, mut read) = (Vec::new(), Vec::new());
            for arrived in written(&frames).chunks(piece) {
                buffer.extend_from_slice(arrived);
                while let Some((header, payload)) = codec::peek(&buffer).unwrap() {
                    let length = HEADER_LENGTH + payload.len();
                    read.push((header, payload.to_vec()));
                    buffer.drain(..length);
                }
            }
            prop_assert_eq!((read, buffer), (frames, Vec::new()));
        }

        #[test]
        fn a_damaged_stream_yields_only_sound_frames(
            frames in prop::collection::vec(frame(), 1..5),
            place: prop::sample::Index,
            byte: u8,
        ) {
            let mut bytes = written(&frames);
            *place.get_mut(&mut bytes) = byte;
            check(&bytes);
        }
    }
}
