//! Whether the server is alive, and whether it takes requests.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::get;
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;

const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Health {
    client: kube::Client,
    control_plane: Handle,
    is_draining: Arc<AtomicBool>,
}

impl Health {
    /// Call it on the control plane's runtime, and ask it on the requests': an answer then vouches for both.
    pub fn new(client: kube::Client) -> Self {
        Self { client, control_plane: Handle::current(), is_draining: Arc::default() }
    }

    /// They lie beneath one of [`OPERATOR_PATHS`](crate::OPERATOR_PATHS), and so hide no route. They need no token.
    pub fn routes(&self) -> Router {
        let alive = async |State(health): State<Self>| answer(health.check().await, "alive");
        let ready = async |State(health): State<Self>| match health.is_draining.load(Relaxed) {
            true => answer(Err("draining".to_owned()), "ready"),
            false => answer(health.check().await, "ready"),
        };
        Router::new()
            .route("/hearth/v1/healthz", get(alive))
            .route("/hearth/v1/readyz", get(ready))
            .with_state(self.clone())
    }

    pub fn begin_to_drain(&self) {
        self.is_draining.store(true, Relaxed);
    }

    /// Has the control plane's thread read one object.
    pub async fn check(&self) -> Result<(), String> {
        let request = axum::http::Request::get("/api/v1/namespaces?limit=1").body(Vec::new());
        let (client, request) = (self.client.clone(), request.map_err(|error| error.to_string())?);
        let reading = self.control_plane.spawn(async move { client.request_text(request).await });
        match tokio::time::timeout(ANSWER_TIMEOUT, AbortOnDropHandle::new(reading)).await {
            Ok(Ok(Ok(_))) => Ok(()),
            Ok(Ok(Err(error))) => Err(format!("the objects cannot be read: {error}")),
            Ok(Err(_)) => Err("the control plane has stopped".to_owned()),
            Err(_) => Err(format!("the control plane did not answer within {} s", ANSWER_TIMEOUT.as_secs())),
        }
    }
}

fn answer(outcome: Result<(), String>, if_well: &str) -> (StatusCode, String) {
    match outcome {
        Ok(()) => (StatusCode::OK, format!("{if_well}\n")),
        Err(cause) => (StatusCode::SERVICE_UNAVAILABLE, format!("{cause}\n")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn it_is_unwell_if_the_api_fails() {
        let health = |status: StatusCode| {
            Health::new(kube::Client::new(Router::new().fallback(async move || (status, "{}")), "default"))
        };
        assert_eq!(health(StatusCode::OK).check().await, Ok(()));
        let cause = health(StatusCode::INTERNAL_SERVER_ERROR).check().await.unwrap_err();
        assert!(cause.starts_with("the objects cannot be read"), "{cause}");
    }
}
