//! One repository of a registry, by the OCI distribution protocol.

use std::path::Path;
use std::time::Duration;

use hearth_model::{Digest, ImageReference, Sensitive, parse_oci_digest};
use parking_lot::Mutex;
use reqwest::header::{LOCATION, WWW_AUTHENTICATE};
use reqwest::{Method, Response, StatusCode, Url};
use serde_json::Value;

use super::blob::{Blob, Spool};
use super::challenge::Challenge;
use super::error::{Cause, ImageError, Result, refused};
use super::keychain::{Keychain, Login};
use super::manifest::Descriptor;
use super::transport::{Call, Transport, read_document};
use crate::fetch::{QUICK_RETRIES, explain};

/// Of each try for anything but a layer.
const DOCUMENT_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Pull,
    Push,
}

pub struct Registry {
    transport: Transport,
    access: Access,
    image: ImageReference,
    base: Url,
    logins: Vec<Login>,
    has_secrets: bool,
    /// What the registry last accepted.
    authorization: Mutex<Option<Sensitive<String>>>,
}

impl Registry {
    pub async fn new(
        transport: Transport,
        image: &ImageReference,
        keychain: &Keychain,
        access: Access,
    ) -> Result<Self> {
        let host = if image.registry() == "docker.io" { "registry-1.docker.io" } else { image.registry() };
        let at = |scheme: &str| Url::parse(&format!("{scheme}://{host}/v2/")).map_err(refused);
        let (secure, plain) = (Call::new(Method::GET, at("https")?), Call::new(Method::GET, at("http")?));
        let may_be_plain = image.is_on_loopback()
            || transport.is_insecure && in_time(transport.send(image, &secure, None)).await.is_err();
        // A server that speaks TLS answers plain HTTP with 400, with a redirect, or not at all.
        let is_plain = may_be_plain
            && in_time(transport.send(image, &plain, None))
                .await
                .is_ok_and(|it| it.status() != StatusCode::BAD_REQUEST && it.url().scheme() == "http");
        Ok(Self {
            transport,
            access,
            image: image.clone(),
            base: if is_plain { plain.url } else { secure.url },
            logins: keychain.logins_for(image),
            has_secrets: !keychain.is_empty(),
            authorization: Mutex::default(),
        })
    }

    /// Asks with HEAD where that works, since registries do not count it as a pull.
    pub async fn resolve(&self) -> Result<Digest> {
        let pinned = self.image.digest();
        let version = pinned.map(|digest| format!("sha256:{digest}"));
        let path = format!("manifests/{}", version.as_deref().or(self.image.tag()).unwrap_or_default());
        let named = match retrying(|| in_time(self.request(Method::HEAD, &path))).await {
            Ok(response) => {
                let header = response.headers().get("docker-content-digest");
                pinned.or_else(|| parse_oci_digest(header?.to_str().ok()?))
            }
            Err(error) if error.cause == Cause::Refused => None,
            Err(error) => return Err(error),
        };
        match named {
            Some(digest) => Ok(digest),
            None => self.document(&path).await.map(|content| pinned.unwrap_or_else(|| Digest::of(&content))),
        }
    }

    /// Not yet verified.
    pub async fn document(&self, path: &str) -> Result<Vec<u8>> {
        retrying(|| in_time(async { read_document(self.request(Method::GET, path).await?).await })).await
    }

    /// Not yet verified, but no larger than it should be. `report` gets the bytes of the present try.
    pub async fn blob(&self, wanted: &Descriptor, folder: &Path, report: impl Fn(u64)) -> Result<Blob> {
        let path = format!("blobs/sha256:{}", wanted.digest);
        retrying(|| async {
            let mut response = self.request(Method::GET, &path).await?;
            let mut spool = Spool::new(folder).await?;
            while let Some(chunk) = response.chunk().await.map_err(explain)? {
                wanted.check_size((spool.size() + chunk.len() as u64).max(wanted.size))?;
                spool.write(&chunk).await?;
                report(spool.size());
            }
            spool.finish().await
        })
        .await
    }

