//! What `kubectl get` shows of each kind, between its name and its age.

use hearth_model::KindInfo;
use serde::Deserialize;

use crate::columns::{Column, LAST_RUN, NEXT_RUN, READINESS, column, copied, wide};
use crate::kubeless::Selector;

pub fn columns(kind: &KindInfo) -> Vec<Column> {
    let own = match kind.kind {
        "Function" => FUNCTION,
        "HTTPTrigger" => HTTP_TRIGGER,
        "CronJobTrigger" => CRON_TRIGGER,
        _ => TOPIC_TRIGGER,
    };
    [own, READINESS].concat()
}

const ITS_FUNCTION: Column = copied!("Function", ".spec.function-name");

const FUNCTION: &[Column] = &[
    copied!("Runtime", ".spec.runtime"),
    copied!("Handler", ".spec.handler"),
    wide(copied!("Timeout", ".spec.timeout")),
];

const HTTP_TRIGGER: &[Column] =
    &[copied!("Host", ".spec.host-name"), copied!("Path", ".spec.path"), ITS_FUNCTION];

const CRON_TRIGGER: &[Column] = &[copied!("Schedule", ".spec.schedule"), ITS_FUNCTION, LAST_RUN, NEXT_RUN];

const TOPIC_TRIGGER: &[Column] = &[
    copied!("Topic", ".spec.topic"),
    column("Selector", ".spec.functionSelector.matchLabels", |it| {
        Selector::deserialize(&it["spec"]["functionSelector"]).unwrap_or_default().to_string()
    }),
    LAST_RUN,
];
