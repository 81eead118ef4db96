//! A hearth server that a kubeconfig leads to. Its API listener carries all that a client needs.

use std::net::SocketAddr;

use hearth_apiserver::{ABOUT_PATH, About};
use hearth_model::is_loopback_host;
use http::{Method, Uri};

use super::Api;
use crate::cluster::Cluster;
use crate::{Endpoints, Error, Result};

pub struct Afar {
    pub cluster: Cluster,
    /// The public side cannot be reached by the way that the API was.
    is_gateway_hidden: bool,
    is_near: bool,
}

impl Afar {
    /// `None` for a cluster, which refuses the path in one way or another.
    pub async fn find(cluster: &Cluster, api: &Api) -> Result<Option<(Self, Endpoints)>> {
        let about = match api.ask(Method::GET, ABOUT_PATH, None).await {
            Err(Error::Refused(_)) => return Ok(None),
            answer => serde_json::from_value::<About>(answer?),
        };
        let Ok(about) = about else { return Ok(None) };
        let url = api.url().parse::<Uri>().map_err(|error| Error::connection(api.url(), &error))?;
        let host = url.host().unwrap_or_default();
        let is_near = is_loopback_host(host);
        let is_gateway_hidden = !is_near && about.gateway.ip().is_loopback();
        let afar = Self { cluster: cluster.clone(), is_gateway_hidden, is_near };
        Ok(Some((afar, endpoints(about, api.url(), host))))
    }

    pub fn caveat_about(&self, urls: &[String]) -> Option<&'static str> {
        if self.is_gateway_hidden && !urls.is_empty() {
            return Some(
                "the server serves routes only on its own loopback; start it with --domain or --listen",
            );
        }
        let is_local = |url: &String| url.split('/').nth(2).is_some_and(|it| it.contains(".localhost"));
        (!self.is_near && urls.iter().any(is_local)).then_some(
            "a name under .localhost works only on the server; deploy with --host, or start it with --domain",
        )
    }
}

/// A listener on every address answers at the `host` by which the API was reached.
fn endpoints(about: About, api: &str, host: &str) -> Endpoints {
    let base = |scheme, address: SocketAddr| match address.ip().is_unspecified() {
        true => format!("{scheme}://{host}:{}", address.port()),
        false => format!("{scheme}://{address}"),
    };
    Endpoints {
        gateway: base("http", about.gateway),
        https: about.https.map(|address| base("https", address)),
        internal: api.to_owned(),
        api: api.to_owned(),
        domain: about.domain,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_address_stands_for_the_one_that_led_to_the_api() {
        let [gateway, https, api] = ["[::]:80", "192.0.2.1:443", "[::]:8443"].map(|it| it.parse().unwrap());
        let about = About { gateway, https: Some(https), api, domain: None };
        let found = endpoints(about, "https://a.example:8443", "a.example");
        assert_eq!(found.gateway, "http://a.example:80");
        assert_eq!(found.https.unwrap(), "https://192.0.2.1:443");
    }
}
