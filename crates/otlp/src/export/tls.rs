//! Whom a collector's certificate must be from, and what hearth shows it.

use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

use crate::settings::{Destination, PemFile, Protocol};

pub fn client_config(destination: &Destination) -> Result<ClientConfig, String> {
    let builder =
        ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?;
    let mut roots = RootCertStore::empty();
    if destination.url.scheme_str() != Some("https") {
        let mut files = destination.authority.iter().chain(destination.identity.as_ref().map(|it| &it.0));
        return match files.next() {
            Some(file) => Err(format!("{} is set, but the endpoint does not use TLS", file.variable)),
            None => Ok(builder.with_root_certificates(roots).with_no_client_auth()),
        };
    }
    let builder = match &destination.authority {
        Some(file) => {
            for certificate in certificates(file)? {
                roots
                    .add(certificate)
                    .map_err(|error| file.fault(&format!("has a bad certificate: {error}")))?;
            }
            builder.with_root_certificates(roots)
        }
        None => builder.with_platform_verifier().map_err(|error| {
            format!("cannot read this machine's authorities: {error}. Set OTEL_EXPORTER_OTLP_CERTIFICATE")
        })?,
    };
    let mut config = match &destination.identity {
        Some((chain, key)) => {
            // The parser's own error may quote the key.
            let secret = PrivateKeyDer::from_pem_slice(&key.read()?)
                .map_err(|_| key.fault("must hold a private key in PEM, with no passphrase"))?;
            builder
                .with_client_auth_cert(certificates(chain)?, secret)
                .map_err(|error| key.fault(&format!("does not suit the certificate: {error}")))?
        }
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = Vec::from_iter((destination.protocol == Protocol::Grpc).then(|| b"h2".to_vec()));
    Ok(config)
}

fn certificates(file: &PemFile) -> Result<Vec<CertificateDer<'static>>, String> {
    let parsed: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&file.read()?).collect();
    parsed.ok().filter(|it| !it.is_empty()).ok_or_else(|| file.fault("must hold certificates in PEM"))
}

impl PemFile {
    fn read(&self) -> Result<Vec<u8>, String> {
        std::fs::read(&self.path).map_err(|error| self.fault(&format!("cannot be read: {error}")))
    }

    /// With no path, in case the variable holds the key itself.
    fn fault(&self, what: &str) -> String {
        format!("the file that {} names {what}", self.variable)
    }
}
