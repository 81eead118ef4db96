use hearth_client::{Description, EventTriggerDescription, RouteDescription};

use super::connect;
use super::list::readiness;
use crate::{Globals, output};

const LABEL_WIDTH: usize = 24;

pub async fn run(name: &str, globals: &Globals) -> anyhow::Result<()> {
    let description = hearth_client::describe(&connect(globals).await?, &globals.namespace, name).await?;
    output::print_lines(render(&description)).map(drop)
}

fn render(description: &Description) -> Vec<String> {
    let Description { summary, settings, routes, event_triggers, last_failure } = description;
    let mut lines = vec![
        row("Name:", &summary.name),
        row("Namespace:", &summary.namespace),
        row("Language:", summary.language.unwrap_or("unknown")),
        row("Ready:", readiness(summary)),
        row("Status:", &summary.message),
    ];
    lines.push(if summary.ready { "\nSettings:" } else { "\nSettings, once it is ready:" }.into());
    lines.extend(settings.iter().map(|(name, value)| row(&format!("  {name}"), value)));
    lines.push(if routes.is_empty() { "\nRoutes: none" } else { "\nRoutes:" }.into());
    lines.extend(routes.iter().map(route));
    lines.extend((!event_triggers.is_empty()).then(|| "\nOther triggers:".into()));
    lines.extend(event_triggers.iter().map(event_trigger));
    lines.extend([
        "\nSince the server started:".into(),
        row("  requests", summary.requests),
        row("  cold starts", summary.cold_starts),
        row("  last failure", last_failure.as_deref().unwrap_or("none")),
        "\nNow:".into(),
        row("  instances", summary.instances),
        row("  in flight", summary.in_flight),
        row("  waiting", summary.waiting),
    ]);
    lines
}

fn route(route: &RouteDescription) -> String {
    let RouteDescription { name, url, is_prefix, methods, problem } = route;
    let below = if *is_prefix { " and below" } else { "" };
    trigger(name, &format!("{url}{below} ({methods})"), problem.as_deref())
}

fn event_trigger(it: &EventTriggerDescription) -> String {
    trigger(&it.name, &it.source, it.problem.as_deref())
}

fn trigger(name: &str, cause: &str, problem: Option<&str>) -> String {
    let problem = problem.map(|problem| format!("\nnot ready: {problem}")).unwrap_or_default();
    row(&format!("  {name}"), format!("{cause}{problem}"))
}

fn row(label: &str, value: impl ToString) -> String {
    let value = value.to_string().trim_end().replace('\n', &format!("\n{:LABEL_WIDTH$} ", ""));
    format!("{label:LABEL_WIDTH$} {value}")
}
