//! Finds a running server and talks to it.

mod afar;
mod api;
mod credentials;
mod internal;
mod outage;

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use hearth_dialects::Place;
use hearth_model::FieldIssue;
use http::StatusCode;
use serde_json::Value;

use afar::Afar;
pub(crate) use api::{Api, Change, Mode, Written};
use credentials::Credentials;
pub(crate) use internal::{Body, Internal, UPLOAD_TIMEOUT};
pub(crate) use outage::Outage;

use crate::cluster::{Cluster, Forward, Installation, PublicUrl};
use crate::object::{items, text};
use crate::{DataDir, Endpoints, Error, Refusal, Result};

/// For any call that does not wait for a user's code.
pub(crate) const CALL_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Server {
    pub(crate) api: Api,
    pub(crate) internal: Internal,
    /// The base URL of routes.
    pub(crate) gateway: String,
    /// The same for the HTTPS listener.
    pub(crate) https: Option<String>,
    /// That of `up --domain`.
    pub(crate) domain: Option<String>,
    /// It is never packed, whichever server is meant.
    pub(crate) data_dir: DataDir,
    pub(crate) on_cluster: Option<OnCluster>,
    /// A server on one machine that was reached by a kubeconfig.
    pub(crate) afar: Option<Afar>,
}

pub(crate) struct OnCluster {
    pub cluster: Cluster,
    pub forward: Forward,
    url_caveat: Option<String>,
}

impl Server {
    /// Uses only the files in the data folder: never `KUBECONFIG`, and never a proxy.
    pub async fn connect(data_dir: &DataDir) -> Result<Self> {
        let no_server = |evidence| Error::NoServer { data_dir: data_dir.root().to_owned(), evidence };
        let read = |path: &std::path::Path| {
            std::fs::read_to_string(path).map_err(|cause| match cause.kind() {
                ErrorKind::NotFound => no_server(None),
                _ => Error::reading(path)(cause),
            })
        };
        let damaged = |file: &str, cause: String| no_server(Some(format!("its {file} is damaged: {cause}")));
        let endpoints: Endpoints = serde_json::from_str(&read(&data_dir.endpoints())?)
            .map_err(|error| damaged("endpoints.json", error.to_string()))?;
        let credentials = Credentials::parse(&read(&data_dir.kubeconfig())?)
            .map_err(|cause| damaged("kubeconfig", cause))?;
        let api = Api::new(&endpoints.api, &credentials)?;
        // The files outlive a killed server, and its ports may be another program's by now. Only the
        // API proves by its certificate who answers, so nothing goes to the other listener before this.
        match api.ping().await {
            Err(Error::Connection { url, cause }) => {
                return Err(no_server(Some(format!("one was last at {url}: {cause}"))));
            }
            result => result?,
        }
        let internal = Internal::new(&endpoints.internal, credentials.token);
        Ok(Self::on_machine(api, internal, endpoints, data_dir))
    }

    fn on_machine(api: Api, internal: Internal, endpoints: Endpoints, data_dir: &DataDir) -> Self {
        let gateway = endpoints.gateway.trim_end_matches('/').to_owned();
        let Endpoints { https, domain, .. } = endpoints;
        Self {
            api,
            internal,
            gateway,
            https,
            domain,
            data_dir: data_dir.clone(),
            on_cluster: None,
            afar: None,
        }
    }

    /// The cluster or the hearth server that a kubeconfig leads to. `say` tells the user that a call waits for one of hearth's pods.
    pub async fn on_cluster(cluster: Cluster, data_dir: &DataDir, say: fn(&str)) -> Result<Self> {
        let (client, config) = cluster.connect().await?;
        let mut api = Api::with(client, config.cluster_url.to_string().trim_end_matches('/').to_owned());
        if let Some((afar, endpoints)) = Afar::find(&cluster, &api).await? {
            let internal = Internal::through_api(api.url(), &config)?;
            return Ok(Self { afar: Some(afar), ..Self::on_machine(api, internal, endpoints, data_dir) });
        }
        let installation = Arc::new(Installation::find(&api, cluster.context()).await?);
        (api.installation, api.say) = (Some(installation.clone()), say);
        let forward = Forward { api: api.clone(), namespace: installation.namespace.clone() };
        let PublicUrl { base: gateway, caveat: url_caveat } =
            PublicUrl::find(&forward, &installation).await?;
        let internal = Internal::forwarded(forward.clone(), installation);
        let on_cluster = Some(OnCluster { cluster, forward, url_caveat });
        Ok(Self {
            api,
            internal,
            gateway,
            https: None,
            domain: None,
            data_dir: data_dir.clone(),
            on_cluster,
            afar: None,
        })
    }

    pub fn is_cluster(&self) -> bool {
        self.on_cluster.is_some()
    }

    /// The internal listener's base URL, and the operator's token.
    pub async fn operator(&self) -> Result<(&str, &str)> {
        Ok((&self.internal.url, self.internal.token().await?))
    }

    pub(crate) fn place(&self) -> Place {
        self.api.installation.as_ref().map_or(Place::Machine, |it| Place::cluster(it.rules()))
    }

    /// What to say along with URLs, if some of them work only inside a cluster, or on the server.
    pub fn caveat_about(&self, urls: &[String]) -> Option<&str> {
        if let Some(afar) = &self.afar {
            return afar.caveat_about(urls);
        }
        let caveat = self.on_cluster.as_ref()?.url_caveat.as_deref();
        caveat.filter(|_| urls.iter().any(|url| url.starts_with(&self.gateway)))
    }
}

pub(crate) async fn within<T>(
    limit: Duration,
    url: &str,
    call: impl Future<Output = Result<T>>,
) -> Result<T> {
    tokio::time::timeout(limit, call).await.map_err(|_| Error::Connection {
        url: url.to_owned(),
        cause: format!("no answer within {} s", limit.as_secs()),
    })?
}

/// Reads a Kubernetes Status, a platform failure or plain text.
fn refusal(status: StatusCode, body: &[u8]) -> Error {
    let json: Value = serde_json::from_slice(body).unwrap_or_default();
    let message = [text(&json, "/detail"), text(&json, "/message")].into_iter().find(|text| !text.is_empty());
    let otherwise = || format!("the server answered {status}: {:.500}", String::from_utf8_lossy(body).trim());
    let cause =
        |cause| FieldIssue { field: text(cause, "/field").into(), message: text(cause, "/message").into() };
    let causes = items(&json, "/details/causes").iter().map(cause).collect();
    Error::Refused(Refusal { status, message: message.map_or_else(otherwise, str::to_owned), causes })
}
