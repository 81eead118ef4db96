//! Reads the triggers that are not HTTPTriggers.

use hearth_dialects::fission::{self, EventSource};
use hearth_dialects::kubeless;
use hearth_model::KindInfo;
use serde_json::Value;

use crate::object::{Key, kinds, resource};
use crate::{Result, Server, routes};

pub fn is_event_trigger(kind: KindInfo) -> bool {
    fission::EVENT_TRIGGERS.iter().chain(&kubeless::EVENT_TRIGGERS).any(|it| *it == resource(kind))
}

/// Those that name the function.
pub async fn leading_to(server: &Server, function: &Key) -> Result<Vec<(Key, Value)>> {
    let mut triggers = beside(server, function).await?;
    triggers.retain(|(_, trigger)| routes::functions(trigger).contains(function));
    Ok(triggers)
}

/// Those of the function's dialect and namespace.
pub async fn beside(server: &Server, function: &Key) -> Result<Vec<(Key, Value)>> {
    let kinds: Vec<_> =
        kinds().filter(|it| it.group == function.kind.group && is_event_trigger(*it)).collect();
    server.api.list_all(&kinds, Some(&function.namespace)).await
}

/// `None` for one that is not valid.
pub fn source(key: &Key, trigger: &Value) -> Option<EventSource> {
    let (resource, trigger) = (resource(key.kind), &mut trigger.clone());
    match key.is_of_kubeless() {
        true => kubeless::read_event_trigger(&resource, trigger).ok().map(|trigger| trigger.source),
        false => fission::read_event_trigger(&resource, trigger).ok().map(|trigger| trigger.source),
    }
}
