//! Get and list.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::json;

use crate::object::Key;
use crate::registry::Resource;
use crate::selector::Selector;
use crate::status::{ApiError, Result};
use crate::store::{Position, Store, blocking};
use crate::view::View;

pub struct ListOptions {
    /// Set by a continue token, or by asking for an exact version.
    pub from: Option<Position>,
    pub not_older_than: u64,
    pub limit: Option<usize>,
}

pub async fn get(store: &Store, resource: &Resource, key: Key, view: View) -> Result<Bytes> {
    let body = store.get(key.clone()).await?.ok_or_else(|| ApiError::not_found(&resource.kind, &key.name))?;
    blocking(move || view.object(body)).await
}

pub async fn list(
    store: &Store,
    resource: Arc<Resource>,
    selector: Arc<Selector>,
    options: ListOptions,
    view: View,
) -> Result<Bytes> {
    let page = store.list(&selector, options.from, options.limit).await?;
    if options.not_older_than > page.revision {
        return Err(ApiError::version_too_large(options.not_older_than, page.revision));
    }
    let mut metadata = json!({"resourceVersion": page.revision.to_string()});
    if let Some(next) = page.next() {
        metadata["continue"] = next.to_token()?.into();
    }
    blocking(move || view.list(&resource.kind, metadata, page.items.into_iter().map(|(_, body)| body))).await
}
