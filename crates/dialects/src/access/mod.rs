//! Who may call a route and over what: the annotations that every dialect shares, and what comes of them.

mod annotations;
mod credentials;
mod rules;
mod shut;
mod standing;
#[cfg(test)]
mod tests;
mod tls;

pub use annotations::{APPLIED, NAMES, named_secrets, written};
pub(crate) use annotations::{check, refuse_misplaced};
pub use credentials::{KeySetStanding, Sources};
pub(crate) use rules::Basic;
pub use rules::Rules;
pub(crate) use shut::salvage;
pub use standing::{ACCESS_ENFORCED, CERTIFICATE_PROVISIONED, Standing, is_outdated};
pub(crate) use tls::ssl_redirect;
pub use tls::{CertificateSource, Tls};

use hearth_model::ObjectRef;

/// What an object asks of the gateway for all of its routes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Exposure {
    pub rules: Rules,
    /// The object whose traffic it takes, and whose rules hold as well.
    pub referent: Option<(ObjectRef, Rules)>,
    pub tls: Tls,
}
