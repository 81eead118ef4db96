//! The certificates in force, by host. A handshake reads them with no lock.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use arc_swap::ArcSwap;
use hearth_dispatch::BoxError;
use hearth_model::{Certificate, ObjectRef};
use parking_lot::Mutex;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

/// If several owners name a host, the first is shown, so that all gateways agree.
type Offers = BTreeMap<ObjectRef, Arc<CertifiedKey>>;

#[derive(Default)]
pub struct Certificates {
    by_host: ArcSwap<imbl::HashMap<String, Offers>>,
    hosts_of: Mutex<HashMap<ObjectRef, Vec<String>>>,
}

impl Certificates {
    pub fn find(&self, host: &str) -> Option<Arc<CertifiedKey>> {
        self.by_host.load().get(host.trim_end_matches('.'))?.values().next().cloned()
    }

    /// Where one cannot be used, its hosts keep what this owner gave them before.
    pub fn set(&self, owner: &ObjectRef, certificates: &[Certificate]) {
        let mut hosts_of = self.hosts_of.lock();
        let hosts = Vec::from_iter(certificates.iter().flat_map(|it| &it.hosts).cloned());
        let mut next = imbl::HashMap::clone(&self.by_host.load());
        for gone in hosts_of.remove(owner).unwrap_or_default().iter().filter(|it| !hosts.contains(it)) {
            let mut offers = next.remove(gone).unwrap_or_default();
            offers.remove(owner);
            if !offers.is_empty() {
                next.insert(gone.clone(), offers);
            }
        }
        for certificate in certificates {
            match parse(certificate) {
                Ok(key) => certificate.hosts.iter().for_each(|host| {
                    next.entry(host.clone()).or_default().insert(owner.clone(), key.clone());
                }),
                Err(error) => {
                    tracing::error!(
                        "cannot use the certificate for {}: {error}",
                        certificate.hosts.join(", ")
                    );
                }
            }
        }
        self.by_host.store(Arc::new(next));
        if !hosts.is_empty() {
            hosts_of.insert(owner.clone(), hosts);
        }
    }
}

fn parse(certificate: &Certificate) -> Result<Arc<CertifiedKey>, BoxError> {
    let chain = CertificateDer::pem_slice_iter(certificate.chain.as_bytes()).collect::<Result<_, _>>()?;
    // The parser's own error could quote the key.
    let key =
        PrivateKeyDer::from_pem_slice(certificate.key.0.as_bytes()).map_err(|_| "its key is not PEM")?;
    Ok(Arc::new(CertifiedKey::from_der(chain, key, &aws_lc_rs::default_provider())?))
}

impl ResolvesServerCert for Certificates {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.find(hello.server_name()?)
    }
}

impl fmt::Debug for Certificates {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.by_host.load().keys()).finish()
    }
}
