//! The documents from which clients learn what is served, in the form that predates aggregation.

use serde_json::{Value, json};

use crate::live::LiveKind;
use crate::registry::{Registry, Resource};

/// The Kubernetes release whose behaviour the server follows.
pub fn version() -> Value {
    json!({
        "major": "1",
        "minor": "34",
        "gitVersion": concat!("v1.34.0+hearth-", env!("CARGO_PKG_VERSION")),
        "gitCommit": "",
        "gitTreeState": "",
        "buildDate": "",
        "goVersion": "",
        "compiler": "rustc",
        "platform": format!("{}/{}", std::env::consts::OS, std::env::consts::ARCH),
    })
}

pub fn core_versions() -> Value {
    json!({"kind": "APIVersions", "versions": ["v1"], "serverAddressByClientCIDRs": []})
}

pub fn groups(registry: &Registry) -> Value {
    let names = distinct(registry.all().map(|resource| resource.kind.group.as_str()));
    let groups: Vec<Value> = names.into_iter().filter_map(|name| group(registry, name)).collect();
    json!({"apiVersion": "v1", "kind": "APIGroupList", "groups": groups})
}

pub fn group(registry: &Registry, name: &str) -> Option<Value> {
    let kinds =
        registry.all().map(|resource| &resource.kind).filter(|kind| !name.is_empty() && kind.group == name);
    let versions =
        distinct(kinds.map(|kind| json!({"groupVersion": kind.api_version(), "version": kind.version})));
    let preferred = versions.first()?;
    Some(json!({
        "apiVersion": "v1",
        "kind": "APIGroup",
        "name": name,
        "versions": versions,
        "preferredVersion": preferred,
    }))
}

pub fn resources(registry: &Registry, group: &str, version: &str) -> Option<Value> {
    let group_version = registry.in_version(group, version).next()?.kind.api_version();
    let resources: Vec<Value> = registry.in_version(group, version).flat_map(|it| entries(it)).collect();
    Some(
        json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": group_version, "resources": resources}),
    )
}

fn entries(resource: &Resource) -> Vec<Value> {
    let kind = &resource.kind;
    let mut verbs = vec!["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"];
    verbs.retain(|verb| *verb != "deletecollection" || !resource.is_namespace());
    verbs.retain(|verb| resource.live_kind().is_none() || ["get", "list", "watch"].contains(verb));
    let mut entries = vec![json!({
        "name": kind.plural,
        "singularName": kind.kind.to_lowercase(),
        "kind": kind.kind,
        "namespaced": kind.namespaced,
        "verbs": verbs,
        "shortNames": kind.short_names,
        "categories": kind.categories,
    })];
    if kind.status_subresource {
        entries.push(json!({
            "name": format!("{}/status", kind.plural),
            "singularName": "",
            "kind": kind.kind,
            "namespaced": kind.namespaced,
            "verbs": ["get", "patch", "update"],
        }));
    }
    if resource.live_kind() == Some(LiveKind::Pod) {
        entries.push(
            json!({"name": "pods/log", "singularName": "", "kind": "Pod", "namespaced": true, "verbs": ["get"]}),
        );
    }
    entries
}

/// Keeps the order, which clients take as preference.
fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = Vec::new();
    for item in items {
        if !seen.contains(&item) {
            seen.push(item);
        }
    }
    seen
}
