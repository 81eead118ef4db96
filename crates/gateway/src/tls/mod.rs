//! HTTPS: the certificates, the handshake, and what plain HTTP does on its behalf.

mod certificates;
mod challenges;
mod handshake;
mod redirect;

use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use hearth_dispatch::ResponseBody;
use hearth_model::{Certificate, ObjectRef};
use http::Response;
use http::request::Parts;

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

    pub fn has_certificate(&self, host: &str) -> bool {
        self.certificates.find(host).is_some()
    }

    /// `None` unless the request is for a challenge that is open.
    pub fn answer_challenge(&self, head: &Parts) -> Option<Response<ResponseBody>> {
        self.challenges.answer(head)
    }

    /// `None` if the request came by HTTPS.
    pub fn redirect(&self, head: &Parts, peer: &Peer) -> Option<Response<ResponseBody>> {
        if peer.came_by_https(&head.headers) {
            return None;
        }
        // A proxy that tells the scheme is where callers connect, and its port is not known here.
        let is_proxied = peer.told_scheme(&head.headers).is_some();
        let own_port = Some(self.port.load(Relaxed)).filter(|port| *port != 0 && !is_proxied);
        Some(redirect::to_https(head, own_port))
    }
}
