//! What a hop would hide or change of a request. Most requests need no such note.

use std::time::{Duration, Instant};

use http::header::{CONNECTION, EXPECT, TE, TRANSFER_ENCODING, UPGRADE};
use http::request::Parts;
use http::{Extensions, HeaderMap, HeaderName, HeaderValue, Version};

use crate::headers::members;

pub const NOTES: HeaderName = HeaderName::from_static("x-hearth-relay-notes");
const MIN_AGE: Duration = Duration::from_millis(10);
const VERSIONS: [(Version, &str); 3] =
    [(Version::HTTP_10, "http/1.0"), (Version::HTTP_11, "http/1.1"), (Version::HTTP_2, "http/2")];

pub struct Notes {
    /// How much of the limits that count from its arrival has gone.
    pub age: Duration,
    /// The caller's, if the hop has another.
    pub version: Option<Version>,
    /// `Expect: 100-continue` is the sender's, which keeps a stream until the receiver takes the request.
    pub adds_expect: bool,
    /// `TE: trailers` is the sender's, for a caller in HTTP/2, which gets trailers unasked.
    pub adds_te: bool,
}

/// Among a request's extensions: when it came to the first gateway.
#[derive(Clone, Copy)]
pub struct Arrived(Instant);

impl Arrived {
    pub fn note(extensions: &mut Extensions, age: Duration) {
        if age >= MIN_AGE
            && let Some(arrived) = Instant::now().checked_sub(age)
        {
            extensions.insert(Self(arrived));
        }
    }

    pub fn or_now(head: &Parts) -> Instant {
        head.extensions.get::<Self>().map_or_else(Instant::now, |arrived| arrived.0)
    }
}

impl Notes {
    /// Replaces any that the caller sent.
    pub fn write(&self, headers: &mut HeaderMap) {
        let mut words = Vec::new();
        let age = (self.age >= MIN_AGE).then(|| format!("age={}", self.age.as_millis()));
        words.extend(age.as_deref());
        words.extend(VERSIONS.iter().find(|(it, _)| Some(*it) == self.version).map(|(_, word)| *word));
        for (adds, name, value) in
            [(self.adds_expect, &EXPECT, "100-continue"), (self.adds_te, &TE, "trailers")]
        {
            if adds {
                headers.insert(name, HeaderValue::from_static(value));
                words.push(name.as_str());
            }
        }
        match (!words.is_empty()).then(|| HeaderValue::try_from(words.join(","))) {
            Some(Ok(value)) => _ = headers.insert(NOTES, value),
            _ => _ = headers.remove(NOTES),
        }
    }
}

/// Makes the head of a relayed request what it was before the hop.
pub fn restore(head: &mut Parts) {
    let headers = &mut head.headers;
    [CONNECTION, UPGRADE, TRANSFER_ENCODING].iter().for_each(|name| _ = headers.remove(name));
    let words: Vec<_> =
        members(headers, &NOTES).map(|word| String::from_utf8_lossy(word).into_owned()).collect();
    for word in &words {
        if let Some((version, _)) = VERSIONS.iter().find(|(_, it)| it == word) {
            head.version = *version;
        } else if let Some(millis) = word.strip_prefix("age=").and_then(|it| it.parse().ok()) {
            Arrived::note(&mut head.extensions, Duration::from_millis(millis));
        } else if word == EXPECT.as_str() || word == TE.as_str() {
            headers.remove(word);
        }
    }
    if !words.is_empty() {
        headers.remove(NOTES);
    }
    if head.version != Version::HTTP_2
        && head.uri.authority().is_some()
        && let Some(target) = head.uri.path_and_query()
    {
        head.uri = target.clone().into();
    }
}
