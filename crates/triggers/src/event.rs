//! What has happened, and the request that tells a function of it.

use std::borrow::Cow;

use bytes::Bytes;
use hearth_model::{Stamp, TARGET_HEADER, Trigger};
use http::header::{CONTENT_LENGTH, HOST};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request};
use http_body_util::Full;
use jiff::Timestamp;
use percent_encoding::{AsciiSet, CONTROLS};
use serde::de::IgnoredAny;

use crate::message::Message;

const CE_SPECVERSION: HeaderName = HeaderName::from_static("ce-specversion");
const CE_SOURCE: HeaderName = HeaderName::from_static("ce-source");
const CE_ID: HeaderName = HeaderName::from_static("ce-id");
const CE_TYPE: HeaderName = HeaderName::from_static("ce-type");
const CE_TIME: HeaderName = HeaderName::from_static("ce-time");
const CE_SUBJECT: HeaderName = HeaderName::from_static("ce-subject");
/// What CloudEvents' HTTP binding escapes.
const CE_ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'%');
/// The most that is passed on of a message's own. With hearth's, they fit the usual limit of 100.
const MAX_OWN_HEADERS: usize = 64;
/// They describe one connection, which a message has left behind.
const OF_A_CONNECTION: [&str; 10] = [
    "connection",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Added,
    Modified,
    Deleted,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Tick,
    Object(Change),
    Message,
}

pub struct Event<'a> {
    pub kind: Kind,
    pub id: Cow<'a, str>,
    pub time: Timestamp,
    pub subject: &'a str,
    pub headers: &'a [(String, Bytes)],
    pub body: Bytes,
}

impl<'a> Event<'a> {
    /// One that happens now, and has no identity of its own.
    pub fn new(kind: Kind, body: Bytes) -> Self {
        Self { kind, id: random_id(), time: Timestamp::now(), subject: "", headers: &[], body }
    }

    pub fn of_message(message: &'a Message) -> Self {
        Self {
            kind: Kind::Message,
            id: message.id.as_deref().map_or_else(random_id, Cow::Borrowed),
            time: message.time.unwrap_or_else(Timestamp::now),
            subject: &message.topic,
            headers: &message.headers,
            body: message.body.clone(),
        }
    }

    fn stamp(&self, stamp: &Stamp) -> Option<HeaderValue> {
        Some(match (stamp, self.kind) {
            (Stamp::Fixed(value), _) => value.clone(),
            (Stamp::EventId, _) => escaped(&self.id)?,
            (Stamp::Time(format), _) => {
                jiff::fmt::strtime::format(format, self.time).ok()?.try_into().ok()?
            }
            (Stamp::Change, Kind::Object(change)) => HeaderValue::from_static(match change {
                Change::Added => "ADDED",
                Change::Modified => "MODIFIED",
                Change::Deleted => "DELETED",
            }),
            (Stamp::Change, _) => return None,
            (Stamp::JsonOrForm, _) => HeaderValue::from_static(match is_json_object(&self.body) {
                true => "application/json",
                false => "application/x-www-form-urlencoded",
            }),
        })
    }

    fn cloud_event_type(&self) -> &'static str {
        match self.kind {
            Kind::Tick => "hearth.schedule.tick",
            Kind::Object(Change::Added) => "hearth.object.added",
            Kind::Object(Change::Modified) => "hearth.object.modified",
            Kind::Object(Change::Deleted) => "hearth.object.deleted",
            Kind::Message => "hearth.message.received",
        }
    }
}

/// The headers that all of a trigger's requests have.
pub fn common_headers(trigger: &Trigger) -> Vec<(HeaderName, HeaderValue)> {
    let owner = &trigger.owner;
    let source = format!("/namespaces/{}/{}/{}", owner.namespace, owner.resource, owner.name);
    let all = [
        (HOST, "hearth-private".to_owned()),
        (TARGET_HEADER, trigger.target.in_full()),
        (CE_SPECVERSION, "1.0".to_owned()),
        (CE_SOURCE, source),
    ];
    all.into_iter().filter_map(|(name, value)| Some((name, value.try_into().ok()?))).collect()
}

