//! Reaches a port of one of hearth's pods through the Kubernetes API, as `kubectl port-forward` does.

use http::StatusCode;
use k8s_openapi::api::core::v1::Pod;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};

use super::installation::SELECTOR;
use crate::object::{POD, items, text};
use crate::server::{Api, CALL_TIMEOUT, Outage, within};
use crate::{Error, Refusal, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// Its operator API.
    Controller,
    /// Its internal side.
    Gateway,
}

impl Part {
    fn name_and_port(self) -> (&'static str, u16) {
        match self {
            Self::Controller => ("controller", 8081),
            Self::Gateway => ("gateway", 8082),
        }
    }
}

#[derive(Clone)]
pub struct Forward {
    pub api: Api,
    /// hearth's own.
    pub namespace: String,
}

impl Forward {
    pub async fn open(&self, part: Part) -> Result<impl AsyncRead + AsyncWrite + Unpin + Send + use<>> {
        let ((_, port), pod) = (part.name_and_port(), self.await_pod(part).await?);
        let (pods, name) =
            (kube::Api::<Pod>::namespaced(self.api.client(), &self.namespace), text(&pod, "/metadata/name"));
        let place = format!("pod {}/{name}", self.namespace);
        let explain = |error| match error {
            kube::Error::Api(status) => Error::Refused(Refusal {
                status: StatusCode::from_u16(status.code).unwrap_or(StatusCode::BAD_GATEWAY),
                message: format!("cannot forward a port to {place}: {}", status.message),
                causes: Vec::new(),
            }),
            other => Error::connection(&place, &other),
        };
        let open = async { pods.portforward(name, &[port]).await.map_err(explain) };
        let stream = within(CALL_TIMEOUT, &place, open).await?.take_stream(port);
        stream
            .ok_or_else(|| Error::Connection { url: place, cause: format!("port {port} was not forwarded") })
    }

    pub async fn ready_pod(&self, part: Part) -> Result<Option<Value>> {
        let selector = format!("{SELECTOR},app.kubernetes.io/component={}", part.name_and_port().0);
        Ok(self.api.list_selected(POD, &self.namespace, &selector).await?.into_iter().find(is_ready))
    }

    async fn await_pod(&self, part: Part) -> Result<Value> {
        let mut outage = Outage::new(part.name_and_port().0, &self.namespace, self.api.say);
        loop {
            match self.ready_pod(part).await? {
                Some(pod) => return Ok(pod),
                None => outage.pause(None).await?,
            }
        }
    }
}

fn is_ready(pod: &Value) -> bool {
    let says_so = |condition: &Value| condition["type"] == "Ready" && condition["status"] == "True";
    pod["metadata"]["deletionTimestamp"].is_null() && items(pod, "/status/conditions").iter().any(says_so)
}
