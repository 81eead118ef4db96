//! Get and list.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::json;

use crate::object::Key;
use crate::registry::Resource;
use crate::selector::Selector;
use crate::status::{ApiError, Result};
use crate::store::{Position, Source, blocking};
use crate::table::Form;

pub struct ListOptions {
    /// Set by a continue token, or by asking for an exact version.
    pub from: Option<Position>,
    pub not_older_than: u64,
    pub limit: Option<usize>,
}

pub async fn get(source: &Source, resource: Arc<Resource>, key: Key, form: Form) -> Result<Bytes> {
    let body =
        source.get(key.clone()).await?.ok_or_else(|| ApiError::not_found(&resource.kind, &key.name))?;
    blocking(move || form.object(&resource.kind, body)).await
}

pub async fn list(
    source: &Source,
    resource: Arc<Resource>,
    selector: Arc<Selector>,
    options: ListOptions,
    form: Form,
) -> Result<Bytes> {
    let page = source.list(&selector, options.from, options.limit).await?;
    if options.not_older_than > page.revision {
        return Err(ApiError::version_too_large(options.not_older_than, page.revision));
    }
    let mut metadata = json!({"resourceVersion": page.revision.to_string()});
    if let Some(next) = page.next() {
        metadata["continue"] = next.to_token()?.into();
    }
    blocking(move || form.list(&resource.kind, metadata, page.items.into_iter().map(|(_, body)| body))).await
}
