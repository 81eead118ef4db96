//! The kinds that every server has, and their admission hooks.

mod data;
pub mod namespace;
mod records;
mod shape;

use std::sync::Arc;

use serde_json::Value;

use crate::kind::{Kind, Verdict};
use crate::object::NAMESPACES;
use crate::registry::Resource;

type Hook = fn(&mut Value, Option<&Value>) -> Verdict;

pub fn resources() -> Vec<Resource> {
    let mut revisions = core("ControllerRevision", "controllerrevisions", &[], records::admit_revision);
    revisions.kind.group = "apps".into();
    vec![
        namespaces(),
        Resource { selectable_fields: &["type"], ..core("Secret", "secrets", &[], data::admit_secret) },
        core("ConfigMap", "configmaps", &["cm"], data::admit_config_map),
        Resource {
            selectable_fields: records::EVENT_SELECTABLE_FIELDS,
            ..core("Event", "events", &["ev"], records::admit_event)
        },
        revisions,
    ]
}

pub fn namespaces() -> Resource {
    let mut resource = core("Namespace", NAMESPACES, &["ns"], namespace::admit);
    resource.kind.namespaced = false;
    resource.kind.status_subresource = true;
    resource.selectable_fields = &["status.phase"];
    resource
}

fn core(kind: &str, plural: &str, short_names: &[&str], hook: Hook) -> Resource {
    let kind = Kind {
        short_names: short_names.iter().map(ToString::to_string).collect(),
        status_subresource: false,
        admit: Some(Arc::new(hook)),
        ..Kind::custom("", "v1", kind, plural)
    };
    Resource { kind, built_in: true, selectable_fields: &[] }
}
