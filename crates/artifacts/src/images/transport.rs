//! HTTP for registries: where a request may go, and how far its credential goes with it.

use std::time::Duration;

use hearth_model::ImageReference;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HeaderValue, LOCATION};
use reqwest::{Body, Client, ClientBuilder, Method, Response, Url, redirect};

use super::blob::Blob;
use super::error::{Cause, ImageError, Result, off_thread, refused};
use super::manifest::{MEDIA_TYPES, check_document_size};
use crate::fetch::{self, check_redirect, explain, is_loopback};

/// Of a whole pull or import.
pub const TOTAL_TIMEOUT: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug)]
pub struct Transport {
    /// Uses the server's proxy variables.
    outward: Client,
    /// A proxy has another loopback, and would be sent a password in the clear.
    direct: Client,
    /// Whether the operator has waived TLS: any certificate will do, and so will none.
    pub is_insecure: bool,
}

pub struct Call {
    pub method: Method,
    pub url: Url,
    /// With its media type.
    pub content: Option<(&'static str, Blob)>,
}

impl Call {
    pub fn new(method: Method, url: Url) -> Self {
        Self { method, url, content: None }
    }
}

impl Transport {
    pub async fn new() -> Result<Self> {
        Self::with(fetch::client, false).await
    }

    /// It is patient, since a registry says nothing until an upload has ended.
    pub async fn for_uploads(is_insecure: bool) -> Result<Self> {
        let client =
            move || fetch::client().read_timeout(TOTAL_TIMEOUT).tls_danger_accept_invalid_certs(is_insecure);
        Self::with(client, is_insecure).await
    }

    async fn with(client: impl Fn() -> ClientBuilder + Send + 'static, is_insecure: bool) -> Result<Self> {
        let builder = move || client().redirect(redirect::Policy::none()).timeout(TOTAL_TIMEOUT);
        // Making a client reads the system's certificates.
        off_thread(move || {
            let outward = builder().build().map_err(explain)?;
            Ok(Self { outward, direct: builder().no_proxy().build().map_err(explain)?, is_insecure })
        })
        .await
    }

    /// Follows redirects. `authorization` ends with the first that leaves the origin of the call.
    pub async fn send(
        &self,
        image: &ImageReference,
        call: &Call,
        mut authorization: Option<&str>,
    ) -> Result<Response> {
        let (origin, mut url, mut redirects) = (call.url.origin(), call.url.clone(), 0);
        loop {
            match self.is_insecure {
                true => check_redirect(&url, redirects).map_err(refused)?,
                false => check_destination(image, &url, redirects)?,
            }
            authorization = authorization.filter(|_| url.origin() == origin);
            let client = if is_loopback(&url) { &self.direct } else { &self.outward };
            let mut request = client.request(call.method.clone(), url.clone());
            if let Some((media_type, blob)) = &call.content {
                request = request.header(CONTENT_TYPE, *media_type).header(CONTENT_LENGTH, blob.size());
                request = request.body(Body::wrap_stream(blob.chunks()));
            } else if call.method == Method::POST {
                request = request.header(CONTENT_LENGTH, 0);
            }
            if url.path().contains("/manifests/") {
                request = request.header(ACCEPT, MEDIA_TYPES);
            }
            if let Some(text) = authorization {
                let mut value = HeaderValue::from_str(text).map_err(|_| refused("its token is not valid"))?;
                value.set_sensitive(true);
                request = request.header(AUTHORIZATION, value);
            }
            let failed = |error| ImageError::from(explain(error)).within(url.origin().ascii_serialization());
            let response = request.send().await.map_err(failed)?;
            if !response.status().is_redirection() {
                return Ok(response);
            }
            let next = response.headers().get(LOCATION).and_then(|to| url.join(to.to_str().ok()?).ok());
            url = next.ok_or_else(|| Cause::Unavailable.with("the registry redirects to no valid URL"))?;
            redirects += 1;
        }
    }
}

pub async fn read_document(mut response: Response) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(explain)? {
        check_document_size((content.len() + chunk.len()) as u64)?;
        content.extend_from_slice(&chunk);
    }
    Ok(content)
}

fn check_destination(image: &ImageReference, url: &Url, redirects: usize) -> Result<()> {
    check_redirect(url, redirects).map_err(refused)?;
    match url.scheme() {
        "https" => Ok(()),
        "http" if image.is_on_loopback() && is_loopback(url) => Ok(()),
        _ => Err(refused(format_args!(
            "it leads to {}, and only a registry on loopback may do without HTTPS",
            url.origin().ascii_serialization()
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(image: &str, url: &str) -> Result<()> {
        check_destination(&image.parse().unwrap(), &url.parse().unwrap(), 1)
    }

    #[test]
    fn plain_http_stays_on_loopback() {
        assert_eq!(check("localhost:5000/a", "http://127.0.0.1:5001/token"), Ok(()));
        assert_eq!(check("a.io/a", "https://cdn.example.com/"), Ok(()));
        for (image, url) in
            [("a.io/a", "http://a.io/"), ("a.io/a", "http://127.0.0.1/"), ("localhost/a", "http://a.io/")]
        {
            assert!(check(image, url).unwrap_err().to_string().contains("HTTPS"), "{image} {url}");
        }
    }

    #[test]
    fn a_link_local_address_is_refused() {
        for url in ["https://169.254.0.1/v2/", "https://[fe80::1]/token"] {
            assert!(check("a.io/a", url).unwrap_err().to_string().contains("link-local"), "{url}");
        }
    }
}
