//! Finds a running server and talks to it.

mod api;
mod credentials;
mod internal;

use std::io::ErrorKind;
use std::time::Duration;

use hearth_model::FieldIssue;
use http::StatusCode;
use serde_json::Value;

pub(crate) use api::{Api, Change, Mode, Written};
use credentials::Credentials;
pub(crate) use internal::{Body, Internal, UPLOAD_TIMEOUT};

use crate::object::{items, text};
use crate::{DataDir, Endpoints, Error, Refusal, Result};

/// For any call that does not wait for a user's code.
pub(crate) const CALL_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Server {
    pub(crate) api: Api,
    pub(crate) internal: Internal,
    /// The base URL of routes.
    pub(crate) gateway: String,
    pub(crate) data_dir: DataDir,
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
        let internal = Internal::new(&endpoints.internal, credentials.authorization);
        let gateway = endpoints.gateway.trim_end_matches('/').to_owned();
        Ok(Self { api, internal, gateway, data_dir: data_dir.clone() })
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
