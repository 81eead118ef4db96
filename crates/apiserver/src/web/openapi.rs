//! OpenAPI v3 without schemas: just enough for kubectl to leave validation to the server.

use serde_json::{Map, Value, json};

use crate::kind::Kind;
use crate::patch;
use crate::registry::Registry;

pub fn index(registry: &Registry) -> Value {
    let entry =
        |prefix: String| (prefix.clone(), json!({"serverRelativeURL": format!("/openapi/v3/{prefix}")}));
    let paths: Map<String, Value> = registry.all().map(|resource| entry(prefix(&resource.kind))).collect();
    json!({"paths": paths})
}

pub fn document(registry: &Registry, group: &str, version: &str) -> Option<Value> {
    let paths: Map<String, Value> =
        registry.in_version(group, version).map(|it| path_item(&it.kind)).collect();
    let info = json!({"title": "hearth", "version": env!("CARGO_PKG_VERSION")});
    (!paths.is_empty())
        .then(|| json!({"openapi": "3.0.0", "info": info, "paths": paths, "components": {"schemas": {}}}))
}

fn prefix(kind: &Kind) -> String {
    format!("{}/{}", if kind.group.is_empty() { "api" } else { "apis" }, kind.api_version())
}

fn path_item(kind: &Kind) -> (String, Value) {
    let scope = if kind.namespaced { "/namespaces/{namespace}" } else { "" };
    let parameter = |name| json!({"name": name, "in": "query", "schema": {"type": "string"}});
    let operation = json!({
        "x-kubernetes-action": "patch",
        "x-kubernetes-group-version-kind": {"group": kind.group, "version": kind.version, "kind": kind.kind},
        "parameters": [parameter("dryRun"), parameter("fieldValidation")],
        // Strategic merge is left out: kubectl would look for schemas, and warn.
        "requestBody": {"content": {(patch::JSON): {}, (patch::MERGE): {}}},
        "responses": {"200": {"description": "OK"}},
    });
    (format!("/{}{scope}/{}/{{name}}", prefix(kind), kind.plural), json!({"patch": operation}))
}
