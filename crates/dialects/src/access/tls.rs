//! What an object asks for in the way of HTTPS.

use hearth_model::ObjectRef;

use crate::kubernetes::SECRETS;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tls {
    pub source: CertificateSource,
    /// Whether plain HTTP is sent on to HTTPS. With `None` it is where hearth orders the certificate.
    pub redirects: Option<bool>,
    /// Something in front of the gateway ends TLS. The gateway then sees plain HTTP, and needs no certificate.
    pub ends_in_front: bool,
    /// A host that has no certificate is not served at all.
    pub is_required: bool,
    /// The host that the certificate is for, if the route itself takes any.
    pub host: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum CertificateSource {
    /// One is ordered for a host beneath the server's own domain, and for no other.
    #[default]
    Unnamed,
    /// None is ordered, whatever the host.
    Declined,
    Secret(String),
    /// Into the Secret of this name, or of one that follows from the host.
    Acme(Option<String>),
}

impl Tls {
    /// The one that the user supplies.
    pub fn secret(&self, owner: &ObjectRef) -> Option<ObjectRef> {
        let CertificateSource::Secret(name) = &self.source else { return None };
        Some(ObjectRef::new(SECRETS, &owner.namespace, name))
    }
}

/// What an annotation for an ingress controller says about redirecting to HTTPS, if anything.
pub(crate) fn ssl_redirect(key: &str, value: &str) -> Option<bool> {
    match (key.rsplit_once('/')?.1, value) {
        ("ssl-redirect" | "force-ssl-redirect", "true") => Some(true),
        ("ssl-redirect", "false") => Some(false),
        _ => None,
    }
}
