//! Reads the triggers that are not HTTPTriggers.

use hearth_dialects::fission::{EventSource, read_event_trigger};
use hearth_model::KindInfo;
use serde_json::Value;

use crate::object::{Key, kinds, resource};
use crate::{Result, Server, routes};

pub fn is_event_trigger(kind: KindInfo) -> bool {
    hearth_dialects::fission::EVENT_TRIGGERS.contains(&resource(kind).as_str())
}

pub async fn leading_to(server: &Server, function: &Key) -> Result<Vec<(Key, Value)>> {
    let mut found = Vec::new();
    for kind in kinds().filter(|kind| is_event_trigger(*kind)) {
        let triggers = server.api.list(kind, Some(&function.namespace)).await?.into_iter();
        let leading = triggers.filter(|trigger| routes::functions(trigger).contains(function));
        found.extend(leading.map(|trigger| (Key::of(kind, &trigger), trigger)));
    }
    Ok(found)
}

/// `None` for one that is not valid.
pub fn source(key: &Key, trigger: &Value) -> Option<EventSource> {
    read_event_trigger(&resource(key.kind), &mut trigger.clone()).ok().map(|trigger| trigger.source)
}
