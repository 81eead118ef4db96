//! The connection to the CA.

use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use instant_acme::{BodyWrapper, BytesResponse, Error, HttpClient};
use jiff::Timestamp;
use parking_lot::Mutex;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

use crate::failure::Failure;

const CALL_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
#[error("cannot use {}: {why}", file.display())]
pub struct BadRoots {
    file: PathBuf,
    why: String,
}

pub fn read_roots(file: &Path) -> Result<RootCertStore, BadRoots> {
    let bad = |why: String| BadRoots { file: file.to_owned(), why };
    let mut roots = RootCertStore::empty();
    for root in CertificateDer::pem_file_iter(file).map_err(|error| bad(error.to_string()))? {
        roots.add(root.map_err(|error| bad(error.to_string()))?).map_err(|error| bad(error.to_string()))?;
    }
    if roots.is_empty() { Err(bad("it holds no certificate in PEM form".to_owned())) } else { Ok(roots) }
}

pub fn is_https_url(text: &str) -> bool {
    let url = text.parse::<http::Uri>().unwrap_or_default();
    url.scheme_str() == Some("https") && url.host().is_some_and(|host| !host.is_empty())
}

/// One for each order, so that nothing stays open or loaded for the months between them.
#[derive(Clone)]
pub struct Transport {
    client: Client<HttpsConnector<HttpConnector>, BodyWrapper<Bytes>>,
    /// The library's errors leave this header out.
    retry_after: Arc<Mutex<Option<Duration>>>,
}

impl Transport {
    pub fn new(roots: Option<&RootCertStore>) -> Result<Self, Failure> {
        let builder =
            ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
                .with_safe_default_protocol_versions()
                .map_err(|error| Failure::Unreachable(error.to_string()))?;
        let trusting = match roots {
            Some(roots) => builder.with_root_certificates(roots.clone()),
            None => builder.with_platform_verifier().map_err(|error| {
                Failure::Unreachable(format!("this machine has no roots (Debian: ca-certificates): {error}"))
            })?,
        };
        let connector = HttpsConnectorBuilder::new().with_tls_config(trusting.with_no_client_auth());
        let client =
            Client::builder(TokioExecutor::new()).build(connector.https_only().enable_http1().build());
        Ok(Self { client, retry_after: Arc::default() })
    }

    /// How long the CA asked us to stay away, if its last answer was a refusal.
    pub fn retry_after(&self) -> Option<Duration> {
        *self.retry_after.lock()
    }
}

impl HttpClient for Transport {
    fn request(
        &self,
        request: http::Request<BodyWrapper<Bytes>>,
    ) -> Pin<Box<dyn Future<Output = Result<BytesResponse, Error>> + Send>> {
        let (call, retry_after) = (HttpClient::request(&self.client, request), self.retry_after.clone());
        Box::pin(async move {
            let response = tokio::time::timeout(CALL_TIMEOUT, call)
                .await
                .map_err(|late| Error::Other(late.into()))??;
            let http::response::Parts { status, headers, .. } = &response.parts;
            let header = headers.get(http::header::RETRY_AFTER).filter(|_| !status.is_success());
            *retry_after.lock() = header.and_then(|it| wait_of(it.to_str().ok()?, Timestamp::now()));
            Ok(response)
        })
    }
}

/// Seconds, or a date.
fn wait_of(retry_after: &str, now: Timestamp) -> Option<Duration> {
    let until_date = || {
        let date = jiff::fmt::rfc2822::parse(retry_after).ok()?;
        date.timestamp().duration_since(now).try_into().ok()
    };
    retry_after.trim().parse().ok().map(Duration::from_secs).or_else(until_date)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_read_in_both_its_forms() {
        let wait = |text| wait_of(text, "2030-01-01T00:00:00Z".parse().unwrap()).map(|it| it.as_secs());
        let texts = ["90", "Tue, 01 Jan 2030 01:00:00 GMT", "Mon, 31 Dec 2029 01:00:00 GMT", "soon"];
        assert_eq!(texts.map(wait), [Some(90), Some(3600), None, None]);
    }
}
