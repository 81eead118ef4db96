//! HTTPS: the certificates, the handshake, and what plain HTTP does on its behalf.

mod certificates;
mod challenges;
mod handshake;
mod redirect;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use hearth_dispatch::ResponseBody;
use hearth_model::{Certificate, ObjectRef};
use http::Response;
use http::request::Parts;

use crate::forward;
use crate::forwarded::Peer;
use certificates::Certificates;
use challenges::Challenges;
pub use handshake::Handshaker;

/// What the control plane has published.
#[derive(Default)]
pub struct Https {
    certificates: std::sync::Arc<Certificates>,
    challenges: Challenges,
    /// The one that callers reach the listener at, or 0 if there is none.
    port: AtomicU16,
    /// Where routes that name no host are served.
    domain: OnceLock<String>,
}

impl Https {
    /// Connections that are open keep the certificate that they began with.
    pub fn set_certificates(&self, owner: &ObjectRef, certificates: &[Certificate]) {
        self.certificates.set(owner, certificates);
    }

    pub fn set_challenge(&self, host: &str, token: &str, key_authorization: Option<String>) {
        self.challenges.set(host, token, key_authorization);
    }

    pub fn set_port(&self, port: u16) {
        self.port.store(port, Relaxed);
    }

    pub fn set_domain(&self, domain: String) {
        _ = self.domain.set(domain);
    }

    pub fn has_certificate(&self, host: &str) -> bool {
        self.certificates.find(host).is_some()
    }

    /// `None` unless the request is for a challenge that is open.
    pub fn answer_challenge(&self, head: &Parts) -> Option<Response<ResponseBody>> {
        self.challenges.answer(head)
    }

    /// `None` if the request came by HTTPS.
    pub fn redirect(&self, head: &Parts, peer: &Peer) -> Option<Response<ResponseBody>> {
        (!peer.came_by_https(&head.headers)).then(|| self.send_to(&forward::host_name(head), head, peer))
    }

    /// For a route that names no host and wants credentials, which must not cross a network in the clear.
    pub fn redirect_to_domain(&self, head: &Parts, peer: &Peer) -> Option<Response<ResponseBody>> {
        let domain =
            self.domain.get().filter(|it| is_in_the_clear(head, peer) && self.has_certificate(it))?;
        Some(self.send_to(domain, head, peer))
    }

    fn send_to(&self, host: &str, head: &Parts, peer: &Peer) -> Response<ResponseBody> {
        // A proxy that tells the scheme is where callers connect, and its port is not known here.
        let is_proxied = peer.told_scheme(&head.headers).is_some();
        let own_port = Some(self.port.load(Relaxed)).filter(|port| *port != 0 && !is_proxied);
        redirect::to_https(head, host, own_port)
    }
}

fn is_in_the_clear(head: &Parts, peer: &Peer) -> bool {
    !peer.came_by_https(&head.headers) && !peer.client(&head.headers).is_loopback()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_http_from_another_machine_is_in_the_clear() {
        let proxies = "127.0.0.9".parse().unwrap();
        for (address, scheme, expected) in [
            ("192.0.2.1:1", "https", true),
            ("127.0.0.1:1", "http", false),
            ("127.0.0.9:1", "http", true),
            ("127.0.0.9:1", "https", false),
        ] {
            let request = http::Request::get("/").header("x-forwarded-for", "192.0.2.2");
            let (head, ()) = request.header("x-forwarded-proto", scheme).body(()).unwrap().into_parts();
            let peer = Peer::from(address.parse::<std::net::SocketAddr>().unwrap()).among(&proxies);
            assert_eq!(is_in_the_clear(&head, &peer), expected, "{address} {scheme}");
        }
    }
}
