//! Certificates for hearth's hosts, obtained and renewed through ACME.
//!
//! The control plane says which hosts it wants, and each gets a task that keeps its Secret filled. All that
//! must outlive a restart is in Secrets.

mod account;
mod failure;
mod issuer;
mod keeper;
mod leaf;
mod names;
mod order;
mod schedule;
mod secrets;
mod transport;

use std::path::PathBuf;
use std::sync::Arc;

use hearth_model::RouteSink;
pub use issuer::{Issuer, State};
pub use names::{NAMESPACE, Wanted, refusal};
pub use transport::{BadRoots, is_https_url};

pub const LETS_ENCRYPT: &str = "https://acme-v02.api.letsencrypt.org/directory";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The CA's directory URL.
    pub directory: String,
    pub email: Option<String>,
    /// A PEM file of the roots that vouch for the CA's own server, in place of the machine's.
    pub roots: Option<PathBuf>,
    /// The server's own domain. No namespace holds it, so its certificate is published from here.
    pub domain: Option<String>,
}

/// Goes on in tasks of the current runtime. A stored certificate of the server's own domain is published
/// when this returns.
pub async fn start(
    settings: Settings,
    client: kube::Client,
    sink: Arc<dyn RouteSink>,
) -> Result<Issuer, BadRoots> {
    let roots = settings.roots.as_deref().map(transport::read_roots).transpose()?;
    let own = settings.domain.as_deref().map(|domain| Wanted::new(NAMESPACE, domain));
    let secrets = secrets::Secrets::new(client);
    let ca = account::Ca::new(settings, roots, secrets.clone());
    let issuer = Issuer::new(own);
    keeper::start(issuer.clone(), ca, secrets, sink).await;
    Ok(issuer)
}
