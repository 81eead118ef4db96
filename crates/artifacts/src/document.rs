//! Fetches a small document that is trusted for where it came from, so nobody on the way may change it.

use std::time::Duration;

use reqwest::{StatusCode, Url, redirect};

use crate::fetch::{Fault, check_redirect, client, explain, is_loopback};

const TIMEOUT: Duration = Duration::from_secs(15);

/// Takes `https`, and `http` only to this machine. An error holds neither the URL's credentials nor its query.
pub async fn fetch_document(url: &str, max_bytes: usize) -> Result<Vec<u8>, String> {
    let url = Url::parse(url).map_err(|error| format!("the URL is not valid: {error}"))?;
    let shown = format!("cannot fetch {}{}", url.origin().ascii_serialization(), url.path());
    download(url, max_bytes).await.map_err(|cause| format!("{shown}: {cause}"))
}

async fn download(url: Url, max_bytes: usize) -> Result<Vec<u8>, String> {
    let is_local = is_loopback(&url);
    check(&url, is_local, 0)?;
    let redirects =
        redirect::Policy::custom(move |hop| match check(hop.url(), is_local, hop.previous().len()) {
            Ok(()) => hop.follow(),
            Err(cause) => hop.error(cause),
        });
    let builder = client().redirect(redirects).timeout(TIMEOUT);
    let builder = if is_local { builder.no_proxy() } else { builder };
    // Making a client reads the system's certificates.
    let client = tokio::task::spawn_blocking(|| builder.build()).await.map_err(|error| error.to_string())?;
    let mut response = client.map_err(cause)?.get(url).send().await.map_err(cause)?;
    if response.status() != StatusCode::OK {
        return Err(format!("the server answered {}", response.status()));
    }
    let mut document = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(cause)? {
        if document.len() + chunk.len() > max_bytes {
            return Err(format!("it has more than {} KiB", max_bytes >> 10));
        }
        document.extend_from_slice(&chunk);
    }
    Ok(document)
}

fn check(url: &Url, began_locally: bool, redirects: usize) -> Result<(), String> {
    if url.scheme() != "https" && !(url.scheme() == "http" && began_locally && is_loopback(url)) {
        return Err("it must be served over https".to_owned());
    }
    check_redirect(url, redirects).map_err(|forbidden| forbidden.to_string())
}

fn cause(error: reqwest::Error) -> String {
    match explain(error) {
        Fault::Lasting(cause) | Fault::Passing(cause) | Fault::Hiccup(cause) => cause,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_only_for_a_fetch_that_stays_on_this_machine() {
        for (url, began_locally, is_allowed) in [
            ("https://example.com/keys", false, true),
            ("http://127.0.0.1:1/keys", true, true),
            ("http://[::1]/keys", true, true),
            ("http://localhost/keys", false, false),
            ("http://example.com/keys", true, false),
            ("http://localhost.example.com/keys", true, false),
            ("ftp://localhost/keys", true, false),
            ("https://169.254.0.1/keys", false, false),
        ] {
            assert_eq!(check(&url.parse().unwrap(), began_locally, 0).is_ok(), is_allowed, "{url}");
        }
    }

    #[tokio::test]
    async fn a_document_may_be_as_large_as_the_limit() {
        use tokio::io::{AsyncReadExt, AsyncWriteExt};
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/keys?secret", listener.local_addr().unwrap());
        tokio::spawn(async move {
            while let Ok((mut stream, _)) = listener.accept().await {
                _ = stream.read(&mut [0; 4096]).await;
                _ = stream.write_all(&[&b"HTTP/1.0 200 OK\r\n\r\n"[..], &[b'a'; 2048]].concat()).await;
            }
        });
        assert_eq!(fetch_document(&url, 2048).await, Ok(vec![b'a'; 2048]));
        assert!(fetch_document(&url, 2047).await.unwrap_err().contains("/keys: it has more than"));
    }
}