    /// Gives the repository a blob that it lacks. `content` is awaited only if it cannot have it from `source`,
    /// another repository of this registry.
    pub async fn put_blob(
        &self,
        digest: Digest,
        source: Option<&str>,
        content: impl Future<Output = Result<Blob>>,
    ) -> Result<()> {
        let (path, digest) = (format!("blobs/sha256:{digest}"), format!("sha256:{digest}"));
        match retrying(|| in_time(self.request(Method::HEAD, &path))).await {
            Err(error) if error.cause == Cause::Missing => {}
            found => return found.map(drop),
        }
        let mut start = Call::new(Method::POST, self.url("blobs/uploads/")?);
        if let Some(source) = source {
            start.url.query_pairs_mut().append_pair("mount", &digest).append_pair("from", source);
        }
        let started = in_time(self.exchange(&start)).await?;
        if started.status() == StatusCode::CREATED {
            return Ok(());
        }
        let place = started.headers().get(LOCATION).and_then(|to| started.url().join(to.to_str().ok()?).ok());
        let mut url =
            place.ok_or_else(|| Cause::Unavailable.with("the registry names no place to upload to"))?;
        url.query_pairs_mut().append_pair("digest", &digest);
        let content = Some(("application/octet-stream", content.await?));
        self.exchange(&Call { method: Method::PUT, url, content }).await.map(drop)
    }

    /// Under the image's tag.
    pub async fn put_manifest(&self, media_type: &'static str, manifest: Blob) -> Result<()> {
        let url = self.url(&format!("manifests/{}", self.image.tag().unwrap_or_default()))?;
        let call = Call { method: Method::PUT, url, content: Some((media_type, manifest)) };
        retrying(|| in_time(self.exchange(&call))).await.map(drop)
    }

    fn url(&self, path: &str) -> Result<Url> {
        Url::parse(&format!("{}{}/{path}", self.base, self.image.repository())).map_err(refused)
    }

    async fn request(&self, method: Method, path: &str) -> Result<Response> {
        self.exchange(&Call::new(method, self.url(path)?)).await
    }

    async fn exchange(&self, call: &Call) -> Result<Response> {
        // Only the registry itself gets a login, not a host that it redirects to or has an upload sent to.
        let is_own = |url: &Url| url.origin() == self.base.origin();
        let known = self.authorization.lock().clone().filter(|_| is_own(&call.url));
        let known = known.as_ref().map(|known| known.0.as_str());
        let mut response = self.transport.send(&self.image, call, known).await?;
        if response.status() == StatusCode::UNAUTHORIZED && is_own(&call.url) && is_own(response.url()) {
            let headers = response.headers().get_all(WWW_AUTHENTICATE);
            let header = headers.iter().filter_map(|it| it.to_str().ok()).collect::<Vec<_>>().join(", ");
            let unknown =
                || Cause::Denied.with("the registry wants a login other than a password or a token");
            response = self.log_in(&Challenge::parse(&header).ok_or_else(unknown)?, call).await?;
        }
        let is_read = call.method.is_safe();
        match response.status() {
            StatusCode::OK => Ok(response),
            StatusCode::CREATED | StatusCode::ACCEPTED if !is_read => Ok(response),
            StatusCode::NOT_FOUND if is_read && call.url.path().rsplit('/').nth(1) == Some("manifests") => {
                Err(Cause::Missing.with("the registry has no such image; check its name and tag"))
            }
            StatusCode::NOT_FOUND if is_read => {
                Err(Cause::Missing.with("the registry lacks it; push the image again"))
            }
            status if is_denial(status) && is_own(response.url()) => Err(self.no_access(self.logins.first())),
            _ => Err(unexpected(&response)),
        }
    }

