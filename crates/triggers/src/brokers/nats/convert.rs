//! Between NATS's messages and hearth's.

use async_nats::{HeaderMap, HeaderName, HeaderValue};
use bytes::Bytes;
use jiff::Timestamp;

use crate::message::Message;

pub fn incoming(received: async_nats::Message) -> Message {
    let mut headers = Vec::new();
    for (name, values) in received.headers.iter().flat_map(HeaderMap::iter) {
        headers.extend(values.iter().map(|it| (name.to_string(), Bytes::from(it.as_str().to_owned()))));
    }
    Message { topic: received.subject.to_string(), headers, body: received.payload, ..Message::default() }
}

/// Leaves out what NATS cannot carry, and the server's own headers: with the original's `Nats-Msg-Id`, a
/// stream would drop the copy for the error topic as a duplicate.
pub fn outgoing_headers(message: &Message) -> HeaderMap {
    let mut headers = HeaderMap::new();
    for (name, value) in &message.headers {
        let is_for_server = name.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("nats-"));
        let value = str::from_utf8(value).ok().and_then(|it| it.parse::<HeaderValue>().ok());
        if let (false, Ok(name), Some(value)) = (is_for_server, name.parse::<HeaderName>(), value) {
            headers.append(name, value);
        }
    }
    headers
}

/// The id and the time of a stream's message, from the subject that acknowledges it.
pub fn origin(ack_subject: &str) -> Option<(String, Timestamp)> {
    let tokens: Vec<_> = ack_subject.strip_prefix("$JS.ACK.")?.split('.').collect();
    // The longer form starts with a domain and an account.
    let tokens = if tokens.len() > 7 { tokens.get(2..)? } else { &tokens };
    let [stream, _consumer, _deliveries, sequence, _consumer_sequence, nanoseconds, ..] = tokens else {
        return None;
    };
    let time = Timestamp::from_nanosecond(nanoseconds.parse::<i64>().ok()?.into()).ok()?;
    Some((format!("{stream}-{sequence}"), time))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redelivery_has_the_same_origin_in_either_form() {
        let expected = Some(("orders-42".into(), Timestamp::from_second(1_700_000_000).unwrap()));
        assert_eq!(origin("$JS.ACK.orders.fn.1.42.7.1700000000000000000.0"), expected);
        assert_eq!(origin("$JS.ACK.hub.ACC.orders.fn.2.42.9.1700000000000000000.5.x"), expected);
        assert_eq!(origin("$JS.ACK.orders.fn"), None);
        assert_eq!(origin("_INBOX.abc"), None);
    }

    #[test]
    fn headers_that_would_break_or_steer_a_publish_are_left_out() {
        let all: [(&str, &[u8]); 5] =
            [("Kept", b"1"), ("Nats-Msg-Id", b"1"), ("a b", b"1"), ("Lines", b"a\r\nb"), ("Binary", b"\xff")];
        let headers = all.map(|(name, value)| (name.to_owned(), Bytes::from_static(value))).into();
        let sent = outgoing_headers(&Message { headers, ..Message::default() });
        assert_eq!(sent.iter().map(|(name, _)| name.to_string()).collect::<Vec<_>>(), ["Kept"]);
    }
}
