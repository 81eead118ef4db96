//! The heads that go to a server, and those that come back.

use hearth_model::{Failure, Protocol, Reason};
use http::header::{CONNECTION, CONTENT_LENGTH, EXPECT, HOST, TE, TRAILER, TRANSFER_ENCODING, UPGRADE};
use http::uri::{Authority, PathAndQuery, Scheme};
use http::{HeaderMap, HeaderValue, Request, Uri, Version, request, response};

use super::upload::{self, Outgoing};
use crate::headers;
use crate::link::Call;
use crate::relay::{self, Notes, Relay};
use crate::upgrade::UpgradeOffer;

/// For a caller that named none.
const NO_HOST: HeaderValue = HeaderValue::from_static("localhost");
const RELAY_HEADERS: usize = 3;

/// Whether, for a whole body in HTTP/1.1 and no relay, [`request`] would only add the target's headers.
pub fn is_ready_made(call: &Call<'_>) -> bool {
    let request::Parts { headers, extensions, .. } = call.head;
    headers.contains_key(HOST) && !headers.contains_key(EXPECT) && extensions.get::<UpgradeOffer>().is_none()
}

pub fn request(
    call: &Call<'_>,
    protocol: Protocol,
    relay: Option<&Relay>,
    body: Outgoing,
) -> Result<Request<Outgoing>, Failure> {
    let invalid =
        |what| Failure::new(Reason::BadRequest, format!("{what} cannot be passed on to the container"));
    let is_stream = matches!(body, Outgoing::Stream(_));
    let mut headers = call.head.headers.clone();
    let more = if relay.is_some() { RELAY_HEADERS } else { call.added.len() };
    headers.try_reserve(more + 3).map_err(|_| invalid("this many headers"))?;
    match relay {
        // The last hop adds the target's headers.
        Some(relay) => mark(&mut headers, call, protocol, is_stream, relay),
        None => call.added.iter().for_each(|(name, value)| _ = headers.insert(name, value.clone())),
    }
    // A whole body is here already, and hyper does not tell of HTTP/2's interim replies.
    let expects = is_stream && protocol == Protocol::Http1 && headers.contains_key(EXPECT);
    if !expects {
        headers.remove(EXPECT);
    }
    let target = call.head.uri.path_and_query().cloned().unwrap_or_else(|| PathAndQuery::from_static("/"));
    let mut request = Request::new(body);
    *request.method_mut() = call.head.method.clone();
    match protocol {
        Protocol::Http1 => {
            frame_for_http1(&mut headers, is_stream, call.head.extensions.get());
            *request.uri_mut() = target.into();
        }
        Protocol::H2c => {
            let host = headers.remove(HOST).unwrap_or(NO_HOST);
            let authority = Authority::try_from(host.as_bytes()).map_err(|_| invalid("the host"))?;
            let uri = Uri::builder().scheme(Scheme::HTTP).authority(authority).path_and_query(target);
            *request.uri_mut() = uri.build().map_err(|_| invalid("the URL"))?;
            *request.version_mut() = Version::HTTP_2;
        }
    }
    *request.headers_mut() = headers;
    if expects {
        upload::await_continue(&mut request, relay.is_some());
    }
    Ok(request)
}

fn mark(headers: &mut HeaderMap, call: &Call<'_>, protocol: Protocol, is_stream: bool, relay: &Relay) {
    let is_http1 = protocol == Protocol::Http1;
    let own_version = if is_http1 { Version::HTTP_11 } else { Version::HTTP_2 };
    let notes = Notes {
        age: call.age(),
        version: Some(call.head.version).filter(|version| *version != own_version),
        adds_expect: is_http1 && is_stream && !headers::lists(headers, &EXPECT, "100-continue"),
        adds_te: is_http1 && call.head.version == Version::HTTP_2 && !headers.contains_key(TE),
    };
    notes.write(headers);
    headers.insert(relay::HEADER, relay.pass.clone());
}

fn frame_for_http1(headers: &mut HeaderMap, is_stream: bool, offer: Option<&UpgradeOffer>) {
    headers.entry(HOST).or_insert(NO_HOST);
    // Only chunks can be followed by trailers.
    if is_stream && (headers.contains_key(TRAILER) || !headers.contains_key(CONTENT_LENGTH)) {
        headers.remove(CONTENT_LENGTH);
        headers.insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
    }
    if let Some(offer) = offer {
        headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
        headers.insert(UPGRADE, offer.protocols.clone());
    }
}

/// Leaves nothing in a reply's head that speaks of the connection it came on.
pub fn detach(head: &mut response::Parts) {
    let headers = &mut head.headers;
    let switches = head.status == http::StatusCode::SWITCHING_PROTOCOLS;
    let protocol = switches.then(|| headers.get(UPGRADE).cloned()).flatten();
    if headers.contains_key(TRANSFER_ENCODING) || headers.contains_key(TRAILER) {
        headers.remove(CONTENT_LENGTH);
    }
    headers::remove_hop_by_hop(headers, |_| false);
    if let Some(protocol) = protocol {
        headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
        headers.insert(UPGRADE, protocol);
    }
    head.version = Version::HTTP_11;
}