    /// Repeats a call with each login until one is let in.
    async fn log_in(&self, challenge: &Challenge, call: &Call) -> Result<Response> {
        let anonymous = self.logins.is_empty().then_some(None);
        let mut denial = self.no_access(None);
        for login in self.logins.iter().map(Some).chain(anonymous) {
            let authorization = match challenge {
                Challenge::Basic => login.map(|login| login.basic.0.clone()),
                Challenge::Bearer { realm, service } => self.token(realm, service.as_deref(), login).await?,
            };
            let Some(authorization) = authorization else {
                denial = self.wrong_password(login);
                continue;
            };
            let response = self.transport.send(&self.image, call, Some(&authorization)).await?;
            denial = match (response.status(), challenge) {
                (status, _) if !is_denial(status) || response.url().origin() != call.url.origin() => {
                    *self.authorization.lock() = Some(Sensitive(authorization));
                    return Ok(response);
                }
                (StatusCode::UNAUTHORIZED, Challenge::Basic) => self.wrong_password(login),
                _ => self.no_access(login),
            };
        }
        Err(denial)
    }

    /// `None` if the token server refuses the login.
    async fn token(
        &self,
        realm: &str,
        service: Option<&str>,
        login: Option<&Login>,
    ) -> Result<Option<String>> {
        let mut url = Url::parse(realm).map_err(|_| refused("the registry names no valid token server"))?;
        let actions = if self.access == Access::Push { "pull,push" } else { "pull" };
        let scope = format!("repository:{}:{actions}", self.image.repository());
        url.query_pairs_mut().extend_pairs(service.map(|it| ("service", it))).append_pair("scope", &scope);
        let basic = login.map(|login| login.basic.0.as_str());
        let response = self.transport.send(&self.image, &Call::new(Method::GET, url), basic).await?;
        match response.status() {
            StatusCode::OK => {}
            status if is_denial(status) => return Ok(None),
            _ => return Err(unexpected(&response)),
        }
        let reply: Value = serde_json::from_slice(&read_document(response).await?).unwrap_or_default();
        let token =
            ["token", "access_token"].iter().find_map(|key| reply[key].as_str().filter(|it| !it.is_empty()));
        let token =
            token.ok_or_else(|| Cause::Unavailable.with("the registry's token server gave no token"))?;
        Ok(Some(format!("Bearer {token}")))
    }

    fn wrong_password(&self, login: Option<&Login>) -> ImageError {
        let Some(Login { source, .. }) = login else { return self.no_access(None) };
        Cause::Denied.with(format_args!("the registry refused the user name or password in {source}"))
    }

    /// Many registries answer alike for an image that is private and one that does not exist.
    fn no_access(&self, login: Option<&Login>) -> ImageError {
        let registry = self.image.registry();
        let other_cause = match login {
            Some(Login { source, .. }) if self.access == Access::Push => {
                return Cause::Denied.with(format_args!("the login in {source} may not push to it"));
            }
            Some(login) => format!("the login in {} may not pull it", login.source),
            None if self.has_secrets => {
                format!("it needs a login, and no given Secret has one for {registry}")
            }
            None => "it needs a login; name a docker-registry Secret".to_owned(),
        };
        Cause::Denied.with(format_args!("either there is no such image, or {other_cause}"))
    }
}

fn is_denial(status: StatusCode) -> bool {
    matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
}

/// Quotes neither the body nor the URL, since either may hold a credential.
fn unexpected(response: &Response) -> ImageError {
    let status = response.status();
    let cause = match status {
        StatusCode::METHOD_NOT_ALLOWED | StatusCode::NOT_IMPLEMENTED => Cause::Refused,
        _ if status.is_server_error() => Cause::Hiccup,
        _ => Cause::Unavailable,
    };
    cause.with(format_args!("{} answered {status}", response.url().origin().ascii_serialization()))
}

async fn in_time<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let outcome = tokio::time::timeout(DOCUMENT_TIMEOUT, work).await;
    outcome.map_err(|_| Cause::Unavailable.with("the registry took too long"))?
}

async fn retrying<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    for delay in QUICK_RETRIES {
        match attempt().await {
            Err(error) if error.cause == Cause::Hiccup => {}
            outcome => return outcome,
        }
        tokio::time::sleep(delay).await;
    }
    attempt().await
}
