//! The triggers that are not HTTPTriggers: schedules, watches and brokers.

mod named;
mod operate;
mod summary;

use hearth_dialects::{fission, kubeless};
use hearth_model::KindInfo;
use serde_json::Value;

pub use operate::{Firing, RecordedFailure, Replayed, Trigger};
pub use summary::TriggerSummary;

use crate::object::{Key, kinds, resource};
use crate::{Result, Server, routes};

pub fn is_event_trigger(kind: KindInfo) -> bool {
    fission::EVENT_TRIGGERS.iter().chain(&kubeless::EVENT_TRIGGERS).any(|it| *it == resource(kind))
}

fn trigger_kinds() -> Vec<KindInfo> {
    kinds().filter(|it| is_event_trigger(*it)).collect()
}

/// With no namespace, those of all.
pub async fn list_triggers(server: &Server, namespace: Option<&str>) -> Result<Vec<TriggerSummary>> {
    let triggers = server.api.list_all(&trigger_kinds(), namespace).await?;
    let mut summaries: Vec<_> = triggers.iter().map(|(key, it)| TriggerSummary::of(key, it)).collect();
    summaries.sort_by(|a, b| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
    Ok(summaries)
}

/// Those that name the function.
pub async fn leading_to(server: &Server, function: &Key) -> Result<Vec<(Key, Value)>> {
    let mut triggers = beside(server, function).await?;
    triggers.retain(|(_, trigger)| routes::functions(trigger).contains(function));
    Ok(triggers)
}

/// Those of the function's dialect and namespace.
pub async fn beside(server: &Server, function: &Key) -> Result<Vec<(Key, Value)>> {
    let mut kinds = trigger_kinds();
    kinds.retain(|it| it.group == function.kind.group);
    server.api.list_all(&kinds, Some(&function.namespace)).await
}
