use hearth_client::{
    Described, Description, RevisionDescription, RouteDescription, ServiceDescription, Summary,
    TrafficDescription, TriggerSummary,
};

use super::list::{language, readiness};
use super::{connect, trigger};
use crate::{Globals, output};

const LABEL_WIDTH: usize = 24;
/// Besides those that get traffic or have instances.
const NEWEST_REVISIONS_SHOWN: usize = 5;

pub async fn run(name: &str, globals: &Globals) -> anyhow::Result<()> {
    let description = hearth_client::describe(&connect(globals).await?, &globals.namespace, name).await?;
    let lines = match &description {
        Described::Function(function) => render_function(function),
        Described::Service(service) => render_service(service),
    };
    output::print_lines(lines).map(drop)
}

fn render_function(description: &Description) -> Vec<String> {
    let Description { summary, settings, routes, event_triggers, last_failure } = description;
    let mut lines = vec![
        row("Name:", &summary.name),
        row("Namespace:", &summary.namespace),
        row("Language:", language(summary)),
        row("Ready:", readiness(summary)),
        row("Status:", &summary.message),
    ];
    if summary.dialect == "kubeless" {
        lines.insert(2, row("Kind:", "Kubeless Function"));
    }
    lines.extend(render_settings(summary, settings));
    lines.push(if routes.is_empty() { "\nRoutes: none" } else { "\nRoutes:" }.into());
    lines.extend(routes.iter().map(route));
    lines.extend((!event_triggers.is_empty()).then(|| "\nEvent triggers:".into()));
    lines.extend(event_triggers.iter().map(event_trigger));
    lines.extend(counts(summary, last_failure.as_deref()));
    lines
}

fn render_service(description: &ServiceDescription) -> Vec<String> {
    let ServiceDescription { summary, address, settings, traffic, revisions, domains, last_failure, .. } =
        description;
    let mut lines = vec![
        row("Name:", &summary.name),
        row("Namespace:", &summary.namespace),
        row("Kind:", "Knative Service"),
        row("URL:", above(summary.url.as_deref().unwrap_or("none yet"), description.protection.lines())),
        row("For running code:", address.as_deref().unwrap_or("none yet")),
        row("Ready:", readiness(summary)),
        row("Status:", &summary.message),
    ];
    lines.extend(render_settings(summary, settings));
    lines.push(if traffic.is_empty() { "\nTraffic: none" } else { "\nTraffic:" }.into());
    lines.extend(traffic.iter().map(share));
    lines.push(if revisions.is_empty() { "\nRevisions: none" } else { "\nRevisions:" }.into());
    let matters =
        |it: &RevisionDescription| it.instances > 0 || traffic.iter().any(|to| to.revision == it.name);
    let shown = revisions.iter().enumerate().filter(|(age, it)| *age < NEWEST_REVISIONS_SHOWN || matters(it));
    let shown: Vec<_> = shown.map(|(_, it)| revision(it)).collect();
    let older = revisions.len() - shown.len();
    lines.extend(shown.into_iter().chain((older > 0).then(|| format!("  and {older} older"))));
    lines.extend((!domains.is_empty()).then(|| "\nDomains:".into()));
    lines.extend(domains.iter().map(|(host, problem)| {
        let protection = description.domain_protection.get(host).into_iter().flat_map(|it| it.lines());
        entry(host, &above("mapped", protection), problem.as_deref())
    }));
    lines.extend(counts(summary, last_failure.as_deref()));
    lines
}

fn render_settings(summary: &Summary, settings: &[(&str, String)]) -> Vec<String> {
    let heading = if summary.ready { "\nSettings:" } else { "\nSettings, once it is ready:" };
    let rows = settings.iter().map(|(name, value)| row(&format!("  {name}"), value));
    [heading.to_owned()].into_iter().chain(rows).collect()
}

fn counts(summary: &Summary, last_failure: Option<&str>) -> [String; 8] {
    [
        "\nSince the server started:".into(),
        row("  requests", summary.requests),
        row("  cold starts", summary.cold_starts),
        row("  last failure", last_failure.unwrap_or("none")),
        "\nNow:".into(),
        row("  instances", summary.instances),
        row("  in flight", summary.in_flight),
        row("  waiting", summary.waiting),
    ]
}

fn share(TrafficDescription { revision, percent, follows_latest, tag }: &TrafficDescription) -> String {
    let latest = if *follows_latest { " (the latest that is ready)" } else { "" };
    let tag = tag.as_ref().map(|(tag, url)| format!("\ntag {tag}: {url}")).unwrap_or_default();
    row(&format!("  {percent}%"), format!("{revision}{latest}{tag}"))
}

fn revision(RevisionDescription { name, image, instances, problem }: &RevisionDescription) -> String {
    entry(name, &format!("{image} (instances: {instances})"), problem.as_deref())
}

fn route(route: &RouteDescription) -> String {
    let RouteDescription { name, url, is_prefix, methods, problem, protection } = route;
    let below = if *is_prefix { " and below" } else { "" };
    entry(name, &above(&format!("{url}{below} ({methods})"), protection.lines()), problem.as_deref())
}

fn above(first: &str, more: impl Iterator<Item = String>) -> String {
    more.fold(first.to_owned(), |text, line| format!("{text}\n{line}"))
}

fn event_trigger(it: &TriggerSummary) -> String {
    row(&format!("  {}", it.name), Vec::from_iter(trigger::state(it)).join("\n"))
}

fn entry(name: &str, what: &str, problem: Option<&str>) -> String {
    let problem = problem.map(|problem| format!("\nnot ready: {problem}")).unwrap_or_default();
    row(&format!("  {name}"), format!("{what}{problem}"))
}

pub fn row(label: &str, value: impl ToString) -> String {
    let value = value.to_string().trim_end().replace('\n', &format!("\n{:LABEL_WIDTH$} ", ""));
    format!("{label:LABEL_WIDTH$} {value}")
}
