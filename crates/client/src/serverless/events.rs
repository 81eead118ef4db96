//! Makes the triggers of one function's `events`.

use hearth_dialects::kubeless::CREATED_BY;
use hearth_model::KindInfo;
use serde_json::json;

use super::draft::{Draft, Entry};
use super::http;
use super::setting::Setting;
use crate::object::{CRON_TRIGGER, KAFKA_TRIGGER, NATS_TRIGGER};

pub fn drafts(entry: &Entry) -> Vec<Draft> {
    let (mut routes, mut schedules, mut queues) = (Vec::new(), Vec::new(), Vec::new());
    for (kind, event) in entry.own.get("events").items().iter().flat_map(Setting::entries) {
        match kind {
            "http" => routes.push(event),
            "schedule" => schedules.push(schedule(entry, &event, schedules.len())),
            "trigger" => queues.extend(queue(entry, &event)),
            _ => event.refuse(
                "is not an event that Kubeless has; use http, schedule or trigger, and indent their keys beneath them",
            ),
        }
    }
    http::drafts(entry, &routes).into_iter().chain(schedules).chain(queues).collect()
}

/// The plugin names a trigger after its function, and so can keep only one of a kind.
pub fn trigger_name(function: &str, kind: &str, earlier: usize) -> String {
    if earlier == 0 { function.to_owned() } else { format!("{function}-{kind}-{}", earlier + 1) }
}

fn schedule(entry: &Entry, event: &Setting, earlier: usize) -> Draft {
    let mut draft = entry.draft(CRON_TRIGGER, &trigger_name(entry.name, "schedule", earlier), event);
    draft.put("spec.function-name", entry.name);
    draft.put("spec.schedule", event.text().unwrap_or_default());
    draft
}

fn queue(entry: &Entry, event: &Setting) -> Option<Draft> {
    let (kind, topic) = if event.is_map() {
        event.expect_keys(&["queue", "topic"]);
        (queue_kind(&event.get("queue"))?, event.get("topic"))
    } else {
        (KAFKA_TRIGGER, event.clone())
    };
    let text = topic.text().unwrap_or_default();
    let mut draft = entry.draft(kind, &queue_trigger_name(entry.name, &text), event);
    draft.set("spec.topic", &topic, text);
    draft.put(
        "spec.functionSelector.matchLabels",
        json!({CREATED_BY.0: CREATED_BY.1, "function": entry.name}),
    );
    Some(draft)
}

fn queue_kind(queue: &Setting) -> Option<KindInfo> {
    match queue.forced_text().to_ascii_lowercase().as_str() {
        "kafka" => Some(KAFKA_TRIGGER),
        "nats" => Some(NATS_TRIGGER),
        _ => {
            queue.refuse("must be kafka or nats");
            None
        }
    }
}

pub fn queue_trigger_name(function: &str, topic: &str) -> String {
    kebab_case(&format!("{function}-{topic}"))
}

/// As lodash's `kebabCase` makes it, which also parts letters from digits.
pub fn kebab_case(text: &str) -> String {
    let characters: Vec<_> = format!("-{text}-").chars().collect();
    let mut name = String::new();
    for [before, this, after] in characters.array_windows().filter(|it| it[1].is_ascii_alphanumeric()) {
        let starts_word = !before.is_ascii_alphanumeric()
            || before.is_ascii_digit() != this.is_ascii_digit()
            || (this.is_ascii_uppercase() && (before.is_ascii_lowercase() || after.is_ascii_lowercase()));
        name.extend((starts_word && !name.is_empty()).then_some('-'));
        name.push(this.to_ascii_lowercase());
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_queue_s_trigger_has_the_name_that_the_plugin_gives_it() {
        assert_eq!(queue_trigger_name("events", "hello_topic"), "events-hello-topic");
        assert_eq!(queue_trigger_name("s3", "newHTTPOrders.v2.*"), "s-3-new-http-orders-v-2");
    }
}
