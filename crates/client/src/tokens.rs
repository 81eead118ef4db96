//! Tokens, with which a pipeline deploys from another machine.

use std::time::Duration;

use hearth_apiserver::{ABOUT_PATH, About, IssuedToken, TOKENS_PATH, Token, TokenRequest};
use http::{Method, Uri};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::apply::ensure_namespace;
use crate::{Error, Progress, Result, Server, url};

pub struct NewToken {
    pub name: String,
    /// `None` for all.
    pub namespace: Option<String>,
    pub lifetime: Option<Duration>,
    /// The URL by which its holder will reach the API.
    pub server: Option<String>,
}

/// Makes the namespace too, so that kubectl can begin at once.
pub async fn create_token(server: &Server, new: NewToken, progress: &dyn Progress) -> Result<IssuedToken> {
    let NewToken { name, namespace, lifetime, server: chosen } = new;
    let about: About = call(server, Method::GET, ABOUT_PATH, None).await?;
    let (url, caveat) = address(&about, server.api.url(), chosen);
    let lifetime_seconds = lifetime.map(|it| u32::try_from(it.as_secs())).transpose();
    let lifetime_seconds = lifetime_seconds
        .map_err(|_| Error::input("--expires is too far off", "leave it out for a token that lasts"))?;
    let request = json!(TokenRequest { name, namespace, lifetime_seconds, server: url });
    let issued: IssuedToken = call(server, Method::POST, TOKENS_PATH, Some(&request)).await?;
    // The secret must reach the user, whatever else fails.
    if let Some(namespace) = &issued.token.namespace
        && let Err(error) = ensure_namespace(server, namespace, progress).await
    {
        progress.warn(&format!("cannot make namespace {namespace}: {error}"));
    }
    caveat.inspect(|caveat| progress.warn(caveat));
    Ok(issued)
}

pub async fn list_tokens(server: &Server) -> Result<Vec<Token>> {
    call(server, Method::GET, TOKENS_PATH, None).await
}

pub async fn revoke_token(server: &Server, name: &str) -> Result<()> {
    let path = format!("{TOKENS_PATH}/{}", url::segment(name));
    call::<Value>(server, Method::DELETE, &path, None).await.map(drop)
}

async fn call<T: DeserializeOwned>(
    server: &Server,
    method: Method,
    path: &str,
    body: Option<&Value>,
) -> Result<T> {
    if server.is_cluster() {
        let hint = "give the pipeline a ServiceAccount, and see `kubectl create token`";
        return Err(Error::input("hearth makes no tokens on a cluster", hint));
    }
    let answer = server.api.ask(method, path, body).await?;
    serde_json::from_value(answer).map_err(|error| Error::connection(server.api.url(), &error))
}

/// The URL for a kubeconfig, and why another machine may not get there. `reached` is the one in use now.
fn address(about: &About, reached: &str, chosen: Option<String>) -> (String, Option<String>) {
    let is_near = |url: &str| {
        url.parse::<Uri>().is_ok_and(|url| url.host().is_some_and(hearth_model::is_loopback_host))
    };
    let (is_private, port) = (about.api.ip().is_loopback(), about.api.port());
    let of_domain = about.domain.as_ref().filter(|_| !is_private && is_near(reached));
    let is_chosen = chosen.is_some();
    let url =
        chosen.or(of_domain.map(|it| format!("https://{it}:{port}"))).unwrap_or_else(|| reached.to_owned());
    let caveat = if is_private {
        Some(format!(
            "the API listens only on {}, so another machine needs a tunnel to it; or start hearth with \
             --api-listen [::]:{port}",
            about.api
        ))
    } else {
        (!is_chosen && is_near(&url)).then(|| {
            format!(
                "the kubeconfig leads to {url}; for another machine, put this one's name or address there"
            )
        })
    };
    (url, caveat)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_url_is_the_chosen_one_or_the_domains_or_the_one_in_use() {
        const NEAR: &str = "https://127.0.0.1:8443";
        for (listens, domain, reached, chosen, expected) in [
            ("[::]:8443", Some("a.example"), NEAR, None, ("https://a.example:8443", false)),
            ("[::]:8443", Some("a.example"), NEAR, Some("https://b"), ("https://b", false)),
            ("[::]:8443", Some("a.example"), "https://c:1", None, ("https://c:1", false)),
            ("[::]:8443", None, NEAR, None, (NEAR, true)),
            ("127.0.0.1:8443", Some("a.example"), NEAR, None, (NEAR, true)),
            ("127.0.0.1:8443", None, NEAR, Some("https://b"), ("https://b", true)),
        ] {
            let api = listens.parse().unwrap();
            let about = About { gateway: api, https: None, api, domain: domain.map(Into::into) };
            let (url, caveat) = address(&about, reached, chosen.map(Into::into));
            assert_eq!((url.as_str(), caveat.is_some()), expected);
        }
    }
}
