//! What the status of an event trigger says.

use hearth_model::{Connection, Source, Trigger, TriggerState};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::Firing;
use crate::kubeless::Selector;
use crate::routes::not_serving;
use crate::shape::Shape::{Count, Flag, Text};
use crate::shape::schema::Glossary;
use crate::shape::{Field, field};
use crate::status::{Input, READY, Reason, Report, Truth, Verdict, shortened, whole_second};

/// A controller writes a tick here before it fires, so that no other fires it too.
pub const CLAIMED_TICK: &str = "lastScheduleTime";

pub(crate) const STATUS_FIELDS: &[Field] = &[
    field("connected", Flag),
    field("lastRunTime", Text),
    field("lastRunResult", Text),
    field("nextRunTime", Text),
    field(CLAIMED_TICK, Text),
    field("lastError", Text),
    field("lastErrorTime", Text),
    field("recordedFailures", Count),
];

pub(crate) const GLOSSARY: Glossary = &[
    ("status.connected", "Whether its broker or its watch is delivering."),
    ("lastRunTime", "When it last called a function."),
    ("lastRunResult", "The status of that call, or the reason why it had none."),
    ("nextRunTime", "A schedule's next tick."),
    (CLAIMED_TICK, "On a cluster, the last tick that a controller has claimed."),
    ("lastError", "What last went wrong. It stays after a recovery."),
    ("lastErrorTime", "When that was."),
    ("recordedFailures", "How many messages wait for `hearth trigger replay`."),
];

pub fn unselected(selector: &Selector) -> Verdict {
    Verdict::new(
        Reason::ReferenceMissing,
        format!("no Function of this namespace matches {:?}", selector.to_string()),
    )
}

/// `running` is the object's triggers, or why it has none. `function` is the worst of their functions.
pub fn report(
    firing: Option<&Firing>,
    running: Result<&[Trigger], &Verdict>,
    state: &TriggerState,
    function: Verdict,
    inputs: Vec<Input>,
    now: Timestamp,
) -> Report {
    // They differ only in their functions and their names at the broker.
    let first = running.ok().and_then(<[_]>::first).map(|it| &it.source);
    let source = match (running, first) {
        (Err(why), _) => why.clone(),
        (Ok(_), Some(source)) => of_source(source, &state.connection),
        (Ok(_), None) => Verdict::new(Reason::ReferenceMissing, "it has no function"),
    };
    let ready = match (source.status, function.status) {
        (Truth::False, _) | (_, Truth::True) => source.clone(),
        _ => not_serving(function),
    };
    let own = firing.and_then(|it| it.condition).map(|kind| (kind, source));
    let conditions = [(READY, ready)].into_iter().chain(own).collect();
    Report { conditions, inputs, fields: fields(first, state, now) }
}

/// For a server that would lose the failed messages which these triggers record.
pub fn warn_of_record(report: &mut Report, triggers: &[Trigger]) {
    let records = |it: &Trigger| matches!(&it.source, Source::Broker(it) if it.error_topic.is_none());
    for (_, verdict) in &mut report.conditions {
        if verdict.status == Truth::True && triggers.iter().any(records) {
            verdict.message.push_str(
                "; its failed messages would go with the controller's pod, so give it an error topic",
            );
        }
    }
}

fn of_source(source: &Source, connection: &Connection) -> Verdict {
    let (what, failure) = match source {
        Source::Clock { .. } => return Verdict::new(Reason::Scheduled, "scheduled"),
        Source::Objects(watch) => (format!("{}s in {}", watch.kind, watch.namespace), Reason::WatchFailed),
        Source::Broker(it) => {
            (format!("{} of {}", it.topic, it.reader.broker_name()), Reason::BrokerUnavailable)
        }
    };
    match connection {
        Connection::Made => Verdict::new(Reason::Subscribed, format!("subscribed to {what}")),
        Connection::Pending => Verdict::new(Reason::Connecting, format!("subscribing to {what}")),
        Connection::Stalled(why) => Verdict::new(Reason::Stalled, why),
        Connection::Failed(why) => Verdict::new(failure, format!("{why} (hearth keeps trying)")),
    }
}

/// What has not happened since the server started is left as it was stored.
fn fields(source: Option<&Source>, state: &TriggerState, now: Timestamp) -> Vec<(&'static str, Value)> {
    let is_connected = matches!(state.connection, Connection::Made | Connection::Stalled(_));
    let (connected, next_run) = match source {
        Some(Source::Clock { schedule, start, .. }) => {
            (None, state.next_run.or_else(|| schedule.next_tick(*start, now)))
        }
        Some(_) => (Some(is_connected), None),
        None => (Some(false), None),
    };
    let mut fields = vec![
        ("connected", json!(connected)),
        ("nextRunTime", json!(next_run)),
        ("recordedFailures", json!(Some(state.recorded_failures).filter(|count| *count > 0))),
    ];
    let past = [
        (&state.last_run, "lastRunTime", "lastRunResult"),
        (&state.last_error, "lastErrorTime", "lastError"),
    ];
    for (happened, when, what) in past {
        let Some((time, text)) = happened else { continue };
        fields.extend([(when, json!(whole_second(*time))), (what, json!(shortened(text.clone())))]);
    }
    fields
}
