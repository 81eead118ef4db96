//! The image store: list, pull, import and prune.

use std::collections::HashSet;
use std::time::Duration;

use axum::body::Body;
use axum::extract::rejection::{JsonRejection, QueryRejection};
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get, post};
use axum::{Json, Router};
use futures::{StreamExt, TryStreamExt, stream};
use hearth_artifacts::images::{Cause, Image, ImageError, Images, Keychain, Progress};
use hearth_dialects::kubernetes::SECRETS;
use hearth_model::{ImageEvent, ImageReference, ImageSummary, ObjectRef, PruneRequest, Pruned, PullRequest};
use serde::Deserialize;
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;

use super::Refusal;
use super::archives::{STALL_TIMEOUT, stalled};
use crate::api::{self, Call, CallError};

const REPORT_INTERVAL: Duration = Duration::from_millis(200);
pub const LINGER: Duration = Duration::from_secs(5);

#[derive(Clone)]
struct Service {
    images: Images,
    client: kube::Client,
    /// Downloads run here, and not on the threads that serve requests.
    background: Handle,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ImportOptions {
    name: Option<ImageReference>,
}

/// On a cluster.
pub fn absent() -> Router {
    let refusal = async || {
        let message =
            "a cluster's nodes pull images themselves; push the image to a registry that they can reach";
        Refusal::new(StatusCode::NOT_IMPLEMENTED, message)
    };
    Router::new().route("/hearth/v1/images", any(refusal)).route("/hearth/v1/images/{action}", any(refusal))
}

pub fn routes(images: Images, client: kube::Client) -> Router {
    Router::new()
        .route("/hearth/v1/images", get(list))
        .route("/hearth/v1/images/pull", post(pull))
        .route("/hearth/v1/images/import", post(import))
        .route("/hearth/v1/images/prune", post(prune))
        .with_state(Service { images, client, background: Handle::current() })
}

async fn list(State(service): State<Service>) -> Json<Vec<ImageSummary>> {
    Json(service.images.list())
}

async fn pull(
    State(Service { images, client, background }): State<Service>,
    request: Result<Json<PullRequest>, JsonRejection>,
) -> Result<Response, Refusal> {
    let Json(request) = request.map_err(Refusal::bad_request)?;
    let mut keychain = Keychain::default();
    for name in &request.secrets {
        let secret = read_secret(&client, &request.namespace, name).await?;
        keychain.add_secret(&secret).map_err(Refusal::bad_request)?;
    }
    Ok(report(&background, |progress| async move {
        Ok(vec![images.pull(&request.image, request.policy, &keychain, &progress).await?])
    }))
}

async fn import(
    State(Service { images, background, .. }): State<Service>,
    options: Result<Query<ImportOptions>, QueryRejection>,
    body: Body,
) -> Result<Response, Refusal> {
    let name = options.map_err(Refusal::bad_request)?.0.name;
    let refusal = |error: ImageError| match error.cause {
        Cause::Refused => Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, error),
        _ => Refusal::internal(error),
    };
    let (mut upload, mut chunks) = (images.upload().await.map_err(refusal)?, body.into_data_stream());
    while let Some(chunk) = tokio::time::timeout(STALL_TIMEOUT, chunks.next()).await.map_err(|_| stalled())? {
        if let Err(error) = upload.write(&chunk.map_err(Refusal::bad_request)?).await {
            // Closing on a caller that is still sending would give it a broken pipe in place of the reason.
            background.spawn(tokio::time::timeout(LINGER, chunks.try_for_each(|_| async { Ok(()) })));
            return Err(refusal(error));
        }
    }
    Ok(report(&background, |progress| async move { images.import(upload, name, &progress).await }))
}

async fn prune(
    State(Service { images, .. }): State<Service>,
    request: Result<Json<PruneRequest>, JsonRejection>,
) -> Result<Json<Pruned>, Refusal> {
    let Json(PruneRequest { keep, dry_run }) = request.map_err(Refusal::bad_request)?;
    // A slip in a name would otherwise cost the very image that was meant.
    if let Some(unknown) = keep.iter().find(|name| images.get(name).is_none()) {
        let message = format!("there is no image {unknown} to keep, so nothing was removed");
        return Err(Refusal::new(StatusCode::NOT_FOUND, message));
    }
    let in_use = HashSet::from_iter(keep);
    let work = move || if dry_run { Ok(images.unused(&in_use)) } else { images.prune(&in_use) };
    tokio::task::spawn_blocking(work).await.map_err(Refusal::internal)?.map(Json).map_err(Refusal::internal)
}

async fn read_secret(
    client: &kube::Client,
    namespace: &str,
    name: &str,
) -> Result<serde_json::Value, Refusal> {
    let secret = ObjectRef::new(SECRETS, namespace, name);
    let missing = || Refusal::new(StatusCode::NOT_FOUND, format!("Secret {secret} does not exist"));
    // The client puts both into a URL as they are.
    let is_name = |text: &str| {
        text.starts_with(|first: char| first.is_ascii_alphanumeric())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte))
    };
    if !is_name(namespace) || !is_name(name) {
        return Err(missing());
    }
    api::call(client.clone(), secret.clone(), Call::Get).await.map_err(|error| match error {
        CallError::NotFound => missing(),
        other => Refusal::internal(format!("cannot read Secret {secret}: {other}")),
    })
}

/// Answers with a line of JSON for each event. The work goes on however slowly the caller reads, and
/// stops when the caller leaves.
fn report<F>(background: &Handle, work: impl FnOnce(Progress) -> F) -> Response
where
    F: Future<Output = Result<Vec<Image>, ImageError>> + Send + 'static,
{
    let progress = Progress::default();
    let task = AbortOnDropHandle::new(background.spawn(work(progress.clone())));
    let events = stream::unfold(Some((task, progress)), |running| async {
        let (mut task, progress) = running?;
        let end = tokio::time::timeout(REPORT_INTERVAL, &mut task).await.ok().map(|outcome| match outcome {
            Ok(Ok(images)) => ImageEvent::Done(images.into_iter().map(|image| image.summary).collect()),
            Ok(Err(error)) => ImageEvent::Failed(error.to_string()),
            Err(panic) => ImageEvent::Failed(panic.to_string()),
        });
        let warnings = progress.take_warnings().into_iter().map(ImageEvent::Warning);
        let so_far = warnings.chain([ImageEvent::Progress(progress.now())]);
        let running = end.is_none().then_some((task, progress));
        Some((stream::iter(so_far.chain(end)), running))
    });
    let lines = events.flatten().map(|event| serde_json::to_string(&event).map(|json| json + "\n"));
    ([("content-type", "application/x-ndjson")], Body::from_stream(lines)).into_response()
}
