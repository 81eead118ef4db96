//! Deletes what a session has made and no longer wants.

use std::collections::{BTreeSet, HashSet};

use futures::future::try_join_all;
use hearth_model::KindInfo;
use http::StatusCode;
use serde_json::Value;

use super::Mark;
use crate::manifest::references;
use crate::object::{
    ENVIRONMENT, FUNCTION, KUBELESS_FUNCTION, Key, NAMESPACE, PACKAGE, SERVICE, items, kinds, rank,
};
use crate::{Progress, Result, Server};

const USERS: [KindInfo; 5] = [ENVIRONMENT, PACKAGE, FUNCTION, KUBELESS_FUNCTION, SERVICE];

/// An Environment, Package or Secret stays while anything uses it: a deployed function may have come to.
pub async fn sweep(
    server: &Server,
    mark: &Mark,
    namespaces: &BTreeSet<String>,
    wanted: &HashSet<Key>,
    progress: &dyn Progress,
) -> Result<()> {
    let (kinds, selector) = (kinds().filter(|kind| *kind != NAMESPACE), &mark.selector());
    let lists = kinds.flat_map(|kind| namespaces.iter().map(move |it| list(server, kind, it, selector)));
    for (key, object) in try_join_all(lists).await?.into_iter().flatten().rev() {
        // Knative copies a Service's labels to what it makes of that.
        if wanted.contains(&key) || !items(&object, "/metadata/ownerReferences").is_empty() {
            continue;
        }
        let is_needed = rank(key.kind) < rank(FUNCTION) && is_used(server, &key).await?;
        if !is_needed && server.api.delete(&key).await? {
            progress.note(&format!("{key} deleted"));
        }
    }
    Ok(())
}

async fn is_used(server: &Server, key: &Key) -> Result<bool> {
    // On one machine, references may cross namespaces.
    let namespace = if server.on_cluster.is_some() { key.namespace.as_str() } else { "" };
    let users = try_join_all(USERS.map(|kind| list(server, kind, namespace, ""))).await?;
    let mut staying = users.iter().flatten().filter(|(_, it)| it["metadata"]["deletionTimestamp"].is_null());
    Ok(staying.any(|(user, object)| references(user.kind, object).iter().any(|it| it.to == *key)))
}

/// A user who may not list a kind has made none of it.
async fn list(server: &Server, kind: KindInfo, namespace: &str, selector: &str) -> Result<Vec<(Key, Value)>> {
    match server.api.list_selected(kind, namespace, selector).await {
        Err(error)
            if [StatusCode::FORBIDDEN, StatusCode::NOT_FOUND].iter().any(|it| error.has_status(*it)) =>
        {
            Ok(Vec::new())
        }
        objects => Ok(objects?.into_iter().map(|object| (Key::of(kind, &object), object)).collect()),
    }
}
