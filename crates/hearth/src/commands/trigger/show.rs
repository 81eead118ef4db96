//! Triggers and their failures, as text.

use hearth_client::{RecordedFailure, TriggerSummary};

use crate::commands::describe::row;
use crate::commands::list::table;
use crate::output::labelled;

const HEADER: [&str; 9] =
    ["NAMESPACE", "NAME", "KIND", "SOURCE", "FUNCTION", "STATE", "LAST RUN", "NEXT RUN", "FAILURES"];

/// Errors are too long for a column, and follow the table.
pub fn listing(triggers: &[TriggerSummary], with_namespaces: bool) -> Vec<String> {
    let skipped = usize::from(!with_namespaces);
    let rows = triggers.iter().map(|it| cells(it).into_iter().skip(skipped));
    let mut lines = vec![table(HEADER.into_iter().skip(skipped), rows)];
    for trigger in triggers {
        let TriggerSummary { kind, namespace, name, .. } = trigger;
        let label =
            if with_namespaces { format!("{kind} {namespace}/{name}") } else { format!("{kind} {name}") };
        lines.extend(troubles(trigger).map(|trouble| labelled(&label, &trouble)));
    }
    if lines.len() > 1 {
        lines.insert(1, String::new());
    }
    lines
}

pub fn details(trigger: &TriggerSummary) -> Vec<String> {
    let [namespace, name, kind, source, function, state, last_run, next_run, failures] = cells(trigger);
    vec![
        row("Name:", name),
        row("Namespace:", namespace),
        row("Kind:", kind),
        row("Source:", source),
        row("Function:", function),
        row("State:", state),
        row("Status:", &trigger.message),
        row("Last run:", last_run),
        row("Next run:", next_run),
        row("Last error:", last_error(trigger).as_deref().unwrap_or("none")),
        row("Recorded failures:", failures),
    ]
}

/// A line for each thing that there is to say, for `describe`.
pub fn state(trigger: &TriggerSummary) -> impl Iterator<Item = String> {
    let failures = trigger.recorded_failures;
    let facts = [
        last_run(trigger).map(|run| format!("last run {run}")),
        trigger.next_run_time.as_ref().map(|time| format!("next run {time}")),
        (failures > 0).then(|| format!("recorded failures: {failures}")),
    ];
    let heading = format!("{} ({}, {})", or_dash(&trigger.source), trigger.kind, readiness(trigger));
    [heading].into_iter().chain(facts.into_iter().flatten()).chain(troubles(trigger))
}

pub fn failures(failures: &[RecordedFailure]) -> String {
    let cells = |RecordedFailure { id, time, function, topic, error, bytes, .. }: &RecordedFailure| {
        let error = error.lines().next().unwrap_or_default().to_owned();
        [id.to_string(), time.clone(), function.clone(), topic.clone(), bytes.to_string(), error]
    };
    table(["ID", "TIME", "FUNCTION", "TOPIC", "BYTES", "ERROR"], failures.iter().map(cells))
}

fn cells(trigger: &TriggerSummary) -> [String; 9] {
    let selected = |selector: &str| match selector {
        "" => "all".to_owned(),
        selector => format!("those with {selector}"),
    };
    [
        trigger.namespace.clone(),
        trigger.name.clone(),
        trigger.kind.to_owned(),
        or_dash(&trigger.source),
        trigger.selector.as_deref().map_or_else(|| or_dash(&trigger.function), selected),
        readiness(trigger),
        or_dash(&last_run(trigger)),
        or_dash(&trigger.next_run_time),
        trigger.recorded_failures.to_string(),
    ]
}

fn readiness(trigger: &TriggerSummary) -> String {
    match (trigger.ready, trigger.connected) {
        (true, Some(true)) => "connected".to_owned(),
        (true, _) => "ready".to_owned(),
        (false, _) => trigger.reason.clone(),
    }
}

fn troubles(trigger: &TriggerSummary) -> impl Iterator<Item = String> {
    let cause = (!trigger.ready).then(|| format!("not ready: {}", trigger.message));
    let is_said = trigger.last_error.as_ref().is_some_and(|error| trigger.message.contains(error));
    let error = last_error(trigger).filter(|_| cause.is_none() || !is_said);
    cause.into_iter().chain(error.map(|error| format!("last error {error}")))
}

fn last_run(trigger: &TriggerSummary) -> Option<String> {
    Some(format!("{} ({})", trigger.last_run_time.as_ref()?, or_dash(&trigger.last_run_result)))
}

fn last_error(trigger: &TriggerSummary) -> Option<String> {
    Some(format!("{}: {}", or_dash(&trigger.last_error_time), trigger.last_error.as_ref()?))
}

fn or_dash(text: &Option<String>) -> String {
    text.as_deref().unwrap_or("-").to_owned()
}
