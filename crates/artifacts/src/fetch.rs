//! Brings an archive from the web into the store.

use std::error::Error as _;
use std::io::{self, Write};
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use hearth_model::{Digest, MAX_ARCHIVE_BYTES, is_link_local_or_metadata};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, StatusCode, Url, redirect};

use crate::Store;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const STALL_TIMEOUT: Duration = Duration::from_secs(60);
const TOTAL_TIMEOUT: Duration = Duration::from_secs(900);
const MAX_REDIRECTS: usize = 10;
/// After which a fault that looks like a hiccup is tried again, before anybody is told of it.
pub(crate) const QUICK_RETRIES: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(500)];

/// Each message is complete, and holds neither the URL's credentials nor its query.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FetchError {
    /// Trying again cannot help.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Unavailable(String),
}

pub(crate) enum Fault {
    Lasting(String),
    Passing(String),
    Hiccup(String),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Forbidden {
    #[error("it leads to {0}, and hearth never connects to a link-local or metadata address")]
    Address(IpAddr),
    #[error("it redirects more than {MAX_REDIRECTS} times")]
    Redirects,
}

impl Store {
    /// Uses the server's proxy and CA variables. Content that does not have `sum` is not kept.
    pub async fn fetch(&self, url: &str, sum: Option<Digest>) -> Result<Digest, FetchError> {
        let url =
            Url::parse(url).map_err(|error| FetchError::Refused(format!("the URL is not valid: {error}")))?;
        let shown = format!("cannot fetch {}{}", url.origin().ascii_serialization(), url.path());
        let mut delays = QUICK_RETRIES.into_iter();
        loop {
            match self.download(url.clone(), sum).await {
                Ok(digest) => return Ok(digest),
                Err(Fault::Lasting(cause)) => return Err(FetchError::Refused(format!("{shown}: {cause}"))),
                Err(Fault::Hiccup(_)) if let Some(delay) = delays.next() => tokio::time::sleep(delay).await,
                Err(Fault::Hiccup(cause) | Fault::Passing(cause)) => {
                    return Err(FetchError::Unavailable(format!("{shown}: {cause}")));
                }
            }
        }
    }

    async fn download(&self, url: Url, sum: Option<Digest>) -> Result<Digest, Fault> {
        check_url(&url).map_err(|forbidden| Fault::Lasting(forbidden.to_string()))?;
        // Making a client reads the system's certificates.
        let client = off_thread(|| client().build()).await?;
        let mut response = client.get(url).send().await.map_err(explain)?;
        let status = response.status();
        if status != StatusCode::OK {
            let cause = format!("the server answered {status}");
            return Err(if status.is_server_error() { Fault::Hiccup(cause) } else { Fault::Passing(cause) });
        }
        check_size(response.content_length().unwrap_or_default())?;
        let store = self.clone();
        let (mut writer, mut size) = (off_thread(move || store.writer()).await?, 0);
        while let Some(chunk) = response.chunk().await.map_err(explain)? {
            size += chunk.len() as u64;
            check_size(size)?;
            writer = off_thread(move || writer.write_all(&chunk).map(|()| writer)).await?;
        }
        let found = writer.digest();
        if let Some(sum) = sum.filter(|sum| *sum != found) {
            return Err(Fault::Lasting(format!("its checksum is {found}, and the spec says {sum}")));
        }
        off_thread(move || writer.finish()).await
    }
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    url.host_str().is_some_and(hearth_model::is_loopback_host)
}

pub(crate) fn client() -> reqwest::ClientBuilder {
    let redirects = redirect::Policy::custom(|hop| match check_redirect(hop.url(), hop.previous().len()) {
        Ok(()) => hop.follow(),
        Err(forbidden) => hop.error(forbidden),
    });
    Client::builder()
        .user_agent(concat!("hearth/", env!("CARGO_PKG_VERSION")))
        .dns_resolver(CheckedResolver)
        .redirect(redirects)
        .referer(false)
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(STALL_TIMEOUT)
        .timeout(TOTAL_TIMEOUT)
}

/// The connection uses the very addresses that were checked, so a name cannot change in between.
struct CheckedResolver;

impl Resolve for CheckedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let addresses: Vec<_> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            check_addresses(addresses.iter().map(SocketAddr::ip))?;
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

fn check_addresses(addresses: impl IntoIterator<Item = IpAddr>) -> Result<(), Forbidden> {
    let forbidden = addresses.into_iter().find(|address| is_link_local_or_metadata(*address));
    forbidden.map_or(Ok(()), |address| Err(Forbidden::Address(address)))
}

/// An address in a URL never reaches the resolver.
fn check_url(url: &Url) -> Result<(), Forbidden> {
    check_addresses(url.host_str().and_then(|host| host.trim_matches(['[', ']']).parse().ok()))
}

pub(crate) fn check_redirect(to: &Url, count: usize) -> Result<(), Forbidden> {
    if count > MAX_REDIRECTS { Err(Forbidden::Redirects) } else { check_url(to) }
}

fn check_size(bytes: u64) -> Result<(), Fault> {
    if bytes <= MAX_ARCHIVE_BYTES {
        return Ok(());
    }
    let limit = MAX_ARCHIVE_BYTES >> 20;
    Err(Fault::Lasting(format!("it has more than {limit} MiB; leave out what the function does not need")))
}

pub(crate) fn explain(error: reqwest::Error) -> Fault {
    let error = error.without_url();
    let causes: Vec<_> = std::iter::successors(error.source(), |cause| (*cause).source()).collect();
    let deepest = causes.last().map_or_else(|| error.to_string(), ToString::to_string);
    if error.is_builder() || causes.iter().any(|cause| cause.is::<Forbidden>()) {
        Fault::Lasting(deepest)
    } else if error.is_timeout() {
        Fault::Passing("the server took too long".to_owned())
    } else {
        Fault::Hiccup(deepest)
    }
}

async fn off_thread<T: Send + 'static, E: std::error::Error + Send + Sync + 'static>(
    work: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Result<T, Fault> {
    let outcome = tokio::task::spawn_blocking(work).await.map_err(io::Error::other);
    outcome.and_then(|done| done.map_err(io::Error::other)).map_err(|error| Fault::Passing(error.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> Url {
        text.parse().unwrap()
    }

    #[test]
    fn a_link_local_address_is_refused_in_a_url_a_redirect_and_a_lookup() {
        let refusal = Err(Forbidden::Address([169, 254, 0, 1].into()));
        for text in
            ["http://169.254.0.1/a", "https://a@0xa9fe0001:8/", "http://2851995649", "http://169.254.1."]
        {
            assert_eq!(check_url(&url(text)), refusal, "{text}");
            assert_eq!(check_redirect(&url(text), 1), refusal, "{text}");
        }
        assert!(check_url(&url("http://[::ffff:169.254.0.1]/")).is_err());
        assert!(check_url(&url("http://[fe80::1]/")).is_err());
        assert_eq!(check_addresses([[198, 51, 100, 7].into(), [169, 254, 0, 1].into()]), refusal);
    }

    #[test]
    fn other_hosts_are_allowed_but_not_endless_redirects() {
        assert_eq!(check_redirect(&url("https://example.com/a.zip"), MAX_REDIRECTS), Ok(()));
        assert_eq!(check_redirect(&url("http://127.0.0.1/"), MAX_REDIRECTS + 1), Err(Forbidden::Redirects));
    }
}
