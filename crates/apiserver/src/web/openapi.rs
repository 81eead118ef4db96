//! OpenAPI v3: schemas for `kubectl explain`, and enough for kubectl to leave validation to the server.

use serde_json::{Map, Value, json};

use crate::builtin::schemas;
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
    let schemas: Map<String, Value> =
        registry.in_version(group, version).map(|it| schema(&it.kind)).collect();
    let info = json!({"title": "hearth", "version": env!("CARGO_PKG_VERSION")});
    (!paths.is_empty()).then(
        || json!({"openapi": "3.0.0", "info": info, "paths": paths, "components": {"schemas": schemas}}),
    )
}

fn schema(kind: &Kind) -> (String, Value) {
    let mut schema = schemas::with_common_fields(kind.schema.clone());
    schema["x-kubernetes-group-version-kind"] = json!([identity(kind)]);
    let name: Vec<&str> = kind.group.rsplit('.').chain([&*kind.version, &*kind.kind]).collect();
    (name.join(".").trim_start_matches('.').to_owned(), schema)
}

fn identity(kind: &Kind) -> Value {
    json!({"group": kind.group, "version": kind.version, "kind": kind.kind})
}

fn prefix(kind: &Kind) -> String {
    format!("{}/{}", if kind.group.is_empty() { "api" } else { "apis" }, kind.api_version())
}

fn path_item(kind: &Kind) -> (String, Value) {
    let scope = if kind.namespaced { "/namespaces/{namespace}" } else { "" };
    let parameter = |name| json!({"name": name, "in": "query", "schema": {"type": "string"}});
    let operation = json!({
        "x-kubernetes-action": "patch",
        "x-kubernetes-group-version-kind": identity(kind),
        "parameters": [parameter("dryRun"), parameter("fieldValidation")],
        // Strategic merge is left out: kubectl would take the schemas for whole ones.
        "requestBody": {"content": {(patch::JSON): {}, (patch::MERGE): {}}},
        "responses": {"200": {"description": "OK"}},
    });
    (format!("/{}{scope}/{}/{{name}}", prefix(kind), kind.plural), json!({"patch": operation}))
}
