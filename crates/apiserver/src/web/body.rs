//! Reading a request's body, within bounds.

use axum::body::Body;
use bytes::Bytes;
use http::{HeaderMap, HeaderName, header};
use http_body_util::BodyExt;
use serde::de::IgnoredAny;
use serde_json::Value;
use tokio::time::timeout;

use super::protobuf;
use crate::status::{ApiError, Result};
use crate::store::blocking;
use crate::{limits, yaml};

pub fn header_text(headers: &HeaderMap, name: HeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

pub fn media_type(headers: &HeaderMap) -> String {
    header_text(headers, header::CONTENT_TYPE)
        .split(';')
        .next()
        .unwrap_or_default()
        .trim()
        .to_ascii_lowercase()
}

pub async fn read(body: Body, max_bytes: usize) -> Result<Bytes> {
    let too_slow = |_| ApiError::timeout("the request body took too long to arrive; send it again");
    timeout(limits::BODY_WAIT, collect(body, max_bytes)).await.map_err(too_slow)?
}

/// The body of anything but a patch, as JSON.
pub async fn read_json(headers: &HeaderMap, body: Body, max_bytes: usize) -> Result<Bytes> {
    let body = read(body, max_bytes).await?;
    match media_type(headers).as_str() {
        _ if body.is_empty() => Ok(body),
        "" | "application/json" => Ok(body),
        "application/yaml" => yaml_as_json(body, max_bytes).await,
        protobuf::MEDIA_TYPE => blocking(move || Ok(protobuf::to_json(&body)?.to_string().into())).await,
        other => {
            Err(ApiError::unsupported_media_type(format!("cannot read {other:?}; send application/json")))
        }
    }
}

pub async fn yaml_as_json(body: Bytes, max_bytes: usize) -> Result<Bytes> {
    blocking(move || {
        // Most clients send JSON under YAML's name.
        if serde_json::from_slice::<IgnoredAny>(&body).is_ok() {
            return Ok(body);
        }
        // A second document is refused by name, and not for its number.
        let options = || yaml::options(limits::YAML_NODES, 2, max_bytes);
        let value: Value = serde_saphyr::from_slice_with_options(&body, options()).map_err(|error| {
            let line = error.location().map(|it| format!(", by line {},", it.line())).unwrap_or_default();
            ApiError::bad_request(match yaml::excess(&error, &options()) {
                Some(excess) => format!("the request body{line} {excess}"),
                None => format!("the request body is not valid YAML: {}", yaml::describe(&error)),
            })
        })?;
        Ok(value.to_string().into())
    })
    .await
}

async fn collect(mut body: Body, max_bytes: usize) -> Result<Bytes> {
    // A client that is cut off while it sends sees a reset, not the refusal: so some excess is discarded.
    const DISCARDED_BYTES: usize = 10 * limits::OBJECT_BYTES;
    let (mut collected, mut received) = (Vec::new(), 0);
    while received <= DISCARDED_BYTES
        && let Some(frame) = body.frame().await
    {
        let frame =
            frame.map_err(|error| ApiError::bad_request(format!("the request body broke off: {error}")))?;
        let Some(data) = frame.data_ref() else { continue };
        received += data.len();
        if received <= max_bytes {
            collected.extend_from_slice(data);
        }
    }
    if received > max_bytes {
        let size = Some(received).filter(|received| *received <= DISCARDED_BYTES);
        return Err(ApiError::too_large("the request body", max_bytes, size));
    }
    Ok(collected.into())
}