pub fn request(
    trigger: &Trigger,
    common: &[(HeaderName, HeaderValue)],
    event: &Event,
) -> Request<Full<Bytes>> {
    let delivery = &trigger.delivery;
    // The gateway adds some too.
    let mut headers = HeaderMap::with_capacity(24);
    for (name, value) in common {
        headers.insert(name, value.clone());
    }
    for (name, stamp) in &delivery.headers {
        event.stamp(stamp).map(|value| headers.insert(name, value));
    }
    headers.insert(CE_TYPE, HeaderValue::from_static(event.cloud_event_type()));
    for (name, text) in [(CE_ID, &*event.id), (CE_TIME, &event.time.to_string()), (CE_SUBJECT, event.subject)]
    {
        escaped(text).map(|value| headers.insert(name, value));
    }
    if !event.headers.is_empty() {
        headers.extend(own_headers(event.headers, delivery.passes_headers));
    }
    // `hearth trigger fire` can give a body to a schedule that has none.
    let has_no_room = delivery.method == Method::GET && !event.body.is_empty();
    let method = if has_no_room { Method::POST } else { delivery.method.clone() };
    if method != Method::GET {
        headers.insert(CONTENT_LENGTH, event.body.len().into());
    }
    let mut request = Request::new(Full::new(event.body.clone()));
    *request.method_mut() = method;
    *request.uri_mut() = delivery.path.clone().into();
    *request.headers_mut() = headers;
    request
}

/// Those that HTTP can carry. A message that is a CloudEvent stays the same one, whatever `passes_all` says.
fn own_headers(headers: &[(String, Bytes)], passes_all: bool) -> HeaderMap {
    let usable = headers.iter().filter_map(|(name, value)| {
        let name = name.to_ascii_lowercase();
        // Kafka's binding has an underscore.
        let name = name.strip_prefix("ce_").map_or(name.clone(), |rest| format!("ce-{rest}"));
        let is_passed = name.starts_with("ce-") || (passes_all && is_end_to_end(&name));
        let header = (HeaderName::try_from(name).ok()?, HeaderValue::from_maybe_shared(value.clone()).ok()?);
        (is_passed && str::from_utf8(value).is_ok()).then_some(header)
    });
    usable.take(MAX_OWN_HEADERS).collect()
}

/// Of a name in lower case.
pub fn is_end_to_end(name: &str) -> bool {
    !OF_A_CONNECTION.contains(&name) && !name.starts_with("x-hearth-")
}

fn escaped(text: &str) -> Option<HeaderValue> {
    let text = Cow::from(percent_encoding::utf8_percent_encode(text, CE_ESCAPED));
    HeaderValue::from_str(&text).ok().filter(|value| !value.is_empty())
}

fn is_json_object(body: &[u8]) -> bool {
    body.trim_ascii_start().starts_with(b"{") && serde_json::from_slice::<IgnoredAny>(body).is_ok()
}

fn random_id<'a>() -> Cow<'a, str> {
    uuid::Builder::from_random_bytes(fastrand::u128(..).to_le_bytes()).into_uuid().to_string().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_cannot_speak_for_the_connection_or_the_platform() {
        let sent = [
            ("Content-Length", &b"9"[..]),
            ("X-Hearth-Target", b"functions/other/one"),
            ("bad name", b"1"),
            ("line", b"a\r\nb: c"),
            ("binary", b"\xff"),
            ("ce_id", b"7"),
            ("Tag", b"a"),
            ("tag", b"b"),
        ]
        .map(|(name, value)| (name.to_owned(), Bytes::from_static(value)));
        let passed = |all| {
            let headers = own_headers(&sent, all);
            Vec::from_iter(headers.iter().map(|(name, value)| format!("{name}={}", value.to_str().unwrap())))
        };
        assert_eq!(passed(true), ["ce-id=7", "tag=a", "tag=b"]);
        assert_eq!(passed(false), ["ce-id=7"]);
    }

    #[test]
    fn only_a_whole_object_is_json() {
        assert_eq!(
            [" {\"a\": 1}", "[1]", "1", "{", ""].map(|it| is_json_object(it.as_bytes())),
            [true, false, false, false, false]
        );
    }
}
