//! Turns a trigger's TLS settings into rustls's.

use std::sync::Arc;

use hearth_model::BrokerTls;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

pub async fn client_config(settings: &BrokerTls) -> Result<ClientConfig, String> {
    let settings = settings.clone();
    // The machine's authorities are read from its disk.
    tokio::task::spawn_blocking(move || build(&settings)).await.map_err(|error| error.to_string())?
}

fn build(settings: &BrokerTls) -> Result<ClientConfig, String> {
    let provider = Arc::new(crypto::aws_lc_rs::default_provider());
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?
        .dangerous()
        .with_custom_certificate_verifier(verifier(settings, provider)?);
    let Some((chain, key)) = &settings.identity else { return Ok(builder.with_no_client_auth()) };
    let chain = certificates("cert", chain)?;
    // The parser's own error may quote the key.
    let key = PrivateKeyDer::from_pem_slice(key.0.as_bytes())
        .map_err(|_| "`key` must hold a private key in PEM, with no passphrase")?;
    builder
        .with_client_auth_cert(chain, key)
        .map_err(|error| format!("`cert` and `key` must be a certificate and its key: {error}"))
}

fn verifier(
    settings: &BrokerTls,
    provider: Arc<CryptoProvider>,
) -> Result<Arc<dyn ServerCertVerifier>, String> {
    if settings.skips_verification {
        return Ok(Arc::new(AnyCertificate(provider)));
    }
    let Some(authority) = &settings.authority else {
        let machine = rustls_platform_verifier::Verifier::new(provider)
            .map_err(|error| format!("cannot read this machine's authorities: {error}. Set `ca`"))?;
        return Ok(Arc::new(machine));
    };
    let mut roots = RootCertStore::empty();
    for certificate in certificates("ca", authority)? {
        roots.add(certificate).map_err(|error| format!("`ca` holds a bad certificate: {error}"))?;
    }
    let own = WebPkiServerVerifier::builder_with_provider(roots.into(), provider).build();
    Ok(own.map_err(|error| format!("cannot use `ca`: {error}"))?)
}

fn certificates(setting: &str, pem: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let parsed: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
    parsed
        .ok()
        .filter(|it| !it.is_empty())
        .ok_or_else(|| format!("`{setting}` must hold certificates in PEM"))
}

/// For `unsafeSsl`.
#[derive(Debug)]
struct AnyCertificate(Arc<CryptoProvider>);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(
            message,
            certificate,
            signed,
            &self.0.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(
            message,
            certificate,
            signed,
            &self.0.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.signature_verification_algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use hearth_model::Sensitive;

    use super::*;

    #[test]
    fn bad_pem_is_named_and_never_quoted() {
        let authority = BrokerTls { authority: Some("/etc/ca.pem".into()), ..BrokerTls::default() };
        assert_eq!(build(&authority).unwrap_err(), "`ca` must hold certificates in PEM");

        let chain = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
        let identity = Some((chain.into(), Sensitive("-----BEGIN hunter2".into())));
        let error = build(&BrokerTls { identity, skips_verification: true, authority: None }).unwrap_err();
        assert!(error.starts_with("`key`") && !error.contains("hunter2"), "{error}");
    }
}
