//! The chart's one generated template: the CRDs, and the names of their resources.

use std::collections::BTreeMap;

use hearth_apiserver::Kind;
use serde_json::{Value, json};

use crate::pruning::KEEPS_FIELDS;

const HEADER: &str =
    "{{- /* Generated from the kinds' tables by `hearth install --print-definitions`. */ -}}\n";

/// A kind, as a cluster is told of it.
pub struct Definition {
    pub dialect: &'static str,
    pub kind: Kind,
    pub columns: Vec<PrinterColumn>,
}

pub struct PrinterColumn {
    pub name: &'static str,
    pub wide: bool,
    /// A JSONPath.
    pub path: &'static str,
}

pub fn definitions_template(definitions: &[Definition]) -> String {
    let mut lists = BTreeMap::<_, Vec<_>>::new();
    for Kind { group, plural, status_subresource, .. } in definitions.iter().map(|it| &it.kind) {
        lists.entry(format!("hearth.resources.{group}")).or_default().push(plural.clone());
        if *status_subresource {
            // Some clusters ask for the right to an owner's finalizers from whoever names it as an owner.
            for part in ["status", "finalizers"] {
                lists.entry(format!("hearth.{part}.{group}")).or_default().push(format!("{plural}/{part}"));
            }
        }
    }
    let lists = lists
        .into_iter()
        .map(|(name, resources)| format!("{{{{- define {name:?} }}}}{}{{{{ end }}}}\n", json!(resources)));
    let manifests = definitions.iter().map(|it| {
        // Descriptions quote Go templates. In JSON, two opening braces can only be within a string.
        let manifest = manifest(it).to_string().replace("{{", r"{\u007b");
        format!("{{{{- if has {:?} .Values.dialects }}}}\n---\n{manifest}\n{{{{- end }}}}\n", it.dialect)
    });
    [HEADER.to_owned()].into_iter().chain(lists).chain(manifests).collect()
}

fn manifest(Definition { kind, columns, .. }: &Definition) -> Value {
    let columns = columns.iter().map(|PrinterColumn { name, wide, path }| {
        let shown_as = if path.ends_with("Timestamp") { "date" } else { "string" };
        json!({"name": name, "type": shown_as, "jsonPath": path, "priority": u8::from(*wide)})
    });
    let mut schema = kind.schema.clone();
    loosen(&mut schema);
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": format!("{}.{}", kind.plural, kind.group),
            "labels": {"app.kubernetes.io/name": "hearth"},
            "annotations": {"helm.sh/resource-policy": "keep"},
        },
        "spec": {
            "group": kind.group,
            "scope": if kind.namespaced { "Namespaced" } else { "Cluster" },
            "names": {
                "kind": kind.kind,
                "plural": kind.plural,
                "singular": kind.kind.to_lowercase(),
                "shortNames": kind.short_names,
                "categories": kind.categories,
            },
            "versions": [{
                "name": kind.version,
                "served": true,
                "storage": true,
                "schema": {"openAPIV3Schema": schema},
                "subresources": if kind.status_subresource { json!({"status": {}}) } else { json!({}) },
                "additionalPrinterColumns": Vec::from_iter(columns),
            }],
        },
    })
}

/// The schema is there to explain. It must prune nothing, and refuse nothing that the webhook admits.
fn loosen(schema: &mut Value) {
    let Some(node) = schema.as_object_mut() else { return };
    node.retain(|key, value| key != "minimum" && !value.is_null());
    // A quantity may be a fraction, and what has no table may be a list or a scalar.
    let is_open = node.remove("x-kubernetes-int-or-string").is_some() || node.contains_key(KEEPS_FIELDS);
    if is_open {
        node.remove("type");
    }
    let is_record =
        node.get("type").is_some_and(|it| it == "object") && !node.contains_key("additionalProperties");
    if is_open || is_record {
        node.insert(KEEPS_FIELDS.to_owned(), true.into());
    }
    for (key, child) in node {
        match (key.as_str(), child) {
            ("properties", Value::Object(fields)) => fields.values_mut().for_each(loosen),
            ("items" | "additionalProperties", child) => loosen(child),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schema_keeps_unknown_fields_at_every_depth() {
        let quantity = json!({"type": "string", "x-kubernetes-int-or-string": true});
        let record = json!({"type": "object", "properties": {"minimum": quantity}});
        let mut schema =
            json!({"type": "object", "additionalProperties": {"type": "array", "items": record}});
        loosen(&mut schema);
        let record =
            json!({"type": "object", KEEPS_FIELDS: true, "properties": {"minimum": {KEEPS_FIELDS: true}}});
        assert_eq!(
            schema,
            json!({"type": "object", "additionalProperties": {"type": "array", "items": record}})
        );
    }
}
