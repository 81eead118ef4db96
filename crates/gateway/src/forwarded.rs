//! The headers that tell a workload where a request came from.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, OnceLock};

use hearth_dispatch::headers::members;
use hearth_model::Forwarding;
use http::header::{FORWARDED, HOST};
use http::{HeaderMap, HeaderName, HeaderValue};

use crate::forgeries::{is_like, starts_like};
use crate::proxies::TrustedProxies;

const X_FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
const X_FORWARDED_HOST: HeaderName = HeaderName::from_static("x-forwarded-host");
const X_FORWARDED_PROTO: HeaderName = HeaderName::from_static("x-forwarded-proto");

/// The other end of a connection.
#[derive(Clone)]
pub struct Peer {
    pub address: SocketAddr,
    /// With no port.
    header: HeaderValue,
    with_port: OnceLock<HeaderValue>,
    /// That of running code, which may leave it out of a private host.
    pub namespace: Option<Arc<str>>,
    /// Whether the connection has TLS.
    pub is_secure: bool,
    /// It was let in only to be told that there is no room.
    pub is_one_too_many: bool,
    /// Set only if it is one of them.
    proxies: Option<TrustedProxies>,
}

impl From<SocketAddr> for Peer {
    fn from(address: SocketAddr) -> Self {
        let address = SocketAddr::new(address.ip().to_canonical(), address.port());
        let header =
            HeaderValue::try_from(address.ip().to_string()).unwrap_or(HeaderValue::from_static("unknown"));
        let (with_port, namespace, proxies) = Default::default();
        Self { address, header, with_port, namespace, is_secure: false, is_one_too_many: false, proxies }
    }
}

impl Peer {
    pub fn among(self, proxies: &TrustedProxies) -> Self {
        Self { proxies: proxies.include(self.address.ip()).then(|| proxies.clone()), ..self }
    }

    pub fn is_trusted_proxy(&self) -> bool {
        self.proxies.is_some()
    }

    /// Who is calling: the last hop that is not a trusted proxy.
    pub fn client(&self, headers: &HeaderMap) -> IpAddr {
        let Some(proxies) = &self.proxies else { return self.address.ip() };
        let mut hops = Vec::from_iter(members(headers, &X_FORWARDED_FOR));
        if hops.is_empty() {
            hops.extend(members(headers, &FORWARDED).map(|hop| parameter(hop, b"for=").unwrap_or_default()));
        }
        proxies.client(&hops, self.address.ip())
    }

    /// The scheme of the first hop, if a trusted proxy names one.
    pub fn told_scheme<'a>(&self, headers: &'a HeaderMap) -> Option<&'a [u8]> {
        self.proxies.as_ref()?;
        let standard = || parameter(members(headers, &FORWARDED).next()?, b"proto=");
        members(headers, &X_FORWARDED_PROTO).next().or_else(standard)
    }

    pub fn came_by_https(&self, headers: &HeaderMap) -> bool {
        // Traefik writes `wss` for a WebSocket.
        let is_secure = |scheme: &[u8]| scheme.eq_ignore_ascii_case(b"https") || scheme == b"wss";
        self.told_scheme(headers).map_or(self.is_secure, is_secure)
    }

    pub fn with_port(&self) -> HeaderValue {
        let write =
            || HeaderValue::try_from(self.address.to_string()).unwrap_or_else(|_| self.header.clone());
        self.with_port.get_or_init(write).clone()
    }
}

/// What one caller has to itself. With IPv6 that is a whole /64.
pub fn network_of(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() & (u128::MAX << 64)).into(),
        address => address,
    }
}

/// Of one element of `Forwarded`. `start` is a name and `=`.
fn parameter<'a>(element: &'a [u8], start: &[u8]) -> Option<&'a [u8]> {
    let pairs =
        element.split(|it| *it == b';').filter_map(|it| it.trim_ascii().split_at_checked(start.len()));
    let (_, value) = pairs.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(start))?;
    Some(value.strip_prefix(b"\"").and_then(|it| it.strip_suffix(b"\"")).unwrap_or(value))
}

/// Removes all that only a trusted proxy may say.
pub fn disbelieve(headers: &mut HeaderMap) {
    let is_claim = |name: &&HeaderName| match name.as_str() {
        name if name.starts_with('x') => {
            starts_like(name, "x-forwarded-") || is_like(name, "x-forwarded") || is_like(name, "x-real-ip")
        }
        name => name == "forwarded",
    };
    for name in Vec::from_iter(headers.keys().filter(is_claim).cloned()) {
        headers.remove(name);
    }
}

pub fn add(headers: &mut HeaderMap, peer: &Peer, forwarding: Forwarding) {
    if peer.came_by_https(headers) {
        headers.entry(X_FORWARDED_PROTO).or_insert(const { HeaderValue::from_static("https") });
    }
    let joined = headers.contains_key(X_FORWARDED_FOR).then(|| {
        let hops = headers.get_all(X_FORWARDED_FOR).iter().chain([&peer.header]).map(HeaderValue::as_bytes);
        HeaderValue::from_bytes(&Vec::from_iter(hops).join(&b", "[..])).ok()
    });
    headers.insert(X_FORWARDED_FOR, joined.flatten().unwrap_or_else(|| peer.header.clone()));
    match forwarding {
        Forwarding::Host => add_host(headers),
        Forwarding::Full => add_all(headers),
    }
}

fn add_host(headers: &mut HeaderMap) {
    if !headers.contains_key(FORWARDED)
        && !headers.contains_key(X_FORWARDED_HOST)
        && let Some(host) = headers.get(HOST).cloned()
        && let Ok(forwarded) = HeaderValue::try_from([b"host=", host.as_bytes(), b";"].concat())
    {
        headers.insert(FORWARDED, forwarded);
        headers.insert(X_FORWARDED_HOST, host);
    }
}

