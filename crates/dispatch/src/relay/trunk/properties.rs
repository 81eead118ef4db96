//! What holds for all that may arrive on a trunk. Property tests and a fuzz target both check it.

#![allow(clippy::unwrap_used)]

use bytes::BytesMut;

use super::codec::{self, Decoder};

/// Whatever is read survives being written, whichever names the decoder remembers.
pub fn check(input: &[u8]) {
    let (mut input, mut decoder) = (BytesMut::from(input), Decoder::default());
    while let Ok(Some(frame)) = codec::take(&mut input) {
        if let Ok((request, age)) = decoder.request(&frame.payload) {
            let ((head, body), mut written) = (request.into_parts(), Vec::new());
            codec::put_request(&mut written, &head, age, &body);
            let (again, same_age) = Decoder::default().request(&written.into()).unwrap();
            assert_eq!((again.method(), again.headers()), (&head.method, &head.headers));
            assert_eq!((again.body(), again.version(), same_age), (&body, head.version, age));
        }
        if let Ok(reply) = decoder.reply(&frame.payload) {
            let ((head, body), mut written) = (reply.into_parts(), Vec::new());
            codec::put_reply(&mut written, &head, &body);
            let again = Decoder::default().reply(&written.into()).unwrap();
            assert_eq!((again.status(), again.headers(), again.body()), (head.status, &head.headers, &body));
        }
        if let Ok(Some(trailers)) = decoder.trailers(&frame.payload) {
            assert!(trailers.len() <= frame.payload.len());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use http::Request;
    use proptest::prelude::*;

    use super::codec::Kind;
    use super::*;

    fn request() -> impl Strategy<Value = Request<Vec<u8>>> {
        let headers = prop::collection::vec(("x-[ab]", "[ -~]{0,5}"), 0..4);
        ("GET|PURGE", r"/[a-z/%]{0,5}(\?a=b)?", headers, any::<Vec<u8>>()).prop_map(
            |(method, uri, headers, body)| {
                let start = Request::builder().method(method.as_str()).uri(uri);
                headers
                    .into_iter()
                    .fold(start, |it, (name, value)| it.header(name, value))
                    .body(body)
                    .unwrap()
            },
        )
    }

    fn written(requests: &[Request<Vec<u8>>]) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (head, body) in requests.iter().cloned().map(Request::into_parts) {
            codec::put(&mut bytes, Kind::Request, 1, |out| {
                codec::put_request(out, &head, Duration::ZERO, &body)
            });
        }
        bytes
    }

    proptest! {
        #[test]
        fn requests_come_out_as_they_went_in(requests in prop::collection::vec(request(), 1..4)) {
            let (mut bytes, mut decoder) = (BytesMut::from(&written(&requests)[..]), Decoder::default());
            for sent in requests {
                let (read, _) = decoder.request(&codec::take(&mut bytes).unwrap().unwrap().payload).unwrap();
                prop_assert_eq!(format!("{:?}", read.map(Vec::from)), format!("{sent:?}"));
            }
            prop_assert!(bytes.is_empty());
        }

        #[test]
        fn a_damaged_stream_yields_only_sound_requests(
            requests in prop::collection::vec(request(), 1..4),
            place: prop::sample::Index,
            byte: u8,
        ) {
            let mut bytes = written(&requests);
            *place.get_mut(&mut bytes) = byte;
            check(&bytes);
        }
    }
}
