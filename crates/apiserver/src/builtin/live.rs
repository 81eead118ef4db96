//! The kinds that are views of live state.

use crate::kind::Kind;
use crate::live::LiveKind;
use crate::registry::Resource;

const EVENT_FIELDS: &[&str] = &[
    "involvedObject.apiVersion",
    "involvedObject.fieldPath",
    "involvedObject.kind",
    "involvedObject.name",
    "involvedObject.namespace",
    "involvedObject.resourceVersion",
    "involvedObject.uid",
    "reason",
    "reportingComponent",
    "type",
];

pub fn resources() -> [Resource; 4] {
    [
        view("", "Pod", "po", &["spec.nodeName", "status.phase"]),
        view("", "Service", "svc", &["spec.type"]),
        view("", "Event", "ev", EVENT_FIELDS),
        view("apps", "Deployment", "deploy", &[]),
    ]
}

impl Resource {
    /// `None` for a kind that is stored.
    pub fn live_kind(&self) -> Option<LiveKind> {
        match (self.kind.group.as_str(), self.kind.kind.as_str()) {
            ("", "Pod") => Some(LiveKind::Pod),
            ("", "Service") => Some(LiveKind::Service),
            ("", "Event") => Some(LiveKind::Event),
            ("apps", "Deployment") => Some(LiveKind::Deployment),
            _ => None,
        }
    }
}

fn view(group: &str, kind: &str, short_name: &str, selectable_fields: &'static [&'static str]) -> Resource {
    let kind = Kind {
        short_names: vec![short_name.to_owned()],
        categories: Vec::from_iter((kind != "Event").then(|| "all".to_owned())),
        status_subresource: false,
        ..Kind::custom(group, "v1", kind, kind.to_lowercase() + "s")
    };
    Resource { built_in: true, selectable_fields, ..Resource::custom(kind) }
}
