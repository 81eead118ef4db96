//! Reads Knative's objects: what a Service runs, what leads to it, and how it is doing.

mod deploy;
mod exposure;
mod image;
mod inspect;
mod logs;
mod plan;
mod port;
pub(crate) mod status;

pub use deploy::{ImageDeployment, deploy_image};
pub(crate) use exposure::VISIBILITY_LABELS;
use hearth_dialects::knative::names;
pub use inspect::{RevisionDescription, ServiceDescription, TrafficDescription};
pub(crate) use inspect::{describe, list};
pub use logs::ServiceLogs;
use serde_json::Value;

use crate::object::{DOMAIN_MAPPING, Key, REVISION, SERVICE, items, kinds, text};
use crate::{Result, Server, verdict};

/// The JSON pointer to the container that gets the requests: the only one, or the one with a port.
fn serving_pointer(service: &Value) -> String {
    const CONTAINERS: &str = "/spec/template/spec/containers";
    let index = items(service, CONTAINERS).iter().position(|it| !items(it, "/ports").is_empty());
    format!("{CONTAINERS}/{}", index.unwrap_or_default())
}

fn serving_container(service: &Value) -> &Value {
    service.pointer(&serving_pointer(service)).unwrap_or(&Value::Null)
}

/// The newest first.
pub(crate) async fn revisions(server: &Server, service: &Key) -> Result<Vec<Value>> {
    let selector = format!("{}={}", names::SERVICE, service.name);
    let mut revisions = server.api.list_selected(REVISION, &service.namespace, &selector).await?;
    let generation = |it: &Value| label(it, names::CONFIGURATION_GENERATION).parse::<u64>().ok();
    revisions.sort_by_cached_key(|revision| std::cmp::Reverse(generation(revision)));
    Ok(revisions)
}

pub(crate) fn label<'a>(object: &'a Value, name: &str) -> &'a str {
    object["metadata"]["labels"][name].as_str().unwrap_or_default()
}

/// What a DomainMapping leads to, if that is one of Knative's objects.
fn mapped(mapping: &Value) -> Option<Key> {
    let (version, name) = (text(mapping, "/spec/ref/apiVersion"), text(mapping, "/spec/ref/kind"));
    let kind = kinds().find(|it| it.kind == name && version.split('/').next() == Some(it.group))?;
    Some(Key::referenced(kind, mapping, "/spec/ref"))
}

pub(crate) async fn mappings(server: &Server, service: &Key) -> Result<Vec<Value>> {
    let mut mappings = server.api.list(DOMAIN_MAPPING, Some(&service.namespace)).await?;
    mappings.retain(|mapping| mapped(mapping).as_ref() == Some(service));
    Ok(mappings)
}

/// Of a Service, a Route or a DomainMapping: its own, then its tags'.
pub(crate) fn urls(object: &Value) -> impl Iterator<Item = String> {
    let holders = [&object["status"]].into_iter().chain(items(object, "/status/traffic"));
    holders.filter_map(|holder| holder["url"].as_str()).map(str::to_owned)
}

fn has_private_url(object: &Value) -> bool {
    let status = &object["status"];
    status["url"].is_string() && status["url"] == status["address"]["url"]
}

/// What to say along with the URL of an object that has been waited for.
pub(crate) fn notes(key: &Key, object: &Value) -> Vec<String> {
    let mut notes = Vec::new();
    if key.kind != DOMAIN_MAPPING && has_private_url(object) {
        let command =
            (key.kind == SERVICE).then(|| format!("; call it with `hearth invoke {}`", key.arguments()));
        notes.push(format!(
            "{key} is cluster-local, so only running code can use its URL{}",
            command.unwrap_or_default()
        ));
    }
    if verdict::is_rolling_out(&verdict::unchecked(object)) {
        notes.push(format!("{key} has begun a gradual rollout, so an earlier Revision still gets requests"));
    }
    notes
}
