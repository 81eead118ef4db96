//! Fission's storage API, on the artifact store. An archive's id is its SHA-256 sum.

use std::io::{ErrorKind, Write};
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::multipart::{Field, MultipartError, MultipartRejection};
use axum::extract::rejection::QueryRejection;
use axum::extract::{Multipart, Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use hearth_artifacts::{Error, Store};
use hearth_dispatch::Engine;
use hearth_model::Digest;
use serde::{Deserialize, Serialize};
use tokio::fs::File;
use tokio_util::io::ReaderStream;

use super::{Refusal, archive_users};
use crate::Scope;

const MAX_ARCHIVE_BYTES: usize = hearth_model::MAX_ARCHIVE_BYTES as usize;
/// Leaves room for the form around the archive.
pub const MAX_FORM_BYTES: usize = MAX_ARCHIVE_BYTES + (1 << 20);
const FIELD_NAME: &str = "uploadfile";
pub const STALL_TIMEOUT: Duration = Duration::from_secs(60);
const READ_BYTES: usize = 256 << 10;

#[derive(Serialize, Deserialize)]
pub struct Archive {
    id: Digest,
}

#[derive(Deserialize)]
pub struct Selection {
    id: Option<Digest>,
}

pub async fn upload(
    State(store): State<Store>,
    form: Result<Multipart, MultipartRejection>,
) -> Result<Json<Archive>, Refusal> {
    let mut form = form.map_err(Refusal::bad_request)?;
    while let Some(field) = receive(form.next_field()).await? {
        if field.name() == Some(FIELD_NAME) {
            return Ok(Json(Archive { id: save(store, field).await? }));
        }
    }
    Err(Refusal::bad_request(format!("the form has no field named {FIELD_NAME}")))
}

pub async fn list_or_download(
    State(store): State<Store>,
    query: Result<Query<Selection>, QueryRejection>,
) -> Result<Response, Refusal> {
    match query.map_err(Refusal::bad_request)?.id {
        Some(id) => download(store, id).await,
        None => Ok(Json(on_disk(move || store.list()).await?).into_response()),
    }
}

pub async fn remove(
    State((store, client, engine, scope)): State<(Store, kube::Client, Arc<dyn Engine>, Scope)>,
    query: Result<Query<Archive>, QueryRejection>,
) -> Result<(), Refusal> {
    let id = query.map_err(Refusal::bad_request)?.id;
    let user = archive_users::find(&client, &scope, &engine, id).await;
    let user =
        user.map_err(|error| Refusal::internal(format!("cannot tell what needs the archive: {error}")))?;
    let needed =
        |user: &str| Refusal::new(StatusCode::CONFLICT, format!("{user} needs archive {id}, so it stays"));
    if let Some(user) = user {
        return Err(needed(&user));
    }
    match tokio::task::spawn_blocking(move || store.remove(id)).await.map_err(Refusal::internal)? {
        Ok(true) => Ok(()),
        Ok(false) => Err(needed("an instance or a build")),
        Err(Error::Missing(_)) => Err(not_found(id)),
        Err(error @ Error::Pinned) => Err(Refusal::new(StatusCode::CONFLICT, error)),
        Err(error) => Err(Refusal::internal(error)),
    }
}

async fn download(store: Store, id: Digest) -> Result<Response, Refusal> {
    let unreadable = |error: std::io::Error| match error.kind() {
        ErrorKind::NotFound => not_found(id),
        _ => Refusal::internal(format!("cannot read archive {id}: {error}")),
    };
    let path = match tokio::task::spawn_blocking(move || store.materialize(id, false)).await {
        Ok(Err(Error::Missing(_))) => return Err(not_found(id)),
        found => found.map_err(Refusal::internal)?.map_err(Refusal::internal)?,
    };
    let file = File::open(path).await.map_err(unreadable)?;
    let length = file.metadata().await.map_err(unreadable)?.len().to_string();
    let headers = [
        ("content-type", "application/octet-stream"),
        ("content-length", &length),
        // Without it the Fission CLI stores an empty URL.
        ("x-fission-storagetype", "local"),
    ];
    Ok((headers, Body::from_stream(ReaderStream::with_capacity(file, READ_BYTES))).into_response())
}

async fn save(store: Store, mut field: Field<'_>) -> Result<Digest, Refusal> {
    let mut writer = on_disk(move || store.writer()).await?;
    let mut size = 0;
    while let Some(chunk) = receive(field.chunk()).await? {
        size += chunk.len();
        if size > MAX_ARCHIVE_BYTES {
            return Err(too_large());
        }
        let written = tokio::task::spawn_blocking(move || writer.write_all(&chunk).map(|()| writer));
        writer = match written.await.map_err(Refusal::internal)? {
            Ok(writer) => writer,
            Err(error) => {
                // A client that is still sending would see a broken connection, and not the cause.
                while let Ok(Some(_)) = receive(field.chunk()).await {}
                return Err(not_stored(&error));
            }
        };
    }
    on_disk(move || writer.finish()).await
}

async fn receive<T>(part: impl Future<Output = Result<T, MultipartError>>) -> Result<T, Refusal> {
    match tokio::time::timeout(STALL_TIMEOUT, part).await {
        Ok(Ok(part)) => Ok(part),
        Ok(Err(error)) if error.status() == StatusCode::PAYLOAD_TOO_LARGE => Err(too_large()),
        Ok(Err(error)) => Err(Refusal::bad_request(format!("cannot read the form: {}", error.body_text()))),
        Err(_) => Err(stalled()),
    }
}

pub fn stalled() -> Refusal {
    let message = format!("the upload stood still for {} s; try again", STALL_TIMEOUT.as_secs());
    Refusal::new(StatusCode::REQUEST_TIMEOUT, message)
}

async fn on_disk<T: Send + 'static, E: std::error::Error + Send + 'static>(
    work: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Result<T, Refusal> {
    let outcome = tokio::task::spawn_blocking(work).await.map_err(Refusal::internal)?;
    outcome.map_err(|error| Refusal::internal(format!("the archive store failed: {error}")))
}

fn not_stored(error: &std::io::Error) -> Refusal {
    let status = match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => StatusCode::INSUFFICIENT_STORAGE,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    };
    Refusal::new(status, format!("cannot store the archive: {error}"))
}

fn not_found(id: Digest) -> Refusal {
    Refusal::new(StatusCode::NOT_FOUND, format!("there is no archive {id}"))
}

fn too_large() -> Refusal {
    let limit = MAX_ARCHIVE_BYTES >> 20;
    let message = format!("the archive is over {limit} MiB; leave out what the function does not need");
    Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
}
