//! The kinds that every server has, and their admission hooks.

mod accounts;
mod claims;
mod columns;
mod data;
mod live;
pub mod namespace;
mod records;
pub mod schemas;
mod shape;

use std::sync::Arc;

use serde_json::Value;

use crate::kind::{Kind, Verdict};
use crate::object::NAMESPACES;
use crate::registry::Resource;

pub const CONFIG_MAPS: &str = "configmaps";

type Hook = fn(&mut Value, Option<&Value>) -> Verdict;

pub fn resources() -> Vec<Resource> {
    let mut revisions = core("ControllerRevision", "controllerrevisions", &[], records::admit_revision);
    revisions.kind.group = "apps".into();
    revisions.kind.merging.atomic_maps = &[".data"];
    let mut claims = core("PersistentVolumeClaim", "persistentvolumeclaims", &["pvc"], claims::admit);
    claims.kind.status_subresource = true;
    claims.kind.status_on_write = Some(claims::status);
    let stored = [
        namespaces(),
        Resource { selectable_fields: &["type"], ..core("Secret", "secrets", &[], data::admit_secret) },
        config_maps(),
        core("ServiceAccount", "serviceaccounts", &["sa"], accounts::admit),
        claims,
        revisions,
    ];
    stored.into_iter().chain(live::resources()).map(described).collect()
}

fn described(mut resource: Resource) -> Resource {
    resource.kind.columns = columns::of(&resource.kind.kind);
    resource.kind.schema = schemas::of(&resource.kind.kind);
    resource
}

pub fn config_maps() -> Resource {
    core("ConfigMap", CONFIG_MAPS, &["cm"], data::admit_config_map)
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