/// As RFC 7239 has it: `for=<first>;host=<host>;proto=<scheme>, for=<next>`.
fn add_all(headers: &mut HeaderMap) {
    headers.entry(X_FORWARDED_PROTO).or_insert(const { HeaderValue::from_static("http") });
    if headers.get(FORWARDED).is_some_and(|given| !given.is_empty()) {
        return;
    }
    let first = |name| members(headers, &name).next();
    let mut text = Vec::with_capacity(128);
    for (index, node) in members(headers, &X_FORWARDED_FOR).enumerate() {
        let start = if index == 0 { "for=" } else { ", for=" };
        let is_bare_ipv6 = !node.starts_with(b"[") && node.iter().filter(|it| **it == b':').count() > 1;
        match is_bare_ipv6 {
            true => put_pair(&mut text, start, &[b"[", node, b"]"].concat()),
            false => put_pair(&mut text, start, node),
        }
        if index == 0 {
            first(X_FORWARDED_HOST)
                .or_else(|| first(HOST))
                .inspect(|host| put_pair(&mut text, ";host=", host));
            first(X_FORWARDED_PROTO).inspect(|scheme| put_pair(&mut text, ";proto=", scheme));
        }
    }
    if let Ok(value) = HeaderValue::from_bytes(&text) {
        headers.insert(FORWARDED, value);
    }
}

/// The value stays one value, whatever the caller has put in it.
fn put_pair(text: &mut Vec<u8>, start: &str, value: &[u8]) {
    text.extend_from_slice(start.as_bytes());
    if value.iter().all(|it| it.is_ascii_alphanumeric() || matches!(it, b'.' | b'-' | b'_')) {
        return text.extend_from_slice(value);
    }
    text.push(b'"');
    for byte in value {
        if matches!(byte, b'"' | b'\\') {
            text.push(b'\\');
        }
        text.push(*byte);
    }
    text.push(b'"');
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn headers(pairs: &[(&'static str, &'static str)]) -> HeaderMap {
        pairs
            .iter()
            .map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)))
            .collect()
    }

    fn after(given: &[(&'static str, &'static str)], forwarding: Forwarding) -> HeaderMap {
        let mut sent = headers(given);
        add(&mut sent, &"[::ffff:127.0.0.1]:9".parse::<SocketAddr>().unwrap().into(), forwarding);
        sent
    }

    #[test]
    fn forwarded_headers_are_added_to_and_not_replaced() {
        let first = after(&[("host", "a:1")], Forwarding::Host);
        assert_eq!(
            [&first[FORWARDED], &first[X_FORWARDED_HOST], &first[X_FORWARDED_FOR]],
            ["host=a:1;", "a:1", "127.0.0.1"]
        );
        assert_eq!(
            after(
                &[("host", "a"), ("x-forwarded-host", "b"), ("x-forwarded-for", "192.0.2.1")],
                Forwarding::Host
            ),
            headers(&[("host", "a"), ("x-forwarded-host", "b"), ("x-forwarded-for", "192.0.2.1, 127.0.0.1")])
        );
    }

    #[test]
    fn no_spelling_of_a_claim_is_left() {
        let claims = [
            "forwarded",
            "x-forwarded",
            "x-forwarded-ssl",
            "x_forwarded_for",
            "x-real-ip",
            "x.real_ip",
            "x~forwarded~for",
            "x!real*ip",
        ];
        let kept = [("x-forwarder", "1"), ("x-real-ips", "1"), ("host", "a")];
        let mut sent = headers(&[&claims.map(|name| (name, "1"))[..], &kept].concat());
        disbelieve(&mut sent);
        assert_eq!(sent, headers(&kept));
    }

    #[test]
    fn only_a_trusted_proxy_can_name_the_client_and_the_scheme() {
        let stranger = Peer::from(SocketAddr::from(([10, 0, 0, 1], 9)));
        let proxy = stranger.clone().among(&"private".parse().unwrap());
        for said in [
            headers(&[("x-forwarded-for", "192.0.2.1, 192.0.2.2"), ("x-forwarded-proto", "https")]),
            headers(&[("forwarded", r#"for=192.0.2.1;Proto="https", by=a; For="192.0.2.2:80""#)]),
        ] {
            let believed = |peer: &Peer| (peer.client(&said).to_string(), peer.came_by_https(&said));
            assert_eq!(believed(&proxy), ("192.0.2.2".into(), true));
            assert_eq!(believed(&stranger), ("10.0.0.1".into(), false));
        }
        assert_eq!(network_of("2001:db8:1:2:3::4".parse().unwrap()).to_string(), "2001:db8:1:2::");
    }

    #[test]
    fn a_full_forwarded_header_is_well_formed_whatever_the_caller_sent() {
        for (given, expected) in [
            (&[("host", "a:1")][..], r#"for=127.0.0.1;host="a:1";proto=http"#),
            (
                &[
                    ("host", "a"),
                    ("x-forwarded-host", "b, c"),
                    ("x-forwarded-proto", "https"),
                    ("x-forwarded-for", "2001:db8::1,,192.0.2.1:80"),
                ],
                r#"for="[2001:db8::1]";host=b;proto=https, for="192.0.2.1:80", for=127.0.0.1"#,
            ),
            (&[("x-forwarded-for", r#"x";by=\"#)], r#"for="x\";by=\\";proto=http, for=127.0.0.1"#),
            (&[("forwarded", "for=elsewhere")], "for=elsewhere"),
        ] {
            assert_eq!(after(given, Forwarding::Full)[FORWARDED], expected);
        }
    }
}
